//! `pmcwatch plan --machine`, which runs on any host.

use std::process::{Command, Output};

use serde_json::{Value, json};

const SKYLAKE: &str =
    "instructions,cycles,frontend_retired.latency_ge_2,frontend_retired.latency_ge_16";

fn run(words: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pmcwatch"));
    command.env("XDG_CONFIG_HOME", "/nonexistent").env("XDG_DATA_HOME", "/nonexistent");
    command.arg("plan").args(words.split(' ')).output().unwrap()
}

fn text(words: &str) -> String {
    let output = run(words);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn plan(words: &str) -> Value {
    serde_json::from_str(&text(&format!("--json {words}"))).unwrap()
}

fn percents(plan: &Value, layout: &str) -> Vec<u32> {
    let events = plan["events"].as_array().unwrap().iter();
    events.map(|event| (event[layout].as_f64().unwrap() * 100.0).round() as u32).collect()
}

#[test]
fn the_skylake_case_has_its_published_shares() {
    let words = format!("--machine skylake -e {SKYLAKE}");
    let plan = plan(&words);
    assert_eq!(percents(&plan, "as_given"), [50, 75, 75, 25]);
    assert_eq!(percents(&plan, "planned"), [100, 100, 50, 50]);
    assert_eq!(percents(&plan, "exclusive"), [25; 4]);
    assert_eq!(plan["pmus"][0]["as_given"]["steps"][3]["counting"], json!(["D", "A", "B"]));
    insta::assert_snapshot!("skylake_text", text(&words));
    insta::assert_snapshot!("skylake_json_version_1", text(&format!("--json {words}")));
}

#[test]
fn the_icelake_case_has_its_published_shares() {
    let full = format!("{{{}}}", ["branches"; 8].join(","));
    let plan = plan(&format!("--machine Ice-Lake -e {{slots,topdown-retiring}},{full},{full}"));
    let groups = |layout| [0, 2, 10].map(|leader| percents(&plan, layout)[leader]);
    assert_eq!(
        ["as_given", "planned", "exclusive"].map(groups),
        [[67, 67, 33], [100, 50, 50], [33; 3]]
    );
}

#[test]
fn the_list_for_perf_gives_the_planned_layout_when_opened_as_given() {
    let list = "Cycles:u,INSTRUCTIONS:u,cpu/event=0xc4,name=taken/,r1:e,{cs,r2},r3,r4,r5,faults";
    for machine in ["skylake", "alderlake", "zen4"] {
        let first = plan(&format!("--machine {machine} -a -e {list}"));
        let for_perf = first["perf_events"].as_str().unwrap();
        assert!(!for_perf.contains("Cycles") && for_perf.ends_with("page-faults"), "{for_perf}");
        let second = plan(&format!("--machine {machine} -a -e {for_perf}"));
        let shape = |plan: &Value, layout: &str| {
            let groups = plan["pmus"][0][layout]["groups"].as_array().unwrap().iter();
            groups
                .map(|group| {
                    json!([
                        group["share"],
                        group["exclusive"],
                        group["events"].as_array().unwrap().len()
                    ])
                })
                .collect::<Vec<_>>()
        };
        assert_eq!(shape(&second, "as_given"), shape(&first, "planned"), "{for_perf}");
    }
}

#[test]
fn every_requested_event_has_shares_or_a_reason() {
    let plan = plan("--machine skylake -e task-clock,{r1,r2,r3,r4,r5},sched:sched_switch");
    let events = plan["events"].as_array().unwrap();
    assert_eq!(
        (events.len(), &events[0]["planned"], &plan["perf_events"]),
        (7, &json!(1.0), &json!("task-clock,sched:sched_switch"))
    );
    assert!(events[6]["reason"].as_str().unwrap().contains("needs no counter"));
    assert!(events[1]["planned"].is_null() && events[1]["reason"].as_str().unwrap().contains(":W"));
    assert!(text("--machine skylake -e {r1,r2,r3,r4,r5}").contains("group too large"));
}

#[test]
fn a_hybrid_gives_the_share_on_the_poorer_core_type() {
    // The E-core has six general counters. The event that follows the task takes none of them.
    let plan = plan("--machine alderlake -e r1c4,r2c4,r3c4,r4c4,r5c4,r6c4,r7c4,r8c4");
    assert_eq!(percents(&plan, "as_given"), [75; 8]);
    assert_eq!(percents(&plan["pmus"][0], "as_given")[..8], [100; 8]);
}

#[test]
fn the_watchdog_and_the_number_of_counters_can_be_set() {
    let list = "-e {r1,r2,r4,r5,r6,r7}";
    let watched = plan(&format!("--machine zen4 --watchdog {list}"));
    assert_eq!(
        (percents(&watched, "as_given"), percents(&watched, "planned")),
        (vec![0; 6], vec![83; 6])
    );
    assert!(watched["pmus"][0]["notes"][0].as_str().unwrap().contains("NMI watchdog"));
    assert_eq!(
        percents(&plan(&format!("--machine skylake --counters 8 {list}")), "planned"),
        [100; 6]
    );
}

#[test]
fn every_machine_counts_all_of_the_default_list() {
    for machine in pmcwatch::events::machines::names() {
        let shares = percents(&plan(&format!("--machine {machine}")), "planned");
        assert!(
            shares.len() == 10 && shares.iter().all(|share| *share >= 20),
            "{machine}: {shares:?}"
        );
    }
}

#[test]
fn mistakes_are_usage_errors_that_name_a_remedy() {
    for (words, remedy) in [
        ("--machine skylak", "did you mean `skylake`"),
        ("--machine skylake -e cycle", "cycles"),
        ("--machine skylake --counters 0", "1..=32"),
        ("--watchdog", "--machine"),
    ] {
        let output = run(words);
        assert_eq!(output.status.code(), Some(2), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(remedy), "{output:?}");
    }
}
