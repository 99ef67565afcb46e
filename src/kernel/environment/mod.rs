//! What, beside the workload, decides how counters behave and what they cost.

pub mod boot;
mod debug;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::sysfs::{Sysfs, files_in, read_text};
use crate::events::pmu::format_ranges;
use crate::events::{Host, Pmu};
pub use debug::DebugOptions;

const SYSCTLS: [&str; 6] = [
    "perf_event_paranoid",
    "perf_event_mlock_kb",
    "perf_event_max_sample_rate",
    "perf_event_max_stack",
    "perf_cpu_time_max_percent",
    "perf_user_access",
];

/// The name that QEMU gives itself when it emulates an x86 CPU instead of running on one.
const EMULATOR: &str = "QEMU emulation";

/// `None` is what the machine does not tell. Nothing here is the host's or the user's name as
/// such, but the command line can hold either.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Environment {
    pub kernel: String,
    pub command_line: String,
    /// `None` when neither a config nor the kernel's symbols could be read.
    pub debug: Option<DebugOptions>,
    /// The few ordinary options that move costs, without `CONFIG_`.
    pub config: BTreeMap<String, String>,
    pub mitigations: BTreeMap<String, String>,
    pub cpu: String,
    pub online_cpus: String,
    pub microcode: Option<String>,
    pub hypervisor: Option<String>,
    pub governor: Option<String>,
    pub clock_source: Option<String>,
    pub smt: Option<bool>,
    pub nmi_watchdog: Option<bool>,
    pub sysctls: BTreeMap<String, i32>,
    /// The most that this user may count: `nothing`, `user mode`, `kernel mode` or `whole CPUs`.
    pub rights: String,
    pub pmus: BTreeMap<String, PmuFacts>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PmuFacts {
    /// Those that sysfs names.
    pub events: BTreeSet<String>,
    /// The generic events that open on a core PMU, if this user may try them.
    pub generic_events: Option<BTreeSet<String>>,
    /// The general counters that a trial found free.
    pub usable_counters: Option<u32>,
    /// This and all below are for core PMUs only.
    pub rotation_ms: Option<u64>,
    pub cpu_id: Option<String>,
    /// The name of the core design, if pmcwatch knows it.
    pub core: Option<String>,
    /// Absent if it serves every CPU.
    pub cpus: Option<String>,
    /// The files of its `caps` directory.
    #[serde(default)]
    pub caps: BTreeMap<String, String>,
    /// The files of its `format` directory, without their text.
    #[serde(default)]
    pub terms: Vec<String>,
    /// The general counters that one group may have, free or not.
    pub general_counters: Option<u32>,
    /// The events that have a counter of their own.
    #[serde(default)]
    pub fixed_counters: Vec<String>,
    /// Each generic or topdown event that does not open, with the reason in words.
    #[serde(default)]
    pub refused_events: BTreeMap<String, String>,
}

impl Environment {
    /// What the files under `root` tell. Rights, generic events and usable counters take a trial.
    pub fn read(root: &Path) -> Self {
        let sysfs = Sysfs::at(root);
        let text = |path: &str| read_text(root.join(path));
        let kernel = text("proc/sys/kernel/osrelease").unwrap_or_default();
        let command_line = text("proc/cmdline").unwrap_or_default();
        let config = debug::Config::find(root, &kernel);
        let info = sysfs.first_cpu_info();
        let cores = sysfs.registered_core_pmus();
        let cores = cores.iter().map(|pmu| (pmu.name.clone(), core_facts(pmu, &sysfs)));
        let others = sysfs.other_pmus().iter().map(|pmu| (pmu.name.clone(), facts(pmu)));
        Self {
            debug: debug::options(root, config.as_ref(), &command_line),
            config: config.map(|config| config.that_move_costs()).unwrap_or_default(),
            kernel,
            command_line,
            mitigations: files_in(root.join("sys/devices/system/cpu/vulnerabilities")),
            cpu: cpu_name(root, &info),
            online_cpus: format_ranges(&sysfs.online_cpus()),
            microcode: info.get("microcode").cloned(),
            // Only x86 has a flag whose absence proves bare metal.
            hypervisor: hypervisor(&sysfs).or(info.contains_key("flags").then(|| "none".into())),
            governor: governors(root, &sysfs),
            clock_source: text("sys/devices/system/clocksource/clocksource0/current_clocksource"),
            smt: text("sys/devices/system/cpu/smt/active").map(|active| active == "1"),
            nmi_watchdog: sysfs.sysctl("nmi_watchdog").map(|on| on != 0),
            sysctls: (SYSCTLS.into_iter())
                .filter_map(|name| Some((name.into(), sysfs.sysctl(name)?)))
                .collect(),
            rights: String::new(),
            pmus: cores.chain(others).collect(),
        }
    }

