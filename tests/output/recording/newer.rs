//! Files that a later release could write.

use pmcwatch::analysis::time_split::{TimeSplit, TimeUse};

use super::*;

/// `file` with `old` replaced in every record of this kind, and its checksums made right.
fn edited(file: &[u8], kind: u8, old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut records = split(file);
    for Record { payload, .. } in records.iter_mut().filter(|record| record.kind == kind) {
        if let Some(at) = payload.windows(old.len()).position(|bytes| bytes == old) {
            payload.splice(at..at + old.len(), new.iter().copied());
        }
    }
    let edited = join(file[8], &records);
    assert_ne!(edited, file, "there is no {}", old.escape_ascii());
    edited
}

fn with_record(file: &[u8], kind: u8) -> Vec<u8> {
    let mut records = split(file);
    records.insert(4, Record { kind, payload: b"news".into(), ..records[0].clone() });
    join(file[8], &records)
}

#[test]
fn additions_that_change_no_figure_are_passed_over() {
    let run = eventful_run();
    let file = edited(&record(&run).0, b'S', b"{", br#"{"new":[1],"#);
    let mut records = split(&with_record(&file, b'z'));
    for interval in records.iter_mut().filter(|record| record.kind == b'I') {
        interval.payload.extend(b"rows of a new kind");
    }
    let mut recording = open(&join(2, &records)).unwrap();
    assert_eq!((contents(&mut recording), recording.warning()), (run, None));
    assert_eq!(open(&with_record(&fixture("churn-1.pmc"), b'Z')).unwrap().len(), 4);
}

#[test]
fn a_message_that_this_release_lacks_keeps_its_code_and_words() {
    let mut run = eventful_run();
    run[0].1.warnings.push(Warning::CpuOffline(3));
    let file = edited(&record(&run).0, b'I', b"cpu_offline", b"gpu_offline");
    let (setup, snapshot) = open(&file).unwrap().get(0).unwrap();
    let frame = printed(options(Format::Frames), Setup::clone(&setup), &[snapshot]);
    assert!(frame.contains(r#"["CPU 3 went offline"],"warning_codes":["gpu_offline"]"#), "{frame}");
}

#[test]
fn what_only_a_later_release_knows_is_called_newer() {
    let mut run = eventful_run();
    run[0].1.time_split =
        Some(TimeSplit { parts_ns: vec![(TimeUse::Steal, 1)], ..TimeSplit::default() });
    let (new, old) = (record(&run).0, fixture("churn-1.pmc"));
    for (file, named) in [
        (join(3, &split(&new)), "format version 3"),
        (with_record(&new, b'Z'), "kind `Z`"),
        (edited(&new, b'S', b"processes", b"containers"), "containers"),
        (edited(&new, b'S', br#""core""#, br#""gpu""#), "gpu"),
        (edited(&new, b'S', b"count_3 / count_2", b"sqrt(count_3)"), "sqrt"),
        (edited(&new, b'S', b"count_3 / count_2", b"count_3 ^ 2"), "operator"),
        (edited(&new, b'S', b"count_2", b"sockets"), "sockets"),
        (edited(&new, b'I', b"steal", b"sleep"), "sleep"),
        (edited(&old, b'S', b"processes", b"containers"), "containers"),
        (edited(&old, b'S', b"divide", b"power"), "power"),
        (edited(&old, b'T', b"workload\0", b"workload\x09"), "thread"),
    ] {
        let error = open(&file).err().unwrap().to_string();
        assert!(error.contains(named) && error.contains("use a newer pmcwatch"), "{error}");
        assert!(!error.contains("damaged"), "{error}");
    }
}
