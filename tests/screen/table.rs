//! The Threads and CPUs views.

use insta::assert_snapshot;
use pmcwatch::sampler::{Ending, Update};
use pmcwatch::tui::theme::Look;

use crate::rig::Rig;
use crate::script::{self, SECOND, with_pmu};

const BUSY: [(&str, u64); 4] = [("main", 100), ("writer", 900), ("idle", 0), ("reader", 500)];

/// A second of the backend-bound phase, in which the process runs for 2 s.
fn second_with(rig: &mut Rig, threads: &[(&str, u64)]) {
    let setup = rig.setup.clone();
    rig.second(|sample| {
        sample.readings = script::readings(&setup, sample.readings[0].site, 30, 2 * SECOND);
        sample.per_thread = script::threads(&setup, 30, threads);
    });
}

fn with_threads() -> Rig {
    let mut rig = Rig::new(with_pmu(1, &["cpu"]), Look::default());
    second_with(rig.press("2"), &BUSY);
    rig
}

fn with_cpus(count: u32) -> Rig {
    let mut rig = Rig::new(script::system(count), Look::default());
    let setup = rig.setup.clone();
    rig.second(|sample| script::spread(&setup, sample)).press("6");
    rig
}

/// `names` in the order of their rows.
fn order<'a>(rig: &Rig, names: &[&'a str]) -> Vec<&'a str> {
    let (picture, mut names) = (rig.picture(120, 36), names.to_vec());
    names.sort_by_key(|name| picture.find(name).unwrap());
    names
}

#[test]
fn snapshots() {
    assert_snapshot!("threads_80x24", with_threads().picture(80, 24));
    assert_snapshot!("cpus_80x24", with_cpus(256).picture(80, 24));
    assert_snapshot!("cpus_120x36", with_cpus(16).picture(120, 36));
}

#[test]
fn the_rows_and_other_add_up_to_the_total() {
    with_threads()
        .shows("2 writer 90.0% – 0.75 Backend 900ms 135 0 810")
        .shows("other 50.0%")
        .shows("total 200% – 0.75 Backend 2.00s 300 0 1.80k")
        .shows("60 descriptors and 45.0µs an interval");
}

#[test]
fn a_thread_shows_how_long_it_waited() {
    let mut rig = with_threads();
    let mut per_thread = script::threads(&rig.setup, 30, &BUSY).unwrap();
    per_thread.times = vec![(1, script::process(2, "", "", "", 900).time_split.unwrap())];
    rig.second(|sample| sample.per_thread = Some(per_thread)).shows("2 writer 90.0% ~9.0% 0.75");
    rig.press("Enter").shows("User ~0.90").shows("Waiting for CPU ~0.09");
    rig.shows("~70 voluntary and ~5 forced switches; ~4.00kB read");
}

#[test]
fn threads_are_sorted_and_filtered() {
    let (mut rig, names) = (with_threads(), BUSY.map(|(name, _)| name));
    assert_eq!(order(&rig, &names), ["writer", "reader", "main", "idle"]);
    assert_eq!(order(rig.press("i"), &names), ["idle", "main", "reader", "writer"]);
    assert_eq!(order(rig.press("S"), &names), ["idle", "main", "reader", "writer"]);
    assert_eq!(order(rig.press("S"), &names), ["main", "writer", "idle", "reader"]);
    rig.press("/READ Enter").shows("reader").lacks("writer").press("Esc").shows("writer");
    // The last column does not fit until it is the sorted one.
    assert!(!rig.picture(80, 24).contains("misses"));
    assert!(rig.press("S").picture(80, 24).contains("▼cache-misses"));
}

#[test]
fn an_exited_thread_keeps_its_totals() {
    let mut rig = with_threads();
    second_with(&mut rig, &BUSY[..3]);
    rig.shows("4 reader exited").press("t").shows("4 reader 25.0% – 0.75 Backend 500ms");
    rig.shows("2 writer 90.0% – 0.75 Backend 1.80s").press("t");
    rig.app.receive(Update::Ended(Ending::default()));
    rig.shows("4 reader 25.0%").shows("total 200% – 0.75 Backend 4.00s");
}

#[test]
fn the_counters_of_threads_follow_the_view() {
    let mut rig = Rig::running(with_pmu(1, &["cpu"]));
    assert_eq!(rig.press("2").orders(), "[Sampler(SetPerThread(true))]");
    assert!(!rig.press("u").grant().per_thread);
    assert_eq!(rig.orders(), "[Sampler(SetPerThread(true))]");
    assert_eq!(rig.press("Esc").orders(), "[Sampler(SetPerThread(false))]");
    rig.app.state.live_mut().unwrap().request.per_thread = true;
    assert_eq!(rig.press("2 1").orders(), "[]");
}

#[test]
fn the_view_keeps_saying_why_its_counters_were_refused() {
    let mut rig = Rig::running(with_pmu(1, &["cpu"]));
    rig.press("2").shows("from the next interval on");
    rig.refuse("SetPerThread", "too few descriptors");
    rig.press("s").run(1).shows("Too few descriptors").press("1 2").lacks("descriptors");
}

#[test]
fn of_4000_threads_the_busy_one_comes_first() {
    let mut threads = vec![("sleeper", 0); 4000];
    threads[3210] = ("needle", 700);
    let mut rig = with_threads();
    second_with(&mut rig, &threads);
    rig.shows("▶ 3211 needle 70.0%").shows("of 4000").press("End").shows("▶ 4000 sleeper");
}

#[test]
fn the_heat_map_has_a_cell_for_each_of_256_cpus() {
    let picture = with_cpus(256).picture(80, 24);
    let map: String = picture.lines().skip(3).take_while(|row| !row.contains('━')).collect();
    // CPU n is busy for n mod 5 quarters of the time.
    let cells = ['·', '▒', '▓', '█'].map(|shade| map.matches(shade).count());
    assert_eq!(cells, [52, 51, 51, 102]);
}

#[test]
fn cpus_are_summed_by_core_socket_and_type() {
    let mut rig = with_cpus(8);
    rig.shows("CPU3 ~75.0% 2.00 none 1.00s 600");
    rig.press("c").shows("S0-C1 ~62.5% 2.00 none 2.00s 1.20k");
    rig.press("c").shows("S1 ~43.8% 2.00 none 4.00s 2.40k");
    rig.press("c").shows("Big ~37.5% 2.00 none 4.00s").shows("total ~40.6% 2.00 none 8.00s");
}
