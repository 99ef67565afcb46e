//! `compare` and `diff` on scripted figures: their statistics, their sentence and their formats.

use std::sync::Arc;

use pmcwatch::analysis::comparison::limit::{self, Limit, Outcome};
use pmcwatch::analysis::comparison::quantity::{Kind, Quantity, Unit};
use pmcwatch::analysis::comparison::rounds::{self, Series};
use pmcwatch::analysis::comparison::{Basis, Candidate, Comparison, Method, Row, Verdict};
use pmcwatch::analysis::processes::{PerProcess, Process};
use pmcwatch::analysis::profile::{Entry, Function, Profile, Sampled, Tally};
use pmcwatch::analysis::setup::{Setup, Target};
use pmcwatch::analysis::snapshot::{Site, Snapshot};
use pmcwatch::format::exact;
use pmcwatch::message::{Message, NotCompared};
use pmcwatch::report::compare::{write_json, write_markdown, write_text};
use pmcwatch::store::difference;
use pmcwatch::store::recording::Writer;
use proptest::prelude::*;
use serde_json::Value;

use crate::scripted::*;

/// A figure's name, its size in A, and the factor by which B differs.
type Script<'a> = [(&'a str, f64, f64)];

fn quantity(name: &str) -> Quantity {
    let (kind, unit) = match name {
        "wall-time" => (Kind::WallTime, Unit::Nanoseconds),
        "task-clock" => (Kind::Count, Unit::Nanoseconds),
        "ipc" | "cpus" => (Kind::Metric, Unit::Number(String::new())),
        "backend_bound" => (Kind::Topdown, Unit::Share),
        _ => (Kind::Count, Unit::Number(String::new())),
    };
    Quantity { generic: Some(name.into()), ..Quantity::new(kind, name, unit) }
}

/// `disturb` gives each value a factor, from its round.
fn compared(script: &Script, rounds: usize, mut disturb: impl FnMut(usize) -> f64) -> Comparison {
    let [before, after] = [false, true].map(|is_after| {
        let mut series = Vec::new();
        for &(name, size, factor) in script {
            let size = if is_after { size * factor } else { size };
            let values = (0..rounds).map(|round| Ok(exact(size * disturb(round)))).collect();
            series.push(Series { quantity: quantity(name), values });
        }
        series
    });
    let (mut rows, confidence) = rounds::compare(&before, &[after], rounds);
    Comparison {
        baseline: "old".into(),
        candidates: vec![Candidate { label: 'B', title: "new | *x*".into(), rows: rows.remove(0) }],
        method: Method::Rounds { rounds, warmup: 1, turns: 1, shell: false },
        confidence,
        warnings: Vec::new(),
    }
}

fn quiet(script: &Script) -> Comparison {
    let mut random = fastrand::Rng::with_seed(1);
    compared(script, 30, |_| 1.0 + 0.004 * random.f64())
}

fn rows(comparison: &Comparison) -> &[Row] {
    &comparison.candidates[0].rows
}

fn row<'a>(comparison: &'a Comparison, name: &str) -> &'a Row {
    rows(comparison).iter().find(|row| row.quantity.name == name).unwrap()
}

fn json(comparison: &Comparison) -> Value {
    let mut text = Vec::new();
    write_json(&mut text, comparison, &[]).unwrap();
    serde_json::from_slice(&text).unwrap()
}

/// The text, and the Markdown.
fn printed_with(comparison: &Comparison, limits: &[&str]) -> [String; 2] {
    let limits: Vec<Limit> = limits.iter().map(|text| text.parse().unwrap()).collect();
    let rulings = limit::apply(&limits, comparison).unwrap();
    let (mut text, mut markdown) = (Vec::new(), Vec::new());
    write_text(&mut text, comparison, &rulings).unwrap();
    write_markdown(&mut markdown, comparison, &rulings).unwrap();
    [text, markdown].map(|bytes| String::from_utf8(bytes).unwrap())
}

const FEWER_MISPREDICTS: &Script = &[
    ("wall-time", 1e9, 0.88),
    ("task-clock", 1e9, 0.88),
    ("page-faults", 100.0, 0.5),
    ("major-faults", 0.0, 1.0),
    ("instructions", 4e9, 1.0),
    ("branch-misses", 3e7, 0.4),
    ("ipc", 1.3, 1.14),
    ("backend_bound", 0.3, 1.1),
];

