//! The tables that a developer needs to confirm or debug a CPU family. Only Markdown has them.

use std::collections::BTreeMap;

use super::document::{Section, section};
use crate::kernel::environment::PmuFacts;
use crate::probes::check::run::Run;
use crate::text::{share, thousands};

pub fn sections(run: &Run) -> Vec<Section> {
    let (mut facts, mut refusals) = (Vec::new(), Vec::new());
    for (name, pmu) in &run.environment.pmus {
        for (item, value) in pmu_facts(pmu) {
            facts.push(vec![name.clone(), item.into(), value]);
        }
        let mut by_reason: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for (event, reason) in &pmu.refused_events {
            by_reason.entry(reason).or_default().push(event);
        }
        for (reason, events) in by_reason {
            refusals.push(vec![name.clone(), events.join(", "), reason.into()]);
        }
    }
    let (mut shares, mut counts) = (Vec::new(), Vec::new());
    for check in &run.checks {
        let Some(topdown) = &check.topdown else { continue };
        let percent = |(node, share): &(String, f64)| format!("{node} {:.1}%", share * 100.0);
        let all: Vec<String> = topdown.shares.iter().map(percent).collect();
        shares.push(vec![check.title(), topdown.method.clone(), all.join(", ")]);
        for count in &topdown.counts {
            let counted = count.counted.map_or("-".into(), share);
            let raw = thousands(count.raw as f64, 0);
            counts.push(vec![check.title(), count.event.clone(), raw, counted]);
        }
    }
    let mut sections = vec![
        section("Core PMUs", &["PMU", "Item", "Value"], facts),
        section("Events that do not open", &["PMU", "Events", "Reason"], refusals),
        section("Topdown on known work", &["Check", "Method", "Shares"], shares),
        section("Topdown's raw counts", &["Check", "Event", "Count", "Counted"], counts),
    ];
    sections.retain(|section| !section.rows.is_empty());
    sections
}

fn pmu_facts(pmu: &PmuFacts) -> Vec<(&'static str, String)> {
    let Some(cpu_id) = &pmu.cpu_id else { return Vec::new() };
    let listed =
        |names: Vec<String>| if names.is_empty() { "none".into() } else { names.join(", ") };
    let caps = pmu.caps.iter().map(|(name, value)| format!("{name}={value}"));
    let mut facts = vec![
        ("CPU id", cpu_id.clone()),
        ("core", pmu.core.clone().unwrap_or("not known to pmcwatch".into())),
        ("CPUs", pmu.cpus.clone().unwrap_or("all".into())),
        ("caps", listed(caps.collect())),
        ("terms", listed(pmu.terms.clone())),
        ("named events", listed(pmu.events.iter().cloned().collect())),
    ];
    if let Some(general) = pmu.general_counters {
        let free = pmu.usable_counters.map_or("unknown".into(), |free| free.to_string());
        facts.push(("general counters", format!("{general}, free {free}")));
        facts.push(("fixed counters", listed(pmu.fixed_counters.clone())));
    }
    facts
}
