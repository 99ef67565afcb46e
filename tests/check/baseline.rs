//! The file format, and what becomes of files that are not good baselines.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use pmcwatch::message::NotChecked;
use pmcwatch::probes::check::run::{Cost, CostKind, Outcome, Run, Timing};
use pmcwatch::store::baseline::{Destination, MAX_BYTES, decode, encode, load};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{VERSION_1, assert_contains, command, healthy, reports, with_slub_debug};

#[test]
fn version_1_still_reads() {
    let run = healthy();
    assert!(run.environment.kernel.starts_with("6.1."));
    let check = run.checks.iter().find(|check| check.name == "instructions").unwrap();
    assert_eq!((check.result, check.expected), (Outcome::Pass, Some(2e6)));
    // The lab's own figure for this read is 2,441 ns.
    let group_read = run.costs.iter().find(|cost| cost.name == "group_read").unwrap();
    assert!((2_000.0..3_000.0).contains(&group_read.timing.unwrap().median_ns));
}

/// An older release reads what this one saves only if it finds every field that it wrote itself.
#[test]
fn a_saved_baseline_keeps_every_field_of_the_first_release() {
    fn assert_within(old: &Value, new: &Value) {
        match old {
            Value::Object(fields) => {
                for (name, field) in fields {
                    assert_within(field, new.get(name).unwrap_or_else(|| panic!("no {name}")));
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    assert_within(item, &new[index]);
                }
            }
            _ => assert_eq!(old, new),
        }
    }
    let saved = serde_json::from_slice(&encode(&healthy()).unwrap()).unwrap();
    assert_within(&serde_json::from_str(VERSION_1).unwrap(), &saved);
}

#[test]
fn a_windows_editor_changes_nothing() {
    let text = format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    for saved in [text.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        assert_eq!(decode(&saved).unwrap(), healthy());
    }
}

#[test]
fn an_unusable_file_is_named_for_what_it_is_and_left_untouched() {
    let edited = |from: &str, to: &str| VERSION_1.replacen(from, to, 1).into_bytes();
    let newer = r#"{"format": "pmcwatch-baseline", "version": 2, "layout": "unknown"}"#;
    let costs = |count| encode(&Run { costs: vec![command("true", 1.0); count], ..healthy() });
    let cases = [
        (costs(0).unwrap(), "its costs are missing"),
        (costs(1_001).unwrap(), "over 1000 checks or costs"),
        (VERSION_1.as_bytes()[..900].to_vec(), "damaged"),
        (edited("\"median_ns\": ", "\"median_ns\": -"), "read has no possible timing"),
        (edited("\"timing\"", "\"timming\""), "read has no possible timing"),
        (edited("\"costs\"", "\"casts\""), "missing field `costs`"),
        (edited("\"version\": 1", "\"version\": \"one\""), "damaged"),
        (newer.into(), "version 2"),
        (br#"{"version": 1, "checks": []}"#.into(), "not a pmcwatch baseline"),
        (b"\x7fELF\xff\0".into(), "not a pmcwatch baseline"),
        (vec![b'['; 100_000], "not a pmcwatch baseline"),
        (vec![b' '; MAX_BYTES as usize + 1], "larger than 4 MiB"),
    ];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file.json");
    for (bytes, problem) in cases {
        fs::write(&path, &bytes).unwrap();
        assert_contains(&load(&path).unwrap_err().0, problem);
        assert_contains(&Destination::new(&path).unwrap_err().0, problem);
        assert!(fs::read(&path).unwrap() == bytes);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}

#[test]
fn saving_replaces_the_file_whole_and_keeps_its_link_and_mode() {
    let folder = tempfile::tempdir().unwrap();
    let [file, link] = ["file", "link"].map(|name| folder.path().join(name));
    fs::write(&file, "").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&file, &link).unwrap();
    Destination::new(&link).unwrap().save(&healthy()).unwrap();

    let reader = fs::File::open(&file).unwrap();
    Destination::new(&link).unwrap().save(&with_slub_debug()).unwrap();
    assert_eq!(decode(std::io::read_to_string(reader).unwrap().as_bytes()).unwrap(), healthy());
    assert_eq!(load(&file).unwrap(), with_slub_debug());
    assert!(link.is_symlink());
    assert_eq!(fs::metadata(&file).unwrap().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}

#[test]
fn a_file_that_appears_while_measuring_is_left_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("notes");
    let destination = Destination::new(&path).unwrap();
    fs::write(&path, "mine").unwrap();
    assert!(destination.save(&healthy()).is_err());
    assert_eq!(fs::read_to_string(&path).unwrap(), "mine");
}

#[test]
fn a_place_that_cannot_hold_a_baseline_is_refused_beforehand() {
    let folder = tempfile::tempdir().unwrap();
    for name in [".", "missing/file", "missing/"] {
        assert_contains(
            &Destination::new(&folder.path().join(name)).unwrap_err().0,
            "will not save",
        );
    }
}

fn any_run() -> impl Strategy<Value = Run> {
    let timing =
        (1e-2..1e15, 0.0..1.0, 1e-2..1e15).prop_map(|(median_ns, spread, calibration_ns)| Timing {
            median_ns,
            spread,
            calibration_ns,
            cpu_share: None,
        });
    let text = || prop::collection::vec(any::<char>(), 0..30).prop_map(String::from_iter);
    let cost = (text(), prop::result::maybe_ok(timing, text().prop_map(NotChecked::failed)))
        .prop_map(|(name, timing)| Cost::new(CostKind::Command, &name, "", timing));
    (text(), text(), prop::collection::vec(cost, 0..4)).prop_map(|(kernel, line, costs)| {
        let mut run = healthy();
        (run.environment.kernel, run.environment.command_line) = (kernel, line);
        run.costs.extend(costs);
        run
    })
}

/// The JSON pointer of every value below `value`.
fn pointers(value: &Value) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => {
            items.iter().enumerate().map(|(at, v)| (at.to_string(), v)).collect()
        }
        Value::Object(fields) => fields.iter().map(|(key, v)| (key.clone(), v)).collect(),
        _ => Vec::new(),
    };
    let below = |(key, child): (String, &Value)| {
        let rests = pointers(child).into_iter().chain([String::new()]);
        rests.map(move |rest| format!("/{key}{rest}"))
    };
    children.into_iter().flat_map(below).collect()
}

