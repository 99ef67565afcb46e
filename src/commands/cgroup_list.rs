//! Several cgroups in one run: a list after `-G`, and `--for-each-cgroup`.

use regex_lite::Regex;

use crate::analysis::setup::Target;
use crate::error::UsageError;
use crate::events::syntax::{Item, parse_list};
use crate::kernel::cgroup;
use crate::sampler::{Choice, Request};

/// Each takes a descriptor for every event on every CPU.
const MAX_CGROUPS: usize = 256;

/// One request for each cgroup, with the cgroup's name. The name is empty for events that `-G`
/// leaves to the whole system, and there are no requests if the run has no such list.
pub fn requests(
    request: &Request,
    for_each: Option<&str>,
    names_events: bool,
) -> anyhow::Result<Vec<(String, Request)>> {
    let all_events = |name: String| (name, request.choice.events.clone());
    let parts: Vec<(String, Vec<String>)> = match (for_each, &request.target) {
        (Some(patterns), _) => expand(patterns)?.into_iter().map(all_events).collect(),
        (None, Target::Cgroup(list)) if list.contains(',') && cgroup::directory(list).is_err() => {
            let names = list.split(',').map(str::trim);
            if names_events {
                pair(&names.collect::<Vec<_>>(), &request.choice.events)?
            } else {
                names.filter(|name| !name.is_empty()).map(|name| all_events(name.into())).collect()
            }
        }
        _ => Vec::new(),
    };
    if parts.len() > MAX_CGROUPS {
        anyhow::bail!(UsageError(format!(
            "these are {} cgroups, and the limit is {MAX_CGROUPS}: `-a --per-cgroup` takes any number",
            parts.len()
        )));
    }
    let requests = parts.into_iter().map(|(name, events)| {
        let target = if name.is_empty() { Target::System } else { Target::Cgroup(name.clone()) };
        let choice = Choice { events, ..request.choice.clone() };
        (name, Request { target, choice, time_split: false, ..request.clone() })
    });
    Ok(requests.collect())
}

/// As in perf, the nth cgroup is for the nth event, and a `{group}` goes with its first member.
fn pair(names: &[&str], lists: &[String]) -> anyhow::Result<Vec<(String, Vec<String>)>> {
    let mut parts: Vec<(String, Vec<String>)> = Vec::new();
    let mut position = 0;
    for list in lists {
        for item in parse_list(list)? {
            let name = names.get(position).copied().unwrap_or_default();
            position += item.events.len();
            match parts.last_mut() {
                Some((last, events)) if last == name => events.push(spelled(&item)),
                _ => parts.push((name.into(), vec![spelled(&item)])),
            }
        }
    }
    if names.iter().skip(position).any(|name| !name.is_empty()) {
        let remedy = "-G gives each event one cgroup, and there are more cgroups than events: \
                      use --for-each-cgroup to count all events in each";
        anyhow::bail!(UsageError(remedy.into()));
    }
    Ok(parts)
}

fn spelled(item: &Item<'_>) -> String {
    let events: Vec<&str> = item.events.iter().map(|event| event.text()).collect();
    match item.group.map(|modifiers| modifiers.to_string()) {
        Some(letters) if letters.is_empty() => format!("{{{}}}", events.join(",")),
        Some(letters) => format!("{{{}}}:{letters}", events.join(",")),
        None => events.concat(),
    }
}

/// Each pattern is a cgroup's name, or a regular expression for paths below the root.
fn expand(patterns: &str) -> anyhow::Result<Vec<String>> {
    let mut names: Vec<String> = Vec::new();
    for pattern in patterns.split(',').map(str::trim).filter(|pattern| !pattern.is_empty()) {
        let is_expression = pattern.contains(['{', '[', '(', '|', '*', '+', '?', '^', '$']);
        let found = if is_expression { matching(pattern)? } else { vec![pattern.into()] };
        let new: Vec<String> = found.into_iter().filter(|name| !names.contains(name)).collect();
        names.extend(new);
    }
    if names.is_empty() {
        let remedy = "--for-each-cgroup matches no cgroup: `-a --per-cgroup` shows those that run";
        anyhow::bail!(UsageError(remedy.into()));
    }
    Ok(names)
}

fn matching(pattern: &str) -> anyhow::Result<Vec<String>> {
    let expression = Regex::new(pattern).map_err(|problem| {
        UsageError(format!("--for-each-cgroup: `{pattern}` is no regular expression: {problem}"))
    })?;
    let mut names = Vec::new();
    for (_, path) in cgroup::walk(&cgroup::directory("/")?) {
        let name = if path == "/" { &path } else { &path[1..] };
        if expression.is_match(name) {
            names.push(name.to_owned());
        }
    }
    names.sort();
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cgroups_pair_with_events_in_order() {
        let lists = ["a,b,{c,d}:u".into(), "cpu/e=1,f=2/,g".into()];
        let parts = pair(&["x", "x", "y", "y", ""], &lists).unwrap();
        let shown: Vec<String> =
            parts.iter().map(|(name, events)| format!("{name}: {}", events.join(" "))).collect();
        assert_eq!(shown, ["x: a b", "y: {c,d}:u", ": cpu/e=1,f=2/ g"]);
        assert!(pair(&["x", "y"], &["a".into()]).is_err());
    }
}
