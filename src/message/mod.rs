//! Everything that pmcwatch says about its figures: warnings, and the reasons why one is absent.
//!
//! Code passes these around as enums and matches on them. The words are here and nowhere else, and
//! only people read them. Scripts read the codes, so a code that was released never changes.

mod benchmark;
mod check;
mod comparison;
mod denial;
mod listing;
mod metric;
mod sampling;
mod topdown;
mod unavailable;
mod warning;

use std::borrow::Cow;
use std::fmt;

pub use benchmark::{
    BenchmarkWarning, ComparedRead, Mismatch, NoUserSpaceRead, Noise, NotMeasured,
};
pub use check::{CheckNote, CheckWarning, NotChecked};
pub use comparison::{ComparisonWarning, NotCompared};
pub use denial::{Denial, Privilege};
pub use listing::ListNote;
pub use metric::MetricProblem;
pub use sampling::{SamplingWarning, Unnamed};
pub use topdown::TopdownWarning;
pub use unavailable::{ImpossibleTopdown, Unavailable};
pub use warning::{Holder, Shortage, Warning};

/// A message in words. A recording keeps this, so it replays messages of any release.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wording {
    pub code: Cow<'static, str>,
    /// Short enough for a table's cell.
    pub summary: String,
    /// The detail, or what to do about it.
    pub remedy: Option<String>,
}

impl Wording {
    pub fn new(code: &'static str, summary: impl ToString, remedy: impl ToString) -> Self {
        Self { remedy: Some(remedy.to_string()), ..Self::brief(code, summary) }
    }

    pub fn brief(code: &'static str, summary: impl ToString) -> Self {
        Self { code: code.into(), summary: summary.to_string(), remedy: None }
    }
}

impl fmt::Display for Wording {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.remedy {
            Some(remedy) => write!(out, "{}: {remedy}", self.summary),
            None => out.write_str(&self.summary),
        }
    }
}

pub trait Message {
    fn wording(&self) -> Wording;

    fn code(&self) -> Cow<'static, str> {
        self.wording().code
    }

    fn summary(&self) -> String {
        self.wording().summary
    }

    fn remedy(&self) -> Option<String> {
        self.wording().remedy
    }
}

/// The words of each message, and its code, in the same order: two lists of a JSON report.
pub fn texts_and_codes(messages: &[impl Message]) -> (Vec<String>, Vec<Cow<'static, str>>) {
    let wordings = messages.iter().map(Message::wording);
    wordings.map(|wording| (wording.to_string(), wording.code)).unzip()
}

/// Lets a message be printed whole: the summary, then the remedy.
macro_rules! display_as_worded {
    ($($message:ty),+) => {$(
        impl std::fmt::Display for $message {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(&$crate::message::Message::wording(self), out)
            }
        }
    )+};
}
pub(crate) use display_as_worded;

display_as_worded!(Denial, ImpossibleTopdown, Unavailable, Warning);
