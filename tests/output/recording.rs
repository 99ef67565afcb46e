use std::sync::Arc;

use pmcwatch::analysis::expression::{Expression, MAX_OPERATIONS, Operator};
use pmcwatch::analysis::setup::Setup;
use pmcwatch::analysis::snapshot::{Site, Snapshot, Thread, ThreadState};
use pmcwatch::error::UsageError;
use pmcwatch::report::stat::{Format, Options, Report};
use pmcwatch::store::recording::{Recording, Writer};
use proptest::prelude::*;
use serde_json::Value;

use crate::scripted::*;

type Run = Vec<(Arc<Setup>, Snapshot)>;

/// The file, and its size after each interval.
fn record(run: &Run) -> (Vec<u8>, Vec<usize>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer = Writer::create(file.path(), true, Some("a note".into())).unwrap();
    let sizes = run.iter().map(|(setup, sample)| {
        writer.append(setup, sample).unwrap();
        file.as_file().metadata().unwrap().len() as usize
    });
    let sizes = sizes.collect();
    writer.finish().unwrap();
    (std::fs::read(file.path()).unwrap(), sizes)
}

fn open(bytes: &[u8]) -> anyhow::Result<Recording> {
    Recording::from_bytes("test.pmc", bytes.to_vec())
}

/// As far as it can be read.
fn contents(recording: &mut Recording) -> Run {
    (0..recording.len()).map_while(|index| recording.get(index).ok()).collect()
}

/// Threads come and go, and the events change half way.
fn eventful_run() -> Run {
    let setups = [setup(), Setup { serial: 1, requested: 4, ..setup() }].map(Arc::new);
    let interval = |nth: u32| {
        let threads = vec![thread(10, "main"), thread(10 + nth, "worker")];
        let whole = second(nth.into(), work(Site::Task(10), 700, nth.into()));
        let sample = with_threads(whole, threads, &[work(Site::Row(1), 300, 1)]);
        (setups[nth as usize / 3].clone(), sample)
    };
    (1..=4).map(interval).collect()
}

/// The records of a file as docs/recording.md has them: kind, time and payload.
fn split(file: &[u8]) -> Vec<(u8, u64, Vec<u8>)> {
    let (mut records, mut rest) = (Vec::new(), &file[12..]);
    while let Some(header) = rest.split_off(..21) {
        let length = u32::from_le_bytes(header[1..5].try_into().unwrap());
        let time = u64::from_le_bytes(header[5..13].try_into().unwrap());
        records.push((header[0], time, rest.split_off(..length as usize).unwrap().to_vec()));
    }
    records
}

fn join(records: &[(u8, u64, Vec<u8>)]) -> Vec<u8> {
    let mut file = b"PMCWATCH\x01\0\0\0".to_vec();
    for (kind, time, payload) in records {
        let [length, sum] = [payload.len() as u32, crc32fast::hash(payload)].map(u32::to_le_bytes);
        let header = [&[*kind][..], &length, &time.to_le_bytes(), &sum].concat();
        file.extend([&header[..], &crc32fast::hash(&header).to_le_bytes(), payload].concat());
    }
    file
}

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

#[test]
fn an_hour_can_be_read_in_any_order() {
    let sample =
        |nth: usize| Snapshot { time_ns: (nth as u64 + 1) * 100 * MS, ..Snapshot::default() };
    let setups = [setup(), Setup { serial: 1, ..setup() }].map(Arc::new);
    let run: Run = (0..36_000).map(|nth| (setups[nth / 20_001].clone(), sample(nth))).collect();
    let mut recording = open(&record(&run).0).unwrap();
    assert_eq!((recording.len(), recording.span_ns()), (36_000, (100 * MS, 3600 * SECOND)));
    for index in [35_999, 0, 20_001, 20_000, 17, 16, 15, 4096, 4097] {
        assert_eq!(recording.get(index).unwrap(), run[index]);
        assert_eq!(recording.index_at(run[index].1.time_ns - 1).unwrap(), index);
    }
    assert_eq!(recording.index_at(u64::MAX).unwrap(), 35_999);
}

#[test]
fn a_thread_that_stays_is_not_written_again_for_each_that_comes() {
    let interval = |nth: u32| {
        let threads = (0..1000).chain([1000 + nth]).map(|tid| thread(tid, "pool-worker")).collect();
        (Arc::new(setup()), with_threads(second(nth.into(), Vec::new()), threads, &[]))
    };
    let (_, sizes) = record(&(1..=50).map(interval).collect());
    assert!(sizes[49] < 3 * sizes[0], "{sizes:?}");
}

