//! A choice of events as this machine will count it: vetted, laid out in groups, and described.
//! Everything that counts as `stat` does opens its counters from one of these.

use std::sync::Arc;

use super::group_spec::{self, GroupSpec};
use super::site::{OpenError, SiteCounters};
use crate::analysis::ids::{CounterId, GroupId};
use crate::analysis::multiplex::LONGEST_TURN;
use crate::analysis::setup::{CoreType, Counter, Cpu, Group, Setup, Target};
use crate::analysis::topdown::{Extent, Steps};
use crate::events::{Domain, Event, Host, Resolver};
use crate::kernel::descriptor::{Descriptor, Options, Subject};
use crate::kernel::sysfs::Sysfs;
use crate::message::{Shortage, Unavailable, Warning};
use crate::sampler::Choice;
use crate::sampler::access::Access;
use crate::sampler::layout::{self, Arrangement, Arranger, Claim, Style};
use crate::sampler::selection::Selection;
use crate::sampler::self_test;

pub struct EventSet {
    setup: Setup,
    /// The setup as snapshots share it, until it changes.
    published: Option<Arc<Setup>>,
    selection: Selection,
    style: Style,
    sysfs: Arc<Sysfs>,
    arranger: Arranger,
    /// The next layout, if it was worked out while the counters still counted.
    prepared: Option<Vec<Arrangement>>,
    /// What each thread or CPU gets: the software groups, then the core groups.
    specs: Vec<GroupSpec>,
    uncore: Vec<GroupSpec>,
    layout_notes: Vec<Warning>,
    /// x86 sets buffers up on every CPU for the first core event that opens, and tears them down
    /// after the last. These spare it that between one layout and the next.
    _keeps_drivers_ready: Vec<Descriptor>,
}

impl EventSet {
    /// Vets the events and lays them out. Keep `access` until the counters are open.
    pub fn planned(
        choice: &Choice,
        target: &Target,
        access: &mut Access<'_>,
        sysfs: &Arc<Sysfs>,
    ) -> anyhow::Result<Self> {
        let mut events = Self::vetted(choice, target, access, sysfs)?;
        events.plan();
        Ok(events)
    }

    /// It has no groups for threads or CPUs before `plan`.
    pub(in crate::sampler) fn vetted(
        choice: &Choice,
        target: &Target,
        access: &mut Access<'_>,
        sysfs: &Arc<Sysfs>,
    ) -> anyhow::Result<Self> {
        let selection = self_test::select(choice, target, access, sysfs)?;
        access.release_breakpoints();
        let mut setup = Setup {
            target: target.clone(),
            user_only: access.user_only(),
            kernel_only: choice.shaping.kernel_only && !access.user_only(),
            counters: selection.events.iter().map(Counter::from).collect(),
            requested: selection.requested,
            cores: core_types(&selection, sysfs),
            metrics: selection.metrics.clone(),
            no_topdown: selection.no_topdown.clone(),
            notes: access.note().into_iter().chain(selection.notes()).collect(),
            ..Setup::default()
        };
        for (counter, _) in group_spec::sources_in(Domain::Uncore, &selection.events) {
            setup.counters[counter].system_wide = *target != Target::System;
        }
        setup.notes.extend(selection.tree_notes(&choice.topdown_extent(), sysfs.core_pmus()));
        let one_event = |pmu| {
            let member = selection.events.iter().find_map(|event| layout::member(event, pmu))?;
            Descriptor::probe(member, Subject::THIS_THREAD).ok()
        };
        Ok(Self {
            uncore: GroupSpec::uncore(&selection.events, CounterId(0), &mut setup),
            _keeps_drivers_ready: sysfs.core_pmus().iter().filter_map(one_event).collect(),
            setup,
            published: None,
            selection,
            style: Style { as_given: choice.as_given, ..Style::default() },
            sysfs: sysfs.clone(),
            arranger: Arranger::new(target),
            prepared: None,
            specs: Vec::new(),
            layout_notes: Vec::new(),
        })
    }

