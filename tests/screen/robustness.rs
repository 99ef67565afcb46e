//! No size and no sequence of keys may crash the screen or trap the user.

use pmcwatch::analysis::setup::Setup;
use pmcwatch::sampler::{Ending, Update};
use pmcwatch::tui::theme::Look;

use crate::rig::Rig;
use crate::script::{spread, system, threads, with_pmu, without_pmu};

fn machines() -> [Setup; 4] {
    [system(8), with_pmu(2, &["cpu"]), without_pmu(), with_pmu(1, &["cpu_core", "cpu_atom"])]
}

/// A second with figures for single threads and CPUs too.
fn detailed_second(rig: &mut Rig) {
    let setup = rig.setup.clone();
    rig.second(|sample| {
        if !setup.cpus.is_empty() {
            spread(&setup, sample);
        }
        sample.per_thread = threads(&setup, 1, &[("界面\x1b[2J", 500), ("", 0)]);
    });
}

#[test]
fn every_view_draws_at_every_size() {
    let mut sizes = vec![(500, 200), (500, 1), (1, 200), (79, 23), (200, 9), (12, 60)];
    sizes.extend((1..16).chain([21, 29, 38]).map(|side| (side, side)));
    for setup in machines() {
        let mut rig = Rig::running(setup);
        detailed_second(&mut rig);
        for keys in
            ["1", "Tab", "z", "Tab", "Tab", "Enter", "Esc 2", "3", "4", "5", "6", "?", "Esc p"]
        {
            rig.press(keys);
            for (width, height) in &sizes {
                let drawn = rig.picture(*width, *height);
                assert!(*width < 10 || !drawn.trim().is_empty(), "blank at {width}×{height}");
            }
        }
    }
}

#[test]
fn random_keys_never_crash_and_escape_always_leads_back() {
    let named = ["Space", "Tab", "Enter", "Esc", "Up", "Down", "Left", "Right", "Home", "End"];
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let machine = |random: &mut fastrand::Rng| random.choice(machines()).unwrap();
        let mut rig =
            Rig::new(machine(&mut random), Look { no_colour: random.bool(), ascii: false });
        for step in 0..300 {
            match random.u8(..40) {
                0..4 => detailed_second(&mut rig),
                4 => _ = rig.second(|sample| sample.readings.clear()),
                5 => rig.app.receive(Update::Refused(Default::default(), "no".into())),
                6 => {
                    rig.app.receive(Update::Ended(Ending::default()));
                    rig.picture(80, 24);
                }
                7 => {
                    rig.setup = Setup { serial: step, ..machine(&mut random) }.into();
                    rig.app.receive(Update::Attached(rig.setup.clone()));
                }
                8..20 => _ = rig.press(random.choice(named).unwrap()),
                // Not 4: the Cost view's keys start real benchmarks.
                _ => {
                    _ = rig.press(
                        &random
                            .choice(
                                "012356?wzprlaugxiRstcSjk+-/[]{}<>é界".chars().collect::<Vec<_>>(),
                            )
                            .unwrap()
                            .to_string(),
                    )
                }
            }
            rig.picture(random.u16(1..140), random.u16(1..45));
        }
        rig.run(1).press("Esc Esc Esc Esc Esc Esc").shows("Counters").orders();
        assert_eq!(rig.press("q").orders(), "[Quit]", "seed {seed}");
    }
}
