//! `cost` and `overhead`. Times are judged only in the Arm guest, where an instruction takes 1 ns.

mod lab;
mod overhead;
mod reads;

use serde_json::Value;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    [reads::tests(), overhead::tests(), lab::tests()].into_iter().flatten().collect()
}

fn entries(report: &Value) -> impl Iterator<Item = &Value> {
    ["rows", "operations"].into_iter().filter_map(|key| report[key].as_array()).flatten()
}

#[track_caller]
fn read_row<'a>(report: &'a Value, method: &str, events: u64, cold: bool) -> &'a Value {
    entries(report)
        .find(|row| row["method"] == method && row["events"] == events && row["cold"] == cold)
        .unwrap_or_else(|| panic!("no {method} of {events} events in {report}"))
}

#[track_caller]
fn slowdown_row<'a>(report: &'a Value, workload: &str, mode: &str) -> &'a Value {
    entries(report)
        .find(|row| row["workload"] == workload && row["mode"] == mode)
        .unwrap_or_else(|| panic!("no {workload} in mode {mode} in {report}"))
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}
