//! The Processes view, and the Overview's pane of the busiest.

use insta::assert_snapshot;
use pmcwatch::analysis::processes::{PerProcess, Process, ProcessSource};
use pmcwatch::analysis::setup::{Cpu, Setup, Target};
use pmcwatch::analysis::snapshot::Site;
use pmcwatch::message::{Unavailable, Wording};
use pmcwatch::sampler::{Ending, Update};
use pmcwatch::tui::order::Reply;
use pmcwatch::tui::state::{Feed, Replay};
use pmcwatch::tui::theme::Look;
use ratatui::style::Color;

use crate::rig::Rig;
use crate::script::{self, SECOND, TURN, process, with_pmu, without_pmu};

const DATABASE: &str = "/system.slice/postgresql.service";
const SESSION: &str = "/user.slice/session-2.scope";

fn whole_system(setup: Setup) -> Setup {
    let cpus = (0..16).map(|id| Cpu { id, core: id, socket: 0, online: true }).collect();
    Setup { target: Target::System, title: "whole system".into(), cpus, ..setup }
}

/// Five CPUs' worth of work. An odd pid has an IPC of 0.75, and an even one of 2.
fn workload() -> Vec<Process> {
    let container = format!("/system.slice/docker-3f4e5d6c7b8a{}.scope", "0".repeat(52));
    let idle = process(0, "idle", "", "", 11_000);
    vec![
        Process { user: None, cgroup: None, time_split: None, ..idle },
        process(4121, "postgres", "postgres", DATABASE, 2000),
        process(4123, "postgres", "postgres", DATABASE, 500),
        process(978, "nginx", "www-data", &container, 1500),
        Process { exited: true, count: 214, ..process(9000, "cc1", "ada", SESSION, 800) },
        process(8800, "make", "ada", SESSION, 150),
        process(14, "ksoftirqd/0", "root", "/", 50),
    ]
}

fn second(rig: &mut Rig, processes: Vec<Process>, change: impl FnOnce(&mut PerProcess)) {
    let setup = rig.setup.clone();
    rig.second(|sample| {
        sample.readings = script::readings(&setup, Site::Cpu(0), TURN, 5 * SECOND);
        (sample.threads, sample.per_process) = (None, script::processes(&setup, processes));
        change(sample.per_process.as_mut().unwrap());
    });
}

fn busy(setup: Setup) -> Rig {
    let mut rig = Rig::new(whole_system(setup), Look::default());
    second(&mut rig, workload(), |_| {});
    rig
}

fn listed() -> Rig {
    let mut rig = busy(with_pmu(1, &["cpu"]));
    rig.press("7");
    rig
}

#[test]
fn snapshots() {
    for (name, setup) in [("pmu", with_pmu(1, &["cpu"])), ("no_pmu", without_pmu())] {
        let rig = busy(setup);
        assert_snapshot!(format!("overview_{name}_80x24"), rig.picture(80, 24));
        assert_snapshot!(format!("overview_{name}_120x36"), rig.picture(120, 36));
    }
    assert_snapshot!("overview_200x55", busy(with_pmu(2, &["cpu"])).picture(200, 55));
    assert_snapshot!("processes_80x24", listed().picture(80, 24));
    assert_snapshot!("cgroups_120x36", listed().press("ccc").picture(120, 36));
}

#[test]
fn each_process_has_its_own_figures_and_idle_does_not_head_the_list() {
    listed()
        .shows("▶ 4121 postgres postgres 200% ~20.0% 0.75 Backend")
        .shows("978 www-data nginx 150% ~15.0% 2.00 none")
        .shows("exited ada cc1 ×214 80.0%")
        .shows("Counted at each context switch, with 24 descriptors; slowdown ~0.3%")
        .press("e")
        .shows("Process 4121 of postgres in the cgroup /system.slice/postgresql.service");
}

#[test]
fn processes_are_grouped_by_name_and_by_user() {
    let mut rig = listed();
    rig.press("c").shows("▶postgres ×2 postgres 250% ~25.0% 0.75 Backend");
    rig.press("c").shows("ada 95.0% ~9.5% 2.00").lacks("cc1");
    rig.press("cc /www Enter").shows("nginx").lacks("make");
}

