//! What a machine says about its performance monitoring units.

use std::collections::BTreeMap;

use super::cores::{Core, CpuId};
use super::syntax::parse_number;
use super::vendor::built_in;
use super::{Domain, Encoding, Source, Unit};
use crate::message::Unavailable;

/// The machine that event names are resolved for.
pub trait Host {
    /// One entry, or one per core type on a hybrid CPU, or none.
    fn core_pmus(&self) -> &[Pmu];
    /// A large server has hundreds, so they are only asked for when a name needs them.
    fn other_pmus(&self) -> &[Pmu];
    /// The tracing subsystems, or with `subsystem` its tracepoints.
    fn tracepoints(&self, subsystem: Option<&str>) -> Tracing<Vec<String>>;
    fn tracepoint_id(&self, subsystem: &str, name: &str) -> Tracing<u64>;
    /// Whether cores run more than one hardware thread.
    fn smt(&self) -> bool;
    /// The first CPU's identity.
    fn cpu(&self) -> CpuId {
        self.core_pmus().first().map(|pmu| pmu.cpu).unwrap_or_default()
    }
    /// Absent for a machine that is only described, as are the two below.
    fn layout(&self) -> Option<Layout> {
        None
    }
    /// The rate of x86's time-stamp counter. The first call takes 10 ms.
    fn tsc_hz(&self) -> Option<f64> {
        None
    }
    /// Which product an uncore PMU of an Arm system is.
    fn identifier(&self, _pmu: &Pmu) -> Option<String> {
        None
    }
}

/// How much of each thing a machine has, for the vendors' metrics.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Layout {
    pub sockets: usize,
    pub dies: usize,
    pub cores: usize,
    pub online_cpus: usize,
    pub present_cpus: usize,
    pub has_persistent_memory: bool,
}

pub type Tracing<T> = Result<T, Unavailable>;

/// A file in a PMU's `events/` directory.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Alias {
    pub terms: String,
    pub unit: Unit,
    /// Every CPU of a socket reads the same value.
    pub per_package: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Pmu {
    pub name: String,
    /// The number for `attr.type`.
    pub kind: u32,
    pub domain: Domain,
    /// Where to open it: a core type's `cpus`, or an uncore PMU's `cpumask`.
    pub cpus: Option<Vec<u32>>,
    /// Term to bit ranges, such as `config:0-7,32-35`.
    pub formats: BTreeMap<String, String>,
    pub aliases: BTreeMap<String, Alias>,
    /// How often the kernel rotates groups that do not fit.
    pub rotation_ms: u64,
    /// The CPU behind a core PMU.
    pub cpu: CpuId,
    /// Arm's `caps/slots`, where it is not 0.
    pub slots: Option<u32>,
    /// It serves every core type of a hybrid CPU, since the kernel is older than the CPU.
    pub mixes_core_types: bool,
}

impl Pmu {
    pub fn has_no_online_cpu(&self) -> bool {
        self.cpus.as_ref().is_some_and(Vec::is_empty)
    }

    pub fn serves(&self, cpu: u32) -> bool {
        self.cpus.as_ref().is_none_or(|cpus| cpus.contains(&cpu))
    }

