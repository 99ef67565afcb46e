//! `--frames`: one JSON object for each interval. Scripts read these keys, so none is ever removed.

use std::borrow::Cow;
use std::io;

use serde::{Serialize, Serializer};

use super::frame_identity::{Identity, cgroup_identity, process_identity, thread_or_cpu_identity};
use super::functions::ProfileObject;
use super::spreads::RepeatObject;
use super::topdown_object::TopdownObject;
use super::{Attribution, Block, Span};
use crate::analysis::diagnosis::Diagnosis;
use crate::analysis::figures::Figures;
use crate::analysis::frame::Frame;
use crate::analysis::processes::ProcessSource;
use crate::analysis::rows::{Level, Row};
use crate::analysis::setup::Setup;
use crate::analysis::time_split::TimeSplit;
use crate::message::{Message, texts_and_codes};
use crate::report::write_json;

const VERSION: u32 = 1;

/// An object whose keys keep their order.
pub(super) struct Object<K, V>(pub Vec<(K, V)>);

impl<K, V> Object<K, V> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<K: Serialize, V: Serialize> Serialize for Object<K, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

#[derive(Serialize)]
struct FrameObject<'a> {
    version: u32,
    host: Option<&'a str>,
    unix_time: Option<f64>,
    time: f64,
    interval: f64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    summary: bool,
    #[serde(flatten)]
    figures: FiguresObject<'a>,
    #[serde(flatten)]
    no_topdown: Option<NoTopdown>,
    #[serde(flatten)]
    times: TimeObject,
    #[serde(skip_serializing_if = "Option::is_none")]
    diagnosis: Option<DiagnosisObject>,
    #[serde(skip_serializing_if = "Option::is_none")]
    repeat: Option<RepeatObject<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cgroup: Option<&'a str>,
    groups: Vec<GroupObject<'a>>,
    read_cost: CostObject,
    own_cpu_ns: u64,
    user_only: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    attribution: Option<AttributionObject>,
    #[serde(flatten)]
    rows: Object<&'static str, Vec<RowObject<'a>>>,
    #[serde(flatten)]
    functions: Option<ProfileObject<'a>>,
    warnings: Vec<String>,
    warning_codes: Vec<Code>,
}

type Code = Cow<'static, str>;

#[derive(Serialize)]
pub(super) struct Reason {
    reason: String,
    reason_code: Code,
}

impl Reason {
    pub fn new(message: &impl Message) -> Self {
        let wording = message.wording();
        Self { reason: wording.to_string(), reason_code: wording.code }
    }
}

#[derive(Serialize)]
struct NoTopdown {
    no_topdown: String,
    no_topdown_code: Code,
}

#[derive(Serialize)]
struct DiagnosisObject {
    code: String,
    text: String,
}

impl DiagnosisObject {
    fn new(diagnosis: Diagnosis) -> Self {
        Self { code: diagnosis.code().into(), text: diagnosis.to_string() }
    }
}

#[derive(Serialize)]
struct AttributionObject {
    source: &'static str,
    descriptors: u32,
    slowdown: Option<f64>,
}

impl AttributionObject {
    fn new(Attribution { source, descriptors, slowdown }: Attribution) -> Self {
        let source = match source {
            ProcessSource::Switches => "switches",
            ProcessSource::Timer => "timer",
            ProcessSource::Threads => "procfs",
        };
        Self { source, descriptors, slowdown }
    }
}

#[derive(Serialize)]
struct TimeObject {
    #[serde(skip_serializing_if = "Object::is_empty")]
    time_split: Object<&'static str, f64>,
    #[serde(skip_serializing_if = "Object::is_empty")]
    time_worth: Object<&'static str, f64>,
    #[serde(skip_serializing_if = "Object::is_empty")]
    activity: Object<&'static str, u64>,
}

