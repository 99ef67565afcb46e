//! Opening, closing and following the topdown tree.

use std::sync::Arc;

use pmcwatch::analysis::expression::Expression;
use pmcwatch::analysis::figures::Figure;
use pmcwatch::analysis::setup::Setup;
use pmcwatch::analysis::topdown::table::Situation;
use pmcwatch::analysis::topdown::{Extent, Pick, Sighting, Steps};
use pmcwatch::events::{Host, machines};
use pmcwatch::sampler::Control;
use pmcwatch::tui::order::{Order, Reply};
use pmcwatch::tui::state::{Feed, Replay};
use pmcwatch::tui::theme::Look;

use crate::rig::Rig;
use crate::script::with_pmu;

const PATH: [&str; 4] = ["backend_bound", "memory_bound", "dram_bound", "mem_latency"];
const SHARES: [(&str, f64); 7] = [
    ("l1_bound", 0.06),
    ("l2_bound", 0.03),
    ("l3_bound", 0.09),
    ("dram_bound", 0.42),
    ("mem_bandwidth", 0.05),
    ("mem_latency", 0.65),
    ("store_bound", 0.02),
];

fn following() -> Extent {
    Extent { level: 1, picks: Vec::new(), follow: true }
}

/// The script's levels 1 and 2, and Sapphire Rapids' nodes below, as the sampler would give them.
fn setup_for(extent: &Extent) -> Setup {
    let machine = machines::Machine::named("sapphirerapids").unwrap();
    let situation = Situation { pmu: &machine.core_pmus()[0], smt: false, whole_cores: false };
    let recipe = situation.recipes().next().unwrap();
    let whole = recipe.bind_whole_tree(situation, &mut |_, _| Ok(Expression::Number(1.0))).unwrap();
    let mut setup = with_pmu(2, &["cpu"]);
    let method = setup.cores[0].topdown.as_mut().unwrap();
    let mut steps = Steps::new(&whole.tree, extent, &PATH.map(String::from));
    for node in whole.tree.iter().filter(|node| node.level() > 2) {
        let value = SHARES.iter().find(|(name, _)| *name == node.name).map(|(_, share)| *share);
        if !steps.paused.contains(&node.name) {
            method.ratios.push((node.name.clone(), Expression::Number(value.unwrap_or(0.01))));
        } else if let (Some(value), true) = (value, extent.follow) {
            let figure = Figure { value, estimate: false };
            steps.last_seen.insert(node.name.clone(), Sighting { figure, time_ns: 18_000_000_000 });
        }
    }
    (method.tree, method.thresholds, method.steps) = (whole.tree, whole.thresholds, Some(steps));
    setup
}

/// Answers the order for other steps, which keep the setup's serial, and gives what was asked.
#[track_caller]
fn grant(rig: &mut Rig) -> Extent {
    let orders = rig.take_orders();
    let [(id, Order::Sampler(Control::SetTopdown(extent)))] = &orders[..] else {
        panic!("{orders:?}")
    };
    rig.app.answer(*id, Reply::Done);
    rig.setup = Arc::new(setup_for(extent));
    rig.run(1);
    extent.clone()
}

fn children_of(names: &[&str]) -> Extent {
    let picks = names.iter().map(|name| Pick::ChildrenOf(name.to_string())).collect();
    Extent { level: 1, picks, follow: false }
}

fn drilling() -> Rig {
    let mut rig = Rig::running(with_pmu(1, &["cpu"]));
    assert_eq!(grant(rig.press("d")), following());
    rig
}

#[test]
fn d_follows_the_bottleneck_and_keeps_the_totals() {
    let mut rig = drilling();
    assert_eq!(rig.app.state.history.totals().0.frames, 31);
    rig.lacks("totals start again").shows("Memory latency, 65% of cycles");
    insta::assert_snapshot!("following_120x36", rig.picture(120, 36));
    insta::assert_snapshot!("following_80x24", rig.picture(80, 24));
    insta::assert_snapshot!("following_zoomed", rig.press("z").picture(120, 36));
}

#[test]
fn a_paused_node_shows_its_last_figure_and_its_age() {
    let mut rig = drilling();
    rig.shows("13s ago, of cycles 9.0%").run(5).shows("18s ago, of cycles 9.0%");
    rig.press("Up Up Up Enter").shows("9.0% of cycles, 18s ago. It is paused");
    rig.shows("not add up").shows("What to try").shows("Measure next");
}

#[test]
fn o_opens_and_closes_one_step_at_a_time() {
    let mut rig = Rig::running(with_pmu(1, &["cpu"]));
    assert_eq!(grant(rig.press("o")), children_of(&PATH[..1]));
    rig.shows("├ Memory +").lacks("Light ops").lacks("add up");
    assert_eq!(grant(rig.press("Down o")), children_of(&PATH[..2]));
    rig.shows("├ DRAM + of cycles 42.0%").shows("Only shares of slots add up");
    assert_eq!(grant(rig.press("Up o")), children_of(&[]));
    rig.shows("Backend +").lacks("DRAM");
}

#[test]
fn a_node_opens_beside_the_followed_path_and_closing_the_path_holds_the_tree() {
    let mut rig = drilling();
    let beside = Extent { follow: true, ..children_of(&["retiring"]) };
    assert_eq!(grant(rig.press("Home o")), beside);
    assert_eq!(grant(rig.shows("Light ops").press("o")), following());
    assert_eq!(grant(rig.press("End Up Up Up Up o")), children_of(&PATH[..2]));
    rig.shows("Holding the tree").lacks("Mem latency").lacks("ago");
}

#[test]
fn d_again_holds_the_tree_and_a_leaf_does_not_open() {
    let mut rig = drilling();
    assert_eq!(grant(rig.press("d")), children_of(&PATH[..3]));
    rig.press("o").shows("nothing below Memory latency");
    assert_eq!(rig.orders(), "[]");
}

#[test]
fn a_replay_folds_its_tree_without_an_order() {
    let feed = Feed::Replay(Replay::default());
    let mut rig = Rig::fed(feed, setup_for(&following()), Look::default());
    rig.run(30).shows("Mem latency").press("Tab Up Up o").lacks("Mem latency");
    rig.press("o").shows("Mem latency").press("Home o").shows("Light ops");
    assert_eq!(rig.orders(), "[]");
}

#[test]
fn any_keys_at_any_size_leave_a_tree_that_draws() {
    let mut random = fastrand::Rng::with_seed(15);
    let mut rig = drilling();
    for _ in 0..150 {
        rig.press(["o", "o", "d", "Up", "Down", "Down", "End", "z", "Tab"][random.usize(..9)]);
        for (id, order) in rig.take_orders() {
            let Order::Sampler(Control::SetTopdown(extent)) = order else { continue };
            rig.app.answer(id, Reply::Done);
            rig.setup = Arc::new(setup_for(&extent));
            rig.run(1);
        }
        rig.picture(random.u16(1..200), random.u16(1..60));
        assert!(rig.picture(120, 36).contains("Backend"));
    }
}
