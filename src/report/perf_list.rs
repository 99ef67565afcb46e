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
    Metric,
    MetricGroup,
}

/// The words that select kinds.
const SELECTORS: &[(&[&str], &[Kind])] = &[
    (&["hw", "hardware"], &[Kind::Hardware]),
    (&["sw", "software"], &[Kind::Software, Kind::Tool]),
    (&["cache", "hwcache"], &[Kind::Cache]),
    (&["pmu"], &[Kind::Pmu, Kind::Vendor]),
    (&["tracepoint"], &[Kind::Tracepoint]),
    (&["metric", "metrics"], &[Kind::Metric]),
    (&["metricgroup", "metricgroups"], &[Kind::MetricGroup]),
    (&["sdt", "pfm"], &[]),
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
            Self::Vendor | Self::Metric | Self::MetricGroup => None,
        }
    }
}

pub struct Listed {
    pub kind: Kind,
    pub name: String,
    pub alias: Option<String>,
    /// Those that a metric is in.
    pub groups: Vec<String>,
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
        [&self.name]
            .into_iter()
            .chain(&self.alias)
            .chain(&self.groups)
            .any(|name| glob.matches(name))
    }
}

pub fn write_lines(out: &mut impl Write, all: &[Listed], describes: bool) -> io::Result<()> {
    for of_a_kind in all.chunk_by(|one, next| one.kind == next.kind) {
        match of_a_kind[0].kind {
            Kind::Metric => writeln!(out, "\nMetrics:\n")?,
            Kind::MetricGroup => writeln!(out, "\nMetric Groups:\n")?,
            _ => {}
        }
        for listed in of_a_kind {
            write_entry(out, listed, describes)?;
        }
    }
    Ok(())
}

fn write_entry(out: &mut impl Write, listed: &Listed, describes: bool) -> io::Result<()> {
    let names = printable(&match &listed.alias {
        Some(alias) => format!("{} OR {alias}", listed.name),
        None => listed.name.clone(),
    });
    match (listed.kind, listed.kind.label()) {
        (Kind::MetricGroup, _) => writeln!(out, "{names}"),
        (_, Some(label)) => writeln!(out, "  {names:50} [{label}]"),
        _ if describes => writeln!(out, "  {names}\n       [{}]", printable(&listed.description)),
        _ => writeln!(out, "  {names}"),
    }
}

pub fn write_names(out: &mut impl Write, all: &[Listed]) -> io::Result<()> {
    for listed in all {
        write!(out, "{} ", printable(&listed.name))?;
    }
    writeln!(out)
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "PascalCase")]
enum Object<'a> {
    Event {
        event_name: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        event_alias: Option<&'a str>,
        event_type: &'a str,
        brief_description: &'a str,
    },
    Metric {
        metric_group: String,
        metric_name: &'a str,
        brief_description: &'a str,
    },
}

/// Groups stand only in the objects of their metrics.
pub fn write_array(out: &mut impl Write, all: &[Listed]) -> io::Result<()> {
    let mut objects = Vec::new();
    for Listed { kind, name, alias, groups, description } in all {
        objects.push(match kind {
            Kind::MetricGroup => continue,
            Kind::Metric => Object::Metric {
                metric_group: groups.join(";"),
                metric_name: name,
                brief_description: description,
            },
            _ => Object::Event {
                event_name: name,
                event_alias: alias.as_deref(),
                event_type: kind.label().unwrap_or("Kernel PMU event"),
                brief_description: description,
            },
        });
    }
    serde_json::to_writer_pretty(&mut *out, &objects)?;
    writeln!(out)
}
