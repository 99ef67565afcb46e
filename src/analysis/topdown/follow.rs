//! Follows the bottleneck down the tree, and back when it moves.

use super::{Breakdown, Method};

/// A path is left only when this many looks in a row have led elsewhere.
const PATIENCE: u8 = 3;
/// Less than this change in the shares never brings paused nodes back.
const LEAST_DRIFT: f64 = 0.05;

/// One core type's path.
#[derive(Debug, Clone, Default)]
pub struct Follower {
    path: Vec<String>,
    /// The looks in a row that have led elsewhere.
    doubts: u8,
    /// From the last look in which the path's level 3 node was counted beside its siblings.
    contest: Option<Contest>,
}

#[derive(Debug, Clone, Copy)]
struct Contest {
    parent: f64,
    winner: f64,
    runner_up: f64,
}

impl Follower {
    /// From level 1 down.
    pub fn path(&self) -> &[String] {
        &self.path
    }

    /// Takes one look's shares, and gives whether the path has changed. It goes deeper at once,
    /// and anywhere else only in time.
    pub fn observe(&mut self, method: &Method, breakdown: &Breakdown) -> bool {
        if breakdown.problem.is_some() {
            return false;
        }
        let mut seen: Vec<String> = breakdown.path().map(Into::into).collect();
        if self.may_be_overtaken(method, breakdown) && seen.starts_with(&self.path[..3]) {
            seen.truncate(2);
        }
        self.doubts = if seen.starts_with(&self.path) { 0 } else { self.doubts + 1 };
        let moves = seen != self.path && (self.doubts == 0 || self.doubts == PATIENCE);
        if moves {
            (self.path, self.doubts) = (seen, 0);
        }
        if !self.has_paused_rivals(method) {
            self.contest = self.contest_in(breakdown);
        }
        moves
    }

    fn has_paused_rivals(&self, method: &Method) -> bool {
        let [_, parent, _, ..] = &self.path[..] else { return false };
        method.children(Some(parent)).any(|node| !node.is_evidence() && method.is_paused(node))
    }

    fn contest_in(&self, breakdown: &Breakdown) -> Option<Contest> {
        let [_, parent, winner, ..] = &self.path[..] else { return None };
        let rivals = breakdown.children(Some(parent)).filter(|(node, _)| node.name != *winner);
        Some(Contest {
            parent: breakdown.share(parent)?,
            winner: breakdown.share(winner)?,
            runner_up: rivals.map(|(_, share)| share).fold(0.0, f64::max),
        })
    }

    /// A paused node can have gained what the winner has lost, and what their parent has gained.
    fn may_be_overtaken(&self, method: &Method, breakdown: &Breakdown) -> bool {
        let (Some(then), Some(now)) = (self.contest, self.contest_in(breakdown)) else {
            return false;
        };
        let rivals_gain = (then.winner - now.winner) + (now.parent - then.parent);
        self.has_paused_rivals(method)
            && rivals_gain > LEAST_DRIFT
            && then.runner_up + rivals_gain > now.winner
    }
}