#[test]
fn a_parent_cgroup_adds_up_what_can_be_added() {
    let mut rig = listed();
    // 2.5 s at an IPC of 0.75, and 1.5 s at 2. Their bottlenecks differ, and the sum has none.
    rig.press("ccc").shows("├ system.slice 400% ~40.0% 1.22 – 4.00s");
    rig.shows("│ ├ postgresql.service 250% ~25.0% 0.75 Backend");
    rig.shows("│ └ docker 3f4e5d6c7b8a 150%").shows("/ 500%").shows("└ (its own tasks) 5.0%");
    rig.press("/docker Enter").shows("└ system.slice 400%").lacks("postgresql").lacks("user.slice");
}

#[test]
fn no_cgroup_above_the_target_claims_a_total() {
    let target = Target::Cgroup("system.slice".into());
    let mut rig = Rig::new(Setup { target, ..whole_system(without_pmu()) }, Look::default());
    second(&mut rig, workload()[1..4].to_vec(), |_| {});
    rig.press("7ccc").shows("▶/system.slice 400%");
}

#[test]
fn a_waiting_time_and_a_resting_process_stay_for_some_seconds() {
    let mut rig = listed();
    rig.shows("nginx");
    let quiet = || vec![Process { time_split: None, ..workload()[1].clone() }];
    second(&mut rig, quiet(), |_| {});
    rig.shows("postgres 200% ~20.0%").shows("nginx did not run").lacks("cc1");
    // The Overview was not on screen when the time was read.
    rig.press("1").shows("postgres 200% ~20.0%").press("7");
    for _ in 0..11 {
        second(&mut rig, quiet(), |_| {});
    }
    rig.shows("postgres 200% – 0.75").lacks("nginx");
}

#[test]
fn a_timer_or_procfs_is_named_as_the_source() {
    let mut rig = listed();
    second(&mut rig, workload(), |all| {
        all.source = ProcessSource::Timer;
        for reading in &mut all.readings {
            reading.partial = true;
        }
    });
    rig.shows("Estimates: sampled by a timer")
        .shows("~0.75 Backend ~2.00s")
        .press("1")
        .shows("by timer");
    second(&mut rig, workload(), |all| {
        all.source = ProcessSource::Threads;
        all.readings.clear();
    });
    rig.shows("from procfs").press("7").shows("From procfs").shows("nginx ~150% ~15.0% – –");
}

#[test]
fn enter_makes_the_row_the_target_and_escape_returns() {
    let mut rig = listed();
    let request = rig.press("Down Enter").grant();
    assert_eq!(request.target, Target::Processes { pids: vec![978], children: true });
    assert!(!request.per_process);
    let request = rig.run(1).shows("Counters").shows("Esc returns").press("Esc").grant();
    assert_eq!((request.target, request.per_process), (Target::System, true));
    second(&mut rig, workload(), |_| {});
    rig.shows("▶ 978").press("Esc").shows("Counters");
    assert_eq!(rig.press("Esc").orders(), "[]");

    let request = rig.press("7ccc Down Down Enter").grant();
    assert_eq!((request.target, request.per_process), (Target::Cgroup(DATABASE.into()), true));
}

#[test]
fn p_lists_the_whole_system_and_escape_returns() {
    assert_eq!(busy(without_pmu()).press("p").shows("━ Processes").orders(), "[]");
    let mut rig = Rig::running(without_pmu());
    let before = rig.setup.target.clone();
    let request = rig.lacks("7 Processes").press("3 p").grant();
    assert_eq!((request.target, request.per_process), (Target::System, true));
    second(&mut rig, workload(), |_| {});
    assert_eq!(rig.shows("▶ 4121").press("Esc").grant().target, before);
    assert_eq!(rig.app.view().tab().name, "Multiplex");
}

#[test]
fn what_the_user_may_not_count_is_marked() {
    let mut setup = Setup { cpus: Vec::new(), ..whole_system(with_pmu(1, &["cpu"])) };
    let wording = Wording::new("denied", "not allowed", "only root may count CPUs");
    for counter in &mut setup.counters {
        counter.no_total = Some(Unavailable::Recorded { denied: true, wording: wording.clone() });
    }
    let mut rig = Rig::new(setup, Look::default());
    rig.app.state.live_mut().unwrap().user = "ada".into();
    second(&mut rig, workload()[1..].to_vec(), |all| all.source = ProcessSource::Threads);
    rig.press("7")
        .shows("only root may count CPUs")
        .lacks("3 Multiplex")
        .lacks("6 CPUs")
        .lacks("2 Threads");
    rig.shows("nginx ~150% ~15.0% another user's").shows("make ~15.0% ~1.5% 2.00 none");
    rig.shows("total ~500% – – –").press("e").shows("only your own processes");
}

