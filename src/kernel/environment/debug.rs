//! The debug options that make a kernel several times slower.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use flate2::read::GzDecoder;
use serde::{Deserialize, Serialize};

use super::boot::{self, Parameter};

/// Matched whole: ordinary kernels have `HAVE_ARCH_KASAN`, `LOCKDEP_SUPPORT` and `SLUB_DEBUG`.
const BUILT_IN: [&str; 12] = [
    "KASAN",
    "KCSAN",
    "KMSAN",
    "PROVE_LOCKING",
    "LOCKDEP",
    "LOCK_STAT",
    "DEBUG_KMEMLEAK",
    "DEBUG_PREEMPT",
    "DEBUG_OBJECTS",
    "DEBUG_PAGEALLOC_ENABLE_DEFAULT",
    "KCOV",
    "SLUB_DEBUG_ON",
];

const MOVE_COSTS: [&str; 13] = [
    "HZ",
    "NO_HZ_FULL",
    "PREEMPT",
    "PREEMPT_DYNAMIC",
    "PREEMPT_LAZY",
    "PREEMPT_NONE",
    "PREEMPT_RT",
    "PREEMPT_VOLUNTARY",
    "INIT_ON_ALLOC_DEFAULT_ON",
    "INIT_ON_FREE_DEFAULT_ON",
    "HARDENED_USERCOPY",
    "IRQ_TIME_ACCOUNTING",
    "UBSAN",
];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct DebugOptions {
    /// Such as `CONFIG_KASAN` or `slub_debug=FZPU`.
    pub options: BTreeSet<String>,
    /// Without the config, only the boot line, KASAN and lockdep can be seen.
    pub from_config: bool,
}

/// The options that are set, without `CONFIG_`.
pub struct Config(BTreeMap<String, String>);

impl Config {
    pub fn find(root: &Path, release: &str) -> Option<Self> {
        let packed = File::open(root.join("proc/config.gz"))
            .and_then(|file| io::read_to_string(GzDecoder::new(file)));
        let plain = [
            format!("boot/config-{release}"),
            format!("lib/modules/{release}/config"),
            format!("lib/modules/{release}/build/.config"),
        ];
        let text = (packed.ok())
            .or_else(|| plain.iter().find_map(|path| fs::read_to_string(root.join(path)).ok()))?;
        let options: BTreeMap<String, String> = (text.lines())
            .filter_map(|line| line.strip_prefix("CONFIG_")?.split_once('='))
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        (!options.is_empty()).then_some(Self(options))
    }

    fn has(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|value| value == "y")
    }

    pub fn that_move_costs(mut self) -> BTreeMap<String, String> {
        self.0.retain(|name, _| MOVE_COSTS.contains(&name.as_str()));
        self.0
    }
}

pub fn options(root: &Path, config: Option<&Config>, command_line: &str) -> Option<DebugOptions> {
    let parameters = boot::parameters(command_line);
    let built_in = match config {
        Some(config) => Some(BUILT_IN.into_iter().filter(|name| config.has(name)).collect()),
        None => from_symbols(root),
    };
    let booted = parameters.iter().filter(|parameter| switches_on(parameter, config));
    let options: BTreeSet<String> = (built_in.iter().flatten())
        .filter(|name| !is_switched_off(name, &parameters, config))
        .map(|name| format!("CONFIG_{name}"))
        .chain(booted.map(Parameter::to_string))
        .collect();
    (built_in.is_some() || !options.is_empty())
        .then_some(DebugOptions { options, from_config: config.is_some() })
}

/// A parameter does nothing in a kernel that was built without the code behind it.
fn switches_on(parameter: &Parameter, config: Option<&Config>) -> bool {
    let value = parameter.value.as_deref();
    let yes = matches!(value, Some("1" | "y" | "Y" | "on"));
    let (on, needs) = match parameter.name.as_str() {
        "slub_debug" | "slab_debug" => (value != Some("-"), "SLUB_DEBUG"),
        "page_poison" => (yes, "PAGE_POISONING"),
        "page_owner" => (yes, "PAGE_OWNER"),
        "debug_pagealloc" => (yes, "DEBUG_PAGEALLOC"),
        _ => return false,
    };
    on && config.is_none_or(|config| config.has(needs))
}

fn is_switched_off(option: &str, parameters: &[Parameter], config: Option<&Config>) -> bool {
    let booted = |word: &str| parameters.iter().any(|parameter| parameter.to_string() == word);
    let has = |name: &str| config.is_some_and(|config| config.has(name));
    match option {
        "SLUB_DEBUG_ON" => booted("slub_debug=-") || booted("slab_debug=-"),
        // The other kinds of KASAN are compiled into every function.
        "KASAN" => has("KASAN_HW_TAGS") && booted("kasan=off"),
        "DEBUG_PAGEALLOC_ENABLE_DEFAULT" => booted("debug_pagealloc=off"),
        "DEBUG_KMEMLEAK" if has("DEBUG_KMEMLEAK_DEFAULT_OFF") => !booted("kmemleak=on"),
        "DEBUG_KMEMLEAK" => booted("kmemleak=off"),
        _ => false,
    }
}

/// Every user may read the symbols' names; only their addresses are hidden.
fn from_symbols(root: &Path) -> Option<Vec<&'static str>> {
    let mut found = Vec::new();
    if root.join("proc/lockdep").exists() {
        found.push("LOCKDEP");
    }
    let symbols = File::open(root.join("proc/kallsyms")).into_iter();
    let mut readable = false;
    for line in symbols.flat_map(|file| BufReader::new(file).lines()).map_while(Result::ok) {
        readable = true;
        match line.rsplit(' ').next() {
            Some("kasan_report") => found.push("KASAN"),
            Some("lock_acquire") => found.push("LOCKDEP"),
            _ => {}
        }
    }
    (readable || !found.is_empty()).then_some(found)
}
