//! Everything that is open for one request's totals, and the setup that describes it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;

use super::attach::{self, Attachment};
use super::cpus::{self, OnlineCpus};
use super::layout::{Arrangement, Arranger, Style};
use super::pattern::{self, Pattern};
use super::scope::Scope;
use super::selection::Selection;
use super::station::{Reader, Station};
use crate::analysis::ids::{CounterId, GroupId};
use crate::analysis::setup::{CoreType, Counter, Group, Setup, Target};
use crate::analysis::snapshot::{Reading, Site};
use crate::events::{Domain, Host};
use crate::kernel::descriptor::Options;
use crate::kernel::sysfs::Sysfs;
use crate::message::{Shortage, Warning};

/// For a group's last read, whose counts would otherwise be lost.
pub const LAST_READ_PATIENCE: Duration = Duration::from_millis(200);

pub struct Counters {
    pub setup: Arc<Setup>,
    pub scope: Scope,
    pub selection: Selection,
    pub style: Style,
    /// The run is cut into intervals.
    pub reads_often: bool,
    /// What each thread or CPU has: the software groups, then the core groups.
    pub patterns: Vec<Pattern>,
    pub stations: Vec<Station>,
    /// With a per-CPU target.
    pub cpus: Option<OnlineCpus>,
    sysfs: Arc<Sysfs>,
    arranger: Arranger,
    packages: Vec<Station>,
    /// The last readings of stations that have closed.
    closed: Vec<Reading>,
    layout_notes: Vec<Warning>,
}

/// How the tasks of a target stand when its counters are first opened.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Running,
    /// The launched command, before its exec.
    Held,
}

impl Start {
    pub fn options(self) -> Options {
        Options { enable_on_exec: self == Self::Held, ..Options::default() }
    }
}

impl Counters {
    /// Nothing is open yet. `setup` says what the selection and the scope do not.
    pub fn new(
        setup: Setup,
        scope: Scope,
        selection: Selection,
        style: Style,
        sysfs: Arc<Sysfs>,
    ) -> Self {
        let hybrid = sysfs.core_pmus().len() > 1;
        let cores =
            sysfs.core_pmus().iter().zip(&selection.methods).map(|(pmu, method)| CoreType {
                pmu: pmu.name.clone(),
                name: pmu.core().map_or(&pmu.name, |core| &core.name).clone(),
                cpus: pmu.cpus.clone().filter(|_| hybrid).unwrap_or_default(),
                rotation_ms: pmu.rotation_ms,
                topdown: method.clone(),
                ..CoreType::default()
            });
        let mut setup = Setup {
            title: scope.title.clone(),
            counters: selection.events.iter().map(Counter::from).collect(),
            requested: selection.requested,
            cores: cores.collect(),
            metrics: selection.metrics.clone(),
            no_topdown: selection.no_topdown.clone(),
            ..setup
        };
        for (counter, _) in pattern::sources_in(Domain::Uncore, &selection.events) {
            setup.counters[counter].system_wide = setup.target != Target::System;
        }
        Self {
            arranger: Arranger::new(&setup.target),
            setup: Arc::new(setup),
            scope,
            selection,
            style,
            reads_often: false,
            patterns: Vec::new(),
            stations: Vec::new(),
            cpus: None,
            sysfs,
            packages: Vec::new(),
            closed: Vec::new(),
            layout_notes: Vec::new(),
        }
    }

    pub fn open(&mut self, start: Start) -> anyhow::Result<()> {
        let setup = Arc::make_mut(&mut self.setup);
        if setup.target.is_per_cpu() {
            let online = OnlineCpus::new(&setup.target, &self.sysfs)?;
            cpus::describe(setup, &online.ids(), &self.sysfs);
            self.cpus = Some(online);
        }
        let packages = Pattern::package(&self.selection.events, setup);
        self.lay_out();
        let patterns = self.patterns.clone();
        self.stations = match (start, self.scope.roots.first()) {
            (Start::Held, Some(pid)) => {
                attach::make_room(pattern::descriptors(&patterns), "the command")?;
                let options = Options { inherit: self.scope.inherit, ..start.options() };
                attach::open_thread(*pid, &patterns, options)?.into_iter().collect()
            }
            _ => self.open_stations(&patterns)?,
        };
        if self.stations.is_empty() {
            bail!(
                "{} exited before counting began: launch it with `pmcwatch -- COMMAND`",
                self.scope.title
            );
        }
        self.packages = cpus::open_packages(&packages, &self.sysfs)?;
        Ok(())
    }

