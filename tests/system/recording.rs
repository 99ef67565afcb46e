//! `record`, `replay` and `demo`, through the binary.

use std::fs;
use std::process::Command;

use nix::sys::signal::Signal;
use tempfile::TempDir;

use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        replayed_frames_equal_the_live_ones: [Counting, Compiler],
        hardware_frames_replay_on_another_machine: [Lab],
        a_kill_loses_no_finished_interval: [Counting, Compiler],
        a_full_disk_keeps_what_was_written: [Counting, Compiler],
        an_existing_file_needs_force: [Counting],
        a_foreign_file_is_refused: [],
        a_version_1_file_opens_whole: [],
        the_demo_names_its_origin_and_fills_every_pane: [],
    ]
}

fn inside(folder: &TempDir, words: &str) -> Command {
    let mut command = pmcwatch(words);
    command.current_dir(folder);
    command
}

fn replayed_frames_equal_the_live_ones() {
    let (folder, workload) = (TempDir::new().unwrap(), Workload::start("churn"));
    let record = "record -o run --frames --per-thread -I 50 --interval-count 12 -p";
    let live = inside(&folder, &format!("{record} {}", workload.pid())).run();
    assert_eq!(live.frames().len(), 12);
    assert_eq!(inside(&folder, "replay run --frames").run().success().stdout, live.stdout);
}

fn hardware_frames_replay_on_another_machine() {
    let record =
        "pmcwatch record -o /out/run --frames -a -A --td-level 2 -I 300 --interval-count 3";
    let results = Guest::new("alderlake").step("record", record).boot();
    let live = &results["record"];
    assert!(live.frames()[1].share("cpu_atom", "retiring") > 0.0);
    let replayed = pmcwatch("replay --frames -A").arg(results.file("run")).run();
    assert_eq!(replayed.success().stdout, live.stdout);
}

fn a_kill_loses_no_finished_interval() {
    let (folder, workload) = (TempDir::new().unwrap(), Workload::start("steady"));
    let record = format!("record -o run --frames -I 10 -p {}", workload.pid());
    let recorder = inside(&folder, &record).start();
    let live: Vec<Frame> = (0..5).map(|_| recorder.frame()).collect();
    recorder.signal(Signal::SIGKILL);
    recorder.finish();
    let replayed = inside(&folder, "replay run --frames").run();
    assert_eq!(replayed.frames()[..5], live);
    assert_contains(&replayed.stderr, "cut short");
}

fn a_full_disk_keeps_what_was_written() {
    let (folder, workload) = (TempDir::new().unwrap(), Workload::start("steady"));
    let record = format!("pmcwatch record -o run --frames -I 5 -e faults -p {}", workload.pid());
    let live = shell(&format!("ulimit -f 16; exec {record}")).current_dir(&folder).run();
    assert_contains(&live.exits(1).stderr, "cannot write to run");
    assert!(live.stdout.lines().count() > 3);
    assert_eq!(inside(&folder, "replay run --frames").run().success().stdout, live.stdout);
}

fn an_existing_file_needs_force() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("run");
    fs::write(&file, "precious").unwrap();
    assert_contains(&inside(&folder, "record -o run -- true").run().exits(2).stderr, "--force");
    inside(&folder, "record -o run --force -e nonsense -- true").run().exits(2);
    assert_eq!(fs::read_to_string(&file).unwrap(), "precious");
    inside(&folder, "record -o run --force -- true").run().success();
    assert!(inside(&folder, "replay run --frames").run().frame().value("page-faults") > 0.0);
}

fn a_foreign_file_is_refused() {
    assert_contains(&pmcwatch("replay").arg(PRODUCT).run().exits(2).stderr, "not a recording");
    assert_contains(&pmcwatch("replay /dev/zero").run().exits(2).stderr, "not a regular file");
    assert_contains(&pmcwatch("replay missing.pmc").run().exits(2).stderr, "missing.pmc");
}

/// It was recorded on the P-core of tests/lab/machines/alderlake.toml, whose figures these are.
fn a_version_1_file_opens_whole() {
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/output/fixtures/recording-1.pmc");
    let output = pmcwatch("replay --frames").arg(fixture).run();
    assert_eq!(output.stderr, "pmcwatch: model PMU, not real hardware\n");
    assert_eq!(output.frames().len(), 3);
    for frame in output.frames() {
        assert_near("IPC", frame.metric("ipc"), 2.5, 0.01);
        assert_near("the user's metric", frame.metric("cpi"), 0.4, 0.01);
        assert_near("retiring", frame.share("cpu_core", "retiring"), 0.44, 0.02);
        let rows = frame.rows("threads");
        assert!(rows.iter().any(|row| row["name"] == "worker-1"), "{frame:?}");
        assert_near("the rows' sum", total(&rows, "faults"), frame.value("faults"), 0.0);
    }
}

fn the_demo_names_its_origin_and_fills_every_pane() {
    let table = pmcwatch("demo --interval-count 3").run().success().stdout.clone();
    assert_eq!(table.matches("model PMU, not real hardware").count(), 3, "{table}");
    let frames = pmcwatch("demo --frames").run().frames();
    let last = frames.last().unwrap();
    // The second phase of the rates of tests/lab/machines/demo.toml.
    for (name, ipc, node, share) in [
        ("database", 0.89, "backend_bound", 0.70),
        ("web-server", 1.5, "frontend_bound", 0.52),
        ("backup", 1.8, "bad_speculation", 0.40),
    ] {
        let processes = last.rows("processes");
        let row = processes.iter().find(|row| row["name"] == name).unwrap();
        assert_near(name, row.metric("ipc"), ipc, 0.01);
        assert_near(node, row.share("cpu", node), share, 0.03);
    }
    assert_eq!(last["topdown"][0]["path"][3], "mem_latency");
    // tests/lab/demo.c changes its queries after 20 seconds.
    assert_eq!(frames[10]["functions"][0]["name"], "btree_search");
    assert_eq!(last["functions"][0]["name"], "hash_join_probe");
    assert!(last.rows("threads").len() > 3 && last["read_cost"]["median_ns"].is_u64());
}
