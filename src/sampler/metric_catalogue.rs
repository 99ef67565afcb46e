//! Every metric and group that `-M` takes on a machine, for `list` and for searching.

use std::collections::BTreeMap;

use super::Choice;
use super::selection::{Selection, Vet};
use crate::analysis::setup::Target;
use crate::analysis::vendor_metrics::perf_names;
use crate::analysis::vendor_metrics::{Binder, Coverage};
use crate::events::catalogue::Entry;
use crate::events::{EventError, Modifiers, Resolver};
use crate::message::MetricProblem;

pub const METRIC: &str = "metric";
pub const GROUP: &str = "group";

#[derive(Debug, Clone, PartialEq)]
pub struct Offer {
    /// Its kind is `METRIC` or `GROUP`. A group's description names its members.
    pub entry: Entry,
    /// The groups that a metric is in.
    pub groups: Vec<String>,
    /// On a hybrid CPU, the only core type that a file's metric is about.
    pub core: Option<String>,
    /// The name of its file. Absent if it is built in, and for a group.
    pub source: Option<String>,
    /// It reads the counters of whole sockets.
    pub system_wide: bool,
    /// Why it cannot be counted here. A group can be if one of its members can.
    pub problem: Option<MetricProblem>,
}

impl Offer {
    fn new(name: String, kind: &str, description: String) -> Self {
        let entry = Entry { name, kind: kind.into(), description };
        Self { entry, groups: vec![], core: None, source: None, system_wide: false, problem: None }
    }

    /// As an event does, or by the whole name of one of its groups.
    pub fn matches(&self, pattern: &str) -> bool {
        let is = |name: &str| name.eq_ignore_ascii_case(pattern.trim());
        let is_group = self.entry.kind == GROUP;
        if is("metric") || is("metrics") || is("metricgroup") || is("metricgroups") {
            return is_group == pattern.to_lowercase().contains(GROUP);
        }
        // A group's description would make it match whatever a member does.
        let description = if is_group { String::new() } else { self.entry.description.clone() };
        Entry { description, ..self.entry.clone() }.matches(pattern)
            || self.groups.iter().any(|group| is(group))
    }
}

/// The built-in nodes, the files' metrics, then the groups. Each is tried as for the whole system.
pub fn all(resolver: &Resolver<'_>, vet: &mut Vet<'_>) -> Result<Vec<Offer>, EventError> {
    let choice = Choice { events: Vec::new(), topdown: perf_names::LEVELS, ..Choice::default() };
    let selection = Selection::new(resolver, &choice, &Target::System, vet)?;
    let mut offers: Vec<Offer> = Vec::new();
    let nodes = selection.methods.iter().flatten().flat_map(|method| &method.tree);
    for node in nodes.filter(|node| !node.is_evidence()) {
        let name = perf_names::of_node(node);
        if offers.iter().all(|offer| offer.entry.name != name) {
            let offer = Offer::new(name, METRIC, node.meaning.trim_end_matches('.').into());
            offers.push(Offer { groups: perf_names::groups_of(node), ..offer });
        }
    }
    let definitions = resolver.vendor_metrics()?;
    let (built_in, others): (Vec<_>, Vec<_>) =
        definitions.iter().partition(|known| selection.counts_node(known, resolver.host()));
    let mut binder = Binder::new(resolver, definitions, Coverage::of(&Target::System, false), vet);
    for definition in others {
        let bound = binder.bind(definition, Modifiers::default());
        let counters = bound.iter().flat_map(|metric| metric.formula.counters());
        offers.push(Offer {
            groups: definition.groups.clone(),
            core: definition.core.clone(),
            source: Some(definition.source.clone()),
            system_wide: counters.into_iter().any(|id| binder.events()[id].is_uncore()),
            problem: bound.err(),
            ..Offer::new(definition.name.clone(), METRIC, definition.description.clone())
        });
    }
    // A built-in node is also in the groups that a file puts it in.
    for definition in built_in {
        let node = perf_names::node(&definition.name);
        let is_it = |offer: &&mut Offer| perf_names::node(&offer.entry.name) == node;
        let Some(offer) = offers.iter_mut().find(is_it) else { continue };
        for group in &definition.groups {
            if !offer.groups.contains(group) {
                offer.groups.push(group.clone());
            }
        }
    }
    let mut groups = groups_of(&offers);
    if let Some(why) = selection.no_topdown
        && groups.iter().all(|group| group.entry.name != "TopdownL1")
    {
        let offer = Offer::new("TopdownL1".into(), GROUP, "Where the pipeline's slots went".into());
        groups.push(Offer { problem: Some(MetricProblem::NoTopdown(why)), ..offer });
    }
    offers.extend(groups);
    Ok(offers)
}

fn groups_of(metrics: &[Offer]) -> Vec<Offer> {
    let mut groups: BTreeMap<String, (&String, Vec<&Offer>)> = BTreeMap::new();
    for metric in metrics {
        for group in &metric.groups {
            groups.entry(group.to_lowercase()).or_insert((group, Vec::new())).1.push(metric);
        }
    }
    let group = |(name, members): (&String, Vec<&Offer>)| {
        let mut names: Vec<&str> = members.iter().map(|one| one.entry.name.as_str()).collect();
        names.dedup();
        let none_counts = members.iter().all(|member| member.problem.is_some());
        let problem = if none_counts { members[0].problem.clone() } else { None };
        Offer { problem, ..Offer::new(name.clone(), GROUP, names.join(", ")) }
    };
    groups.into_values().map(group).collect()
}
