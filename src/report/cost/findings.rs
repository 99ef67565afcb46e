//! What the figures mean, in sentences that the text report and the Cost view share.

use crate::probes::cost::{Agreement, Method, Report, Row};
use crate::text::{self, nanoseconds};

/// A row's median. One that the timer cannot tell from nothing is less than a tick, and not 0.
pub fn median(report: &Report, row: &Row, unit: impl Fn(f64) -> String) -> Option<String> {
    Some(match report.ns(row)?.median {
        0.0 => format!("<{}", unit(report.ns_per_tick.max(1.0))),
        ns => unit(ns),
    })
}

/// How the methods compare for `width` events.
pub fn findings(report: &Report, width: usize) -> Vec<String> {
    let median = |method, cold| report.median_ns(method, width, cold).filter(|ns| *ns > 0.0);
    let events = text::plural(width, "event");
    let Some(group) = median(Method::GroupRead, false) else { return Vec::new() };
    let mut found = Vec::new();
    if let Some(warm) = median(Method::Rdpmc, false) {
        let relation = relation(warm, group);
        found.push(format!("Warm, for {events}: rdpmc is {relation} one group read()."));
        if let Some(cold) = median(Method::Rdpmc, true).filter(|cold| *cold > 2.0 * warm) {
            found.push(first_touch(report, width, cold, warm < group));
        }
    }
    if width > 1
        && let Some(each) = median(Method::Read, false)
    {
        let relation = relation(group, each);
        found.push(format!("For {events}, one group read() is {relation} a read() of each."));
    }
    if let Some(remote) = median(Method::RemoteRead, false) {
        let relation = relation(remote, group);
        found.push(format!("Reading a task on another CPU is {relation} reading one's own."));
    }
    found
}

fn relation(this: f64, other: f64) -> String {
    match this / other {
        ..0.9 => format!("{:.1}× faster than", other / this),
        ratio @ 1.1.. => format!("{ratio:.1}× slower than"),
        _ => "about as fast as".into(),
    }
}

fn first_touch(report: &Report, width: usize, cold_ns: f64, wins_warm: bool) -> String {
    let row = report.row(Method::Rdpmc, width, true);
    let faults = row.map_or(0.0, |row| row.page_faults as f64 / row.ticks.count() as f64).round();
    let cause = match faults as usize {
        0 => "with no page fault".into(),
        faults => format!("with {}", text::plural(faults, "page fault")),
    };
    let loses = report.median_ns(Method::GroupRead, width, true).is_some_and(|ns| ns < cold_ns);
    let remark = if wins_warm && loses { ": timed alone, it would lose to read()" } else { "" };
    format!("Cold, its first read takes {}, {cause}{remark}.", nanoseconds(cold_ns))
}

/// Whether the methods gave the same counts, and what that was tried against.
pub fn agreement(agreement: &Agreement) -> String {
    if let Some(mismatch) = &agreement.mismatch {
        return format!("THE METHODS DISAGREE: {mismatch}.");
    }
    let count = |count: u64| text::thousands(count as f64, 0);
    let user_space = match agreement.user_space_comparisons {
        0 => String::new(),
        compared => format!(" and {} from user space", count(compared)),
    };
    let multiplexed = if agreement.multiplexed_out > 0 { " and multiplexing" } else { "" };
    format!(
        "The counts agree: {} from group reads{user_space} matched read(), across {} \
         reschedules{multiplexed}.",
        count(agreement.comparisons),
        count(agreement.reschedules),
    )
}
