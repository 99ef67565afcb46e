//! What this process inherited for a signal.

pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeroes is a valid sigaction, and without a new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
