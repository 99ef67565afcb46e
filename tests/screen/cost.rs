//! What the Cost view and the two commands show for scripted results.

use insta::assert_snapshot;
use pmcwatch::message::{NoUserSpaceRead, NotMeasured};
use pmcwatch::probes::cost::{self, Method};
use pmcwatch::probes::overhead::{self, Mode, Run, Workload};
use pmcwatch::report;
use pmcwatch::tui::order::Reply;

use crate::rig::Rig;
use crate::script::with_pmu;

/// Samples from 97% to 109% of a median, on a timer of 1 ns.
pub fn reads() -> cost::Report {
    const PERCENTAGES: [u64; 11] = [97, 98, 99, 99, 100, 100, 100, 101, 102, 104, 109];
    let mut report = cost::Report::blank(vec![1, 2, 4]);
    for row in &mut report.rows {
        let events = row.events as u64;
        let median = match (row.method, row.cold) {
            (Method::Read, cold) => 100 * events + 30 * u64::from(cold),
            (Method::GroupRead, cold) => 100 + 20 * events + 30 * u64::from(cold),
            (Method::Rdpmc, false) => 5 * events,
            (Method::Rdpmc, true) => 120 * events,
            (Method::NullCall, _) => 50,
            (Method::Timer, _) => 8,
            _ => 2_000 * events,
        };
        for percent in PERCENTAGES {
            row.ticks.record(median * percent / 100);
        }
        row.page_faults = events * PERCENTAGES.len() as u64;
    }
    let events = ["cycles", "instructions", "branches", "branch-misses"].map(String::from).into();
    cost::Report {
        cpu: 3,
        timer: "TSC",
        ns_per_tick: 1.0,
        events,
        hardware: true,
        rounds: 11,
        progress: 1.0,
        ..report
    }
}

/// Runs of 20 ms and 10,000 switches, give or take 2%.
pub fn slowdowns(rounds: u32) -> overhead::Report {
    let mut report = overhead::Report::blank(&Workload::BUILT_IN, &Mode::ALL);
    let run = |percent: u64| Run {
        wall_ns: percent * 200_000,
        cpu_ns: percent * 200_000,
        switches: 10_000,
    };
    for row in &mut report.rows {
        let percent = match (row.workload, row.mode) {
            (Workload::Pipe, Mode::Launch) => 116,
            (Workload::Pipe, Mode::Attach) => 152,
            _ => 100,
        };
        for round in 0..u64::from(rounds) {
            row.add(run(100), run(percent - 2 + round % 5));
        }
    }
    overhead::Report {
        events: vec!["task-clock".into()],
        rounds,
        progress: f64::from(rounds) / 20.0,
        ..report
    }
}

/// The first look has begun, and has no figures yet.
fn opening() -> Rig {
    let mut rig = Rig::running(with_pmu(1, &["cpu"]));
    rig.press("4");
    rig
}

/// After the first look, and the interval that it disturbed.
fn idle() -> Rig {
    let mut rig = opening();
    rig.answer("QuickReads", Reply::Reads(reads().into())).answer("QuickReads", Reply::Done).run(2);
    rig
}

fn measured() -> Rig {
    let mut rig = idle();
    rig.press("b").answer("Reads", Reply::Reads(reads().into())).answer("Reads", Reply::Done);
    rig.answer("Overhead", Reply::Overhead(slowdowns(20).into())).answer("Overhead", Reply::Done);
    rig
}

#[test]
fn snapshots() {
    assert_snapshot!("idle_80x24", idle().picture(80, 24));
    let mut rig = measured();
    assert_snapshot!("reads_120x36", rig.picture(120, 36));
    assert_snapshot!("reads_80x24", rig.picture(80, 24));
    assert_snapshot!("reads_200x55", rig.picture(200, 55));
    rig.press("End kkkkkkkkk");
    assert_snapshot!("overhead_120x36", rig.picture(120, 36));
    assert_snapshot!("overhead_80x24", rig.picture(80, 24));
}

