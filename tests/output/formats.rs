use pmcwatch::analysis::ids::CounterId;
use pmcwatch::analysis::setup::{Counter, Group, Setup};
use pmcwatch::analysis::snapshot::{Site, Snapshot, Thread, ThreadState};
use pmcwatch::events::Domain;
use pmcwatch::message::{Unavailable, Warning, Wording};
use pmcwatch::report::stat::{Format, Options, Report};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::scripted::*;

const TASK: Site = Site::Task(10);

fn csv() -> Options {
    options(Format::Csv(",".into()))
}

/// Half a second on a CPU, with the hardware group counting for `running_ms` of it.
fn multiplexed(running_ms: u64) -> Snapshot {
    let hardware = reading(TASK, 1, (500, running_ms), &[running_ms * MS, 3 * running_ms * MS]);
    second(2, vec![reading(TASK, 0, (500, 500), &[500 * MS, 14_990]), hardware])
}

#[test]
fn csv_has_perfs_fields_and_rates_per_second_of_wall_time() {
    let text = printed(Options { intervals: true, ..csv() }, setup(), &[multiplexed(250)]);
    let expected = "\
2.000000000,500.00,msec,task-clock,500000000,100.00,,
2.000000000,14990,,page-faults,500000000,100.00,14.990,K/sec
2.000000000,500000000,,cycles,250000000,50.00,500.000,M/sec
2.000000000,1500000000,,instructions,250000000,50.00,3.00,insn per cycle
2.000000000,<not supported>,,branches,0,100.00,,
";
    assert_eq!(text, expected);
}

#[test]
fn only_the_table_sorts_a_wildcards_rows_and_folds_its_zeros() {
    let counter = |name: &str| Counter {
        name: name.into(),
        wildcard: name.starts_with("s:").then(|| "s:*".into()),
        ..Counter::default()
    };
    let counters = ["idle", "s:a", "s:b", "s:c", "s:d", "busy"].map(counter).into();
    let mut setup = Setup { counters, requested: 6, ..Setup::default() };
    setup.add_group(Group::new("software", Domain::Software, (0..6).map(CounterId).collect()));
    let run = [second(1, vec![reading(TASK, 0, (500, 500), &[0, 0, 7, 0, 30, 900])])];
    let table = printed(options(Format::Table), setup.clone(), &run);
    let rows = table.lines().skip_while(|line| !line.contains("EVENT")).skip(1).take(5);
    let names: Vec<&str> = rows.map(|row| row.trim().split("  ").next().unwrap()).collect();
    assert_eq!(names, ["idle", "s:d", "s:b", "2 more of s:*", "busy"]);
    let lines = printed(csv(), setup, &run);
    let names: Vec<&str> = lines.lines().map(|line| line.split(',').nth(2).unwrap()).collect();
    assert_eq!(names, ["idle", "s:a", "s:b", "s:c", "s:d", "busy"]);
}

#[test]
fn json_has_perfs_keys_and_types() {
    let options = Options { intervals: true, ..options(Format::Json) };
    let text = printed(options, setup(), &[multiplexed(250)]);
    let lines: Vec<&str> = text.lines().collect();
    assert_eq!(
        lines[0],
        concat!(
            r#"{"interval" : 2.000000000, "counter-value" : "500.000000", "unit" : "msec", "#,
            r#""event" : "task-clock", "event-runtime" : 500000000, "pcnt-running" : 100.00, "#,
            r#""metric-value" : 0.000000, "metric-unit" : "(null)"}"#,
        )
    );
    assert_eq!(
        lines[4],
        concat!(
            r#"{"interval" : 2.000000000, "counter-value" : "<not supported>", "unit" : "", "#,
            r#""event" : "branches", "event-runtime" : 0, "pcnt-running" : 100.00, "#,
            r#""metric-value" : 0.000000, "metric-unit" : ""}"#,
        )
    );
    assert_eq!(objects(&text)[3]["metric-value"], 3.0);
}

#[test]
fn a_frame_has_the_documented_keys() {
    let mut setup = setup();
    setup.cores[0].topdown = topdown([0.25, 0.07, 0.32, 0.36]);
    let frame = &objects(&printed(options(Format::Frames), setup, &[multiplexed(250)]))[0];
    assert_eq!(json!([frame["version"], frame["time"], frame["interval"]]), json!([1, 2.0, 1.0]));
    assert_eq!(
        frame["counters"][2],
        json!({"event": "cycles", "state": "scaled", "value": 5e8, "raw": 250 * MS, "counted": 0.5})
    );
    assert_eq!(frame["counters"][0]["value"], 5e8, "clocks count nanoseconds");
    assert_eq!(frame["counters"][4]["value"], Value::Null);
    assert_eq!(frame["counters"][4]["reason"], "not on this CPU: its driver refused it");
    assert_eq!(frame["counters"][4]["reason_code"], "not_on_this_cpu");
    assert_eq!((&frame["metrics"], &frame["estimates"]), (&json!({"ipc": 3.0}), &json!(["ipc"])));
    assert_eq!(
        frame["topdown"][0]["shares"],
        json!({
            "retiring": 0.25, "bad_speculation": 0.07, "frontend_bound": 0.32, "backend_bound": 0.36
        })
    );
    let cost = ["reads", "median_ns", "total_ns"].map(|key| frame["read_cost"][key].as_u64());
    assert_eq!(cost, [Some(3), Some(200), Some(550)]);
    assert_eq!((frame.get("threads"), &frame["warnings"]), (None, &json!([])));
}

