//! PMUs, CPUs and tracepoints, as sysfs and procfs describe them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirEntry, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::events::cores::{CpuId, Vendor};
use crate::events::pmu::parse_ranges;
use crate::events::{Alias, Domain, Host, Layout, Pmu, Tracing, Unit};
use crate::message::Unavailable;
use std::os::unix::fs::MetadataExt;

/// Twice the kernel's own limit.
pub const MAX_CPU: u32 = 16_383;
const DEVICES: &str = "sys/bus/event_source/devices";

#[derive(Debug)]
pub struct Sysfs {
    root: PathBuf,
    /// Whether the CPU has several core types. No file says so.
    is_hybrid_x86: fn() -> bool,
    core_pmus: OnceLock<Vec<Pmu>>,
    other_pmus: OnceLock<Vec<Pmu>>,
    layout: OnceLock<Option<Layout>>,
    /// No file tells this either.
    tsc_hz: fn() -> Option<f64>,
}

/// A number that is new each time the CPU comes online: the inode of its `topology` directory.
pub fn cpu_life(cpu: u32) -> u64 {
    let topology = fs::metadata(format!("/sys/devices/system/cpu/cpu{cpu}/topology"));
    topology.map_or(0, |directory| directory.ino())
}

/// A small file's text. Some hybrid event files end in NULs, which `trim` would keep.
pub fn read_text(path: impl AsRef<Path>) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    Some(text.split('\0').next().unwrap_or_default().trim().into())
}

/// The text of each file in a directory, by its name.
pub fn files_in(directory: PathBuf) -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    for name in entries(&directory).unwrap_or_default() {
        if let Some(text) = read_text(directory.join(&name)) {
            files.insert(name, text);
        }
    }
    files
}

fn read_cpus(path: PathBuf) -> Option<Vec<u32>> {
    parse_ranges(&read_text(path)?, MAX_CPU)
}

fn entries(directory: impl AsRef<Path>) -> io::Result<Vec<String>> {
    names_in(directory, |_| true)
}

fn names_in(directory: impl AsRef<Path>, wanted: fn(&DirEntry) -> bool) -> io::Result<Vec<String>> {
    let mut names: Vec<String> = fs::read_dir(directory)?
        .flatten()
        .filter(wanted)
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .collect();
    names.sort();
    Ok(names)
}

impl Sysfs {
    pub fn system() -> Self {
        let is_hybrid_x86 = super::registers::is_hybrid_x86;
        Self { is_hybrid_x86, ..Self::at("/").with_tsc(super::timer::tsc_hz) }
    }

    pub fn with_tsc(self, tsc_hz: fn() -> Option<f64>) -> Self {
        Self { tsc_hz, ..self }
    }

