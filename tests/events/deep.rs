//! The tree below level 2 on each family's sysfs. The counts are round, and each figure is worked
//! out from the vendor's formula, or stands in the lab's files.

use std::collections::BTreeMap;

use pmcwatch::analysis::topdown::table::stand_in;
use pmcwatch::analysis::topdown::{Breakdown, Pick};
use pmcwatch::events::{Host, Resolver, machines};
use pmcwatch::sampler::Choice;
use pmcwatch::sampler::selection::Selection;

use crate::fixture::*;

pub fn sapphire_rapids() -> Fixture {
    Fixture::intel(0x8F, "frontend metrics level-2")
}

fn lab_file(name: &str) -> toml::Table {
    let path = format!("{}/tests/lab/rates/{name}.toml", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).unwrap().parse().unwrap()
}

fn number(value: &toml::Value) -> f64 {
    value.as_float().unwrap_or_else(|| value.as_integer().unwrap() as f64)
}

/// A count for each raw code of a file in the lab's `rates`.
pub fn lab_counts(name: &str) -> BTreeMap<u64, u64> {
    let shifts =
        [("event", 0), ("umask", 8), ("edge", 18), ("any", 21), ("inv", 23), ("cmask", 24)];
    let bits = |term: &str| {
        let (name, value) = term.split_once('=').unwrap();
        let value = match value.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16),
            None => value.parse(),
        };
        value.unwrap() << shifts.iter().find(|(known, _)| *known == name).unwrap().1
    };
    let count = |event: &toml::Value| {
        let code = event["terms"].as_str().unwrap().split(',').map(bits).sum();
        (code, number(&event["per_us"]) as u64 * 1000)
    };
    lab_file(name)["events"].as_table().unwrap().values().map(count).collect()
}

/// Events that `counts` leaves out count 0. The last core type is the smallest.
fn break_down(machine: &Fixture, selection: &Selection, counts: &[(u64, u64)]) -> Breakdown {
    let sources = selection.events.iter().flat_map(|event| &event.sources);
    let mut all: BTreeMap<u64, u64> =
        sources.map(|source| (source.code.unwrap_or(source.encoding.config[0]), 0)).collect();
    all.extend(counts.iter().copied());
    machine.figures(selection, &[all]).1.cores.pop().unwrap().topdown.unwrap()
}

fn whole_tree(machine: &Fixture, counts: &[(u64, u64)]) -> Breakdown {
    break_down(machine, &machine.select(&choice("cs", 4), &PROCESS, |_| false), counts)
}

/// `expected` is `name value unit` between commas. A fraction is given in percent.
#[track_caller]
fn assert_figures(breakdown: &Breakdown, expected: &str) {
    let show = |part: &str| {
        let name = part.split(' ').next().unwrap();
        let mut figures = breakdown.shares.iter().chain(&breakdown.evidence);
        let (node, value) = figures.find(|(node, _)| node.name == name).expect(name);
        let value = if node.unit.is_fraction() { value * 100.0 } else { *value };
        format!("{name} {} {}", (value * 100.0).round() / 100.0, node.unit.key())
    };
    assert_eq!(expected.split(", ").map(show).collect::<Vec<_>>().join(", "), expected);
    assert_eq!(breakdown.problem, None);
}

fn path(breakdown: &Breakdown) -> String {
    breakdown.path().collect::<Vec<_>>().join(" ")
}

#[test]
fn every_node_of_the_labs_machines_has_intels_figure() {
    for (name, machine, end) in [
        ("sapphirerapids-deep", sapphire_rapids(), "mem_latency"),
        ("icelake-deep", Fixture::intel(0x7E, "frontend metrics"), "mem_bandwidth"),
        ("skylake-deep", Fixture::intel(0x5E, "frontend four-wide smt"), "mem_latency"),
    ] {
        let breakdown = whole_tree(&machine, &Vec::from_iter(lab_counts(name)));
        let mut expected = lab_file(name)["expected"].as_table().unwrap().clone();
        expected.remove("ipc");
        for (node, share) in &breakdown.shares {
            let percent = number(&expected.remove(&node.name).expect(&node.name));
            assert!((100.0 * share - percent).abs() < 0.01, "{name}: {} is {share}", node.name);
        }
        assert!(expected.is_empty(), "{name} lacks {expected:?}");
        assert_eq!(path(&breakdown), format!("backend_bound memory_bound dram_bound {end}"));
    }
}

