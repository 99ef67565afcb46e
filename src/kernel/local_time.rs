//! The time of day in this machine's zone.

use std::ffi::CStr;

/// As `ctime` words it: `Thu Dec 31 11:59:35 2026`.
pub fn now() -> String {
    let mut text = [0_u8; 26];
    // SAFETY: ctime_r writes at most 26 bytes, and none if it fails.
    unsafe { libc::ctime_r(&libc::time(std::ptr::null_mut()), text.as_mut_ptr().cast()) };
    CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().trim_end().into()
}
