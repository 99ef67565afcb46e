//! What keys do to the state.

use std::time::Duration;

use crossterm::event::KeyEvent;

use super::app::{App, Tab};
use super::feed::{Feed, Order, Seek};
use super::keys::{self, Action, Motion};
use super::popup::Popup;
use super::scene::Explanation;
use super::search::Search;
use super::{chrome, format, output};
use crate::sampler::Control;

const INTERVALS_MS: [u64; 12] =
    [10, 20, 50, 100, 250, 500, 1000, 2000, 5000, 10_000, 30_000, 60_000];
const SPEEDS: (f64, f64) = (0.125, 256.0);

impl App {
    pub fn press(&mut self, key: KeyEvent) {
        match keys::action(key, &self.scopes()) {
            Some(action) => self.act(action),
            None if self.popup.is_some() => {}
            None => {
                self.notice = None;
                let typing = self.typing || self.picker.is_some();
                self.search().filter(|_| typing).into_iter().for_each(|search| search.edit(key));
            }
        }
    }

    fn act(&mut self, action: Action) {
        let notice = self.notice.take();
        match action {
            Action::Quit => self.orders.push(Order::Quit),
            Action::Suspend => self.orders.push(Order::Suspend),
            Action::Repaint => self.orders.push(Order::Repaint),
            Action::Help => self.popup = Some(Popup::help(&self.scopes())),
            Action::Warnings => self.show_warnings(notice.map(|(text, _)| text)),
            Action::Explain => self.explain(),
            Action::Back => self.back(),
            Action::Accept => self.accept(),
            Action::Show(tab) => self.show(tab),
            Action::Move(motion) => self.go(motion),
            Action::Pane { forward } => self.overview.cycle(forward),
            Action::Zoom => self.overview.zoomed ^= true,
            Action::Search => self.typing = true,
            Action::Table(action) => {
                let view =
                    if self.tab == Tab::Threads { &mut self.threads } else { &mut self.cpus };
                view.act(action, &self.history);
            }
            Action::Freeze => self.freeze(),
            Action::Seek(seek) => self.seek(seek),
            Action::Pace { more } => self.change_pace(more),
            Action::Reset => self.running().into_iter().for_each(|_| self.history.reset()),
            Action::Record => {
                self.running().into_iter().for_each(|_| self.orders.push(Order::Record))
            }
            Action::AddEvent => {
                self.show(Tab::Events);
                (self.events.search, self.typing) = (Search::default(), true);
            }
            Action::RemoveEvent => self.remove_selected(),
            Action::Modes => self.switch_modes(),
            Action::Level => self.switch_level(),
            Action::Layout => self.switch_layout(),
            Action::PickTarget => self.open_picker(None),
            Action::Cost(action) => {
                self.cost.act(action, &self.post);
                self.disturbed |= self.cost.is_running();
            }
        }
    }

    fn show(&mut self, tab: Tab) {
        if !self.has_tab(tab) || tab == self.tab {
            return;
        }
        let left = std::mem::replace(&mut self.tab, tab);
        if [left, tab].contains(&Tab::Threads) {
            self.order_thread_counters();
        }
        if tab == Tab::Events && !self.events.is_stocked() {
            self.orders.push(Order::ListEvents);
        }
    }

    /// The search line on screen.
    fn search(&mut self) -> Option<&mut Search> {
        match (&mut self.picker, self.tab) {
            (Some(picker), _) => Some(&mut picker.search),
            (None, Tab::Threads) => Some(&mut self.threads.search),
            (None, Tab::Cpus) => Some(&mut self.cpus.search),
            (None, Tab::Events) => Some(&mut self.events.search),
            (None, _) => None,
        }
    }

    fn back(&mut self) {
        if self.popup.take().is_some() {
            return;
        }
        let typing = std::mem::take(&mut self.typing);
        if self.picker.is_some() && self.setup.is_none() {
            self.orders.push(Order::Quit);
        } else if self.picker.is_some() {
            self.picker = None;
        } else if let Some(search) =
            self.search().filter(|search| typing || !search.text().is_empty())
        {
            *search = Search::default();
        } else if self.tab != Tab::Overview {
            self.show(Tab::Overview);
        } else if self.overview.zoomed {
            self.overview.zoomed = false;
        } else {
            self.history.thaw();
        }
    }

