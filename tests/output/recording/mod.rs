//! Recordings: what goes in comes out. The helpers here read and write the format by themselves.

mod damage;
mod newer;
mod released;

use std::sync::Arc;

use pmcwatch::analysis::expression::{Expression, Input, MAX_NESTING, MAX_OPERATIONS, Operator};
use pmcwatch::analysis::ids::{CounterId, GroupId};
use pmcwatch::analysis::processes::{PerProcess, Process, ProcessSource};
use pmcwatch::analysis::setup::Setup;
use pmcwatch::analysis::snapshot::{Site, Snapshot, Thread, ThreadState};
use pmcwatch::analysis::time_split::{Activity, TimeSplit, TimeUse};
use pmcwatch::analysis::topdown::nodes::Node;
use pmcwatch::message::{Unavailable, Warning};
use pmcwatch::report::stat::{Format, Options};
use pmcwatch::store::recording::{Recording, Writer};
use proptest::prelude::*;

use crate::scripted::*;

type Run = Vec<(Arc<Setup>, Snapshot)>;

/// The file, and its size after each interval.
fn record(run: &Run) -> (Vec<u8>, Vec<usize>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer = Writer::create(file.path(), true, Some("a note".into())).unwrap();
    let sizes = run.iter().map(|(setup, snapshot)| {
        writer.append(setup, snapshot).unwrap();
        file.as_file().metadata().unwrap().len() as usize
    });
    let sizes = sizes.collect();
    writer.finish().unwrap();
    (std::fs::read(file.path()).unwrap(), sizes)
}

fn open(bytes: &[u8]) -> anyhow::Result<Recording> {
    Recording::from_bytes("test.pmc", bytes.to_vec())
}

fn contents(recording: &mut Recording) -> Run {
    (0..recording.len()).map(|index| recording.get(index).unwrap()).collect()
}

