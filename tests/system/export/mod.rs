//! `pmcwatch export`: its server and its file, and what a real Prometheus makes of them.

mod exporter;
mod lab;
mod prometheus;
mod scraped;
mod serving;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    [lab::tests(), scraped::tests(), serving::tests()].into_iter().flatten().collect()
}
