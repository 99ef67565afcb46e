//! Changing the events, the modes or the target of a live run.

use std::sync::Arc;

use super::keys::Tab;
use super::order::{Order, Outbox, Reply};
use super::state::State;
use super::tree;
use crate::analysis::ids::CounterId;
use crate::analysis::setup::{Setup, Target};
use crate::analysis::topdown::Extent;
use crate::events::syntax::parse_list;
use crate::message::Warning;
use crate::sampler::{Control, OrderId, Request};
use crate::store::config::Preset;

const ENDED: &str = "counting has ended: p picks another target";

/// A change that the user asks for.
#[derive(Debug)]
pub enum Edit {
    Target {
        target: Target,
        /// The view to show once it is counted.
        tab: Tab,
        /// It leads back to an earlier target.
        is_return: bool,
    },
    /// A list in perf's syntax.
    Add(String),
    Remove(Vec<CounterId>),
    /// A name that `-M` takes.
    AddMetric(String),
    RemoveMetric(String),
    Preset(Preset),
    SwitchModes,
    SwitchLevel,
    Topdown(Extent),
    SwitchLayout,
    SwitchRecording,
    ResetTotals,
}

impl Edit {
    /// Counts `target`, and shows its Overview.
    pub fn open(target: Target) -> Self {
        Self::Target { target, tab: Tab::OVERVIEW, is_return: false }
    }
}

/// Makes one change at a time. The run stays as it is unless the sampler answers `Done`.
#[derive(Debug, Default)]
pub struct Editor {
    pending: Option<Pending>,
}

#[derive(Debug)]
struct Pending {
    id: OrderId,
    edit: Edit,
    request: Request,
    /// What to say once it is made.
    news: String,
    before: Option<Arc<Setup>>,
}

impl Editor {
    pub fn apply(&mut self, edit: Edit, state: &mut State, outbox: &mut Outbox) {
        if let Err(complaint) = self.order(edit, state, outbox) {
            outbox.complain(complaint);
        }
    }

    pub fn is_busy(&self) -> bool {
        self.pending.is_some()
    }

    fn order(&mut self, edit: Edit, state: &mut State, outbox: &mut Outbox) -> Result<(), String> {
        let Some(live) = state.live() else { return Ok(()) };
        let mut request = live.request.clone();
        let news = match (&edit, &state.setup) {
            (Edit::Target { target, tab, .. }, _) => {
                request.per_process = target.is_per_cpu();
                // A user who may not count CPUs gets the system's processes, but not its threads.
                request.per_thread &= *tab != Tab::PROCESSES && !matches!(target, Target::Cpus(_));
                request.target = target.clone();
                String::new()
            }
            _ if state.ending.is_some() => return Err(ENDED.into()),
            (_, None) => return Ok(()),
            (Edit::ResetTotals, _) => {
                state.history.reset();
                return Ok(());
            }
            (Edit::SwitchRecording, _) => {
                outbox.order(Order::Record);
                return Ok(());
            }
            (Edit::Add(list), _) => {
                request.choice.events.push(list.clone());
                format!("added {list}")
            }
            (Edit::AddMetric(name), _) => {
                request.choice.add_named_metric(name);
                format!("added {name} to the Overview")
            }
            (Edit::RemoveMetric(name), _) => {
                request.choice.remove_named_metric(name);
                format!("removed {name}")
            }
            (Edit::Preset(preset), _) => {
                request.choice.events = vec![preset.events.clone()];
                format!("counting the preset {}", preset.name)
            }
            (Edit::Remove(counters), Some(setup)) => remove(counters, setup, &mut request)?,
            (Edit::SwitchModes, Some(setup)) => switch_modes(setup, &mut request)?,
            (Edit::SwitchLevel, Some(setup)) => switch_level(setup, &mut request)?,
            (Edit::Topdown(extent), Some(setup)) => set_topdown(extent, setup, &mut request)?,
            (Edit::SwitchLayout, _) => switch_layout(&mut request),
        };
        if self.is_busy() {
            return Err("the last change is still being made".into());
        }
        let has_topdown = state.setup.as_ref().is_some_and(|setup| setup.no_topdown.is_none());
        let id = outbox.order(Order::Sampler(match &edit {
            Edit::Topdown(extent) if has_topdown => Control::SetTopdown(extent.clone()),
            Edit::SwitchLayout => Control::SetAsGiven(request.choice.as_given),
            _ => Control::Replace(request.clone()),
        }));
        self.pending = Some(Pending { id, edit, request, news, before: state.setup.clone() });
        Ok(())
    }

    /// Returns the edit if this reply says that it was made.
    pub fn receive(
        &mut self,
        id: OrderId,
        reply: &Reply,
        state: &mut State,
        outbox: &mut Outbox,
    ) -> Option<Edit> {
        let pending = self.pending.take_if(|pending| pending.id == id)?;
        let Reply::Done = reply else { return None };
        let Pending { edit, request, news, before, .. } = pending;
        state.live_mut()?.request = request;
        if let Edit::SwitchLayout = edit {
            outbox.inform(news);
            return Some(edit);
        }
        state.history.thaw();
        let serial = |setup: &Option<Arc<Setup>>| Some(setup.as_ref()?.serial);
        if matches!(edit, Edit::Topdown(_)) && serial(&before) == serial(&state.setup) {
            if !news.is_empty() {
                outbox.inform(news);
            }
        } else if !news.is_empty() {
            match newly_unavailable(before.as_deref(), state.setup.as_deref()) {
                Some(complaint) => outbox.complain(complaint),
                None => outbox.inform(format!("{news}; the totals start again")),
            }
        }
        Some(edit)
    }

