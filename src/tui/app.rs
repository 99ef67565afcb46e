//! Passes keys, clicks, snapshots and replies to the state and the views. It does no I/O.

use std::sync::Arc;

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;

use super::chrome::Chrome;
use super::editing::{Edit, Editor};
use super::inquiry::Inquiry;
use super::keys::{self, Action, Section, Tab};
use super::mouse::Gesture;
use super::order::{Notice, Order, Outbox, Reply};
use super::popup::Popup;
use super::search::Search;
use super::state::State;
use super::timeline;
use super::view::{Explanation, View};
use crate::analysis::frame::Frame;
use crate::analysis::setup::{Setup, Target};
use crate::analysis::snapshot::Snapshot;
use crate::format;
use crate::message::Warning;
use crate::sampler::{OrderId, Update};

/// The position of the view that Esc leads back to.
const HOME: usize = 0;

pub struct App {
    pub state: State,
    pub outbox: Outbox,
    views: Vec<Box<dyn View>>,
    /// The position of the view whose tab is selected.
    current: usize,
    popup: Option<Popup>,
    editor: Editor,
    /// While another target is being opened: the one that is counted, and the view on screen.
    leaving: Option<(Target, Tab)>,
    /// The targets that Esc leads back to, the latest last.
    trail: Vec<Departure>,
    /// The view in which `f` was pressed, while the Functions view answers it.
    inquirer: Option<Tab>,
    /// A benchmark has run since the last snapshot.
    disturbed: bool,
}

/// A target that the user has left for another.
struct Departure {
    target: Target,
    /// The view that was on screen before, and the one after.
    from: Tab,
    to: Tab,
}

impl App {
    pub fn new(state: State, views: Vec<Box<dyn View>>) -> Self {
        Self {
            state,
            outbox: Outbox::default(),
            views,
            current: HOME,
            popup: None,
            editor: Editor::default(),
            leaving: None,
            trail: Vec::new(),
            inquirer: None,
            disturbed: false,
        }
    }

    /// The view on screen.
    pub fn view(&self) -> &dyn View {
        &*self.views[self.current]
    }

    fn search(&mut self) -> Option<&mut Search> {
        self.views[self.current].search()
    }

    /// Does nothing if this run has no such view.
    pub fn show(&mut self, tab: Tab) {
        let mut views = self.views.iter();
        let wanted = views.position(|view| view.tab() == tab && view.is_offered(&self.state));
        if let Some(position) = wanted
            && position != self.current
        {
            self.switch_to(position);
        }
    }

    fn switch_to(&mut self, position: usize) {
        self.views[self.current].closed(&self.state, &mut self.outbox);
        self.current = position;
        self.state.hotspots.clear();
        self.inquirer = None;
        self.state.typing = false;
        self.views[position].opened(&self.state, &mut self.outbox);
        self.disturbed |= self.view().runs_benchmark();
    }

    pub fn receive(&mut self, update: Update) {
        match update {
            Update::Attached(setup) => self.attach(setup),
            Update::Snapshot(setup, snapshot) => self.add_snapshot(setup, *snapshot),
            Update::Done(id) => self.answer(id, Reply::Done),
            Update::Refused(id, reason) => self.answer(id, Reply::Refused(reason)),
            Update::Ended(ending) => {
                self.state.ending = Some(ending);
                self.state.history.finish();
                self.editor.sampler_ended(&mut self.outbox);
            }
        }
    }

    fn attach(&mut self, setup: Arc<Setup>) {
        // Another sampler starts its clock and its serials again.
        if self.state.ending.take().is_some() {
            self.state.history.clear();
        }
        self.state.setup = Some(setup);
        if self.views[self.current].is_offered(&self.state) {
            self.views[self.current].opened(&self.state, &mut self.outbox);
        } else {
            self.switch_to(HOME);
        }
    }