#[test]
fn twenty_rows_of_noise_raise_an_alarm_in_about_one_report_of_a_hundred() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut alarms = 0;
    for _ in 0..400 {
        // The machine slows down threefold, and stalls one run in ten.
        let comparison = compared(&[("cycles", 1e9, 1.0); 20], 25, |round| {
            (1.0 + round as f64 / 12.0 + 0.1 * random.f64())
                * if random.u8(..10) == 0 { 5.0 } else { 1.0 }
        });
        let is_noise = |row: &Row| row.verdict() == Some(Verdict::WithinNoise);
        alarms += u32::from(!rows(&comparison).iter().all(is_noise));
    }
    // Without allowing for the number of rows, there would be about 30.
    assert!(alarms <= 8, "{alarms} of 400");
}

#[test]
fn fewer_rounds_give_less_confidence_and_then_no_interval() {
    // Two rows are both on one side in 2 × 2 / 2ⁿ of all reports: 0.8% at 9, 3.1% at 7.
    let script = [("cycles", 10.0, 2.0), ("instructions", 10.0, 2.0)];
    let confidence = |rounds| {
        let comparison = compared(&script, rounds, |_| 1.0);
        assert_eq!(rows(&comparison)[0].ratio, Some(2.0));
        rows(&comparison)[0].bounds.is_ok().then_some(comparison.confidence)
    };
    assert_eq!([9, 8, 7, 6].map(confidence), [Some(0.99), Some(0.95), Some(0.95), None]);
}

#[test]
fn the_sentence_names_only_what_can_account_for_the_change() {
    let sentence = |script: &Script| json(&compared(script, 20, |_| 1.0))["summary"].clone();
    let time = |factor| ("wall-time", 1e9, factor);
    for (script, expected) in [
        (FEWER_MISPREDICTS, "B is 12% faster: the same instructions, 60% fewer mispredicts."),
        (
            &[time(3.0), ("instructions", 1e9, 3.0), ("cache-misses", 1e7, 3.0)],
            "B takes 3.00× as long: 3.00× the instructions.",
        ),
        (
            &[
                time(1.25),
                ("instructions", 1e9, 1.0),
                ("ipc", 1.0, 0.8),
                ("backend_bound", 0.2, 2.0),
            ],
            "B is 25% slower: the same instructions, a lower IPC, more backend bound.",
        ),
        (
            &[time(1.25), ("task-clock", 5e8, 1.0), ("cpus", 0.5, 0.8)],
            "B is 25% slower: the same CPU time, more waiting.",
        ),
        (
            &[time(0.25), ("task-clock", 1e9, 1.1), ("cpus", 1.0, 4.4)],
            "B is 4.00× as fast: 10% more CPU time, more work in parallel.",
        ),
        (
            &[time(1.0), ("page-faults", 100.0, 1.05)],
            "B is not surely faster or slower (0% to 0%), but has 5.0% more page faults.",
        ),
    ] {
        assert_eq!(sentence(script), expected);
    }
}

#[test]
fn a_limit_is_exceeded_only_by_the_whole_interval() {
    // The ratios lie between 1.1 / 1.004 and 1.1 × 1.004.
    let comparison = quiet(&[("cpu/event=0xc0/", 1e9, 1.1), ("ipc", 1.0, 0.9)]);
    for (text, expected) in [
        ("cpu/event=0xc0/=9%", Outcome::Exceeded),
        (" cpu/event=0xc0/ = +10 % \r", Outcome::NotSurelyExceeded),
        ("cpu/event=0xc0/=11%", Outcome::Kept),
        ("ipc=0%", Outcome::Kept),
        ("IPC=-9%", Outcome::Exceeded),
        ("ipc=-11%", Outcome::Kept),
    ] {
        let limits = [text.parse().unwrap()];
        assert_eq!(limit::apply(&limits, &comparison).unwrap()[0].outcome, expected, "{text}");
    }
    for text in ["", "ipc", "ipc=2", "=2%", "ipc=nan%", "ipc=inf%", "ipc=2,5%", "ipc=-100%"] {
        assert!(text.parse::<Limit>().is_err(), "{text}");
    }
}

#[test]
fn a_count_that_grows_from_0_has_surely_grown() {
    let series =
        |count| vec![Series { quantity: quantity("cs"), values: vec![Ok(exact(count)); 12] }];
    let (rows, _) = rounds::compare(&series(0.0), &[series(3.0), series(0.0)], 12);
    let verdicts = [&rows[0][0], &rows[1][0]].map(Row::verdict);
    assert_eq!(verdicts, [Some(Verdict::Higher), Some(Verdict::WithinNoise)]);
}

#[test]
fn the_report_as_text_and_as_markdown() {
    let limits = ["instructions=2%", "backend_bound=5%"];
    insta::assert_snapshot!(printed_with(&quiet(FEWER_MISPREDICTS), &limits).join("\n"));
}

