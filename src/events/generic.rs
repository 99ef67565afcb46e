//! The names that the kernel itself defines, on every architecture.

use perf_event_open_sys::bindings::{PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE, PERF_TYPE_SOFTWARE};

use super::cores::Vendor;
use super::{Encoding, Pmu};

#[derive(Debug)]
pub struct Generic {
    /// The usual name first, then the synonyms that perf takes.
    pub names: &'static [&'static str],
    pub encoding: Encoding,
    pub description: &'static str,
}

const fn hardware(
    config: u64,
    names: &'static [&'static str],
    description: &'static str,
) -> Generic {
    Generic { names, encoding: Encoding::new(PERF_TYPE_HARDWARE, config), description }
}

const fn software(
    config: u64,
    names: &'static [&'static str],
    description: &'static str,
) -> Generic {
    Generic { names, encoding: Encoding::new(PERF_TYPE_SOFTWARE, config), description }
}

#[rustfmt::skip]
pub const GENERIC: &[Generic] = &[
    hardware(0, &["cycles", "cpu-cycles"], "Clock ticks of the core while it was not halted"),
    hardware(1, &["instructions"], "Instructions that ran to completion"),
    hardware(2, &["cache-references"],
        "Requests to an outer cache; the CPU's driver picks which level"),
    hardware(3, &["cache-misses"], "Requests that the same cache could not serve"),
    hardware(4, &["branches", "branch-instructions"],
        "Jumps, calls and returns that ran to completion"),
    hardware(5, &["branch-misses"],
        "Branches that the CPU guessed wrong, wasting the work after them"),
    hardware(6, &["bus-cycles"], "Ticks of the bus or crystal clock"),
    hardware(7, &["stalled-cycles-frontend", "idle-cycles-frontend"],
        "Cycles in which no instruction was ready to issue"),
    hardware(8, &["stalled-cycles-backend", "idle-cycles-backend"],
        "Cycles in which execution could take no more work"),
    hardware(9, &["ref-cycles"],
        "Unhalted ticks at a constant rate, whatever the core's frequency"),
    software(0, &["cpu-clock"], "Time by each CPU's own timer"),
    software(1, &["task-clock"], "Time spent on a CPU; on a whole CPU, idle time counts too"),
    software(2, &["page-faults", "faults"], "Touches of memory that the kernel had to map first"),
    software(3, &["context-switches", "cs"], "Times a task left its CPU, to wait or to make way"),
    software(4, &["cpu-migrations", "migrations"], "Times a task moved to another CPU"),
    software(5, &["minor-faults"], "Page faults served from memory"),
    software(6, &["major-faults"], "Page faults that waited for a disk"),
    software(7, &["alignment-faults"], "Unaligned accesses that the kernel had to fix up"),
    software(8, &["emulation-faults"], "Instructions that the kernel had to emulate"),
    software(9, &["dummy"], "A placeholder that counts nothing"),
    software(10, &["bpf-output"], "A channel for BPF programs; it counts nothing"),
    software(11, &["cgroup-switches"], "Context switches to a task of another cgroup"),
];

pub const CYCLES: Encoding = Encoding::new(PERF_TYPE_HARDWARE, 0);
pub const INSTRUCTIONS: Encoding = Encoding::new(PERF_TYPE_HARDWARE, 1);
pub const CPU_CLOCK: Encoding = Encoding::new(PERF_TYPE_SOFTWARE, 0);
pub const PAGE_FAULTS: Encoding = Encoding::new(PERF_TYPE_SOFTWARE, 2);
pub const CONTEXT_SWITCHES: Encoding = Encoding::new(PERF_TYPE_SOFTWARE, 3);
pub const DUMMY: Encoding = Encoding::new(PERF_TYPE_SOFTWARE, 9);

pub fn named(name: &str) -> Option<&'static Generic> {
    GENERIC
        .iter()
        .find(|generic| generic.names.iter().any(|known| known.eq_ignore_ascii_case(name)))
}

impl Generic {
    pub fn is_hardware(&self) -> bool {
        self.encoding.kind == PERF_TYPE_HARDWARE
    }

    /// The names under which a core PMU's sysfs directory gives this event's raw code.
    pub fn sysfs_names(&self) -> impl Iterator<Item = &'static str> {
        let on_arm = match self.names[0] {
            "cycles" => Some("cpu_cycles"),
            "instructions" => Some("inst_retired"),
            "stalled-cycles-frontend" => Some("stall_frontend"),
            "stalled-cycles-backend" => Some("stall_backend"),
            _ => None,
        };
        self.names.iter().copied().chain(on_arm)
    }
}

struct Cache {
    names: &'static [&'static str],
    description: &'static str,
    /// A bit per entry of `OPERATIONS`.
    operations: u8,
}

#[rustfmt::skip]
const CACHES: [Cache; 7] = [
    Cache { names: &["L1-dcache", "l1-d", "l1d", "L1-data"],
        description: "the first-level data cache", operations: 0b111 },
    Cache { names: &["L1-icache", "l1-i", "l1i", "L1-instruction"],
        description: "the first-level instruction cache", operations: 0b101 },
    Cache { names: &["LLC", "L2"],
        description: "the last-level cache", operations: 0b111 },
    Cache { names: &["dTLB", "d-tlb", "Data-TLB"],
        description: "the cache of data address translations", operations: 0b111 },
    Cache { names: &["iTLB", "i-tlb", "Instruction-TLB"],
        description: "the cache of code address translations", operations: 0b001 },
    Cache { names: &["branch", "bpu", "btb", "bpc"],
        description: "the branch predictor", operations: 0b001 },
    Cache { names: &["node"],
        description: "the local NUMA node's memory", operations: 0b111 },
];