    pub fn alias(&self, name: &str) -> Option<&Alias> {
        let mut aliases = self.aliases.iter();
        aliases.find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, alias)| alias)
    }

    /// What one of its sysfs events counts.
    pub fn describe(&self, alias: &str) -> String {
        let known = built_in::describe_alias(self, alias).map(Into::into);
        known.unwrap_or_else(|| format!("An event of the {} PMU", self.family()))
    }

    /// Its name without the number of the box: `uncore_imc` for `uncore_imc_0`.
    pub fn family(&self) -> &str {
        let numbered = self.name.rsplit_once('_').filter(|(_, index)| index.parse::<u32>().is_ok());
        numbered.map_or(&self.name, |(family, _)| family)
    }

    /// By its name or its family's, where `uncore_` may be left out. `cpu` is every core PMU.
    pub fn answers_to(&self, name: &str) -> bool {
        let short = |known: &'_ str| {
            known.strip_prefix("uncore_").is_some_and(|short| short.eq_ignore_ascii_case(name))
        };
        (self.domain == Domain::Core && name.eq_ignore_ascii_case("cpu"))
            || [&self.name, self.family()]
                .iter()
                .any(|known| known.eq_ignore_ascii_case(name) || short(known))
    }

    /// Whether it is one of the boxes that a vendor's file calls `unit`. Each part between commas
    /// is followed by a number: `hisi_sccl,ddrc` means `hisi_sccl1_ddrc0` and its like.
    pub fn is_box_of(&self, unit: &str) -> bool {
        let is_number = |c: char| c.is_ascii_digit() || c == '_';
        let mut rest = Some(self.name.as_str());
        for part in unit.split(',') {
            rest = rest.and_then(|rest| rest.strip_prefix(part));
            rest = rest.map(|rest| rest.trim_start_matches(is_number));
        }
        // Some drivers put an address in hex after the name.
        let has_address = self.name.rsplit_once('_').is_some_and(|(family, address)| {
            family == unit && address.len() > 2 && u64::from_str_radix(address, 16).is_ok()
        });
        self.answers_to(unit) || rest == Some("") || has_address
    }

    /// The raw code of a sysfs event.
    pub fn code_of(&self, alias: &str) -> Option<u64> {
        Some(self.encode(&self.alias(alias)?.terms).ok()?.config[0])
    }

    pub fn core(&self) -> Option<&'static Core> {
        if self.mixes_core_types {
            return None;
        }
        Core::identify(&self.cpu, &self.name)
    }

    /// Intel's `topdown-*` events are fractions of `slots`, and open only in a group that it leads.
    pub fn needs_slots(&self, source: &Source) -> bool {
        let is_metric = |code: u64| code & !0x700 == 0x8000;
        source.pmu == self.name
            && source.code.is_some_and(is_metric)
            && self.alias("slots").is_some()
    }

    /// The `slots` event, if `source` opens only behind it.
    pub fn leader_for(&self, source: &Source) -> Option<Encoding> {
        if !self.needs_slots(source) {
            return None;
        }
        self.encode(&self.alias("slots")?.terms).ok()
    }

    /// One of the events that need `slots`.
    pub fn fraction_of_slots(&self) -> Option<Encoding> {
        let encoding = self.encode(&self.alias("topdown-retiring")?.terms).ok()?;
        self.needs_slots(&self.source(encoding)).then_some(encoding)
    }

    pub fn is_slots(&self, source: &Source) -> bool {
        source.pmu == self.name && source.code.is_some() && source.code == self.code_of("slots")
    }

    pub fn source(&self, encoding: Encoding) -> Source {
        let raw = self.domain == Domain::Core && encoding.kind == self.kind;
        // Software groups may mix PMUs, so they all go under one name.
        let pmu = if self.domain == Domain::Software { "software" } else { &self.name };
        Source {
            pmu: pmu.into(),
            domain: self.domain,
            encoding,
            code: raw.then_some(encoding.config[0]),
            counters: None,
        }
    }

    /// Encodes terms as sysfs and the tables write them: `event=0x3c,any`.
    pub fn encode(&self, terms: &str) -> Result<Encoding, String> {
        let mut encoding = Encoding::new(self.kind, 0);
        for term in terms.split(',').map(str::trim).filter(|term| !term.is_empty()) {
            let (key, value) = term.split_once('=').unwrap_or((term, "1"));
            // `?` marks a parameter that the user supplies.
            if value != "?" && !is_sampling_term(key) {
                let value =
                    parse_number(value).ok_or_else(|| format!("`{term}` has no numeric value"))?;
                self.set(&mut encoding, key, value)?;
            }
        }
        Ok(encoding)
    }

    /// Spreads `value` over the term's bit ranges, lowest bit first.
    pub fn set(&self, encoding: &mut Encoding, key: &str, value: u64) -> Result<(), String> {
        let key = key.to_lowercase();
        if let Some(word) = config_word(&key) {
            encoding.config[word] = value;
            return Ok(());
        }
        let format = self.formats.get(&key).ok_or_else(|| self.unknown_term(&key))?;
        let (word, bits) = format
            .split_once(':')
            .and_then(|(word, bits)| Some((config_word(word)?, parse_ranges(bits, 63)?)))
            .ok_or_else(|| {
                format!(
                    "the kernel describes `{key}` as `{format}`, which is not understood; use \
                     config="
                )
            })?;
        if value.checked_shr(bits.len() as u32).unwrap_or(0) != 0 {
            let largest = (1u64 << bits.len()) - 1;
            return Err(format!(
                "{value:#x} is too large for `{key}`; its largest value is {largest:#x}"
            ));
        }
        for (index, bit) in bits.into_iter().enumerate() {
            encoding.config[word] =
                encoding.config[word] & !(1 << bit) | (value >> index & 1) << bit;
        }
        Ok(())
    }

    fn unknown_term(&self, key: &str) -> String {
        let terms: Vec<&str> =
            self.formats.keys().map(String::as_str).chain(["config", "name"]).collect();
        let known = terms.iter().copied().chain(self.aliases.keys().map(String::as_str));
        match super::nearest(key, known) {
            Some(near) => {
                format!("{} has no term or event `{key}`; did you mean `{near}`?", self.name)
            }
            None => format!(
                "{} has no term or event `{key}`; its terms are {}",
                self.name,
                terms.join(", ")
            ),
        }
    }
}

fn config_word(name: &str) -> Option<usize> {
    ["config", "config1", "config2", "config3"].iter().position(|word| *word == name)
}

/// perf takes these on any event; they do not change a count.
pub fn is_sampling_term(key: &str) -> bool {
    ["period", "freq", "time", "call-graph", "stack-size", "max-stack", "metric-id"]
        .iter()
        .any(|term| term.eq_ignore_ascii_case(key))
}

/// Reads the kernel's `0-11,16-27` into sorted numbers, none above `largest`.
pub fn parse_ranges(text: &str, largest: u32) -> Option<Vec<u32>> {
    let mut numbers = std::collections::BTreeSet::new();
    for range in text.split(',').map(str::trim).filter(|range| !range.is_empty()) {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last): (u32, u32) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        if first > last || last > largest {
            return None;
        }
        numbers.extend(first..=last);
    }
    Some(numbers.into_iter().collect())
}

/// The inverse of [`parse_ranges`].
pub fn format_ranges(numbers: &[u32]) -> String {
    let runs = numbers.chunk_by(|low, high| low + 1 == *high).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}