impl TimeObject {
    fn new(split: Option<&TimeSplit>) -> Self {
        let (mut shares, mut worth, mut counts) = (Vec::new(), Vec::new(), Vec::new());
        if let Some(split) = split {
            for (part, share) in split.shares() {
                shares.push((part.key(), share));
                worth.extend(split.threads(part).map(|threads| (part.key(), threads)));
            }
            if let Some(activity) = split.activity {
                counts.push(("voluntary_switches", activity.voluntary_switches));
                counts.push(("forced_switches", activity.forced_switches));
                if let Some((read, written)) = activity.io_bytes {
                    counts.extend([("read_bytes", read), ("written_bytes", written)]);
                }
            }
        }
        Self { time_split: Object(shares), time_worth: Object(worth), activity: Object(counts) }
    }
}

#[derive(Serialize)]
struct FiguresObject<'a> {
    counters: Vec<CounterObject<'a>>,
    metrics: Object<&'a str, f64>,
    /// The metrics that are estimates.
    estimates: Vec<&'a str>,
    topdown: Vec<TopdownObject<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    core_types: Vec<CoreTypeObject<'a>>,
}

#[derive(Serialize)]
struct CounterObject<'a> {
    event: &'a str,
    state: &'static str,
    value: Option<f64>,
    raw: u64,
    counted: Option<f64>,
    #[serde(skip_serializing_if = "str::is_empty")]
    unit: &'a str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    system_wide: bool,
    #[serde(flatten)]
    reason: Option<Reason>,
}

#[derive(Serialize)]
struct CoreTypeObject<'a> {
    pmu: &'a str,
    name: &'a str,
    time_share: Option<f64>,
    ipc: Option<f64>,
    estimate: bool,
}

#[derive(Serialize)]
struct GroupObject<'a> {
    pmu: &'a str,
    events: Vec<&'a str>,
    counted: Option<f64>,
    predicted: Option<f64>,
}

#[derive(Serialize)]
struct CostObject {
    reads: u64,
    median_ns: Option<u64>,
    p99_ns: Option<u64>,
    total_ns: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    per_thread_ns: Option<u64>,
}

#[derive(Serialize)]
struct RowObject<'a> {
    #[serde(flatten)]
    identity: Identity<'a>,
    cpu_share: Option<f64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    cpu_share_estimate: bool,
    #[serde(flatten)]
    figures: FiguresObject<'a>,
    #[serde(flatten)]
    times: TimeObject,
    #[serde(skip_serializing_if = "Option::is_none")]
    diagnosis: Option<DiagnosisObject>,
}

pub(super) fn write(
    out: &mut Vec<u8>,
    block: &Block<'_>,
    host: Option<&str>,
    unix_ns: Option<u64>,
) -> io::Result<()> {
    let (frame, setup) = (block.frame, &*block.frame.setup);
    let key = |level: Level| match level {
        Level::Cpu => "cpus",
        Level::Core => "per_core",
        Level::Socket => "per_socket",
        Level::CoreType => "per_core_type",
    };
    let mut rows = Vec::new();
    let identity = |row| thread_or_cpu_identity(setup, row);
    if !block.processes.is_empty() {
        rows.push(("processes", row_objects(setup, &block.processes, process_identity)));
        rows.push(("cgroups", row_objects(setup, &block.cgroups, cgroup_identity)));
    }
    if !block.threads.is_empty() {
        rows.push(("threads", row_objects(setup, &block.threads, identity)));
    }
    for (level, cpus) in &block.cpus {
        rows.push((key(*level), row_objects(setup, cpus, identity)));
    }
    if !block.sets.is_empty() {
        rows.push(("cpu_sets", row_objects(setup, &block.sets, identity)));
    }
    let no_topdown = setup.no_topdown.as_ref().map(Reason::new);
    let (warnings, warning_codes) = texts_and_codes(&[&setup.notes[..], &frame.warnings].concat());
    let reads = &frame.cost.durations;
    let object = FrameObject {
        version: VERSION,
        host,
        unix_time: unix_ns.map(|ns| (ns / 1000) as f64 / 1e6),
        time: frame.time_ns as f64 / 1e9,
        interval: frame.period.elapsed_ns as f64 / 1e9,
        summary: block.span == Span::Summary,
        figures: figures_object(setup, &frame.figures, Some(frame.time_ns)),
        no_topdown: no_topdown
            .map(|why| NoTopdown { no_topdown: why.reason, no_topdown_code: why.reason_code }),
        times: TimeObject::new(frame.time_split.as_ref()),
        diagnosis: frame.diagnosis().map(DiagnosisObject::new),
        repeat: block.repeats.map(|repeats| RepeatObject::new(setup, repeats)),
        cgroup: block.style.cgroup.as_deref(),
        groups: group_objects(frame),
        read_cost: CostObject {
            reads: reads.count(),
            median_ns: frame.cost.median_ns,
            p99_ns: reads.quantile(0.99),
            total_ns: reads.sum(),
            per_thread_ns: block.thread_cost.map(|cost| cost.cost_ns),
        },
        own_cpu_ns: frame.own_cpu_ns,
        user_only: setup.user_only,
        attribution: block.attribution.map(AttributionObject::new),
        rows: Object(rows),
        functions: frame.functions.as_deref().map(ProfileObject::new),
        warnings,
        warning_codes,
    };
    write_json(out, &object)
}

