//! What the Overview shows for known samples.

use insta::assert_snapshot;
use pmcwatch::sampler::{Ending, Update};
use pmcwatch::tui::theme::Look;
use ratatui::style::Color;

use crate::rig::Rig;
use crate::script::{SECOND, with_pmu, without_pmu};

fn plain() -> Rig {
    Rig::running(with_pmu(1, &["cpu"]))
}

#[test]
fn snapshots() {
    let machines = [
        ("pmu", with_pmu(1, &["cpu"])),
        ("no_pmu", without_pmu()),
        ("level_2", with_pmu(2, &["cpu"])),
        ("hybrid", with_pmu(1, &["cpu_core", "cpu_atom"])),
    ];
    for (name, setup) in machines {
        let rig = Rig::running(setup);
        assert_snapshot!(format!("{name}_80x24"), rig.picture(80, 24));
        assert_snapshot!(format!("{name}_120x36"), rig.picture(120, 36));
    }
    assert_snapshot!("pmu_200x55", plain().picture(200, 55));
    assert_snapshot!(
        "zoomed_topdown",
        Rig::running(with_pmu(2, &["cpu"])).press("Tab z").picture(120, 36)
    );
}

#[test]
fn the_figures_are_those_of_the_script() {
    // Two CPUs at 3.2 GHz and 2.4G instructions a second each. The cache group is counted half
    // the time.
    let mut rig = plain();
    rig.shows("IPC 0.75 CPUs 2.00 Backend 60% Counted ≥50% GHz 3.20 Monitor 0.1%");
    rig.shows("cycles 6.40G 173G").shows("cache-misses ~48.0M").shows("~30.0% missed");
    rig.shows("Backend bound since 00:19");
}

#[test]
fn a_starved_event_has_no_number_and_no_ratio() {
    let mut rig = plain();
    rig.second(|sample| {
        (sample.readings[1].running_ns, sample.readings[1].values) = (0, vec![0, 0])
    });
    rig.shows("instructions – ~").shows("IPC – ");
    assert!(rig.row("instructions –").contains("starved"));
    // The history ends in a gap, and the total is that of the 30 seconds before.
    assert!(
        rig.picture(120, 36).lines().any(|row| row.contains("~266G") && row.chars().count() == 118)
    );
    rig.press("Enter").shows("never got a counter");
}

#[test]
fn rates_are_per_second_of_wall_time() {
    let mut rig = plain();
    rig.second(|sample| {
        sample.interval_ns = SECOND / 2;
        sample.readings[0].values[3] = 7495;
    });
    rig.shows("page-faults 15.0k").press("Home Down Down Down Enter").shows("7,495 in 500ms");
}

#[test]
fn a_sleeping_target_is_idle_and_not_starved() {
    plain()
        .second(|sample| sample.readings.clear())
        .shows("instructions 0")
        .shows("idle")
        .shows("the target slept")
        .lacks("starved");
}

#[test]
fn an_impossible_topdown_sample_is_flagged_and_not_clamped() {
    let mut rig = plain();
    rig.second(|sample| {
        let values = &mut sample.readings[4].values;
        values[4] = values[0] * 141 / 100;
    });
    rig.shows("141%!").shows("Impossible: its parts add up to 181%").lacks("Bottleneck");
}

#[test]
fn enter_explains_each_pane() {
    let mut rig = plain();
    rig.press("Enter").shows("4,800,000,000 in 1s").shows("0.75 IPC: The meaning of ipc.");
    rig.press("Esc End Enter").shows("counted for 50%");
    rig.press("Esc Tab Enter").shows("60.0% of all slots, above the 20%").shows("What to try");
    rig.press("Esc Tab Enter").shows("6 events share 2 counters");
    rig.press("Esc Tab Enter").shows("An interval had 20 reads");
    Rig::running(without_pmu())
        .press("End Enter")
        .shows("No hardware counters here: no PMU.")
        .shows("cache-misses: The meaning");
}

#[test]
fn a_frozen_screen_holds_while_the_totals_go_on() {
    let mut rig = plain();
    rig.press("Space").run(5).shows("FROZEN 00:30 of 00:35").shows("task-clock 2.00s 54.0s");
    rig.press("Space").shows("LIVE 00:35").shows("task-clock 2.00s 63.0s");
}

#[test]
fn reset_starts_the_totals_again() {
    plain().press("r").shows("task-clock 2.00s –").run(1).shows("task-clock 1.90s 1.90s");
}

#[test]
fn after_the_exit_the_whole_run_stays() {
    let mut rig = plain();
    rig.app.receive(Update::Ended(Ending { target_exited: true, exit_code: 7 }));
    rig.shows("EXITED").shows("exited with code 7").shows("task-clock 1.80s 54.0s 1.80 CPUs");
    assert!(rig.press("r").picture(80, 24).contains("173G"));
}

#[test]
fn the_interval_keys_order_the_sampler() {
    let mut rig = plain();
    assert_eq!(rig.press("+").shows("every 2s").orders(), "[Sampler(SetInterval(2s))]");
    rig.press("---------------").shows("every 10ms");
}

#[test]
fn a_refusal_keeps_the_running_target() {
    let mut rig = plain();
    assert!(rig.press("p").orders().contains("target: System"));
    rig.refuse("Replace", "too few descriptors").shows("Too few descriptors");
    assert_eq!(rig.press("Esc").shows("pid 4121 postgres").shows("IPC 0.75").orders(), "[]");
}

#[test]
fn no_colour_and_ascii_leave_nothing_behind() {
    for setup in [with_pmu(2, &["cpu"]), without_pmu()] {
        let mut rig = Rig::new(setup, Look { no_colour: true, ascii: true, ..Look::default() });
        rig.run(30);
        for keys in ["Tab", "z", "Enter", "Esc 3", "4"] {
            for cell in rig.press(keys).buffer(120, 36).content {
                assert!(
                    cell.symbol().is_ascii() && (cell.fg, cell.bg) == (Color::Reset, Color::Reset)
                );
            }
            // The only question mark is the key for help.
            assert!(
                !rig.picture(120, 36).replace("? help", "").contains('?'),
                "{}",
                rig.picture(120, 36)
            );
        }
    }
}