#[test]
fn a_node_far_above_its_parent_is_possible_and_under_a_quiet_parent_no_bottleneck() {
    let mut counts = lab_counts("sapphirerapids-deep");
    // 13 cycles for each of 300 blocked loads, in 3,000 cycles.
    counts.insert(0x8203, 300_000);
    let breakdown = whole_tree(&sapphire_rapids(), &Vec::from_iter(counts));
    assert_figures(&breakdown, "l1_bound 6 cycles, store_fwd_blk 130 cycles");
    assert_eq!(breakdown.bottleneck.as_ref().unwrap().name, "mem_latency");
    let is_estimate = |name| breakdown.figure(name).unwrap().estimate;
    assert!(is_estimate("store_fwd_blk") && !is_estimate("l1_bound"));
}

#[test]
fn a_node_whose_event_does_not_open_is_left_out_with_the_reason() {
    let machine = sapphire_rapids();
    // memory_activity.stalls_l2_miss
    let selection = machine.select(&choice("cs", 3), &PROCESS, |code| code == 0x500_0547);
    let breakdown =
        break_down(&machine, &selection, &Vec::from_iter(lab_counts("sapphirerapids-deep")));
    assert_eq!((breakdown.share("l2_bound"), breakdown.share("l3_bound")), (None, None));
    assert_figures(&breakdown, "l1_bound 6 cycles, dram_bound 42 cycles");
    let counters: Vec<_> = selection.events.iter().map(Into::into).collect();
    let warnings = selection.methods[0].as_ref().unwrap().omissions(&breakdown, &counters);
    let [warning] = &warnings[..] else { panic!("{warnings:?}") };
    assert_contains(
        warning,
        "leaves out L2 bound, L3 bound: memory_activity.stalls_l2_miss is not",
    );
}

#[test]
fn a_step_whose_events_all_read_0_is_left_out() {
    let mut counts = lab_counts("sapphirerapids-deep");
    counts.retain(|code, _| ![0x47, 0xa6].contains(&(code & 0xff)));
    let breakdown = whole_tree(&sapphire_rapids(), &Vec::from_iter(counts));
    assert_eq!(breakdown.children(Some("memory_bound")).count(), 0);
    assert_eq!(path(&breakdown), "backend_bound memory_bound");
}

#[test]
fn one_picked_node_takes_its_own_events_and_is_not_blamed_unseen() {
    let machine = sapphire_rapids();
    let picked = Choice { topdown_picks: vec![Pick::Node("dram_bound".into())], ..choice("cs", 1) };
    let selection = machine.select(&picked, &PROCESS, |_| false);
    let counted = selection.events.iter().filter(|event| !event.sources.is_empty());
    let named = counted.map(|event| event.name.as_str()).filter(|name| name.contains('.'));
    assert_eq!(Vec::from_iter(named), ["int_misc.uop_dropping", "memory_activity.stalls_l3_miss"]);
    let breakdown =
        break_down(&machine, &selection, &Vec::from_iter(lab_counts("sapphirerapids-deep")));
    assert_figures(&breakdown, "memory_bound 58 slots, dram_bound 42 cycles");
    assert_eq!((breakdown.shares.len(), path(&breakdown)), (6, "backend_bound".into()));
}

#[test]
fn lion_cove_reads_its_memory_stalls_directly() {
    let slots = [(0x400, 8000), (0x8000, 1600), (0x8200, 800), (0x8300, 5600), (0x8700, 4800)];
    let stalls = [(0x3c, 1000), (0x146, 50), (0x246, 30), (0x446, 200), (0x846, 80), (0xc0, 1500)];
    let below = [(0x4d1, 30), (0x100012d, 300), (0x449, 50)];
    let machine = Fixture::intel(0xBD, "frontend metrics level-2");
    let breakdown = whole_tree(&machine, &[&slots[..], &stalls, &below].concat());
    assert_figures(
        &breakdown,
        "l1_bound 5 cycles, l2_bound 3 cycles, l3_bound 20 cycles, dram_bound 8 cycles, \
         sq_full 35 cycles, l3_hit_loads 20 per_kilo_instruction",
    );
    assert_eq!(path(&breakdown), "backend_bound memory_bound l3_bound sq_full");
}

#[test]
fn level_3_of_an_e_core_is_in_slots() {
    let upper = [(0x3c, 200), (0xc2, 200), (0x71, 200), (0x74, 500), (0x174, 50), (0x8d71, 80)];
    let below = [(0x171, 60), (0x871, 20), (0x4074, 300), (0x274, 150)];
    let breakdown = whole_tree(&Fixture::hybrid(0xB7), &[&upper[..], &below].concat());
    assert_figures(
        &breakdown,
        "cisc 6 slots, decode 2 slots, reorder_buffer 30 slots, mem_scheduler 15 slots, \
         allocation_restriction 5 slots",
    );
    assert!(breakdown.children(Some("fetch_bandwidth")).any(|(node, _)| node.name == "cisc"));
    assert!(breakdown.estimated.is_empty());
    assert_eq!(path(&breakdown), "backend_bound resource_bound reorder_buffer");
}

