//! The Multiplex view: how the groups share the counters.

mod charts;
mod groups;
mod members;
mod words;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::keys::Motion;
use super::scene::{Explanation, Scene};
use super::widgets::{self, below, split_top};
use super::{format, theme};
use crate::analysis::frame::Frame;
use crate::analysis::setup::{Group, Setup, group_label};
use crate::text;

/// A title and three rows.
const SMALLEST_CHART: u16 = 4;
const TALLEST_CHART: u16 = 13;

#[derive(Debug, Default)]
pub struct View {
    cursor: usize,
}

/// One of the core groups that are open now.
#[derive(Debug, Clone, Copy)]
struct Entry<'a> {
    /// Its place in the layout, which gives its letter and colour.
    position: usize,
    index: crate::analysis::ids::GroupId,
    group: &'a Group,
}

impl<'a> Entry<'a> {
    fn all(setup: &'a Setup) -> Vec<Self> {
        let groups = setup.core_groups().enumerate();
        groups.map(|(position, (index, group))| Self { position, index, group }).collect()
    }

    fn label(self) -> String {
        group_label(self.position)
    }

    fn names(self, setup: &Setup) -> String {
        let members = self.group.members.iter().map(|member| setup.counters[*member].name.as_str());
        text::printable(&members.collect::<Vec<_>>().join(", "))
    }

    /// Absent if the target did not run, and in an interval before this layout.
    fn measured(self, frame: &Frame) -> Option<f64> {
        frame.scaled.group(self.index).counted()
    }
}

impl View {
    pub fn go(&mut self, motion: Motion, scene: &Scene<'_>) {
        self.cursor = motion.from(self.cursor, scene.setup().core_groups().count());
    }

    fn selected<'a>(&self, entries: &[Entry<'a>]) -> Option<Entry<'a>> {
        entries.get(self.cursor).or(entries.last()).copied()
    }

    pub fn explain(&self, scene: &Scene<'_>) -> Explanation {
        words::explain(scene, self.selected(&Entry::all(scene.setup())))
    }

    pub fn draw(&self, buffer: &mut Buffer, area: Rect, scene: &Scene<'_>) {
        let entries = Entry::all(scene.setup());
        let Some(selected) = self.selected(&entries) else {
            let mut inner = below(widgets::pane(buffer, area, "Multiplex", "", true), 1);
            for paragraph in words::without_groups(scene.setup()) {
                let rows =
                    widgets::paragraph(buffer, inner, &format::sentence(&paragraph), theme::PLAIN);
                inner = below(inner, rows + 1);
            }
            return;
        };
        let gap = u16::from(area.height >= 28);
        let lines = words::lines(scene, &entries, area.width.saturating_sub(2));
        let words_height = (1 + lines.len() as u16).min(area.height / 2);
        let wanted = 2 + entries.len().min(1000) as u16;
        let room = area.height.saturating_sub(words_height + gap);
        let (top, rest) = split_top(area, wanted.min(room.saturating_sub(6).max(room.min(6))));
        groups::draw(buffer, top, scene, &entries, selected.position);

        let (middle, rest) = split_top(below(rest, gap), words_height);
        let inner = widgets::pane(buffer, middle, "Who competes", "", false);
        (0..).zip(lines).for_each(|(row, line)| widgets::line(buffer, inner, row, line));

        // Every group gets the same room, so that the charts stand still under the cursor.
        let rest = below(rest, gap);
        let largest = entries.iter().map(|entry| entry.group.members.len()).max().unwrap_or(0);
        let (table, rest) = split_top(rest, 2 + largest.min(100) as u16);
        if table.height > 2 {
            members::draw(buffer, table, scene, &entries, selected);
        }
        let rest = below(rest, gap);
        if rest.height >= SMALLEST_CHART {
            charts::draw(buffer, split_top(rest, TALLEST_CHART).0, scene, selected);
        }
    }
}
