//! `--event-dir`. The files here are made up, in Intel's and perf's layouts.

use std::fs;
use std::path::Path;

use pmcwatch::events::vendor::{MAX_FILE_BYTES, MAX_FILES};
use pmcwatch::events::{Event, EventError, Host};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixture::*;

pub fn folder(files: &[(&str, String)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (path, text) in files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn intels(events: Value) -> String {
    json!({"Header": {"Version": "1"}, "Events": events}).to_string()
}

fn demo(code: &str) -> Value {
    json!([{"EventName": "DEMO.EVENT", "EventCode": code}])
}

fn resolve(machine: &Fixture, folder: impl AsRef<Path>, name: &str) -> Result<Event, EventError> {
    Ok(machine.resolver().with_event_dir(Some(folder.as_ref())).resolve(&[name])?.events.remove(0))
}

#[test]
fn every_field_reaches_its_bits() {
    let events = json!([
        {"EventName": "A", "EventCode": "0XB7, 0xBB", "UMask": "0x01,0x02",
         "MSRIndex": "0x1a6,0x1a7", "MSRValue": "0x10001", "BriefDescription": "Words."},
        {"EventName": "B", "EventCode": "0x0e", "UMask": "1", "CounterMask": "10",
         "Invert": "1", "EdgeDetect": 1, "AnyThread": "0", "Counter": "0,2"},
        {"EventName": "C", "EventCode": "0xc4", "UMask": "0x01", "UMaskExt": "0x02", "Equal": "1"},
        {"EventName": "D", "EventCode": "0xcd", "UMask": "0x01", "MSRIndex": "0x3F6",
         "MSRValue": "0x20"},
        {"EventName": "E", "EventCode": "0xd6", "UMask": "0x01", "MSRIndex": "0x3E0",
         "MSRValue": "0x1"},
        {"EventName": "INST_RETIRED.ANY", "EventCode": "0x00", "UMask": "0x01",
         "Counter": "Fixed counter 0"},
        {"EventName": "CPU_CLK_UNHALTED.REF_TSC", "EventCode": "0x00", "UMask": "0x03",
         "Counter": "Fixed counter 2"},
    ]);
    let (machine, folder) =
        (Fixture::intel(0xFE, "wide-umask"), folder(&[("new_core.json", intels(events))]));
    let event = |name| resolve(&machine, &folder, name).unwrap();
    let cases = [
        ("a", 0x1b7, 0x10001),
        ("B", 0xa84010e, 0),
        ("c", 0x210000001c4, 0),
        ("d", 0x1cd, 0x20),
        ("inst_retired.any", 0xc0, 0),
        ("cpu_clk_unhalted.ref_tsc", 0x300, 0),
    ];
    for (name, config, filter) in cases {
        assert_eq!(encodings(&event(name)), [(4, config, filter)], "{name}");
    }
    assert_eq!(event("a").description, "Words");
    assert_eq!(machine.sysfs.core_pmus()[0].constraint(&event("b").sources[0]).general, 0b101);
    assert_contains(resolve(&machine, &folder, "e").unwrap_err(), "register 0x3e0");
}

#[test]
fn intels_map_picks_files_by_model_stepping_and_core_type() {
    let map = "Family-model,Version,Filename,EventType,Core Type,Native Model ID,Core Role Name\r\n\
        GenuineIntel-6-5,V1,/OLD/events/old.json,core,,,\r\n\
        GenuineIntel-6-55-[56789ABCDEF],V1,/B/events/b.json,core,,,\r\n\
        GenuineIntel-6-55-[01234],V1,/A/events/a.json,core,,,\r\n\
        GenuineIntel-6-55-[01234],V1,/A/events/a_uncore.json,uncore,,,\r\n\
        GenuineIntel-6-97,V1,/H/events/small.json,hybridcore,0x20,0x000001,Atom\r\n\
        GenuineIntel-6-97,V1,/H/events/large.json,hybridcore,0x40,0x000001,Core\r\n";
    let folder = folder(&[
        ("mapfile.csv", map.into()),
        ("OLD/events/old.json", "damaged, but never read".into()),
        ("A/events/a.json", intels(demo("0x11"))),
        ("B/events/b.json", intels(demo("0x22"))),
        ("H/events/small.json", intels(demo("0x33"))),
        ("large.json", intels(demo("0x44"))),
    ]);
    let codes = |machine: Fixture| encodings(&resolve(&machine, &folder, "demo.event").unwrap());
    assert_eq!(codes(Fixture::intel(0x55, "")), [(4, 0x11, 0)]);
    assert_eq!(codes(Fixture::hybrid(0x97)), [(4, 0x44, 0), (10, 0x33, 0)]);
    assert_contains(
        resolve(&Fixture::intel(0x8F, ""), &folder, "cs").unwrap_err(),
        "no events for this CPU, GenuineIntel-6-8F-4",
    );
}

#[test]
fn perfs_tree_gives_core_and_uncore_events() {
    let map = "Family-model,Version,Filename,EventType\n\
        GenuineIntel-6-(97|9A),v1,lake,core\n\
        AuthenticAMD-25-([245][[:xdigit:]]|[[:xdigit:]]),v1,older,core\n\
        AuthenticAMD-25-[[:xdigit:]]+,v1,newer,core\n";
    let lake = json!([
        {"EventName": "DEMO.EVENT", "EventCode": "0x11", "Unit": "cpu_atom"},
        {"EventName": "DEMO.EVENT", "EventCode": "0x22", "Unit": "cpu_core"},
        {"EventName": "UNC_DEMO", "EventCode": "0x04", "UMask": "0xc", "Unit": "iMC",
         "ScaleUnit": "64Bytes"},
        {"EventName": "UNC_OTHER", "EventCode": "0x04", "Unit": "CBO"},
        {"MetricName": "demo", "MetricExpr": "1"},
    ]);
    let folder = folder(&[
        ("arch/x86/mapfile.csv", map.into()),
        ("arch/x86/lake/pipeline.json", lake.to_string()),
        ("arch/x86/lake/metricgroups.json", json!({"Backend": "A group"}).to_string()),
        ("arch/x86/older/core.json", demo("0x33").to_string()),
        ("arch/x86/newer/core.json", demo("0x144").to_string()),
        ("arch/arm64/mapfile.csv", "# A comment\n0x00000000410fd0c0,v1,arm/core,core\n".into()),
        ("arch/arm64/recommended.json", demo("0x8001").to_string()),
        ("arch/arm64/arm/core/all.json", json!([{"ArchStdEvent": "DEMO.EVENT"}]).to_string()),
    ]);
    let codes = |machine: Fixture| encodings(&resolve(&machine, &folder, "demo.event").unwrap());
    assert_eq!(codes(Fixture::hybrid(0x9A)), [(4, 0x22, 0), (10, 0x11, 0)]);
    assert_eq!(codes(Fixture::amd(0x19, 0x21)), [(4, 0x33, 0)]);
    assert_eq!(codes(Fixture::amd(0x19, 0x11)), [(4, 0x100000044, 0)]);
    assert_eq!(codes(Fixture::arm(0x413fd0c1, "")), [(10, 0x8001, 0)]);

    let machine = Fixture::hybrid(0x97).pmu("uncore_imc_0", "imc").pmu("uncore_imc_1", "imc");
    let writes = resolve(&machine, &folder, "unc_demo").unwrap();
    assert_eq!(encodings(&writes), [(11, 0xc04, 0), (12, 0xc04, 0)]);
    assert_eq!((writes.unit.scale, writes.unit.label.as_str()), (64.0, "Bytes"));
    assert_contains(
        resolve(&machine, &folder, "unc_other").unwrap().unavailable.unwrap(),
        "no cbox PMU",
    );
}

#[test]
fn placeholders_missing_codes_and_numbered_units_mean_what_perf_takes_them_for() {
    let events = json!([
        {"EventName": "INST_RETIRED.ANY", "EventCode": "0xA", "Counter": "Fixed counter 1"},
        {"EventName": "CPU_CLK_UNHALTED.CORE", "EventCode": "0xA", "Counter": "Fixed counter 2"},
        {"EventName": "CPU_CLK_UNHALTED.REF", "EventCode": "0xA", "Counter": "Fixed counter 3"},
        {"EventName": "UNC_M_CLOCKTICKS", "Counter": "0,1,2,3", "Unit": "iMC"},
        {"EventName": "flux_rd", "ConfigCode": "0x01", "Unit": "hisi_sccl,ddrc"},
    ]);
    let folder = folder(&[("all.json", events.to_string())]);
    let machine = Fixture::intel(0x1C, "")
        .pmu("uncore_imc_0", "imc")
        .pmu("hisi_sccl1_ddrc0", "power")
        .pmu("hisi_sccl3_ddrc2", "power")
        .pmu("hisi_sccl1_l3c0", "power");
    let cases = [
        ("inst_retired.any", vec![(4, 0xc0, 0)]),
        ("cpu_clk_unhalted.core", vec![(4, 0x3c, 0)]),
        ("cpu_clk_unhalted.ref", vec![(4, 0x300, 0)]),
        ("unc_m_clockticks", vec![(10, 0, 0)]),
        ("unc_m_clockticks/rank=2/", vec![(10, 0, 2)]),
        ("flux_rd", vec![(11, 1, 0), (12, 1, 0)]),
    ];
    for (name, expected) in cases {
        assert_eq!(encodings(&resolve(&machine, &folder, name).unwrap()), expected, "{name}");
    }
}

#[test]
fn loose_files_of_other_cores_are_left_out_and_a_clash_is_refused() {
    let named = folder(&[
        ("skylake_core.json", intels(demo("0x11"))),
        ("sapphirerapids_core.json", intels(demo("0x22"))),
        ("alderlake_gracemont_core.json", intels(demo("0x33"))),
    ]);
    assert_eq!(
        encodings(&resolve(&Fixture::intel(0x5E, ""), &named, "demo.event").unwrap()),
        [(4, 0x11, 0)]
    );
    assert_eq!(
        encodings(&resolve(&Fixture::hybrid(0x97), &named, "demo.event").unwrap()),
        [(4, 0x22, 0), (10, 0x33, 0)]
    );
    assert_contains(
        resolve(&Fixture::amd(0x19, 0x11), &named, "demo.event").unwrap_err(),
        "no events for this CPU",
    );

    let unnamed = folder(&[("one.json", intels(demo("0x11"))), ("two.json", intels(demo("0x22")))]);
    assert_contains(
        resolve(&Fixture::intel(0x5E, ""), &unnamed, "demo.event").unwrap_err(),
        "two.json give it different codes",
    );
    let one_file =
        resolve(&Fixture::intel(0x5E, ""), unnamed.path().join("two.json"), "demo.event");
    assert_eq!(encodings(&one_file.unwrap()), [(4, 0x22, 0)]);
}

#[test]
fn a_directory_comes_after_sysfs_and_before_the_built_in_table() {
    let events = json!([
        {"EventName": "lsd.uops", "EventCode": "0x11"},
        {"EventName": "slots", "EventCode": "0x22"},
    ]);
    let (machine, folder) =
        (Fixture::intel(0x7E, "metrics"), folder(&[("mine.json", events.to_string())]));
    for (name, config) in [("lsd.uops", 0x11), ("slots", 0x400), ("uops_issued.any", 0x10e)] {
        assert_eq!(encodings(&resolve(&machine, &folder, name).unwrap()), [(4, config, 0)]);
    }
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let text = format!("\u{feff}{:#}", demo("0x11")).replace('\n', "\r\n");
    for bytes in
        [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("MINE.JSON"), bytes).unwrap();
        assert_eq!(
            encodings(&resolve(&Fixture::intel(0x5E, ""), &folder, "demo.event").unwrap()),
            [(4, 0x11, 0)]
        );
    }
}

#[test]
fn a_damaged_file_is_named_with_or_without_a_pmu() {
    let cases = [
        ("bad.json", intels(demo("0x11"))[..40].to_string(), "line 1"),
        ("bad.json", String::new(), "EOF"),
        ("bad.json", "<html>".into(), "expected value"),
        ("bad.json", intels(json!(3)), "expected a sequence"),
        ("bad.json", format!("[{{\"a\":{}", "[".repeat(100_000)), "recursion limit"),
        ("bad.json", intels(demo("0xZZ")), "the EventCode of DEMO.EVENT is not a number"),
        ("mapfile.csv", "GenuineIntel-6-(5E,v1,a,core".into(), "line 1"),
        ("mapfile.csv", "GenuineIntel-6-5E;v1;a;core".into(), "four columns"),
    ];
    for machine in [Fixture::intel(0x5E, ""), Fixture::bare_intel(0x5E)] {
        for (file, text, cause) in &cases {
            let error = resolve(&machine, folder(&[(file, text.clone())]), "cs").unwrap_err();
            assert_contains(&error, &format!("{file} is damaged"));
            assert_contains(&error, cause);
        }
        assert_contains(
            resolve(&machine, "/nonexistent", "cs").unwrap_err(),
            "cannot read /nonexistent",
        );
    }
}

#[test]
fn a_directory_past_a_limit_is_refused() {
    let machine = Fixture::intel(0x5E, "");
    let large = TempDir::new().unwrap();
    fs::File::create(large.path().join("large.json")).unwrap().set_len(MAX_FILE_BYTES + 1).unwrap();
    assert_contains(
        resolve(&machine, &large, "cs").unwrap_err(),
        "large.json is over the limit of 16 MiB",
    );
    let many = TempDir::new().unwrap();
    for index in 0..=MAX_FILES {
        fs::write(many.path().join(format!("{index}.json")), "[]").unwrap();
    }
    assert_contains(resolve(&machine, &many, "cs").unwrap_err(), "limit of 64 JSON files");
}
