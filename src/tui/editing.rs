//! Changing the events, the modes or the target of a live run.

use std::ops::Range;

use super::app::{App, Tab};
use super::events::Edit;
use super::feed::Order;
use super::overview::{Pane, topdown};
use crate::analysis::setup::{Counter, Setup, Target};
use crate::events::syntax::parse_list;
use crate::sampler::{Control, Request};

impl App {
    /// Asks the sampler for a changed request. What runs now stays unless that opens.
    fn replace(&mut self, news: String, change: impl FnOnce(&mut Request)) {
        let Some(live) = self.live_mut() else { return };
        if live.waiting {
            return self.complain("the last change is still being made");
        }
        let mut request = live.request.clone();
        change(&mut request);
        (live.asked, live.waiting) = (Some((request.clone(), news)), true);
        self.orders.push(Order::Sampler(Control::Replace(request)));
    }

    /// Takes over the change that led to `setup`, if there was one.
    pub(super) fn adopt_change(&mut self, setup: &Setup) {
        let Some(live) = self.live_mut() else { return };
        let Some((request, news)) = live.asked.take() else { return };
        (live.request, live.waiting) = (request, false);
        self.picker = None;
        self.history.thaw();
        let before = self.setup.as_ref().map_or(&[][..], |old| old.requested());
        let is_new = |counter: &&Counter| before.iter().all(|old| old.name != counter.name);
        let absent = (setup.requested().iter().filter(is_new))
            .find_map(|counter| Some((&counter.name, counter.unavailable.as_ref()?)));
        match absent {
            _ if news.is_empty() => {}
            Some((name, reason)) => self.complain(format!("`{name}` is not counted: {reason}")),
            None => self.inform(format!("{news}; the totals start again")),
        }
    }

    /// The running setup, or a complaint if counting has ended.
    pub(super) fn running(&mut self) -> Option<std::sync::Arc<Setup>> {
        if self.ending.is_some() {
            self.complain("counting has ended: p picks another target");
        }
        self.setup.clone().filter(|_| self.ending.is_none())
    }

    pub(super) fn change_target(&mut self, target: Target) {
        self.replace(String::new(), |request| {
            request.per_thread &= !matches!(target, Target::Cpus(_));
            request.target = target;
        });
    }

    pub(super) fn edit_events(&mut self, edit: Edit) {
        let Some(setup) = self.running() else { return };
        match edit {
            Edit::Add(list) => {
                self.replace(format!("added {list}"), |request| request.choice.events.push(list));
            }
            Edit::Remove(counters) if counters.is_empty() => {
                self.complain("select an event in the Counters pane first");
            }
            Edit::Remove(counters) if counters.len() >= setup.requested => {
                self.complain("at least one event must stay: add another first");
            }
            Edit::Remove(counters) => {
                let names = setup.counters[counters.clone()].iter().map(|one| one.name.as_str());
                let news = format!("removed {}", names.collect::<Vec<_>>().join(", "));
                self.replace(news, |Request { choice, .. }| {
                    choice.events = without(&choice.events, setup.requested(), &counters);
                });
            }
            Edit::Preset(preset) => {
                self.replace(format!("counting the preset {}", preset.name), |request| {
                    request.choice.events = vec![preset.events];
                });
            }
            Edit::Impossible(reason) => self.complain(reason),
        }
    }

    pub(super) fn remove_selected(&mut self) {
        let Some(scene) = self.scene() else { return };
        if self.setup.as_ref().is_some_and(|now| now.serial != scene.setup().serial) {
            return self.complain("the events have changed since this interval");
        }
        self.edit_events(Edit::Remove(self.overview.selected_counters(&scene)));
    }

    pub(super) fn switch_modes(&mut self) {
        let Some(setup) = self.running() else { return };
        if setup.user_only && self.live().is_some_and(|live| !live.request.choice.user_only) {
            let rule = setup
                .notes
                .iter()
                .find(|note| matches!(note, crate::message::Warning::UserModeOnly(_)))
                .map_or("kernel mode is not allowed".into(), ToString::to_string);
            return self.complain(rule);
        }
        let news = if setup.user_only { "changed the modes" } else { "counting user mode only" };
        self.replace(news.into(), |request| request.choice.user_only ^= true);
    }

    pub(super) fn switch_level(&mut self) {
        let Some(setup) = self.running() else { return };
        let asked = self.live().map_or(0, |live| live.request.choice.topdown);
        let methods = || setup.cores.iter().flat_map(|core| &core.topdown);
        if let Some(reason) =
            setup.no_topdown.as_ref().filter(|_| asked > 0 || setup.cores.is_empty())
        {
            return self.complain(reason.to_string());
        }
        let shallow = methods().next().is_some() && !topdown::has_level_2(&setup);
        let level = if shallow && asked < 2 { 2 } else { 1 };
        self.overview.focus = Pane::Topdown;
        self.replace(format!("asked for topdown level {level}"), |request| {
            request.choice.topdown = level;
        });
    }

    pub(super) fn switch_layout(&mut self) {
        if self.running().is_none() {
            return;
        }
        let Some(live) = self.live_mut() else { return };
        live.request.choice.as_given ^= true;
        let as_given = live.request.choice.as_given;
        self.orders.push(Order::Sampler(Control::SetAsGiven(as_given)));
        self.inform(match as_given {
            true => "the events are now opened as given, as perf would open them",
            false => "the events are now opened as planned",
        });
    }

    /// The counters of single threads are open only while their view, or the flag, asks for them.
    pub(super) fn order_thread_counters(&mut self) {
        if let Some(live) = self.live_mut().filter(|live| !live.request.per_thread) {
            live.no_threads = None;
            self.orders.push(Order::Sampler(Control::SetPerThread(self.tab == Tab::Threads)));
        }
    }
}

/// The event lists without some of the counters that they gave.
fn without(lists: &[String], counters: &[Counter], gone: &Range<usize>) -> Vec<String> {
    let items: Vec<_> =
        lists.iter().flat_map(|list| parse_list(list).unwrap_or_default()).collect();
    let mut stays = (0..).map(|position| !gone.contains(&position));
    // A wildcard gave several counters, which only their own names can tell apart.
    if items.iter().map(|item| item.events.len()).sum::<usize>() != counters.len() {
        let kept = counters.iter().filter(|_| stays.next() == Some(true));
        return kept.map(|counter| counter.name.clone()).collect();
    }
    let rewritten = items.iter().filter_map(|item| {
        let kept = item.events.iter().filter(|_| stays.next() == Some(true));
        let list = kept.map(|word| word.text()).collect::<Vec<_>>().join(",");
        match item.group.map(|modifiers| modifiers.to_string()) {
            _ if list.is_empty() => None,
            None => Some(list),
            Some(letters) if letters.is_empty() => Some(format!("{{{list}}}")),
            Some(letters) => Some(format!("{{{list}}}:{letters}")),
        }
    });
    rewritten.collect()
}
