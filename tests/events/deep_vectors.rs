//! Published runs of `perf stat` from level 3 to 6, with their formulas as a file for `-M`.

use std::collections::BTreeMap;

use regex_lite::{Captures, Regex};
use serde::Deserialize;
use serde_json::json;

use crate::directory::folder;
use crate::fixture::*;
use crate::metric_files::{metric, select, values, warnings};

type Counts = BTreeMap<String, u64>;

#[derive(Deserialize)]
struct Vector {
    id: String,
    counts: Counts,
    /// Where perf counted cycles once for each group.
    groups: Option<Vec<Counts>>,
    formulas: BTreeMap<String, String>,
    printed: BTreeMap<String, f64>,
    /// For `adl-p-l4`, the figures with the true clock rate.
    #[serde(default)]
    contrast: BTreeMap<String, f64>,
}

fn vectors() -> Vec<Vector> {
    serde_json::from_str(include_str!("deep-topdown-vectors.json")).unwrap()
}

impl Vector {
    /// Each count is an event of its own, but for those that `is_left_to_product` picks.
    fn percentages(
        &self,
        machine: &Fixture,
        is_left_to_product: fn(&str) -> bool,
    ) -> BTreeMap<String, f64> {
        let code = |name: &str| 0x10_0001 + self.counts.keys().take_while(|n| *n != name).count();
        let word = Regex::new(r"[a-z][\w.:]*(-[a-z]+)*").unwrap();
        let as_event = |found: &Captures<'_>| match &found[0] {
            name if self.counts.contains_key(name) && !is_left_to_product(name) => {
                format!(r"cpu@config\={:#x}@", code(name))
            }
            // The vector has it in nanoseconds.
            "duration_time" => "(1e9 * duration_time)".into(),
            other => other.into(),
        };
        let formulas = self.formulas.iter();
        let entries: Vec<_> =
            formulas.map(|(name, text)| metric(name, &word.replace_all(text, as_event))).collect();
        let files = folder(&[("metrics.json", json!(entries).to_string())]);
        let selection = select(machine, &files, "all", &PROCESS).unwrap();
        assert_eq!(warnings(&selection), "", "{}", self.id);

        let groups = self.groups.clone().unwrap_or_else(|| vec![self.counts.clone()]);
        let encode = |counts: &Counts| {
            counts.iter().map(|(name, count)| (code(name) as u64, *count)).collect()
        };
        let mut values =
            values(machine, &selection, &groups.iter().map(encode).collect::<Vec<_>>());
        values.values_mut().for_each(|value| *value *= 100.0);
        values
    }
}

#[test]
fn every_published_figure_is_reproduced() {
    let (machine, mut compared) = (Fixture::intel(0xFE, ""), 0);
    for vector in vectors() {
        let ours = vector.percentages(&machine, |_| false);
        for (name, printed) in &vector.printed {
            let ours = ours[name];
            assert!(
                (ours - printed).abs() <= 0.2,
                "{}: {name} is {ours}, not {printed}",
                vector.id
            );
            compared += 1;
        }
    }
    assert_eq!(compared, 85);
}

/// perf added up the time-stamp counters of 24 CPUs, and printed 40.2% for 1.7%.
#[test]
fn a_latency_in_nanoseconds_does_not_grow_with_the_number_of_cpus() {
    let vector = vectors().into_iter().find(|vector| vector.id == "adl-p-l4").unwrap();
    let machine =
        Fixture::intel(0xFE, "").with_tsc(|| Some(76_860_165_929.0 / 24.0 / 1.004_834_399));
    let ours = vector.percentages(&machine, |name| name == "tsc" || name == "duration_time");
    assert_eq!(vector.contrast.len(), 4);
    for (name, expected) in &vector.contrast {
        assert!((ours[name] - expected).abs() < 0.002, "{name} is {}", ours[name]);
    }
}
