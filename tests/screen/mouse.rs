//! Clicks and the wheel, aimed at the words that a user would see.

use pmcwatch::tui::keys::Motion;
use pmcwatch::tui::mouse::Gesture;
use pmcwatch::tui::theme::Look;
use ratatui::layout::Position;

use crate::functions;
use crate::rig::Rig;
use crate::script::{self, process, with_pmu, without_pmu};

const USUAL: (u16, u16) = (120, 36);
const SMALL: (u16, u16) = (80, 24);

/// The Processes view. An odd pid has an IPC of 0.75, and an even one of 2.
fn listed() -> Rig {
    let mut rig = Rig::new(script::system(8), Look::default());
    let busy = [(4121, "postgres", 900), (978, "nginx", 700), (90, "cc1", 500), (88, "make", 100)];
    let busy = busy.map(|(pid, name, ms)| process(pid, name, "ada", "/", ms));
    let setup = rig.setup.clone();
    rig.second(|sample| sample.per_process = script::processes(&setup, busy.into())).press("7");
    rig
}

/// Draws a picture, and finds the first and the last cell of `words` in it.
#[track_caller]
fn find(rig: &Rig, (width, height): (u16, u16), words: &str) -> [Position; 2] {
    let picture = rig.picture(width, height);
    for (y, row) in (0..).zip(picture.lines()) {
        if let Some((before, _)) = row.split_once(words) {
            let x = before.chars().count() as u16;
            return [x, x + words.chars().count() as u16 - 1].map(|x| Position::new(x, y));
        }
    }
    panic!("no {words:?} in\n{picture}");
}

impl Rig {
    #[track_caller]
    fn click(&mut self, words: &str) -> &mut Self {
        self.app.point(Gesture::Click(find(self, USUAL, words)[0]));
        self
    }

    #[track_caller]
    fn wheel(&mut self, words: &str, motion: Motion) -> &mut Self {
        self.app.point(Gesture::Wheel(find(self, USUAL, words)[0], motion));
        self
    }

    #[track_caller]
    fn points_at(&mut self, words: &str) -> &mut Self {
        let picture = self.picture(USUAL.0, USUAL.1);
        let mut pointed = picture.lines().filter_map(|row| row.split_once('▶'));
        assert!(pointed.any(|(_, rest)| rest.contains(words)), "not {words:?} in\n{picture}");
        self
    }
}

#[test]
fn both_ends_of_each_tab_lead_to_its_view() {
    let mut rig = listed();
    for size in [USUAL, SMALL] {
        for end in 0..2 {
            for label in ["1 Overview", "3 Multiplex", "6 CPUs", "7 Processes", "8 Functions"] {
                rig.app.point(Gesture::Click(find(&rig, size, label)[end]));
                assert_eq!(rig.app.view().tab().name, &label[2..]);
            }
        }
    }
}

#[test]
fn a_heading_sorts_and_a_second_click_inverts() {
    let mut rig = listed();
    rig.click("IPC").shows("▼IPC").points_at("2.00");
    rig.click("IPC").shows("▲IPC").points_at("0.75");
    rig.click("NAME").shows("▲NAME").points_at("cc1");
    // Both lines of a heading count.
    rig.click("context-").shows("▼switches").points_at("nginx");
}

#[test]
fn a_click_selects_the_row_that_enter_opens() {
    let mut rig = listed();
    rig.click("nginx").points_at("nginx").click("total").points_at("nginx");
    rig.wheel("make", Motion::Down).points_at("cc1").wheel("NAME", Motion::Up).points_at("nginx");
    assert!(rig.press("Enter").orders().contains("pids: [978]"));
}

#[test]
fn a_busy_process_in_the_overview_leads_to_its_row() {
    listed().press("1").click("nginx").shows("━ Processes").points_at("nginx");
}

#[test]
fn the_overview_gives_the_focus_to_the_pane_under_the_pointer() {
    let mut rig = Rig::running(with_pmu(2, &["cpu"]));
    rig.click("● Frontend").shows("━ Topdown").points_at("Frontend");
    rig.click("page-faults").shows("━ Counters").points_at("page-faults");
    rig.wheel("● Retiring", Motion::Down).shows("━ Topdown").points_at("Fetch lat");
    rig.click("Read cost").shows("━ Read cost");
}

#[test]
fn the_other_lists_take_clicks_even_when_scrolled_or_filtered() {
    let mut rig = Rig::running(with_pmu(1, &["cpu"]));
    rig.press("3").click("cache-references, cache-misses").shows("Events of group C");
    rig.press("5 / miss").click("cache-misses").points_at("cache-misses");

    let mut rig = functions::sampled();
    rig.click("copy_page").points_at("copy_page");
    // Three rows fit, so the list has scrolled to its end.
    rig.app.point(Gesture::Click(find(&rig, (80, 10), "memcpy")[0]));
    rig.points_at("memcpy");
}

#[test]
fn a_popup_takes_the_wheel_and_a_click_only_closes_it() {
    let mut rig = Rig::running(without_pmu());
    let top = rig.press("?").picture(60, 20);
    rig.app.point(Gesture::Wheel(Position::ORIGIN, Motion::Down));
    assert_ne!(rig.picture(60, 20), top);
    rig.app.point(Gesture::Wheel(Position::ORIGIN, Motion::Up));
    assert_eq!(rig.picture(60, 20), top);
    rig.click("3 Multiplex").lacks("Everywhere").shows("━ Counters");
}
