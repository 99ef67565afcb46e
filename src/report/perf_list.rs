//! What `perf list` prints.

use std::io::{self, Write};

use serde::Serialize;
use wildmatch::WildMatch;

use crate::text::printable;

/// In the order of perf's list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Hardware,
    Software,
    Tool,
    Cache,
    Pmu,
    Vendor,
    Tracepoint,
}

/// The words that select kinds. The last ones select what pmcwatch has none of.
const SELECTORS: &[(&[&str], &[Kind])] = &[
    (&["hw", "hardware"], &[Kind::Hardware]),
    (&["sw", "software"], &[Kind::Software, Kind::Tool]),
    (&["cache", "hwcache"], &[Kind::Cache]),
    (&["pmu"], &[Kind::Pmu, Kind::Vendor]),
    (&["tracepoint"], &[Kind::Tracepoint]),
    (&["sdt", "pfm", "metric", "metrics", "metricgroup", "metricgroups"], &[]),
];

impl Kind {
    /// None for those that have a description in its place.
    fn label(self) -> Option<&'static str> {
        match self {
            Self::Hardware => Some("Hardware event"),
            Self::Software => Some("Software event"),
            Self::Tool => Some("Tool event"),
            Self::Cache => Some("Hardware cache event"),
            Self::Pmu => Some("Kernel PMU event"),
            Self::Tracepoint => Some("Tracepoint event"),
            Self::Vendor => None,
        }
    }
}

pub struct Listed {
    pub kind: Kind,
    pub name: String,
    pub alias: Option<&'static str>,
    pub description: String,
}

impl Listed {
    pub fn matches(&self, pattern: &str) -> bool {
        if let Some((_, kinds)) = SELECTORS.iter().find(|(words, _)| words.contains(&pattern)) {
            return kinds.contains(&self.kind);
        }
        // A pattern with a colon names tracepoints, and must match them whole.
        let glob = if pattern.contains(':') { pattern.into() } else { format!("*{pattern}*") };
        let glob = WildMatch::new_case_insensitive(&glob);
        glob.matches(&self.name) || self.alias.is_some_and(|alias| glob.matches(alias))
    }

    /// perf has the long name first: `cpu-cycles OR cycles`.
    fn names(&self) -> (&str, Option<&str>) {
        match self.alias {
            Some(alias) if alias.len() > self.name.len() => (alias, Some(&self.name)),
            alias => (&self.name, alias),
        }
    }
}

pub fn write_lines(out: &mut impl Write, all: &[Listed], describes: bool) -> io::Result<()> {
    for listed in all {
        let names = match listed.names() {
            (name, Some(alias)) => format!("{name} OR {alias}"),
            (name, None) => printable(name),
        };
        match listed.kind.label() {
            Some(label) => writeln!(out, "  {names:50} [{label}]")?,
            None if describes => {
                writeln!(out, "  {names}\n       [{}]", printable(&listed.description))?;
            }
            None => writeln!(out, "  {names:50} [Kernel PMU event]")?,
        }
    }
    Ok(())
}

pub fn write_names(out: &mut impl Write, all: &[Listed]) -> io::Result<()> {
    for listed in all {
        write!(out, "{} ", printable(listed.names().0))?;
    }
    writeln!(out)
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct EventObject<'a> {
    event_name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    event_alias: Option<&'a str>,
    event_type: &'a str,
    brief_description: &'a str,
}

pub fn write_array(out: &mut impl Write, all: &[Listed]) -> io::Result<()> {
    let objects = all.iter().map(|listed| EventObject {
        event_name: listed.names().0,
        event_alias: listed.names().1,
        event_type: listed.kind.label().unwrap_or("Kernel PMU event"),
        brief_description: &listed.description,
    });
    serde_json::to_writer_pretty(&mut *out, &objects.collect::<Vec<_>>())?;
    writeln!(out)
}
