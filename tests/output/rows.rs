use std::sync::Arc;

use pmcwatch::analysis::figures::State;
use pmcwatch::analysis::frame::Frame;
use pmcwatch::analysis::ids::CounterId;
use pmcwatch::analysis::rows::{self, Key, Level, MAX_EXITED, Row, RowTotals};
use pmcwatch::analysis::setup::{CoreType, Counter, Cpu, Group, Setup, Target};
use pmcwatch::analysis::snapshot::{Site, Snapshot, Thread, ThreadState};
use pmcwatch::events::Domain;

use crate::scripted::*;

const FAULTS: usize = 1;
const CYCLES: usize = 2;
const ENERGY: usize = 5;

fn values(rows: &[Row], counter: usize) -> Vec<Option<f64>> {
    rows.iter().map(|row| row.figures.counts[counter].value).collect()
}

fn shares(rows: &[Row]) -> Vec<f64> {
    rows.iter().map(|row| (row.cpu_share.unwrap().value * 100.0).round()).collect()
}

fn frame(setup: &Setup, snapshot: &Snapshot) -> Frame {
    Frame::new(Arc::new(setup.clone()), snapshot)
}

fn totals(setup: &Setup, snapshots: impl IntoIterator<Item = Snapshot>) -> RowTotals {
    let mut totals = RowTotals::default();
    for snapshot in snapshots {
        totals.add(&frame(setup, &snapshot), &snapshot);
    }
    totals
}

fn exited(thread: Thread) -> Thread {
    Thread { state: ThreadState::Exited, ..thread }
}

fn with_energy(mut setup: Setup) -> Setup {
    setup.counters.push(Counter { name: "energy".into(), ..Counter::default() });
    setup.add_group(Group::new("power", Domain::Uncore, vec![CounterId(ENERGY)]));
    Setup { requested: 6, ..setup }
}

#[test]
fn other_holds_what_no_row_caught() {
    let mut whole = work(Site::Task(10), 1000, 100);
    whole.push(reading(Site::Cpu(0), 2, (1000, 1000), &[55]));
    let threads = vec![thread(10, "main"), thread(11, "busy"), thread(12, "asleep")];
    let own = [work(Site::Row(0), 100, 30), work(Site::Row(1), 600, 45)];
    let (setup, snapshot) = (with_energy(setup()), with_threads(second(1, whole), threads, &own));
    let rows = rows::threads(&frame(&setup, &snapshot), &snapshot);
    assert_eq!(values(&rows, FAULTS), [30.0, 45.0, 0.0, 25.0].map(Some));
    assert_eq!(shares(&rows), [10.0, 60.0, 0.0, 30.0]);
    let ipcs: Vec<_> = rows.iter().map(|row| row.ipc(&setup).map(|ipc| ipc.value)).collect();
    assert_eq!(ipcs, [Some(2.0), Some(2.0), None, Some(2.0)]);
    assert_eq!(values(&rows, ENERGY), [None, None, None, Some(55.0)], "no thread has a package");
    assert!(rows[0].figures.counts[ENERGY].reason(&setup.counters[ENERGY]).is_some());
}

#[test]
fn rows_that_are_ahead_of_the_total_leave_an_estimate_of_zero() {
    let whole = second(1, work(Site::Task(10), 100, 10));
    let snapshot = with_threads(whole, vec![thread(10, "main")], &[work(Site::Row(0), 100, 11)]);
    let other = rows::threads(&frame(&setup(), &snapshot), &snapshot).pop().unwrap();
    let count = other.figures.counts[FAULTS];
    assert_eq!((other.key, count.value, count.state), (Key::Other, Some(0.0), State::Scaled));
}

#[test]
fn an_exited_thread_keeps_its_totals_even_when_its_id_returns() {
    let one = |nth, thread: Thread, faults| {
        let whole = second(nth, work(Site::Task(10), 400, faults + 1));
        with_threads(whole, vec![thread], &[work(Site::Row(0), 300, faults)])
    };
    let heir = Thread { born: 9, ..thread(11, "heir") };
    let snapshots = [
        one(1, thread(11, "unnamed"), 10),
        one(2, exited(thread(11, "first")), 20),
        one(3, heir, 5),
    ];
    let rows = totals(&setup(), snapshots).threads();
    let names: Vec<_> = rows.iter().map(|row| (&*row.name, row.ended)).collect();
    assert_eq!(names, [("first", true), ("heir", false), ("other", false)]);
    assert_eq!(values(&rows, FAULTS), [30.0, 5.0, 3.0].map(Some));
    assert_eq!(shares(&rows), [20.0, 10.0, 10.0]);
}

#[test]
fn churn_leaves_a_bounded_table_that_still_adds_up() {
    let snapshots = (1..=6).map(|nth| {
        let tids = nth * 1000..nth * 1000 + 500;
        let threads = tids.clone().map(|tid| exited(thread(tid, "brief"))).collect();
        let own: Vec<_> = tids
            .map(|tid| work(Site::Row(tid % 1000), if tid == 1007 { 9 } else { 1 }, 2))
            .collect();
        with_threads(second(nth.into(), work(Site::Task(10), 600, 1000)), threads, &own)
    });
    let rows = totals(&setup(), snapshots).threads();
    assert_eq!(rows.len(), MAX_EXITED + 1);
    assert_eq!(values(&rows, FAULTS).into_iter().sum::<Option<f64>>(), Some(6000.0));
    assert_eq!(rows[0].key, Key::Thread { tid: 1007, born: 0 }, "the busiest stays");
}