    /// `root` holds `sys` and `proc`.
    pub fn at(root: impl Into<PathBuf>) -> Self {
        Self {
            root: root.into(),
            is_hybrid_x86: || false,
            core_pmus: OnceLock::new(),
            other_pmus: OnceLock::new(),
            layout: OnceLock::new(),
            tsc_hz: || None,
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The directory of one PMU.
    pub fn pmu_directory(&self, name: &str) -> PathBuf {
        self.root.join(DEVICES).join(name)
    }

    fn cpu_file(&self, name: &str) -> PathBuf {
        self.root.join("sys/devices/system/cpu").join(name)
    }

    pub fn online_cpus(&self) -> Vec<u32> {
        read_cpus(self.cpu_file("online")).unwrap_or_default()
    }

    /// A number from `cpuN/topology/`, such as `core_id` or `physical_package_id`.
    pub fn topology(&self, cpu: u32, name: &str) -> Option<u32> {
        read_text(self.cpu_file(&format!("cpu{cpu}/topology/{name}")))?.parse().ok()
    }

    fn read_layout(&self) -> Option<Layout> {
        let online = read_cpus(self.cpu_file("online"))?;
        let distinct = |ids: &[&str]| {
            let place = |cpu: &u32| ids.iter().map(|id| self.topology(*cpu, id)).collect();
            online.iter().map(place).collect::<BTreeSet<Vec<_>>>().len()
        };
        Some(Layout {
            sockets: distinct(&["physical_package_id"]),
            dies: distinct(&["physical_package_id", "die_id"]),
            cores: distinct(&["physical_package_id", "die_id", "core_id"]),
            online_cpus: online.len(),
            present_cpus: read_cpus(self.cpu_file("present")).map_or(online.len(), |all| all.len()),
            has_persistent_memory: self.root.join("sys/firmware/acpi/tables/NFIT").exists(),
        })
    }

    /// A number from `/proc/sys/kernel/`.
    pub fn sysctl(&self, name: &str) -> Option<i32> {
        read_text(self.root.join("proc/sys/kernel").join(name))?.parse().ok()
    }

    pub fn pmu(&self, name: &str) -> Option<&Pmu> {
        let named = |pmu: &&Pmu| pmu.name == name;
        self.core_pmus().iter().find(named).or_else(|| self.other_pmus().iter().find(named))
    }

    /// The large cores first. It includes a core type that this CPU lacks, which
    /// `Host::core_pmus` leaves out.
    pub fn registered_core_pmus(&self) -> Vec<Pmu> {
        // A large server has hundreds of uncore PMUs, so its usual core PMU is tried first.
        if let Some(pmu) = self.load_pmu("cpu".into(), true) {
            return vec![Pmu { mixes_core_types: (self.is_hybrid_x86)(), ..pmu }];
        }
        let mut pmus = self.load_pmus(true);
        // Intel numbers its large cores first, and most Arm systems last.
        pmus.sort_by_cached_key(|pmu| {
            let first = pmu.cpus.iter().flatten().next().copied().unwrap_or(MAX_CPU);
            (Reverse(self.capacity(first)), first)
        });
        pmus
    }

    /// The scheduler's measure of a CPU's speed, where it keeps one.
    fn capacity(&self, cpu: u32) -> Option<u32> {
        read_text(self.cpu_file(&format!("cpu{cpu}/cpu_capacity")))?.parse().ok()
    }

    /// Intel's driver registers `cpu_atom` even on a model without E-cores. Its list of CPUs is
    /// then empty, as it also is while they are all offline.
    fn existing_core_pmus(&self) -> Vec<Pmu> {
        let mut pmus = self.registered_core_pmus();
        if !pmus.iter().any(Pmu::has_no_online_cpu) {
            return pmus;
        }
        let some_are_offline = read_cpus(self.cpu_file("present")) != Some(self.online_cpus());
        if some_are_offline && (self.is_hybrid_x86)() {
            return pmus;
        }
        pmus.retain(|pmu| !pmu.has_no_online_cpu());
        if let [only] = &mut pmus[..] {
            // It also serves any CPU that comes online later.
            only.cpus = None;
        }
        pmus
    }

    fn load_pmus(&self, cores: bool) -> Vec<Pmu> {
        let mut pmus = Vec::new();
        for name in entries(self.root.join(DEVICES)).unwrap_or_default() {
            let is_core = name == "cpu"
                || (!name.starts_with("uncore_")
                    && self.pmu_directory(&name).join("cpus").exists());
            if is_core == cores {
                pmus.extend(self.load_pmu(name, cores));
            }
        }
        pmus
    }

    fn load_pmu(&self, name: String, is_core: bool) -> Option<Pmu> {
        let directory = self.pmu_directory(&name);
        let kind = read_text(directory.join("type"))?.parse().ok()?;
        let cpus = read_cpus(directory.join(if is_core { "cpus" } else { "cpumask" }));
        Some(Pmu {
            name,
            kind,
            domain: match (is_core, &cpus) {
                (true, _) => Domain::Core,
                (false, Some(_)) => Domain::Uncore,
                (false, None) => Domain::Software,
            },
            formats: files_in(directory.join("format")),
            aliases: aliases(&files_in(directory.join("events"))),
            rotation_ms: read_text(directory.join("perf_event_mux_interval_ms"))
                .and_then(|ms| ms.parse().ok())
                .unwrap_or(4),
            cpu: if is_core {
                self.cpu_id(cpus.iter().flatten().next().copied().unwrap_or(0))
            } else {
                CpuId::default()
            },
            slots: read_hex(directory.join("caps/slots"))
                .map(|slots| slots as u32)
                .filter(|slots| *slots > 0),
            cpus,
            mixes_core_types: false,
        })
    }

    pub fn cpu_id(&self, cpu: u32) -> CpuId {
        if let Some(midr) =
            read_hex(self.cpu_file(&format!("cpu{cpu}/regs/identification/midr_el1")))
        {
            return CpuId::from_midr(midr);
        }
        let info = self.first_cpu_info();
        let number = |key: &str| info.get(key).and_then(|value| value.parse().ok()).unwrap_or(0);
        let vendor = match info.get("vendor_id").map(String::as_str) {
            Some("GenuineIntel") => Vendor::Intel,
            Some("AuthenticAMD" | "HygonGenuine") => Vendor::Amd,
            _ => Vendor::Other,
        };
        CpuId {
            vendor,
            family: number("cpu family"),
            model: number("model"),
            stepping: number("stepping"),
        }
    }

    /// The first block of `/proc/cpuinfo`; the whole file is slow to produce on a large machine.
    pub fn first_cpu_info(&self) -> BTreeMap<String, String> {
        let lines = File::open(self.root.join("proc/cpuinfo"))
            .into_iter()
            .flat_map(|file| BufReader::new(file).lines());
        let field = |line: io::Result<String>| {
            line.ok()?.split_once(':').map(|(key, value)| (key.trim().into(), value.trim().into()))
        };
        lines.map_while(field).collect()
    }

    fn tracing<T>(&self, read: impl Fn(PathBuf) -> io::Result<T>) -> Tracing<T> {
        let mut mounts = ["sys/kernel/tracing/events", "sys/kernel/debug/tracing/events"]
            .map(|path| self.root.join(path))
            .into_iter();
        let found = mounts.find(|mount| mount.try_exists().unwrap_or(true));
        match found.map(read) {
            Some(Ok(value)) => Ok(value),
            Some(Err(error)) if error.kind() == io::ErrorKind::PermissionDenied => {
                Err(Unavailable::TracefsClosed)
            }
            Some(Err(error)) => Err(Unavailable::TracefsFailed { error: error.to_string() }),
            None => Err(Unavailable::TracefsNotMounted),
        }
    }
}

fn read_hex(path: PathBuf) -> Option<u64> {
    u64::from_str_radix(read_text(path)?.trim_start_matches("0x"), 16).ok()
}

fn aliases(files: &BTreeMap<String, String>) -> BTreeMap<String, Alias> {
    let is_event = |name: &String| {
        ![".scale", ".unit", ".snapshot", ".per-pkg"].iter().any(|suffix| name.ends_with(suffix))
    };
    let alias = |(name, terms): (&String, &String)| {
        let extra = |suffix: &str| files.get(&format!("{name}.{suffix}"));
        let unit = Unit {
            scale: extra("scale").and_then(|scale| scale.parse().ok()).unwrap_or(1.0),
            label: extra("unit").cloned().unwrap_or_default(),
            gauge: extra("snapshot").is_some(),
        };
        (
            name.clone(),
            Alias { terms: terms.clone(), unit, per_package: extra("per-pkg").is_some() },
        )
    };
    files.iter().filter(|(name, _)| is_event(name)).map(alias).collect()
}

impl Host for Sysfs {
    fn core_pmus(&self) -> &[Pmu] {
        self.core_pmus.get_or_init(|| self.existing_core_pmus())
    }

    fn other_pmus(&self) -> &[Pmu] {
        self.other_pmus.get_or_init(|| self.load_pmus(false))
    }

    fn tracepoints(&self, subsystem: Option<&str>) -> Tracing<Vec<String>> {
        self.tracing(|events| {
            let is_folder = |entry: &DirEntry| entry.file_type().is_ok_and(|kind| kind.is_dir());
            names_in(events.join(subsystem.unwrap_or_default()), is_folder)
        })
    }

    fn tracepoint_id(&self, subsystem: &str, name: &str) -> Tracing<u64> {
        self.tracing(|events| {
            fs::read_to_string(events.join(subsystem).join(name).join("id"))?
                .trim()
                .parse()
                .map_err(io::Error::other)
        })
    }

    fn cpu(&self) -> CpuId {
        self.cpu_id(0)
    }

    fn layout(&self) -> Option<Layout> {
        *self.layout.get_or_init(|| self.read_layout())
    }

    fn tsc_hz(&self) -> Option<f64> {
        (self.tsc_hz)()
    }

    fn identifier(&self, pmu: &Pmu) -> Option<String> {
        read_text(self.pmu_directory(&pmu.name).join("identifier"))
    }

    fn smt(&self) -> bool {
        read_text(self.cpu_file("smt/active")).is_some_and(|active| active == "1")
    }
}
