//! The Multiplex view: how the groups share the counters.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::keys::Motion;
use super::scene::{Explanation, Scene};
use super::widgets;

#[derive(Debug, Default)]
pub struct View {}

impl View {
    pub fn go(&mut self, _motion: Motion, _scene: &Scene<'_>) {}

    pub fn explain(&self, _scene: &Scene<'_>) -> Explanation {
        Explanation { title: "Multiplex".into(), paragraphs: Vec::new() }
    }

    pub fn draw(&self, buffer: &mut Buffer, area: Rect, _scene: &Scene<'_>) {
        widgets::pane(buffer, area, "Multiplex", "", true);
    }
}
