//! The language of perf's metric files. Names get their meaning in `binder`.

use crate::analysis::expression::Operator;
use crate::message::MetricProblem;

/// The most operations between a result and an input. A recording takes 128.
pub const MAX_DEPTH: usize = 120;
/// The most brackets around one, which keeps the parser's recursion within a thread's stack.
const MAX_NESTING: usize = 48;

#[derive(Debug, Clone, PartialEq)]
pub enum Formula {
    Number(f64),
    /// A metric, or an event in the syntax of `-e`.
    Name(String),
    /// `#smt_on`, without the `#` and in lower case.
    Constant(String),
    /// `has_event(e)`.
    HasEvent(String),
    /// `source_count(e)`: how many boxes count it.
    SourceCount(String),
    /// `strcmp_cpuid_str(MIDR)`: 1 on that part, from that revision on.
    IsCpu(String),
    Apply(Operator, Box<Formula>, Box<Formula>),
    /// A condition, the value if that is not 0, and the value if it is.
    If(Box<[Formula; 3]>),
}

impl Formula {
    pub fn parse(text: &str) -> Result<Self, MetricProblem> {
        let mut parser = Parser { text, rest: text, depth: 0 };
        let tree = parser.conditional()?;
        if parser.rest.trim().is_empty() { Ok(tree.formula) } else { Err(parser.unexpected()) }
    }

    /// From left to right.
    pub fn names(&self) -> Vec<&str> {
        match self {
            Self::Name(name) => vec![name],
            Self::Apply(_, left, right) => [left.names(), right.names()].concat(),
            Self::If(parts) => parts.iter().flat_map(Self::names).collect(),
            _ => Vec::new(),
        }
    }
}

/// A formula, and how many operations high it is.
struct Tree {
    formula: Formula,
    height: usize,
}

impl Tree {
    fn leaf(formula: Formula) -> Self {
        Self { formula, height: 0 }
    }

    fn number(number: f64) -> Self {
        Self::leaf(Formula::Number(number))
    }

    fn apply(operator: Operator, left: Self, right: Self) -> Self {
        let height = left.height.max(right.height) + 1;
        let formula = Formula::Apply(operator, Box::new(left.formula), Box::new(right.formula));
        Self { formula, height }
    }

    fn choose(condition: Self, then: Self, otherwise: Self) -> Self {
        let height = condition.height.max(then.height).max(otherwise.height) + 1;
        let parts = [condition.formula, then.formula, otherwise.formula];
        Self { formula: Formula::If(Box::new(parts)), height }
    }

    /// 1 unless it is 0.
    fn truth(self) -> Self {
        Self::choose(self, Self::number(1.0), Self::number(0.0))
    }

    fn not(self) -> Self {
        Self::choose(self, Self::number(0.0), Self::number(1.0))
    }

    fn join(sign: &str, left: Self, right: Self) -> Self {
        match sign {
            "|" | "||" => Self::choose(left, Self::number(1.0), right.truth()),
            "&" | "&&" => Self::choose(left, right.truth(), Self::number(0.0)),
            "^" => Self::apply(Operator::Subtract, left.truth(), right.truth()).truth(),
            ">" => Self::apply(Operator::Greater, left, right),
            "<" => Self::apply(Operator::Greater, right, left),
            ">=" | "> =" => Self::apply(Operator::Greater, right, left).not(),
            "<=" | "< =" => Self::apply(Operator::Greater, left, right).not(),
            "+" => Self::apply(Operator::Add, left, right),
            "-" => Self::apply(Operator::Subtract, left, right),
            "*" => Self::apply(Operator::Multiply, left, right),
            _ => Self::apply(Operator::Divide, left, right),
        }
    }

    fn within_limit(self) -> Result<Self, MetricProblem> {
        if self.height > MAX_DEPTH { Err(MetricProblem::TooLarge) } else { Ok(self) }
    }
}

/// From the loosest binding to the tightest. A sign comes before those that it starts with.
const SIGNS: [&[&str]; 6] = [
    &["||", "|"],
    &["^"],
    &["&&", "&"],
    &[">=", "> =", "<=", "< =", ">", "<"],
    &["+", "-"],
    &["*", "/"],
];

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_.:@?\\".contains(character)
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    depth: usize,
}

