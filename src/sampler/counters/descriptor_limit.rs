//! Keeps counters from taking the last file descriptors, without which procfs cannot be read.

use anyhow::bail;

use crate::kernel::process;

/// For the terminal, output files and procfs.
pub const SPARE: usize = 16;

/// Fails, giving both numbers, if the hard limit leaves no room for `more` descriptors.
pub fn make_room(more: usize, what: &str) -> anyhow::Result<()> {
    let needed = process::open_descriptors().unwrap_or(0) + more + SPARE;
    let limit = process::raise_descriptor_limit()?;
    if needed as u64 > limit {
        bail!(
            "counting {what} needs {needed} descriptors, but the hard limit is {limit}: \
             raise it with `ulimit -n` as root or in limits.conf, or ask for fewer events"
        );
    }
    process::reserve_descriptors(needed - 1);
    Ok(())
}
