//! The one sentence that says whether a candidate is better, and why.

use super::cells::{self, percentage};
use crate::analysis::comparison::explanation::{Explanation, Finding, has_grown};
use crate::analysis::comparison::quantity::{Kind, Unit};
use crate::analysis::comparison::{Candidate, Row};
use crate::text::significant;

/// From this factor on, "40% faster" could be read in two ways.
const LARGE: f64 = 1.5;

pub fn about(candidate: &Candidate) -> String {
    let explanation = Explanation::of(candidate);
    let label = candidate.label;
    let findings: Vec<String> = explanation.findings.iter().map(finding).collect();
    let findings = findings.join(", ");
    let mut sentence = match explanation.headline {
        Some(row) if has_grown(row).is_some() => {
            let colon = if findings.is_empty() { "" } else { ": " };
            format!("{label} {}{colon}{findings}", headline(row))
        }
        Some(row) if findings.is_empty() => format!("{label} {}", no_change(row)),
        Some(row) => format!("{label} {}, but has {findings}", no_change(row)),
        None if findings.is_empty() => format!("{label} shows no clear change in any count"),
        None => format!("{label} has {findings}"),
    };
    if let Some(place) = explanation.place {
        sentence += &format!("; {} moved most", cells::short_name(&place.quantity));
    }
    if explanation.is_unsure() {
        sentence += "; without intervals, this may be noise";
    }
    sentence + "."
}

fn headline(row: &Row) -> String {
    let ratio = row.ratio.unwrap_or(1.0);
    match ratio {
        _ if row.quantity.kind != Kind::WallTime => {
            format!("uses {}", amount_of("CPU", row, false))
        }
        LARGE.. => format!("takes {}× as long", significant(ratio)),
        1.0.. => format!("is {} slower", percentage(ratio - 1.0)),
        _ if ratio * LARGE <= 1.0 => format!("is {}× as fast", significant(1.0 / ratio)),
        _ => format!("is {} faster", percentage(1.0 - ratio)),
    }
}

fn no_change(row: &Row) -> String {
    let is_time = row.quantity.kind == Kind::WallTime;
    let (alike, unclear) = if is_time {
        ("takes about as long", "is not surely faster or slower")
    } else {
        ("uses about as much CPU", "does not surely use more or less CPU")
    };
    match &row.bounds {
        Ok(bounds) if cells::has_changed(row) => format!("{alike} ({})", cells::interval(*bounds)),
        Ok(bounds) => format!("{unclear} ({})", cells::interval(*bounds)),
        Err(_) => format!("{alike} ({})", cells::change(row.ratio.unwrap_or(1.0))),
    }
}

fn finding(finding: &Finding<'_>) -> String {
    let more_or_less = |more| if more { "more" } else { "less" };
    match *finding {
        Finding::Same { noun } => format!("the same {noun}"),
        Finding::Waiting { more } => format!("{} waiting", more_or_less(more)),
        Finding::Parallel { more } => format!("{} work in parallel", more_or_less(more)),
        Finding::Changed { noun, row } => match row.quantity.kind {
            Kind::Metric if has_grown(row) == Some(true) => format!("a higher {noun}"),
            Kind::Metric => format!("a lower {noun}"),
            Kind::Topdown => {
                format!("{} {}", more_or_less(has_grown(row) == Some(true)), noun.replace('_', " "))
            }
            _ => amount_of(noun, row, matches!(row.quantity.unit, Unit::Number(_))),
        },
    }
}

/// `5% fewer instructions`, or `3.10× the CPU time`.
fn amount_of(noun: &str, row: &Row, is_countable: bool) -> String {
    match row.ratio.unwrap_or(1.0) {
        f64::INFINITY => format!("more {noun}"),
        ratio @ 2.0.. => format!("{} the {noun}", cells::change(ratio)),
        ratio @ 1.0.. => format!("{} more {noun}", percentage(ratio - 1.0)),
        ratio if is_countable => format!("{} fewer {noun}", percentage(1.0 - ratio)),
        ratio => format!("{} less {noun}", percentage(1.0 - ratio)),
    }
}
