//! How two environments differ, and which difference is the likeliest cause of trouble.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::run::Run;
use crate::kernel::environment::{Environment, boot};

/// In the order in which to suspect them of a slowdown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Debug,
    Machine,
    Boot,
    Mitigation,
    Tuning,
    Config,
    Kernel,
    /// pmcwatch itself.
    Program,
    Rights,
    Pmu,
    /// Boot parameters and the like that have no known bearing on counters.
    Other,
}

/// What went wrong, if anything did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Symptom {
    Slower,
    /// A check fails, or a check or an event is gone.
    Counting,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Change {
    pub topic: Topic,
    pub name: String,
    /// `None` where it was absent or unknown.
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Change {
    /// Lower is likelier. `None` cannot explain the symptom.
    pub fn suspicion(&self, symptom: Symptom) -> Option<usize> {
        use Topic::*;
        let order: &[Topic] = match symptom {
            Symptom::Slower => &[Debug, Machine, Boot, Mitigation, Tuning, Config, Kernel, Program],
            Symptom::Counting => &[Rights, Machine, Boot, Kernel, Pmu, Program],
        };
        // A debug option that is gone harms nothing.
        if self.topic == Debug && self.after.is_none() {
            return None;
        }
        order.iter().position(|topic| *topic == self.topic)
    }
}

pub const BOOT_PARAMETER: &str = "boot parameter";

/// By topic, name, and what tells facts of one name apart.
type Facts = BTreeMap<(Topic, String, String), String>;

pub fn between(before: &Run, after: &Run) -> Vec<Change> {
    let (mut old, mut new) = (facts(before), facts(after));
    // A config that cannot be read any more is no change to each of its options.
    if before.environment.config.is_empty() || after.environment.config.is_empty() {
        old.retain(|key, _| key.0 != Topic::Config);
        new.retain(|key, _| key.0 != Topic::Config);
    }
    // Counters that only one of the runs could try have not changed.
    for (name, pmu) in &before.environment.pmus {
        let now = after.environment.pmus.get(name).and_then(|pmu| pmu.usable_counters);
        if let (Some(then), Some(now)) = (pmu.usable_counters, now) {
            let key = (Topic::Pmu, format!("{name}: usable counters"), String::new());
            old.insert(key.clone(), then.to_string());
            new.insert(key, now.to_string());
        }
    }
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let change = |key: &(Topic, String, String)| Change {
        topic: key.0,
        name: key.1.clone(),
        before: old.get(key).cloned(),
        after: new.get(key).cloned(),
    };
    keys.into_iter().map(change).filter(|change| change.before != change.after).collect()
}

fn facts(Run { environment, pmcwatch, .. }: &Run) -> Facts {
    let mut facts = Facts::new();
    let mut add = |topic: Topic, name: &str, key: &str, value: &str| {
        let entry = facts.entry((topic, name.into(), key.into()));
        // A parameter such as `console` can be given twice.
        entry.and_modify(|known| *known += &format!(" {value}")).or_insert_with(|| value.into());
    };
    let on_off = |on: Option<bool>| on.map(|on| if on { "on" } else { "off" });
    let singles = [
        (Topic::Kernel, "kernel", Some(environment.kernel.as_str())),
        (Topic::Program, "pmcwatch", Some(pmcwatch)),
        (Topic::Machine, "CPU", Some(&environment.cpu)),
        (Topic::Machine, "hypervisor", environment.hypervisor.as_deref()),
        (Topic::Mitigation, "microcode", environment.microcode.as_deref()),
        (Topic::Tuning, "clock source", environment.clock_source.as_deref()),
        (Topic::Tuning, "governor", environment.governor.as_deref()),
        (Topic::Tuning, "SMT", on_off(environment.smt)),
        (Topic::Rights, "may count", Some(&environment.rights)),
        (Topic::Pmu, "NMI watchdog", on_off(environment.nmi_watchdog)),
        (Topic::Other, "online CPUs", Some(&environment.online_cpus)),
    ];
    for (topic, name, value) in singles {
        if let Some(value) = value {
            add(topic, name, "", value);
        }
    }
    let debug: BTreeSet<&String> = environment.debug_options().collect();
    for option in &debug {
        add(Topic::Debug, "debug option", option, option);
    }
    for parameter in boot::parameters(&environment.command_line) {
        let topic = if parameter.is_relevant() { Topic::Boot } else { Topic::Other };
        let word = parameter.to_string();
        if !debug.contains(&word) {
            add(topic, BOOT_PARAMETER, &parameter.name, &word);
        }
    }
    for (name, state) in &environment.mitigations {
        // Each kernel knows more flaws than the last; those that a CPU lacks cost nothing.
        if state != "Not affected" {
            add(Topic::Mitigation, &format!("mitigation of {name}"), "", state);
        }
    }
    for (name, value) in &environment.config {
        add(Topic::Config, "config option", name, &format!("CONFIG_{name}={value}"));
    }
    for (name, value) in &environment.sysctls {
        let grants = matches!(name.as_str(), "perf_event_paranoid" | "perf_user_access");
        let topic = if grants { Topic::Rights } else { Topic::Other };
        add(topic, &format!("kernel.{name}"), "", &value.to_string());
    }
    for name in environment.pmus.keys() {
        add(Topic::Pmu, "PMU", name, name);
    }
    facts
}

/// Each as `pmu/event/`. Generic events that this user may not try are not known to be lost.
pub fn lost_events(before: &Environment, after: &Environment) -> Vec<String> {
    // A kernel can rename its one core PMU, as from `armv8_pmuv3` to `armv8_pmuv3_0`.
    let only_core = |environment: &Environment| {
        let mut cores = environment.pmus.iter().filter(|(_, pmu)| pmu.rotation_ms.is_some());
        match (cores.next(), cores.next()) {
            (Some((name, _)), None) => Some(name.clone()),
            _ => None,
        }
    };
    let renamed = only_core(before).zip(only_core(after));
    let mut lost = BTreeSet::new();
    for (name, old) in &before.pmus {
        let successor = renamed.iter().find(|(old, _)| old == name).map_or(name, |(_, new)| new);
        let new = after.pmus.get(successor);
        let named = old.events.iter().filter(|e| new.is_none_or(|new| !new.events.contains(*e)));
        let generic = old.generic_events.iter().flatten().filter(|event| {
            new.is_none_or(|new| new.generic_events.as_ref().is_some_and(|n| !n.contains(*event)))
        });
        lost.extend(named.chain(generic).map(|event| format!("{name}/{event}/")));
    }
    lost.into_iter().collect()
}
