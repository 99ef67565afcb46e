//! The state of the screen, and what samples do to it.

use std::sync::Arc;
use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::history::History;
use super::keys::Scope;
use super::picker::{Candidate, Picker};
use super::popup::Popup;
use super::scene::Scene;
use super::theme::{self, Look};
use super::{chrome, cost, multiplex, overview, widgets};
use crate::analysis::frame::Frame;
use crate::analysis::sample::Sample;
use crate::analysis::setup::Setup;
use crate::sampler::{Control, Ending, Request, Update};

/// What the state asks of the world outside it.
#[derive(Debug)]
pub enum Order {
    Quit,
    Suspend,
    Repaint,
    Sampler(Control),
    ListProcesses,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Tab {
    #[default]
    Overview,
    Multiplex,
    Cost,
    /// What a launched command has printed.
    Output,
}

/// Where the samples come from.
#[derive(Debug)]
pub enum Feed {
    Live(Live),
}

#[derive(Debug, Default)]
pub struct Live {
    /// What is being counted.
    pub request: Request,
    /// A change that the sampler has not answered yet.
    pub asked: Option<Request>,
    pub interval: Duration,
    /// With a launched command: the end of its output.
    pub output: Option<String>,
}

pub struct App {
    pub feed: Feed,
    pub(super) look: Look,
    pub(super) history: History,
    /// The latest, which may have no sample yet.
    pub(super) setup: Option<Arc<Setup>>,
    pub(super) ending: Option<Ending>,
    pub(super) tab: Tab,
    pub(super) overview: overview::View,
    pub(super) multiplex: multiplex::View,
    pub(super) cost: cost::View,
    pub(super) post: cost::Post,
    /// A benchmark has run since the last sample.
    pub(super) disturbed: bool,
    pub(super) picker: Option<Picker>,
    pub(super) popup: Option<Popup>,
    /// Stays until the next key.
    pub(super) notice: Option<(String, Style)>,
    pub(super) orders: Vec<Order>,
}

impl App {
    pub fn new(feed: Feed, look: Look, post: cost::Post) -> Self {
        Self {
            feed,
            look,
            history: History::default(),
            setup: None,
            ending: None,
            tab: Tab::default(),
            overview: overview::View::default(),
            multiplex: multiplex::View::default(),
            cost: cost::View::default(),
            post,
            disturbed: false,
            picker: None,
            popup: None,
            notice: None,
            orders: Vec::new(),
        }
    }

    pub fn take_orders(&mut self) -> Vec<Order> {
        std::mem::take(&mut self.orders)
    }

    pub fn live(&self) -> Option<&Live> {
        match &self.feed {
            Feed::Live(live) => Some(live),
        }
    }

    pub fn live_mut(&mut self) -> Option<&mut Live> {
        match &mut self.feed {
            Feed::Live(live) => Some(live),
        }
    }

    pub(super) fn scene(&self) -> Option<Scene<'_>> {
        self.history.scene(self.live().is_none())
    }

    pub fn inform(&mut self, text: impl Into<String>) {
        self.notice = Some((text.into(), theme::ACCENT));
    }

    pub fn complain(&mut self, text: impl Into<String>) {
        self.notice = Some((text.into(), theme::BAD));
    }

    pub fn receive(&mut self, update: Update) {
        match update {
            Update::Attached(setup) => {
                // Another sampler starts its clock and its serials again.
                if self.ending.take().is_some() {
                    self.history.clear();
                }
                if let Some(live) = self.live_mut()
                    && let Some(request) = live.asked.take()
                {
                    live.request = request;
                    self.picker = None;
                    self.history.thaw();
                }
                self.setup = Some(setup);
            }
            Update::Sample(setup, sample) => self.add_sample(setup, *sample),
            Update::Refused(reason) => {
                if let Some(live) = self.live_mut() {
                    live.asked = None;
                }
                self.complain(reason);
            }
            Update::Ended(ending) => {
                self.ending = Some(ending);
                self.history.finish();
                // A sampler that has ended takes no orders, so another must take this one.
                let unanswered = self.live().and_then(|live| live.asked.clone());
                self.orders
                    .extend(unanswered.map(|request| Order::Sampler(Control::Replace(request))));
            }
        }
    }

