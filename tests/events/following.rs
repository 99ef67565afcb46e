//! Steps that open and close: what the follower decides, and figures across a change of layout.

use std::collections::BTreeMap;

use pmcwatch::analysis::figures::{Figures, Period};
use pmcwatch::analysis::ids::CounterId;
use pmcwatch::analysis::scaling::ScaledCounts;
use pmcwatch::analysis::setup::{CoreType, Group, Setup};
use pmcwatch::analysis::snapshot::{Reading, Site};
use pmcwatch::analysis::topdown::{Breakdown, Extent, Follower, Method, Steps};
use pmcwatch::events::Domain;
use pmcwatch::sampler::selection::Selection;

use crate::deep::{lab_counts, sapphire_rapids};
use crate::fixture::*;

const TO_LATENCY: &str = "backend_bound memory_bound dram_bound mem_latency";
const FRONTEND: u64 = 0x8200;
const BACKEND: u64 = 0x8300;
const L2_MISS_STALLS: u64 = 0x500_0547;
const L3_MISS_STALLS: u64 = 0x900_0947;

/// Sapphire Rapids with the lab's rates, of which only the open steps are counted.
struct Run {
    selection: Selection,
    method: Method,
    follower: Follower,
    /// In a millisecond.
    rates: BTreeMap<u64, u64>,
}

impl Run {
    fn new() -> Self {
        let selection = sapphire_rapids().select(&choice("cs", 4), &PROCESS, |_| false);
        let method = selection.methods[0].clone().unwrap();
        let (follower, rates) = (Follower::default(), lab_counts("sapphirerapids-deep"));
        let mut run = Self { selection, method, follower, rates };
        run.open_steps();
        run
    }

    fn open_steps(&mut self) {
        let extent = Extent { level: 1, picks: Vec::new(), follow: true };
        self.method.steps = Some(Steps::new(&self.method.tree, &extent, self.follower.path()));
    }

    /// The events of the open steps, with their counts in this time.
    fn layout(&self, ms: u64) -> (u64, Vec<(CounterId, u64)>) {
        let count = |id: CounterId| {
            let code = self.selection.events[id].sources[0].code.unwrap();
            (id, self.rates.get(&code).copied().unwrap_or(0) * ms)
        };
        let inputs = self.method.inputs(|node| !self.method.is_paused(node));
        (ms, inputs.into_iter().map(count).collect())
    }

    fn break_down(&self, layouts: &[(u64, Vec<(CounterId, u64)>)]) -> Breakdown {
        let topdown = Some(self.method.clone());
        let mut setup = Setup {
            counters: self.selection.events.iter().map(Into::into).collect(),
            cores: vec![CoreType { pmu: "cpu".into(), topdown, ..CoreType::default() }],
            ..Setup::default()
        };
        let mut readings = Vec::new();
        for (layout, (ms, counts)) in (0..).zip(layouts) {
            let (members, values) = counts.iter().copied().unzip();
            let group =
                setup.add_group(Group { layout, ..Group::new("cpu", Domain::Core, members) });
            let (site, ns, partial) = (Site::Cpu(0), ms * 1_000_000, false);
            readings.push(Reading { site, group, enabled_ns: ns, running_ns: ns, values, partial });
        }
        let elapsed_ns = readings.iter().map(|reading| reading.enabled_ns).sum();
        let scaled = ScaledCounts::of(&setup, &readings, 0);
        let mut figures = Figures::derive(&setup, &scaled, Period { elapsed_ns, busy_ns: None });
        figures.cores.remove(0).topdown.unwrap()
    }

    /// Gives how many of these looks moved the path.
    fn look(&mut self, looks: usize) -> usize {
        let mut moves = 0;
        for _ in 0..looks {
            let breakdown = self.break_down(&[self.layout(100)]);
            if self.follower.observe(&self.method, &breakdown) {
                self.open_steps();
                moves += 1;
            }
        }
        moves
    }

