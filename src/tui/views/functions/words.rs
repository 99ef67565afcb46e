//! What the Functions view says beside its rows.

use super::model::{Grouping, Key, Model};
use crate::analysis::profile::{self, Share};
use crate::analysis::setup::Target;
use crate::events::pmu::format_ranges;
use crate::format::{self, estimate, percent};
use crate::text::{id_list, printable};
use crate::tui::inquiry::Focus;
use crate::tui::view::Explanation;

const MOST_PIDS: usize = 8;
const MOST_PARTS: usize = 5;

/// The pane's title, the noun for a row, and the headings of the two columns of text.
pub fn labels(grouping: Grouping) -> [&'static str; 4] {
    match grouping {
        Grouping::Function => ["Functions", "function", "FUNCTION", "OBJECT"],
        Grouping::Object => ["Objects", "object", "OBJECT", ""],
        Grouping::Thread => ["Threads", "thread", "THREAD", "PROCESS"],
    }
}

/// A row's two columns of text.
pub fn texts(key: &Key) -> [String; 2] {
    match key {
        Key::Function(function) => [function.name.to_string(), function.object.to_string()],
        Key::Object(object) => [object.to_string(), String::new()],
        Key::Thread(thread) => [
            format!("{} {}", thread.tid, thread.name),
            format!("{} {}", thread.pid, thread.process_name),
        ],
    }
}

/// The same event and tasks for perf, which adds call graphs and disassembly.
pub fn perf_command(model: &Model<'_>, focus: Option<&Focus>, target: &Target) -> String {
    // perf does not attach to the children that a process already has.
    let busiest = profile::shares(model.entries(), |entry| entry.thread.pid);
    let busiest: Vec<u32> = busiest.iter().take(MOST_PIDS).map(|row| row.key).collect();
    let event = shell_words::quote(&model.sampled.perf_event);
    let tasks = match (focus, target) {
        (Some(Focus::Process { pid: pid @ 1.., .. }), _) => format!("-p {pid}"),
        (Some(Focus::Thread { tid, .. }), _) => format!("-t {tid}"),
        (_, Target::Threads(tids)) => format!("-t {}", id_list(tids)),
        (_, Target::System) => "-a".into(),
        (_, Target::Cpus(cpus)) => format!("-C {}", format_ranges(cpus)),
        (_, Target::Cgroup(name)) => {
            let below_root = name.strip_prefix("/sys/fs/cgroup").unwrap_or(name);
            format!("-a -G {}", shell_words::quote(below_root.trim_start_matches('/')))
        }
        (_, Target::Processes { pids, .. }) if busiest.is_empty() => {
            format!("-p {}", id_list(pids))
        }
        (_, Target::Command { .. }) if busiest.is_empty() => "-- COMMAND".into(),
        _ => format!("-p {}", id_list(&busiest)),
    };
    format!("perf record -g -e {event} {tasks}")
}

pub fn explain(model: &Model<'_>, row: &Share<Key>, command: &str) -> Explanation {
    let [title, _] = texts(&row.key);
    let sampled = &model.sampled;
    let (share, by) = (percent(estimate(row.share)), format::sampled(sampled));
    let mut paragraphs = vec![
        match &row.key {
            Key::Function(function) => format!("{}, in {}.", function.name, function.object),
            _ => String::new(),
        },
        format!("{share} of {by}, from {} of {}.", row.samples, format::samples(model.samples)),
    ];
    let parts = profile::shares(model.entries_of(&row.key), |entry| match row.key {
        Key::Function(_) => Key::Thread(entry.thread.clone()),
        _ => Key::Function(entry.function.clone()),
    });
    let mut lines = vec!["Of that:".to_string()];
    for part in parts.iter().take(MOST_PARTS) {
        let (share, [name, _]) = (percent(estimate(part.share)), texts(&part.key));
        let kind = if matches!(part.key, Key::Thread(_)) { "thread " } else { "" };
        lines.push(format!("{share:>7}  {kind}{}", printable(&name)));
    }
    paragraphs.push(lines.join("\n"));
    paragraphs.push(
        "A share is an estimate of the function's own part, without what it calls. What was \
         inlined into it counts as its own."
            .into(),
    );
    if sampled.precise == Some(false) {
        let skid = "The event is imprecise here: a sample can land some instructions late, \
                    so a very short function may lose samples to its caller.";
        paragraphs.push(skid.into());
    }
    paragraphs
        .push(format!("For callers and disassembly, run this and then perf report:\n{command}"));
    Explanation { title, paragraphs }
}
