//! The kernel's command line, read as the kernel reads it.

/// Parameters that move costs or what can be counted, and whose values name nobody.
#[rustfmt::skip]
const RELEVANT: &[&str] = &[
    "mitigations", "pti", "nopti", "kpti", "spectre_v2", "spectre_v2_user", "spectre_bhi",
    "nospectre_v1", "nospectre_v2", "spec_store_bypass_disable", "spec_rstack_overflow", "ssbd",
    "retbleed", "mds", "l1tf", "tsx", "tsx_async_abort", "mmio_stale_data", "nosmt", "nopcid",
    "init_on_alloc", "init_on_free", "hardened_usercopy", "randomize_kstack_offset", "audit",
    "preempt", "threadirqs", "nohz", "nohz_full", "isolcpus", "rcu_nocbs", "schedstats", "psi",
    "clocksource", "tsc", "idle", "intel_pstate", "amd_pstate", "cpufreq.default_governor",
    "intel_idle.max_cstate", "processor.max_cstate", "transparent_hugepage", "nmi_watchdog",
    "nowatchdog", "lockdown", "lsm", "selinux", "apparmor", "ftrace", "trace_event", "stacktrace",
    "slub_debug", "slab_debug", "page_poison", "page_owner", "debug_pagealloc", "debug_objects",
    "no_debug_objects", "kasan", "kmemleak",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Parameter {
    /// With underscores, which the kernel does not tell from dashes.
    pub name: String,
    pub value: Option<String>,
}

impl Parameter {
    pub fn is_relevant(&self) -> bool {
        RELEVANT.contains(&self.name.as_str())
    }
}

impl std::fmt::Display for Parameter {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.value {
            Some(value) => write!(out, "{}={value}", self.name),
            None => out.write_str(&self.name),
        }
    }
}

/// Quotes protect spaces, and what follows `--` belongs to init.
pub fn parameters(command_line: &str) -> Vec<Parameter> {
    let mut quoted = false;
    let words = command_line.split(|c: char| {
        quoted ^= c == '"';
        c.is_whitespace() && !quoted
    });
    let parameter = |word: &str| {
        let word = word.replace('"', "");
        let (name, value) = word.split_once('=').map_or((&*word, None), |(n, v)| (n, Some(v)));
        Parameter { name: name.replace('-', "_"), value: value.map(Into::into) }
    };
    words.filter(|word| !word.is_empty()).take_while(|word| *word != "--").map(parameter).collect()
}