#[test]
fn the_processes_of_a_name_or_a_user_are_looked_up() {
    let mut rig = listed();
    assert_eq!(rig.press("c Enter").orders(), r#"[FindProcesses(Name("postgres"))]"#);
    rig.refuse("FindProcesses", "no living process").shows("No living process").shows("by name");
    assert_eq!(rig.press("c Down Enter").orders(), r#"[FindProcesses(User("www-data"))]"#);
    let found = Target::Processes { pids: vec![978, 979], children: false };
    assert_eq!(rig.answer("User", Reply::Found(found.clone())).grant().target, found);
}

#[test]
fn a_target_without_a_row_can_be_typed() {
    assert_eq!(listed().press("/-C Space 0-2 Enter").grant().target, Target::Cpus(vec![0, 1, 2]));
    assert_eq!(listed().press("/-Ga/b Enter").grant().target, Target::Cgroup("a/b".into()));
    assert!(
        listed().press("/777").shows("None of those").press("Enter").orders().contains("[777]")
    );
    assert!(listed().press("/sshd Enter").orders().contains(r#"Name("sshd")"#));
    assert_eq!(listed().press("/-Cx Enter").shows("Give CPU numbers").orders(), "[]");
}

#[test]
fn a_replay_has_the_view_only_if_it_has_processes() {
    let setup = whole_system(with_pmu(1, &["cpu"]));
    let mut rig = Rig::fed(Feed::Replay(Replay::default()), setup, Look::default());
    rig.run(1).lacks("7 Processes");
    second(&mut rig, workload(), |_| {});
    assert_eq!(rig.press("7 Enter").shows("Process 4121 of postgres").orders(), "[]");
}

#[test]
fn the_overview_names_the_busiest_and_the_slowdown() {
    let mut rig = busy(with_pmu(1, &["cpu"]));
    rig.shows("CPUs 5.00 of 16").shows("slowdown ~0.3%").shows("postgres 200% ~20.0% 0.75 Backend");
    second(&mut rig, workload()[3..4].to_vec(), |_| {});
    rig.lacks("postgres").app.receive(Update::Ended(Ending::default()));
    rig.shows("postgres 100%").shows("nginx 150%").lacks("slowdown");

    let mut rig = Rig::new(with_pmu(1, &["cpu"]), Look::default());
    let threads = script::threads(&rig.setup, 1, &[("main", 100), ("writer", 900)]);
    rig.run(1).lacks("Busiest").second(|sample| sample.per_thread = threads);
    rig.shows("Busiest threads").shows("2 writer 90.0%");
}

#[test]
fn the_history_drops_the_processes_of_old_intervals() {
    // The names alone take 600 kB in each interval, and 1 MB is kept.
    let name = "x".repeat(6000);
    let many = || (1..=100).map(|pid| process(pid, &name, "ada", "/", 10)).collect();
    let mut rig = listed();
    second(&mut rig, many(), |_| {});
    second(&mut rig, many(), |_| {});
    rig.shows("xxxx").press("Left").shows("no longer kept");
}

#[test]
fn saturated_cpus_are_red_and_free_ones_green() {
    // The workload keeps five CPUs busy.
    for (online, colour) in [(5, Color::Red), (6, Color::Yellow), (16, Color::Green)] {
        let mut setup = whole_system(with_pmu(1, &["cpu"]));
        setup.cpus.truncate(online);
        let mut rig = Rig::new(setup, Look::default());
        second(&mut rig, workload(), |_| {});
        let headline = rig.picture(80, 24).lines().nth(2).unwrap().to_owned();
        let column = headline.split_once(&format!(" of {online}")).unwrap().0.chars().count();
        assert_eq!(rig.buffer(80, 24)[(column as u16 - 1, 2)].fg, colour, "{headline}");
    }
}
