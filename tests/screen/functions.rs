//! The Functions view, and the key that leads to it.

use std::sync::Arc;

use fastrand::Rng;
use insta::assert_snapshot;
use pmcwatch::analysis::profile::{Entry, Function, Profile, Sampled, SampledThread, Tally};
use pmcwatch::sampler::{Ending, Update};
use pmcwatch::tui::state::{Feed, Replay};
use pmcwatch::tui::theme::Look;

use crate::rig::Rig;
use crate::script::{self, with_pmu};

fn entry(name: &str, object: &str, tid: u32, samples: u64) -> Entry {
    let name_of_thread = if tid == 1 { "main" } else { "writer" }.into();
    let thread = SampledThread { pid: 4121, tid, name: name_of_thread, process_name: "db".into() };
    let tally = Tally { samples, weight: samples.saturating_mul(1000) };
    Entry { function: Function::new(name, object), thread: thread.into(), tally }
}

fn profile(event: &str, entries: Vec<Entry>) -> Option<Arc<Profile>> {
    let (event, perf_event) = (event.into(), format!("{event}:pp"));
    let sampled = Sampled { event, perf_event, precise: Some(true), ..Sampled::default() };
    Some(Arc::new(Profile { sampled: sampled.into(), entries }))
}

/// 1,000 samples, of which 800 are shared by the first two functions.
fn second(rig: &mut Rig, searching: u64) {
    let entries = vec![
        entry("btree::search", "db", 1, searching),
        entry("parse_query", "db", 1, 800 - searching),
        entry("memcpy", "libc.so.6", 1, 50),
        entry("memcpy", "libc.so.6", 2, 50),
        entry("libz.so.1+0x3f20", "libz.so.1", 2, 60),
        entry("copy_page", "[kernel]", 2, 40),
    ];
    let threads = script::threads(&rig.setup, 1, &[("main", 850), ("writer", 150)]);
    rig.second(|sample| {
        (sample.functions, sample.per_thread) = (profile("cycles", entries), threads)
    });
}

/// Searching took 20% for five seconds, and has taken 60% for five.
pub fn sampled() -> Rig {
    let mut rig = Rig::new(with_pmu(1, &["cpu"]), Look::default());
    rig.press("8");
    for searching in [[200; 5], [600; 5]].concat() {
        second(&mut rig, searching);
    }
    rig
}

#[test]
fn the_view() {
    let mut rig = sampled();
    assert_snapshot!("functions_80x24", rig.picture(80, 24));
    assert_snapshot!("functions_explained", rig.press("Down Down Enter").picture(120, 36));
}

#[test]
fn the_last_seconds_and_the_whole_run_have_their_own_shares() {
    let mut rig = sampled();
    rig.shows("5,000 samples of cycles (precise)").shows("3,000 btree::search").shows("~60.0%");
    rig.press("t").shows("10,000 samples").shows("4,000 btree::search").shows("~40.0%");
    rig.press("t Left Left Left Left Left").shows("1,000 btree::search").shows("3,000 parse_query");
    rig.press("Space").app.receive(Update::Ended(Ending::default()));
    rig.shows("10,000 samples");
}

#[test]
fn rows_are_grouped_and_filtered() {
    let mut rig = sampled();
    rig.press("c").shows("4,000 db").shows("500 libc.so.6");
    rig.press("c").shows("4,250 1 main 4121 db").shows("750 2 writer");
    rig.press("Down f").shows("Functions of thread 2 writer").shows("~40.0%").shows("-t 2");
    rig.press("Esc")
        .shows("4,250 1 main")
        .press("c / LIB Enter")
        .shows("2 functions · ~16.0% together")
        .lacks("btree");
}

#[test]
fn samples_of_another_event_are_not_mixed_in() {
    let mut rig = sampled();
    rig.second(|sample| sample.functions = profile("faults", vec![entry("touch", "db", 1, 7)]));
    rig.shows("only 7 samples of faults").lacks("btree").press("t").shows("7 touch").lacks("btree");
}

#[test]
fn sampling_runs_on_the_selected_event_while_the_view_is_open() {
    let mut rig = Rig::running(with_pmu(1, &["cpu"]));
    assert_eq!(rig.press("f").orders(), r#"[Sampler(SetFunctions(Some(Named("instructions"))))]"#);
    rig.shows("Sampling…").refuse("SetFunctions", "it is not allowed").shows("It is not allowed.");
    assert_eq!(rig.press("Esc").orders(), "[Sampler(SetFunctions(None))]");
    rig.shows("Counters").press("Tab f");
    assert_eq!(rig.orders(), r#"[Sampler(SetFunctions(Some(Named("backend_bound"))))]"#);
}

#[test]
fn a_thread_leads_to_its_own_functions_and_escape_leads_back() {
    let mut rig = sampled();
    rig.press("2 Down f").shows("Functions of thread 2 writer").shows("750 samples").lacks("btree");
    rig.press("Esc").shows("2 threads").press("8").shows("5,000 samples");
}

#[test]
fn a_replay_has_the_view_only_with_functions() {
    let mut rig = Rig::fed(Feed::Replay(Replay::default()), with_pmu(1, &["cpu"]), Look::default());
    rig.run(1).lacks("8 Functions").press("f").shows("record with --functions");
    second(&mut rig, 600);
    assert_eq!(rig.press("f").shows("600 btree::search").orders(), "[]");
}

#[test]
fn any_names_figures_keys_and_sizes_draw_as_text() {
    let long = "<界>".repeat(400);
    let texts = ["", "\x1b[2J\n", "界面", "[kernel]", &long];
    let keys: Vec<&str> = "c t f n 8 / 界 Enter Esc Up Down End Left Space 2".split(' ').collect();
    for seed in 0..4 {
        let (mut random, mut rig) = (Rng::with_seed(seed), sampled());
        for _ in 0..60 {
            let mut entries = Vec::new();
            for _ in 0..random.usize(..6) {
                let [name, object] = [(); 2].map(|()| random.choice(texts).unwrap());
                let samples = random.choice([0, 1, 999_999, u64::MAX]).unwrap();
                entries.push(entry(name, object, random.u32(..3), samples));
            }
            let event = if random.u8(..8) == 0 { texts[1] } else { "cycles" };
            rig.second(|sample| sample.functions = profile(event, entries));
            let picture = rig
                .press(random.choice(&keys).unwrap())
                .picture(random.u16(1..140), random.u16(1..45));
            assert!(!picture.contains('\x1b') && !picture.contains("NaN"), "seed {seed}");
        }
    }
}