/// Version 1 with one value replaced by an extreme one, of any type.
fn any_edit() -> impl Strategy<Value = Value> {
    let original: Value = serde_json::from_str(VERSION_1).unwrap();
    let long = "\u{1b}[2J\"| ".repeat(10_000);
    let values = json!([null, true, 0, -1, 1e308, 1e-308, u64::MAX, "", long, [], {}, [[0]]]);
    let values = values.as_array().unwrap().clone();
    (select(pointers(&original)), select(values)).prop_map(move |(pointer, value)| {
        let mut edited = original.clone();
        *edited.pointer_mut(&pointer).unwrap() = value;
        edited
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(6),
        cases: 256,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_run_survives_saving_and_gives_plain_reports(run in any_run()) {
        prop_assert_eq!(&decode(&encode(&run).unwrap()).unwrap(), &run);
        let other = healthy();
        for report in [reports::text(&other, Some(&run)), reports::markdown(&run, Some(&other))] {
            prop_assert!(!report.contains(|c: char| c.is_control() && c != '\n'));
        }
    }

    #[test]
    fn an_edited_value_gives_an_error_or_plain_reports_with_real_figures(edited in any_edit()) {
        if let Ok(baseline) = decode(edited.to_string().as_bytes()) {
            let (run, baseline) = (healthy(), Some(&baseline));
            for report in [reports::text(&run, baseline), reports::markdown(&run, baseline)] {
                prop_assert!(!report.contains('\x1b') && !report.contains("NaN"));
            }
            for cost in reports::json(&run, baseline)["costs"].as_array().unwrap() {
                prop_assert_eq!(cost["ratio"].is_number(), cost["trend"].is_string());
            }
        }
    }

    #[test]
    fn a_cut_file_is_refused(length in 0..VERSION_1.trim_end().len()) {
        prop_assert!(decode(&VERSION_1.as_bytes()[..length]).is_err());
    }

    #[test]
    fn a_changed_byte_gives_an_error_or_a_report_with_real_figures(
        at in 0..VERSION_1.len(),
        byte: u8,
    ) {
        let mut bytes = VERSION_1.as_bytes().to_vec();
        bytes[at] = byte;
        if let Ok(baseline) = decode(&bytes) {
            let report = reports::text(&healthy(), Some(&baseline));
            prop_assert!(!report.contains("NaN") && !report.contains("inf×"));
        }
    }
}
