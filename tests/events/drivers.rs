//! What the kernel's drivers do on machines that the lab cannot boot, or that need no boot.

use std::io::Error;

use pmcwatch::events::Host;
use pmcwatch::kernel::refusal::why_unavailable;
use pmcwatch::message::Unavailable;

use crate::fixture::*;

/// An RK3588: four Cortex-A55 cores, and then four A76. Only the A76 has `br_retired` here.
fn big_little() -> Fixture {
    let cpu = |number: u32, file: &str| format!("sys/devices/system/cpu/cpu{number}/{file}");
    Fixture::arm(0x412fd050, "arm-common")
        .core_pmu("armv8_cortex_a76", "4-7", "arm arm-common arm-retired-branches")
        .file(&cpu(4, "regs/identification/midr_el1"), "0x00000000414fd0b0")
        .file(&cpu(0, "cpu_capacity"), "414")
        .file(&cpu(4, "cpu_capacity"), "1024")
}

#[test]
fn the_large_arm_cores_come_first_though_their_cpus_come_last() {
    let machine = big_little();
    let names: Vec<&str> = machine.sysfs.core_pmus().iter().map(|pmu| &*pmu.name).collect();
    assert_eq!(names, ["armv8_cortex_a76", "armv8_pmuv3_0"]);
}

/// Before Linux 6.6 the driver refuses a generic event that names its PMU. The codes are those of
/// the Arm architecture, as the driver itself maps the generic events.
#[test]
fn big_little_opens_every_generic_event_by_its_arm_code() {
    let (machine, big, little) = (big_little(), 11, 10);
    let codes = [
        ("cycles", 0x11),
        ("instructions", 0x08),
        ("cache-references", 0x04),
        ("cache-misses", 0x03),
        ("branch-misses", 0x10),
        ("bus-cycles", 0x1d),
        ("L1-dcache-loads", 0x04),
        ("L1-dcache-load-misses", 0x03),
        ("L1-icache-loads", 0x14),
        ("L1-icache-load-misses", 0x01),
        ("LLC-loads", 0x36),
        ("LLC-load-misses", 0x37),
        ("dTLB-loads", 0x25),
        ("dTLB-load-misses", 0x05),
        ("iTLB-loads", 0x26),
        ("iTLB-load-misses", 0x02),
        ("branch-loads", 0x12),
        ("branch-load-misses", 0x10),
    ];
    for (name, code) in codes {
        assert_eq!(encodings(&machine.event(name)), [(big, code, 0), (little, code, 0)], "{name}");
    }
    assert_eq!(encodings(&machine.event("branches")), [(big, 0x21, 0), (little, 0x0c, 0)]);
    let events = "branches,branch-misses,cache-references,cache-misses,LLC-loads,LLC-load-misses";
    let ratios = ["branch_miss_ratio", "cache_miss_ratio", "llc_miss_ratio"];
    assert_eq!(metrics_of(&machine, events), ratios);
}

/// Those beside the requested events.
fn metrics_of(machine: &Fixture, events: &str) -> Vec<String> {
    let selection = machine.select(&choice(events, 0), &PROCESS, |_| false);
    let shown = selection.metrics.into_iter().filter(|metric| metric.row.is_some());
    shown.map(|metric| metric.name).collect()
}

#[test]
fn no_tlb_miss_ratio_divides_by_a_count_of_the_second_level() {
    let events = "dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses,instructions";
    let cases = [
        (Fixture::amd(0x17, 0x31), ""),
        (Fixture::amd(0x1a, 0x02), ""),
        (Fixture::intel(0x2a, ""), "dtlb_miss_ratio "),
        (Fixture::intel(0x3a, ""), "dtlb_miss_ratio "),
        (Fixture::intel(0x5e, ""), "dtlb_miss_ratio "),
        (Fixture::amd(0x15, 0x02), "dtlb_miss_ratio itlb_miss_ratio "),
        (Fixture::arm(0x413fd0c1, ""), "dtlb_miss_ratio itlb_miss_ratio "),
    ];
    for (machine, ratios) in cases {
        assert_eq!(metrics_of(&machine, events).join(" "), format!("{ratios}dtlb_mpki itlb_mpki"));
    }
    assert_contains(Fixture::intel(0x5e, "").event("iTLB-loads").description, "hit the second");
}

#[test]
fn a_model_without_e_cores_is_no_hybrid() {
    let machine = Fixture::bare_intel(0x97)
        .core_pmu("cpu_core", "0-7", "intel frontend metrics level-2")
        .core_pmu("cpu_atom", "", "intel e-core")
        // Booted with `nosmt`.
        .file("sys/devices/system/cpu/present", "0-15")
        .file("sys/devices/system/cpu/online", "0-7");
    let [pmu] = machine.sysfs.core_pmus() else { panic!("{:?}", machine.sysfs.core_pmus()) };
    assert!(pmu.serves(15), "a sibling that comes online later");
    assert_eq!(encodings(&machine.event("cycles")), [(0, 0, 0)]);
    let pmu = "cpu_atom".into();
    assert_eq!(machine.event("cpu_atom/cycles/").unavailable, Some(Unavailable::NoSuchPmu { pmu }));
}

#[test]
fn only_a_code_that_the_user_wrote_is_blamed_for_einval() {
    let machine = Fixture::intel(0x8f, "");
    let why = |name: &str| {
        let error = Error::from_raw_os_error(libc::EINVAL);
        why_unavailable(&machine.event(name).sources[0], &error, &machine.sysfs)
    };
    assert_eq!(
        [why("iTLB-loads"), why("r1234")],
        [Unavailable::NotOnThisCpu, Unavailable::Rejected]
    );
}
