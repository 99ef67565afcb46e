//! Why a metric of a vendor's file is left out.

use super::{Message, Unavailable, Wording, display_as_worded};

display_as_worded!(MetricProblem);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum MetricProblem {
    // Its file is not understood.
    Syntax { column: usize, near: String },
    UnknownWord { word: String },
    Circular { metric: String },
    Conflict { files: String },
    TooLarge,

    // This machine lacks an input.
    UnknownEvent { event: String },
    UnknownConstant { name: String },
    LacksEvent { event: String, why: Unavailable },
    NeedsRetireLatency,
    NoTopdown(Unavailable),

    // It would be wrong for this target.
    MixesSocketAndTarget,
    NeedsWholeCores,
}

impl Message for MetricProblem {
    fn wording(&self) -> Wording {
        let unreadable = |why: String| Wording::new("metric_unreadable", "not understood", why);
        let lacks = |input: &str, why: &str| {
            Wording::new("metric_lacks_input", format!("needs {input}"), why)
        };
        let too_narrow =
            |why: &str| Wording::new("metric_needs_system", "needs the whole system", why);
        match self {
            Self::Syntax { near, .. } if near.is_empty() => {
                unreadable("its formula ends too soon".into())
            }
            Self::Syntax { column, near } => {
                unreadable(format!("its formula has `{near}` at column {column}"))
            }
            Self::UnknownWord { word } => {
                unreadable(format!("its formula uses `{word}`, which pmcwatch does not know"))
            }
            Self::Circular { metric } => {
                unreadable(format!("the formula of {metric} leads back to itself"))
            }
            Self::Conflict { files } => unreadable(format!(
                "{files} give it different formulas; keep only this CPU's files there"
            )),
            Self::TooLarge => unreadable("its formula is too long, or nests too deeply".into()),
            Self::UnknownEvent { event } => {
                lacks(event, "neither the kernel nor the event files offer that here")
            }
            Self::UnknownConstant { name } => {
                lacks(&format!("#{name}"), "this machine does not tell it")
            }
            Self::LacksEvent { why: why @ Unavailable::NoPmu, .. } => {
                lacks("hardware counters", &why.remedy().unwrap_or_default())
            }
            Self::LacksEvent { event, why } => lacks(event, &why.to_string()),
            Self::NoTopdown(why) => why.wording(),
            Self::NeedsRetireLatency => Wording::new(
                "metric_needs_sampling",
                "needs retire latency",
                "only sampling measures that, and a guess can be far off",
            ),
            Self::MixesSocketAndTarget => {
                too_narrow("it sets counts of whole sockets against those of the target; use -a")
            }
            Self::NeedsWholeCores => {
                too_narrow("Intel's formula holds for whole cores only; use -a, or perf's files")
            }
        }
    }
}

impl MetricProblem {
    /// The warning about the metrics that it costs.
    pub(super) fn leaves_out(&self, metrics: &[String]) -> Wording {
        let Wording { summary, remedy, .. } = self.wording();
        let summary = format!("left out {} ({summary})", some_of(metrics));
        Wording { remedy, ..Wording::brief("metrics_left_out", summary) }
    }
}

/// A group can have hundreds.
pub(super) fn some_of(metrics: &[String]) -> String {
    const NAMED: usize = 4;
    match metrics.split_at_checked(NAMED) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => metrics.join(", "),
    }
}
