//! The core groups of the layout on screen, for every pane that names them.

use ratatui::style::Style;
use ratatui::text::Span;

use crate::analysis::frame::Frame;
use crate::analysis::ids::CounterId;
use crate::analysis::setup::{CoreType, Group, Setup, group_label};
use crate::tui::{spans, theme, widgets};
use crate::{format, text};

/// A group with less than this share of the time is seen to take turns.
const STEADY: f64 = 0.99;

#[derive(Debug, Clone, Copy)]
pub struct CoreGroup<'a> {
    /// Its place in the layout, which gives its letter and colour.
    pub position: usize,
    pub group: &'a Group,
}

impl<'a> CoreGroup<'a> {
    pub fn all(setup: &'a Setup) -> Vec<Self> {
        let groups = setup.core_groups().enumerate();
        groups.map(|(position, (_, group))| Self { position, group }).collect()
    }

    pub fn label(self) -> String {
        group_label(self.position)
    }

    pub fn colour(self) -> Style {
        theme::series(self.position)
    }

    /// False for a copy that is only there for a ratio's sake.
    pub fn adds_to(self, counter: CounterId) -> bool {
        self.group.members.contains(&counter) && !self.group.shadowed.contains(&counter)
    }

    /// Absent if the target did not run, and in an interval before this layout.
    pub fn measured(self, frame: &Frame) -> Option<f64> {
        frame.scaled.group(self.group.id).counted()
    }
}

pub fn member_names(group: &Group, setup: &Setup) -> String {
    let names: Vec<&str> =
        group.members.iter().map(|member| setup.counters[*member].name.as_str()).collect();
    text::printable(&names.join(", "))
}

/// The width of the number after a `gauge`.
pub const SHARE: usize = 5;

/// A group's share of the time, as a bar of `width` cells and a number.
pub fn gauge(group: &Group, frame: &Frame, width: usize) -> [Span<'static>; 3] {
    let count = frame.scaled.group(group.id);
    let (share, exact) = (count.counted(), count.is_exact());
    let [filled, rest] = widgets::bar(share.unwrap_or(0.0), width, theme::counted(share, exact));
    [filled, rest, spans::coverage(share, exact, SHARE)]
}

/// Whether some group of this core type was seen to go without its counters.
pub fn takes_turns(frame: &Frame, core: &CoreType) -> bool {
    let mut own = frame.setup.core_groups().filter(|(_, group)| group.pmu == core.pmu);
    own.any(|(id, _)| frame.scaled.group(id).counted().is_some_and(|share| share < STEADY))
}

/// Who competes for the counters of one core type, which it names on a hybrid CPU.
pub fn contention(frame: &Frame, core: &CoreType) -> String {
    let mut own = frame.setup.core_groups().filter(|(_, group)| group.pmu == core.pmu);
    let planned_steady = own.all(|(_, group)| group.predicted.is_some_and(|share| share >= 1.0));
    // The setup's sentence is a forecast, and must not contradict the bars above it.
    let sentence = if planned_steady && takes_turns(frame, core) {
        "All of its groups should fit at once, but something else took counters.".into()
    } else {
        format::sentence(&core.contention)
    };
    let name = if frame.setup.is_hybrid() { format!("{}: ", core.pmu) } else { String::new() };
    text::printable(&(name + &sentence))
}

/// The core types that have a group open.
pub fn busy_cores(setup: &Setup) -> impl Iterator<Item = &CoreType> {
    setup.cores.iter().filter(|core| setup.core_groups().any(|(_, group)| group.pmu == core.pmu))
}