    /// No silicon runs the instructions, so any PMU is a model that need not count them.
    pub fn is_emulated(&self) -> bool {
        self.hypervisor.as_deref() == Some(EMULATOR) || self.cpu.starts_with("QEMU TCG")
    }

    pub fn debug_options(&self) -> impl Iterator<Item = &String> {
        self.debug.iter().flat_map(|debug| &debug.options)
    }
}

fn facts(pmu: &Pmu) -> PmuFacts {
    PmuFacts { events: pmu.aliases.keys().cloned().collect(), ..PmuFacts::default() }
}

fn core_facts(pmu: &Pmu, sysfs: &Sysfs) -> PmuFacts {
    let cpus = |cpus: &[u32]| if cpus.is_empty() { "none".into() } else { format_ranges(cpus) };
    PmuFacts {
        rotation_ms: Some(pmu.rotation_ms),
        cpu_id: Some(pmu.cpu.to_string()),
        core: pmu.core().map(|core| core.name.clone()),
        cpus: pmu.cpus.as_deref().map(cpus),
        caps: files_in(sysfs.pmu_directory(&pmu.name).join("caps")),
        terms: pmu.formats.keys().cloned().collect(),
        ..facts(pmu)
    }
}

/// A cloud gives many generations one name, so the numbers go with it.
fn cpu_name(root: &Path, info: &BTreeMap<String, String>) -> String {
    let field = |key: &str| info.get(key).map_or("?", String::as_str);
    if info.contains_key("CPU implementer") {
        format!("Arm implementer {}, part {}", field("CPU implementer"), field("CPU part"))
    } else if info.contains_key("model name") {
        format!(
            "{} (family {}, model {})",
            field("model name"),
            field("cpu family"),
            field("model")
        )
    } else {
        read_text(root.join("proc/sys/kernel/arch")).unwrap_or_else(|| "unknown".into())
    }
}

fn governors(root: &Path, sysfs: &Sysfs) -> Option<String> {
    let of = |cpu: u32| {
        read_text(root.join(format!("sys/devices/system/cpu/cpu{cpu}/cpufreq/scaling_governor")))
    };
    let names: BTreeSet<String> = sysfs.online_cpus().into_iter().filter_map(of).collect();
    (!names.is_empty()).then(|| Vec::from_iter(names).join(", "))
}

/// The hypervisor's name, such as `KVM`, if the machine shows one.
pub fn hypervisor(sysfs: &Sysfs) -> Option<String> {
    if let Some(flags) = sysfs.first_cpu_info().get("flags") {
        return flags.split(' ').any(|flag| flag == "hypervisor").then(cpuid_vendor);
    }
    // Arm has no such flag: only the firmware can tell.
    let text = |path: &str| read_text(sysfs.root().join(path));
    let firmware_names = [
        "sys/class/dmi/id/sys_vendor",
        "sys/class/dmi/id/product_name",
        "sys/firmware/devicetree/base/compatible",
    ];
    let is_virtual = |name: &String| {
        ["qemu", "kvm", "vmware", "virt"].iter().any(|word| name.to_lowercase().contains(word))
    };
    text("sys/hypervisor/type")
        .or_else(|| firmware_names.into_iter().filter_map(text).find(is_virtual))
}

#[cfg(target_arch = "x86_64")]
fn cpuid_vendor() -> String {
    let leaf = std::arch::x86_64::__cpuid(0x4000_0000);
    let bytes = [leaf.ebx, leaf.ecx, leaf.edx].map(u32::to_le_bytes).concat();
    match String::from_utf8_lossy(&bytes).trim_matches(['\0', ' ']) {
        "KVMKVMKVM" => "KVM",
        "TCGTCGTCGTCG" => EMULATOR,
        "Microsoft Hv" => "Hyper-V",
        "VMwareVMware" => "VMware",
        "XenVMMXenVMM" => "Xen",
        "" => "unnamed",
        other => other,
    }
    .into()
}

#[cfg(not(target_arch = "x86_64"))]
fn cpuid_vendor() -> String {
    "unnamed".into()
}
