//! The functions of a row of Processes, Threads or CPUs.

use crate::analysis::rows::{Key, Row};
use crate::analysis::setup::Target;
use crate::tui::inquiry::{Focus, Inquiry};
use crate::tui::state::State;

pub fn of_row(row: &Row, state: &State) -> Result<Inquiry, String> {
    let name = row.name.clone();
    // The user may sample a process of their own, but not the system around it.
    if state.has_only_processes() {
        return match row.key {
            Key::Process { pid, .. } => {
                Ok(Inquiry::Retarget(Target::Processes { pids: vec![pid], children: true }))
            }
            _ => Err("press Enter to watch this row, and then f".into()),
        };
    }
    Ok(match row.key {
        Key::Thread { tid, .. } => Inquiry::Within(Focus::Thread { tid, name }),
        Key::Process { pid, .. } => Inquiry::Within(Focus::Process { pid, name }),
        Key::Exited(_) | Key::Name(_) => Inquiry::Within(Focus::ProcessesNamed(name)),
        Key::Cgroup(_) if &*name == "/" => Inquiry::Everything,
        Key::Cgroup(_) if state.is_live() => Inquiry::Retarget(Target::Cgroup(name.to_string())),
        Key::Cpu(cpu) if state.is_live() && state.target().is_some_and(Target::is_whole_cpus) => {
            Inquiry::Retarget(Target::Cpus(vec![cpu]))
        }
        _ => return Err("select a process or a thread, or press 8 for all functions".into()),
    })
}