#[test]
fn a_starved_event_has_no_number_and_an_idle_one_has_zero() {
    let snapshots = [multiplexed(0), second(3, Vec::new())];
    let text = printed(csv(), setup(), &snapshots);
    let lines: Vec<&str> = text.lines().collect();
    assert_eq!(lines[3], "<not counted>,,instructions,0,0.00,,");
    assert_eq!(lines[8], "0,,instructions,0,100.00,,");
    let frames = objects(&printed(options(Format::Frames), setup(), &snapshots));
    let state = |frame: &Value| ["state", "value"].map(|key| frame["counters"][3][key].clone());
    assert_eq!(state(&frames[0]), [json!("starved"), Value::Null]);
    assert_eq!(state(&frames[1]), [json!("idle"), json!(0.0)]);
    assert_eq!(frames[0]["metrics"], json!({}));
    let table = printed(options(Format::Table), setup(), &snapshots[..1]);
    assert!(table.contains("instructions  starved\n") && !table.contains("IPC"), "{table}");
}

#[test]
fn an_estimate_never_passes_for_exact() {
    let mut snapshot = multiplexed(500);
    snapshot.readings[1].running_ns -= 1;
    let snapshots = [snapshot];
    assert!(printed(csv(), setup(), &snapshots).contains(",cycles,499999999,99.99,"));
    assert!(printed(options(Format::Table), setup(), &snapshots).contains("~500,000,001"));
}

#[test]
fn an_estimate_beside_counted_100_says_why_it_is_one() {
    let line = |setup: Setup, snapshot: Snapshot, event: &str| {
        let table = printed(options(Format::Table), setup, &[snapshot]);
        let line = table.lines().find(|line| line.trim_start().starts_with(event)).unwrap();
        line.split_once("100%").expect(line).1.trim().to_owned()
    };
    let mut reopened = multiplexed(500);
    reopened.readings[1].partial = true;
    assert_eq!(line(setup(), reopened.clone(), "page-faults"), "");
    assert_eq!(
        line(setup(), reopened, "cycles"),
        "estimate: its counter opened late or missed a read"
    );

    let mut twice = setup();
    twice.add_group(Group::new("cpu", Domain::Core, vec![CounterId(2)]));
    let mut turns = multiplexed(250);
    turns.readings.push(reading(TASK, 2, (500, 250), &[250 * MS]));
    assert_eq!(line(twice, turns, "cycles"), "estimate: joined from groups that took turns");

    let mut beside_exact = setup();
    beside_exact.metrics[0].row = Some(CounterId(1));
    assert_eq!(
        line(beside_exact, multiplexed(250), "page-faults"),
        "~3.00 IPC (from a scaled count)"
    );
}

#[test]
fn each_warning_and_reason_has_its_code() {
    let mut setup = setup();
    setup.notes = vec![Warning::ClockCountsAllModes { event: "task-clock:u".into() }];
    setup.no_topdown = Some(Unavailable::TopdownOff);
    setup.cores[0].topdown = topdown([0.9, 0.01, 0.4, 0.5]);
    let snapshot = Snapshot { warnings: vec![Warning::CpuOffline(3)], ..multiplexed(0) };
    let frame = &objects(&printed(options(Format::Frames), setup, &[snapshot]))[0];
    let codes = ["clock_counts_all_modes", "cpu_offline", "impossible_topdown"];
    assert_eq!(frame["warning_codes"], json!(codes));
    assert_eq!(frame["warnings"][1], "CPU 3 went offline");
    assert_eq!(frame["no_topdown_code"], "topdown_off");
    assert_eq!(frame["topdown"][0]["reason_code"], "impossible_sum");
    assert_eq!(frame["counters"][2]["reason_code"], "starved");
}

#[test]
fn topdown_is_flagged_when_impossible_and_never_clamped() {
    let print = |format: Options, shares| {
        let mut setup = setup();
        setup.cores[0].topdown = topdown(shares);
        printed(Options { on_stderr: true, ..format }, setup, &[multiplexed(500)])
    };
    let (sound, impossible) = ([0.25, 0.07, 0.32, 0.36], [0.9, 0.01, 0.4, 0.5]);
    assert!(print(csv(), sound).ends_with("\n,,,,100.00,36.0,% tma_backend_bound\n"));
    assert!(print(options(Format::Table), sound).contains("36.0%  <- bottleneck"));
    let text = print(csv(), impossible);
    assert!(!text.contains("tma_") && text.contains("\n# ") && text.contains("181%"), "{text}");
    assert!(print(options(Format::Table), impossible).contains("90.0%  invalid"));
    let entry = &objects(&print(options(Format::Frames), impossible))[0]["topdown"][0];
    assert_eq!((&entry["valid"], &entry["shares"]["retiring"]), (&json!(false), &json!(0.9)));
}

