//! Arithmetic over counters: the language of the metric tables and of `--metric`.

use super::ids::CounterId;
use crate::events::EventError;

pub const MAX_NESTING: usize = 32;
pub const MAX_OPERATIONS: usize = 100;
/// The most operations between a result and an input. It keeps the recursion of evaluation shallow.
pub const MAX_HEIGHT: usize = 1000;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub nesting: usize,
    pub operations: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Input {
    Count(CounterId),
    /// The nanoseconds during which that counter's target ran.
    Time(CounterId),
    /// An earlier formula of the same table.
    Ratio(usize),
    /// The interval, in nanoseconds.
    Elapsed,
    /// The busy time of whole CPUs according to procfs, in nanoseconds.
    Busy,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// Division that gives 0 for a zero denominator.
    Share,
    Min,
    Max,
    /// 1 or 0.
    Greater,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Expression {
    Number(f64),
    Input(Input),
    Apply(Operator, Box<Expression>, Box<Expression>),
    /// A condition, the value if that is not 0, and the value if it is. The side that is not taken
    /// may be absent.
    If(Box<[Expression; 3]>),
}

impl Expression {
    /// `meaning` says what a name stands for, or why it stands for nothing.
    pub fn parse(
        text: &str,
        start: usize,
        meaning: &mut dyn FnMut(&str) -> Result<Self, String>,
    ) -> Result<Self, EventError> {
        let limits = Limits { nesting: MAX_NESTING, operations: MAX_OPERATIONS };
        Self::parse_within(limits, text, start, meaning)
    }

    pub fn parse_within(
        limits: Limits,
        text: &str,
        start: usize,
        meaning: &mut dyn FnMut(&str) -> Result<Self, String>,
    ) -> Result<Self, EventError> {
        let mut parser =
            Parser { text, limits, at: start, depth: 0, operations: 0, height: 0, meaning };
        let expression = parser.binary(0)?;
        match parser.peek() {
            None => Ok(expression),
            Some(_) => Err(parser.error("expected an operator here: + - * / < or >")),
        }
    }

    pub fn apply(operator: Operator, left: Self, right: Self) -> Self {
        Self::Apply(operator, Box::new(left), Box::new(right))
    }

    /// Absent if an input is, or on division by zero.
    pub fn evaluate(&self, input: &mut dyn FnMut(Input) -> Option<f64>) -> Option<f64> {
        let value = match self {
            Self::Number(number) => *number,
            Self::Input(which) => input(*which)?,
            Self::If(parts) => {
                let [condition, then, otherwise] = &**parts;
                let taken = if condition.evaluate(input)? != 0.0 { then } else { otherwise };
                taken.evaluate(input)?
            }
            Self::Apply(operator, left, right) => {
                let (left, right) = (left.evaluate(input)?, right.evaluate(input)?);
                match operator {
                    Operator::Add => left + right,
                    Operator::Subtract => left - right,
                    Operator::Multiply => left * right,
                    Operator::Share if right == 0.0 => 0.0,
                    Operator::Divide | Operator::Share => left / right,
                    Operator::Min => left.min(right),
                    Operator::Max => left.max(right),
                    Operator::Greater => f64::from(u8::from(left > right)),
                }
            }
        };
        value.is_finite().then_some(value)
    }

    pub fn inputs(&self) -> Vec<Input> {
        let (mut inputs, mut pending) = (Vec::new(), vec![self]);
        while let Some(expression) = pending.pop() {
            match expression {
                Self::Number(_) => {}
                Self::Input(input) => inputs.push(*input),
                Self::Apply(_, left, right) => pending.extend([&**right, &**left]),
                Self::If(parts) => pending.extend(parts.iter().rev()),
            }
        }
        inputs
    }

    /// A copy with something else in the place of each input.
    pub fn substitute(&self, replacement: &mut dyn FnMut(Input) -> Self) -> Self {
        match self {
            Self::Number(number) => Self::Number(*number),
            Self::Input(input) => replacement(*input),
            Self::Apply(operator, left, right) => {
                Self::apply(*operator, left.substitute(replacement), right.substitute(replacement))
            }
            Self::If(parts) => {
                Self::If(Box::new(parts.each_ref().map(|part| part.substitute(replacement))))
            }
        }
    }

    /// The counters that it reads directly, in rising order.
    pub fn counters(&self) -> Vec<CounterId> {
        let counter = |input: Input| match input {
            Input::Count(counter) | Input::Time(counter) => Some(counter),
            _ => None,
        };
        let mut counters: Vec<CounterId> = self.inputs().into_iter().filter_map(counter).collect();
        counters.sort_unstable();
        counters.dedup();
        counters
    }
}

/// From the loosest binding to the tightest.
const PRECEDENCE: [&[(char, Operator)]; 3] = [
    &[('>', Operator::Greater), ('<', Operator::Greater)],
    &[('+', Operator::Add), ('-', Operator::Subtract)],
    &[('*', Operator::Multiply), ('/', Operator::Divide)],
];

struct Parser<'a> {
    text: &'a str,
    limits: Limits,
    at: usize,
    depth: usize,
    operations: usize,
    /// That of the expression last read.
    height: usize,
    meaning: &'a mut dyn FnMut(&str) -> Result<Expression, String>,
}

