//! The real binary on a pseudo-terminal.

mod failures;
mod guests;
mod keys;
mod mishaps;
pub mod pty;

use pty::Pty;

use crate::support::Workload;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    [keys::tests(), mishaps::tests(), failures::tests(), guests::tests()]
        .into_iter()
        .flatten()
        .collect()
}

/// The monitor on a workload, once it has figures.
fn watch(workload: &Workload, flags: &str) -> Pty {
    let mut pty = Pty::pmcwatch(&format!("-p {} -I 100 {flags}", workload.pid()));
    pty.shows("Read cost").shows("q quit");
    pty
}

/// The numbers that follow `name` on its row of a screen, without their marks and units.
fn numbers_after(screen: &str, name: &str) -> Vec<f64> {
    let number = |word: &str| {
        let word = word.trim_start_matches('~').trim_end_matches(['%', '◀']);
        match word.strip_suffix('k') {
            Some(thousands) => Some(thousands.parse::<f64>().ok()? * 1000.0),
            None => word.parse().ok(),
        }
    };
    let rests = screen.lines().filter_map(|row| Some(row.split_once(&format!("{name} "))?.1));
    let mut rows = rests.map(|rest| rest.split(' ').filter_map(number).collect::<Vec<_>>());
    rows.find(|numbers| !numbers.is_empty()).unwrap_or_default()
}