    fn accept(&mut self) {
        self.typing = false;
        if let Some(picker) = &self.picker {
            picker.choice().into_iter().for_each(|target| self.change_target(target));
        } else if self.tab == Tab::Events
            && let Some(edit) = self.setup.as_ref().and_then(|setup| self.events.choice(setup))
        {
            self.edit_events(edit);
        }
    }

    fn freeze(&mut self) {
        match &mut self.feed {
            Feed::Live(_) if self.history.is_frozen() => self.history.thaw(),
            Feed::Live(_) => self.history.freeze(),
            Feed::Replay(replay) => {
                replay.playing ^= true;
                let again = self.history.shows_whole_run();
                self.orders.extend(again.then_some(Order::Seek(Seek::Start)));
            }
        }
    }

    fn seek(&mut self, seek: Seek) {
        if let Some(replay) = self.replay_mut() {
            replay.playing &= !matches!(seek, Seek::Step { .. });
            return self.orders.push(Order::Seek(seek));
        }
        let history = &mut self.history;
        let (forward, reached) = match seek {
            Seek::Step { forward: false } if history.shows_whole_run() => return history.freeze(),
            Seek::Step { forward } => (forward, history.step(forward)),
            Seek::Seconds(by) => (by > 0, history.seek(by)),
            Seek::Start => (false, history.seek(i64::MIN)),
            Seek::End => (true, false),
        };
        match (reached, forward) {
            (true, _) => {}
            (false, true) => history.thaw(),
            (false, false) => self.inform("this is the oldest interval that is kept"),
        }
    }

    fn go(&mut self, motion: Motion) {
        if let Some(popup) = &mut self.popup {
            return popup.scroll(motion);
        }
        if let Some(picker) = &mut self.picker {
            return picker.go(motion);
        }
        if let (Tab::Events, Some(setup)) = (self.tab, &self.setup) {
            return self.events.go(motion, setup);
        }
        let Some(scene) = self.history.scene(self.live().is_none()) else { return };
        match self.tab {
            Tab::Threads => self.threads.go(motion, &self.history),
            Tab::Cpus => self.cpus.go(motion, &self.history),
            Tab::Overview => self.overview.go(motion, &scene),
            Tab::Multiplex => self.multiplex.go(motion, &scene),
            Tab::Cost => self.cost.go(motion, &scene),
            Tab::Events | Tab::Output => {}
        }
    }

    fn explain(&mut self) {
        let Some(scene) = self.scene() else { return };
        self.popup = Some(Popup::text(match self.tab {
            Tab::Overview => self.overview.explain(&scene),
            Tab::Multiplex => self.multiplex.explain(&scene),
            Tab::Cost => self.cost.explain(&scene),
            Tab::Threads => self.threads.explain(&self.history),
            Tab::Cpus => self.cpus.explain(&self.history),
            Tab::Output => output::explain(),
            Tab::Events => return,
        }));
    }

    fn show_warnings(&mut self, notice: Option<String>) {
        let all = notice.into_iter().chain(chrome::warnings(self));
        let mut paragraphs: Vec<String> = all.map(|warning| format::sentence(&warning)).collect();
        if paragraphs.is_empty() {
            paragraphs.push("There are none.".into());
        }
        self.popup = Some(Popup::text(Explanation { title: "Warnings".into(), paragraphs }));
    }

    /// A longer interval, or a faster replay.
    fn change_pace(&mut self, more: bool) {
        if let Some(replay) = self.replay_mut() {
            replay.speed = (replay.speed * if more { 2.0 } else { 0.5 }).clamp(SPEEDS.0, SPEEDS.1);
        }
        let Some(live) = self.live_mut() else { return };
        let mut steps = INTERVALS_MS.into_iter().map(Duration::from_millis);
        let next = match more {
            true => steps.find(|step| *step > live.interval),
            false => steps.rfind(|step| *step < live.interval),
        };
        if let Some(interval) = next {
            live.interval = interval;
            self.orders.push(Order::Sampler(Control::SetInterval(interval)));
        }
    }
}
