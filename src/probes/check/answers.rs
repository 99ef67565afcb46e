//! Runs every known-answer check, on every core type that it depends on.

use super::core_type::{CoreType, Machine};
use super::judge::Answer;
use super::launched;
use super::own_thread::{self, Observed};
use super::run::{Check, Outcome};
use crate::kernel::environment::Environment;

/// A preemption or another user of the PMU can spoil one try; a broken counter spoils them all.
const TRIES: usize = 3;

type Observe = fn(CoreType<'_>) -> Observed;

const SOFTWARE: [(&str, Observe); 6] = [
    ("page_faults", own_thread::page_faults),
    ("context_switches", own_thread::context_switches),
    ("task_clock", own_thread::task_clock),
    ("breakpoint", own_thread::breakpoint),
    ("inherited_by_threads", launched::inherited_by_threads),
    ("inherited_by_children", launched::inherited_by_children),
];

pub fn check_all<'a>(machine: &'a Machine<'a>, environment: &Environment) -> Vec<Check> {
    let cores = machine.core_types();
    let mut checks = Vec::new();
    let mut add = |name: &str, pmu, answer| {
        let Answer { result, expected, seen, detail, reason_code, topdown } = answer;
        let name = name.into();
        checks.push(Check { name, pmu, result, expected, seen, detail, reason_code, topdown });
    };
    for (name, observe) in SOFTWARE {
        let [answer] = best_of_tries(|| [observe(cores[0]).unwrap_or_else(Answer::from)]);
        add(name, None, answer);
    }
    for core in cores {
        for (name, answer) in on_core_type(core, environment) {
            add(name, core.label(), answer);
        }
    }
    checks
}

fn on_core_type(core: CoreType<'_>, environment: &Environment) -> [(&'static str, Answer); 10] {
    let once = |observe: Observe| match core.visit(|| observe(core)) {
        Ok(observed) => observed.unwrap_or_else(Answer::from),
        Err(why) => Answer::skip(&why),
    };
    let tried = |observe| {
        let [answer] = best_of_tries(|| [once(observe)]);
        answer
    };
    let emulated = environment.is_emulated();
    let usable = core.pmu.and_then(|pmu| environment.pmus.get(&pmu.name)?.usable_counters);
    let [estimate, rotation] = best_of_tries(|| {
        let answers = core.visit(|| launched::multiplexing(core, usable)).flatten();
        answers.unwrap_or_else(|why| [Answer::skip(&why), Answer::skip(&why)])
    });
    let topdown = tried(launched::topdown);
    let bottleneck = |observe| match topdown.topdown {
        // Without a method, the first topdown check has said why.
        None => Answer { result: Outcome::Skip, ..topdown.clone() },
        // An emulator gives the same shares at each try.
        Some(_) if emulated => once(observe).allowing_for_emulation(true),
        Some(_) => tried(observe),
    };
    [
        ("dead_counters", tried(own_thread::dead_counters)),
        ("group_members", tried(own_thread::group_members)),
        ("instructions", tried(own_thread::instructions).allowing_for_emulation(emulated)),
        ("branches", tried(own_thread::branches).allowing_for_emulation(emulated)),
        // No load can excuse a wrong value here, and the fault may show only now and then.
        ("rdpmc", once(own_thread::rdpmc)),
        ("multiplexed_estimate", estimate),
        ("rotation", rotation),
        ("topdown", topdown.clone()),
        ("topdown_pointer_chase", bottleneck(launched::pointer_chase)),
        ("topdown_random_branches", bottleneck(launched::random_branches)),
    ]
}

/// A skip on a later try does not wipe out what an earlier one saw.
fn best_of_tries<const N: usize>(mut observe: impl FnMut() -> [Answer; N]) -> [Answer; N] {
    let mut best = observe();
    for _ in 1..TRIES {
        if best.iter().all(|answer| answer.result < Outcome::Warn) {
            break;
        }
        for (best, answer) in best.iter_mut().zip(observe()) {
            if answer.result != Outcome::Skip && answer.result < best.result {
                *best = answer;
            }
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;
    use Outcome::*;

    #[test]
    fn only_a_better_observation_replaces_a_failure() {
        let outcome = |tries: &[Outcome]| {
            let (mut tries, why) = (tries.iter(), crate::message::NotChecked::CountersTaken);
            let [best] = best_of_tries(|| [Answer::without_values(*tries.next().unwrap(), &why)]);
            best.result
        };
        assert_eq!([outcome(&[Pass]), outcome(&[Skip])], [Pass, Skip]);
        assert_eq!(outcome(&[Fail, Pass]), Pass);
        assert_eq!(outcome(&[Fail, Warn, Fail]), Warn);
        assert_eq!(outcome(&[Fail, Skip, Fail]), Fail);
    }
}
