//! The order of the rows for people: a wildcard's matches by count, with its zeros as one row.

use super::figures::Figure;
use super::ids::CounterId;
use super::setup::Setup;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Line<'a> {
    Counter(CounterId),
    /// Several matches of this pattern that counted nothing.
    Zeros(&'a str, Vec<CounterId>),
}

/// The requested counters. Those of no wildcard keep their places.
pub fn lines(setup: &Setup, count: impl Fn(CounterId) -> Option<Figure>) -> Vec<Line<'_>> {
    let ids: Vec<CounterId> = (0..setup.requested).map(CounterId).collect();
    let wildcard = |id: &CounterId| setup.counters[*id].wildcard.as_deref();
    let mut lines = Vec::new();
    for matches in ids.chunk_by(|one, next| wildcard(one) == wildcard(next)) {
        let Some(pattern) = wildcard(&matches[0]) else {
            lines.extend(matches.iter().copied().map(Line::Counter));
            continue;
        };
        // One without a count comes last, and keeps its row for the reason.
        let value = |id: &CounterId| count(*id).map_or(-1.0, |figure| figure.value);
        let mut sorted = matches.to_vec();
        sorted.sort_by(|one, other| value(other).total_cmp(&value(one)));
        for alike in sorted.chunk_by(|one, next| value(one) == 0.0 && value(next) == 0.0) {
            lines.push(match alike {
                [only] => Line::Counter(*only),
                zeros => Line::Zeros(pattern, zeros.to_vec()),
            });
        }
    }
    lines
}
