//! Files that are cut, damaged or joined.

use pmcwatch::error::UsageError;
use pmcwatch::report::stat::Report;
use prop::sample::Index;
use serde_json::Value;

use super::*;

#[test]
fn a_cut_at_any_byte_keeps_what_came_before_and_warns() {
    let run = eventful_run();
    let (file, sizes) = record(&run);
    for length in 0..=file.len() {
        let whole = sizes.iter().filter(|size| **size <= length).count();
        match open(&file[..length]) {
            Err(error) => assert!(whole == 0 && error.is::<UsageError>(), "{length}: {error}"),
            Ok(mut recording) => {
                assert_eq!(contents(&mut recording), run[..whole], "{length}");
                assert_eq!(recording.warning().is_some(), length < file.len(), "{length}");
            }
        }
    }
}

#[test]
fn zeroes_left_by_a_power_cut_cost_only_the_interval_that_they_touch() {
    let run = eventful_run();
    let (mut file, sizes) = record(&run);
    file[sizes[3] - 9..].fill(0);
    let mut recording = open(&file).unwrap();
    assert_eq!((recording.len(), contents(&mut recording)), (3, run[..3].to_vec()));
    assert!(recording.warning().unwrap().contains("3 whole intervals"));
}

/// Bytes of a record: one in each field of its header, then the ends of its payload.
fn weak_spots(record: &Record) -> [usize; 7] {
    let (start, last) = (record.bytes.start, record.bytes.end - 1);
    [start, start + 1, start + 5, start + 13, start + 17, last.min(start + 21), last]
}

fn flipped(file: &[u8], at: usize) -> Vec<u8> {
    let mut file = file.to_vec();
    file[at] ^= 0x10;
    file
}

/// `run` without the interval that `lost` holds, if it holds one.
fn without(run: &Run, lost: &Record) -> Run {
    let mut run = run.clone();
    run.retain(|(_, snapshot)| lost.kind != b'I' || snapshot.time_ns != lost.time_ns);
    run
}

#[test]
fn a_damaged_record_of_any_kind_costs_that_record_alone() {
    let run = eventful_run();
    let file = record(&run).0;
    for damaged in split(&file) {
        for at in weak_spots(&damaged) {
            let mut recording = open(&flipped(&file, at)).unwrap();
            assert_eq!(contents(&mut recording), without(&run, &damaged), "byte {at}");
            assert!(recording.warning().is_some(), "byte {at}");
            assert_eq!(recording.origin().label(), "a note");
        }
    }
}

#[test]
fn bytes_missing_from_a_record_cost_that_record_alone() {
    let run = eventful_run();
    let mut file = record(&run).0;
    let damaged = split(&file).into_iter().find(|record| record.kind == b'I').unwrap();
    file.drain(damaged.bytes.start + 30..damaged.bytes.start + 70);
    let mut recording = open(&file).unwrap();
    assert_eq!(contents(&mut recording), run[1..]);
    let warning = recording.warning().unwrap();
    assert!(warning.contains(&format!("1 place from byte {}", damaged.bytes.start)), "{warning}");
}

/// Overwrites every record of this kind and time with zeroes.
fn erased(mut file: Vec<u8>, kind: u8, time_ns: u64) -> Vec<u8> {
    for record in split(&file) {
        if (record.kind, record.time_ns) == (kind, time_ns) {
            file[record.bytes].fill(0);
        }
    }
    file
}

#[test]
fn intervals_whose_setup_is_lost_are_not_read_with_the_one_before() {
    let run = eventful_run();
    let mut recording = open(&erased(record(&run).0, b'S', 3 * SECOND)).unwrap();
    assert_eq!(contents(&mut recording), run[..2]);
    assert!(recording.warning().unwrap().contains("events for 2 intervals"));
}

#[test]
fn intervals_whose_threads_are_lost_keep_their_totals_and_name_no_other_thread() {
    let run = eventful_run();
    let file = record(&run).0;
    let lost = split(&file).into_iter().rfind(|record| record.kind == b'T').unwrap().time_ns;
    assert!(lost > SECOND, "an earlier list is there to be mistaken for it");
    let mut expected = run;
    for (_, snapshot) in &mut expected {
        snapshot.per_thread.take_if(|_| snapshot.time_ns >= lost);
    }
    assert_eq!(contents(&mut open(&erased(file, b'T', lost)).unwrap()), expected);
}

#[test]
fn in_version_1_a_damaged_interval_costs_that_interval_alone() {
    let file = fixture("churn-1.pmc");
    let run = contents(&mut open(&file).unwrap());
    for damaged in split(&file).iter().filter(|record| record.kind == b'I') {
        for at in weak_spots(damaged) {
            let mut recording = open(&flipped(&file, at)).unwrap();
            assert_eq!(contents(&mut recording), without(&run, damaged), "byte {at}");
            assert!(recording.warning().is_some(), "byte {at}");
        }
    }
}

