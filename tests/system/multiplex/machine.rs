//! The lab's machines on a clock of their own, and what their files say that they count.

use std::fs;
use std::path::Path;

use serde::Deserialize;

use crate::support::*;

/// Guest time advances by 2 ns an instruction, and jumps ahead when the guest is idle. A busy host
/// then cannot stretch one group's turn.
const OWN_CLOCK: &str = r#""-accel", "tcg", "-icount", "shift=1,sleep=off""#;

/// `busy` runs for a quarter of a second of guest time. The first seconds after a boot are not idle.
const PRELUDE: &str = r#"sleep 5
case $(uname -m) in x86_64) busy='workload loop 60000000';; *) busy='workload loop 120000000';; esac"#;

fn file(name: &str) -> String {
    let path = format!("{}/tests/lab/machines/{name}.toml", env!("CARGO_MANIFEST_DIR"));
    fs::read_to_string(path).unwrap()
}

pub fn guest(name: &str) -> Guest {
    match name {
        // It has its own clock already.
        "arm" => prepared(name),
        _ => edited_guest(name, |text| text),
    }
}

pub fn edited_guest(name: &str, edit: impl FnOnce(String) -> String) -> Guest {
    let text = edit(file(name).replace(r#""-accel", "tcg""#, OWN_CLOCK));
    assert_contains(&text, OWN_CLOCK);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let mut fresh = tempfile::NamedTempFile::new_in(folder).unwrap();
    std::io::Write::write_all(&mut fresh, text.as_bytes()).unwrap();
    // Renamed into place, since another test may be booting the same machine.
    let path = folder.join(format!("{name}-{:08x}.toml", crc32fast::hash(text.as_bytes())));
    fresh.persist(&path).unwrap();
    prepared(path.to_str().unwrap())
}

fn prepared(machine: &str) -> Guest {
    Guest::new(machine).prepare(PRELUDE)
}

#[derive(Deserialize)]
struct Description {
    pmu: Vec<Pmu>,
}

#[derive(Deserialize)]
pub struct Pmu {
    pub name: String,
    pub events: Vec<Event>,
}

#[derive(Deserialize)]
pub struct Event {
    pub terms: String,
    pub per_us: f64,
    pub generic: Option<String>,
    pub sysfs: Option<String>,
    pub kind: Option<String>,
}

pub fn pmus(name: &str) -> Vec<Pmu> {
    toml::from_str::<Description>(&file(name)).unwrap().pmu
}
