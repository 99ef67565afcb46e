//! Which of a core's counters an event may use, from `assets/counters.toml`.

use std::sync::LazyLock;

use perf_event_open_sys::bindings::{
    PERF_COUNT_HW_CACHE_BPU, PERF_COUNT_HW_CACHE_DTLB, PERF_COUNT_HW_CACHE_L1D,
    PERF_COUNT_HW_CACHE_LL, PERF_COUNT_HW_CACHE_NODE, PERF_COUNT_HW_CACHE_OP_PREFETCH,
    PERF_COUNT_HW_CACHE_RESULT_ACCESS, PERF_TYPE_HW_CACHE,
};
use serde::Deserialize;

use super::cores::Vendor;
use super::pmu::parse_ranges;
use super::{Pmu, Source};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Constraint {
    /// A bit for each general counter that can count it.
    pub general: u64,
    /// The fixed counter that can. Arm's cycle counter is number 0.
    pub fixed: Option<u8>,
    /// Its byte of PERF_METRICS. It then takes no counter, and `slots` must lead its group.
    pub metric: Option<u8>,
    pub register: Option<Register>,
    /// It takes an even counter and its neighbour.
    pub pair: bool,
    /// With SMT on, its counts leak into the counters of the core's other thread.
    pub leaks: bool,
}

/// A filter register beside the counters. Events that want the same value share one copy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Register {
    pub name: &'static str,
    pub copies: u8,
    pub value: u64,
}

impl Constraint {
    /// As `general`: every counter, however many there are.
    pub const ANY: u64 = u64::MAX;
    pub const FREE: Self = Self {
        general: Self::ANY,
        fixed: None,
        metric: None,
        register: None,
        pair: false,
        leaks: false,
    };
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Design {
    cores: Vec<String>,
    general: u32,
    #[serde(default)]
    limits: Vec<(String, String)>,
    #[serde(default)]
    fixed: Vec<(u64, u8)>,
    #[serde(default)]
    pairs: Vec<u64>,
    #[serde(default)]
    leaking: Vec<u64>,
}

#[derive(Deserialize)]
struct Table {
    design: Vec<Design>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../../assets/counters.toml")).expect("the built-in table is valid")
});

const INTEL_FIXED: [(u64, u8); 5] = [(0xc0, 0), (0x100, 0), (0x3c, 1), (0x300, 2), (0x400, 3)];
const ANY_THREAD: u64 = 1 << 21;
const AMD_EVENT: u64 = 0xf_0000_00ff;
const ARM_CYCLES: u64 = 0x11;

/// `0-3` as a bit for each counter.
pub(super) fn counter_mask(ranges: &str) -> Option<u64> {
    Some(parse_ranges(ranges, 63)?.iter().map(|counter| 1 << counter).sum())
}

impl Design {
    fn limit(&self, code: u64) -> Option<u64> {
        let covers = |codes: &str| {
            let (first, last) = codes.split_once('-').unwrap_or((codes, codes));
            let hex = |code| u64::from_str_radix(code, 16).expect("the built-in table is valid");
            (hex(first)..=hex(last)).contains(&(code & if first.len() > 2 { 0xffff } else { 0xff }))
        };
        let (_, counters) = self.limits.iter().find(|(codes, _)| codes.split(' ').any(covers))?;
        counter_mask(counters)
    }
}

impl Pmu {
    fn design(&self) -> Option<&'static Design> {
        let core = self.core()?;
        TABLE.design.iter().find(|design| design.cores.contains(&core.id))
    }

    /// On bare metal with SMT on. A virtual machine may have fewer, and a core without SMT more.
    pub fn general_counters(&self) -> Option<u32> {
        self.design().map(|design| design.general)
    }

    pub fn constraint(&self, source: &Source) -> Constraint {
        let design = self.design();
        match (self.cpu.vendor, source.code) {
            (Vendor::Intel, _) => self.intel_constraint(source, design),
            (Vendor::Amd, Some(code)) => Constraint {
                pair: design.is_some_and(|design| design.pairs.contains(&(code & AMD_EVENT))),
                ..Constraint::FREE
            },
            (Vendor::Arm, Some(ARM_CYCLES)) => Constraint { fixed: Some(0), ..Constraint::FREE },
            _ => Constraint::FREE,
        }
    }

    fn intel_constraint(&self, source: &Source, design: Option<&Design>) -> Constraint {
        let Some((code, filter)) = intel_code(self, source) else { return Constraint::FREE };
        if self.needs_slots(source) {
            return Constraint {
                general: 0,
                metric: Some((code >> 8 & 7) as u8),
                ..Constraint::FREE
            };
        }
        let mut fixed = INTEL_FIXED.iter().chain(design.iter().flat_map(|design| &design.fixed));
        let fixed = fixed.find(|(known, _)| *known == code & !ANY_THREAD);
        let register = |name, copies| Some(Register { name, copies, value: filter });
        Constraint {
            general: match design {
                // Event 0 is no real code: it only names a fixed counter.
                _ if fixed.is_some() && code & 0xff == 0 => 0,
                Some(design) => design.limit(code).unwrap_or(Constraint::ANY),
                None => source.counters.unwrap_or(Constraint::ANY),
            },
            fixed: fixed.map(|(_, counter)| *counter),
            leaks: design.is_some_and(|design| design.leaking.contains(&(code & 0xff))),
            register: match code & 0xff {
                0xc6 if self.formats.contains_key("frontend") => register("frontend", 1),
                _ if filter == 0 => None,
                0xb7 | 0xbb | 0x2a | 0x2b => register("offcore_rsp", 2),
                0xad | 0xc2 => register("frontend", 1),
                0xcd | 0xd0 => register("ldlat", 1),
                _ => None,
            },
            ..Constraint::FREE
        }
    }
}

/// The code and the filter value. The driver does not publish those of a cache event, so that gets
/// a stand-in with the same constraints.
fn intel_code(pmu: &Pmu, source: &Source) -> Option<(u64, u64)> {
    let [config, filter, ..] = source.encoding.config;
    if source.encoding.kind != PERF_TYPE_HW_CACHE {
        return Some((source.code?, filter));
    }
    let offcore = if pmu.alias("topdown-heavy-ops").is_some() { 0x12a } else { 0x1b7 };
    let [cache, operation, result, ..] = config.to_le_bytes().map(u32::from);
    let is_load_or_store =
        operation != PERF_COUNT_HW_CACHE_OP_PREFETCH && result == PERF_COUNT_HW_CACHE_RESULT_ACCESS;
    Some(match cache {
        PERF_COUNT_HW_CACHE_LL | PERF_COUNT_HW_CACHE_NODE => (offcore, config),
        // The branch predictor's are the ordinary branch events.
        PERF_COUNT_HW_CACHE_BPU => return None,
        // Loads and stores are retired memory operations. Misses and fetches have other events.
        PERF_COUNT_HW_CACHE_L1D | PERF_COUNT_HW_CACHE_DTLB if is_load_or_store => (0x81d0, 0),
        _ => (0x151, 0),
    })
}