/// Scripts rely on these keys: a version may only gain new ones.
#[test]
fn the_commands_print_the_same_results() {
    fn printed(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> String {
        let mut out = Vec::new();
        write(&mut out).unwrap();
        String::from_utf8(out).unwrap()
    }
    let (mut reads, mut slowdowns) = (reads(), slowdowns(20));
    assert_snapshot!("cost_text", printed(|out| report::cost::write_text(out, &reads, false)));
    assert_snapshot!("overhead_text", printed(|out| report::overhead::write_text(out, &slowdowns)));
    reads.rows.retain(|row| {
        row.method == Method::Timer || (row.method, row.events) == (Method::Rdpmc, 1)
    });
    slowdowns.rows.truncate(2);
    assert_snapshot!("cost_json_1", printed(|out| report::cost::write_json(out, &reads)));
    assert_snapshot!(
        "overhead_json_1",
        printed(|out| report::overhead::write_json(out, &slowdowns))
    );
}

#[test]
fn the_figures_are_those_of_the_samples() {
    let mut rig = measured();
    rig.shows("self-measured").shows("of the group 140ns").shows("no system call 10ns");
    rig.shows("first read 240ns").shows("14.0×").shows("240ns, with 2").shows("open 4.01µs");
    rig.press("n").shows("4 events").shows("of the group 180ns").press("n").shows("1 event ");
    rig.shows("attached 1.52× 1.50–1.54").shows("none (control) 1.00× 0.98–1.02 within noise");
    rig.press("End kkkkkkkkk").shows("+1040ns for each context switch");
    rig.shows("slows pipe by 52% (attached), or 1.04µs").shows("hackbench and compute is lost");
}

#[test]
fn the_smallest_screen_hides_no_row_even_under_a_warning() {
    let picture = measured().run(1).picture(80, 24);
    for words in ["benchmark of", "each event", "empty system call", "reset", "1.52×", "compute  "]
    {
        assert!(picture.contains(words), "no {words:?} in\n{picture}");
    }
}

#[test]
fn the_view_takes_one_first_look_and_marks_its_interval() {
    let mut rig = opening();
    assert_eq!(rig.orders(), "[Benchmark(QuickReads)]");
    rig.answer("QuickReads", Reply::Reads(reads().into())).answer("QuickReads", Reply::Done);
    rig.shows("a first look").run(1).shows("A benchmark of the Cost view ran");
    assert_eq!(rig.press("1 4").run(1).lacks("benchmark of").orders(), "[]");
}

#[test]
fn a_key_during_the_first_look_is_obeyed_after_it() {
    let mut rig = opening();
    assert_eq!(rig.press("o").orders(), "[Benchmark(QuickReads)]");
    assert_eq!(rig.answer("QuickReads", Reply::Done).orders(), "[Benchmark(Overhead)]");
}

#[test]
fn nothing_runs_unasked_during_a_recording() {
    let mut rig = Rig::running(with_pmu(1, &["cpu"]));
    rig.app.state.live_mut().unwrap().recording = true;
    assert_eq!(rig.press("4").shows("press c").orders(), "[]");
}

#[test]
fn too_few_rounds_give_no_slowdown() {
    let mut rig = idle();
    rig.press("o").answer("Overhead", Reply::Overhead(slowdowns(5).into())).shows("running 25%");
    rig.answer("Overhead", Reply::Done);
    rig.shows("attached 5 of 8 rounds").shows("stopped at 25%").lacks("1.52×");
}

#[test]
fn a_refusal_shows_its_cause_and_its_remedy() {
    let (mut rig, mut report) = (idle(), reads());
    for row in report.rows.iter_mut().filter(|row| row.method == Method::Rdpmc) {
        *row = cost::Row::new(row.method, row.events, row.cold);
        row.reason = Some(NotMeasured::UserSpace(NoUserSpaceRead::ArmSwitchedOff));
    }
    rig.press("b").answer("Reads", Reply::Reads(report.into())).answer("Reads", Reply::Done);
    rig.refuse("Overhead", "counting is forbidden").press("Down Down");
    rig.shows("no system call switched off").lacks("sudo sysctl").shows("Counting is forbidden.");
    rig.press("Down").shows("Switched off: run `sudo sysctl");
}

#[test]
fn intervals_with_a_benchmark_are_marked_and_later_ones_leave_it_out() {
    let mut rig = idle();
    rig.lacks("benchmark of").press("c").run(1).shows("A benchmark of the Cost view ran");
    rig.answer("Reads", Reply::Done);
    rig.second(|sample| sample.own_cpu_ns = 900_000_000).shows("A benchmark of the Cost view ran");
    rig.second(|sample| sample.own_cpu_ns = 2_000_000).lacks("benchmark of").shows("0.2% CPU");
}

#[test]
fn every_row_draws_and_explains_itself_at_any_size() {
    for (mut rig, last) in [(opening(), "empty system call"), (measured(), "system-wide")] {
        rig.press("Home");
        for _ in 0..20 {
            for (width, height) in [(0, 0), (1, 9), (9, 5), (40, 12), (79, 23), (100, 60)] {
                rig.buffer(width, height);
            }
            rig.press("Enter").shows("shuffled").press("Esc Down");
        }
        assert!(rig.picture(120, 36).lines().any(|row| row.starts_with('▶') && row.contains(last)));
    }
}

#[test]
fn benchmarks_are_ordered_in_turn_and_a_stop_cancels_the_next() {
    let mut rig = idle();
    assert_eq!(rig.press("b").orders(), "[Benchmark(Reads)]");
    assert_eq!(rig.refuse("Reads", "no counter").shows("failed").orders(), "[Benchmark(Overhead)]");
    rig.answer("Overhead", Reply::Done);
    assert_eq!(rig.press("b b").orders(), "[Benchmark(Reads), StopBenchmark]");
    assert_eq!(rig.answer("Reads", Reply::Done).lacks("waiting").orders(), "[]");
}
