//! A hundred seeded lists. Each is predicted on the host from the machine's description, and then
//! counted in the guest as given and as planned, with the NMI watchdog on and off.

use std::ops::Range;

use fastrand::Rng;
use serde_json::Value;

use super::{SHARE_TOLERANCE, assert_shares, column, guest};
use crate::support::*;

const MACHINES: [(&str, Range<u64>); 6] = [
    ("skylake", 0..20),
    ("icelake", 20..36),
    ("sapphirerapids", 36..52),
    ("alderlake", 52..68),
    ("zen4", 68..84),
    ("arm", 84..100),
];

/// Five times the default, so that little is lost while the emulated kernel changes the events.
const TURN_MS: usize = 20;
const LAYOUTS: [&str; 2] = ["as_given", "planned"];

pub fn tests() -> Vec<libtest_mimic::Trial> {
    let mut tests = Vec::new();
    for (machine, seeds) in MACHINES {
        for (suffix, watchdog) in [("", false), ("_beside_the_watchdog", true)] {
            // The emulated Arm CPU has no NMI, and so no such watchdog.
            if !(watchdog && machine == "arm") {
                let (name, seeds) =
                    (format!("{}::{machine}{suffix}", module_path!()), seeds.clone());
                tests.push(trial(&name, &[Need::Lab], move || check(machine, seeds, watchdog)));
            }
        }
    }
    tests
}

#[derive(Clone)]
struct Known {
    name: String,
    /// Events a microsecond, where the machine's file gives a rate.
    rate: Option<f64>,
}

/// What the lists for one core type are drawn from.
struct Pool {
    pmu: String,
    cpu: usize,
    events: Vec<Known>,
    /// Three that want different values in one register.
    frontend: Vec<Known>,
    /// `slots` and its metrics.
    topdown: Vec<Known>,
}

impl Pool {
    fn all(name: &str) -> Vec<Self> {
        if name == "arm" {
            let known = |name: &str| Known {
                name: name.into(),
                rate: if name == "cycles" { Some(1000.0) } else { None },
            };
            let events = ["cycles", "instructions", "r8", "r23", "r24", "r3c"].map(known).into();
            return vec![Self {
                pmu: "armv8_pmuv3".into(),
                cpu: 1,
                events,
                frontend: vec![],
                topdown: vec![],
            }];
        }
        let cores = LabMachine::named(name).cores;
        let cpu = |kind| if cores.len() > 1 { kind } else { 1 };
        cores.iter().enumerate().map(|(kind, core)| Self::of(core, cpu(kind))).collect()
    }

    fn of(core: &LabCore, cpu: usize) -> Self {
        let pmu = core.pmu.clone();
        let mut pool = Self { pmu, cpu, events: vec![], frontend: vec![], topdown: vec![] };
        for (name, event) in &core.events {
            let known = |terms: &str| Known {
                name: format!("{}/{terms}/", core.pmu),
                rate: Some(event.per_us),
            };
            if let Some(generic) = &event.generic {
                pool.events.push(known(generic));
            } else if core.metrics && name == "slots" {
                pool.topdown.insert(0, known(name));
            } else if core.metrics && name.starts_with("topdown-") {
                // A metric is rounded to 255ths of the slots, so it has no exact rate.
                pool.topdown.push(Known { rate: None, ..known(name) });
            } else if name == "frontend_retired" {
                for value in [0x11, 0x12, 0x13] {
                    pool.frontend.push(known(&format!("{},frontend={value}", event.terms)));
                }
            }
        }
        pool
    }
}

struct Case<'a> {
    seed: u64,
    pool: &'a Pool,
    list: String,
    events: Vec<Known>,
    /// It counts a process, and not a CPU.
    task: bool,
}

impl<'a> Case<'a> {
    fn new(seed: u64, pools: &'a [Pool]) -> Self {
        let (mut random, pool) = (Rng::with_seed(seed), &pools[seed as usize % pools.len()]);
        let (mut items, mut events) = (Vec::new(), Vec::new());
        let (length, topdown_at) = (random.usize(6..=12), random.usize(..24));
        for place in 0..length {
            let size = random.choice([1, 1, 1, 2, 3]).unwrap();
            let mut members: Vec<Known> = Vec::new();
            while members.len() < size {
                let frontend =
                    members.is_empty() && !pool.frontend.is_empty() && random.u8(..5) == 0;
                let drawn =
                    random.choice(if frontend { &pool.frontend } else { &pool.events }).unwrap();
                // Two events for one fixed counter would make a group that does not open.
                if members.iter().all(|member| member.name != drawn.name) {
                    members.push(drawn.clone());
                }
            }
            if place == topdown_at && !pool.topdown.is_empty() {
                members = pool.topdown.clone();
            }
            let names: Vec<&str> = members.iter().map(|member| member.name.as_str()).collect();
            items.push(match (random.u8(..24), &names[..]) {
                (0..8, [only]) if place == 0 => format!("{{{only}}}:D"),
                (0, _) => format!("{{{}}}:e", names.join(",")),
                (1..6, [_, _, ..]) if place != topdown_at => format!("{{{}}}:W", names.join(",")),
                (_, [only]) => only.to_string(),
                _ => format!("{{{}}}", names.join(",")),
            });
            events.extend(members);
        }
        Self {
            seed,
            pool,
            list: items.join(",") + ",task-clock",
            events,
            task: seed.is_multiple_of(7),
        }
    }

    fn step(&self, layout: &str) -> String {
        format!("{} {layout}", self.seed)
    }