type Run = Vec<(Arc<Setup>, Snapshot)>;

fn run(setup: Setup, seconds: u64, mut faults: impl FnMut(u64) -> u64) -> Run {
    let setup = Arc::new(setup);
    let interval = |nth| (setup.clone(), second(nth, work(Site::Task(10), 500, faults(nth))));
    (1..=seconds).map(interval).collect()
}

fn diff(runs: [Run; 2]) -> Comparison {
    let files = runs.map(|run| {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut writer = Writer::create(file.path(), true, None).unwrap();
        for (setup, snapshot) in &run {
            writer.append(setup, snapshot).unwrap();
        }
        writer.finish().unwrap();
        file
    });
    difference::between(files.each_ref().map(|file| file.path()), None).unwrap()
}

fn codes(comparison: &Comparison) -> Vec<String> {
    comparison.warnings.iter().map(|warning| warning.code().into()).collect()
}

#[test]
fn windows_of_different_lengths_are_compared_by_their_rates() {
    let mut random = fastrand::Rng::with_seed(3);
    let before = run(setup(), 40, |_| random.u64(990..=1010));
    let comparison = diff([before, run(setup(), 100, |_| random.u64(1040..=1060))]);
    let faults = row(&comparison, "page-faults");
    assert!((faults.ratio.unwrap() - 1.05).abs() < 0.003, "{faults:?}");
    let bounds = faults.bounds.clone().unwrap();
    assert!(
        (1.03..1.05).contains(&bounds.low) && (1.05..1.07).contains(&bounds.high),
        "{bounds:?}"
    );
    assert_eq!(row(&comparison, "instructions").after, Some(exact(1e9)));
    assert_eq!(row(&comparison, "ipc").verdict(), Some(Verdict::WithinNoise));
    assert_eq!(codes(&comparison), [""; 0]);
}

#[test]
fn a_load_that_wanders_is_not_taken_for_a_change() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..10 {
        // As 300 independent runs, such intervals would differ "surely" in most pairs.
        let mut level = 0.0;
        let mut wander = |_| {
            level = 0.98 * level + 100.0 * (random.f64() - 0.5);
            (2000.0 + level) as u64
        };
        let comparison = diff([run(setup(), 300, &mut wander), run(setup(), 300, &mut wander)]);
        assert_eq!(row(&comparison, "page-faults").verdict(), Some(Verdict::WithinNoise));
    }
}

#[test]
fn one_run_of_a_command_gives_its_times_no_interval() {
    let command = || Setup { target: Target::Command { children: true }, ..setup() };
    let comparison = diff([run(command(), 20, |_| 10), run(command(), 30, |_| 10)]);
    assert!(matches!(comparison.method, Method::Recordings { basis: Basis::Totals, .. }));
    for name in ["wall-time", "task-clock", "cycles"] {
        assert_eq!(row(&comparison, name).bounds, Err(NotCompared::OneRunEach));
    }
    let faults = row(&comparison, "page-faults");
    assert_eq!((faults.after, faults.verdict()), (Some(exact(300.0)), Some(Verdict::Higher)));
}

#[test]
fn recordings_that_were_not_made_alike_say_so() {
    let mut other = Setup { requested: 3, user_only: true, serial: 1, ..setup() };
    other.metrics.clear();
    other.cores[0].name = "Zen 4".into();
    let changed = [run(setup(), 2, |_| 5), run(other, 5, |_| 7).split_off(2)].concat();
    let comparison = diff([run(setup(), 12, |_| 7), changed]);
    let expected = ["events_changed", "machines_differ", "events_differ", "modes_differ"];
    assert_eq!(codes(&comparison), expected);
    assert_eq!(row(&comparison, "instructions").bounds, Err(NotCompared::OnlyIn { label: 'A' }));
    let faults = row(&comparison, "page-faults");
    assert_eq!(faults.ratio, Some(1.0));
    assert_eq!(faults.bounds, Err(NotCompared::TooFewIntervals { needed: 10 }));
}

/// Twelve seconds of a machine on which each process has a new id, and runs for its milliseconds.
fn machine(processes: &[(&str, u64)]) -> Run {
    let setup = Arc::new(Setup { target: Target::System, ..setup() });
    let interval = |nth| {
        let mut per_process = PerProcess::default();
        for (position, &(name, ms)) in (0..).zip(processes) {
            let (pid, name, ran_ns) = (nth as u32 * 10 + position, name.into(), ms * MS);
            let process =
                Process { pid, name, ran_ns, count: 1, exited: true, ..Process::default() };
            per_process.processes.push(process);
            per_process.readings.extend(work(Site::Slices(position), ms, 0));
        }
        let whole = second(nth, work(Site::Cpu(0), 1000, 0));
        (setup.clone(), Snapshot { per_process: Some(per_process), ..whole })
    };
    (1..=12).map(interval).collect()
}

