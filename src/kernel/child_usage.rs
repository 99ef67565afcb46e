//! What a child has used, learnt before it is reaped.

use crate::analysis::snapshot::CommandTimes;

/// The times of a child that has exited, with those of the children that it waited for.
pub fn of_exited(pid: u32) -> Option<CommandTimes> {
    let just_look = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: all zeroes are valid for both structures, which outlive the call that fills them.
    // Only the raw system call has the fifth argument.
    let usage = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        let mut usage: libc::rusage = std::mem::zeroed();
        let (info_at, usage_at) = (&raw mut info, &raw mut usage);
        let result =
            libc::syscall(libc::SYS_waitid, libc::P_PID, pid, info_at, just_look, usage_at);
        if result < 0 || info.si_pid() == 0 {
            return None;
        }
        usage
    };
    Some(times(&usage))
}

pub(super) fn times(usage: &libc::rusage) -> CommandTimes {
    let ns = |time: libc::timeval| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000;
    CommandTimes { user_ns: ns(usage.ru_utime), system_ns: ns(usage.ru_stime) }
}
