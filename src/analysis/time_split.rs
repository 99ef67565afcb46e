//! Where the time of some threads or CPUs went. It comes from the scheduler's own books, which are
//! read now and then, so it is always an estimate.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeUse {
    User,
    Kernel,
    Waiting,
    Throttled,
    IoWait,
    Asleep,
    /// Threads lived through it, but ended before their times were read.
    Unknown,
    Interrupts,
    Steal,
    Idle,
}

impl TimeUse {
    /// Its key in JSON.
    pub fn key(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Kernel => "kernel",
            Self::Waiting => "waiting",
            Self::Throttled => "throttled",
            Self::IoWait => "io_wait",
            Self::Asleep => "asleep",
            Self::Unknown => "unknown",
            Self::Interrupts => "interrupts",
            Self::Steal => "steal",
            Self::Idle => "idle",
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::User => "User",
            Self::Kernel => "Kernel",
            Self::Waiting => "Waiting for CPU",
            Self::Throttled => "Throttled",
            Self::IoWait => "I/O wait",
            Self::Asleep => "Asleep",
            Self::Unknown => "Unknown",
            Self::Interrupts => "Interrupts",
            Self::Steal => "Steal",
            Self::Idle => "Idle",
        }
    }

    /// A thread spends it on a CPU, or held back from one.
    pub fn is_awake(self) -> bool {
        !matches!(self, Self::Asleep | Self::Unknown)
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct TimeSplit {
    pub parts_ns: Vec<(TimeUse, u64)>,
    /// The wall time that it covers. 0 in a recording of version 1.
    pub window_ns: u64,
    /// None for whole CPUs.
    pub activity: Option<Activity>,
}

/// What else the threads did in that time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Activity {
    pub voluntary_switches: u64,
    pub forced_switches: u64,
    /// Read from storage, and written to it.
    pub io_bytes: Option<(u64, u64)>,
}

impl Activity {
    fn plus(self, other: Self) -> Self {
        let io_bytes = match (self.io_bytes, other.io_bytes) {
            (Some(one), Some(other)) => {
                Some((one.0.saturating_add(other.0), one.1.saturating_add(other.1)))
            }
            (one, other) => one.or(other),
        };
        Self {
            voluntary_switches: self.voluntary_switches.saturating_add(other.voluntary_switches),
            forced_switches: self.forced_switches.saturating_add(other.forced_switches),
            io_bytes,
        }
    }
}

impl TimeSplit {
    /// Fractions of all its time.
    pub fn shares(&self) -> impl Iterator<Item = (TimeUse, f64)> {
        let total: f64 = self.parts_ns.iter().map(|(_, ns)| *ns as f64).sum();
        let parts = if total > 0.0 { self.parts_ns.as_slice() } else { &[] };
        parts.iter().map(move |(part, ns)| (*part, *ns as f64 / total))
    }

    pub fn ns(&self, wanted: TimeUse) -> u64 {
        self.parts_ns.iter().find(|(part, _)| *part == wanted).map_or(0, |(_, ns)| *ns)
    }

    /// Threads' worth of time: 1 is one thread, or one CPU, all the time.
    pub fn threads(&self, part: TimeUse) -> Option<f64> {
        (self.window_ns > 0).then(|| self.ns(part) as f64 / self.window_ns as f64)
    }

    /// A part's share of the time in which the threads were awake, which many sleepers do not hide.
    pub fn share_of_awake(&self, part: TimeUse) -> Option<f64> {
        let awake = self.parts_ns.iter().filter(|(part, _)| part.is_awake());
        let awake_ns: f64 = awake.map(|(_, ns)| *ns as f64).sum();
        (part.is_awake() && awake_ns > 0.0).then(|| self.ns(part) as f64 / awake_ns)
    }

    pub fn add_ns(&mut self, part: TimeUse, ns: u64) {
        match self.parts_ns.iter_mut().find(|(known, _)| *known == part) {
            Some((_, sum)) => *sum = sum.saturating_add(ns),
            None => self.parts_ns.push((part, ns)),
        }
    }

    /// Adds other threads over the same time.
    pub fn add_beside(&mut self, other: &Self) {
        for (part, ns) in &other.parts_ns {
            self.add_ns(*part, *ns);
        }
        self.activity = self.activity.into_iter().chain(other.activity).reduce(Activity::plus);
    }

    /// Adds a later window.
    pub fn add(&mut self, later: &Self) {
        self.add_beside(later);
        self.window_ns = self.window_ns.saturating_add(later.window_ns);
    }
}