    pub fn add_snapshot(&mut self, setup: Arc<Setup>, snapshot: Snapshot) {
        let mut frame = Frame::new(setup.clone(), &snapshot);
        if self.disturbed && self.state.is_live() {
            frame.warnings.push(Warning::BenchmarkRan);
        }
        self.disturbed = self.views.iter().any(|view| view.runs_benchmark());
        self.state.history.push(frame, snapshot);
        self.state.setup = Some(setup);
    }

    /// Takes a reply to the order with this id.
    pub fn answer(&mut self, id: OrderId, reply: Reply) {
        if let Reply::Refused(reason) = &reply {
            self.outbox.complain(reason);
        }
        if let Reply::Found(target) = reply {
            return self.edit(Edit::open(target));
        }
        if let Some(Edit::Target { target, tab, is_return }) =
            self.editor.receive(id, &reply, &mut self.state, &mut self.outbox)
        {
            if let Some((left, from)) = self.leaving.take()
                && left != target
                && !is_return
            {
                self.trail.push(Departure { target: left, from, to: tab });
                self.outbox.inform("Esc returns to the target before");
            }
            self.show(tab);
        }
        for view in &mut self.views {
            view.receive(id, &reply, &mut self.outbox);
        }
    }

    fn edit(&mut self, edit: Edit) {
        if matches!(edit, Edit::Target { .. }) && !self.editor.is_busy() {
            let is_counting = self.state.setup.is_some() && self.state.ending.is_none();
            self.leaving = match self.state.live() {
                Some(live) if is_counting => {
                    Some((live.request.target.clone(), self.views[self.current].tab()))
                }
                _ => None,
            };
        }
        self.editor.apply(edit, &mut self.state, &mut self.outbox);
    }

    /// Goes to the Processes view of the whole system.
    fn browse_processes(&mut self) {
        if self.state.target() == Some(&Target::System) && self.state.ending.is_none() {
            self.show(Tab::PROCESSES);
        } else {
            let (target, tab) = (Target::System, Tab::PROCESSES);
            self.edit(Edit::Target { target, tab, is_return: false });
        }
    }

    fn show_functions(&mut self) {
        let (from, inquiry) = match self.view().inquire(&self.state) {
            Ok(inquiry) => (self.view().tab(), inquiry),
            Err(complaint) => return self.outbox.complain(complaint),
        };
        for view in &mut self.views {
            view.take_inquiry(&inquiry);
        }
        if let Inquiry::Retarget(target) = inquiry {
            return self.edit(Edit::Target { target, tab: Tab::FUNCTIONS, is_return: false });
        }
        self.show(Tab::FUNCTIONS);
        if self.view().tab() != Tab::FUNCTIONS {
            self.outbox.complain(if self.state.is_live() {
                "select one of your own processes in the Processes view, and press f there"
            } else {
                "no functions were recorded up to here: record with --functions"
            });
        } else {
            self.inquirer = Some(from);
        }
    }

    /// The parts of the key table that apply now, in the order in which they are searched.
    fn key_sections(&self) -> Vec<Section> {
        if self.popup.is_some() {
            return vec![keys::TERMINAL, keys::READING];
        }
        if self.state.typing {
            return vec![keys::TERMINAL, keys::TYPING];
        }
        let feed = if self.state.is_live() { keys::LIVE } else { keys::REPLAY };
        let everywhere = [feed, keys::TIME, keys::EVERYWHERE, keys::TERMINAL];
        [self.view().keys(&self.state), &everywhere].concat()
    }

    pub fn press(&mut self, key: KeyEvent) {
        if let Some(action) = keys::action(key, &self.key_sections()) {
            self.act(action);
        } else if self.popup.is_none() {
            self.outbox.notice = None;
            if self.state.typing
                && let Some(search) = self.search()
            {
                search.edit(key);
            }
        }
    }

    pub fn point(&mut self, gesture: Gesture) {
        match (gesture, &mut self.popup) {
            (Gesture::Click(_), Some(_)) => self.popup = None,
            (Gesture::Wheel(_, motion), Some(popup)) => popup.scroll(motion),
            (_, None) => {
                for action in self.state.hotspots.actions(gesture) {
                    self.act(action);
                }
            }
        }
    }

