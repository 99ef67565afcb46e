//! The product's formulas and codes against published outputs of `perf stat`.

use std::collections::BTreeMap;

use pmcwatch::analysis::setup::Target;
use pmcwatch::analysis::topdown::Breakdown;
use serde::Deserialize;

use crate::fixture::*;

type Counts = BTreeMap<String, u64>;

#[derive(Deserialize)]
struct Vector {
    id: String,
    family: String,
    formula: String,
    counts: Counts,
    /// Where perf counted an event such as cycles once for each group.
    groups: Option<Vec<Counts>>,
    printed: BTreeMap<String, f64>,
    /// The coarser step of an old perf's output.
    printed_step: Option<f64>,
    /// That perf opened events twice, and printed a mixture.
    duplicate_counts: Option<Counts>,
    plausible: Option<bool>,
}

/// The codes in the vendors' manuals, apart from the product's tables.
fn code(family: &str, name: &str) -> u64 {
    match name {
        "cpu_clk_unhalted.thread" | "cpu_clk_unhalted.core" | "topdown-total-slots" => 0x3c,
        "cpu_clk_unhalted.thread_any" => 0x20003c,
        "cpu_clk_unhalted.one_thread_active" => 0x23c,
        "cpu_clk_unhalted.ref_xclk" => 0x13c,
        "inst_retired.any" => 0xc0,
        "uops_issued.any" | "topdown-slots-issued" => 0x10e,
        "uops_retired.retire_slots" | "topdown-slots-retired" => 0x2c2,
        "uops_retired.macro_fused" => 0x4c2,
        "idq_uops_not_delivered.core" | "topdown-fetch-bubbles" => 0x19c,
        "idq_uops_not_delivered.cycles_0_uops_deliv.core" => 0x400019c,
        "int_misc.recovery_cycles" => 0x10d,
        "int_misc.recovery_cycles_any" => 0x20010d,
        "topdown-recovery-bubbles" => 0x100010d,
        "br_misp_retired.all_branches" => 0xc5,
        "machine_clears.count" => 0x10401c3,
        "cycle_activity.stalls_mem_any" => 0x140014a3,
        "cycle_activity.stalls_total" => 0x40004a3,
        "exe_activity.1_ports_util" => 0x2a6,
        "exe_activity.2_ports_util" => 0x4a6,
        "exe_activity.bound_on_stores" => 0x40a6,
        "slots" => 0x400,
        "topdown-retiring" => 0x8000,
        "topdown-bad-spec" => 0x8100,
        "topdown-fe-bound" => 0x8200,
        "topdown-be-bound" => 0x8300,
        "topdown-heavy-ops" => 0x8400,
        "topdown-br-mispredict" => 0x8500,
        "topdown-fetch-lat" => 0x8600,
        "topdown-mem-bound" => 0x8700,
        "int_misc.uop_dropping" if family == "intel-icl" => 0x100d,
        "int_misc.uop_dropping" => 0x10ad,
        "int_misc.clears_count" => 0x104010d,
        "topdown_retiring.all" => 0xc2,
        "topdown_fe_bound.all" => 0x71,
        "topdown_be_bound.all" => 0x74,
        "topdown_fe_bound.frontend_latency" => 0x7271,
        "topdown_fe_bound.frontend_bandwidth" => 0x8d71,
        "topdown_bad_speculation.mispredict" => 0x473,
        "topdown_bad_speculation.machine_clears" => 0x373,
        "ls_not_halted_cyc" => 0x76,
        "de_no_dispatch_per_slot.no_ops_from_frontend" => 0x1000001a0,
        "de_no_dispatch_per_slot.no_ops_from_frontend,cmask=6" => 0x1060001a0,
        "de_no_dispatch_per_slot.backend_stalls" => 0x100001ea0,
        "de_src_op_disp.all" => 0x7aa,
        "ex_ret_ops" => 0xc1,
        "ex_ret_ucode_ops" => 0x1000000c2,
        "ex_ret_brn_misp" => 0xc3,
        "resyncs_or_nc_redirects" => 0x96,
        "ex_no_retire.not_complete" => 0x2d6,
        "ex_no_retire.load_not_complete" => 0xa2d6,
        "cpu_cycles" => 0x11,
        "op_retired" => 0x3a,
        "op_spec" => 0x3b,
        "stall_slot_backend" => 0x3d,
        "stall_slot_frontend" => 0x3e,
        "stall_slot" => 0x3f,
        _ => panic!("no code for {name}"),
    }
}

