//! The keys that say whom a row of `--frames` is about.

use serde::Serialize;

use crate::analysis::rows::{Key, Row};
use crate::analysis::setup::Setup;

#[derive(Serialize)]
#[serde(untagged)]
pub enum Identity<'a> {
    Thread {
        tid: Option<u32>,
        name: &'a str,
        exited: bool,
        left: bool,
    },
    Process {
        pid: Option<u32>,
        name: &'a str,
        exited: bool,
        count: Option<u32>,
        user: Option<&'a str>,
        cgroup: Option<&'a str>,
    },
    Cgroup {
        path: Option<&'a str>,
        name: &'a str,
        count: Option<u32>,
    },
    Cpu {
        cpu: u32,
        online: bool,
    },
    Core {
        socket: u32,
        core: u32,
        cpus: u32,
    },
    Socket {
        socket: u32,
        cpus: u32,
    },
    CoreType {
        pmu: &'a str,
        name: &'a str,
        cpus: u32,
    },
    CpuSet {
        name: &'a str,
        cpus: u32,
    },
}

pub fn process_identity(row: &Row) -> Identity<'_> {
    let facts = row.process.as_ref();
    Identity::Process {
        pid: facts.map(|facts| facts.any_pid),
        name: &row.name,
        exited: row.ended,
        count: facts.map(|facts| facts.count),
        user: facts.and_then(|facts| facts.user.as_deref()),
        cgroup: facts.and_then(|facts| facts.cgroup.as_deref()),
    }
}

pub fn cgroup_identity(row: &Row) -> Identity<'_> {
    let (name, count) = (&*row.name, row.process.as_ref().map(|facts| facts.count));
    Identity::Cgroup { path: (row.key != Key::Other).then_some(name), name, count }
}

pub fn thread_or_cpu_identity<'a>(setup: &'a Setup, row: &'a Row) -> Identity<'a> {
    let (name, cpus, left) = (&*row.name, row.cpus, row.left);
    match row.key {
        Key::Thread { tid, .. } => {
            Identity::Thread { tid: Some(tid), name, exited: row.ended && !left, left }
        }
        Key::Cpu(cpu) => Identity::Cpu { cpu, online: !row.ended },
        Key::Core { socket, core } => Identity::Core { socket, core, cpus },
        Key::Socket(socket) => Identity::Socket { socket, cpus },
        Key::CoreType(index) => Identity::CoreType { pmu: &setup.cores[index].pmu, name, cpus },
        Key::CpuSet(_) => Identity::CpuSet { name, cpus },
        _ => Identity::Thread { tid: None, name, exited: false, left },
    }
}
