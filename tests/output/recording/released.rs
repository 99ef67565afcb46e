//! Recordings of each format version, beside the frames that their own release printed with
//! `--frames --summary`, and with `-A` for a system-wide run.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read};

use flate2::read::GzDecoder;
use pmcwatch::report::stat::Report;
use serde_json::{Value, json};

use super::*;

fn released_frames(name: &str) -> Vec<Value> {
    let packed = fixture(&format!("{name}.frames.gz"));
    let lines = BufReader::new(GzDecoder::new(packed.as_slice())).lines();
    lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect()
}

fn replayed_frames(name: &str) -> Vec<Value> {
    replay(&fixture(&format!("{name}.pmc")))
}

fn replay(file: &[u8]) -> Vec<Value> {
    let mut recording = open(file).unwrap();
    assert_eq!(recording.warning(), None);
    let run = contents(&mut recording);
    let per_cpu = run[0].0.target.is_per_cpu();
    let host = Some(recording.origin().host.clone());
    let options =
        Options { intervals: true, summary: true, per_cpu, host, ..options(Format::Frames) };
    let (mut report, mut frames) = (Report::new(options), Vec::new());
    for (setup, snapshot) in run {
        let text = report.interval(setup, &snapshot).unwrap().text;
        frames.push(serde_json::from_slice(text).unwrap());
    }
    frames.push(serde_json::from_slice(report.summary().unwrap().unwrap().text).unwrap());
    frames
}

/// Notes each value of `old` that `new` lacks or has changed, as `key: old -> new`.
fn note_changes(key: &str, old: &Value, new: &Value, changes: &mut BTreeSet<String>) {
    // Sums may be taken in another order.
    let is_close = |old: f64, new: f64| (old - new).abs() <= 1e-12 * old.abs();
    match (old, new) {
        (Value::Object(fields), _) => {
            for (key, value) in fields {
                note_changes(key, value, new.get(key).unwrap_or(&json!("no such key")), changes);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (old, new) in old.iter().zip(new) {
                note_changes(key, old, new, changes);
            }
        }
        _ if old == new => {}
        _ if old.as_f64().zip(new.as_f64()).is_some_and(|(old, new)| is_close(old, new)) => {}
        _ => _ = changes.insert(format!("{key}: {old} -> {new}")),
    }
}

fn changes(name: &str) -> Vec<String> {
    let mut changes = BTreeSet::new();
    let (old, new) = (released_frames(name).into(), replayed_frames(name).into());
    note_changes("frames", &old, &new, &mut changes);
    changes.into_iter().collect()
}

/// From the lab's `alderlake`, with `--td-level 2 --per-thread`.
#[test]
fn a_hybrid_cpu_with_threads_gives_the_same_figures_but_for_two_corrections() {
    let changes = changes("hybrid-1");
    let [bottleneck, warnings] = changes.as_slice() else { panic!("{changes:#?}") };
    // On the P-core, Core bound (12%) was marked beside the larger Memory bound (18%). That one is
    // under its threshold, so the mark now stays on their parent.
    assert_eq!(bottleneck, r#"bottleneck: "core_bound" -> "backend_bound""#);
    // The summary used to lose the warnings of its intervals.
    assert!(warnings.starts_with(r#"warnings: [] -> ["too few rotations"#), "{warnings}");
}

/// From the lab's `model-server`, with `-a` and the package's energy.
#[test]
fn the_whole_system_with_an_uncore_event_gives_the_same_figures() {
    assert_eq!(changes("uncore-1"), [""; 0]);
}

/// From the workload's `churn` mode, on a machine without a PMU.
#[test]
fn thread_churn_gives_the_same_figures() {
    assert_eq!(changes("churn-1"), [""; 0]);
}

/// From the lab's `sapphirerapids`, with level 2, threads, a metric, a warning and an absent event.
#[test]
fn version_2_gives_the_frames_of_the_live_run() {
    assert_eq!(changes("server-2"), [""; 0]);
}

/// From a user who may not count CPUs, with `-a --per-process`.
#[test]
fn version_2_gives_the_processes_of_the_live_run() {
    let mut changes = changes("scan-2");
    // The diagnosis is worded at replay. Of full CPUs it now gives the kernel's share.
    let percent = |text: &str| text.split(['~', '%']).nth(1)?.parse::<u32>().ok();
    changes.retain(|change| {
        let (before, after) = change.split_once(" -> ").unwrap();
        let is_full = after.contains("The CPUs are full");
        let in_user = percent(after).map(|share| if is_full { 100 - share } else { share });
        let was_old =
            before.starts_with("text: \"Running") && before.contains("A profiler can tell");
        let is_new = is_full || after.contains("in user code. See where with");
        !(was_old && is_new && percent(before) == in_user)
    });
    assert_eq!(changes, [""; 0]);
    assert!(released_frames("scan-2").iter().all(|frame| frame["processes"].is_array()));
}

/// From the workload's `shares` mode, with `--functions` on a machine without a PMU.
#[test]
fn version_2_gives_the_functions_of_the_live_run() {
    assert_eq!(changes("functions-2"), [""; 0]);
    assert_eq!(released_frames("functions-2").last().unwrap()["functions"][0]["name"], "sixty");
}

/// From the lab's `sapphirerapids-deep`, with `--drill`. Its first interval holds three layouts.
#[test]
fn version_2_gives_the_steps_of_the_live_run() {
    let mut file = Vec::new();
    GzDecoder::new(fixture("steps-2.pmc.gz").as_slice()).read_to_end(&mut file).unwrap();
    let (live, mut changes) = (released_frames("steps-2"), BTreeSet::new());
    assert!(live[1]["topdown"][0]["paused"]["l3_bound"]["age"].is_f64());
    note_changes("frames", &live.into(), &replay(&file).into(), &mut changes);
    assert_eq!(changes, BTreeSet::new());
}

#[test]
fn the_messages_of_version_1_share_one_code() {
    let frame = &replayed_frames("churn-1")[0];
    assert_eq!(frame["counters"][2]["reason_code"], "from_version_1");
    assert_eq!(frame["no_topdown_code"], "from_version_1");
}
