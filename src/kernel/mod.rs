//! perf descriptors, sysfs and procfs. All the unsafe code is here.
#![allow(unsafe_code)]

pub mod cgroup;
pub mod child_usage;
pub mod descriptor;
pub mod environment;
pub mod exit_stats;
pub mod held_child;
pub mod host;
pub mod inherited;
pub mod known_work;
pub mod live_file;
pub mod local_time;
pub mod locked_memory;
pub mod page;
pub mod peak_memory;
pub mod process;
pub mod refusal;
mod registers;
pub mod ring;
pub mod sample_log;
pub mod setid;
pub mod signals;
pub mod static_libc;
pub mod switch_records;
pub mod sysfs;
pub mod task_log;
pub mod tasks;
pub mod thread_times;
pub mod timer;
pub mod topology;
pub mod trial;
pub mod tripwire;
pub mod users;