    fn path(&self) -> String {
        self.follower.path().join(" ")
    }

    /// Of the 18,000 slots in a microsecond, 14,490 are the frontend's or the backend's.
    fn set_frontend(&mut self, slots: u64) {
        self.rates.extend([(FRONTEND, slots * 1000), (BACKEND, (14_490 - slots) * 1000)]);
        self.rates.extend([(0x8600, slots * 800), (0x8700, (14_490 - slots) * 800)]);
    }
}

#[test]
fn it_goes_down_a_level_at_each_look_and_stays() {
    let mut run = Run::new();
    assert_eq!((run.look(3), run.path()), (3, TO_LATENCY.into()));
    assert_eq!(run.look(20), 0);
    let counted = run.method.tree.iter().filter(|node| !run.method.is_paused(node));
    let deep = counted.filter(|node| node.level() > 2).map(|node| node.name.as_str());
    assert_eq!(Vec::from_iter(deep), ["dram_bound", "mem_bandwidth", "mem_latency"]);
}

#[test]
fn noise_around_a_tie_and_brief_spikes_do_not_move_it() {
    let mut random = fastrand::Rng::with_seed(15);
    let mut run = Run::new();
    run.look(3);
    for round in 0..200 {
        // Either of the two leads, by up to 2.5 points.
        run.set_frontend(random.u64(7_065..7_515));
        assert_eq!(run.look(random.usize(1..6)), 0, "round {round}");
        run.set_frontend(12_000);
        assert_eq!(run.look(random.usize(0..3)), 0, "round {round}");
    }
    run.set_frontend(7_300);
    let breakdown = run.break_down(&[run.layout(100)]);
    assert_eq!(run.method.close_second(&breakdown).unwrap().name, "frontend_bound");
    run.look(1);
    run.set_frontend(12_000);
    assert_eq!((run.look(3), run.path()), (1, "frontend_bound fetch_latency".into()));
}

#[test]
fn a_paused_sibling_that_takes_the_lead_is_found() {
    let mut run = Run::new();
    run.look(3);
    // Of 3,000 cycles, DRAM falls from 42% to 18%, which is still flagged. L3 rises to 33%.
    run.rates.insert(L3_MISS_STALLS, 540_000);
    run.look(4);
    assert_eq!(run.path(), "backend_bound memory_bound l3_bound");
}

#[test]
fn a_drift_that_cannot_change_the_lead_opens_no_step() {
    let mut run = Run::new();
    run.look(3);
    run.rates.extend([(L3_MISS_STALLS, 960_000), (L2_MISS_STALLS, 1_230_000)]);
    assert_eq!((run.look(10), run.path()), (0, TO_LATENCY.into()));
}

#[test]
fn a_node_is_a_share_of_the_cycles_in_which_it_was_counted() {
    let mut run = Run::new();
    let mut layouts = Vec::new();
    for ms in [500, 300, 200] {
        layouts.push(run.layout(ms));
        run.look(1);
    }
    let breakdown = run.break_down(&layouts);
    for (name, share, coverage) in [
        ("memory_bound", 0.58, None),
        ("dram_bound", 0.42, Some(0.5)),
        ("mem_latency", 0.65, Some(0.2)),
    ] {
        let figure = breakdown.figure(name).unwrap();
        assert!((figure.value - share).abs() < 1e-9, "{name}: {figure:?}");
        assert_eq!((breakdown.coverage(name), figure.estimate), (coverage, coverage.is_some()));
    }
}

#[test]
fn a_step_that_has_only_just_opened_gives_no_figure_and_no_warning() {
    let mut run = Run::new();
    let before = run.layout(999);
    run.look(1);
    for ms in [0, 1] {
        let breakdown = run.break_down(&[before.clone(), run.layout(ms)]);
        assert_eq!(breakdown.figure("dram_bound"), None);
        assert_eq!(run.method.omissions(&breakdown, &[]), []);
    }
}