#[test]
fn one_long_interval_has_no_more_exited_rows_than_a_run_of_many() {
    let mut threads: Vec<_> = (0..1500).map(|tid| exited(thread(tid, "brief"))).collect();
    threads.push(thread(1500, "asleep"));
    let own: Vec<_> = (0..1500).map(|row| work(Site::Row(row), (1500 - row).into(), 2)).collect();
    let snapshot = with_threads(second(1, work(Site::Task(10), 2_000_000, 3000)), threads, &own);
    let rows = rows::threads(&frame(&setup(), &snapshot), &snapshot);
    let kept = (0..1000).chain([1500]).map(|tid| Key::Thread { tid, born: 0 });
    assert!(rows.iter().map(|row| row.key).eq(kept.chain([Key::Other])));
    assert_eq!(values(&rows, FAULTS).last(), Some(&Some(500.0 * 2.0)));
}

#[test]
fn two_threads_with_one_id_in_one_interval_keep_their_own_counts() {
    let threads = vec![exited(thread(11, "first")), Thread { born: 1, ..thread(11, "second") }];
    for (own, faults) in [
        (vec![work(Site::Row(0), 1, 7), work(Site::Row(1), 1, 30)], [7.0, 30.0, 3.0]),
        (vec![work(Site::Row(1), 1, 30)], [0.0, 30.0, 10.0]),
    ] {
        let snapshot = with_threads(second(1, work(Site::Task(10), 2, 40)), threads.clone(), &own);
        let rows = rows::threads(&frame(&setup(), &snapshot), &snapshot);
        assert_eq!(values(&rows, FAULTS), faults.map(Some));
        assert_eq!(totals(&setup(), [snapshot]).threads(), rows);
    }
}

/// CPUs 0 and 1 are a big core, CPU 4 is a small one, and CPU 5, on a second socket, is offline.
fn hybrid() -> (Setup, Snapshot) {
    let cpu = |id, core, socket| Cpu { id, core, socket, online: id != 5 };
    let kind = |pmu: &str, cpus: &[u32]| CoreType {
        pmu: pmu.into(),
        name: pmu.into(),
        cpus: cpus.into(),
        ..CoreType::default()
    };
    let setup = Setup {
        target: Target::System,
        cpus: vec![cpu(0, 0, 0), cpu(1, 0, 0), cpu(4, 1, 0), cpu(5, 0, 1)],
        cores: vec![kind("cpu", &[0, 1]), kind("cpu_atom", &[4, 5])],
        ..with_energy(setup())
    };
    let mut readings = [work(Site::Cpu(0), 1000, 1), work(Site::Cpu(1), 1000, 20)].concat();
    readings.push(reading(Site::Cpu(4), 0, (1000, 1000), &[SECOND, 300]));
    readings.push(reading(Site::Cpu(0), 2, (1000, 1000), &[55]));
    let busy_ns = vec![(0, 100 * MS), (1, 500 * MS), (4, 0)];
    (setup, Snapshot { busy_ns, ..second(1, readings) })
}

#[test]
fn a_cpu_has_no_figure_for_what_it_does_not_count() {
    let (setup, snapshot) = hybrid();
    let rows = rows::cpus(&frame(&setup, &snapshot), &snapshot, Level::Cpu);
    assert_eq!(values(&rows, FAULTS), [Some(1.0), Some(20.0), Some(300.0), None]);
    assert_eq!(values(&rows, CYCLES), [Some(1e9), Some(1e9), None, None]);
    assert_eq!(values(&rows, ENERGY), [Some(55.0), None, None, None]);
    assert_eq!(shares(&rows[..3]), [10.0, 50.0, 0.0], "an idle CPU's clock is not work");
    assert_eq!((&*rows[3].name, rows[3].ended, rows[3].cpu_share), ("CPU5", true, None));
}

#[test]
fn cpus_are_summed_by_core_socket_and_type() {
    let (setup, snapshot) = hybrid();
    let totals = totals(&setup, [snapshot.clone(), snapshot.clone()]);
    for (level, faults) in [
        (Level::Core, vec![Some(21.0), Some(300.0), None]),
        (Level::Socket, vec![Some(321.0), None]),
        (Level::CoreType, vec![Some(21.0), Some(300.0)]),
    ] {
        let rows = rows::cpus(&frame(&setup, &snapshot), &snapshot, level);
        assert_eq!((values(&rows, FAULTS), shares(&rows[..1])), (faults.clone(), vec![60.0]));
        let doubled: Vec<_> = faults.iter().map(|value| value.map(|value| 2.0 * value)).collect();
        assert_eq!(values(&totals.cpus(level), FAULTS), doubled);
    }
}

#[test]
fn a_cpu_that_never_got_a_counter_does_not_count_as_zero_in_its_core() {
    let (setup, mut snapshot) = hybrid();
    snapshot.readings[3] = reading(Site::Cpu(1), 1, (1000, 0), &[0, 0]);
    let totals = totals(&setup, [snapshot.clone(), snapshot]);
    assert_eq!(values(&totals.cpus(Level::Cpu), CYCLES)[..2], [Some(2e9), None]);
    let core = totals.cpus(Level::Core)[0].figures.counts[CYCLES];
    assert_eq!((core.value, core.state), (Some(4e9), State::Scaled));
}

#[test]
fn a_breakdown_of_whole_cores_is_not_given_for_half_of_one() {
    let (mut setup, snapshot) = hybrid();
    setup.cores[0].topdown = topdown([0.25, 0.07, 0.32, 0.36]);
    setup.cores[0].topdown.as_mut().unwrap().whole_cores = true;
    let bottleneck = |level| {
        let rows = rows::cpus(&frame(&setup, &snapshot), &snapshot, level);
        rows[0].figures.bottleneck(&setup).map(|node| node.name.clone())
    };
    assert_eq!(
        (bottleneck(Level::Cpu), bottleneck(Level::Core)),
        (None, Some("backend_bound".into()))
    );
}
