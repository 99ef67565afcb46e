//! The report's tables, before they become text or Markdown. With `names`, they name nobody.

use std::time::{Duration, UNIX_EPOCH};

use super::Names;
use crate::kernel::environment::{Environment, PmuFacts};
use crate::message::NotChecked;
use crate::probes::check::changes::{BOOT_PARAMETER, Change, Topic};
use crate::probes::check::compare::{Comparison, CostRow, Trend};
use crate::probes::check::run::{Check, Cost, CostKind, Outcome, Run};
use crate::report::table::Align::{self, Left, Right};
use crate::text::{nanoseconds, plural, significant};

/// A server can lose thousands of uncore events at once; the JSON has them all.
const LISTED_NAMES: usize = 12;

pub struct Section {
    pub title: &'static str,
    /// One more than `alignment`: every row ends in free text.
    pub headings: &'static [&'static str],
    pub alignment: Vec<Align>,
    pub rows: Vec<Vec<String>>,
}

pub fn section(
    title: &'static str,
    headings: &'static [&'static str],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> Section {
    let align = |heading: &&str| match *heading {
        "Time" | "Spread" | "Before" | "After" | "Ratio" | "Count" => Right,
        _ => Left,
    };
    let alignment = headings[..headings.len() - 1].iter().map(align).collect();
    Section { title, headings, alignment, rows: rows.into_iter().collect() }
}

pub fn sections(comparison: &Comparison<'_>, names: Option<&Names>) -> Vec<Section> {
    let changes = comparison.changes.iter().map(|change| vec![change_text(change, names)]);
    let mut facts = runs(comparison, names);
    facts.extend(environment(&comparison.run.environment, names));
    let mut sections = vec![
        section("Environment", &["Item", "Value"], facts),
        section("Known answers", &["Result", "Check", "Detail"], checks(&comparison.run.checks)),
        costs(comparison, names),
        section("Lost since the baseline", &["What", "Now"], losses(comparison)),
        section("Changes since the baseline, likeliest cause first", &["Change"], changes),
    ];
    sections.retain(|section| !section.rows.is_empty());
    sections
}

pub fn times(ratio: f64) -> String {
    if ratio < 0.01 { "<0.01×".into() } else { format!("{}×", significant(ratio)) }
}

fn hide(text: &str, names: Option<&Names>) -> String {
    names.map_or(text.into(), |names| names.hide(text))
}

pub fn cost_title(cost: &Cost, names: Option<&Names>) -> String {
    if cost.kind == CostKind::Command { hide(&cost.title(), names) } else { cost.title() }
}

pub fn change_text(change: &Change, names: Option<&Names>) -> String {
    let shown = |value: &String| match names {
        Some(names) if change.name == BOOT_PARAMETER => names.hide_in_boot_line(value),
        Some(names) if change.topic == Topic::Kernel => names.hide(value),
        _ => value.clone(),
    };
    let name = &change.name;
    match (change.before.as_ref().map(shown), change.after.as_ref().map(shown)) {
        (Some(before), Some(after)) if before == after => format!("{name}: {after} has changed"),
        (Some(before), Some(after)) => format!("{name}: {before} -> {after}"),
        (None, Some(after)) => format!("{name}: {after} (new)"),
        (before, None) => format!("{name}: {} (gone)", before.unwrap_or_default()),
    }
}

fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let mut names = names.into_iter();
    let first: Vec<S> = names.by_ref().take(LISTED_NAMES).collect();
    let first = first.iter().map(S::as_ref).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 if first.is_empty() => "none".into(),
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// When and where this run was made, and those that it is compared with.
fn runs(comparison: &Comparison<'_>, names: Option<&Names>) -> Vec<Vec<String>> {
    let reference = comparison.baseline.and_then(|baseline| baseline.reference.as_deref());
    let runs = [
        ("run", Some(comparison.run)),
        ("baseline", comparison.baseline),
        ("reference costs", reference),
    ];
    let row = |(item, run): (&str, Option<&Run>)| {
        let date = date(run?.unix_time?)?;
        match &run?.host {
            Some(host) if names.is_none() => Some(vec![item.into(), format!("{date} on {host}")]),
            _ => Some(vec![item.into(), date]),
        }
    };
    runs.into_iter().filter_map(row).collect()
}

fn date(unix_time: u64) -> Option<String> {
    const YEAR_10000: u64 = 253_402_300_800;
    (unix_time < YEAR_10000)
        .then(|| httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_secs(unix_time)))
}

