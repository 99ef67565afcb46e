//! Cgroups as a tree, in which a parent shows what it holds in all.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;

use crate::analysis::figures::{CoreFigures, Count, Figure, Figures, State};
use crate::analysis::ids::CounterId;
use crate::analysis::rows::{Key, ProcessFacts, Row};
use crate::analysis::setup::Setup;
use crate::analysis::time_split::TimeSplit;

/// A deeper cgroup hangs directly under its ancestor at this depth.
const DEEPEST: usize = 12;
/// As many digits of a container's id as `docker ps` shows.
const SHORT_ID: usize = 12;

#[derive(Debug)]
pub struct CgroupTree {
    /// The first is the root.
    pub nodes: Vec<Node>,
}

#[derive(Debug)]
pub struct Node {
    /// Its name is the whole path.
    pub row: Row,
    pub label: String,
    /// Nothing in it ran in this interval.
    pub resting: bool,
    /// Positions in `nodes`.
    pub children: Vec<usize>,
}

#[derive(Default)]
struct Branch<'a> {
    parent: Option<&'a str>,
    /// The row of its own tasks, and whether they rest.
    own: Option<(&'a Row, bool)>,
    /// The rows in it and below it that ran.
    running: Vec<&'a Row>,
}

impl CgroupTree {
    /// Each row holds a cgroup's own tasks. Those of `resting` did not run in this interval.
    pub fn new(setup: &Setup, running: &[Row], resting: &[Row]) -> Self {
        let all = || {
            let resting = resting.iter().map(|row| (row, true));
            running.iter().map(|row| (row, false)).chain(resting)
        };
        // The cgroups above a cgroup that is the target hold more than was counted.
        let root = match all().next() {
            Some((first, _)) if !setup.target.is_whole_cpus() => {
                let holds_all = |path: &&str| all().all(|(row, _)| holds(path, &row.name));
                lineage(&first.name).into_iter().rfind(holds_all).unwrap_or("/")
            }
            _ => "/",
        };
        let mut branches: BTreeMap<(usize, &str), Branch<'_>> = BTreeMap::new();
        for (row, rests) in all() {
            let mut parent = None;
            let paths = lineage(&row.name).into_iter().skip_while(|path| *path != root);
            for (depth, path) in paths.enumerate() {
                let branch = branches.entry((depth, path)).or_default();
                branch.parent = parent.replace(path);
                if !rests {
                    branch.running.push(row);
                }
                if path == &*row.name {
                    branch.own = Some((row, rests));
                }
            }
        }

        let (mut nodes, mut positions) = (Vec::<Node>::new(), BTreeMap::new());
        for ((_, path), branch) in &branches {
            let label = match branch.parent {
                Some(parent) => short_name(path[parent.len()..].trim_start_matches('/')),
                None => path.to_string(),
            };
            if let Some(parent) = branch.parent.and_then(|parent| positions.get(parent)) {
                let (parent, position): (usize, usize) = (*parent, nodes.len());
                nodes[parent].children.push(position);
            }
            positions.insert(*path, nodes.len());
            let (row, resting) = (sum(setup, path, &branch.running), branch.running.is_empty());
            nodes.push(Node { row, label, resting, children: Vec::new() });
        }
        for (position, branch) in branches.values().enumerate() {
            if let Some((own, resting)) = branch.own
                && !nodes[position].children.is_empty()
            {
                let (child, label) = (nodes.len(), "(its own tasks)".into());
                nodes[position].children.push(child);
                nodes.push(Node { row: own.clone(), label, resting, children: Vec::new() });
            }
        }
        Self { nodes }
    }
}

fn holds(ancestor: &str, path: &str) -> bool {
    let rest = path.strip_prefix(ancestor);
    ancestor == "/" || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// `/`, `/a` and `/a/b` for `/a/b`.
fn lineage(path: &str) -> Vec<&str> {
    let mut paths = vec!["/"];
    if path.starts_with('/') {
        let ends = path.match_indices('/').map(|(end, _)| end).filter(|end| *end > 1);
        paths.extend(ends.take(DEEPEST).map(|end| &path[..end]));
    }
    if path != "/" && !path.is_empty() {
        paths.push(path);
    }
    paths
}

/// A systemd unit's name without its escapes, or a container's runtime and short id.
fn short_name(directory: &str) -> String {
    let unit = directory.strip_suffix(".scope").unwrap_or(directory);
    let (runtime, id) = unit.rsplit_once('-').unwrap_or(("container", unit));
    if id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        let runtime = runtime.trim_start_matches("cri-").replace("libpod", "podman");
        return format!("{runtime} {}", &id[..SHORT_ID]);
    }
    let pod = directory.strip_prefix("kubepods-").and_then(|rest| rest.rsplit_once("pod"));
    if let Some(uid) = pod.and_then(|(_, uid)| uid.get(..8)) {
        return format!("pod {uid}");
    }
    directory.replace(r"\x2d", "-")
}

