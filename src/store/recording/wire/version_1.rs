//! What version 1 stored in another way: formulas, messages and the readings of single threads.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Unreadable;
use super::formula::StoredFormula;
use super::interval::StoredInterval;
use crate::analysis::expression::{Expression, Input, Operator};
use crate::analysis::ids::CounterId;
use crate::analysis::snapshot::{PerThread, Site};
use crate::message::Wording;

/// Each operation of a formula is two levels of JSON, so serde_json's own limit of 128 is too low.
const MAX_NESTING: usize = 512;

/// A message as its words alone.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Message {
    Text(String),
    Reason { denied: bool, reason: String },
}

impl Message {
    pub fn is_denial(&self) -> bool {
        matches!(self, Self::Reason { denied: true, .. })
    }

    /// Version 1 wrote the summary, then `: ` and the remedy.
    pub fn wording(&self) -> Wording {
        let (Self::Text(text) | Self::Reason { reason: text, .. }) = self;
        let (summary, remedy) = match text.split_once(": ") {
            Some((summary, remedy)) => (summary, Some(remedy.into())),
            None => (text.as_str(), None),
        };
        Wording { remedy, ..Wording::brief("from_version_1", summary) }
    }
}

/// A formula as a tree.
#[derive(Deserialize)]
pub(super) struct Formula(Tree);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Tree {
    Number(f64),
    Input(Leaf),
    Apply(StoredOperator, Box<Tree>, Box<Tree>),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Leaf {
    Count(usize),
    Time(usize),
    Ratio(usize),
    Elapsed,
    Busy,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredOperator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Share,
    Min,
    Max,
    Greater,
}

impl StoredFormula for Formula {
    fn restore(self) -> Result<Expression, Unreadable> {
        Ok(expression(self.0))
    }
}

fn expression(tree: Tree) -> Expression {
    match tree {
        Tree::Number(number) => Expression::Number(number),
        Tree::Input(leaf) => Expression::Input(match leaf {
            Leaf::Count(counter) => Input::Count(CounterId(counter)),
            Leaf::Time(counter) => Input::Time(CounterId(counter)),
            Leaf::Ratio(position) => Input::Ratio(position),
            Leaf::Elapsed => Input::Elapsed,
            Leaf::Busy => Input::Busy,
        }),
        Tree::Apply(operator, left, right) => {
            let operator = match operator {
                StoredOperator::Add => Operator::Add,
                StoredOperator::Subtract => Operator::Subtract,
                StoredOperator::Multiply => Operator::Multiply,
                StoredOperator::Divide => Operator::Divide,
                StoredOperator::Share => Operator::Share,
                StoredOperator::Min => Operator::Min,
                StoredOperator::Max => Operator::Max,
                StoredOperator::Greater => Operator::Greater,
            };
            Expression::apply(operator, expression(*left), expression(*right))
        }
    }
}

/// Reads JSON that holds formulas.
pub(super) fn from_deep_json<T: DeserializeOwned>(json: &[u8]) -> Result<T, Unreadable> {
    if nesting(json) > MAX_NESTING {
        return Err(Unreadable::Invalid(format!("it nests deeper than {MAX_NESTING} levels")));
    }
    let mut json = serde_json::Deserializer::from_slice(json);
    json.disable_recursion_limit();
    Ok(T::deserialize(&mut json)?)
}

fn nesting(json: &[u8]) -> usize {
    let (mut depth, mut deepest, mut in_string) = (0_usize, 0, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'\\', true) => _ = bytes.next(),
            (b'"', _) => in_string = !in_string,
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// Version 1 names a reading's thread by its id.
pub(super) fn tie_readings_to_rows(per_thread: &mut PerThread) {
    let mut readings = per_thread.readings.iter_mut().peekable();
    for (position, thread) in per_thread.threads.iter().enumerate() {
        while let Some(reading) = readings.next_if(|next| next.site == Site::Task(thread.tid)) {
            reading.site = Site::row(position);
        }
    }
}

/// Whether `bytes` are the payload of one interval, and nothing more.
pub fn is_interval(bytes: &[u8]) -> bool {
    let parsed = postcard::take_from_bytes::<StoredInterval<'_>>(bytes);
    parsed.is_ok_and(|(interval, rest)| interval.json.starts_with('{') && rest.is_empty())
}
