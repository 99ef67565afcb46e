//! A group of the setup, in the form in which it is opened on each thread or CPU.

use std::collections::BTreeMap;
use std::io;

use perf_event_open_sys::bindings::PERF_TYPE_MAX;

use crate::analysis::ids::CounterId;
use crate::analysis::setup::{Group, Setup};
use crate::analysis::snapshot::{Reading, Site};
use crate::events::{Domain, Event, Source};
use crate::kernel::descriptor::{self, Member, Options, Subject};

/// The kernel limits a group's read to 16 KiB, and each member costs more to add than the last.
const MAX_SOFTWARE_MEMBERS: usize = 64;

#[derive(Debug, Clone)]
pub struct GroupSpec {
    pub group: Group,
    pub members: Vec<Member>,
    /// Its members give levels, which are not differenced.
    pub gauge: bool,
    /// For messages.
    pub leader_name: String,
}

impl GroupSpec {
    /// Adds `group` to the setup, under its present layout. `sources` are those of its members.
    fn add(mut group: Group, sources: &[&Source], events: &[Event], setup: &mut Setup) -> Self {
        group.layout = setup.layout;
        group.id = setup.add_group(group.clone());
        let member = |(event, source): (&CounterId, &&Source)| Member {
            encoding: source.encoding,
            modifiers: events[*event].modifiers,
        };
        let leader = &events[group.members[0]];
        Self {
            members: group.members.iter().zip(sources).map(member).collect(),
            gauge: leader.unit.gauge,
            leader_name: leader.name.clone(),
            group,
        }
    }

    /// A group from the planner. It may hold software events of a user's `{group}`.
    pub fn core(group: Group, events: &[Event], setup: &mut Setup) -> Self {
        let source = |id: &CounterId| {
            let event = &events[*id];
            event.source_on(&group.pmu).unwrap_or(&event.sources[0])
        };
        let sources: Vec<&Source> = group.members.iter().map(source).collect();
        Self::add(group, &sources, events, setup)
    }

    /// As few groups as will do, since each costs a read. Dynamic PMUs do not mix with others.
    pub fn software(loose: &[CounterId], events: &[Event], setup: &mut Setup) -> Vec<Self> {
        let mut kinds: BTreeMap<(u32, bool), Vec<(CounterId, &Source)>> = BTreeMap::new();
        for (id, source) in sources_in(Domain::Software, events) {
            if loose.contains(&id) {
                let kind = source.encoding.kind;
                let dynamic_pmu = if kind >= PERF_TYPE_MAX { kind } else { 0 };
                kinds.entry((dynamic_pmu, events[id].unit.gauge)).or_default().push((id, source));
            }
        }
        let mut specs = Vec::new();
        for members in kinds.values().flat_map(|members| members.chunks(MAX_SOFTWARE_MEMBERS)) {
            let (ids, sources): (Vec<CounterId>, Vec<&Source>) = members.iter().copied().unzip();
            let group = Group::new("software", Domain::Software, ids);
            specs.push(Self::add(group, &sources, events, setup));
        }
        specs
    }

    /// One group for each event from `first` on, on each uncore PMU.
    pub fn uncore(events: &[Event], first: CounterId, setup: &mut Setup) -> Vec<Self> {
        let alone = |(id, source): (CounterId, &Source)| {
            Self::add(Group::new(&source.pmu, Domain::Uncore, vec![id]), &[source], events, setup)
        };
        sources_in(Domain::Uncore, events).filter(|(id, _)| *id >= first).map(alone).collect()
    }

    pub fn is_core(&self) -> bool {
        self.group.domain == Domain::Core
    }

    /// Stands for time in which the group should have counted and did not. With no time, it still
    /// keeps the group from passing for idle.
    pub fn missed(&self, site: Site, enabled_ns: u64) -> Reading {
        let values = vec![0; self.members.len()];
        Reading { site, group: self.group.id, enabled_ns, running_ns: 0, values, partial: true }
    }

    pub fn open(&self, subject: Subject, options: Options) -> io::Result<descriptor::Group> {
        let Group { pinned, exclusive, .. } = self.group;
        descriptor::Group::open(&self.members, subject, Options { pinned, exclusive, ..options })
    }
}

pub fn sources_in(domain: Domain, events: &[Event]) -> impl Iterator<Item = (CounterId, &Source)> {
    let all = CounterId::enumerate(events)
        .flat_map(|(id, event)| event.sources.iter().map(move |source| (id, source)));
    all.filter(move |(_, source)| source.domain == domain)
}

/// The file descriptors that one thread or CPU needs.
pub fn descriptors(specs: &[GroupSpec]) -> usize {
    specs.iter().map(|spec| spec.members.len()).sum()
}
