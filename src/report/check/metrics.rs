//! The report as Prometheus metrics.

use std::collections::BTreeSet;

use super::verdict::Verdict;
use crate::message::Message;
use crate::probes::check::compare::Comparison;
use crate::probes::check::run::Outcome;
use crate::report::exposition::{Family, Page};

const INFO: Family =
    Family::gauge("check_info", "The kernel that was checked, and by which release.");
const CHECKED_AT: Family = Family::gauge("check_timestamp_seconds", "When the check ran.");
const VERDICT: Family = Family::gauge("check_verdict", "1 for the run's result, 0 for the others.");
const WARNING: Family = Family::gauge("check_warning", "The run has a warning of this code.");
const ANSWER: Family = Family::gauge("check_answer", "The result of a known-answer check.");
const COST: Family = Family::gauge("check_cost_seconds", "The median time of an operation.");
const RATIO: Family = Family::gauge("check_cost_ratio", "A cost over that of the reference.");
const REGRESSED: Family = Family::gauge("check_cost_regressed", "1 if a cost is past the limit.");

pub fn metrics(comparison: &Comparison<'_>) -> String {
    let (run, verdict) = (comparison.run, Verdict::of(comparison, None));
    let mut page = Page::default();
    page.add(INFO, &[("version", &run.pmcwatch), ("kernel", &run.environment.kernel)], 1.0);
    if let Some(unix_time) = run.unix_time {
        page.add(CHECKED_AT, &[], unix_time as f64);
    }
    for result in [Outcome::Pass, Outcome::Warn, Outcome::Fail] {
        page.add(VERDICT, &[("result", result.label())], (result == verdict.result).into());
    }
    for code in verdict.warnings.iter().map(Message::code).collect::<BTreeSet<_>>() {
        page.add(WARNING, &[("code", &code)], 1.0);
    }
    for check in &run.checks {
        let mut labels = vec![("check", check.name.as_str()), ("result", check.result.label())];
        labels.extend(check.pmu.as_deref().map(|pmu| ("pmu", pmu)));
        labels.extend(check.reason_code.as_deref().map(|code| ("reason", code)));
        page.add(ANSWER, &labels, 1.0);
    }
    for row in &comparison.costs {
        let Some(timing) = row.after.and_then(|cost| cost.timing) else { continue };
        let labels = [("kind", row.cost.kind.label()), ("cost", &row.cost.name)];
        page.add(COST, &labels, timing.median_ns / 1e9);
        if let Some(shift) = row.shift {
            page.add(RATIO, &labels, shift.ratio);
            page.add(REGRESSED, &labels, row.regression().is_some().into());
        }
    }
    page.into_text()
}