fn group_objects(frame: &Frame) -> Vec<GroupObject<'_>> {
    let setup = &frame.setup;
    let objects = setup.core_groups().map(|(id, group)| GroupObject {
        pmu: &group.pmu,
        events: group.members.iter().map(|member| setup.counters[*member].name.as_str()).collect(),
        counted: frame.scaled.group(id).counted(),
        predicted: group.predicted,
    });
    objects.collect()
}

fn row_objects<'a>(
    setup: &'a Setup,
    rows: &'a [Row],
    identity: impl Fn(&'a Row) -> Identity<'a>,
) -> Vec<RowObject<'a>> {
    let object = |row: &'a Row| {
        let split = row.time_split.as_ref();
        let diagnosis = split.and_then(|_| Diagnosis::of(setup, &row.figures, split));
        RowObject {
            identity: identity(row),
            cpu_share: row.cpu_share.map(|share| share.value),
            cpu_share_estimate: row.cpu_share.is_some_and(|share| share.estimate),
            figures: figures_object(setup, &row.figures, None),
            times: TimeObject::new(split),
            diagnosis: diagnosis.map(DiagnosisObject::new),
        }
    };
    rows.iter().map(object).collect()
}

fn figures_object<'a>(
    setup: &'a Setup,
    figures: &'a Figures,
    now_ns: Option<u64>,
) -> FiguresObject<'a> {
    let counters = setup.counters.iter().zip(&figures.counts);
    let counters = counters.map(|(counter, count)| CounterObject {
        event: &counter.name,
        state: count.state.key(),
        value: count.value,
        raw: count.raw,
        counted: count.counted,
        unit: &counter.unit.label,
        system_wide: counter.system_wide,
        reason: count.reason(counter).map(Reason::new),
    });
    let metrics = || {
        let all = setup.metrics.iter().zip(&figures.metrics);
        all.filter_map(|(metric, figure)| Some((metric.name.as_str(), (*figure)?)))
    };
    let cores = || setup.cores.iter().zip(&figures.cores);
    let topdown = cores().filter_map(|(core, figures)| {
        Some(TopdownObject::new(core, figures.topdown.as_ref()?, now_ns))
    });
    let core_types = cores().map(|(core, figures)| CoreTypeObject {
        pmu: &core.pmu,
        name: &core.name,
        time_share: figures.time_share.map(|share| share.value),
        ipc: figures.ipc.map(|ipc| ipc.value),
        estimate: figures.time_share.iter().chain(&figures.ipc).any(|figure| figure.estimate),
    });
    FiguresObject {
        counters: counters.collect(),
        metrics: Object(metrics().map(|(name, figure)| (name, figure.value)).collect()),
        estimates: metrics().filter(|(_, figure)| figure.estimate).map(|(name, _)| name).collect(),
        topdown: topdown.collect(),
        core_types: if setup.is_hybrid() { core_types.collect() } else { Vec::new() },
    }
}
