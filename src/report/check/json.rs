//! The report as one JSON object.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::document::cost_note;
use super::verdict::Verdict;
use crate::message::{Message, NotChecked, texts_and_codes};
use crate::probes::check::compare::{Comparison, CostRow};
use crate::probes::check::run::{Check, Run};

pub fn write_json(out: &mut impl Write, comparison: &Comparison<'_>) -> io::Result<()> {
    let verdict = Verdict::of(comparison, None);
    let cost = |row: &CostRow<'_>| {
        let timing = row.after.and_then(|cost| cost.timing);
        let note = || cost_note(row, comparison.baseline.is_some());
        let reason_code = match row.after {
            Some(cost) => cost.reason_code.clone(),
            None => Some(NotChecked::OnlyInBaseline.code().into()),
        };
        json!({
            "name": row.cost.name,
            "kind": row.cost.kind,
            "events": row.cost.events,
            "pmu": row.cost.pmu,
            "median_ns": timing.map(|timing| timing.median_ns),
            "spread": timing.map(|timing| timing.spread),
            "reason": timing.is_none().then(note),
            "reason_code": reason_code,
            "before_ns": row.before.and_then(|cost| cost.timing).map(|timing| timing.median_ns),
            "ratio": row.shift.map(|shift| shift.ratio),
            "host_ratio": row.shift.map(|shift| shift.host_ratio),
            "trend": row.shift.map(|shift| shift.trend),
        })
    };
    let lost = |(before, now): &(&Check, Option<&Check>)| {
        let result = now.map(|now| now.result);
        json!({"name": before.name, "pmu": before.pmu, "result": result})
    };
    let origin = |run: &Run| json!({"host": run.host, "unix_time": run.unix_time});
    let (warnings, warning_codes) = texts_and_codes(&verdict.warnings);
    let report = json!({
        "version": 1,
        "pmcwatch": comparison.run.pmcwatch,
        "host": comparison.run.host,
        "unix_time": comparison.run.unix_time,
        "baseline": comparison.baseline.map(origin),
        "reference": comparison.baseline.map(|baseline| origin(baseline.reference())),
        "limit": comparison.rules.limit,
        "result": verdict.result,
        "likely_cause": verdict.likely_cause,
        "failures": verdict.failures,
        "warnings": warnings,
        "warning_codes": warning_codes,
        "checks": comparison.run.checks,
        "costs": comparison.costs.iter().map(cost).collect::<Value>(),
        "lost_checks": comparison.lost_checks.iter().map(lost).collect::<Value>(),
        "lost_events": comparison.lost_events,
        "changes": comparison.changes,
        "environment": comparison.run.environment,
    });
    crate::report::write_json(out, &report)
}