#[test]
fn in_version_1_intervals_after_a_damaged_setup_are_left_out() {
    let mut records = split(&fixture("uncore-1.pmc"));
    let second = records.iter().position(|record| record.kind == b'I').unwrap() + 1;
    records.insert(second, records[1].clone());
    let file = join(1, &records);
    for at in weak_spots(&split(&file)[second]) {
        let recording = open(&flipped(&file, at)).unwrap();
        assert_eq!(recording.len(), 1, "byte {at}");
        assert!(recording.warning().unwrap().contains("events for 2 intervals"));
    }
}

#[test]
fn of_two_joined_recordings_the_first_is_read_and_the_second_is_pointed_out() {
    let run = eventful_run();
    let (first, sizes) = record(&run);
    for second in [first.clone(), fixture("churn-1.pmc")] {
        // Whole, killed between two intervals, and cut inside a header and inside a payload.
        let cuts = [(first.len(), 4), (sizes[1], 2), (sizes[0] + 9, 1), (sizes[1] - 9, 1)];
        for (length, kept) in cuts {
            let mut recording = open(&[&first[..length], &second].concat()).unwrap();
            assert_eq!(contents(&mut recording), run[..kept], "{length}");
            let warning = recording.warning().unwrap();
            assert!(warning.contains(&format!("tail -c +{} ", length + 1)), "{warning}");
        }
    }
}

#[test]
fn records_that_overlap_without_end_are_refused_early() {
    let origin = split(&record(&eventful_run()).0).remove(0);
    let huge = join(2, &[Record { payload: vec![1; 1 << 20], ..origin }]);
    let file = [&huge[..12], &huge[12..33].repeat(100_000)].concat();
    assert!(open(&file).err().unwrap().to_string().contains("too damaged"));
}

#[test]
fn a_setup_that_nests_without_end_is_refused() {
    let mut records = split(&fixture("churn-1.pmc"));
    records[1].payload = "[".repeat(100_000).into();
    assert!(open(&join(1, &records)).err().unwrap().to_string().contains("nests deeper"));
}

#[test]
fn a_topdown_node_that_is_its_own_parent_is_refused() {
    let mut setup = setup();
    setup.cores[0].topdown = topdown([0.25, 0.07, 0.32, 0.36]);
    let tree = &mut setup.cores[0].topdown.as_mut().unwrap().tree;
    tree.push(Arc::new(Node { under: vec![tree[3].name.clone()], ..Node::clone(&tree[3]) }));
    let file = record(&vec![(setup.into(), second(1, Vec::new()))]).0;
    assert!(open(&file).err().unwrap().to_string().contains("do not form a tree"));
}

fn numbers(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Number(_) => vec![value],
        Value::Array(items) => items.iter_mut().flat_map(numbers).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(numbers).collect(),
        _ => Vec::new(),
    }
}

/// Changes a number in JSON, or else a byte among the readings, which are at the end.
fn garble(payload: &mut Vec<u8>, at: Index, byte: u8) {
    if let Ok(mut json) = serde_json::from_slice::<Value>(payload) {
        let number = if byte < 200 { u64::from(byte % 8) } else { u64::MAX };
        **at.get_mut(&mut numbers(&mut json)) = number.into();
        *payload = json.to_string().into();
    } else if let Some(old) = payload.iter_mut().rev().nth(at.index(90)) {
        *old = byte;
    }
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn damage_of_any_length_is_noticed_and_never_changes_a_figure(
        at: Index,
        noise in prop::collection::vec(1..=u8::MAX, 1..2000),
    ) {
        let run = eventful_run();
        let mut file = record(&run).0;
        let start = at.index(file.len());
        for (byte, noise) in file[start..].iter_mut().zip(noise) {
            *byte ^= noise;
        }
        if let Ok(mut recording) = open(&file) {
            prop_assert!(recording.warning().is_some());
            for (setup, snapshot) in contents(&mut recording) {
                let (true_setup, mut truth) = run[(snapshot.time_ns / SECOND) as usize - 1].clone();
                truth.per_thread.take_if(|_| snapshot.per_thread.is_none());
                prop_assert_eq!((setup, snapshot), (true_setup, truth));
            }
        }
    }

    #[test]
    fn nonsense_under_good_checksums_is_printed_or_refused(
        changes in prop::collection::vec(any::<(Index, Index, u8)>(), 1..6),
        version in 1..=2_u8,
    ) {
        let file = if version == 1 { fixture("uncore-1.pmc") } else { record(&eventful_run()).0 };
        let mut records = split(&file);
        for (record, at, byte) in changes {
            garble(&mut record.get_mut(&mut records).payload, at, byte);
        }
        let Ok(mut recording) = open(&join(version, &records)) else { return Ok(()) };
        let run: Run = (0..recording.len()).flat_map(|index| recording.get(index)).collect();
        for format in [Format::Table, Format::Frames, Format::Json] {
            let all = Options { summary: true, per_thread: true, per_cpu: true, ..options(format) };
            let mut report = Report::new(all);
            for (setup, snapshot) in &run {
                prop_assert!(report.interval(setup.clone(), snapshot).is_ok());
            }
            prop_assert!(report.summary().is_ok());
        }
    }
}
