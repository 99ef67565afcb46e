//! Hardware counters and cgroups. A guest has no network, so its pages are carried to Prometheus.

use std::sync::LazyLock;

use super::exporter::value;
use super::prometheus::{Prometheus, assert_well_formed, dashboard};
use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        every_panel_has_data_and_ipc_and_topdown_are_the_machines: [Lab],
        a_cgroup_that_is_gone_drops_out: [Lab],
    ]
}

const MACHINE: &str = "sapphirerapids";

static GUEST: LazyLock<Outputs> = LazyLock::new(|| {
    // The last two give a warning and an absent event.
    let events = "cycles,instructions,page-faults,task-clock:u,stalled-cycles-backend";
    let export = "pmcwatch export -a -A --per-cgroup --per-process --td-level 2 -I 500";
    let scrape = "wget -qO- http://127.0.0.1:9762/metrics";
    Guest::new(MACHINE)
        .icount(3)
        .append("maxcpus=1")
        .prepare("ip link set lo up; job=/sys/fs/cgroup/job; mkdir $job")
        .prepare("echo +pids >$job/../cgroup.subtree_control")
        .prepare("spinner=$(workload -d spin); echo $spinner >$job/cgroup.procs")
        .prepare(&format!("{export} -e {events} 2>/tmp/log &"))
        .prepare("for _ in $(seq 60); do grep -q serving /tmp/log && break; sleep 0.5; done")
        .step("first", &format!("sleep 2; {scrape}"))
        .step("second", &format!("sleep 3; {scrape}"))
        .step("gone", &format!("kill $spinner; sleep 1; rmdir $job && sleep 3 && {scrape}"))
        .outputs()
});

fn every_panel_has_data_and_ipc_and_topdown_are_the_machines() {
    let pages = ["first", "second"].map(|step| {
        let page = GUEST[step].success().stdout.as_str();
        (value(page, "last_sample_timestamp_seconds"), page)
    });
    assert_well_formed(pages[1].1);
    let (prometheus, time) = (Prometheus::holding(&pages), Some(pages[1].0 + 0.01));
    let queries = dashboard("1m");
    for (title, query) in &queries {
        assert_ne!(prometheus.query(query, time), [], "{title}: {query}");
    }
    let panel = |wanted: &str, label: &str, text: &str| {
        let (_, query) = queries.iter().find(|(title, _)| title == wanted).unwrap();
        let mut all = prometheus.query(query, time).into_iter();
        all.find(|(labels, _)| labels[label].as_str().unwrap_or("") == text).unwrap().1
    };
    let expected = LabCore::of(MACHINE).expected;
    assert_near("IPC", panel("IPC", "instance", ""), expected.ipc(), 0.01);
    assert_near("its", panel("IPC of the busiest cgroups", "cgroup", "/job"), expected.ipc(), 0.01);
    assert_near("busy CPUs", panel("Busy CPUs", "instance", ""), 1.0, 0.05);
    let assert_share = |node: &str, share: f64, percent: f64| {
        show(&format!("{node}: {:.2}% for {percent}%", share * 100.0));
        assert!((share * 100.0 - percent).abs() < 1.0, "{node} is {share}, not {percent}%");
    };
    for (node, percent) in expected.shares(1) {
        assert_share(node, panel("Topdown", "node", node), percent);
    }
    for (node, percent) in expected.shares(2) {
        let [part, whole] = ["part", "whole"].map(|sum| {
            format!("rate(pmcwatch_cgroup_topdown_{sum}_total{{cgroup='/job',node='{node}'}}[1m])")
        });
        assert_share(node, prometheus.query(&format!("{part} / {whole}"), time)[0].1, percent);
    }
}

fn a_cgroup_that_is_gone_drops_out() {
    assert_contains(&GUEST["second"].stdout, "cgroup=\"/job\"");
    let page = &GUEST["gone"].success().stdout;
    assert!(page.contains("cgroup=\"/\"") && !page.contains("/job"), "{page}");
}
