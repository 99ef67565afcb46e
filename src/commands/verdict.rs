//! What `compare` and `diff` share: their output, their limits and their exit code.

use std::io::{self, Write};

use super::printing::tell;
use crate::analysis::comparison::Comparison;
use crate::analysis::comparison::limit::{self, Limit, Outcome};
use crate::analysis::comparison::quantity::Quantity;
use crate::error::{UsageError, is_closed_pipe};
use crate::report::compare;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct VerdictArgs {
    /// Exit with 1 if this figure has surely grown by more: 'instructions=2%'. With a minus sign,
    /// if it has fallen by more: 'ipc=-5%'. Repeatable
    #[arg(long = "limit", value_name = "NAME=PERCENT")]
    pub limits: Vec<Limit>,
    /// Print one JSON object
    #[arg(short, long)]
    json: bool,
    /// Print Markdown, as for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

impl VerdictArgs {
    /// Gives 1 if a limit is exceeded, and otherwise 2 if one cannot be judged.
    pub fn report(&self, comparison: &Comparison) -> anyhow::Result<u8> {
        let rulings = limit::apply(&self.limits, comparison).map_err(|limit| {
            let rows = comparison.candidates[0].rows.iter().filter(|row| !row.is_absent());
            unknown_figure(limit, rows.map(|row| &row.quantity))
        })?;
        let mut text = Vec::new();
        if self.json {
            compare::write_json(&mut text, comparison, &rulings)?;
        } else if self.markdown {
            compare::write_markdown(&mut text, comparison, &rulings)?;
        } else {
            compare::write_text(&mut text, comparison, &rulings)?;
        }
        // A reader that has had enough must not open the gate.
        match io::stdout().write_all(&text).map_err(anyhow::Error::from) {
            Err(failure) if !is_closed_pipe(&failure) => return Err(failure),
            _ => {}
        }
        // Such output goes to a file, and the log of a job should say why it failed.
        if self.json || self.markdown {
            for ruling in rulings.iter().filter(|ruling| ruling.outcome >= Outcome::Unknown) {
                tell(&compare::ruling_text(ruling));
            }
        }
        Ok(match rulings.iter().map(|ruling| ruling.outcome).max() {
            Some(Outcome::Exceeded) => 1,
            Some(Outcome::Unknown) => 2,
            _ => 0,
        })
    }
}

pub fn unknown_figure<'a>(limit: &Limit, known: impl Iterator<Item = &'a Quantity>) -> UsageError {
    let names: Vec<&str> = known.filter(|it| it.is_total()).map(|it| it.name.as_str()).collect();
    UsageError(format!(
        "--limit names `{}`, which is not among the figures: count it with -e, or choose from {}",
        limit.name,
        names.join(", ")
    ))
}
