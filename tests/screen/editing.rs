//! What the editing keys ask of the sampler, and what its answers do.

use insta::assert_snapshot;
use pmcwatch::events::catalogue::Entry;
use pmcwatch::message::{MetricProblem, Unavailable};
use pmcwatch::sampler::metric_catalogue::Offer;
use pmcwatch::sampler::{Ending, Update};
use pmcwatch::store::config::Preset;
use pmcwatch::tui::listing::EventList;
use pmcwatch::tui::order::Reply;

use crate::rig::Rig;
use crate::script::{with_pmu, without_pmu};

fn stocked() -> Rig {
    let entry = |name: &str, description: &str| Entry {
        name: name.into(),
        kind: "cache".into(),
        description: description.into(),
    };
    let mut rig = Rig::running(with_pmu(1, &["cpu"]));
    let list = EventList {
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
        ..EventList::default()
    };
    rig.press("5 1").answer("ListEvents", Reply::Events(list));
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
fn a_metric_is_found_added_and_removed_like_an_event() {
    let offer = |name: &str, description: &str, problem| Offer {
        entry: Entry { name: name.into(), kind: "metric".into(), description: description.into() },
        groups: Vec::new(),
        core: None,
        source: None,
        system_wide: false,
        problem,
    };
    let metrics = vec![
        offer("tma_l3_bound", "Loads waited for the last cache", None),
        offer("tma_sampled", "", Some(MetricProblem::NeedsRetireLatency)),
    ];
    let mut rig = Rig::running(with_pmu(1, &["cpu"]));
    let list = EventList { metrics, ..EventList::default() };
    rig.press("5 1").answer("ListEvents", Reply::Events(list));
    assert_eq!(rig.press("a tma_sampled Enter").shows("needs retire latency").orders(), "[]");
    let added = rig.press("a loads Space waited Enter").grant().choice;
    assert_eq!((added.named_metrics, added.topdown_picks.len()), (vec!["tma_l3_bound".into()], 1));
    let removed = rig.press("a tma_l3_bound Enter").grant().choice;
    assert!(removed.named_metrics.is_empty() && removed.topdown_picks.is_empty());
}

#[test]
fn a_wildcards_rows_go_by_count_and_its_zeros_are_removed_together() {
    let mut setup = without_pmu();
    for counter in &mut setup.counters[1..4] {
        counter.wildcard = Some("s:*".into());
    }
    let mut rig = Rig::new(setup, Default::default());
    rig.second(|snapshot| snapshot.readings[0].values[1..].copy_from_slice(&[0, 0, 5]));
    let picture = rig.lacks("context-switches").picture(120, 36);
    let place = |words| picture.find(words).unwrap_or_else(|| panic!("{picture}"));
    assert!(place("page-faults") < place("2 more of s:* at 0"));
    let events = rig.press("Down Down x").grant().choice.events;
    assert_eq!(events[..3], ["task-clock", "page-faults", "cycles"]);
}

#[test]
fn a_refused_change_is_not_part_of_the_next() {
    let mut rig = stocked();
    assert!(rig.press("a nonsense Enter").orders().contains("nonsense"));
    rig.refuse("Replace", "no event is named `nonsense`").shows("No event is named `nonsense`");
    let events = rig.press("a cycles:u Enter").grant().choice.events;
    assert_eq!(events[9..], ["cache-misses", "cycles:u"]);
}

#[test]
fn removing_an_event_keeps_the_users_groups() {
    let mut rig = stocked();
    let lists = ["{task-clock},cs,migrations,faults", "{cycles,instructions,branches}:u,a,b,c"];
    let mut remove = |keys| {
        rig.app.state.live_mut().unwrap().request.choice.events = lists.map(String::from).into();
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
    rig.lacks("now opened").answer("SetAsGiven", Reply::Done).shows("now opened as given");
    let choice = rig.press("u").grant().choice;
    assert!(choice.user_only && choice.as_given);
    assert_eq!(
        Rig::running(without_pmu()).press("l").shows("✗ No hardware counters").orders(),
        "[]"
    );
}

#[test]
fn a_refusal_goes_to_the_order_that_it_answers() {
    // Two orders are open at once, and only the first fails.
    let mut rig = stocked();
    rig.press("2 u").refuse("SetPerThread", "too few descriptors");
    rig.press("u").shows("Too few descriptors").shows("still being made");
    rig.answer("Replace", Reply::Done).shows("Counting user mode only");
    assert!(rig.press("1 l").grant().choice.user_only);

    // And only the second.
    let mut rig = stocked();
    rig.press("2 u").refuse("Replace", "no such mode").shows("✗ No such mode");
    rig.press("s").lacks("No such mode").shows("from the next interval on");
    assert!(!rig.press("1 l").grant().choice.user_only);
}

#[test]
fn a_refused_layout_is_not_taken_for_the_running_one() {
    let mut rig = stocked();
    rig.press("3 g").refuse("SetAsGiven", "no counter is free").shows("✗ No counter is free");
    assert_eq!(rig.press("g").orders(), "[Sampler(SetAsGiven(true))]");
}

#[test]
fn only_a_new_target_is_ordered_again_when_the_sampler_ends_first() {
    let mut rig = stocked();
    rig.press("p").orders();
    rig.app.receive(Update::Ended(Ending::default()));
    assert!(rig.orders().contains("target: System"));

    let mut rig = stocked();
    rig.press("u").orders();
    rig.app.receive(Update::Ended(Ending::default()));
    assert_eq!(rig.shows("✗ Counting has ended").orders(), "[]");
    assert!(rig.press("p").orders().contains("target: System"));
}