    fn open_stations(&mut self, patterns: &[Pattern]) -> anyhow::Result<Vec<Station>> {
        if let Some(online) = &self.cpus {
            return cpus::open(&self.scope, &online.ids(), patterns, &self.sysfs);
        }
        let Attachment { stations, notes } = attach::attach(
            &mut self.scope.population,
            patterns,
            self.scope.inherit,
            self.reads_often,
        )?;
        notes.into_iter().for_each(|note| self.note(note));
        Ok(stations)
    }

    pub fn note(&mut self, note: Warning) {
        if !self.setup.notes.contains(&note) {
            Arc::make_mut(&mut self.setup).notes.push(note);
        }
    }

    /// Plans the groups. Gives whether the software groups have changed too.
    fn lay_out(&mut self) -> bool {
        let arrangements = self.arranger.arrange(&self.sysfs, &self.selection, self.style);
        let (events, setup) = (&self.selection.events, Arc::make_mut(&mut self.setup));
        setup.as_given = self.style.as_given;
        setup.notes.retain(|note| !self.layout_notes.contains(note));
        self.layout_notes.clear();
        let (mut core_groups, mut placed) = (Vec::new(), Vec::new());
        for (core, arrangement) in setup.cores.iter_mut().zip(arrangements) {
            let Arrangement { groups, general_counters, contention, notes, refused } = arrangement;
            self.layout_notes.extend(notes);
            for (event, absence) in refused {
                setup.counters[event].unavailable = Some(absence);
            }
            (core.general_counters, core.contention) = (general_counters, contention);
            placed.extend(groups.iter().flat_map(|group| group.members.clone()));
            core_groups.extend(groups);
        }
        self.layout_notes.dedup();
        setup.notes.extend(self.layout_notes.iter().cloned());

        let mut loose: Vec<CounterId> =
            pattern::sources_in(Domain::Software, events).map(|(event, _)| event).collect();
        loose.retain(|event| !placed.contains(event));
        self.patterns.retain(|pattern| pattern.group.domain == Domain::Software);
        let mut loose_before: Vec<CounterId> =
            self.patterns.iter().flat_map(|pattern| pattern.group.members.clone()).collect();
        loose_before.sort_unstable();
        let software_changed = loose != loose_before;
        if software_changed {
            self.patterns = Pattern::software(&loose, events, setup);
        }
        self.patterns
            .extend(core_groups.into_iter().map(|group| Pattern::core(group, events, setup)));
        software_changed
    }

    pub fn has_core_groups(&self) -> bool {
        self.patterns.iter().any(|pattern| pattern.group.domain == Domain::Core)
    }

    /// Frees the PMU for trials. The software groups count on.
    pub fn close_core_groups(&mut self) {
        self.save_readings(|_| true);
        self.stations.retain_mut(Station::close_core_groups);
    }

    /// After `close_core_groups`. Gives the likely cause, and whether another layout can help.
    pub fn learn(&mut self, starved: &[GroupId]) -> (Shortage, bool) {
        let starved: Vec<&Group> = starved.iter().map(|group| self.setup.group(*group)).collect();
        self.arranger.learn(&self.sysfs, &self.selection, &starved)
    }

    /// After `close_core_groups`: opens them again, under a new layout.
    pub fn reopen_core_groups(&mut self) -> anyhow::Result<()> {
        Arc::make_mut(&mut self.setup).layout += 1;
        if self.lay_out() {
            return self.reopen();
        }
        let core: Vec<Pattern> = self
            .patterns
            .iter()
            .filter(|pattern| pattern.group.domain == Domain::Core)
            .cloned()
            .collect();
        let stations = self.open_stations(&core)?;
        self.admit(stations);
        Ok(())
    }

