//! The state of the screen, and what samples do to it.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::feed::{Feed, Live, Order, Replay};
use super::history::History;
use super::keys::Scope;
use super::picker::{Candidate, Picker};
use super::popup::Popup;
use super::scene::Scene;
use super::theme::{self, Look};
use super::{chrome, cost, events, format, multiplex, output, overview, parts, widgets};
use crate::analysis::frame::Frame;
use crate::analysis::setup::{Setup, Target};
use crate::analysis::snapshot::Snapshot;
use crate::sampler::{Control, Ending, Update};
use crate::text;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Tab {
    #[default]
    Overview,
    Threads,
    Multiplex,
    Cost,
    Events,
    Cpus,
    /// What a launched command has printed.
    Output,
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
    pub(super) threads: parts::View,
    pub(super) cpus: parts::View,
    pub(super) events: events::View,
    /// Keys go to the view's search line.
    pub(super) typing: bool,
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
            threads: parts::View::threads(),
            cpus: parts::View::cpus(),
            events: events::View::default(),
            typing: false,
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
        if let Feed::Live(live) = &self.feed { Some(live) } else { None }
    }

    pub fn live_mut(&mut self) -> Option<&mut Live> {
        if let Feed::Live(live) = &mut self.feed { Some(live) } else { None }
    }

    pub fn replay(&self) -> Option<&Replay> {
        if let Feed::Replay(replay) = &self.feed { Some(replay) } else { None }
    }

    pub fn replay_mut(&mut self) -> Option<&mut Replay> {
        if let Feed::Replay(replay) = &mut self.feed { Some(replay) } else { None }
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
                self.adopt_change(&setup);
                self.setup = Some(setup);
                if !self.has_tab(self.tab) {
                    self.tab = Tab::Overview;
                }
                if self.tab == Tab::Threads {
                    self.order_thread_counters();
                }
            }
            Update::Snapshot(setup, sample) => self.add_sample(setup, *sample),
            Update::Done(_) => {}
            Update::Refused(_, reason) => {
                // `asked` stays: this may answer an earlier order, and the change may yet be made.
                if let Some(live) = self.live_mut() {
                    // Of the other orders, only that for the counters of threads can fail.
                    if !std::mem::take(&mut live.waiting) {
                        live.no_threads = Some(reason.clone());
                    }
                }
                self.complain(reason);
            }
            Update::Ended(ending) => {
                self.ending = Some(ending);
                self.history.finish();
                // A sampler that has ended takes no orders, so another must take this one.
                let asked =
                    self.live().filter(|live| live.waiting).and_then(|live| live.asked.clone());
                self.orders
                    .extend(asked.map(|(request, _)| Order::Sampler(Control::Replace(request))));
            }
        }
    }

    pub(super) fn add_sample(&mut self, setup: Arc<Setup>, sample: Snapshot) {
        let mut frame = Frame::new(setup.clone(), &sample);
        if std::mem::replace(&mut self.disturbed, self.cost.is_running()) {
            frame.warnings.push(crate::message::Warning::BenchmarkRan);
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

    pub fn offer_events(&mut self, mut offer: events::Offer) {
        offer.problem.take().into_iter().for_each(|problem| self.complain(problem));
        self.events.stock(offer);
    }

    /// `why` says what kept the monitor from starting without it.
    pub fn open_picker(&mut self, why: Option<String>) {
        self.picker = Some(Picker::new(why));
        self.orders.push(Order::ListProcesses);
    }

    pub(super) fn has_tab(&self, tab: Tab) -> bool {
        let target = self.setup.as_ref().map(|setup| &setup.target);
        match tab {
            Tab::Overview | Tab::Multiplex | Tab::Cost => true,
            Tab::Threads => !matches!(target, Some(Target::Cpus(_))),
            Tab::Cpus => target.is_some_and(Target::is_per_cpu),
            Tab::Events => self.live().is_some(),
            Tab::Output => self.live().is_some_and(|live| live.output.is_some()),
        }
    }

    /// The parts of the key table that apply now, in the order in which they are searched.
    pub(super) fn scopes(&self) -> Vec<Scope> {
        if self.popup.is_some() {
            return vec![Scope::Always, Scope::Reading];
        }
        if self.picker.is_some() || self.typing {
            return vec![Scope::Always, Scope::Typing];
        }
        let live = self.live().is_some();
        let view: &[Scope] = match self.tab {
            Tab::Overview if live => &[Scope::Overview, Scope::LiveOverview],
            Tab::Overview => &[Scope::Overview],
            Tab::Threads => &[Scope::Table],
            Tab::Cpus => &[Scope::Cpus, Scope::Table],
            Tab::Multiplex if live => &[Scope::Multiplex],
            Tab::Cost => &[Scope::Cost],
            Tab::Events => &[Scope::Events],
            Tab::Multiplex | Tab::Output => &[],
        };
        let feed = if live { Scope::Live } else { Scope::Replay };
        [view, &[feed, Scope::Time, Scope::Views, Scope::Always]].concat()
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

    /// What the Threads or CPUs view says if it has no rows.
    fn why_no_rows(&self) -> String {
        let counting = self.ending.is_none() && self.history.shows_latest();
        match self.live().filter(|_| counting).map(|live| &live.no_threads) {
            Some(Some(reason)) => format::sentence(&text::printable(reason)),
            Some(None) => "Each is counted by itself from the next interval on…".into(),
            None => {
                "None was counted by itself in this interval, or that is no longer kept.".into()
            }
        }
    }

    fn draw_view(&self, buffer: &mut Buffer, area: Rect) {
        match (self.tab, self.scene()) {
            (Tab::Output, _) => {
                let output = self.live().and_then(|live| live.output.as_deref());
                output::draw(buffer, area, output.unwrap_or_default());
            }
            (Tab::Events, _) => {
                if let Some(setup) = &self.setup {
                    self.events.draw(buffer, area, setup, self.typing);
                }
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
            (Tab::Threads | Tab::Cpus, Some(_)) => {
                let view = if self.tab == Tab::Threads { &self.threads } else { &self.cpus };
                view.draw(buffer, area, &self.history, self.typing, &self.why_no_rows());
            }
            (Tab::Multiplex, Some(scene)) => self.multiplex.draw(buffer, area, &scene),
            (Tab::Cost, Some(scene)) => self.cost.draw(buffer, area, &scene),
        }
    }
}
