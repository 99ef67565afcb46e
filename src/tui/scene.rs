//! What a view is given to draw.

use std::rc::Rc;

use crate::analysis::figures::Figure;
use crate::analysis::frame::Frame;
use crate::analysis::histogram::Histogram;
use crate::analysis::setup::Setup;

/// One interval of the history.
#[derive(Debug, Clone)]
pub struct Moment {
    pub frame: Frame,
    /// Each requested counter's total at the end of the interval.
    pub totals: Vec<Option<Figure>>,
}

/// The interval on screen: the latest, or the one that the user has stepped back to.
#[derive(Debug, Clone, Copy)]
pub struct Scene<'a> {
    /// Once the target has exited, this covers the whole run.
    pub frame: &'a Frame,
    pub totals: &'a [Option<Figure>],
    /// The intervals with the same events and target, oldest first, up to the one on screen.
    pub past: &'a [Rc<Moment>],
    /// The figures come from a recording, perhaps of another machine.
    pub replaying: bool,
}

/// The sampler's own cost over the latest intervals.
#[derive(Debug, Clone, Default)]
pub struct RecentCost {
    pub reads: Histogram,
    pub ticks: u64,
    pub elapsed_ns: u64,
    pub own_cpu_ns: u64,
}

/// What Enter shows.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Explanation {
    pub title: String,
    pub paragraphs: Vec<String>,
}

impl<'a> Scene<'a> {
    pub fn setup(&self) -> &'a Setup {
        &self.frame.setup
    }

    /// At most `count` of the latest intervals, oldest first.
    pub fn latest(&self, count: usize) -> impl DoubleEndedIterator<Item = &'a Frame> + use<'a> {
        self.past[self.past.len().saturating_sub(count)..].iter().map(|moment| &moment.frame)
    }

    /// One figure over at most `count` of the latest intervals, for a sparkline or a chart.
    pub fn series(&self, count: usize, figure: impl Fn(&Frame) -> Option<f64>) -> Vec<Option<f64>> {
        self.latest(count).map(figure).collect()
    }

    /// One tick has too few reads for a distribution, so this goes back until it has enough.
    pub fn recent_cost(&self) -> RecentCost {
        const MAX_TICKS: usize = 100;
        const ENOUGH_READS: u64 = 500;
        let mut cost = RecentCost::default();
        // A benchmark's CPU time is shown only for as long as its mark is.
        let marked =
            |frame: &Frame| frame.warnings.contains(&crate::message::Warning::BenchmarkRan);
        let is_marked = self.latest(1).any(marked);
        for frame in self.latest(MAX_TICKS).rev().take_while(|frame| marked(frame) == is_marked) {
            cost.reads.merge(&frame.cost.durations);
            cost.ticks += 1;
            cost.elapsed_ns = cost.elapsed_ns.saturating_add(frame.period.elapsed_ns);
            cost.own_cpu_ns = cost.own_cpu_ns.saturating_add(frame.own_cpu_ns);
            if cost.reads.count() >= ENOUGH_READS {
                break;
            }
        }
        cost
    }
}