    /// It counts for whole rounds of the queue. A part of one would need a long run to average out.
    fn command(&self, layout: &str, prediction: &Value) -> String {
        let (list, cpu) = (&self.list, self.pool.cpu);
        let round_ms = TURN_MS * prediction[layout]["steps"].as_array().unwrap().len();
        // A process loses a part of a turn at its start.
        let ms = usize::next_multiple_of(if self.task { 1400 } else { 200 }, round_ms);
        let flag = if layout == "as_given" { "--as-given" } else { "" };
        let stat = format!("taskset -c {cpu} pmcwatch stat --frames {flag} -e '{list}'");
        if self.task {
            // The kernel rotates a task's groups only if its timer finds the task on the CPU.
            // Were pmcwatch to wake just then, one group would get two turns.
            format!("{stat} -- sh -c 'kill -STOP $PPID; workload burn {ms}; kill -CONT $PPID'")
        } else {
            format!("{stat} -C {cpu} -I {ms} --interval-count 1 -- workload loop 999999999")
        }
    }

    /// The plan's part for the core type that the list is for.
    fn prediction(&self, machine: &str, watchdog: bool) -> Value {
        let mut plan = pmcwatch(&format!("plan --json --machine {machine} -e {}", self.list));
        if !self.task {
            plan.arg("-a");
        }
        if watchdog {
            plan.arg("--watchdog");
        }
        let plan = plan.run().success().json();
        let mut pmus = plan["pmus"].as_array().unwrap().iter();
        pmus.find(|pmu| pmu["pmu"] == self.pool.pmu).unwrap().clone()
    }

    /// The largest error of a scaled value.
    fn check_values(&self, frame: &Frame) -> f64 {
        let (microseconds, mut worst) = (frame.value("task-clock") / 1000.0, 0.0_f64);
        for (known, counter) in self.events.iter().zip(frame["counters"].as_array().unwrap()) {
            if let Some(rate) = known.rate
                && counter["counted"] != 0.0
            {
                let measured = counter["value"].as_f64().unwrap() / microseconds;
                assert_near(&format!("{} in seed {}", known.name, self.seed), measured, rate, 0.02);
                worst = worst.max((measured / rate - 1.0).abs());
            }
        }
        worst
    }
}

const RATIOS: [(&str, &str); 5] = [
    ("instructions", "cycles"),
    ("branch-misses", "branches"),
    ("cache-misses", "cache-references"),
    ("L1-dcache-load-misses", "L1-dcache-loads"),
    ("stalled-cycles-frontend", "cycles"),
];

/// How many ratios have both inputs in one of the frame's groups.
fn ratios_kept(frame: &Frame) -> usize {
    let holds = |group: &Value, wanted: &str| {
        let names = group["events"].as_array().unwrap().iter().map(|name| name.as_str().unwrap());
        let mut bare = names.map(|name| name.split('/').nth(1).unwrap_or(name));
        bare.any(|name| name == wanted)
    };
    let groups = frame["groups"].as_array().unwrap();
    let kept = |(top, bottom): &&(&str, &str)| {
        groups.iter().any(|group| holds(group, top) && holds(group, bottom))
    };
    RATIOS.iter().filter(kept).count()
}

fn check(name: &str, seeds: Range<u64>, watchdog: bool) {
    let pools = Pool::all(name);
    let cases: Vec<Case<'_>> = seeds.map(|seed| Case::new(seed, &pools)).collect();
    let predictions: Vec<Value> =
        cases.iter().map(|case| case.prediction(name, watchdog)).collect();
    let mut guest = guest(name).append(&format!("nmi_watchdog={}", u8::from(watchdog)));
    for Pool { pmu, .. } in &pools {
        let folder = format!("/sys/bus/event_source/devices/{pmu}");
        guest = guest.prepare(&format!("echo {TURN_MS} >{folder}/perf_event_mux_interval_ms"));
    }
    for (case, prediction) in cases.iter().zip(&predictions) {
        for layout in LAYOUTS {
            guest = guest.step(&case.step(layout), &case.command(layout, prediction));
        }
    }
    let results = guest.boot();
    let (mut widest_gap, mut worst_value, mut lifted) = (0.0_f64, 0.0_f64, 0);
    for (case, prediction) in cases.iter().zip(&predictions) {
        let [(given, given_ratios), (planned, planned_ratios)] = LAYOUTS.map(|layout| {
            let (frame, count) = (results[&case.step(layout)].frame(), case.events.len());
            let measured = &column(&frame["counters"], "counted")[..count];
            let predicted = &column(&prediction["events"], layout)[..count];
            let what = format!("seed {}, {layout}, {}", case.seed, case.list);
            widest_gap = widest_gap.max(assert_shares(&what, measured, predicted));
            worst_value = worst_value.max(case.check_values(&frame));
            (measured.iter().copied().fold(1.0, f64::min), ratios_kept(&frame))
        });
        assert!(
            planned >= given - SHARE_TOLERANCE / 2.0 || planned_ratios > given_ratios,
            "seed {}: the worst share falls from {given} to {planned}",
            case.seed
        );
        lifted += usize::from(planned > given + SHARE_TOLERANCE);
        show(&format!("seed {}: worst share {given:.3} as given, {planned:.3} planned", case.seed));
    }
    assert!(lifted * 3 > cases.len(), "only {lifted} lists gained, so they hardly compete");
    show(&format!(
        "{name}, watchdog {watchdog}: shares within {widest_gap:.4}, \
         values within {worst_value:.4}, {lifted} lifted"
    ));
}
