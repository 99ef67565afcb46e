//! The product against perf's own tables, which are too large to keep here. CI runs it:
//! `PMU_EVENTS=$(tests/lab/setup perf_tables) cargo test --test events oracle -- --ignored`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use pmcwatch::analysis::setup::Target;
use pmcwatch::analysis::vendor_metrics::formula::Formula;
use pmcwatch::events::vendor::{Vendors, built_in};
use pmcwatch::events::{Host, Pmu};
use pmcwatch::message::{MetricProblem, Unavailable, Warning};
use serde_json::Value;

use crate::fixture::*;
use crate::metric_files::select;

/// A CPU of each core design that Linux 6.12 has a table for, and the server parts beside them.
fn machines() -> Vec<Fixture> {
    let intels = [
        0x2A, 0x2D, 0x3A, 0x3E, 0x3C, 0x3F, 0x3D, 0x4F, 0x5E, 0x55, 0x7E, 0x6A, 0x8C, 0x8F, 0xCF,
        0xAD, 0x86, 0x96, 0xBE, 0xAF,
    ];
    let intel = |model| match model {
        0x2A..=0x5E => Fixture::intel(model, "frontend four-wide smt"),
        _ => Fixture::intel(model, "frontend"),
    };
    let amds = [(0x17, 0x01), (0x17, 0x31), (0x19, 0x01), (0x19, 0x11), (0x1A, 0x02)];
    let arms = [0x410fd0c0, 0x410fd400, 0x410fd490, 0x410fd4f0];
    (intels.map(intel).into_iter())
        .chain([0x97, 0xAA, 0xBD].map(Fixture::hybrid))
        .chain(amds.map(|(family, model)| Fixture::amd(family, model)))
        .chain(arms.map(|midr| Fixture::arm(midr, "arm-slots")))
        .collect()
}

#[test]
#[ignore = "needs perf's pmu-events directory in PMU_EVENTS"]
fn built_in_and_topdown_codes_are_those_of_perfs_tables() {
    let directory = std::env::var("PMU_EVENTS").expect("PMU_EVENTS names a directory");
    let mut differences = Vec::new();
    for machine in machines() {
        let vendors = Vendors::with_directory(Some(Path::new(&directory)));
        let all = vendors.all(&machine.sysfs).unwrap();
        let pmus = machine.sysfs.core_pmus();
        let own = |pmu: &Pmu| built_in::definitions(&pmu.name, pmu.cpu);
        // The built-in definitions come last.
        let theirs = &all[..all.len() - pmus.iter().map(|pmu| own(pmu).len()).sum::<usize>()];
        let topdown = machine.select(&choice("cs", 4), &PROCESS, |_| false).events;
        for pmu in pmus {
            let named = own(pmu)
                .into_iter()
                .map(|known| (known.name, pmu.encode(&known.terms.unwrap()).unwrap()));
            let inputs = topdown.iter().filter_map(|event| {
                Some((event.name.clone(), event.source_on(&pmu.name)?.encoding))
            });
            let place = format!("{} ({:X})", pmu.core().unwrap().name, pmu.cpu.model);
            let (mut compared, mut unknown) = (0, Vec::new());
            for (name, ours) in named.chain(inputs) {
                match theirs.iter().find(|known| known.name == name && known.is_on(pmu)) {
                    Some(known) => {
                        compared += 1;
                        let perfs = pmu.encode(known.terms.as_ref().unwrap()).unwrap();
                        if perfs != ours {
                            differences.push(format!("{place}: {name} is {:?}", known.terms));
                        }
                    }
                    None => unknown.push(name),
                }
            }
            println!("{place}: {compared} compared; perf lacks {}", unknown.join(" "));
            assert!(compared >= 15, "{place}");
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

fn json_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| json_files(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|ending| ending == "json") => vec![path.into()],
        Err(_) => Vec::new(),
    }
}

#[test]
#[ignore = "needs perf's pmu-events directory in PMU_EVENTS"]
fn every_metric_of_perfs_tables_is_parsed() {
    let directory = PathBuf::from(std::env::var("PMU_EVENTS").unwrap());
    for (arch, at_least) in [("x86", 4600), ("arm64", 450)] {
        let mut parsed = 0;
        for path in json_files(&directory.join("arch").join(arch)) {
            let text = fs::read_to_string(&path).unwrap();
            if !text.contains("MetricExpr") {
                continue;
            }
            for entry in serde_json::from_str::<Vec<Value>>(&text).unwrap() {
                let Some(formula) = entry["MetricExpr"].as_str() else { continue };
                if let Err(problem) = Formula::parse(formula) {
                    panic!("{}: {formula}: {problem}", path.display());
                }
                parsed += 1;
            }
        }
        println!("{arch}: {parsed} formulas parsed");
        assert!(parsed >= at_least, "{arch}: {parsed}");
    }
}

/// The fixtures lack the uncore PMUs, and sampling is not done. Nothing else may cost a metric.
#[test]
#[ignore = "needs perf's pmu-events directory in PMU_EVENTS"]
fn every_metric_of_the_cores_finds_its_events() {
    let directory = std::env::var("PMU_EVENTS").unwrap();
    let machines = [
        Fixture::intel(0x3F, "frontend four-wide smt"),
        Fixture::intel(0x55, "frontend four-wide smt"),
        Fixture::intel(0x6A, "frontend metrics"),
        Fixture::intel(0x8F, "frontend metrics level-2"),
        Fixture::intel(0xAF, "e-core"),
        Fixture::hybrid(0x97),
        Fixture::hybrid(0xAA),
        Fixture::amd(0x19, 0x11),
        Fixture::amd(0x1A, 0x02),
        Fixture::arm(0x410fd0c0, ""),
        Fixture::arm(0x410fd4f0, "arm-slots"),
    ];
    let mut failures = BTreeMap::new();
    for machine in machines {
        let machine = machine.with_tsc(|| Some(2e9)).file("sys/devices/system/cpu/online", "0-3");
        let selection = select(&machine, &directory, "all", &Target::System).unwrap();
        let bound = selection.metrics.iter().filter(|metric| metric.is_own()).count();
        println!("{}: {bound} metrics, {} events", machine.sysfs.cpu(), selection.events.len());
        assert!(bound >= 25);
        for warning in selection.metrics_left_out {
            let Warning::MetricsLeftOut { metrics, why } = warning else { continue };
            match &why {
                MetricProblem::NeedsRetireLatency => {}
                MetricProblem::LacksEvent { why: Unavailable::NoSuchPmu { .. }, .. } => {}
                MetricProblem::UnknownEvent { event }
                    if event.contains('/') && !event.starts_with("cpu") => {}
                _ => drop(failures.insert(why.to_string(), (machine.sysfs.cpu(), metrics))),
            }
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}
