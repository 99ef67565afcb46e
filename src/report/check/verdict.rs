//! The few lines that say whether all is well, and if not, why.

use super::Names;
use super::document::{change_text, cost_title, times};
use crate::message::CheckWarning;
use crate::probes::check::changes::Symptom;
use crate::probes::check::compare::{Comparison, CostRow, Shift, Trend, is_other_cpu};
use crate::probes::check::run::{CostKind, Outcome};
use crate::text::plural;

pub struct Verdict {
    /// Never a skip.
    pub result: Outcome,
    pub summary: String,
    pub likely_cause: Option<String>,
    pub failures: Vec<String>,
    pub warnings: Vec<CheckWarning>,
}

impl Verdict {
    pub fn of(comparison: &Comparison<'_>, names: Option<&Names>) -> Self {
        let (result, mut failures) = (result(comparison), failures(comparison, names));
        if result == Outcome::Fail && failures.is_empty() {
            failures.push("with --strict, a warning is a failure".into());
        }
        Self {
            result,
            summary: summary(comparison),
            likely_cause: likely_cause(comparison, names),
            failures,
            warnings: warnings(comparison, names),
        }
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        let cause = self.likely_cause.iter().map(|cause| format!("Likely cause: {cause}"));
        cause
            .chain(self.failures.iter().map(|failure| format!("Failed: {failure}")))
            .chain(self.warnings.iter().map(|warning| format!("Warning: {warning}")))
    }
}

/// The same in every form of the report, though Markdown leaves some warnings out.
pub fn result(comparison: &Comparison<'_>) -> Outcome {
    let has_warnings = !warnings(comparison, None).is_empty();
    if comparison.has_failed() || (has_warnings && comparison.rules.strict) {
        Outcome::Fail
    } else if has_warnings {
        Outcome::Warn
    } else {
        Outcome::Pass
    }
}

fn summary(comparison: &Comparison<'_>) -> String {
    let count = |outcome| comparison.checks_that(outcome).count();
    let mut summary = format!("{} passed", plural(count(Outcome::Pass), "check"));
    let others = [(Outcome::Fail, "failed"), (Outcome::Warn, "warned"), (Outcome::Skip, "skipped")];
    for (outcome, verb) in others.into_iter().filter(|(outcome, _)| count(*outcome) > 0) {
        summary += &format!(", {} {verb}", count(outcome));
    }
    if comparison.baseline.is_some() {
        let compared = comparison.costs.iter().filter(|row| row.shift.is_some()).count();
        summary += &match comparison.regressions().count() {
            0 => format!("; no regression in {}", plural(compared, "cost")),
            slower => format!("; {} in {}", plural(slower, "regression"), plural(compared, "cost")),
        };
        let shifts = comparison.costs.iter().filter_map(|row| row.shift);
        let unclear = shifts.filter(|shift| shift.trend == Trend::Unclear).count();
        if unclear > 0 {
            summary += &format!(" ({unclear} slower, but within the noise and the host's speed)");
        }
    }
    summary
}

fn likely_cause(comparison: &Comparison<'_>, names: Option<&Names>) -> Option<String> {
    let symptom = comparison.symptom()?;
    let suspect = comparison.likely_cause().map(|change| change_text(change, names));
    let kernel_is_steady = || {
        let kernel = comparison.costs.iter().filter(|row| row.cost.kind == CostKind::Kernel);
        let mut shifts = kernel.filter_map(|row| row.shift).peekable();
        shifts.peek().is_some() && !shifts.any(Shift::raises_alarm)
    };
    let only_commands = comparison.alarms().all(|(cost, _)| cost.kind == CostKind::Command);
    if symptom == Symptom::Slower && only_commands && kernel_is_steady() {
        let otherwise = suspect.map_or(String::new(), |suspect| format!("; otherwise {suspect}"));
        return Some(format!(
            "the command's own version, defaults or input, since the kernel's costs \
             held{otherwise}"
        ));
    }
    suspect.or_else(|| {
        Some("unknown, since nothing recorded has changed that would explain it".into())
    })
}

fn failures(comparison: &Comparison<'_>, names: Option<&Names>) -> Vec<String> {
    let checks = comparison.checks_that(Outcome::Fail);
    let mut failures: Vec<String> =
        checks.map(|check| format!("{}: {}", check.title(), check.detail)).collect();
    let mut regressions: Vec<_> = comparison.regressions().collect();
    regressions.sort_by(|(_, one), (_, other)| other.ratio.total_cmp(&one.ratio));
    for (cost, shift) in regressions {
        failures.push(format!("{} is {} slower", cost_title(cost, names), times(shift.ratio)));
    }
    for row in comparison.costs.iter().filter(|row| row.is_failed_command()) {
        let reason = row.cost.reason.as_deref().unwrap_or_default();
        failures.push(format!("{} {reason}", cost_title(row.cost, names)));
    }
    failures
}

fn warnings(comparison: &Comparison<'_>, names: Option<&Names>) -> Vec<CheckWarning> {
    let run = comparison.run;
    let mut warnings = Vec::new();
    let options: Vec<String> = run.environment.debug_options().cloned().collect();
    if !options.is_empty() {
        warnings.push(CheckWarning::DebugKernel { options });
    }
    if comparison.checks_that(Outcome::Pass).next().is_none()
        && let Some(skipped) = comparison.checks_that(Outcome::Skip).next()
    {
        warnings.push(CheckWarning::NothingChecked { detail: skipped.detail.clone() });
    }
    for check in comparison.checks_that(Outcome::Warn) {
        let (check, detail) = (check.title(), check.detail.clone());
        warnings.push(CheckWarning::CheckWarned { check, detail });
    }
    let Some(baseline) = comparison.baseline else { return warnings };
    if is_other_cpu(baseline, run) {
        warnings.push(CheckWarning::OtherCpu { cpu: baseline.environment.cpu.clone() });
    }
    for (cost, shift) in comparison.alarms().filter(|(_, shift)| shift.trend == Trend::Slower) {
        let (cost, times) = (cost_title(cost, names), times(shift.ratio));
        warnings.push(CheckWarning::CostSlower { cost, times });
    }
    if !comparison.lost_checks.is_empty() {
        warnings.push(CheckWarning::ChecksLost(comparison.lost_checks.len()));
    }
    if !comparison.lost_events.is_empty() {
        warnings.push(CheckWarning::EventsLost(comparison.lost_events.len()));
    }
    let was_timed = |row: &&CostRow<'_>| {
        row.before.is_some_and(|cost| cost.kind != CostKind::Command && cost.timing.is_some())
    };
    let uncompared = comparison.costs.iter().filter(was_timed).filter(|row| row.shift.is_none());
    if let count @ 1.. = uncompared.count() {
        warnings.push(CheckWarning::CostsNotCompared(count));
    }
    for row in comparison.costs.iter().filter(|row| row.after.is_none()) {
        if row.cost.kind == CostKind::Command && names.is_none() {
            warnings.push(CheckWarning::CommandNotTimed { command: row.cost.title() });
        }
    }
    warnings
}
