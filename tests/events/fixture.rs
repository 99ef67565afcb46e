//! A machine's sysfs in a temporary folder, and figures for counts that a test makes up.

use std::collections::BTreeMap;
use std::fs;

use pmcwatch::analysis::figures::{Figures, Period};
use pmcwatch::analysis::ids::{CounterId, GroupId};
use pmcwatch::analysis::scaling::ScaledCounts;
use pmcwatch::analysis::setup::{CoreType, Group, Setup, Target};
use pmcwatch::analysis::snapshot::{Reading, Site};
use pmcwatch::events::{Domain, Event, EventError, Host, Resolver};
use pmcwatch::kernel::sysfs::Sysfs;
use pmcwatch::message::Unavailable;
use pmcwatch::sampler::Choice;
use pmcwatch::sampler::selection::Selection;
use tempfile::TempDir;

pub const PROCESS: Target = Target::Command { children: true };
pub const SECOND_NS: u64 = 1_000_000_000;

pub struct Fixture {
    pub sysfs: Sysfs,
    root: TempDir,
    pmus: u32,
}

impl Fixture {
    fn empty() -> Self {
        let root = TempDir::new().unwrap();
        Self { sysfs: Sysfs::at(root.path()), root, pmus: 0 }
    }

    fn x86(vendor: &str, family: u32, model: u32) -> Self {
        let info = format!(
            "processor\t: 0\nvendor_id\t: {vendor}\ncpu family\t: {family}\n\
             model\t\t: {model}\nstepping\t: 4\n\n"
        );
        Self::empty().file("proc/cpuinfo", &info)
    }

    /// A virtual machine, which has no core PMU.
    pub fn bare_intel(model: u32) -> Self {
        Self::x86("GenuineIntel", 6, model)
    }

    /// `parts` are those of sysfs.txt.
    pub fn intel(model: u32, parts: &str) -> Self {
        let smt = if parts.contains("smt") { "1" } else { "0" };
        let machine = Self::bare_intel(model).file("sys/devices/system/cpu/smt/active", smt);
        machine.pmu("cpu", &format!("intel {parts}"))
    }

    pub fn hybrid(model: u32) -> Self {
        Self::bare_intel(model)
            .core_pmu("cpu_core", "0-7", "intel frontend metrics level-2")
            .core_pmu("cpu_atom", "8-15", "intel e-core")
    }

    pub fn amd(family: u32, model: u32) -> Self {
        Self::x86("AuthenticAMD", family, model).pmu("cpu", "amd")
    }

    pub fn arm(midr: u64, parts: &str) -> Self {
        Self::empty()
            .file(
                "sys/devices/system/cpu/cpu0/regs/identification/midr_el1",
                &format!("{midr:#018x}"),
            )
            .pmu("software", "software")
            .core_pmu("armv8_pmuv3_0", "0-3", &format!("arm {parts}"))
    }

    pub fn core_pmu(self, name: &str, cpus: &str, parts: &str) -> Self {
        self.pmu(name, parts).file(&format!("sys/bus/event_source/devices/{name}/cpus"), cpus)
    }

    /// The first has type 4, and the others 10 and up.
    pub fn pmu(mut self, name: &str, parts: &str) -> Self {
        let folder = format!("sys/bus/event_source/devices/{name}");
        let kind = if self.pmus == 0 { 4 } else { 9 + self.pmus };
        self.pmus += 1;
        self = self.file(&format!("{folder}/type"), &kind.to_string());
        for part in parts.split_whitespace() {
            let (_, rest) = include_str!("sysfs.txt").split_once(&format!("[{part}]\n")).unwrap();
            for (file, text) in rest.lines().map_while(|line| line.split_once(' ')) {
                self = self.file(&format!("{folder}/{file}"), &text.replace("\\0", "\0"));
            }
        }
        self
    }

    pub fn file(self, path: &str, text: &str) -> Self {
        let path = self.root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
        self
    }

    pub fn with_tsc(self, hz: fn() -> Option<f64>) -> Self {
        Self { sysfs: self.sysfs.with_tsc(hz), ..self }
    }

