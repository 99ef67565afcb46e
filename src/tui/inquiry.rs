//! What the selection in one view asks of the Functions view.

use std::rc::Rc;

use crate::analysis::profile::SampledThread;
use crate::analysis::setup::Target;
use crate::sampler::SampleOn;

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Inquiry {
    /// The whole target, by the event of the last time.
    #[default]
    Everything,
    Event(SampleOn),
    /// A part of the target's samples.
    Within(Focus),
    /// Samples do not tell whether they belong to it, so it must become the target.
    Retarget(Target),
}

/// Each name is outside text.
#[derive(Debug, Clone, PartialEq)]
pub enum Focus {
    Process { pid: u32, name: Rc<str> },
    Thread { tid: u32, name: Rc<str> },
    ProcessesNamed(Rc<str>),
}

impl Focus {
    pub fn holds(&self, thread: &SampledThread) -> bool {
        match self {
            Self::Process { pid, .. } => thread.pid == *pid,
            Self::Thread { tid, .. } => thread.tid == *tid,
            Self::ProcessesNamed(name) => *thread.process_name == **name,
        }
    }

    pub fn title(&self) -> String {
        match self {
            Self::Process { pid, name } => format!("pid {pid} {name}"),
            Self::Thread { tid, name } => format!("thread {tid} {name}"),
            Self::ProcessesNamed(name) => format!("every {name}"),
        }
    }
}