/// Singular, plural, then synonyms.
const OPERATIONS: [&[&str]; 3] = [
    &["load", "loads", "read"],
    &["store", "stores", "write"],
    &["prefetch", "prefetches", "speculative-read", "speculative-load"],
];
const RESULTS: [&[&str]; 2] = [&["refs", "reference", "ops", "access"], &["misses", "miss"]];

#[derive(Debug)]
pub struct CacheEvent {
    pub name: String,
    pub encoding: Encoding,
    pub description: String,
}

fn cache_event(cache: usize, operation: usize, result: usize) -> Option<CacheEvent> {
    let Cache { names, description, operations } = &CACHES[cache];
    let (singular, plural) = (OPERATIONS[operation][0], OPERATIONS[operation][1]);
    let (name, description) = match result {
        0 => (format!("{}-{plural}", names[0]), format!("All {plural} that went to {description}")),
        _ => (
            format!("{}-{singular}-misses", names[0]),
            format!("The {plural} that missed {description}"),
        ),
    };
    let encoding =
        Encoding::new(PERF_TYPE_HW_CACHE, (cache | operation << 8 | result << 16) as u64);
    (operations >> operation & 1 == 1).then_some(CacheEvent { name, encoding, description })
}

pub fn cache_events() -> impl Iterator<Item = CacheEvent> {
    (0..CACHES.len() * 6).filter_map(|n| cache_event(n / 6, n / 2 % 3, n % 2))
}

/// Reads `cache[-operation][-result]`.
pub fn cache_named(name: &str) -> Option<CacheEvent> {
    fn take<'a>(rest: &mut &str, choices: impl Iterator<Item = &'a [&'a str]>) -> Option<usize> {
        let spellings = choices
            .enumerate()
            .flat_map(|(index, names)| names.iter().map(move |name| (index, name)));
        let (index, tail) = spellings
            .filter_map(|(index, name)| {
                Some((index, rest.strip_prefix(&format!("-{}", name.to_lowercase()))?))
            })
            .find(|(_, tail)| tail.is_empty() || tail.starts_with('-'))?;
        *rest = tail;
        Some(index)
    }
    let name = format!("-{}", name.to_lowercase());
    let mut rest = name.as_str();
    let cache = take(&mut rest, CACHES.iter().map(|cache| cache.names))?;
    let operation = take(&mut rest, OPERATIONS.into_iter());
    let result = take(&mut rest, RESULTS.into_iter());
    // A bare `branch` is far more likely a slip for `branches`.
    if !rest.is_empty() || name == "-branch" {
        return None;
    }
    cache_event(cache, operation.unwrap_or(0), result.unwrap_or(0))
}

/// The sysfs events behind the other generic and cache events on Arm, the preferred one first.
const ARM_EQUIVALENTS: [(&str, &[&str]); 17] = [
    ("cache-references", &["l1d_cache"]),
    ("cache-misses", &["l1d_cache_refill"]),
    ("branches", &["br_retired", "pc_write_retired"]),
    ("branch-misses", &["br_mis_pred"]),
    ("bus-cycles", &["bus_cycles"]),
    ("L1-dcache-loads", &["l1d_cache"]),
    ("L1-dcache-load-misses", &["l1d_cache_refill"]),
    ("L1-icache-loads", &["l1i_cache"]),
    ("L1-icache-load-misses", &["l1i_cache_refill"]),
    ("LLC-loads", &["ll_cache_rd"]),
    ("LLC-load-misses", &["ll_cache_miss_rd"]),
    ("dTLB-loads", &["l1d_tlb"]),
    ("dTLB-load-misses", &["l1d_tlb_refill"]),
    ("iTLB-loads", &["l1i_tlb"]),
    ("iTLB-load-misses", &["l1i_tlb_refill"]),
    ("branch-loads", &["br_pred"]),
    ("branch-load-misses", &["br_mis_pred"]),
];

/// Arm's own code for a generic or cache event, if this core has that event.
pub fn arm_code(encoding: Encoding, pmu: &Pmu) -> Option<u64> {
    let encoding_of = |name: &str| match named(name) {
        Some(generic) => Some(generic.encoding),
        None => Some(cache_named(name)?.encoding),
    };
    let (_, equivalents) =
        ARM_EQUIVALENTS.iter().find(|(name, _)| encoding_of(name) == Some(encoding))?;
    equivalents.iter().find_map(|name| pmu.code_of(name))
}

/// What a cache event really counts, where the driver maps it to something else than its name says.
pub fn other_meaning(cache_event: &str, pmu: &Pmu) -> Option<&'static str> {
    const FIRST_ZEN_FAMILY: u32 = 0x17;
    const FOUR_WIDE_INTEL: [&str; 5] =
        ["sandybridge", "ivybridge", "haswell", "broadwell", "skylake"];
    let is_zen = pmu.cpu.vendor == Vendor::Amd && pmu.cpu.family >= FIRST_ZEN_FAMILY;
    let is_four_wide = || pmu.core().is_some_and(|core| FOUR_WIDE_INTEL.contains(&&*core.id));
    match cache_event {
        "dTLB-loads" if is_zen => {
            Some("On this CPU, only the data accesses that missed the first-level TLB")
        }
        "iTLB-loads" if is_zen || is_four_wide() => {
            Some("On this CPU, only the fetches that missed the first-level TLB and hit the second")
        }
        _ => None,
    }
}