#[test]
fn the_longest_formula_survives() {
    let mut setup = setup();
    let longer = |sum, _| Expression::apply(Operator::Add, sum, Expression::Number(0.1));
    setup.metrics[0].formula = (0..MAX_OPERATIONS).fold(Expression::Number(1.0), longer);
    let run = vec![(Arc::new(setup), second(1, Vec::new()))];
    assert_eq!(contents(&mut open(&record(&run).0).unwrap()), run);
}

#[test]
fn additions_of_a_later_release_are_passed_over_and_a_later_version_is_refused() {
    let run = eventful_run();
    let mut records = split(&record(&run).0);
    records[1].2.splice(1..1, *br#""new":[1],"#);
    records.insert(3, (b'Z', 0, b"news".into()));
    let mut file = join(&records);
    assert_eq!(contents(&mut open(&file).unwrap()), run);
    file[8] = 2;
    assert!(open(&file).err().unwrap().to_string().contains("use a newer pmcwatch"));
}

#[test]
fn a_setup_that_nests_without_end_is_refused() {
    let mut records = split(&record(&eventful_run()).0);
    records[1].2 = "[".repeat(100_000).into();
    assert!(open(&join(&records)).err().unwrap().to_string().contains("nests deeper"));
}

fn numbers(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Number(_) => vec![value],
        Value::Array(items) => items.iter_mut().flat_map(numbers).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(numbers).collect(),
        _ => Vec::new(),
    }
}

fn any_threads() -> impl Strategy<Value = Vec<Thread>> {
    let thread = (0..8_u32, 0..2_u64, "[aé\n]?", prop::bool::weighted(0.1));
    let thread = thread.prop_map(|(tid, born, name, exited)| {
        let state = if exited { ThreadState::Exited } else { ThreadState::Running };
        Thread { tid, born, name, state }
    });
    (prop::collection::vec(thread, 0..10), any::<bool>()).prop_map(|(mut threads, sorted)| {
        threads.sort_by_key(|thread| sorted.then_some(thread.tid));
        threads
    })
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn any_run_comes_back_as_it_was(
        intervals in prop::collection::vec((prop::option::of(any_threads()), any::<[u64; 3]>()), 1..8),
    ) {
        let interval = |(threads, [time_ns, enabled_ns, value]): (Option<Vec<Thread>>, [u64; 3])| {
            let mut readings = work(Site::Cpu(3), 1, value);
            (readings[1].enabled_ns, readings[1].partial) = (enabled_ns, true);
            let sample = Snapshot { time_ns, ..second(1, readings.clone()) };
            let listed = threads.map(|threads| with_threads(sample.clone(), threads, &[readings]));
            (Arc::new(setup()), listed.unwrap_or(sample))
        };
        let run: Run = intervals.into_iter().map(interval).collect();
        prop_assert_eq!(contents(&mut open(&record(&run).0).unwrap()), run);
    }

    #[test]
    fn a_flipped_bit_is_noticed_and_never_changes_a_figure(at: prop::sample::Index, bit in 0..8) {
        let run = eventful_run();
        let mut file = record(&run).0;
        let byte = at.index(file.len());
 file[byte] ^= 1_u8 << bit;
        if let Ok(mut recording) = open(&file) {
            let read = contents(&mut recording);
            prop_assert!(run.starts_with(&read));
            prop_assert!(read.len() < recording.len() || recording.warning().is_some());
        }
    }

    #[test]
    fn nonsense_under_good_checksums_is_printed_or_refused(
        changes in prop::collection::vec(any::<(prop::sample::Index, prop::sample::Index, u8)>(), 1..4),
    ) {
        let mut records = split(&record(&eventful_run()).0);
        for (record, at, byte) in changes {
            let payload = &mut record.get_mut(&mut records).2;
            match serde_json::from_slice::<Value>(payload) {
                Ok(mut json) => {
                    let number = if byte < 200 { u64::from(byte % 8) } else { u64::MAX };
                    **at.get_mut(&mut numbers(&mut json)) = number.into();
                    *payload = json.to_string().into();
                }
                // The readings are at the end.
                Err(_) => payload.iter_mut().rev().skip(at.index(90)).take(1).for_each(|old| *old = byte),
            }
        }
        let run = open(&join(&records)).map_or(Vec::new(), |mut opened| contents(&mut opened));
        for format in [Format::Table, Format::Frames, Format::Json] {
            let all = Options { summary: true, per_thread: true, per_cpu: true, ..options(format) };
            let mut report = Report::new(all);
            for (setup, sample) in &run {
                prop_assert!(report.interval(setup.clone(), sample).is_ok());
            }
            prop_assert!(report.summary().is_ok());
        }
    }
}