fn reopened(run: &Run) -> Run {
    contents(&mut open(&record(run).0).unwrap())
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/output/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Threads come and go, and the events change half way.
fn eventful_run() -> Run {
    let setups = [setup(), Setup { serial: 1, requested: 4, ..setup() }].map(Arc::new);
    let interval = |nth: u32| {
        let threads = vec![thread(10, "main"), thread(10 + nth, "worker")];
        let whole = second(nth.into(), work(Site::Task(10), 700, nth.into()));
        let snapshot = with_threads(whole, threads, &[work(Site::Row(1), 300, 1)]);
        (setups[nth as usize / 3].clone(), snapshot)
    };
    (1..=4).map(interval).collect()
}

#[derive(Clone)]
struct Record {
    kind: u8,
    time_ns: u64,
    payload: Vec<u8>,
    /// Where it was in the file.
    bytes: std::ops::Range<usize>,
}

/// The records of a file, as docs/recording.md describes them.
fn split(file: &[u8]) -> Vec<Record> {
    let (mut records, mut at) = (Vec::new(), 12);
    while let Some(header) = file.get(at..at + 21) {
        let end = at + 21 + u32::from_le_bytes(header[1..5].try_into().unwrap()) as usize;
        let time_ns = u64::from_le_bytes(header[5..13].try_into().unwrap());
        let payload = file[at + 21..end].to_vec();
        records.push(Record { kind: header[0], time_ns, payload, bytes: at..end });
        at = end;
    }
    records
}

/// A file of these records, with every checksum right.
fn join(version: u8, records: &[Record]) -> Vec<u8> {
    let mut file = [b"PMCWATCH".as_slice(), &[version, 0, 0, 0]].concat();
    let mut setup_checksum = [0; 4];
    for Record { kind, time_ns, payload, .. } in records {
        let mut payload = payload.clone();
        if *kind == b'I' && version > 1 {
            payload[..4].copy_from_slice(&setup_checksum);
        }
        let [length, sum] = [payload.len() as u32, crc32fast::hash(&payload)].map(u32::to_le_bytes);
        if *kind == b'S' {
            setup_checksum = sum;
        }
        let header = [&[*kind][..], &length, &time_ns.to_le_bytes(), &sum].concat();
        file.extend([&header[..], &crc32fast::hash(&header).to_le_bytes(), &payload].concat());
    }
    file
}

#[test]
fn an_hour_can_be_read_in_any_order() {
    let snapshot =
        |nth: usize| Snapshot { time_ns: (nth as u64 + 1) * 100 * MS, ..Snapshot::default() };
    let setups = [setup(), Setup { serial: 1, ..setup() }].map(Arc::new);
    let run: Run = (0..36_000).map(|nth| (setups[nth / 20_001].clone(), snapshot(nth))).collect();
    let mut recording = open(&record(&run).0).unwrap();
    assert_eq!((recording.len(), recording.span_ns()), (36_000, (100 * MS, 3600 * SECOND)));
    for index in [35_999, 0, 20_001, 20_000, 17, 16, 15, 4096, 4097] {
        assert_eq!(recording.get(index).unwrap(), run[index]);
        assert_eq!(recording.index_at(run[index].1.time_ns - 1).unwrap(), index);
    }
    assert_eq!(recording.index_at(u64::MAX).unwrap(), 35_999);
}

#[test]
fn a_thread_that_stays_is_not_written_again_for_each_that_comes() {
    let interval = |nth: u32| {
        let threads = (0..1000).chain([1000 + nth]).map(|tid| thread(tid, "pool-worker")).collect();
        (Arc::new(setup()), with_threads(second(nth.into(), Vec::new()), threads, &[]))
    };
    let (_, sizes) = record(&(1..=50).map(interval).collect());
    assert!(sizes[49] < 3 * sizes[0], "{sizes:?}");
}

#[test]
fn a_replay_prints_the_codes_and_words_of_the_live_run() {
    let mut setup = setup();
    setup.counters[3].unavailable = Some(Unavailable::TracefsClosed);
    setup.no_topdown = Some(Unavailable::NoPmu);
    setup.notes = vec![Warning::ClockCountsAllModes { event: "a: b".into() }];
    let snapshot = Snapshot { warnings: vec![Warning::CpuOffline(3)], ..second(1, Vec::new()) };
    let (stored_setup, stored) =
        reopened(&vec![(setup.clone().into(), snapshot.clone())]).remove(0);
    for format in [Format::Frames, Format::Table] {
        let options = Options { summary: true, ..options(format) };
        assert_eq!(
            printed(options.clone(), Setup::clone(&stored_setup), std::slice::from_ref(&stored)),
            printed(options, setup.clone(), std::slice::from_ref(&snapshot)),
        );
    }
}

#[test]
fn groups_keep_their_ids_and_topdown_keeps_a_tree_of_its_own() {
    let mut setup = setup();
    Arc::make_mut(&mut setup.groups[1]).id = GroupId(70);
    setup.cores[0].topdown = topdown([0.25, 0.07, 0.32, 0.36]);
    let deep = Node { name: "dram".into(), under: vec!["backend_bound".into()], ..Node::default() };
    setup.cores[0].topdown.as_mut().unwrap().tree.push(deep.into());
    let run = vec![(Arc::new(setup), second(1, vec![reading(Site::Cpu(1), 70, (2, 1), &[3, 4])]))];
    assert_eq!(reopened(&run), run);
}

fn run_with_formula(formula: Expression) -> Run {
    let mut setup = setup();
    setup.metrics[0].formula = formula;
    vec![(Arc::new(setup), second(1, Vec::new()))]
}

#[test]
fn the_longest_and_the_deepest_formula_that_a_user_may_write_survive() {
    let elapsed = Expression::Input(Input::Elapsed);
    let seconds = Expression::apply(Operator::Divide, elapsed, Expression::Number(1e9));
    let longest = vec!["seconds"; MAX_OPERATIONS + 1].join(" / ");
    let deepest = format!("{}seconds", "-".repeat(MAX_NESTING - 1));
    for text in [longest, deepest] {
        let formula = Expression::parse(&text, 0, &mut |_| Ok(seconds.clone())).unwrap();
        let run = run_with_formula(formula);
        assert_eq!(reopened(&run), run);
    }
}

fn any_formula() -> impl Strategy<Value = Expression> {
    use Operator::*;
    let counter = CounterId(4);
    let inputs =
        [Input::Count(counter), Input::Time(counter), Input::Ratio(1), Input::Elapsed, Input::Busy];
    let leaf = prop_oneof![
        prop::num::f64::POSITIVE.prop_map(Expression::Number),
        prop::sample::select(inputs.to_vec()).prop_map(Expression::Input),
    ];
    leaf.prop_recursive(5, 30, 2, |inner| {
        let operators = vec![Add, Subtract, Multiply, Divide, Share, Min, Max, Greater];
        (prop::sample::select(operators), inner.clone(), inner)
            .prop_map(|(operator, left, right)| Expression::apply(operator, left, right))
    })
}

/// Ids repeat, and the list may be in any order.
fn any_threads() -> impl Strategy<Value = Vec<Thread>> {
    use ThreadState::*;
    let state = prop::sample::select(vec![Running, Running, Running, Running, Exited, Left]);
    let thread = (0..8_u32, 0..2_u64, "[aé\n]?", state);
    let thread = thread.prop_map(|(tid, born, name, state)| Thread { tid, born, name, state });
    (prop::collection::vec(thread, 0..10), any::<bool>()).prop_map(|(mut threads, sorted)| {
        if sorted {
            threads.sort_by_key(|thread| thread.tid);
        }
        threads
    })
}

/// Ids and texts repeat, and a process may have no readings.
fn any_processes() -> impl Strategy<Value = PerProcess> {
    use ProcessSource::*;
    let text = || prop::option::of("[/é\n]?");
    let process = (0..4_u32, "[aé\n]?", text(), text(), any::<[bool; 3]>(), any::<(u32, u64)>());
    let source = prop::sample::select(vec![Switches, Timer, Threads]);
    let parts = (prop::collection::vec(process, 0..8), source, prop::option::of(0.0..1.0));
    parts.prop_map(|(entries, source, slowdown)| {
        let mut all = PerProcess { source, slowdown, descriptors: 3, ..PerProcess::default() };
        for (position, entry) in (0..).zip(entries) {
            let (pid, name, user, cgroup, [exited, counted, timed], (count, ran_ns)) = entry;
            let activity = Some(Activity { forced_switches: ran_ns, ..Activity::default() });
            let parts_ns = vec![(TimeUse::Waiting, ran_ns)];
            let time_split = timed.then_some(TimeSplit { parts_ns, window_ns: SECOND, activity });
            let born = ran_ns % 2;
            all.processes.push(Process {
                pid,
                born,
                name,
                user,
                cgroup,
                exited,
                count,
                ran_ns,
                time_split,
            });
            if counted {
                all.readings.extend(work(Site::Slices(position), 1, ran_ns));
            }
        }
        all
    })
}

fn any_snapshot() -> impl Strategy<Value = Snapshot> {
    let parts =
        (prop::option::of(any_threads()), prop::option::of(any_processes()), any::<[u64; 3]>());
    parts.prop_map(|(threads, per_process, [time_ns, enabled_ns, value])| {
        let mut readings = work(Site::Cpu(3), 1, value);
        (readings[1].enabled_ns, readings[1].partial) = (enabled_ns, true);
        let snapshot = Snapshot { time_ns, per_process, ..second(1, readings) };
        let Some(threads) = threads else { return snapshot };
        let own: Vec<_> = (0..threads.len()).map(|row| work(Site::row(row), 1, value)).collect();
        with_threads(snapshot, threads, &own)
    })
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn any_run_comes_back_as_it_was(snapshots in prop::collection::vec(any_snapshot(), 1..8)) {
        let run: Run = snapshots.into_iter().map(|one| (Arc::new(setup()), one)).collect();
        prop_assert_eq!(reopened(&run), run);
    }

    #[test]
    fn a_replay_prints_the_live_frames(live in prop::collection::vec(any_snapshot(), 1..4)) {
        let run: Run = live.iter().map(|one| (Arc::new(setup()), one.clone())).collect();
        let stored: Vec<Snapshot> = reopened(&run).into_iter().map(|(_, one)| one).collect();
        let options = Options { summary: true, ..options(Format::Frames) };
        let frames = |snapshots| printed(options.clone(), setup(), snapshots);
        prop_assert_eq!(frames(&stored), frames(&live));
    }

    #[test]
    fn any_formula_comes_back_as_it_was(formula in any_formula()) {
        let run = run_with_formula(formula);
        prop_assert_eq!(reopened(&run), run);
    }
}
