//! The Cost view: what a read costs, and what counting costs a workload.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::keys::{Binding, Motion};
use super::scene::{Explanation, Scene};
use super::widgets;

/// This view's part of the key table.
pub const KEYS: &[Binding] = &[];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {}

/// From a benchmark's thread to the view.
#[derive(Debug)]
pub enum Message {}

/// Delivers a message to `View::receive`, from any other thread.
pub type Post = Arc<dyn Fn(Message) + Send + Sync>;

/// Dropping it ends its benchmarks.
#[derive(Debug, Default)]
pub struct View {}

impl View {
    pub fn act(&mut self, _action: Action, _post: &Post) {}

    pub fn receive(&mut self, _message: Message) {}

    /// While this holds, the monitor marks its intervals as disturbed.
    pub fn is_running(&self) -> bool {
        false
    }

    pub fn go(&mut self, _motion: Motion, _scene: &Scene<'_>) {}

    pub fn explain(&self, _scene: &Scene<'_>) -> Explanation {
        Explanation { title: "Cost".into(), paragraphs: Vec::new() }
    }

    pub fn draw(&self, buffer: &mut Buffer, area: Rect, _scene: &Scene<'_>) {
        widgets::pane(buffer, area, "Cost", "", true);
    }
}