impl<'a> Parser<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn peek(&mut self) -> Option<char> {
        self.at = self.text.len() - self.rest().trim_start().len();
        self.rest().chars().next()
    }

    fn take(&mut self, wanted: char) -> bool {
        let found = self.peek() == Some(wanted);
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, wanted: char) -> Result<(), EventError> {
        if self.take(wanted) {
            Ok(())
        } else {
            Err(self.error(format!("expected `{wanted}` here")))
        }
    }

    fn error(&self, message: impl Into<String>) -> EventError {
        EventError::at(
            self.text,
            self.at,
            self.at + self.rest().chars().next().map_or(0, char::len_utf8),
            message,
        )
    }

    /// Counts one more operation. `height` is that of its highest operand before the last.
    fn count_operation(&mut self, height: usize) -> Result<(), EventError> {
        self.operations += 1;
        self.height = self.height.max(height) + 1;
        let limit = match self.limits.operations {
            limit if self.operations > limit => limit,
            _ if self.height > MAX_HEIGHT => MAX_HEIGHT,
            _ => return Ok(()),
        };
        Err(self.error(format!("this goes past the limit of {limit} operations; split the metric")))
    }

    fn binary(&mut self, level: usize) -> Result<Expression, EventError> {
        let Some(operators) = PRECEDENCE.get(level) else { return self.nested() };
        let mut left = self.binary(level + 1)?;
        while let Some(&(sign, operator)) = operators.iter().find(|(sign, _)| self.take(*sign)) {
            let left_height = self.height;
            let right = self.binary(level + 1)?;
            self.count_operation(left_height)?;
            left = match sign {
                '<' => Expression::apply(operator, right, left),
                _ => Expression::apply(operator, left, right),
            };
        }
        Ok(left)
    }

    fn nested(&mut self) -> Result<Expression, EventError> {
        let limit = self.limits.nesting;
        if self.depth == limit {
            return Err(self.error(format!(
                "this nests deeper than the limit of {limit}; simplify the metric"
            )));
        }
        self.depth += 1;
        let operand = self.operand();
        self.depth -= 1;
        operand
    }

    fn operand(&mut self) -> Result<Expression, EventError> {
        self.height = 0;
        if self.take('-') {
            let operand = self.nested()?;
            self.count_operation(0)?;
            return Ok(Expression::apply(Operator::Subtract, Expression::Number(0.0), operand));
        }
        if self.take('(') {
            let inner = self.binary(0)?;
            return self.expect(')').map(|()| inner);
        }
        let start = self.at;
        let name = match self.peek() {
            Some(quote @ ('"' | '\'')) => {
                let (name, _) = self.rest()[1..]
                    .split_once(quote)
                    .ok_or_else(|| self.error("this quote is never closed"))?;
                self.at += name.len() + 2;
                name
            }
            Some('0'..='9' | '.') => return self.number(),
            Some(first) if first.is_alphabetic() || first == '_' => self.name(),
            _ => return Err(self.error("expected a number, an event or `(` here")),
        };
        let end = self.at;
        if self.take('(') {
            return self.call(name, start, end);
        }
        (self.meaning)(name).map_err(|problem| EventError::at(self.text, start, end, problem))
    }

    /// A hyphen between letters belongs to the name, as in `cache-misses`.
    fn name(&mut self) -> &'a str {
        let rest = self.rest();
        let ends_name = |(at, c): &(usize, char)| match c {
            '-' => !rest[at + 1..].starts_with(char::is_alphabetic),
            _ => !c.is_alphanumeric() && !"_.:".contains(*c),
        };
        let name = &rest[..rest.char_indices().find(ends_name).map_or(rest.len(), |(at, _)| at)];
        self.at += name.len();
        name
    }

    fn number(&mut self) -> Result<Expression, EventError> {
        let rest = self.rest();
        let continues = |at: usize, c: char| {
            c.is_ascii_alphanumeric()
                || c == '.'
                || ("+-".contains(c) && rest[..at].ends_with(['e', 'E']))
        };
        let digits = &rest[..rest
            .char_indices()
            .find(|(at, c)| !continues(*at, *c))
            .map_or(rest.len(), |(at, _)| at)];
        let number = digits.parse().ok().filter(|number: &f64| number.is_finite());
        let number = number.ok_or_else(|| {
            self.error(format!("`{digits}` is not a number; write it like 1000, 0.5 or 1e9"))
        })?;
        self.at += digits.len();
        Ok(Expression::Number(number))
    }

    fn call(&mut self, name: &str, start: usize, end: usize) -> Result<Expression, EventError> {
        let refuse = |message: String| Err(EventError::at(self.text, start, end, message));
        let operator = match name.to_lowercase().as_str() {
            "min" => Operator::Min,
            "max" => Operator::Max,
            "share" | "d_ratio" => Operator::Share,
            "if" => return Ok(Expression::If(Box::new(self.arguments()?))),
            function @ ("time" | "nonzero") => {
                let argument = self.binary(0)?;
                self.expect(')')?;
                let Expression::Input(Input::Count(counter)) = argument else {
                    return refuse(format!("`{name}` takes one event, as in {name}(cycles)"));
                };
                if function == "time" {
                    return Ok(Expression::Input(Input::Time(counter)));
                }
                // A division by zero is absent.
                let counts =
                    Expression::apply(Operator::Greater, argument.clone(), Expression::Number(0.0));
                self.count_operation(0)?;
                return Ok(Expression::apply(Operator::Divide, argument, counts));
            }
            _ => {
                return refuse(format!(
                    "there is no function `{name}`; use min, max, share, if, nonzero or time"
                ));
            }
        };
        let [left, right] = self.arguments()?;
        Ok(Expression::apply(operator, left, right))
    }

    /// Those of one operation, up to its closing bracket.
    fn arguments<const N: usize>(&mut self) -> Result<[Expression; N], EventError> {
        let mut arguments = [const { Expression::Number(0.0) }; N];
        let mut height = 0;
        for (position, argument) in arguments.iter_mut().enumerate() {
            *argument = self.binary(0)?;
            height = height.max(self.height);
            self.expect(if position + 1 < N { ',' } else { ')' })?;
        }
        self.count_operation(height)?;
        Ok(arguments)
    }
}