/// The row of a whole subtree. It has only the figures that follow from those of `parts`.
fn sum(setup: &Setup, path: &str, parts: &[&Row]) -> Row {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(("subtree", path));
    let facts = parts.iter().filter_map(|part| part.process.as_ref());
    let count = facts.map(|facts| facts.count).fold(0, u32::saturating_add);
    let figures = match parts {
        [only] => only.figures.clone(),
        _ => Rc::new(summed_figures(setup, parts)),
    };
    Row {
        key: Key::Cgroup(hash),
        name: path.into(),
        figures,
        time_split: summed_split(parts),
        process: Some(ProcessFacts { count, ..ProcessFacts::default() }),
        ..Row::total(1, add(parts.iter().map(|part| part.cpu_share)), Figures::default())
    }
}

/// Absent if any of them is.
fn add(figures: impl Iterator<Item = Option<Figure>>) -> Option<Figure> {
    let mut sum = Figure { value: 0.0, estimate: false };
    for figure in figures {
        sum.value += figure?.value;
        sum.estimate |= figure?.estimate;
    }
    Some(sum)
}

fn summed_split(parts: &[&Row]) -> Option<TimeSplit> {
    let mut sum = TimeSplit::default();
    for part in parts {
        // The times of a process that slept are not read.
        if part.time_split.is_none() && part.cpu_share.is_some_and(|share| share.value == 0.0) {
            continue;
        }
        let split = part.time_split.as_ref()?;
        sum.add_beside(split);
        sum.window_ns = sum.window_ns.max(split.window_ns);
    }
    Some(sum)
}

/// Counts and IPC. Other ratios and topdown shares do not add up, and are left out.
fn summed_figures(setup: &Setup, parts: &[&Row]) -> Figures {
    let mut figures = Figures {
        counts: Vec::new(),
        metrics: vec![None; setup.metrics.len()],
        cores: vec![CoreFigures::default(); setup.cores.len()],
    };
    for (id, _) in CounterId::enumerate(setup.requested()) {
        let counts = || parts.iter().map(|part| part.figures.counts[id]);
        let sum = add(counts().map(|count| count.figure()));
        let state = if sum.is_some_and(|sum| sum.estimate) { State::Scaled } else { State::Exact };
        let value = sum.map(|sum| sum.value);
        let known = Count { state, value, raw: 0, counted: None, running_ns: 0, jumped: false };
        figures.counts.push(counts().find(|count| count.value.is_none()).unwrap_or(known));
    }
    if let Some(position) = setup.metrics.iter().position(|metric| metric.is("ipc")) {
        figures.metrics[position] = mean_ipc(setup, parts);
    }
    figures
}

/// Weighted by cycles, which makes it the IPC of all the parts together.
fn mean_ipc(setup: &Setup, parts: &[&Row]) -> Option<Figure> {
    let cycles_id = setup.generic("cycles")?;
    let (mut instructions, mut all_cycles, mut estimate) = (0.0, 0.0, false);
    for part in parts {
        let cycles = part.figures.counts.get(cycles_id.0)?.figure()?;
        if cycles.value > 0.0 {
            let ipc = part.ipc(setup)?;
            instructions += ipc.value * cycles.value;
            all_cycles += cycles.value;
            estimate |= ipc.estimate || cycles.estimate;
        }
    }
    (all_cycles > 0.0).then(|| Figure { value: instructions / all_cycles, estimate })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_and_containers_get_the_names_that_their_tools_show() {
        let id = "3f4e5d6c7b8a".to_owned() + &"0".repeat(52);
        for (directory, name) in [
            (format!("docker-{id}.scope"), "docker 3f4e5d6c7b8a"),
            (format!("libpod-{id}.scope"), "podman 3f4e5d6c7b8a"),
            (format!("cri-containerd-{id}.scope"), "containerd 3f4e5d6c7b8a"),
            (id.clone(), "container 3f4e5d6c7b8a"),
            ("kubepods-burstable-pod1a2b3c4d_9f00.slice".into(), "pod 1a2b3c4d"),
            ("kubepods-burstable.slice".into(), "kubepods-burstable.slice"),
            (r"system-serial\x2dgetty.slice".into(), "system-serial-getty.slice"),
            ("session-2.scope".into(), "session-2.scope"),
        ] {
            assert_eq!(short_name(&directory), name);
        }
    }
}
