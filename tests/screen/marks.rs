//! Figures that stand side by side agree, or the screen says in place why they differ.

use std::sync::Arc;

use pmcwatch::analysis::expression::{Expression, Input, Operator};
use pmcwatch::analysis::ids::CounterId;
use pmcwatch::analysis::setup::Setup;
use pmcwatch::analysis::snapshot::{Reading, Snapshot};
use pmcwatch::events::Domain;

use crate::rig::Rig;
use crate::script::{self, SECOND, with_pmu};

/// Makes a group run for this share of its time, at the same rate.
fn run_for(reading: &mut Reading, percent: u64) {
    let running_ns = reading.enabled_ns / 100 * percent;
    for value in &mut reading.values {
        *value = (*value as f64 * running_ns as f64 / reading.running_ns as f64) as u64;
    }
    reading.running_ns = running_ns;
}

/// The branch events are in group B, and have a copy in E.
fn with_copy() -> Setup {
    let mut setup = with_pmu(1, &["cpu"]);
    setup.add_group(script::group("cpu", Domain::Core, &[6, 7]));
    setup
}

#[test]
fn a_row_names_every_group_that_adds_to_its_share() {
    let mut rig = Rig::running(with_copy());
    rig.second(|snapshot| {
        run_for(&mut snapshot.readings[2], 22);
        run_for(&mut snapshot.readings[5], 25);
    });
    assert!(rig.row("B+E branches").contains(" 47% "));
    rig.press("Down Enter").shows("several groups: B 22% + E 25%").press("Esc 3 Down");
    assert!(rig.row("branches 47%").ends_with("B 22% + E 25%"));
}

#[test]
fn a_copy_that_only_feeds_a_ratio_is_not_named_as_adding() {
    let mut setup = with_copy();
    Arc::make_mut(&mut setup.groups[5]).shadowed = vec![CounterId(6)];
    let mut rig = Rig::running(setup);
    rig.shows("B branches").shows("B+E branch-misses").press("3 Down");
    assert!(rig.row("branches 50%").ends_with("B (E)"));
}

#[test]
fn an_estimate_is_never_said_to_be_counted_100_percent() {
    // Two copies that run for half of the time each.
    let mut rig = Rig::running(with_copy());
    assert!(rig.row("branches ~").contains("~100%"));
    rig.press("Down Enter").shows("Its time adds up to the whole").lacks("counted for 100%");
    rig.press("Esc 3 Down").shows("branches ~100%");

    // Reads that do not span the interval, with nothing multiplexed.
    let mut rig = Rig::running(with_pmu(1, &["cpu"]));
    rig.second(|snapshot| {
        for reading in &mut snapshot.readings {
            run_for(reading, 100);
            reading.partial = true;
        }
    });
    rig.shows("Counted ~100%").lacks("■ 100%").press("3").shows("cycles ~100%");
}

#[test]
fn an_estimate_in_a_row_that_is_exact_has_its_cause_in_the_rule() {
    let mut rig = Rig::running(with_pmu(1, &["cpu"]));
    rig.lacks("~ estimate;").second(|snapshot| run_for(&mut snapshot.readings[1], 50));
    rig.shows("~ estimate ━").run(1).shows("~ estimate; TOTAL holds earlier estimates");
    rig.press("Enter").shows("counted all the time").shows("COUNTED is about this interval");

    let mut setup = with_pmu(1, &["cpu"]);
    let over = |top, bottom| {
        Expression::apply(Operator::Divide, Expression::Input(top), Expression::Input(bottom))
    };
    setup.metrics[0].formula = over(Input::Busy, Input::Elapsed);
    setup.metrics[1].formula = over(Input::Count(CounterId(5)), Input::Count(CounterId(6)));
    let mut rig = Rig::running(setup);
    rig.second(|snapshot| snapshot.busy_ns = vec![(0, SECOND)]);
    rig.shows("~1.00 CPUs").shows("~ estimate; CPUs is from procfs; IPC has a ~ input");
}

/// Two CPUs of which only the second type's take turns, between two groups.
fn hybrid() -> Rig {
    let mut setup = script::system(4);
    setup.groups.retain(|group| group.members[0] < CounterId(8));
    setup.cores[0].contention = "none takes turns".into();
    setup.cores[1].contention = "4 events share 2 counters".into();
    let mut rig = Rig::running(setup);
    let setup = rig.setup.clone();
    rig.second(|snapshot: &mut Snapshot| {
        script::spread(&setup, snapshot);
        for reading in &mut snapshot.readings {
            let group = setup.group(reading.group);
            match (group.pmu.as_str(), group.members[0]) {
                ("cpu_atom", CounterId(4)) => run_for(reading, 47),
                ("cpu_atom", _) => run_for(reading, 53),
                _ => run_for(reading, 100),
            }
        }
    });
    rig
}

#[test]
fn on_a_hybrid_cpu_bars_and_sentences_name_their_core_type() {
    let mut rig = hybrid();
    assert!(rig.row("B core ■").contains("■ 100%") && rig.row("C atom ■").contains("· 47%"));
    rig.shows("cpu_atom: 4 events share 2").shows("cpu_core: None");
    // Where only the start fits, it is about the short bars.
    let small = rig.picture(80, 24);
    assert!(small.contains("cpu_atom: 4") && !small.contains("None takes"), "{small}");
}

#[test]
fn the_forecast_that_none_takes_turns_gives_way_to_what_was_measured() {
    let mut setup = with_pmu(1, &["cpu"]);
    setup.cores[0].contention = "none takes turns".into();
    for group in &mut setup.groups {
        Arc::make_mut(group).predicted = Some(1.0);
    }
    let mut rig = Rig::running(setup);
    rig.lacks("None takes").press("3").lacks("None takes").shows("something else took counters");
    rig.second(|snapshot| {
        for reading in &mut snapshot.readings {
            run_for(reading, 100);
        }
    });
    rig.shows("None takes turns");
}

#[test]
fn the_monitor_has_one_share_of_a_cpu() {
    // 0.1% for 30 seconds, then 5%.
    let mut rig = Rig::running(with_pmu(1, &["cpu"]));
    rig.second(|snapshot| snapshot.own_cpu_ns = SECOND / 20);
    rig.shows("Monitor 5.0%").shows("5.0% CPU in all, over 1s");
    rig.press("Tab Tab Tab Enter").shows("used 5.0% of one CPU");
    rig.press("Esc 4").shows("5.0% CPU in all");
}