    fn act(&mut self, action: Action) {
        let notice = self.outbox.notice.take();
        if let (Action::Move(motion), Some(popup)) = (action, &mut self.popup) {
            return popup.scroll(motion);
        }
        let (state, outbox) = (&mut self.state, &mut self.outbox);
        match action {
            Action::Quit => _ = outbox.order(Order::Quit),
            Action::Suspend => _ = outbox.order(Order::Suspend),
            Action::Repaint => _ = outbox.order(Order::Repaint),
            Action::Help => self.popup = Some(Popup::help(self.key_sections())),
            Action::Warnings => self.show_warnings(notice),
            Action::Explain => self.popup = self.view().explain(&self.state).map(Popup::text),
            Action::Back => self.back(),
            Action::Show(tab) => self.show(tab),
            Action::Search => state.typing = true,
            Action::Accept => {
                state.typing = false;
                self.pass_to_view(action);
            }
            Action::AddEvent => {
                self.show(Tab::EVENTS);
                self.clear_search();
                self.state.typing = true;
            }
            Action::Functions => self.show_functions(),
            Action::PickTarget => self.browse_processes(),
            Action::Freeze => timeline::freeze(state, outbox),
            Action::Seek(seek) => timeline::seek(seek, state, outbox),
            Action::Pace { more } => timeline::change_pace(more, state, outbox),
            Action::Reset => self.editor.apply(Edit::ResetTotals, state, outbox),
            Action::Record => self.editor.apply(Edit::SwitchRecording, state, outbox),
            Action::SwitchModes => self.editor.apply(Edit::SwitchModes, state, outbox),
            _ => self.pass_to_view(action),
        }
    }

    fn pass_to_view(&mut self, action: Action) {
        if let Some(edit) = self.views[self.current].act(action, &self.state, &mut self.outbox) {
            self.edit(edit);
        }
        self.disturbed |= self.view().runs_benchmark();
    }

    /// Returns whether anything had been typed.
    fn clear_search(&mut self) -> bool {
        self.search().is_some_and(|search| !std::mem::take(search).text().is_empty())
    }

    fn back(&mut self) {
        if self.popup.take().is_some() {
            return;
        }
        let was_typing = std::mem::take(&mut self.state.typing);
        if self.clear_search() || was_typing || self.views[self.current].back() {
            return;
        }
        if let Some(tab) = self.inquirer.take() {
            return self.show(tab);
        }
        let tab = self.view().tab();
        let arrived_here = self.trail.last().is_some_and(|last| last.to == tab);
        if self.current != HOME && !arrived_here {
            self.switch_to(HOME);
        } else if self.state.history.is_frozen() {
            self.state.history.thaw();
        } else if !self.editor.is_busy()
            && let Some(Departure { target, from, .. }) = self.trail.pop()
        {
            self.edit(Edit::Target { target, tab: from, is_return: true });
        }
    }

    fn show_warnings(&mut self, notice: Option<Notice>) {
        let all = notice.map(|notice| notice.words).into_iter().chain(self.state.warnings());
        let mut paragraphs: Vec<String> = all.map(|words| format::sentence(&words)).collect();
        if paragraphs.is_empty() {
            paragraphs.push("There are none.".into());
        }
        self.popup = Some(Popup::text(Explanation { title: "Warnings".into(), paragraphs }));
    }

    pub fn draw(&self, buffer: &mut Buffer) {
        self.state.hotspots.clear();
        let current = self.view().tab();
        let offered =
            self.views.iter().filter(|view| view.tab() == current || view.is_offered(&self.state));
        let chrome = Chrome {
            state: &self.state,
            current,
            tabs: offered.map(|view| view.tab()).collect(),
            notice: self.outbox.notice.as_ref(),
            keys: self.key_sections(),
        };
        let body = chrome.draw(buffer);
        self.view().draw(buffer, body, &self.state);
        if let Some(popup) = &self.popup {
            popup.draw(buffer, body);
        }
        self.state.look.apply(buffer);
    }
}
