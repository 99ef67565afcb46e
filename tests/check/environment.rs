//! Debug kernels and the rest of the environment, from trees that stand in for /proc and /sys.

use std::fs;
use std::io::Write;

use pmcwatch::kernel::environment::Environment;
use pmcwatch::probes::check::run::Run;

use crate::{assert_contains, healthy, reports};

const ORDINARY: &str = include_str!("fixtures/ordinary.config");
const KASAN: &str = include_str!("fixtures/kasan.config");
const CONFIG: &str = "boot/config-6.12.0";

fn read<T: AsRef<[u8]>>(files: &[(&str, T)]) -> Environment {
    let root = tempfile::tempdir().unwrap();
    let files = files.iter().map(|(path, content)| (*path, content.as_ref()));
    for (path, content) in files.chain([("proc/sys/kernel/osrelease", &b"6.12.0\n"[..])]) {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    Environment::read(root.path())
}

fn options<T: AsRef<[u8]>>(files: &[(&str, T)]) -> Option<String> {
    Some(Vec::from_iter(read(files).debug?.options).join(" "))
}

#[test]
fn a_kasan_kernel_gets_a_warning_without_a_baseline() {
    let report =
        |config| reports::text(&Run { environment: read(&[(CONFIG, config)]), ..healthy() }, None);
    assert_contains(&report(KASAN), "WARN: ");
    assert_contains(&report(KASAN), "this is a debug kernel (CONFIG_KASAN)");
    assert_contains(&report(ORDINARY), "PASS: ");
}

#[test]
fn the_config_is_found_in_each_of_its_places() {
    for path in [CONFIG, "lib/modules/6.12.0/config", "lib/modules/6.12.0/build/.config"] {
        assert_eq!(options(&[(path, KASAN)]).unwrap(), "CONFIG_KASAN");
    }
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(KASAN.as_bytes()).unwrap();
    let running_first = [("proc/config.gz", packer.finish().unwrap()), (CONFIG, ORDINARY.into())];
    assert_eq!(options(&running_first).unwrap(), "CONFIG_KASAN");
    assert_eq!(options(&[("boot/config-6.1.0", KASAN)]), None, "another kernel's");
}

#[test]
fn boot_parameters_are_matched_as_the_kernel_matches_them() {
    let cases = [
        ("quiet slub_debug=FZPU", "slub_debug=FZPU"),
        ("slub_debug", "slub_debug"),
        ("slab-debug=\"P,kmalloc-64\" page_poison=1", "page_poison=1 slab_debug=P,kmalloc-64"),
        ("slub_debug=- page_poison=0", ""),
        ("my.slub_debug=F slub_debugger note=\"a slub_debug b\"", ""),
        ("init=/bin/sh -- slub_debug", ""),
        // This kernel is built without it.
        ("debug_pagealloc=on", ""),
    ];
    for (line, expected) in cases {
        assert_eq!(options(&[(CONFIG, ORDINARY), ("proc/cmdline", line)]).unwrap(), expected);
    }
}

#[test]
fn an_option_that_is_switched_off_at_boot_is_not_flagged() {
    let cases = [
        ("CONFIG_SLUB_DEBUG_ON=y", "", "CONFIG_SLUB_DEBUG_ON"),
        ("CONFIG_SLUB_DEBUG_ON=y", "slub_debug=-", ""),
        ("CONFIG_KASAN=y\nCONFIG_KASAN_HW_TAGS=y", "kasan=off", ""),
        (KASAN, "kasan=off", "CONFIG_KASAN"),
        ("CONFIG_DEBUG_KMEMLEAK=y\nCONFIG_DEBUG_KMEMLEAK_DEFAULT_OFF=y", "", ""),
    ];
    for (config, line, expected) in cases {
        assert_eq!(options(&[(CONFIG, config), ("proc/cmdline", line)]).unwrap(), expected);
    }
}

#[test]
fn without_a_config_the_symbols_tell_or_it_is_unknown() {
    let lookalikes = "0 T lockdep_assert_cpus_held\n0 T __lock_acquire_hint\n0 t no_kasan_report\n";
    assert_eq!(options(&[("proc/kallsyms", lookalikes)]).unwrap(), "");
    let both = "0 T kasan_report\n0 T lock_acquire\n";
    assert_eq!(options(&[("proc/kallsyms", both)]).unwrap(), "CONFIG_KASAN CONFIG_LOCKDEP");
    assert_eq!(options(&[("proc/lockdep", "")]).unwrap(), "CONFIG_LOCKDEP");
    assert_eq!(options(&[("proc/cmdline", "slub_debug")]).unwrap(), "slub_debug");
    assert_eq!(options(&[("proc/cmdline", "quiet")]), None);
}

#[test]
fn the_machine_is_described_from_its_files() {
    let info =
        "cpu family\t: 6\nmodel\t: 85\nmodel name\t: Xeon\nmicrocode\t: 0x2b\nflags\t: fpu\n";
    let environment = read(&[
        ("proc/cpuinfo", info),
        ("proc/sys/kernel/nmi_watchdog", "1\n"),
        ("proc/sys/kernel/perf_event_paranoid", "-1\n"),
        ("sys/devices/system/cpu/online", "0,2-3\n"),
        ("sys/devices/system/cpu/smt/active", "0\n"),
        ("sys/devices/system/cpu/cpu0/cpufreq/scaling_governor", "powersave\n"),
        ("sys/devices/system/cpu/cpu3/cpufreq/scaling_governor", "performance\n"),
        ("sys/devices/system/cpu/vulnerabilities/meltdown", "Mitigation: PTI\n"),
        ("sys/devices/system/clocksource/clocksource0/current_clocksource", "hpet\n"),
        ("sys/bus/event_source/devices/cpu/type", "4\n"),
        ("sys/bus/event_source/devices/cpu/events/instructions", "event=0xc0\n"),
        (CONFIG, ORDINARY),
    ]);
    assert_eq!(environment.cpu, "Xeon (family 6, model 85)");
    assert_eq!(environment.online_cpus, "0,2-3");
    assert_eq!(environment.microcode.unwrap(), "0x2b");
    assert_eq!(environment.hypervisor.unwrap(), "none");
    assert_eq!(environment.governor.unwrap(), "performance, powersave");
    assert_eq!(environment.clock_source.unwrap(), "hpet");
    assert_eq!((environment.smt, environment.nmi_watchdog), (Some(false), Some(true)));
    assert_eq!(environment.sysctls["perf_event_paranoid"], -1);
    assert_eq!(environment.mitigations["meltdown"], "Mitigation: PTI");
    assert_eq!(environment.config["HZ"], "250");
    assert!(environment.pmus["cpu"].events.contains("instructions"));
}
