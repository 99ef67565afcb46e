//! A setup from a file, which must be checked before anything indexes with it.

use anyhow::ensure;
use serde::Deserialize;

use crate::analysis::ids::GroupId;
use crate::analysis::setup::Setup;
use crate::analysis::topdown::Method;

/// Each operation of a formula is two levels, so serde_json's own limit of 128 is too low.
const MAX_NESTING: usize = 512;

pub fn decode(payload: &[u8]) -> anyhow::Result<Setup> {
    ensure!(nesting(payload) <= MAX_NESTING, "it nests deeper than {MAX_NESTING} levels");
    let mut json = serde_json::Deserializer::from_slice(payload);
    json.disable_recursion_limit();
    let mut setup = Setup::deserialize(&mut json)?;
    if setup.groups.iter().all(|group| group.id == GroupId(0)) {
        for (position, group) in setup.groups.iter_mut().enumerate() {
            std::sync::Arc::make_mut(group).id = GroupId(position);
        }
    }
    for method in setup.cores.iter_mut().flat_map(|core| &mut core.topdown) {
        if method.tree.is_empty() {
            method.tree = Method::built_in_tree(&method.ratios);
        }
    }
    let members = setup.groups.iter().flat_map(|group| &group.members).copied();
    let inputs = setup.metrics.iter().flat_map(|metric| metric.formula.counters());
    let mut rows = setup.metrics.iter().filter_map(|metric| metric.row);
    ensure!(
        setup.requested <= setup.counters.len()
            && members.chain(inputs).all(|counter| counter.0 < setup.counters.len())
            && rows.all(|row| row.0 < setup.requested),
        "it refers to an event that it does not hold"
    );
    Ok(setup)
}

fn nesting(json: &[u8]) -> usize {
    let (mut depth, mut deepest, mut in_string) = (0_usize, 0, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'\\', true) => _ = bytes.next(),
            (b'"', _) => in_string = !in_string,
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}
