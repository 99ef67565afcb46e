//! The three forms of the report.

use pmcwatch::probes::check::compare::Comparison;
use pmcwatch::probes::check::run::{Outcome, Run};
use pmcwatch::report::check::{Names, metrics, write_json, write_markdown, write_text};
use serde_json::{Value, json};

use crate::{assert_contains, command, healthy, set_result, timing, with_slub_debug};

fn written(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> String {
    let mut out = Vec::new();
    write(&mut out).unwrap();
    String::from_utf8(out).unwrap()
}

pub fn text(run: &Run, baseline: Option<&Run>) -> String {
    written(|out| write_text(out, &Comparison::new(run, baseline)))
}

pub fn markdown(run: &Run, baseline: Option<&Run>) -> String {
    let hosts = vec!["build-7.example.org".into(), "build-7".into()];
    let names = Names { hosts, users: vec!["someuser".into(), String::new()] };
    written(|out| write_markdown(out, &Comparison::new(run, baseline), &names))
}

pub fn json(run: &Run, baseline: Option<&Run>) -> Value {
    serde_json::from_str(&written(|out| write_json(out, &Comparison::new(run, baseline)))).unwrap()
}

#[test]
fn a_regression_as_text() {
    insta::assert_snapshot!(text(&with_slub_debug(), Some(&healthy())));
}

#[test]
fn a_regression_as_markdown() {
    insta::assert_snapshot!(markdown(&with_slub_debug(), Some(&healthy())));
}

#[test]
fn a_regression_as_json() {
    let report = json(&with_slub_debug(), Some(&healthy()));
    assert_eq!(report["result"], "fail");
    let change = json!({
        "topic": "debug", "name": "debug option", "before": null, "after": "slub_debug=FZPU",
    });
    assert_eq!(report["changes"], json!([change]));
    let cost = &report["costs"][1];
    assert_eq!((&cost["name"], &cost["trend"]), (&json!("group_read"), &json!("regression")));
    assert!((cost["ratio"].as_f64().unwrap() - 3.0).abs() < 1e-9);
    assert_eq!(json(&healthy(), None)["changes"], json!([]));
}

#[test]
fn a_failed_check_fails_the_run_without_a_baseline() {
    let mut run = healthy();
    set_result(&mut run, "breakpoint", Outcome::Fail, "expected 100 hits, saw 0");
    assert_contains(&text(&run, None), "Failed: breakpoint: expected 100 hits, saw 0");
    assert_eq!(json(&run, None)["result"], "fail");
}

#[test]
fn a_baseline_from_another_cpu_gets_a_warning() {
    let mut run = healthy();
    run.environment.cpu = "another".into();
    assert_contains(&text(&run, Some(&healthy())), "Warning: the baseline is from another CPU");
    assert_eq!(json(&run, Some(&healthy()))["result"], "warn");
    assert_eq!(json(&run, Some(&healthy()))["warning_codes"], json!(["other_cpu"]));
}

#[test]
fn a_command_that_slowed_alone_is_blamed_before_the_kernel() {
    let (mut before, mut after) = (healthy(), healthy());
    before.costs.push(command("perf report", 100.0));
    after.costs.push(command("perf report", 20_000.0));
    after.environment.kernel = "6.12.0".into();
    let report = text(&after, Some(&before));
    assert_contains(&report, "`perf report` is 200× slower");
    assert_contains(&report, "Likely cause: the command's own version, defaults or input");
}

#[test]
fn a_slowdown_that_the_host_explains_passes_but_is_mentioned() {
    let mut run = healthy();
    timing(&mut run, "read").median_ns *= 4.0;
    timing(&mut run, "read").calibration_ns *= 4.0;
    let report = text(&run, Some(&healthy()));
    assert_contains(
        &report,
        "PASS: 12 checks passed, 2 skipped; no regression in 10 costs (1 slower",
    );
}

#[test]
fn a_reason_that_repeats_is_spelled_out_once() {
    let mut run = healthy();
    for name in ["instructions", "branches", "rotation"] {
        set_result(&mut run, name, Outcome::Skip, "no PMU");
    }
    let report = text(&run, None);
    let skips = report.lines().filter(|line| line.starts_with("  skip"));
    let reasons = Vec::from_iter(skips.take(3).map(|line| line.rsplit("  ").next().unwrap()));
    assert_eq!(reasons, ["no PMU", "as above", "no PMU"]);
}

#[test]
fn a_long_command_leaves_its_figures_in_view() {
    let long = format!("perf report {} --stdio", "é".repeat(100_000));
    let run = Run { costs: vec![command(&long, 5.0)], ..healthy() };
    assert_contains(
        &text(&run, None),
        "`perf report ééééééééééé...ééééééééééééééé --stdio`  5.00ms",
    );
    assert_contains(&markdown(&run, None), &long);
}

#[test]
fn markdown_names_no_host_and_no_user() {
    let (mut before, mut after) = (healthy(), healthy());
    before.environment.command_line = "root=/dev/mapper/oldhost--vg-root hostname=oldhost".into();
    before.costs.push(command("ssh oldhost true", 5.0));
    after.environment.kernel = "6.12.0-build-7+".into();
    after.environment.command_line =
        "root=/dev/mapper/build--7--vg-root ip=192.0.2.7:::BUILD-7 build-7 pti=on -- someuser"
            .into();
    after.costs.push(command("perf report -i /home/other/SomeUser.data # third@box", 5.0));
    after.costs.push(command("echo build-7.example.org ~other", 5.0));
    let report = markdown(&after, Some(&before));
    for name in ["oldhost", "build", "someuser", "/other", "~other", "third", "example", "192.0"] {
        assert!(!report.to_lowercase().contains(name), "{name} is in:\n{report}");
    }
    assert_contains(&report, "root=... ip=... HOST pti=on");
    assert_contains(&report, "perf report -i /home/USER/USER.data");
}

#[test]
fn each_report_has_the_time_and_only_markdown_hides_the_hosts() {
    // `date -ud @1700000000`, and a day later.
    let stamped =
        |host: &str, time| Run { host: Some(host.into()), unix_time: Some(time), ..healthy() };
    let (before, after) = (stamped("oldhost", 1_700_000_000), stamped("newhost", 1_700_086_400));
    let report = text(&after, Some(&before));
    assert_contains(&report, "14 Nov 2023 22:13:20 GMT on oldhost");
    assert_contains(&report, "15 Nov 2023 22:13:20 GMT on newhost");
    let report = markdown(&after, Some(&before));
    assert_contains(&report, "| baseline | Tue, 14 Nov 2023 22:13:20 GMT |");
    assert!(!report.contains("host"), "{report}");
    let report = json(&after, Some(&before));
    assert_eq!([&report["host"], &report["baseline"]["host"]], ["newhost", "oldhost"]);
    assert!(!text(&after, Some(&stamped("oldhost", u64::MAX))).contains("oldhost"));
}

#[test]
fn the_metrics_give_the_verdict_and_each_cost_in_seconds() {
    let (mut before, mut after) = (healthy(), with_slub_debug());
    before.costs.push(command("echo \"a\"\n", 250.0));
    after.costs.push(command("echo \"a\"\n", 125.0));
    let page = metrics(&Comparison::new(&after, Some(&before)));
    for line in [
        r#"verdict{result="fail"} 1.0"#,
        r#"verdict{result="pass"} 0.0"#,
        r#"warning{code="debug_kernel"} 1.0"#,
        r#"answer{check="instructions",result="pass"} 1.0"#,
        r#"cost_regressed{kind="kernel",cost="group_read"} 1.0"#,
        r#"cost_regressed{kind="kernel",cost="read"} 0.0"#,
        r#"cost_seconds{kind="command",cost="echo \"a\"\n"} 0.125"#,
        r#"cost_ratio{kind="command",cost="echo \"a\"\n"} 0.5"#,
    ] {
        assert_contains(&page, &format!("\npmcwatch_check_{line}\n"));
    }
}

#[test]
fn outside_text_does_not_become_markup() {
    let mut run = healthy();
    run.costs.push(command("a | b <img> [c](d) *e* _f_\n# g", 5.0));
    assert_contains(&markdown(&run, None), r"a \| b \<img> \[c\](d) \*e\* \_f\_?# g");
}