    /// Attaches anew. If that fails, the old stations stay.
    pub fn reopen(&mut self) -> anyhow::Result<()> {
        let mut stations = self.open_stations(&self.patterns.clone())?;
        self.save_readings(|_| true);
        // Until now the old ones counted the same work.
        let mut reader = Reader::new(LAST_READ_PATIENCE);
        stations.iter_mut().for_each(|station| station.start_afresh(&mut reader));
        self.stations.clear();
        self.admit(stations);
        Ok(())
    }

    fn admit(&mut self, mut stations: Vec<Station>) {
        stations.iter_mut().for_each(Station::mark_partial);
        self.stations.append(&mut stations);
    }

    fn save_readings(&mut self, at: impl Fn(Site) -> bool) {
        let mut reader = Reader::new(LAST_READ_PATIENCE);
        for station in self.stations.iter_mut().filter(|station| at(station.site)) {
            station.refresh(&mut reader);
            station.take(&mut self.closed);
        }
    }

    fn close(&mut self, at: impl Fn(Site) -> bool) {
        self.save_readings(&at);
        self.stations.retain(|station| !at(station.site));
    }

    /// Closes the counters of CPUs that went offline and opens those of CPUs that came. Gives what happened.
    pub fn follow_hotplug(&mut self) -> Vec<Warning> {
        let Some(online) = &mut self.cpus else { return Vec::new() };
        for station in self.stations.iter().filter(|station| station.is_dissolved()) {
            if let Site::Cpu(cpu) = station.site {
                online.forget(cpu);
            }
        }
        let hotplug = online.changes(&self.sysfs);
        self.close(|site| matches!(site, Site::Cpu(cpu) if hotplug.left.contains(&cpu)));
        let mut news: Vec<Warning> =
            hotplug.left.iter().map(|cpu| Warning::CpuOffline(*cpu)).collect();
        if !hotplug.came.is_empty() {
            // A hybrid CPU's PMUs list only their online CPUs, so sysfs is read again.
            self.sysfs = Arc::new(Sysfs::system());
            cpus::describe(Arc::make_mut(&mut self.setup), &hotplug.came, &self.sysfs);
            news.extend(hotplug.came.iter().map(|cpu| Warning::CpuOnline(*cpu)));
        }
        for cpu in hotplug.came {
            match cpus::open(&self.scope, &[cpu], &self.patterns, &self.sysfs) {
                Ok(stations) if !stations.is_empty() => self.admit(stations),
                failed => {
                    news.extend(
                        failed.err().map(|error| Warning::CpuNotCounted {
                            cpu,
                            error: format!("{error:#}"),
                        }),
                    );
                    self.cpus.iter_mut().for_each(|online| online.forget(cpu));
                }
            }
        }
        news
    }

    pub fn refresh(&mut self, reader: &mut Reader) {
        self.stations
            .iter_mut()
            .chain(&mut self.packages)
            .for_each(|station| station.refresh(reader));
    }

    pub fn start_afresh(&mut self, reader: &mut Reader) {
        self.stations
            .iter_mut()
            .chain(&mut self.packages)
            .for_each(|station| station.start_afresh(reader));
    }

    /// All that has moved since the last call, up to the last `refresh`.
    pub fn take(&mut self) -> Vec<Reading> {
        let mut readings = std::mem::take(&mut self.closed);
        self.stations
            .iter_mut()
            .chain(&mut self.packages)
            .for_each(|station| station.take(&mut readings));
        readings.sort_by_key(|reading| (reading.site, self.setup.group(reading.group).layout));
        let is_gone = |id: u32| {
            self.cpus.as_ref().is_some_and(|online| !online.contains(id))
                && readings.iter().all(|reading| reading.site != Site::Cpu(id))
        };
        let gone: Vec<u32> = (self.setup.cpus.iter())
            .filter(|cpu| cpu.online && is_gone(cpu.id))
            .map(|cpu| cpu.id)
            .collect();
        if !gone.is_empty() {
            Arc::make_mut(&mut self.setup)
                .cpus
                .iter_mut()
                .for_each(|cpu| cpu.online &= !gone.contains(&cpu.id));
        }
        readings
    }

    /// For how long the counters have seen the target run.
    pub fn counted_ns(&self) -> u64 {
        self.stations.iter().map(Station::enabled_ns).sum()
    }

    pub fn sysfs(&self) -> &Sysfs {
        &self.sysfs
    }
}
