//! The server and the textfile, with clients and disks that misbehave.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use nix::sys::signal::Signal;
use pmcwatch::export::MAX_CLIENTS;
use tempfile::TempDir;

use super::exporter::{Exporter, connect, get, send, value};
use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        a_scrape_has_the_known_count_and_reads_no_counter: [Counting, Compiler],
        silent_slow_and_many_clients_hold_up_nobody: [Counting, Compiler],
        the_textfile_is_whole_and_outlasts_a_failure: [Counting, Compiler],
        a_launched_command_runs_on_when_the_file_fails: [Counting],
        cap_perfmon_is_enough_for_the_flags_of_the_unit: [Root, OwnTasksOnly],
        unusable_flags_files_and_ports_are_refused: [],
    ]
}

const FAULTS: &str = r#"events_total{event="page-faults"}"#;
const SAMPLES: &str = "exporter_samples_total";

fn a_scrape_has_the_known_count_and_reads_no_counter() {
    let workload = Workload::start("on-go 5000");
    let [often, daily] = ["20", "86400s"].map(|interval| {
        Exporter::start(&format!("-e page-faults -I {interval} -p {}", workload.pid()))
    });
    let before = daily.scrape();
    workload.go();
    assert_eq!(workload.report(), 5000.0);
    let samples = value(&often.scrape(), SAMPLES);
    wait_until("the work is sampled", || value(&often.scrape(), SAMPLES) > samples + 1.0);
    assert_near("page faults", value(&often.scrape(), FAULTS), 5000.0, 0.01);
    assert_eq!(daily.scrape(), before);
    often.process.signal(Signal::SIGTERM);
    often.process.finish().success();
}

fn is_closed(mut client: &TcpStream) -> bool {
    let has_failed = |error: std::io::Error| error.kind() == std::io::ErrorKind::ConnectionReset;
    client.read_to_end(&mut Vec::new()).err().is_none_or(has_failed)
}

fn silent_slow_and_many_clients_hold_up_nobody() {
    let workload = Workload::start("steady");
    let exporter = Exporter::start(&format!("-e page-faults -I 20 -p {}", workload.pid()));
    let address = &exporter.address;
    let descriptors = || fs::read_dir(format!("/proc/{}/fd", exporter.process.pid())).unwrap();
    let at_rest = descriptors().count();
    let mut clients = Vec::new();
    for position in 0..3 * MAX_CLIENTS {
        let mut client = connect(address).unwrap();
        if position % 2 == 0 {
            client.write_all(b"GET /metrics HTTP/1.1\r\nHost:").unwrap();
        }
        clients.push(client);
        // This also keeps the kernel's queue of new connections short.
        if position % 32 == 31 {
            assert!(value(&exporter.scrape(), SAMPLES) > 0.0);
        }
    }
    assert!(descriptors().count() < at_rest + MAX_CLIENTS + 16);
    for (request, status) in [
        ("GET /other HTTP/1.1\r\n\r\n", "404"),
        ("POST /metrics HTTP/1.1\r\n\r\n", "405"),
        ("nonsense\r\n\r\n", "400"),
        ("HEAD /metrics?x HTTP/1.1\r\n\r\n", "200"),
    ] {
        assert_contains(&send(address, request).unwrap(), &format!("HTTP/1.1 {status}"));
    }
    // The refusal can be lost when the rest of the request is thrown away.
    let too_long = get(address, &format!("/metrics?{}", "x".repeat(40_000))).unwrap_or_default();
    assert!(!too_long.contains("pmcwatch_"));
    assert!(clients.iter().all(is_closed));
}

fn the_textfile_is_whole_and_outlasts_a_failure() {
    let (folder, workload) = (TempDir::new().unwrap(), Workload::start("steady"));
    let [place, away] = ["place", "away"].map(|name| folder.path().join(name));
    fs::create_dir(&place).unwrap();
    let file = place.join("a.prom");
    let script = format!("exec pmcwatch export -I 5 -p {} --textfile $0 2>&1", workload.pid());
    let exporter = shell(&script).arg(&file).start();
    wait_until("there is a file", || file.exists());
    let mut faults = 0.0;
    wait_until("many pages have been read", || {
        let page = fs::read_to_string(&file).unwrap();
        assert!(page.ends_with('\n') && value(&page, FAULTS) >= faults);
        faults = value(&page, FAULTS);
        faults > 300.0
    });
    fs::rename(&place, &away).unwrap();
    while !exporter.line().contains("tried at each interval") {}
    fs::create_dir(&place).unwrap();
    while !exporter.line().contains("written again") {}
    exporter.interrupt().success();
    assert!(value(&fs::read_to_string(&file).unwrap(), FAULTS) >= faults);
    assert_eq!(fs::read_dir(&place).unwrap().count(), 1);
}

fn a_launched_command_runs_on_when_the_file_fails() {
    let folder = TempDir::new().unwrap();
    let mut export = pmcwatch("export -I 10 --textfile place/a.prom -- sh -c");
    fs::create_dir(folder.path().join("place")).unwrap();
    let output = export.arg("mv place away; sleep 0.2; echo done").current_dir(&folder).run();
    assert_eq!(output.exits(1).stdout, "done\n");
    assert_contains(&output.stderr, "cannot write");
}

fn cap_perfmon_is_enough_for_the_flags_of_the_unit() {
    let unit = include_str!("../../../packaging/pmcwatch-export.service");
    let flags = unit.lines().find_map(|line| line.strip_prefix("Environment=\"ARGS=")).unwrap();
    let flags = flags.trim_end_matches('"').replace(":9762", ":0");
    // That user may not be able to reach the binary by its path.
    let script = format!(
        "exec setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps -all,+perfmon \
         --ambient-caps +perfmon /proc/self/fd/3 export {flags} 2>&1 3<{PRODUCT}"
    );
    let page = Exporter::of(shell(&script).start()).scrape();
    assert_contains(&page, "target=\"system\",user_only=\"false\"");
    assert!(value(&page, r#"events_total{event="context-switches"}"#) > 0.0);
    assert_contains(&page, "pmcwatch_cgroup_cpu_seconds_total{");
}

fn unusable_flags_files_and_ports_are_refused() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("notes"), "mine").unwrap();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let listen = format!("--listen {}", taken.local_addr().unwrap());
    for (words, code, problem) in [
        ("--textfile notes", 2, "other than pmcwatch's metrics"),
        ("--textfile missing/a.prom", 2, "no file can be made"),
        ("--textfile .", 2, "not a regular file"),
        ("--textfile a.prom --per-cgroup", 2, "use -a, -C or -G"),
        ("--textfile a.prom -e no-such-event", 2, "no-such-event"),
        ("--listen 65536", 2, "give a port"),
        (&listen, 1, "another port"),
    ] {
        let output = pmcwatch(&format!("export {words} -- touch ran")).current_dir(&folder).run();
        assert_contains(&output.exits(code).stderr, problem);
    }
    assert_eq!(fs::read_to_string(folder.path().join("notes")).unwrap(), "mine");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}
