//! How many slots a breakdown's shares are fractions of. Shares add up over time by this weight.

use super::Method;
use crate::analysis::expression::{Expression, Input, Operator};

impl Method {
    /// Every family measures the frontend directly, as some count over all the slots.
    pub(super) fn slots(&self) -> Option<&Expression> {
        let (_, frontend) = self.ratios.iter().find(|(name, _)| name == "frontend_bound")?;
        first_divisor(frontend, &self.ratios)
    }
}

fn first_divisor<'a>(
    formula: &'a Expression,
    ratios: &'a [(String, Expression)],
) -> Option<&'a Expression> {
    match formula {
        Expression::Apply(Operator::Divide, _, divisor) => Some(divisor),
        Expression::Apply(_, left, right) => {
            first_divisor(left, ratios).or_else(|| first_divisor(right, ratios))
        }
        // A formula uses only those before it, whatever a recording says.
        Expression::Input(Input::Ratio(index)) => {
            first_divisor(&ratios.get(*index)?.1, &ratios[..*index])
        }
        _ => None,
    }
}