impl Vector {
    /// A machine on which the product picks the formula that this perf used.
    fn machine(&self) -> Fixture {
        match self.formula.as_str() {
            "legacy_core_wide" | "legacy_thread" => Fixture::intel(0x5E, "four-wide smt"),
            "legacy_no_smt" => Fixture::intel(0x5E, "four-wide"),
            // Its counts were printed after scaling.
            "legacy_sysfs" => Fixture::intel(0xFE, "four-wide")
                .file("sys/bus/event_source/devices/cpu/events/topdown-total-slots.scale", "1")
                .file(
                    "sys/bus/event_source/devices/cpu/events/topdown-recovery-bubbles.scale",
                    "1",
                ),
            "metrics_plain" => Fixture::intel(0xFE, "metrics level-2"),
            "metrics_icl" => Fixture::intel(0x8C, "metrics"),
            "metrics_glc" => Fixture::intel(0x8F, "metrics level-2"),
            "gracemont" => Fixture::intel(0xBE, "e-core"),
            "zen" => Fixture::amd(0x19, 0x61),
            "arm_generic_n2_erratum" => Fixture::arm(0x410fd490, "arm-slots"),
            other => panic!("no machine for {other}"),
        }
    }

    /// Level 1 events that this perf did not count. They feed none of the shares that it printed.
    fn stand_ins(&self) -> &'static [u64] {
        match self.family.as_str() {
            "intel-legacy" => &[0x10d],
            "intel-gracemont" => &[0xc2, 0x71, 0x74],
            "amd-zen4" => &[0x1000060a0, 0x7aa],
            // Without mispredicts, today's formula is the one that it used.
            "arm-n2" => &[0x10],
            _ => &[],
        }
    }

    fn break_down(&self) -> Breakdown {
        let whole_cores = self.formula == "legacy_core_wide";
        let unprivileged = self.id == "skl-unprivileged-partial";
        let machine = self.machine();
        let target = if whole_cores { Target::System } else { PROCESS };
        let selection =
            machine.select(&choice("cs", 2), &target, |code| unprivileged && code >> 21 & 1 == 1);
        let encode = |counts: &Counts| {
            let mut counts: BTreeMap<u64, u64> =
                counts.iter().map(|(name, count)| (code(&self.family, name), *count)).collect();
            // The kernel's file for the same event has a cmask, which changes nothing.
            counts.extend(counts.get(&0x20010d).map(|count| (0x120010d, *count)));
            counts
        };
        let groups = self.groups.clone().unwrap_or_else(|| vec![self.counts.clone()]);
        let mut groups: Vec<_> = groups.iter().map(encode).collect();
        for code in self.stand_ins().iter().filter(|code| !encode(&self.counts).contains_key(code))
        {
            groups[0].insert(*code, 0);
        }
        let (_, mut figures) = machine.figures(&selection, &groups);
        figures.cores.remove(0).topdown.unwrap_or_else(|| panic!("{} has no breakdown", self.id))
    }
}

#[test]
fn every_published_output_is_reproduced() {
    let vectors: Vec<Vector> = serde_json::from_str(include_str!("topdown-vectors.json")).unwrap();
    assert_eq!(vectors.len(), 31);
    let mut misses = Vec::new();
    for vector in vectors {
        let breakdown = vector.break_down();
        let tolerance = match (vector.printed_step, &vector.duplicate_counts) {
            (Some(step), _) => step / 2.0,
            (None, Some(_)) => 0.55,
            (None, None) => 0.2,
        };
        for (name, printed) in &vector.printed {
            let ours = breakdown.share(name).map(|share| share * 100.0);
            if !ours.is_some_and(|ours| (ours - printed).abs() <= tolerance) {
                misses.push(format!("{}: {name} is {ours:?}, not {printed}", vector.id));
            }
        }
        if ["backend_bound", "retiring"].iter().all(|name| vector.printed.contains_key(*name)) {
            let plausible = vector.plausible.unwrap_or(true);
            assert_eq!(breakdown.problem.is_none(), plausible, "{}: {breakdown:?}", vector.id);
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}