    /// Opens the groups on one thread or CPU. Uncore events are left out.
    pub fn open_on(&self, subject: Subject, options: Options) -> Result<SiteCounters, OpenError> {
        self.open_some(&self.specs, subject, options)
    }

    pub(super) fn open_some(
        &self,
        specs: &[GroupSpec],
        subject: Subject,
        options: Options,
    ) -> Result<SiteCounters, OpenError> {
        let belongs = |spec: &&GroupSpec| match subject {
            Subject::Cpu(cpu) | Subject::Cgroup { cpu, .. } => self.serves(spec, cpu),
            _ => true,
        };
        SiteCounters::open(subject, specs.iter().filter(belongs), options)
    }

    /// False for a core group on a CPU of another core type.
    pub(super) fn serves(&self, spec: &GroupSpec, cpu: u32) -> bool {
        let pmu = self.sysfs.core_pmus().iter().find(|pmu| pmu.name == spec.group.pmu);
        pmu.and_then(|pmu| pmu.cpus.as_ref()).is_none_or(|cpus| cpus.contains(&cpu))
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    pub(in crate::sampler) fn publish(&mut self) -> Arc<Setup> {
        self.published.get_or_insert_with(|| Arc::new(self.setup.clone())).clone()
    }

    fn edit(&mut self) -> &mut Setup {
        self.published = None;
        &mut self.setup
    }

    pub(in crate::sampler) fn event(&self, id: CounterId) -> &Event {
        &self.selection.events[id]
    }

    pub(in crate::sampler) fn sysfs(&self) -> &Sysfs {
        &self.sysfs
    }

    pub(in crate::sampler) fn style(&self) -> Style {
        self.style
    }

    pub(super) fn specs(&self) -> &[GroupSpec] {
        &self.specs
    }

    pub(super) fn core_specs(&self) -> &[GroupSpec] {
        &self.specs[self.specs.partition_point(|spec| !spec.is_core())..]
    }

    pub(super) fn uncore_specs(&self) -> &[GroupSpec] {
        &self.uncore
    }

    pub(in crate::sampler) fn name(&mut self, serial: u32, title: &str) {
        let setup = self.edit();
        (setup.serial, setup.title) = (serial, title.into());
    }

    /// For the next layout.
    pub(in crate::sampler) fn set_style(&mut self, style: Style) {
        self.style = style;
        self.edit().as_given = style.as_given;
    }

    /// For the next layout.
    pub(in crate::sampler) fn set_claim(&mut self, claim: Option<Claim>) {
        self.arranger.claim = claim;
    }

    /// Adds the counters of every topdown step, unless it has them. Call `set_steps` next.
    pub(super) fn bind_whole_tree(&mut self) -> anyhow::Result<()> {
        if self.selection.has_whole_tree() {
            return Ok(());
        }
        let (setup, known) = (&mut self.setup, self.selection.events.len());
        let mut access = Access::new(&self.sysfs, &setup.target, setup.user_only)?;
        let resolver = Resolver::new(&*self.sysfs);
        self.selection.bind_whole_tree(&resolver, &mut |event| access.vet(event));
        setup.counters.extend(self.selection.events[known..].iter().map(Counter::from));
        self.uncore.extend(GroupSpec::uncore(&self.selection.events, CounterId(known), setup));
        self.published = None;
        Ok(())
    }

    /// `paths` are those that are followed, by core type. Gives whether it takes a new layout.
    pub(in crate::sampler) fn set_steps(&mut self, extent: &Extent, paths: &[&[String]]) -> bool {
        let needs_layout = self.selection.set_steps(extent, paths);
        for (core, method) in self.setup.cores.iter_mut().zip(&self.selection.methods) {
            core.topdown.clone_from(method);
        }
        for note in self.selection.tree_notes(extent, self.sysfs.core_pmus()) {
            if !self.setup.notes.contains(&note) {
                self.setup.notes.push(note);
            }
        }
        self.published = None;
        needs_layout
    }

    /// Works the next layout out now. Gives the descriptors that it needs on each thread or CPU.
    pub(super) fn prepare_layout(&mut self) -> usize {
        self.prepared = self.arranger.arrange_as_measured(&self.sysfs, &self.selection);
        let groups = self.prepared.iter().flatten().flat_map(|arrangement| &arrangement.groups);
        groups.map(|group| group.members.len()).sum()
    }

    /// One for each core type.
    pub(in crate::sampler) fn steps_mut(&mut self) -> impl Iterator<Item = Option<&mut Steps>> {
        self.edit().cores.iter_mut().map(|core| core.topdown.as_mut()?.steps.as_mut())
    }

    /// Adds a note, in place of an earlier one of the same kind.
    pub(in crate::sampler) fn note(&mut self, note: Warning) {
        let notes = &mut self.edit().notes;
        notes.retain(|old| std::mem::discriminant(old) != std::mem::discriminant(&note));
        notes.push(note);
    }

    pub(in crate::sampler) fn set_unavailable(&mut self, id: CounterId, why: Option<Unavailable>) {
        if self.setup.counters[id].unavailable != why {
            self.edit().counters[id].unavailable = why;
        }
    }

    /// Lays the groups out anew. No core group may be open meanwhile. Gives whether the software
    /// groups have changed too, as they do when a user's `{group}` takes or gives back a member.
    pub(super) fn plan(&mut self) -> bool {
        let arrange = || self.arranger.arrange(&self.sysfs, &self.selection, self.style);
        let arrangements = self.prepared.take().unwrap_or_else(arrange);
        let old_notes = std::mem::take(&mut self.layout_notes);
        self.published = None;
        let (events, setup) = (&self.selection.events, &mut self.setup);
        setup.layout += u32::from(!self.specs.is_empty());
        setup.as_given = self.style.as_given;
        setup.notes.retain(|note| !old_notes.contains(note));
        let mut core_groups: Vec<Group> = Vec::new();
        for (core, arrangement) in setup.cores.iter_mut().zip(arrangements) {
            let Arrangement { groups, general_counters, contention, notes, refused } = arrangement;
            (core.general_counters, core.contention) = (general_counters, contention);
            core.rotation_ms = if self.style.sliced && groups.len() > 1 {
                LONGEST_TURN.as_millis() as u64
            } else {
                self.sysfs.pmu(&core.pmu).map_or(core.rotation_ms, |pmu| pmu.rotation_ms)
            };
            for (event, why) in refused {
                setup.counters[event].unavailable = Some(why);
            }
            self.layout_notes.extend(notes);
            core_groups.extend(groups);
        }
        self.layout_notes.dedup();
        setup.notes.extend(self.layout_notes.iter().cloned());

        let mut loose: Vec<CounterId> =
            group_spec::sources_in(Domain::Software, events).map(|(id, _)| id).collect();
        loose.retain(|id| !core_groups.iter().any(|group| group.members.contains(id)));
        self.specs.retain(|spec| !spec.is_core());
        let mut loose_before: Vec<CounterId> =
            self.specs.iter().flat_map(|spec| spec.group.members.clone()).collect();
        loose_before.sort_unstable();
        let software_changed = loose != loose_before;
        if software_changed {
            self.specs = GroupSpec::software(&loose, events, setup);
        }
        for group in core_groups {
            self.specs.push(GroupSpec::core(group, events, setup));
        }
        self.log_layout();
        software_changed
    }

    fn log_layout(&self) {
        if !log::log_enabled!(log::Level::Debug) {
            return;
        }
        for GroupSpec { group, .. } in &self.specs {
            let name = |id: &CounterId| self.setup.counters[*id].name.as_str();
            let names: Vec<&str> = group.members.iter().map(name).collect();
            let pinned = if group.pinned { ", pinned" } else { "" };
            let share = group.predicted.unwrap_or(1.0) * 100.0;
            log::debug!(
                "layout {}: {{{}}} on {}{pinned}, predicted to count {share:.0}% of the time",
                self.setup.layout,
                names.join(","),
                group.pmu,
            );
        }
        for note in &self.layout_notes {
            log::debug!("layout {}: {note}", self.setup.layout);
        }
    }

    /// Lets the next `plan` avoid what starved these groups. No core group may be open meanwhile.
    /// Gives the likely cause, and whether another layout can help.
    pub(in crate::sampler) fn learn(&mut self, starved: &[GroupId]) -> (Shortage, bool) {
        let starved: Vec<&Group> = starved.iter().map(|id| self.setup.group(*id)).collect();
        self.arranger.learn(&self.sysfs, &self.selection, &starved)
    }

    /// How many counters others hold now, if they are why some group is not counted all the time.
    pub(in crate::sampler) fn counters_lost_to_rivals(&self) -> Option<usize> {
        let takes_turns = self.setup.core_groups().any(|(_, group)| group.predicted != Some(1.0));
        // Our own turns would pass for a rival that comes and goes.
        if self.style.as_given
            || self.style.sliced
            || (!takes_turns && self.layout_notes.is_empty())
        {
            return None;
        }
        self.arranger.counters_taken(&self.sysfs, &self.selection)
    }

    /// Whether the layout is kept small for a cause that no trial can see.
    pub(in crate::sampler) fn is_cautious(&self) -> bool {
        self.arranger.is_cautious()
    }

    pub(in crate::sampler) fn drop_caution(&mut self) {
        self.arranger.drop_caution();
    }

    /// Takes the groups of closed layouts out of the setup, once their last readings have gone.
    pub(super) fn drop_closed_groups(&mut self) {
        if self.setup.groups.len() > self.specs.len() + self.uncore.len() {
            let open = self.specs.iter().chain(&self.uncore);
            let open: Vec<GroupId> = open.map(|spec| spec.group.id).collect();
            self.edit().groups.retain(|group| open.contains(&group.id));
        }
    }

    /// A hybrid CPU's PMUs list only their online CPUs, so sysfs is read again after a hotplug.
    pub(super) fn reread_sysfs(&mut self) {
        self.sysfs = Arc::new(Sysfs::system());
    }

    /// Describes CPUs that are now counted, and adds each to its core type.
    pub(super) fn add_cpus(&mut self, ids: &[u32]) {
        let sysfs = self.sysfs.clone();
        let setup = self.edit();
        setup.cpus.retain(|cpu| !ids.contains(&cpu.id));
        for &id in ids {
            let core = sysfs.topology(id, "core_id").unwrap_or(id);
            let socket = sysfs.topology(id, "physical_package_id").unwrap_or(0);
            setup.cpus.push(Cpu { id, core, socket, online: true });
        }
        setup.cpus.sort_by_key(|cpu| cpu.id);
        if setup.is_hybrid() {
            for core in &mut setup.cores {
                let served = sysfs.pmu(&core.pmu).and_then(|pmu| pmu.cpus.as_ref());
                core.cpus.extend(served.into_iter().flatten());
                core.cpus.sort_unstable();
                core.cpus.dedup();
            }
        }
    }

    pub(super) fn mark_offline(&mut self, is_gone: impl Fn(u32) -> bool) {
        if self.setup.cpus.iter().any(|cpu| cpu.online && is_gone(cpu.id)) {
            for cpu in &mut self.edit().cpus {
                cpu.online &= !is_gone(cpu.id);
            }
        }
    }
}

fn core_types(selection: &Selection, sysfs: &Sysfs) -> Vec<CoreType> {
    let is_hybrid = sysfs.core_pmus().len() > 1;
    let mut cores = Vec::new();
    for (pmu, method) in sysfs.core_pmus().iter().zip(&selection.methods) {
        cores.push(CoreType {
            pmu: pmu.name.clone(),
            name: pmu.core().map_or(&pmu.name, |core| &core.name).clone(),
            cpus: if is_hybrid { pmu.cpus.clone().unwrap_or_default() } else { Vec::new() },
            rotation_ms: pmu.rotation_ms,
            topdown: method.clone(),
            ..CoreType::default()
        });
    }
    cores
}
