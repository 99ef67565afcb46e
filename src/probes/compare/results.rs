//! From the readings of each round to the figures that are compared.

use std::sync::Arc;

use super::launcher::Usage;
use crate::analysis::comparison::quantity::{Quantity, Source};
use crate::analysis::comparison::rounds::{self, Series};
use crate::analysis::comparison::{Candidate, Comparison, Method, label};
use crate::analysis::frame::Frame;
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::Reading;
use crate::format::exact;
use crate::message::{ComparisonWarning, Message, NotCompared, Warning};
use crate::sampler::{Missed, WholeRuns};

/// Everything that one command did.
#[derive(Debug)]
pub struct Record {
    title: String,
    pub rounds: Vec<Round>,
    pub missed: Missed,
}

/// One command's runs in one round.
#[derive(Debug, Clone, Default)]
pub struct Round {
    /// One for each turn.
    pub runs: Vec<Usage>,
    pub readings: Vec<Reading>,
}

/// The bytes up to which a peak may not be the command's own.
#[derive(Debug, Clone, Copy)]
pub struct Floors {
    pub after_fork: u64,
    pub after_vfork: u64,
}

impl Record {
    pub fn new(title: &str) -> Self {
        Self { title: title.into(), rounds: Vec::new(), missed: Missed::default() }
    }

    fn runs(&self) -> impl Iterator<Item = &Usage> {
        self.rounds.iter().flat_map(|round| &round.runs)
    }

    fn wall_time(&self) -> Series {
        let values = self.runs().map(|run| Ok(exact(run.wall_ns as f64))).collect();
        Series { quantity: Quantity::wall_time(), values }
    }

    /// The runs of one kind count only if all of them show their peak. Leaving out just the small
    /// ones would raise the median.
    fn peak_memory(&self, floors: Floors) -> Series {
        let hides = |forked: bool, floor: u64| {
            self.runs().any(|run| run.forked == forked && run.peak_bytes <= floor)
        };
        let forks_hide = hides(true, floors.after_fork);
        let vforks_hide = forks_hide || hides(false, floors.after_vfork);
        let value = |run: &Usage| match run.forked {
            true if !forks_hide => Ok(exact(run.peak_bytes as f64)),
            false if !vforks_hide => Ok(exact(run.peak_bytes as f64)),
            _ => Err(NotCompared::PeakHidden { floor_bytes: floors.after_fork }),
        };
        Series { quantity: Quantity::peak_memory(), values: self.runs().map(value).collect() }
    }

    /// `warnings` gets one of each kind from the rounds' frames.
    fn series(
        &self,
        setup: &Arc<Setup>,
        floors: Floors,
        warnings: &mut Vec<Warning>,
    ) -> Vec<Series> {
        let sources = Source::all(setup);
        let empty = |source: &Source| Series { quantity: source.quantity.clone(), values: vec![] };
        let mut counted: Vec<Series> = sources.iter().map(empty).collect();
        for round in &self.rounds {
            let Usage { wall_ns, times, .. } = round.runs[0];
            let snapshot = WholeRuns::snapshot(setup, round.readings.clone(), wall_ns, times);
            let frame = Frame::new(setup.clone(), &snapshot);
            for (series, source) in counted.iter_mut().zip(&sources) {
                series.values.push(match (source.read(&frame), &self.missed.detached) {
                    (Ok(_), Some(detached)) => Err(NotCompared::Uncounted(detached.clone().into())),
                    (figure, _) => figure,
                });
            }
            for warning in frame.warnings {
                if warnings.iter().all(|known| known.code() != warning.code()) {
                    warnings.push(warning);
                }
            }
        }
        [vec![self.wall_time(), self.peak_memory(floors)], counted].concat()
    }
}

pub fn comparison(
    records: Vec<Record>,
    setup: Arc<Setup>,
    doubts: Vec<Warning>,
    floors: Floors,
    method: Method,
) -> Comparison {
    let mut general = [setup.notes.clone(), doubts].concat();
    general.extend(records.iter().find_map(|record| record.missed.doubt.clone()));
    let series: Vec<Vec<Series>> =
        records.iter().map(|record| record.series(&setup, floors, &mut general)).collect();
    let (rows, confidence) = rounds::compare(&series[0], &series[1..], records[0].rounds.len());

    let mut warnings: Vec<_> = general.into_iter().map(ComparisonWarning::Counting).collect();
    for (position, _) in records.iter().enumerate().filter(|(_, it)| it.missed.survivors) {
        warnings.push(ComparisonWarning::LeavesProcesses { label: label(position) });
    }
    let candidate = |(position, rows): (usize, _)| Candidate {
        label: label(position),
        title: records[position].title.clone(),
        rows,
    };
    let candidates = (1..).zip(rows).map(candidate).collect();
    Comparison { baseline: records[0].title.clone(), candidates, method, confidence, warnings }
}