fn environment(environment: &Environment, names: Option<&Names>) -> Vec<Vec<String>> {
    let known = |value: &Option<String>| value.clone().unwrap_or_else(|| "unknown".into());
    let on_off = |on: Option<bool>| known(&on.map(|on| if on { "on" } else { "off" }.into()));
    let debug = match &environment.debug {
        Some(debug) if debug.from_config => listed(&debug.options),
        Some(debug) => {
            format!("{} seen; the kernel's config is unreadable", listed(&debug.options))
        }
        None => "unknown: neither the kernel's config nor its symbols are readable".into(),
    };
    let flaws = |state: &str| {
        // One state reads `KVM: Mitigation: ...`.
        let is_in = |text: &str| text.trim_start_matches("KVM: ").starts_with(state);
        listed(environment.mitigations.iter().filter(|(_, text)| is_in(text)).map(|(name, _)| name))
    };
    let mitigations = if environment.mitigations.is_empty() {
        "unknown".into()
    } else {
        format!("against {}; vulnerable to {}", flaws("Mitigation"), flaws("Vulnerable"))
    };
    let boot_line = &environment.command_line;
    let sysctls = environment.sysctls.iter().map(|(name, value)| format!("{name}={value}"));
    let rows = [
        ("kernel", hide(&environment.kernel, names)),
        ("command line", names.map_or(boot_line.clone(), |n| n.hide_in_boot_line(boot_line))),
        ("debug options", debug),
        ("mitigations", mitigations),
        ("CPU", format!("{}; online {}", environment.cpu, environment.online_cpus)),
        ("microcode", known(&environment.microcode)),
        ("hypervisor", known(&environment.hypervisor)),
        ("governor", known(&environment.governor)),
        ("clock source", known(&environment.clock_source)),
        ("SMT", on_off(environment.smt)),
        ("NMI watchdog", on_off(environment.nmi_watchdog)),
        ("sysctls", listed(sysctls)),
        ("may count", environment.rights.clone()),
    ];
    let mut rows: Vec<_> = rows.into_iter().map(|(item, value)| vec![item.into(), value]).collect();
    let (cores, others): (Vec<_>, Vec<_>) =
        environment.pmus.iter().partition(|(_, pmu)| pmu.rotation_ms.is_some());
    if cores.is_empty() {
        rows.push(vec!["core PMU".into(), "none".into()]);
    }
    rows.extend(cores.iter().map(|(name, pmu)| vec!["core PMU".into(), core_pmu(name, pmu)]));
    let others = others.iter().map(|(name, pmu)| match pmu.events.len() {
        0 => name.to_string(),
        events => format!("{name} ({})", plural(events, "event")),
    });
    rows.push(vec!["other PMUs".into(), listed(others)]);
    rows
}

fn core_pmu(name: &str, pmu: &PmuFacts) -> String {
    let mut facts = vec![plural(pmu.events.len(), "named event")];
    facts.extend(pmu.generic_events.iter().map(|events| plural(events.len(), "generic event")));
    facts.extend(pmu.usable_counters.map(|count| plural(count as usize, "usable general counter")));
    facts.extend(pmu.rotation_ms.map(|ms| format!("rotation every {ms} ms")));
    format!("{name}: {}", facts.join(", "))
}

/// One cause often skips many rows, and is spelled out only for the first of them in a run.
fn said_once<'a>(reason: Option<&'a String>, last: &mut Option<&'a String>) -> Option<String> {
    let is_repeat = std::mem::replace(last, reason) == reason;
    reason.map(|reason| if is_repeat { "as above".into() } else { reason.clone() })
}

fn checks(checks: &[Check]) -> impl Iterator<Item = Vec<String>> {
    let mut last = None;
    checks.iter().map(move |check| {
        let reason = (check.result == Outcome::Skip).then_some(&check.detail);
        let detail = said_once(reason, &mut last).unwrap_or_else(|| check.detail.clone());
        vec![check.result.label().into(), check.title(), detail]
    })
}

fn costs(comparison: &Comparison<'_>, names: Option<&Names>) -> Section {
    let time = |cost: Option<&Cost>| match cost.and_then(|cost| cost.timing) {
        Some(timing) => nanoseconds(timing.median_ns),
        None => "-".into(),
    };
    // A command that only the baseline has may name another host, or another user.
    let shown = |row: &&CostRow<'_>| row.after.is_some() || names.is_none();
    let mut last = None;
    let rows = comparison.costs.iter().filter(shown).map(|row| {
        let figures = match comparison.baseline {
            Some(_) => {
                let ratio = row.shift.map_or("-".into(), |shift| times(shift.ratio));
                vec![time(row.before), time(row.after), ratio]
            }
            None => {
                let spread =
                    row.cost.timing.map(|timing| format!("±{:.0}%", timing.spread * 100.0));
                vec![time(row.after), spread.unwrap_or_default()]
            }
        };
        let note = said_once(row.after.and_then(|cost| cost.reason.as_ref()), &mut last)
            .unwrap_or_else(|| cost_note(row, comparison.baseline.is_some()));
        [vec![cost_title(row.cost, names)], figures, vec![note]].concat()
    });
    match comparison.baseline {
        Some(_) => section("Costs", &["Cost", "Before", "After", "Ratio", "Note"], rows),
        None => section("Costs", &["Cost", "Time", "Spread", "Note"], rows),
    }
}

pub fn cost_note(row: &CostRow<'_>, has_baseline: bool) -> String {
    let Some(after) = row.after else { return NotChecked::OnlyInBaseline.to_string() };
    if let Some(reason) = &after.reason {
        return reason.clone();
    }
    match (row.shift, row.before.filter(|before| before.timing.is_some())) {
        (Some(shift), _) => match shift.trend {
            Trend::Same => String::new(),
            Trend::Faster => "faster".into(),
            Trend::Slower => "slower".into(),
            Trend::Regression => "REGRESSION".into(),
            Trend::Unclear => format!(
                "no alarm: within the noise and the host's speed (calibration {})",
                times(shift.host_ratio)
            ),
        },
        (None, Some(before)) => {
            format!("not compared: {} before, {} now", before.conditions(), after.conditions())
        }
        (None, None) if has_baseline => "not in the baseline".into(),
        (None, None) => after.conditions(),
    }
}

fn losses(comparison: &Comparison<'_>) -> Vec<Vec<String>> {
    let checks = comparison.lost_checks.iter().map(|(before, now)| {
        let now = now.map(|now| format!("{}: {}", now.result.label(), now.detail));
        vec![format!("check: {}", before.title()), now.unwrap_or("no longer run".into())]
    });
    let events = &comparison.lost_events;
    let events = (!events.is_empty()).then(|| vec![plural(events.len(), "event"), listed(events)]);
    checks.chain(events).collect()
}
