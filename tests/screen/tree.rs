//! The Topdown pane with trees that are not built in, and deeper than two levels.

use std::sync::Arc;

use pmcwatch::analysis::expression::Expression;
use pmcwatch::analysis::setup::Setup;
use pmcwatch::analysis::topdown::nodes::Node;

use crate::rig::Rig;
use crate::script::with_pmu;

/// Adds a node with a constant share, and a threshold of 10%, to one core type.
fn graft(setup: &mut Setup, core: usize, parent: &str, name: &str, share: f64) {
    let method = setup.cores[core].topdown.as_mut().unwrap();
    let at = method.tree.iter().position(|node| node.name == parent).unwrap();
    let under = [&method.tree[at].under[..], &[parent.into()]].concat();
    let [name, title, short] = [name; 3].map(String::from);
    let advice = format!("Advice on {name}.");
    method.ratios.push((name.clone(), Expression::Number(share)));
    method.thresholds.insert(name.clone(), 0.1);
    method
        .tree
        .insert(at + 1, Arc::new(Node { name, under, title, short, advice, ..Node::default() }));
}

/// Backend is 60%, and memory 45%.
fn deep(pmus: &[&str]) -> Setup {
    let mut setup = with_pmu(2, pmus);
    graft(&mut setup, 0, "memory_bound", "L1", 0.05);
    graft(&mut setup, 0, "memory_bound", "DRAM", 0.4);
    graft(&mut setup, 0, "DRAM", "Latency", 0.3);
    setup
}

#[test]
fn the_arrows_follow_the_bottleneck_to_level_4() {
    let mut rig = Rig::running(deep(&["cpu"]));
    rig.shows("Backend 60%").shows("Advice on Latency.").press("Tab z");
    for (label, share) in [
        ("● Backend", "60.0%◀"),
        ("├ Memory", "45.0%◀"),
        ("│ ├ DRAM", "40.0%◀"),
        ("▶ │ │ └ Latency", "30.0%◀"),
        ("│ └ L1", "5.0% "),
        ("└ Core", "15.0% "),
    ] {
        assert!(rig.row(label).contains(share), "{}", rig.picture(120, 36));
    }
    rig.press("Up Enter").shows("40.0% of all slots").shows("Advice on DRAM.");
}

#[test]
fn a_node_of_one_core_type_stands_under_its_parent() {
    let mut setup = deep(&["cpu_core", "cpu_atom"]);
    graft(&mut setup, 1, "fetch_latency", "Icache", 0.02);
    let mut rig = Rig::running(setup);
    let picture = rig.press("Tab z").picture(120, 50);
    let rows: Vec<&str> = picture.lines().collect();
    let at = rows.iter().position(|row| row.contains("│ └ Icache")).expect(&picture);
    assert!(rows[at - 1].contains("Fetch latency") && rows[at + 1].contains("Fetch bandwidth"));
    assert!(rows[at].find('–').unwrap() < rows[at].find("2.0%").unwrap());
}

#[test]
fn a_pane_that_is_too_low_keeps_the_way_to_the_bottleneck_longest() {
    let rig = Rig::running(deep(&["cpu"]));
    let first_height = |label: &str| {
        (24..45).find(|height| rig.picture(120, *height).contains(label)).expect(label)
    };
    let heights = ["└ Latency", "└ L1", "├ Light ops"].map(first_height);
    assert!(heights.is_sorted_by(|one, next| one < next), "{heights:?}");
}