#[test]
fn a_warning_is_given_once_and_leaves_perfs_formats_whole() {
    let snapshot = Snapshot {
        warnings: vec![Warning::Recorded(Wording::brief("race", "a race, \"lost\""))],
        ..multiplexed(500)
    };
    let mut report = Report::new(csv());
    let mut warnings = || report.interval(setup().into(), &snapshot).unwrap().warnings;
    assert_eq!(warnings(), ["not on this CPU: its driver refused it", "a race, \"lost\""]);
    assert!(warnings().is_empty());
    let shared = Options { on_stderr: true, ..options(Format::Json) };
    let lines = objects(&printed(shared, setup(), &[snapshot]));
    assert_eq!((lines.len(), &lines[4]["warnings"]), (5, &json!(["a race, \"lost\""])));
}

#[test]
fn the_summary_adds_up_the_intervals() {
    let snapshots = [second(1, work(TASK, 100, 7)), second(2, work(TASK, 300, 13))];
    let text = printed(Options { intervals: true, summary: true, ..csv() }, setup(), &snapshots);
    assert!(text.contains("\nsummary,20,,page-faults,400000000,100.00,10.000,/sec\n"), "{text}");
}

#[test]
fn the_table_shows_every_part() {
    let mut setup = setup();
    setup.cores[0].topdown = topdown([0.25, 0.07, 0.32, 0.36]);
    let threads = vec![thread(10, "main"), thread(11, "worker")];
    let snapshot = with_threads(multiplexed(250), threads, &[work(Site::Row(1), 400, 14_000)]);
    insta::assert_snapshot!(printed(options(Format::Table), setup, &[snapshot]));
}

#[test]
fn a_thread_that_left_the_cgroup_is_not_said_to_have_exited() {
    let states = [ThreadState::Running, ThreadState::Exited, ThreadState::Left];
    let threads = (1..).zip(states).map(|(tid, state)| Thread { state, ..thread(tid, "job") });
    let snapshots = [with_threads(multiplexed(500), threads.collect(), &[])];
    let print = |format| printed(Options { summary: true, ..options(format) }, setup(), &snapshots);
    for frame in objects(&print(Format::Frames)) {
        let flags = |row: usize| ["exited", "left"].map(|key| frame["threads"][row][key].clone());
        assert_eq!([0, 1, 2].map(flags), [[false, false], [true, false], [false, true]]);
    }
    let table = print(Format::Table);
    let rows = table.lines().filter(|line| line.contains(" job "));
    let last_words: Vec<_> = rows.filter_map(|line| line.rsplit(' ').next()).collect();
    assert_eq!(last_words, ["0", "exited", "left"].repeat(2));
}

fn named(name: &str, format: Format) -> String {
    let snapshot = with_threads(multiplexed(500), vec![thread(11, name)], &[]);
    printed(Options { per_thread: true, ..options(format) }, setup(), &[snapshot])
}

#[test]
fn a_name_cannot_become_a_formula() {
    for name in ["=1+1", "+1", "-1", "@SUM(A1)", " =1"] {
        assert!(named(name, Format::Csv(",".into())).starts_with(&format!("'{name}-11,0.00,")));
    }
    assert!(named("a,\"b", Format::Csv(",".into())).starts_with("\"a,\"\"b-11\",0.00,"));
    assert!(named("a::b", Format::Csv("::".into())).starts_with("\"a::b-11\"::0.00::"));
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn any_name_stays_text(
        name in r#"[-=+@,;|"'\\ \t\r\n\x00\x1b\u{9b}\u{202e}a0.é漢]{0,15}"#,
        separator in prop::sample::select(b",;\t |.0".as_slice()),
    ) {
        let text = named(&name, Format::Csv(char::from(separator).into()));
        let mut format = csv::ReaderBuilder::new();
        format.has_headers(false).delimiter(separator);
        let mut reader = format.from_reader(text.as_bytes());
        let records: Vec<csv::StringRecord> = reader.records().map(Result::unwrap).collect();
        prop_assert_eq!((records.len(), records[0].len(), &records[0][3]), (10, 8, "task-clock"));
        prop_assert!(!records[0][0].trim_start().starts_with(['=', '+', '-', '@']));
        prop_assert!(!records[0][0].contains(char::is_control));
        prop_assert_eq!(&objects(&named(&name, Format::Json))[0]["thread"], &format!("{name}-11"));
        prop_assert_eq!(&objects(&named(&name, Format::Frames))[0]["threads"][0]["name"], &name);
        let table = named(&name, Format::Table);
        prop_assert!(!table.contains(|c: char| c.is_control() && c != '\n'));
    }
}
