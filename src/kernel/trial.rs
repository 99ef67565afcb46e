//! Asks the kernel what fits on a PMU, by opening groups on the calling thread.
//! Nothing is ever opened on a CPU, where a pinned trial would switch off other users' events.

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

use super::descriptor::{Descriptor, Group, Member, Options, Subject};
use crate::events::cores::Vendor;
use crate::events::{Encoding, Pmu};

/// No PMU has more general counters.
pub const MOST_COUNTERS: u32 = 32;

/// An event that any general counter takes, and no fixed one.
pub fn filler(pmu: &Pmu) -> Option<Member> {
    const ARM_BRANCH_MISSES: u64 = 0x10;
    let arm = (pmu.cpu.vendor == Vendor::Arm).then_some(ARM_BRANCH_MISSES);
    Some(Member::user_mode(Encoding::new(pmu.kind, pmu.code_of("branch-misses").or(arm)?)))
}

/// A group that grows for as long as the kernel agrees that it would fit an empty PMU.
#[derive(Debug, Default)]
pub struct Draft {
    descriptors: Vec<Descriptor>,
}

/// Arm's driver leaves a disabled leader out of its check, unless an exec would enable it.
fn options(pinned: bool) -> Options {
    Options { enable_on_exec: true, pinned, ..Options::default() }
}

impl Draft {
    fn open(&self, member: Member) -> Option<Descriptor> {
        let leader = self.descriptors.first();
        Descriptor::open(member, Subject::THIS_THREAD, options(false), leader, false).ok()
    }

    pub fn would_take(&self, member: Member) -> bool {
        self.open(member).is_some()
    }

    pub fn add(&mut self, member: Member) -> bool {
        self.open(member).map(|descriptor| self.descriptors.push(descriptor)).is_some()
    }

    /// Adds copies of an event, up to `most`, and gives their number.
    pub fn fill(&mut self, member: Member, most: u32) -> u32 {
        (0..most).take_while(|_| self.add(member)).count() as u32
    }
}

impl Drop for Draft {
    /// Closing the leader first would start its members, each as a group of its own.
    fn drop(&mut self) {
        while self.descriptors.pop().is_some() {}
    }
}

/// Whether the group gets its counters at this moment, beside everybody else's events.
/// A pinned one comes before flexible system-wide events, and a flexible one after them.
pub fn runs(members: &[Member], pinned: bool) -> bool {
    Group::open(members, Subject::THIS_THREAD, options(pinned)).is_ok_and(|group| {
        group.leader().enable().is_ok()
            && group.read(&mut Vec::new()).is_ok_and(|counts| counts.running_ns > 0)
    })
}

/// The members of a trial that is to run. Without a fraction behind it, `slots` leaves 2^47 in its
/// register, from which the driver can let our topdown group go on.
pub fn safe_to_run(pmu: &Pmu, mut members: Vec<Member>) -> Vec<Member> {
    let is_slots = |member: &Member| pmu.is_slots(&pmu.source(member.encoding));
    if let Some(position) = members.iter().position(is_slots)
        && let Some(encoding) = pmu.fraction_of_slots()
    {
        members.swap(0, position);
        members.push(Member { encoding, ..members[0] });
    }
    members
}

/// The most copies of an event, up to `limit`, that run as one group.
pub fn most_that_run(member: Member, limit: u32, pinned: bool) -> u32 {
    (1..=limit).rev().find(|copies| runs(&vec![member; *copies as usize], pinned)).unwrap_or(0)
}

/// Does `work` on one of `cpus`. Absent if this thread may run on none of them.
pub fn on_cpus<T>(cpus: &[u32], work: impl FnOnce() -> T) -> Option<T> {
    let this_thread = Pid::from_raw(0);
    let before = sched_getaffinity(this_thread).ok()?;
    let mut wanted = CpuSet::new();
    for cpu in cpus {
        // A CPU beyond the set's size is simply not visited.
        let _ = wanted.set(*cpu as usize);
    }
    sched_setaffinity(this_thread, &wanted).ok()?;
    let result = work();
    // This fails only if all those CPUs have gone offline, and then the kernel has chosen others.
    let _ = sched_setaffinity(this_thread, &before);
    Some(result)
}
