//! A real Prometheus, and promtool, on this machine's counters.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use super::exporter::{Exporter, value};
use super::prometheus::{Prometheus, ROOT, assert_well_formed, dashboard, promtool};
use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        prometheus_scrapes_a_known_workload: [Lab, SystemWide, Compiler],
        the_alert_rules_are_valid_and_each_can_fire: [Lab],
        the_textfile_of_check_is_well_formed: [Lab],
    ]
}

/// These need hardware counters or something amiss, so the guest's test covers them.
const NOT_EVERYWHERE: [&str; 7] = [
    "IPC",
    "Topdown",
    "IPC of the busiest cgroups",
    "Backend bound, in the busiest cgroups",
    "Cgroups that are held back",
    "Absent events",
    "Warnings",
];

fn prometheus_scrapes_a_known_workload() {
    let folder = TempDir::new().unwrap();
    // A name that needs every escape, and that no other test's process has.
    let name = format!("a\"\\{}", std::process::id());
    fs::copy(workload_path(), folder.path().join(&name)).unwrap();
    let workload = Command::new(folder.path().join(&name)).args(["on-go", "20000"]).start();
    workload.line();
    let exporter = Exporter::start("-a -A --per-process --per-cgroup --max-rows 10000 -I 200");
    let prometheus = Prometheus::scraping(&exporter.address);
    workload.signal(nix::sys::signal::Signal::SIGUSR1);
    assert_eq!(workload.line(), "20000");

    let faults = format!("pmcwatch_process_events_total{{event='page-faults',process={name:?}}}");
    let scraped_samples = || prometheus.query("pmcwatch_exporter_samples_total", None);
    let samples = value(&exporter.scrape(), "exporter_samples_total");
    wait_until("Prometheus has the work", || {
        std::thread::sleep(std::time::Duration::from_millis(100));
        let scrapes = prometheus.query("count_over_time(pmcwatch_info[1m]) > 1", None);
        !scrapes.is_empty() && scraped_samples()[0].1 > samples + 1.0
    });
    let seen = prometheus.query(&faults, None)[0].1;
    show(&format!("Prometheus has {seen} of 20,000 page faults"));
    // Beside other tests, a CPU can switch so often that its rows come from a timer.
    let estimated = format!("pmcwatch_process_estimated_seconds_total{{process={name:?}}} > 0");
    let tolerance = if prometheus.query(&estimated, None).is_empty() { 0.005 } else { 0.5 };
    assert_near("page faults", seen, 20_000.0, tolerance);

    for (title, query) in dashboard("1m") {
        let has_data = !prometheus.query(&query, None).is_empty();
        assert!(has_data || NOT_EVERYWHERE.contains(&title.as_str()), "{title}: {query}");
    }
    assert_well_formed(&exporter.scrape());
}

fn the_alert_rules_are_valid_and_each_can_fire() {
    promtool("check rules assets/prometheus/alerts.yml").current_dir(ROOT).run().success();
    promtool("test rules tests/system/export/alerts-test.yml").current_dir(ROOT).run().success();
}

fn the_textfile_of_check_is_well_formed() {
    let folder = TempDir::new().unwrap();
    let baseline = format!("{ROOT}/tests/check/fixtures/baseline-v1.json");
    let mut check = pmcwatch("check --textfile check.prom --time true --against");
    check.arg(baseline).current_dir(&folder).run();
    let page = fs::read_to_string(folder.path().join("check.prom")).unwrap();
    assert_contains(&page, "pmcwatch_check_warning{code=\"other_cpu\"} 1");
    assert_well_formed(&page);
}
