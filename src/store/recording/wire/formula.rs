//! Formulas as text, in the language of `--metric`: `count_3 / time(count_2)`.

use super::Unreadable;
use crate::analysis::expression::{Expression, Input, Limits, Operator};
use crate::analysis::ids::CounterId;

/// A name in a user's or a table's formula can stand for a formula, which is written out here.
const LIMITS: Limits = Limits { nesting: 128, operations: 50_000 };

/// A formula as one version of the format stores it.
pub trait StoredFormula {
    fn restore(self) -> Result<Expression, Unreadable>;
}

impl StoredFormula for String {
    fn restore(self) -> Result<Expression, Unreadable> {
        let mut meaning = |name: &str| match input(name) {
            Some(input) => Ok(Expression::Input(input)),
            None => Err(format!("there is no input `{name}`")),
        };
        Expression::parse_within(LIMITS, &self, 0, &mut meaning)
            .map_err(|error| Unreadable::Newer(format!("in a formula, {}", error.message)))
    }
}

fn input(name: &str) -> Option<Input> {
    match name.split_once('_') {
        None if name == "elapsed" => Some(Input::Elapsed),
        None if name == "busy" => Some(Input::Busy),
        Some(("count", position)) => Some(Input::Count(CounterId(position.parse().ok()?))),
        Some(("ratio", position)) => Some(Input::Ratio(position.parse().ok()?)),
        _ => None,
    }
}

/// How tightly an operator binds, from the loosest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    Comparison,
    Sum,
    Product,
    Operand,
}

pub fn text(formula: &Expression) -> String {
    written(formula).0
}

/// The text, and how tightly its outermost operator binds.
fn written(formula: &Expression) -> (String, Binding) {
    let operand = match formula {
        Expression::Number(number) => format!("{number:?}"),
        Expression::Input(Input::Count(counter)) => format!("count_{}", counter.0),
        Expression::Input(Input::Time(counter)) => format!("time(count_{})", counter.0),
        Expression::Input(Input::Ratio(position)) => format!("ratio_{position}"),
        Expression::Input(Input::Elapsed) => "elapsed".into(),
        Expression::Input(Input::Busy) => "busy".into(),
        Expression::If(parts) => format!("if({})", parts.each_ref().map(text).join(", ")),
        Expression::Apply(operator, left, right) => return operation(*operator, left, right),
    };
    (operand, Binding::Operand)
}

fn operation(operator: Operator, left: &Expression, right: &Expression) -> (String, Binding) {
    let ((mut left, left_binding), (mut right, right_binding)) = (written(left), written(right));
    let (sign, binding) = match operator {
        Operator::Greater => ('>', Binding::Comparison),
        Operator::Add => ('+', Binding::Sum),
        Operator::Subtract => ('-', Binding::Sum),
        Operator::Multiply => ('*', Binding::Product),
        Operator::Divide => ('/', Binding::Product),
        Operator::Share => return (format!("share({left}, {right})"), Binding::Operand),
        Operator::Min => return (format!("min({left}, {right})"), Binding::Operand),
        Operator::Max => return (format!("max({left}, {right})"), Binding::Operand),
    };
    if left_binding < binding {
        left = format!("({left})");
    }
    // Even a + (b + c) keeps its brackets, since the order changes how floats round.
    if right_binding <= binding {
        right = format!("({right})");
    }
    (format!("{left} {sign} {right}"), binding)
}
