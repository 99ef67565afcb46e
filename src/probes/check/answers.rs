//! Runs every known-answer check, on every core type that it depends on.

use super::core_type::CoreType;
use super::judge::Answer;
use super::launched;
use super::own_thread::{self, Halt, Observed};
use super::run::{Check, Outcome};
use crate::kernel::environment::Environment;
use crate::kernel::sysfs::Sysfs;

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

pub fn check_all(sysfs: &Sysfs, environment: &Environment) -> Vec<Check> {
    let cores = CoreType::all(sysfs);
    let check = |name: &str, pmu, Answer { result, expected, seen, detail }| Check {
        name: name.into(),
        pmu,
        result,
        expected,
        seen,
        detail,
    };
    let software = SOFTWARE.map(|(name, observe)| {
        let [answer] = best_of_tries(|| [settle(observe(cores[0]))]);
        check(name, None, answer)
    });
    let hardware = cores.iter().flat_map(|core| {
        on_core_type(*core, environment).map(|(name, answer)| check(name, core.label(), answer))
    });
    software.into_iter().chain(hardware).collect()
}

fn on_core_type(core: CoreType<'_>, environment: &Environment) -> [(&'static str, Answer); 8] {
    let once = |observe: Observe| core.visit(|| settle(observe(core))).unwrap_or_else(Answer::skip);
    let tried = |observe| {
        let [answer] = best_of_tries(|| [once(observe)]);
        answer
    };
    let emulated = environment.is_emulated();
    let usable = core.pmu.and_then(|pmu| environment.pmus.get(&pmu.name)?.usable_counters);
    let [estimate, rotation] = best_of_tries(|| {
        let answers = core.visit(|| launched::multiplexing(core, usable)).flatten();
        answers.unwrap_or_else(|reason| [Answer::skip(&reason), Answer::skip(&reason)])
    });
    [
        ("dead_counters", tried(own_thread::dead_counters)),
        ("group_members", tried(own_thread::group_members)),
        ("instructions", tried(own_thread::instructions).allowing_for_emulation(emulated)),
        ("branches", tried(own_thread::branches).allowing_for_emulation(emulated)),
        // No load can excuse a wrong value here, and the fault may show only now and then.
        ("rdpmc", once(own_thread::rdpmc)),
        ("multiplexed_estimate", estimate),
        ("rotation", rotation),
        ("topdown", tried(launched::topdown)),
    ]
}

fn settle(observed: Observed) -> Answer {
    observed.unwrap_or_else(|Halt(answer)| answer)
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
            let mut tries = tries.iter();
            let [best] = best_of_tries(|| [Answer::without_values(*tries.next().unwrap(), "")]);
            best.result
        };
        assert_eq!([outcome(&[Pass]), outcome(&[Skip])], [Pass, Skip]);
        assert_eq!(outcome(&[Fail, Pass]), Pass);
        assert_eq!(outcome(&[Fail, Warn, Fail]), Warn);
        assert_eq!(outcome(&[Fail, Skip, Fail]), Fail);
    }
}
