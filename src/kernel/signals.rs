//! What this process inherited for a signal.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::LazyLock;

/// As of the first call, which must come before any signal is caught.
pub fn is_ignored(signal: i32) -> bool {
    static INHERITED: LazyLock<Vec<i32>> =
        LazyLock::new(|| (1..=libc::SIGXFSZ).filter(|signal| is_ignored_now(*signal)).collect());
    INHERITED.contains(&signal)
}

fn is_ignored_now(signal: i32) -> bool {
    // SAFETY: all zeroes is a valid sigaction, and without a new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Lets `command` inherit those of `signals` that we found ignored, even if we catch them later. A
/// shell ignores SIGINT for a background job, so that Ctrl-C spares it.
pub fn keep_ignored(command: &mut Command, signals: &[i32]) {
    let ignored: Vec<i32> = signals.iter().copied().filter(|signal| is_ignored(*signal)).collect();
    // SAFETY: signal() is async-signal-safe, and nothing is allocated after the fork.
    unsafe {
        command.pre_exec(move || {
            for signal in &ignored {
                libc::signal(*signal, libc::SIG_IGN);
            }
            Ok(())
        });
    }
}
