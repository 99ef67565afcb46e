//! What a vendor's formula may ask about the machine.

use super::Coverage;
use crate::events::Host;
use crate::events::cores::{CpuId, Vendor};
use crate::events::syntax::parse_number;
use crate::message::MetricProblem;

/// The value of `#name`.
pub fn value(name: &str, host: &dyn Host, coverage: Coverage) -> Result<f64, MetricProblem> {
    let flag = |holds: bool| Some(f64::from(u8::from(holds)));
    let value = match name {
        "smt_on" => flag(host.smt()),
        "core_wide" => flag(coverage.whole_cores),
        "target_cpu" => flag(coverage.whole_cpus),
        "has_pmem" => host.layout().and_then(|layout| flag(layout.has_persistent_memory)),
        "num_packages" => host.layout().map(|layout| layout.sockets as f64),
        "num_dies" => host.layout().map(|layout| layout.dies as f64),
        "num_cores" => host.layout().map(|layout| layout.cores as f64),
        "num_cpus_online" => host.layout().map(|layout| layout.online_cpus as f64),
        "num_cpus" => host.layout().map(|layout| layout.present_cpus as f64),
        "tsc_hz" => host.tsc_hz(),
        "slots" => {
            let pmu = host.core_pmus().first();
            pmu.and_then(|pmu| pmu.slots.or(pmu.core()?.width)).map(f64::from)
        }
        _ => return Err(MetricProblem::UnknownWord { word: format!("#{name}") }),
    };
    value.ok_or_else(|| MetricProblem::UnknownConstant { name: name.into() })
}

/// Whether this is the Arm part that `midr` names, at that revision or a later one.
pub fn is_cpu(midr: &str, host: &dyn Host) -> Result<bool, MetricProblem> {
    let unknown = || MetricProblem::UnknownWord { word: midr.into() };
    let (named, here) = (CpuId::from_midr(parse_number(midr).ok_or_else(unknown)?), host.cpu());
    Ok(here.vendor == Vendor::Arm
        && (here.family, here.model) == (named.family, named.model)
        && here.stepping >= named.stepping)
}
