//! perf's table, its aggregation and repeated runs. The layouts are those that perf 6.1 prints.

use std::sync::Arc;

use pmcwatch::analysis::rows::{CpuSet, Sharing};
use pmcwatch::analysis::setup::{Cpu, Setup, Target};
use pmcwatch::analysis::snapshot::{Site, Snapshot};
use pmcwatch::message::Unavailable;
use pmcwatch::report::stat::{CpuSets, Format, Options, Report, Style};
use proptest::prelude::*;

use crate::scripted::*;

fn as_perf(format: Format, style: Style) -> Options {
    Options { style: Arc::new(Style { as_perf: true, ..style }), ..options(format) }
}

fn csv() -> Format {
    Format::Csv(",".into())
}

fn trimmed(text: &str) -> Vec<&str> {
    text.lines().map(str::trim_end).collect()
}

fn repeated(options: Options, runs: &[Snapshot]) -> String {
    let (mut report, setup) = (Report::new(Options { sums: true, ..options }), Arc::new(setup()));
    for run in runs {
        report.begin_run();
        assert!(report.interval(setup.clone(), run).unwrap().text.is_empty());
        report.end_run(false);
    }
    String::from_utf8(report.summary().unwrap().unwrap().text.into()).unwrap()
}

#[test]
fn the_table_has_perfs_columns_and_rates() {
    let mut readings = work(Site::Task(10), 500, 1500);
    readings[1].running_ns /= 2;
    let text = printed(as_perf(Format::Table, Style::default()), setup(), &[second(1, readings)]);
    let expected = "
 Performance counter stats for process id '10':

            500.00 msec task-clock                       #    0.500 CPUs utilized
             1,500      page-faults                      #    3.000 K/sec
     1,000,000,000      cycles                                                               (50.00%)
     2,000,000,000      instructions                     #    2.00  insn per cycle           (50.00%)
   <not supported>      branches

       1.000000000 seconds time elapsed

";
    assert_eq!(trimmed(&text), trimmed(expected));
}

#[test]
fn a_target_that_slept_is_not_counted_under_perfs_name_only() {
    let asleep = [second(1, Vec::new())];
    let perf = printed(as_perf(csv(), Style::default()), setup(), &asleep);
    assert_eq!(perf.lines().next(), Some("<not counted>,msec,task-clock,0,100.00,,"));
    assert!(printed(options(csv()), setup(), &asleep).starts_with("0.00,msec,task-clock,0,"));
}

#[test]
fn repeated_runs_have_the_mean_and_its_standard_error() {
    let runs = [90, 110].map(|faults| second(1, work(Site::Task(10), 100, faults)));
    let text = repeated(options(csv()), &runs);
    assert!(text.contains("\n100,,page-faults,10.00%,100000000,100.00,"), "{text}");
    assert_eq!(objects(&repeated(options(Format::Json), &runs))[1]["variance"], 10.0);
    let table = repeated(as_perf(Format::Table, Style::default()), &runs);
    assert!(table.contains("'10' (2 runs):") && table.contains("  ( +- 10.00% )\n"), "{table}");
    insta::assert_snapshot!(repeated(options(Format::Table), &runs));
}

#[test]
fn a_run_without_a_count_makes_the_mean_an_estimate() {
    let mut starved = work(Site::Task(10), 100, 1);
    (starved[1].running_ns, starved[1].values) = (0, vec![0, 0]);
    let runs = [second(1, work(Site::Task(10), 100, 1)), second(1, starved)];
    let cycles = &objects(&repeated(options(Format::Frames), &runs))[0]["counters"][2];
    assert_eq!((&cycles["state"], &cycles["value"]), (&"scaled".into(), &1e8.into()));
}

#[test]
fn sets_of_cpus_come_one_after_another_with_their_size() {
    let cpus = (0..3).map(|id| Cpu { id, core: id, socket: id / 2, online: true }).collect();
    let mut setup = Setup { target: Target::System, cpus, ..setup() };
    setup.counters[1].per_core = true;
    let readings = (0..3).flat_map(|cpu| work(Site::Cpu(cpu), 1000, 1 << cpu)).collect();
    let snapshots = [second(1, readings)];
    let set = |name: &str, cpus: &[u32]| CpuSet { name: name.into(), cpus: cpus.into() };
    let faults = |sharing, only_per_core_events| {
        let sets = vec![set("A", &[0, 1]), set("B", &[2])];
        let cpu_sets = Some(CpuSets { sharing, sets, only_per_core_events });
        let options = as_perf(csv(), Style { cpu_sets, ..Style::default() });
        let options = Options { per_cpu: only_per_core_events, ..options };
        let text = printed(options, setup.clone(), &snapshots);
        let lines = text.lines().enumerate();
        let found = lines.filter_map(|(at, line)| Some((at, line.split_once(",,page-faults")?.0)));
        found.map(|(at, start)| format!("{at}: {start}")).collect::<Vec<_>>()
    };
    assert_eq!(faults(Sharing::Socket, false), ["1: A,2,3", "6: B,1,4"]);
    assert_eq!(faults(Sharing::Core, true), ["3: A,3", "4: B,4"]);
}

#[test]
fn metric_only_names_its_columns_once() {
    let style = Style { metric_only: true, ..Style::default() };
    let snapshots = [second(1, work(Site::Task(10), 100, 1)), second(2, Vec::new())];
    let print = |format| {
        printed(Options { intervals: true, ..as_perf(format, style.clone()) }, setup(), &snapshots)
    };
    assert_eq!(print(csv()), "time,insn per cycle,\n1.000000000,2.00,\n2.000000000,,\n");
    assert_eq!(objects(&print(Format::Json))[0]["insn per cycle"], "2.00");
}

#[test]
fn the_table_says_once_that_there_is_no_pmu() {
    let mut setup = Setup { no_topdown: Some(Unavailable::NoPmu), ..setup() };
    for counter in &mut setup.counters[2..] {
        counter.unavailable = Some(Unavailable::NoPmu);
    }
    let text = printed(options(Format::Table), setup, &[second(1, Vec::new())]);
    assert_eq!(text.matches("no hardware counters").count(), 1, "{text}");
    assert!(text.contains("not counted: cycles, instructions, branches\n"), "{text}");
}

proptest! {
    #![proptest_config(crate::seeded(128))]

    #[test]
    fn outside_names_stay_text(thread_name in "(?s).{1,15}", cgroup in "(?s).{1,15}") {
        let whole = second(1, work(Site::Task(10), 100, 1));
        let rows = [work(Site::row(0), 100, 1)];
        let snapshots = [with_threads(whole, vec![thread(10, &thread_name)], &rows)];
        let print = |format| {
            let style = Style { cgroup: Some(cgroup.clone()), ..Style::default() };
            printed(Options { per_thread: true, ..as_perf(format, style) }, setup(), &snapshots)
        };
        prop_assert!(!print(Format::Table).contains(|c: char| c.is_control() && c != '\n'));
        prop_assert_eq!(&objects(&print(Format::Json))[0]["cgroup"], &cgroup);
        let text = print(csv());
        let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
        let widths: Vec<usize> = reader.records().map(|record| record.unwrap().len()).collect();
        prop_assert_eq!(widths, [9; 5]);
    }
}
