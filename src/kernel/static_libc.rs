//! What a statically linked glibc needs in order to run on any distribution.

/// Takes user names from `/etc/passwd` alone. glibc would otherwise load the machine's name service
/// modules, such as sss or systemd, and those crash in any glibc but the one they were built for.
#[cfg(target_env = "gnu")]
pub fn load_no_modules() {
    use std::ffi::{c_char, c_int};

    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    // SAFETY: nss.h declares it so, and both strings end in NUL and are never freed.
    unsafe { __nss_configure_lookup(c"passwd".as_ptr(), c"files".as_ptr()) };
}
