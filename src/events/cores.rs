//! Which core design sits behind a PMU, from `assets/cores.toml`.

use std::fmt;
use std::sync::LazyLock;

use serde::Deserialize;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Vendor {
    Intel,
    Amd,
    Arm,
    #[default]
    Other,
}

/// On Arm, `family` is the implementer, `model` the part, and `stepping` is `0xRP` for rRpP.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub struct CpuId {
    pub vendor: Vendor,
    pub family: u32,
    pub model: u32,
    #[serde(default)]
    pub stepping: u32,
}

impl CpuId {
    pub fn from_midr(midr: u64) -> Self {
        let field = |shift: u32, mask: u64| (midr >> shift & mask) as u32;
        Self {
            vendor: Vendor::Arm,
            family: field(24, 0xff),
            model: field(4, 0xfff),
            stepping: field(20, 0xf) << 4 | field(0, 0xf),
        }
    }
}

impl fmt::Display for CpuId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { vendor, family, model, stepping } = *self;
        let vendor = match vendor {
            Vendor::Intel => "Intel",
            Vendor::Amd => "AMD",
            Vendor::Other => "unknown vendor",
            Vendor::Arm => {
                let (variant, revision) = (stepping >> 4, stepping & 0xf);
                return write!(
                    out,
                    "implementer {family:#x}, part {model:#x}, r{variant}p{revision}"
                );
            }
        };
        write!(out, "{vendor}, family {family:#x}, model {model:#x}, stepping {stepping}")
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Core {
    /// The key by which the other tables refer to it.
    pub id: String,
    pub name: String,
    /// Pipeline slots per cycle.
    pub width: Option<u32>,
    vendor: Vendor,
    family: u32,
    /// `MODEL[-MODEL][@PMU]` in hex. `@PMU` picks one core type of a hybrid CPU.
    models: String,
    max_stepping: Option<u32>,
    #[serde(default)]
    products: String,
}

#[derive(Deserialize)]
struct Table {
    core: Vec<Core>,
}

static CORES: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../../assets/cores.toml")).expect("the built-in table is valid")
});

impl Core {
    pub fn identify(cpu: &CpuId, pmu: &str) -> Option<&'static Self> {
        CORES.core.iter().find(|core| core.matches(cpu, pmu))
    }

    /// The core that a file's name, such as `alderlake_gracemont_core.json`, is about.
    pub fn named_in(file: &str) -> Option<&'static Self> {
        let intels = CORES.core.iter().filter(|core| core.vendor == Vendor::Intel);
        let by_product =
            |core: &&Self| core.products.split_whitespace().any(|name| file.contains(name));
        intels
            .clone()
            .find(|core| file.contains(&core.id))
            .or_else(|| intels.clone().find(by_product))
    }

    fn matches(&self, cpu: &CpuId, pmu: &str) -> bool {
        let small_core = matches!(pmu, "cpu_atom" | "cpu_lowpower").then_some(pmu);
        let lists_model = |entry: &str| {
            let (models, on) =
                entry.split_once('@').map_or((entry, None), |(models, on)| (models, Some(on)));
            let (first, last) = models.split_once('-').unwrap_or((models, models));
            let hex =
                |model: &str| u32::from_str_radix(model, 16).expect("the built-in table is valid");
            on == small_core && (hex(first)..=hex(last)).contains(&cpu.model)
        };
        (self.vendor, self.family) == (cpu.vendor, cpu.family)
            && self.max_stepping.is_none_or(|last| cpu.stepping <= last)
            && self.models.split_whitespace().any(lists_model)
    }
}