    fn add_sample(&mut self, setup: Arc<Setup>, sample: Sample) {
        let mut frame = Frame::new(setup.clone(), &sample);
        if std::mem::replace(&mut self.disturbed, self.cost.is_running()) {
            frame.warnings.push(cost::DISTURBED.into());
        }
        self.history.push(frame, sample);
        self.setup = Some(setup);
    }

    pub fn receive_cost(&mut self, message: cost::Message) {
        self.cost.receive(message);
    }

    pub fn offer_processes(&mut self, processes: Vec<Candidate>) {
        if let Some(picker) = &mut self.picker {
            picker.offer(processes);
        }
    }

    /// `why` says what kept the monitor from starting without it.
    pub fn open_picker(&mut self, why: Option<String>) {
        self.picker = Some(Picker::new(why));
        self.orders.push(Order::ListProcesses);
    }

    pub(super) fn has_tab(&self, tab: Tab) -> bool {
        match tab {
            Tab::Output => self.live().is_some_and(|live| live.output.is_some()),
            _ => true,
        }
    }

    /// The parts of the key table that apply now, in the order in which they are searched.
    pub(super) fn scopes(&self) -> Vec<Scope> {
        if self.popup.is_some() {
            return vec![Scope::Always, Scope::Reading];
        }
        if self.picker.is_some() {
            return vec![Scope::Always, Scope::Typing];
        }
        let view = match self.tab {
            Tab::Overview => Some(Scope::Overview),
            Tab::Cost => Some(Scope::Cost),
            Tab::Multiplex | Tab::Output => None,
        };
        let rest = [Scope::Time, Scope::Live, Scope::Views, Scope::Always];
        view.into_iter().chain(rest).collect()
    }

    pub fn draw(&self, buffer: &mut Buffer) {
        let body = chrome::draw(buffer, self);
        match &self.picker {
            Some(picker) => picker.draw(buffer, body),
            None => self.draw_view(buffer, body),
        }
        if let Some(popup) = &self.popup {
            popup.draw(buffer, body);
        }
        self.look.apply(buffer);
    }

    fn draw_view(&self, buffer: &mut Buffer, area: Rect) {
        match (self.tab, self.scene()) {
            (Tab::Output, _) => {
                let output = self.live().and_then(|live| live.output.as_deref());
                draw_output(buffer, area, output.unwrap_or_default());
            }
            (_, None) => {
                let words = if self.ending.is_some() {
                    " No interval was counted."
                } else {
                    " Counting…"
                };
                widgets::paragraph(buffer, widgets::below(area, 1), words, theme::FAINT);
            }
            (Tab::Overview, Some(scene)) => self.overview.draw(buffer, area, &scene, self.look),
            (Tab::Multiplex, Some(scene)) => self.multiplex.draw(buffer, area, &scene),
            (Tab::Cost, Some(scene)) => self.cost.draw(buffer, area, &scene),
        }
    }
}

fn draw_output(buffer: &mut Buffer, area: Rect, output: &str) {
    let inner = widgets::pane(buffer, area, "Output", "all of it is printed when you quit", true);
    let lines: Vec<&str> = output.lines().rev().take(inner.height.into()).collect();
    for (y, line) in (0..).zip(lines.into_iter().rev()) {
        // A progress meter writes over its own line.
        let last = line.rsplit('\r').find(|part| !part.is_empty()).unwrap_or_default();
        widgets::line(
            buffer,
            inner,
            y,
            widgets::fit(&last.replace('\t', "    "), inner.width.into()),
        );
    }
}
