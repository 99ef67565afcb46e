//! Hosts from `assets/machines.toml`, for planning on behalf of a machine that is not here.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use perf_event_open_sys::bindings::PERF_TYPE_RAW;
use serde::Deserialize;

use super::cores::CpuId;
use super::{Alias, Domain, Host, Pmu, Tracing, Unit};
use crate::message::Unavailable;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    name: String,
    /// Other products with the same PMU.
    #[serde(default)]
    also: Vec<String>,
    cpu: CpuId,
    #[serde(default)]
    smt: bool,
    pmus: Vec<(String, String)>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Part {
    format: BTreeMap<String, String>,
    events: BTreeMap<String, String>,
    scale: BTreeMap<String, f64>,
}

#[derive(Deserialize)]
struct Table {
    machine: Vec<Description>,
    part: BTreeMap<String, Part>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../../assets/machines.toml")).expect("the built-in table is valid")
});

pub fn names() -> Vec<&'static str> {
    TABLE.machine.iter().map(|machine| machine.name.as_str()).collect()
}

#[derive(Debug)]
pub struct Machine {
    pmus: Vec<Pmu>,
    smt: bool,
}

impl Machine {
    /// Only letters and digits matter, so `Ice Lake` is `icelake`.
    pub fn named(name: &str) -> Option<Self> {
        let fold = |name: &str| name.to_lowercase().replace([' ', '-', '_'], "");
        let is_called = |machine: &&Description| {
            machine.also.iter().chain([&machine.name]).any(|known| fold(known) == fold(name))
        };
        let machine = TABLE.machine.iter().find(is_called)?;
        let pmus = machine.pmus.iter().zip(0..).map(|((name, parts), index)| {
            let parts = || parts.split(' ').map(|part| &TABLE.part[part]);
            Pmu {
                name: name.clone(),
                // The other core types get their numbers at boot, above the fixed ones.
                kind: if index == 0 { PERF_TYPE_RAW } else { 9 + index },
                domain: Domain::Core,
                cpus: (machine.pmus.len() > 1).then(|| vec![index]),
                formats: parts().flat_map(|part| part.format.clone()).collect(),
                aliases: parts().flat_map(Part::aliases).collect(),
                rotation_ms: 4,
                cpu: machine.cpu,
                slots: None,
                mixes_core_types: false,
            }
        });
        Some(Self { pmus: pmus.collect(), smt: machine.smt })
    }
}

impl Part {
    fn aliases(&self) -> impl Iterator<Item = (String, Alias)> {
        self.events.iter().map(|(name, terms)| {
            let unit = Unit { scale: *self.scale.get(name).unwrap_or(&1.0), ..Unit::default() };
            (name.clone(), Alias { terms: terms.clone(), unit, per_package: false })
        })
    }
}

fn no_tracing<T>() -> Tracing<T> {
    Err(Unavailable::TracepointNotDescribed)
}

impl Host for Machine {
    fn core_pmus(&self) -> &[Pmu] {
        &self.pmus
    }

    fn other_pmus(&self) -> &[Pmu] {
        &[]
    }

    fn tracepoints(&self, _: Option<&str>) -> Tracing<Vec<String>> {
        no_tracing()
    }

    fn tracepoint_id(&self, _: &str, _: &str) -> Tracing<u64> {
        no_tracing()
    }

    fn smt(&self) -> bool {
        self.smt
    }
}
