//! Numbers and outside text, as people read them.

/// Replaces what a terminal would obey or reorder, so that outside text stays text.
pub fn printable(text: &str) -> String {
    let steers = |c: char| {
        c.is_control()
            || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}')
            || matches!(c, '\u{2066}'..='\u{2069}')
    };
    text.chars().map(|c| if steers(c) { '?' } else { c }).collect()
}

/// Three significant digits.
pub fn significant(value: f64) -> String {
    let decimals = match value.abs() {
        99.95.. => 0,
        9.995.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}

fn with_suffix(mut value: f64, suffixes: &[&str]) -> String {
    let mut step = 0;
    while value.abs() >= 999.5 && step + 1 < suffixes.len() {
        value /= 1000.0;
        step += 1;
    }
    match value.abs() {
        _ if step == 0 && value.fract() == 0.0 => format!("{value:.0}{}", suffixes[0]),
        // Rounding must not turn something into nothing.
        ..0.005 => format!("<0.01{}", suffixes[0]),
        _ => format!("{}{}", significant(value), suffixes[step]),
    }
}

/// `312`, `13.1k`, `6.40G`.
pub fn compact(value: f64) -> String {
    with_suffix(value, &["", "k", "M", "G", "T", "P", "E"])
}

/// `870ns`, `1.30µs`, `42.0s`.
pub fn nanoseconds(value: f64) -> String {
    with_suffix(value.round(), &["ns", "µs", "ms", "s"])
}

/// `1,234,567`, in every locale.
pub fn thousands(value: f64, decimals: usize) -> String {
    let mut text = format!("{value:.decimals$}");
    let first_digit = usize::from(text.starts_with('-'));
    let mut at = text.find('.').unwrap_or(text.len());
    while at > first_digit + 3 {
        at -= 3;
        text.insert(at, ',');
    }
    text
}

/// A share of time counted. Only all of it is `100%`, and only none of it `0%`.
pub fn share(fraction: f64) -> String {
    match fraction * 100.0 {
        percent if percent > 0.0 && percent < 0.5 => "<1%".into(),
        percent if percent > 99.0 && percent < 100.0 => "99%".into(),
        percent => format!("{percent:.0}%"),
    }
}

/// `1,2,3`, as flags take them.
pub fn id_list(ids: &[u32]) -> String {
    ids.iter().map(u32::to_string).collect::<Vec<_>>().join(",")
}

/// `1 thread`, `8 threads`.
pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_suffix() {
        assert_eq!(compact(999_600.0), "1.00M");
        assert_eq!(compact(312.0), "312");
        assert_eq!(compact(0.001), "<0.01");
        assert_eq!(nanoseconds(1_300.0), "1.30µs");
        assert_eq!(thousands(-1_234_567.891, 2), "-1,234,567.89");
    }

    #[test]
    fn a_partial_share_never_reads_as_all_or_nothing() {
        assert_eq!([0.0, 0.001, 0.667, 0.999, 1.0].map(share), ["0%", "<1%", "67%", "99%", "100%"]);
    }

    #[test]
    fn escape_codes_become_text() {
        assert_eq!(printable("a\x1b[2J\n\u{9b}\u{202e}é"), "a?[2J???é");
    }
}
