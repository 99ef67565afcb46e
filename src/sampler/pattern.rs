//! A group of the setup, in the form in which it is opened on each thread or CPU.

use std::collections::BTreeMap;
use std::io;

use perf_event_open_sys::bindings::PERF_TYPE_MAX;

use crate::analysis::ids::{CounterId, GroupId};
use crate::analysis::setup::{Group, Setup};
use crate::analysis::snapshot::{Reading, Site};
use crate::events::{Domain, Event, Source};
use crate::kernel::descriptor::{self, Member, Options, Subject};

/// The kernel limits a group's read to 16 KiB, and adding a member costs more the larger the group is.
const MAX_SOFTWARE_MEMBERS: usize = 64;

#[derive(Debug, Clone)]
pub struct Pattern {
    pub index: GroupId,
    pub group: Group,
    pub members: Vec<Member>,
    /// Its members give levels, which are not differenced.
    pub gauge: bool,
    /// The leader's name, for messages.
    pub name: String,
}

impl Pattern {
    /// Appends `group` to the setup, under its present layout. `sources` are those of its members.
    fn enter(mut group: Group, sources: &[&Source], events: &[Event], setup: &mut Setup) -> Self {
        group.layout = setup.layout;
        group.id = setup.add_group(group.clone());
        let member = |(event, source): (&CounterId, &&Source)| Member {
            encoding: source.encoding,
            modifiers: events[*event].modifiers,
        };
        let leader = &events[group.members[0]];
        Self {
            index: group.id,
            members: group.members.iter().zip(sources).map(member).collect(),
            gauge: leader.unit.gauge,
            name: leader.name.clone(),
            group,
        }
    }

    /// A group from the planner. It may hold software events of a user's `{group}`.
    pub fn core(group: Group, events: &[Event], setup: &mut Setup) -> Self {
        let sources: Vec<&Source> = (group.members.iter().map(|event| &events[*event]))
            .map(|event| event.source_on(&group.pmu).unwrap_or(&event.sources[0]))
            .collect();
        Self::enter(group, &sources, events, setup)
    }

    /// As few groups as will do, since each costs a read. Dynamic PMUs do not mix with others.
    pub fn software(loose: &[CounterId], events: &[Event], setup: &mut Setup) -> Vec<Self> {
        let mut kinds: BTreeMap<(u32, bool), Vec<(CounterId, &Source)>> = BTreeMap::new();
        for (event, source) in sources_in(Domain::Software, events) {
            let kind = Some(source.encoding.kind).filter(|kind| *kind >= PERF_TYPE_MAX);
            if loose.contains(&event) {
                let key = (kind.unwrap_or(0), events[event].unit.gauge);
                kinds.entry(key).or_default().push((event, source));
            }
        }
        let groups = kinds.values().flat_map(|members| members.chunks(MAX_SOFTWARE_MEMBERS));
        groups
            .map(|members| {
                let (members, sources): (Vec<CounterId>, Vec<&Source>) =
                    members.iter().copied().unzip();
                Self::enter(
                    Group::new("software", Domain::Software, members),
                    &sources,
                    events,
                    setup,
                )
            })
            .collect()
    }

    /// One group for each event on each package PMU.
    pub fn package(events: &[Event], setup: &mut Setup) -> Vec<Self> {
        let alone = |(event, source): (CounterId, &Source)| {
            let group = Group::new(&source.pmu, Domain::Uncore, vec![event]);
            Self::enter(group, &[source], events, setup)
        };
        sources_in(Domain::Uncore, events).map(alone).collect()
    }

    /// A reading of no site, which keeps a group that could not be read from passing for idle.
    pub fn unread(&self) -> Reading {
        let values = vec![0; self.members.len()];
        Reading {
            site: Site::Task(0),
            group: self.index,
            enabled_ns: 0,
            running_ns: 0,
            values,
            partial: true,
        }
    }

    pub fn open(&self, subject: Subject, options: Options) -> io::Result<descriptor::Group> {
        let options =
            Options { pinned: self.group.pinned, exclusive: self.group.exclusive, ..options };
        descriptor::Group::open(&self.members, subject, options)
    }
}

pub fn sources_in(domain: Domain, events: &[Event]) -> impl Iterator<Item = (CounterId, &Source)> {
    let all = CounterId::enumerate(events)
        .flat_map(|(index, event)| event.sources.iter().map(move |source| (index, source)));
    all.filter(move |(_, source)| source.domain == domain)
}

/// The descriptors that one thread or CPU needs.
pub fn descriptors(patterns: &[Pattern]) -> usize {
    patterns.iter().map(|pattern| pattern.members.len()).sum()
}