    pub fn resolver(&self) -> Resolver<'_> {
        Resolver::new(&self.sysfs)
    }

    #[track_caller]
    pub fn events(&self, list: &str) -> Vec<Event> {
        self.resolver().resolve(&[list]).unwrap_or_else(|error| panic!("{error}")).events
    }

    #[track_caller]
    pub fn event(&self, name: &str) -> Event {
        let [event] = self.events(name).try_into().unwrap();
        event
    }

    #[track_caller]
    pub fn mistake(&self, list: &str) -> EventError {
        self.resolver().resolve(&[list]).expect_err(list)
    }

    /// Events whose code `refused` picks do not open.
    #[track_caller]
    pub fn select(
        &self,
        choice: &Choice,
        target: &Target,
        refused: impl Fn(u64) -> bool,
    ) -> Selection {
        let mut vet = |event: &mut Event| {
            if event.sources.iter().any(|source| source.code.is_some_and(&refused)) {
                event.rule_out(Unavailable::PmuReserved);
            }
        };
        Selection::new(&self.resolver(), choice, target, &mut vet)
            .unwrap_or_else(|error| panic!("{error}"))
    }

    /// One second in which each core PMU counted `groups`, each of which maps raw codes to counts.
    /// Events with another code are starved. Generic events without a code go by their config.
    pub fn figures(
        &self,
        selection: &Selection,
        groups: &[BTreeMap<u64, u64>],
    ) -> (Setup, Figures) {
        let mut setup = Setup {
            counters: selection.events.iter().map(Into::into).collect(),
            requested: selection.requested,
            metrics: selection.metrics.clone(),
            ..Setup::default()
        };
        let mut readings = Vec::new();
        for (cpu, (pmu, method)) in
            self.sysfs.core_pmus().iter().zip(&selection.methods).enumerate()
        {
            setup.cores.push(CoreType {
                pmu: pmu.name.clone(),
                topdown: method.clone(),
                ..CoreType::default()
            });
            let mut counted = Vec::new();
            for counts in groups {
                let count = |(index, event): (usize, &Event)| {
                    let source = event.source_on(&pmu.name)?;
                    Some((index, *counts.get(&source.code.unwrap_or(source.encoding.config[0]))?))
                };
                let (members, values): (Vec<_>, _) =
                    selection.events.iter().enumerate().filter_map(count).unzip();
                counted.extend(members.clone());
                readings.push(reading(
                    cpu,
                    setup.groups.len(),
                    SECOND_NS / groups.len() as u64,
                    values,
                ));
                setup.add_group(core_group(&pmu.name, members));
            }
            let here = |index: &usize| selection.events[*index].source_on(&pmu.name).is_some();
            let starved: Vec<usize> = (0..selection.events.len())
                .filter(here)
                .filter(|index| !counted.contains(index))
                .collect();
            readings.push(reading(cpu, setup.groups.len(), 0, vec![0; starved.len()]));
            setup.add_group(core_group(&pmu.name, starved));
        }
        let scaled = ScaledCounts::of(&setup, &readings, 0);
        let figures =
            Figures::derive(&setup, &scaled, Period { elapsed_ns: SECOND_NS, busy_ns: None });
        (setup, figures)
    }
}

fn core_group(pmu: &str, members: Vec<usize>) -> Group {
    Group::new(pmu, Domain::Core, members.into_iter().map(CounterId).collect())
}

fn reading(cpu: usize, group: usize, running_ns: u64, values: Vec<u64>) -> Reading {
    Reading {
        site: Site::Cpu(cpu as u32),
        group: GroupId(group),
        enabled_ns: SECOND_NS,
        running_ns,
        values,
        partial: false,
    }
}

pub fn choice(events: &str, topdown: u8) -> Choice {
    Choice { events: vec![events.into()], topdown, ..Choice::default() }
}

/// `attr.type`, `config` and `config1` of each place where it counts.
pub fn encodings(event: &Event) -> Vec<(u32, u64, u64)> {
    let encodings = event.sources.iter().map(|source| source.encoding);
    encodings.map(|encoding| (encoding.kind, encoding.config[0], encoding.config[1])).collect()
}

#[track_caller]
pub fn assert_contains(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is missing from:\n{text}");
}
