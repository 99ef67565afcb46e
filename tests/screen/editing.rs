//! What the editing keys ask of the sampler, and what its answers do.

use insta::assert_snapshot;
use pmcwatch::events::catalogue::Entry;
use pmcwatch::message::Unavailable;
use pmcwatch::sampler::Update;
use pmcwatch::store::config::Preset;
use pmcwatch::tui::events::Offer;

use crate::rig::Rig;
use crate::script::{with_pmu, without_pmu};

fn stocked() -> Rig {
    let entry = |name: &str, description: &str| Entry {
        name: name.into(),
        kind: "cache".into(),
        description: description.into(),
    };
    let mut rig = Rig::running(with_pmu(1, &["cpu"]));
    rig.app.offer_events(Offer {
        presets: vec![Preset {
            name: "tlb".into(),
            description: "Translation".into(),
            events: "a,b".into(),
        }],
        events: vec![
            (entry("LLC-stores", "Last level"), Some(Unavailable::NotOnThisCpu)),
            (entry("LLC-loads", "Reads of the last level"), None),
            (entry("cycles", "Counted already"), None),
        ],
        problem: None,
    });
    rig
}

#[test]
fn snapshot() {
    assert_snapshot!("events_80x24", stocked().press("5 End").picture(80, 24));
}

#[test]
fn a_description_finds_an_event_and_one_that_cannot_open_is_refused() {
    let mut rig = stocked();
    assert_eq!(
        rig.press("a last Space LEVEL Enter").grant().choice.events.last().unwrap(),
        "LLC-loads"
    );
    rig.shows("Added LLC-loads");
    assert_eq!(
        rig.press("a llc-stores Enter")
            .shows("not on this CPU: its driver has no event of that meaning")
            .orders(),
        "[]"
    );
    assert_eq!(rig.press("a tlb Enter").grant().choice.events, ["a,b"]);
}

#[test]
fn a_refused_change_is_not_part_of_the_next() {
    let mut rig = stocked();
    assert!(rig.press("a nonsense Enter").orders().contains("nonsense"));
    rig.app.receive(Update::Refused(Default::default(), "no event is named `nonsense`".into()));
    rig.shows("No event is named `nonsense`");
    let events = rig.press("a cycles:u Enter").grant().choice.events;
    assert_eq!(events[9..], ["cache-misses", "cycles:u"]);
}

#[test]
fn removing_an_event_keeps_the_users_groups() {
    let mut rig = stocked();
    let lists = ["{task-clock},cs,migrations,faults", "{cycles,instructions,branches}:u,a,b,c"];
    let mut remove = |keys| {
        rig.app.live_mut().unwrap().request.choice.events = lists.map(String::from).into();
        rig.run(1).press(keys).grant().choice.events.join(",")
    };
    assert_eq!(remove("x"), "{task-clock},cs,migrations,faults,{cycles,branches}:u,a,b,c");
    assert_eq!(remove("Home x"), "cs,migrations,faults,{cycles,instructions,branches}:u,a,b,c");
}

#[test]
fn keys_switch_the_level_the_modes_and_the_layout() {
    let mut rig = stocked();
    assert_eq!(rig.press("l").grant().choice.topdown, 2);
    assert_eq!(rig.press("l").grant().choice.topdown, 1);
    assert_eq!(rig.press("3 g").orders(), "[Sampler(SetAsGiven(true))]");
    let choice = rig.press("u").grant().choice;
    assert!(choice.user_only && choice.as_given);
    assert_eq!(
        Rig::running(without_pmu()).press("l").shows("✗ No hardware counters").orders(),
        "[]"
    );
}
