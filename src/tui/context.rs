//! The interval on screen, as a pane is given it to draw.

use std::rc::Rc;

use super::history::Moment;
use super::mouse::Hotspots;
use super::theme::Look;
use super::widgets;
use crate::analysis::figures::Figure;
use crate::analysis::frame::Frame;
use crate::analysis::ids::CounterId;
use crate::analysis::metrics::Metric;
use crate::analysis::processes::ProcessSource;
use crate::analysis::setup::Setup;

/// The latest interval, or the one that the user has stepped back to.
#[derive(Debug, Clone, Copy)]
pub struct DrawContext<'a> {
    /// Once the target has exited, this covers the whole run.
    pub frame: &'a Frame,
    /// One for each requested counter.
    pub totals: &'a [Option<Figure>],
    /// The intervals with the same events and target, oldest first, up to the one on screen.
    pub past: &'a [Rc<Moment>],
    /// By how much counting slows the target, where the sampler can estimate it.
    pub slowdown: Option<(f64, ProcessSource)>,
    /// The figures come from a recording, perhaps of another machine.
    pub replaying: bool,
    pub look: Look,
    pub hotspots: &'a Hotspots,
}

impl<'a> DrawContext<'a> {
    pub fn setup(&self) -> &'a Setup {
        &self.frame.setup
    }

    pub fn total(&self, counter: CounterId) -> Option<Figure> {
        self.totals[counter.0]
    }

    /// At most `count` of the latest intervals, oldest first.
    pub fn latest(&self, count: usize) -> impl DoubleEndedIterator<Item = &'a Frame> + use<'a> {
        self.past[self.past.len().saturating_sub(count)..].iter().map(|moment| &moment.frame)
    }

    /// One figure over the latest intervals, as at most `width` columns of a sparkline or a chart.
    pub fn series(&self, width: usize, figure: impl Fn(&Frame) -> Option<f64>) -> Vec<Option<f64>> {
        let values: Vec<_> = self.latest(width).map(figure).collect();
        widgets::stretch(&values, width).copied().collect()
    }
}

/// The metric of this name, if all of its events can be counted.
pub fn countable_metric<'a>(setup: &'a Setup, name: &str) -> Option<&'a Metric> {
    let counts = |id: CounterId| setup.counters[id].unavailable.is_none();
    let mut named = setup.metrics.iter().filter(|metric| metric.is(name));
    named.find(|metric| metric.formula.counters().into_iter().all(counts))
}
