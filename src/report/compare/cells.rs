//! One row of a comparison, as people read it.

use crate::analysis::comparison::quantity::{Kind, Quantity, Unit};
use crate::analysis::comparison::{Bounds, Row, Verdict};
use crate::analysis::figures::Figure;
use crate::format::{self, ABSENT};
use crate::message::Message;
use crate::text::{compact, nanoseconds, significant};

/// A C++ function's name must not push its figures off the screen.
const LONGEST_NAME: usize = 44;

/// The name, both figures, the change and its interval.
pub fn of(row: &Row) -> [String; 5] {
    let shown =
        |figure: Option<Figure>| figure.map_or(ABSENT.into(), |it| amount(&row.quantity, it));
    let mark = if row.is_estimate() { "~" } else { "" };
    [
        name(&row.quantity),
        shown(row.before),
        shown(row.after),
        row.ratio.map(|ratio| format!("{mark}{}", change(ratio))).unwrap_or_default(),
        row.bounds.as_ref().map(|bounds| interval(*bounds)).unwrap_or_default(),
    ]
}

pub fn short_name(quantity: &Quantity) -> String {
    match quantity.name.char_indices().nth(LONGEST_NAME) {
        Some((end, _)) if quantity.kind == Kind::Function => format!("{}…", &quantity.name[..end]),
        _ => quantity.name.clone(),
    }
}

fn name(quantity: &Quantity) -> String {
    match &quantity.detail {
        Some(detail) => format!("{} ({detail})", short_name(quantity)),
        None => short_name(quantity),
    }
}

fn amount(quantity: &Quantity, figure: Figure) -> String {
    let value = figure.value;
    let number = match &quantity.unit {
        Unit::Share => return format::percent(figure),
        Unit::Nanoseconds => nanoseconds(value),
        Unit::Bytes => format!("{}B", compact(value)),
        Unit::Number(label) => {
            let digits = match value.abs() {
                size if size >= 1000.0 || quantity.kind == Kind::Count => compact(value),
                size if size > 0.0 && size < 0.01 => format!("{value:.2e}"),
                _ => significant(value),
            };
            format!("{digits} {label}").trim_end().into()
        }
    };
    format!("{}{number}{}", figure.mark(), if quantity.per_second { "/s" } else { "" })
}

/// `8.1%` or `0.02%`. Rounding does not turn something into nothing.
pub fn percentage(fraction: f64) -> String {
    match fraction * 100.0 {
        0.0 => "0%".into(),
        ..0.005 => "<0.01%".into(),
        percent @ ..0.995 => format!("{percent:.2}%"),
        // Nor does it turn a remainder into all.
        percent @ 99.5..100.0 => format!("{:.1}%", percent.min(99.9)),
        percent @ ..9.95 => format!("{percent:.1}%"),
        percent => format!("{percent:.0}%"),
    }
}

/// `+8.1%`, `-12%` or `3.20×`.
pub fn change(ratio: f64) -> String {
    match ratio {
        f64::INFINITY => "+∞".into(),
        1000.0.. => format!("{}×", compact(ratio)),
        2.0.. => format!("{}×", significant(ratio)),
        1.0 => "0%".into(),
        ..1.0 => format!("-{}", percentage(1.0 - ratio)),
        _ => format!("+{}", percentage(ratio - 1.0)),
    }
}

pub fn interval(bounds: Bounds) -> String {
    format!("{} to {}", change(bounds.low), change(bounds.high))
}

pub fn has_changed(row: &Row) -> bool {
    matches!(row.verdict(), Some(Verdict::Higher | Verdict::Lower))
}

pub fn verdict(row: &Row) -> String {
    let is_time = row.quantity.kind == Kind::WallTime;
    match (&row.bounds, row.verdict()) {
        (Err(why), _) => why.summary(),
        (_, Some(Verdict::Higher)) => if is_time { "▲ slower" } else { "▲ higher" }.into(),
        (_, Some(Verdict::Lower)) => if is_time { "▼ faster" } else { "▼ lower" }.into(),
        (Ok(Bounds { low: 1.0, high: 1.0 }), _) => "the same".into(),
        _ => "within noise".into(),
    }
}