/// For a width of 5: retiring 30, bad speculation 10, frontend 10, backend 50.
const ARM_SLOTS: [(u64, u64); 6] =
    [(0x11, 100), (0x3f, 300), (0x3e, 50), (0x3d, 250), (0x3a, 75), (0x3b, 100)];

#[test]
fn neoverse_n3_multiplies_its_proportions_down_to_level_4() {
    let stalls = [(0x24, 50), (0x8164, 40), (0x816a, 10), (0x816d, 5)];
    let memory = [(0x8165, 8), (0x4005, 22), (0x8167, 6), (0x8168, 4)];
    let machine = Fixture::arm(0x410fd8e0, "arm-slots");
    let breakdown = whole_tree(&machine, &[&ARM_SLOTS[..], &stalls, &memory].concat());
    assert_figures(
        &breakdown,
        "backend_cache 30 slots, backend_cache_l1d 8 slots, backend_cache_l2d 22 slots, \
         backend_tlb 6 slots, backend_store 4 slots, backend_rename 5 slots",
    );
    assert_eq!(path(&breakdown), "backend_bound memory_bound backend_cache backend_cache_l2d");
}

#[test]
fn neoverse_n2_has_evidence_under_level_1_and_it_is_never_the_bottleneck() {
    let misses = [(0x08, 2000), (0x03, 80), (0x17, 30), (0x34, 4), (0x21, 400), (0x22, 10)];
    let machine = Fixture::arm(0x410fd493, "arm-slots");
    let breakdown = whole_tree(&machine, &[&ARM_SLOTS[..], &misses].concat());
    assert_figures(
        &breakdown,
        "data_l1_misses 40 per_kilo_instruction, l2_misses 15 per_kilo_instruction, \
         data_walks 2 per_kilo_instruction, mispredict_rate 2.5 miss_rate",
    );
    assert_eq!((breakdown.shares.len(), path(&breakdown)), (4, "backend_bound".into()));
}

#[test]
fn zen_shows_where_its_loads_were_served_from() {
    let slots = [(0x76, 1000), (0xc1, 1800), (0x7aa, 2400), (0x100001ea0, 3600)];
    let memory = [(0x2d6, 100), (0xa2d6, 90), (0xc0, 2000)];
    let fills = [(0x143, 60), (0x243, 20), (0x1443, 2), (0x843, 14), (0x4043, 6), (0xf045, 3)];
    let breakdown = whole_tree(&Fixture::amd(0x19, 0x11), &[&slots[..], &memory, &fills].concat());
    assert_figures(
        &breakdown,
        "fills_from_l2 30 per_kilo_instruction, fills_from_l3 10 per_kilo_instruction, \
         fills_from_other_caches 1 per_kilo_instruction, fills_from_dram 7 per_kilo_instruction, \
         fills_from_remote_dram 3 per_kilo_instruction, data_walks 1.5 per_kilo_instruction",
    );
    assert_eq!(path(&breakdown), "backend_bound memory_bound");
}

#[test]
fn a_drill_keeps_the_miss_rates_only_where_there_is_no_topdown() {
    let drill = Choice { events: Choice::default_events(true), drill: true, ..Choice::default() };
    for (machine, has_misses) in [(sapphire_rapids(), false), (Fixture::amd(0x19, 0x01), true)] {
        let events = machine.select(&drill, &PROCESS, |_| false).events;
        assert_eq!(events.iter().any(|event| event.name == "cache-misses"), has_misses);
    }
}

/// A slip in a table's formula or event would leave a node out without a word.
#[test]
fn every_node_is_in_some_tree_with_events_that_resolve() {
    let table: toml::Table = include_str!("../../assets/topdown-deep/nodes.toml").parse().unwrap();
    let nodes = table["node"].as_array().unwrap().iter();
    let mut unused: Vec<&str> = nodes.map(|node| node["name"].as_str().unwrap()).collect();
    let mut stand_ins = 0;
    for name in machines::names() {
        let machine = machines::Machine::named(name).unwrap();
        let resolver = Resolver::new(&machine);
        let selection = Selection::new(&resolver, &choice("cs", 4), &PROCESS, &mut |_| {}).unwrap();
        for event in &selection.events {
            assert_eq!(event.unavailable, None, "{name}: {}", event.name);
        }
        for (pmu, method) in machine.core_pmus().iter().zip(&selection.methods) {
            for node in method.iter().flat_map(|method| &method.tree) {
                unused.retain(|name| *name != node.name);
                if let Some(found) = stand_in(pmu, &node.name) {
                    assert!(resolver.resolve(&[&found.event]).is_ok(), "{name}: {found:?}");
                    stand_ins += 1;
                }
            }
        }
    }
    assert!(stand_ins > 300, "{stand_ins}");
    // No described machine has a memory controller.
    assert_eq!(unused, ["dram_traffic"]);
}
