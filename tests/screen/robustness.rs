//! No size and no sequence of keys and clicks may crash the screen or trap the user.

use std::collections::BTreeSet;

use fastrand::Rng;
use pmcwatch::analysis::setup::{Setup, Target};
use pmcwatch::sampler::{Ending, Update};
use pmcwatch::tui::keys::Motion;
use pmcwatch::tui::listing::EventList;
use pmcwatch::tui::mouse::Gesture;
use pmcwatch::tui::order::{Benchmark, Order, Reply};
use pmcwatch::tui::theme::Look;
use pmcwatch::tui::views;
use ratatui::layout::Position;

use crate::cost::{reads, slowdowns};
use crate::rig::Rig;
use crate::script::{process, processes, spread, system, threads, with_pmu, without_pmu};

fn machines() -> [Setup; 4] {
    [system(8), with_pmu(2, &["cpu"]), without_pmu(), with_pmu(1, &["cpu_core", "cpu_atom"])]
}

/// A second with figures for single threads and CPUs too.
fn detailed_second(rig: &mut Rig) {
    let setup = rig.setup.clone();
    rig.second(|sample| {
        if !setup.cpus.is_empty() {
            spread(&setup, sample);
            let odd = ["/", "/a/界\x1b[2J", "//", "/a/", "", "a/b", &"/deep".repeat(40)];
            let each = |(pid, text): (u32, &str)| process(pid, text, text, text, 100);
            sample.per_process = processes(&setup, (0..).zip(odd).map(each).collect());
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
        rig.app.state.live_mut().unwrap().has_command = true;
        detailed_second(&mut rig);
        for keys in "1,Tab,z,Tab,Tab,Enter,Esc 2,3,4,5,6,7,c,c,c,e,Esc 8,0,?,Esc p".split(',') {
            rig.press(keys);
            for (width, height) in &sizes {
                let drawn = rig.picture(*width, *height);
                assert!(*width < 10 || !drawn.trim().is_empty(), "blank at {width}×{height}");
            }
        }
    }
}

fn anywhere(random: &mut Rng) -> Position {
    Position::new(random.u16(..100), random.u16(..30))
}

/// What the world outside might say to an order, or else a refusal.
fn replies(order: &Order, random: &mut Rng) -> Vec<Reply> {
    match order {
        _ if random.u8(..4) == 0 => vec![Reply::Refused("no\x1b[2J".into())],
        Order::FindProcesses(_) => vec![Reply::Found(Target::Cpus(vec![0]))],
        Order::ListEvents { .. } => vec![Reply::Events(EventList::default())],
        Order::FollowOutput(true) => vec![Reply::Output("界\x1b[31m\r\t\x1b[\n".repeat(50))],
        Order::Benchmark(Benchmark::QuickReads | Benchmark::Reads) => {
            vec![Reply::Reads(reads().into()), Reply::Done]
        }
        Order::Benchmark(Benchmark::Overhead) => {
            vec![Reply::Overhead(slowdowns(random.u32(..20)).into()), Reply::Done]
        }
        _ => vec![Reply::Done],
    }
}

#[test]
fn random_keys_visit_every_view_and_escape_always_leads_back() {
    let named = "Space Tab Enter Esc Esc Up Down Left Right Home End";
    let letters =
        "0 1 2 3 4 5 6 7 7 8 f e ? w z p r l a u g x i R s t c b o n S j k + - / [ ] { } < > é 界";
    let [named, letters] = [named, letters].map(|keys| keys.split(' ').collect::<Vec<_>>());
    let (mut visited, mut benchmarks) = (BTreeSet::new(), 0);
    for seed in 0..12 {
        let mut random = Rng::with_seed(seed);
        let machine = |random: &mut Rng| random.choice(machines()).unwrap();
        let look = Look { no_colour: random.bool(), ..Look::default() };
        let mut rig = Rig::new(machine(&mut random), look);
        rig.app.state.live_mut().unwrap().has_command = true;
        let mut open_orders = Vec::new();
        for step in 0..400 {
            open_orders.extend(rig.take_orders());
            match random.u8(..56) {
                0..4 => detailed_second(&mut rig),
                4 => _ = rig.second(|sample| sample.readings.clear()),
                5 => rig.app.receive(Update::Ended(Ending::default())),
                6..8 => {
                    rig.setup = Setup { serial: step, ..machine(&mut random) }.into();
                    rig.app.receive(Update::Attached(rig.setup.clone()));
                }
                // Replies come late, and in any order.
                8..14 if !open_orders.is_empty() => {
                    let (id, order) = open_orders.swap_remove(random.usize(..open_orders.len()));
                    benchmarks += usize::from(matches!(order, Order::Benchmark(_)));
                    for reply in replies(&order, &mut random) {
                        rig.app.answer(id, reply);
                    }
                }
                8..24 => _ = rig.press(random.choice(&named).unwrap()),
                24..48 => _ = rig.press(random.choice(&letters).unwrap()),
                48..54 => rig.app.point(Gesture::Click(anywhere(&mut random))),
                _ => rig.app.point(Gesture::Wheel(anywhere(&mut random), Motion::Down)),
            }
            let picture = rig.picture(random.u16(1..140), random.u16(1..45));
            assert!(!picture.contains('\x1b'), "seed {seed}");
            visited.insert(rig.app.view().tab().name);
        }
        rig.run(1).press("Esc Esc Esc Esc Esc Esc").shows("Counters").orders();
        assert_eq!(rig.press("q").orders(), "[Quit]", "seed {seed}");
    }
    let tabs = views::all().into_iter().map(|view| view.tab());
    assert_eq!(visited, tabs.map(|tab| tab.name).collect());
    assert!(benchmarks > 0);
}