impl Parser<'_> {
    fn take(&mut self, wanted: &str) -> bool {
        self.rest = self.rest.trim_start();
        let Some(after) = self.rest.strip_prefix(wanted) else { return false };
        let runs_on = wanted.ends_with(is_in_name) && after.starts_with(is_in_name);
        if !runs_on {
            self.rest = after;
        }
        !runs_on
    }

    fn expect(&mut self, wanted: &str) -> Result<(), MetricProblem> {
        if self.take(wanted) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn unexpected(&self) -> MetricProblem {
        let rest = self.rest.trim_start();
        MetricProblem::Syntax {
            column: self.text[..self.text.len() - rest.len()].chars().count() + 1,
            near: rest.chars().take(16).collect(),
        }
    }

    /// `A if CONDITION else B`, which nests to the right.
    fn conditional(&mut self) -> Result<Tree, MetricProblem> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(MetricProblem::TooLarge);
        }
        let mut tree = self.binary(0)?;
        if self.take("if") {
            let condition = self.binary(0)?;
            self.expect("else")?;
            tree = Tree::choose(condition, tree, self.conditional()?);
        }
        self.depth -= 1;
        tree.within_limit()
    }

    /// Operands that are joined by signs of this level of `SIGNS`, or of a later one.
    fn binary(&mut self, loosest: usize) -> Result<Tree, MetricProblem> {
        let mut left = self.signed()?;
        while let Some((level, sign)) = self.sign(loosest) {
            left = Tree::join(sign, left, self.binary(level + 1)?).within_limit()?;
        }
        Ok(left)
    }

    fn sign(&mut self, loosest: usize) -> Option<(usize, &'static str)> {
        let mut levels = SIGNS.iter().enumerate().skip(loosest);
        levels.find_map(|(level, signs)| Some((level, *signs.iter().find(|sign| self.take(sign))?)))
    }

    fn signed(&mut self) -> Result<Tree, MetricProblem> {
        if self.take("-") {
            return Ok(Tree::apply(Operator::Subtract, Tree::number(0.0), self.operand()?));
        }
        self.operand()
    }

    fn operand(&mut self) -> Result<Tree, MetricProblem> {
        if self.take("(") {
            let inner = self.conditional()?;
            self.expect(")")?;
            return Ok(inner);
        }
        if self.take("#") {
            return Ok(Tree::leaf(Formula::Constant(self.name()?.to_lowercase())));
        }
        if let Some(number) = self.number() {
            return Ok(Tree::number(number));
        }
        let name = self.name()?;
        if !self.take("(") {
            return Ok(Tree::leaf(Formula::Name(name)));
        }
        let call = match name.as_str() {
            "min" => self.call(Operator::Min)?,
            "max" => self.call(Operator::Max)?,
            "d_ratio" => self.call(Operator::Share)?,
            "has_event" => Tree::leaf(Formula::HasEvent(self.name()?)),
            "source_count" => Tree::leaf(Formula::SourceCount(self.name()?)),
            "strcmp_cpuid_str" => Tree::leaf(Formula::IsCpu(self.name()?)),
            _ => return Err(MetricProblem::UnknownWord { word: format!("{name}()") }),
        };
        self.expect(")")?;
        Ok(call)
    }

    fn call(&mut self, operator: Operator) -> Result<Tree, MetricProblem> {
        let left = self.conditional()?;
        self.expect(",")?;
        Ok(Tree::apply(operator, left, self.conditional()?))
    }

    /// Absent if a name stands here, which may start with a digit too.
    fn number(&mut self) -> Option<f64> {
        if self.take("NaN") {
            return Some(f64::NAN);
        }
        let rest = self.rest;
        let continues = |at: usize, c: char| {
            is_in_name(c) || ("+-".contains(c) && rest[..at].ends_with(['e', 'E']))
        };
        let end = rest.char_indices().find(|(at, c)| !continues(*at, *c));
        let (digits, after) = rest.split_at(end.map_or(rest.len(), |(at, _)| at));
        // Rust would take `inf` for a number.
        if !digits.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            return None;
        }
        let number = digits.parse().ok()?;
        self.rest = after;
        Some(number)
    }

    /// `@` stands for a slash, and a backslash takes the next character into the name.
    fn name(&mut self) -> Result<String, MetricProblem> {
        let mut name = String::new();
        let mut characters = self.rest.trim_start().chars();
        while characters.as_str().starts_with(is_in_name) {
            match characters.next() {
                Some('\\') => name.extend(characters.next()),
                Some('@') => name.push('/'),
                other => name.extend(other),
            }
        }
        if matches!(name.as_str(), "" | "if" | "else") {
            return Err(self.unexpected());
        }
        self.rest = characters.as_str();
        Ok(name)
    }
}
