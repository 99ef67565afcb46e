//! Making a row of the Processes view, or what was typed there, the target.

use crate::analysis::rows::{Key, Row};
use crate::analysis::setup::Target;
use crate::events::pmu::parse_ranges;
use crate::kernel::sysfs::MAX_CPU;
use crate::tui::editing::Edit;
use crate::tui::listing::Selector;
use crate::tui::order::{Order, Outbox};

/// The rows hold only processes that ran, so those of a name or a user are looked up first.
pub fn of_row(row: &Row, outbox: &mut Outbox) -> Option<Edit> {
    let name = row.name.to_string();
    let selector = match row.key {
        Key::Process { pid, .. } => return Some(process(pid)),
        Key::Cgroup(_) if name == "/" => return Some(Edit::open(Target::System)),
        Key::Cgroup(_) => return Some(Edit::open(Target::Cgroup(name))),
        Key::User(_) => Selector::User(name),
        _ => Selector::Name(name),
    };
    outbox.order(Order::FindProcesses(selector));
    None
}

/// Whether the text is meant as a target, and not as a filter.
pub fn is_flag(typed: &str) -> bool {
    ["-p", "-C", "-G"].iter().any(|flag| typed.starts_with(flag))
}

/// `-C 0-3`, `-G CGROUP`, or a process's id or name, with or without `-p`.
pub fn of_text(typed: &str, outbox: &mut Outbox) -> Option<Edit> {
    let (flag, value) = if is_flag(typed) { typed.split_at(2) } else { ("-p", typed) };
    match (flag, value.trim()) {
        (_, "") => {}
        ("-G", name) => return Some(Edit::open(Target::Cgroup(name.into()))),
        ("-C", list) => match parse_ranges(list, MAX_CPU) {
            Some(cpus) if !cpus.is_empty() => return Some(Edit::open(Target::Cpus(cpus))),
            _ => outbox.complain("give CPU numbers and ranges, such as -C 0-3,8"),
        },
        (_, name) => match name.parse() {
            Ok(pid @ 1..) => return Some(process(pid)),
            _ => _ = outbox.order(Order::FindProcesses(Selector::Name(name.into()))),
        },
    }
    None
}

fn process(pid: u32) -> Edit {
    Edit::open(Target::Processes { pids: vec![pid], children: true })
}
