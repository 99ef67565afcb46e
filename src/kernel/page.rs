//! Reading counters from user space, through the mmap page.
