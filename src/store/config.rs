//! The user's config file, and the built-in presets.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::Path;

use anyhow::{bail, ensure};
use serde::Deserialize;

use crate::error::UsageError;
use crate::events::nearest;

/// Some thousands of presets.
pub const MAX_BYTES: usize = 1 << 20;

const BUILT_IN: &str = include_str!("../../assets/presets.toml");

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Preset {
    pub name: String,
    pub description: String,
    /// A list in perf's syntax.
    pub events: String,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Config {
    pub presets: Vec<Preset>,
    pub screen: Screen,
}

#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as [screen] with mouse = false")]
pub struct Screen {
    pub mouse: bool,
}

impl Default for Screen {
    fn default() -> Self {
        Self { mouse: true }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Tables {
    presets: BTreeMap<String, Entry>,
    screen: Screen,
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a table such as [presets.NAME] with events = \"cs,faults\""
)]
struct Entry {
    #[serde(default)]
    description: String,
    events: Events,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "give the events as \"cs,faults\" or as [\"cs\", \"faults\"]")]
enum Events {
    Text(String),
    List(Vec<String>),
}

/// The defaults, if there is no file.
pub fn of_user() -> anyhow::Result<Config> {
    let path = xdg::BaseDirectories::with_prefix("pmcwatch").get_config_file("config.toml");
    let Some(path) = path else { return Ok(Config::default()) };
    read(&path).map_err(|cause| UsageError(format!("{}: {cause:#}", path.display())).into())
}

/// By name. A user's preset replaces a built-in one of the same name.
pub fn presets() -> anyhow::Result<Vec<Preset>> {
    let mut all = parse(BUILT_IN.as_bytes())?.presets;
    all.extend(of_user()?.presets);
    let by_name: BTreeMap<_, _> =
        all.into_iter().map(|preset| (preset.name.to_lowercase(), preset)).collect();
    Ok(by_name.into_values().collect())
}

/// The event list of a preset.
pub fn preset_events(name: &str) -> anyhow::Result<String> {
    let (presets, name) = (presets()?, name.trim());
    let wanted = name.to_lowercase();
    if let Some(preset) = presets.iter().find(|preset| preset.name.to_lowercase() == wanted) {
        return Ok(preset.events.clone());
    }
    let names: Vec<&str> = presets.iter().map(|preset| preset.name.as_str()).collect();
    let remedy = match nearest(name, names.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("there are {}", names.join(", ")),
    };
    Err(UsageError(format!("no preset is named `{name}`; {remedy}")).into())
}

fn read(path: &Path) -> anyhow::Result<Config> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Config::default()),
        Err(error) => bail!("{error}; make it readable, or point XDG_CONFIG_HOME elsewhere"),
        Ok(found) => ensure!(found.is_file(), "it is not a regular file; remove it"),
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    parse(&bytes)
}

pub fn parse(bytes: &[u8]) -> anyhow::Result<Config> {
    ensure!(bytes.len() <= MAX_BYTES, "a config file may hold {} MiB at most", MAX_BYTES >> 20);
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    let Tables { presets, screen } = toml::from_str(&text)?;
    let preset = |(name, Entry { description, events }): (String, Entry)| {
        let lists = match events {
            Events::Text(text) => vec![text],
            Events::List(lists) => lists,
        };
        // A string of several lines may have an event on each, with or without commas.
        let lines = lists.iter().flat_map(|list| list.lines());
        let lines = lines.map(|line| line.trim().trim_end_matches(','));
        let events = lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(",");
        if events.is_empty() {
            bail!("preset `{name}` has no events; give it some, as in events = \"cs,faults\"");
        }
        ensure!(!name.contains(','), "--preset splits at commas, so rename preset `{name}`");
        Ok(Preset { name, description, events })
    };
    let presets = presets.into_iter().map(preset).collect::<anyhow::Result<_>>()?;
    Ok(Config { presets, screen })
}