    /// A sampler that has ended answers no order. Only a new target is worth starting another for.
    pub fn sampler_ended(&mut self, outbox: &mut Outbox) {
        match &mut self.pending {
            Some(Pending { id, edit: Edit::Target { .. }, request, .. }) => {
                *id = outbox.order(Order::Sampler(Control::Replace(request.clone())));
            }
            Some(_) => {
                self.pending = None;
                outbox.complain(ENDED);
            }
            None => {}
        }
    }
}

/// A complaint about the first event or metric that a change has added, and that cannot be counted.
fn newly_unavailable(before: Option<&Setup>, after: Option<&Setup>) -> Option<String> {
    let (notes, before) = (&before?.notes, before?.requested());
    let is_new =
        |note: &&Warning| matches!(note, Warning::MetricsLeftOut { .. }) && !notes.contains(note);
    if let Some(note) = after?.notes.iter().find(is_new) {
        return Some(note.to_string());
    }
    for counter in after?.requested() {
        if let Some(reason) = &counter.unavailable
            && before.iter().all(|old| old.name != counter.name)
        {
            return Some(format!("`{}` is not counted: {reason}", counter.name));
        }
    }
    None
}

// Each of these changes `request`, and returns what to say once that is counted, or a complaint.

fn remove(gone: &[CounterId], setup: &Setup, request: &mut Request) -> Result<String, String> {
    if gone.is_empty() {
        return Err("select an event in the Counters pane first".into());
    }
    if gone.len() >= setup.requested {
        return Err("at least one event must stay: add another first".into());
    }
    request.choice.events = lists_without(gone, &request.choice.events, setup);
    let names: Vec<&str> = gone.iter().map(|id| setup.counters[*id].name.as_str()).collect();
    Ok(format!("removed {}", names.join(", ")))
}

fn switch_modes(setup: &Setup, request: &mut Request) -> Result<String, String> {
    if setup.user_only && !request.choice.user_only {
        let rule = setup.notes.iter().find(|note| matches!(note, Warning::UserModeOnly(_)));
        return Err(rule.map_or("kernel mode is not allowed".into(), ToString::to_string));
    }
    request.choice.user_only = !request.choice.user_only;
    Ok(if setup.user_only { "changed the modes" } else { "counting user mode only" }.into())
}

fn require_topdown(setup: &Setup, request: &Request) -> Result<(), String> {
    match &setup.no_topdown {
        Some(why) if request.choice.topdown > 0 || setup.cores.is_empty() => Err(why.to_string()),
        _ => Ok(()),
    }
}

fn switch_level(setup: &Setup, request: &mut Request) -> Result<String, String> {
    require_topdown(setup, request)?;
    let level = if tree::depth(setup) >= 1 && request.choice.topdown < 2 { 2 } else { 1 };
    request.choice.set_topdown_extent(Extent { level, ..Extent::default() });
    Ok(format!("asked for topdown level {level}"))
}

fn set_topdown(extent: &Extent, setup: &Setup, request: &mut Request) -> Result<String, String> {
    require_topdown(setup, request)?;
    let news = match (request.choice.drill, extent.follow) {
        (false, true) => "following the bottleneck; d holds the tree, and o opens a node",
        (true, false) => "holding the tree; d follows the bottleneck again",
        _ if setup.no_topdown.is_some() => "asked for topdown",
        _ => "",
    };
    request.choice.set_topdown_extent(extent.clone());
    Ok(news.into())
}

fn switch_layout(request: &mut Request) -> String {
    request.choice.as_given = !request.choice.as_given;
    if request.choice.as_given {
        "the events are now opened as given, as perf would open them".into()
    } else {
        "the events are now opened as planned".into()
    }
}

/// The event lists without some of the counters that they gave. The user's groups stay.
fn lists_without(gone: &[CounterId], lists: &[String], setup: &Setup) -> Vec<String> {
    let items: Vec<_> =
        lists.iter().flat_map(|list| parse_list(list).unwrap_or_default()).collect();
    let mut counters = CounterId::enumerate(setup.requested());
    // A wildcard gave several counters, which only their own names can tell apart.
    if items.iter().map(|item| item.events.len()).sum::<usize>() != setup.requested {
        let kept = counters.filter(|(id, _)| !gone.contains(id));
        return kept.map(|(_, counter)| counter.name.clone()).collect();
    }
    let mut rewritten = Vec::new();
    for item in &items {
        let mut kept = Vec::new();
        for (word, (id, _)) in item.events.iter().zip(&mut counters) {
            if !gone.contains(&id) {
                kept.push(word.text());
            }
        }
        if kept.is_empty() {
            continue;
        }
        let list = kept.join(",");
        rewritten.push(match item.group.map(|modifiers| modifiers.to_string()) {
            None => list,
            Some(letters) if letters.is_empty() => format!("{{{list}}}"),
            Some(letters) => format!("{{{list}}}:{letters}"),
        });
    }
    rewritten
}
