//! What keys do to the state.

use std::time::Duration;

use crossterm::event::KeyEvent;

use super::app::{App, Order, Tab};
use super::keys::{self, Action, Motion};
use super::popup::Popup;
use super::scene::Explanation;
use super::{chrome, format};
use crate::sampler::{Control, Request};

const INTERVALS_MS: [u64; 12] =
    [10, 20, 50, 100, 250, 500, 1000, 2000, 5000, 10_000, 30_000, 60_000];

impl App {
    pub fn press(&mut self, key: KeyEvent) {
        match keys::action(key, &self.scopes()) {
            Some(action) => self.act(action),
            None if self.popup.is_some() => {}
            None => {
                self.notice = None;
                if let Some(picker) = &mut self.picker {
                    picker.search.edit(key);
                }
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
            Action::Show(tab) if self.has_tab(tab) => self.tab = tab,
            Action::Show(_) => {}
            Action::Move(motion) => self.go(motion),
            Action::Pane { forward } => self.overview.cycle(forward),
            Action::Zoom => self.overview.zoomed ^= true,
            Action::Freeze if self.history.is_frozen() => self.history.thaw(),
            Action::Freeze => self.history.freeze(),
            Action::Interval { longer } => self.change_interval(longer),
            Action::Reset if self.is_counting() => self.history.reset(),
            Action::Reset => {}
            Action::PickTarget => self.open_picker(None),
            Action::Cost(action) => {
                self.cost.act(action, &self.post);
                self.disturbed |= self.cost.is_running();
            }
        }
    }

    /// Says so if not.
    fn is_counting(&mut self) -> bool {
        if self.ending.is_some() {
            self.complain("counting has ended: p picks another target");
        }
        self.ending.is_none()
    }

    fn back(&mut self) {
        if self.popup.take().is_some() {
            return;
        }
        if self.picker.is_some() && self.setup.is_none() {
            self.orders.push(Order::Quit);
        } else if self.picker.is_some() {
            self.picker = None;
        } else if self.tab != Tab::Overview {
            self.act(Action::Show(Tab::Overview));
        } else if self.overview.zoomed {
            self.overview.zoomed = false;
        } else {
            self.history.thaw();
        }
    }

    fn accept(&mut self) {
        if let Some(target) = self.picker.as_ref().and_then(|picker| picker.choice()) {
            self.replace(|request| request.target = target);
        }
    }

    /// Asks the sampler for a changed request. What runs now stays unless that opens.
    fn replace(&mut self, change: impl FnOnce(&mut Request)) {
        let Some(live) = self.live_mut() else { return };
        if live.asked.is_some() {
            return self.complain("the last change is still being made");
        }
        let mut request = live.request.clone();
        change(&mut request);
        live.asked = Some(request.clone());
        self.orders.push(Order::Sampler(Control::Replace(request)));
    }

    fn go(&mut self, motion: Motion) {
        if let Some(popup) = &mut self.popup {
            return popup.scroll(motion);
        }
        if let Some(picker) = &mut self.picker {
            return picker.go(motion);
        }
        let Some(scene) = self.history.scene(self.live().is_none()) else { return };
        match self.tab {
            Tab::Overview => self.overview.go(motion, &scene),
            Tab::Multiplex => self.multiplex.go(motion, &scene),
            Tab::Cost => self.cost.go(motion, &scene),
            Tab::Output => {}
        }
    }

    fn explain(&mut self) {
        let Some(scene) = self.scene() else { return };
        self.popup = Some(Popup::text(match self.tab {
            Tab::Overview => self.overview.explain(&scene),
            Tab::Multiplex => self.multiplex.explain(&scene),
            Tab::Cost => self.cost.explain(&scene),
            Tab::Output => Explanation {
                title: "Output".into(),
                paragraphs: vec![
                    "The last lines that the command printed. All of its output is kept, and printed when you quit."
                        .into(),
                ],
            },
        }));
    }

    fn show_warnings(&mut self, notice: Option<String>) {
        let all = notice.iter().chain(chrome::warnings(self));
        let mut paragraphs: Vec<String> = all.map(|warning| format::sentence(warning)).collect();
        if paragraphs.is_empty() {
            paragraphs.push("There are none.".into());
        }
        self.popup = Some(Popup::text(Explanation { title: "Warnings".into(), paragraphs }));
    }

    fn change_interval(&mut self, longer: bool) {
        let Some(live) = self.live_mut() else { return };
        let mut steps = INTERVALS_MS.into_iter().map(Duration::from_millis);
        let next = match longer {
            true => steps.find(|step| *step > live.interval),
            false => steps.rfind(|step| *step < live.interval),
        };
        if let Some(interval) = next {
            live.interval = interval;
            self.orders.push(Order::Sampler(Control::SetInterval(interval)));
        }
    }
}