#[test]
fn processes_are_matched_by_name() {
    let before = machine(&[("cc1", 400), ("make", 100)]);
    let report = json(&diff([before.clone(), machine(&[("ld", 50), ("cc1", 600), ("make", 100)])]));
    let processes = report["processes"].as_array().unwrap().iter();
    let cpu = processes.filter(|row| row["figure"] == "cpu");
    let seen: Vec<String> = cpu
        .map(|row| format!("{} {} {} {}", row["name"], row["before"], row["after"], row["verdict"]))
        .collect();
    let expected = [
        r#""cc1" 0.4 0.6 "higher""#,
        r#""make" 0.1 0.1 "within_noise""#,
        r#""ld" 0.0 0.05 "higher""#,
    ];
    assert_eq!(seen, expected);
    let without = diff([before, run(setup(), 12, |_| 0)]);
    assert_eq!(codes(&without), ["targets_differ", "processes_in_one_only"]);
}

/// Twelve seconds, in each of which the functions have these samples.
fn profiled(event: &str, functions: &[(&str, u64)]) -> Run {
    let entry = |&(name, samples): &(&str, u64)| Entry {
        function: Function::new(name, "server"),
        thread: Arc::default(),
        tally: Tally { samples, weight: samples * 1000 },
    };
    let sampled = Arc::new(Sampled { event: event.into(), ..Sampled::default() });
    let profile = Arc::new(Profile { sampled, entries: functions.iter().map(entry).collect() });
    let mut run = run(setup(), 12, |_| 0);
    for (_, snapshot) in &mut run {
        snapshot.functions = Some(profile.clone());
    }
    run
}

#[test]
fn functions_are_compared_by_their_share_of_the_same_event() {
    let before = profiled("cycles", &[("parse", 50), ("hash", 50)]);
    let after = profiled("cycles", &[("parse", 100), ("sort", 50), ("hash", 50)]);
    let comparison = diff([before.clone(), after]);
    let seen = ["parse", "hash", "sort"].map(|name| row(&comparison, name));
    assert_eq!(seen.map(|row| row.ratio.unwrap()), [1.0, 0.5, f64::INFINITY]);
    let verdicts = [Verdict::WithinNoise, Verdict::Lower, Verdict::Higher];
    assert_eq!(seen.map(|row| row.verdict().unwrap()), verdicts);
    assert_eq!(json(&comparison)["functions"][0]["object"], "server");

    // Twelve samples that miss a function do not show that it never ran.
    let few = diff([profiled("cycles", &[("parse", 1)]), before.clone()]);
    assert_eq!(row(&few, "hash").verdict(), Some(Verdict::WithinNoise));
    let unlike = diff([before, profiled("faults", &[("parse", 50)])]);
    assert_eq!(codes(&unlike), ["functions_in_one_only"; 2]);
    assert_eq!(unlike.candidates[0].rows_of(Kind::Function).count(), 0);
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn any_names_and_figures_stay_text_in_their_cells(
        name in "(?s).{0,12}[|\\n\\x1b*<]{0,3}",
        size in prop_oneof![Just(0.0), -1e3..1e3, 0.0..1e18],
        factor in prop_oneof![Just(0.0), Just(1.0), 0.0..1e6],
        rounds in 1..15usize,
    ) {
        let script = [("wall-time", 1e6, 1.0 + factor), (name.as_str(), size, factor)];
        let comparison = compared(&script, rounds, |round| (1 + round % 3) as f64);
        let [text, markdown] = printed_with(&comparison, &[]);
        prop_assert!(!text.contains(['\x1b', '\r']) && !text.contains("NaN"), "{text}");
        for line in markdown.lines().filter(|line| line.starts_with('|')) {
            let edges = line.replace("\\\\", "").replace("\\|", "").matches('|').count();
            prop_assert_eq!(edges, 7, "{}", line);
        }
        let report = json(&comparison);
        let listed = ["rows", "absent"].map(|key| report[key].as_array().unwrap().len());
        prop_assert_eq!(listed[0] + listed[1], 2);
    }

    #[test]
    fn a_limit_reads_back_as_it_is_printed(text in "[a-z=/ ]{0,6}=[-+ ]?[0-9.e]{0,4}%?") {
        if let Ok(limit) = text.parse::<Limit>() {
            prop_assert_eq!(limit.to_string().parse(), Ok(limit));
        }
    }
}
