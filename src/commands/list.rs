//! `pmcwatch list`.

mod import_perf;

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use crate::analysis::setup::Target;
use crate::events::catalogue::{self, Entry, TRACEPOINT};
use crate::events::{Event, Resolver, nearest};
use crate::kernel::sysfs::Sysfs;
use crate::message::{ListNote, Unavailable};
use crate::report::list::{self, Listing, Row};
use crate::sampler::access::Access;
use crate::sampler::metric_catalogue::{self, Offer};

/// Trying a tracepoint patches the kernel's code and back, which takes up to 70 ms.
const MAX_TRIED_TRACEPOINTS: usize = 32;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Part of a name or a description, a kind such as `cache`, `tracepoint` or `metric`, a group
    /// of metrics, or a name with * and ?
    #[arg(value_name = "PATTERN")]
    patterns: Vec<String>,
    /// A directory of Intel's or perf's JSON event files
    /// [default: $XDG_DATA_HOME/pmcwatch/events]
    #[arg(long, value_name = "DIR")]
    event_dir: Option<PathBuf>,
    /// Print one JSON object, with each event's encoding
    #[arg(short, long)]
    json: bool,
    /// Run the installed perf, and save its events and metrics for this CPU in the event directory
    #[arg(long, value_name = "PERF", conflicts_with_all = ["patterns", "json"])]
    #[arg(num_args = 0..=1, default_missing_value = "perf")]
    import_perf: Option<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    if let Some(perf) = &args.import_perf {
        return import_perf::run(perf, args.event_dir.as_deref());
    }
    let sysfs = Sysfs::system();
    let resolver = Resolver::new(&sysfs).with_event_dir(args.event_dir.as_deref());
    let mut entries = catalogue::without_tracepoints(&resolver)?;
    let (mut notes, mut no_tracepoints) = (Vec::new(), None);
    match catalogue::tracepoints(&resolver) {
        Ok(points) if args.patterns.is_empty() => {
            notes.push(ListNote::TracepointsLeftOut { count: points.len() });
        }
        Ok(points) => entries.extend(points),
        Err(why) => no_tracepoints = Some(why),
    }
    let mut access = Access::new(&sysfs, &Target::Command { children: true }, false);
    let counting = access.as_ref().ok().and_then(Access::note);
    let mut vet = |event: &mut Event| match &mut access {
        Ok(access) => access.vet(event),
        Err(_) if event.unavailable.is_some() => {}
        Err(refusal) => event.rule_out(Unavailable::NotAllowed(refusal.clone())),
    };
    let mut metrics = metric_catalogue::all(&resolver, &mut vet)?;
    let wanted = select(&entries, &metrics, &args.patterns, &resolver, &mut notes);
    if !args.patterns.is_empty() {
        metrics.retain(|offer| args.patterns.iter().any(|pattern| offer.matches(pattern)));
    }
    // A pattern that matched nothing may have meant a tracepoint.
    if let Some(why) = no_tracepoints
        && (args.patterns.is_empty() || !notes.is_empty())
    {
        notes.push(ListNote::NoTracepoints(why));
    }

    notes.extend(counting.map(ListNote::Counting));
    let is_tracepoint = |entry: &Entry| entry.kind == TRACEPOINT;
    let too_many =
        wanted.iter().filter(|entry| is_tracepoint(entry)).count() > MAX_TRIED_TRACEPOINTS;
    if too_many {
        notes.push(ListNote::TracepointsNotTried { limit: MAX_TRIED_TRACEPOINTS });
    }
    let rows = wanted.into_iter().map(|entry| Row {
        verdict: (!too_many || !is_tracepoint(&entry))
            .then(|| catalogue::verdict(&resolver, &entry.name, &mut vet)),
        entry,
    });
    let listing = Listing { rows: rows.collect(), metrics, host: &sysfs, notes };

    let mut out = BufWriter::new(io::stdout().lock());
    if args.json {
        list::write_object(&mut out, &listing)?;
    } else {
        list::write_tables(&mut out, &listing)?;
    }
    out.flush()?;
    Ok(0)
}

/// A pattern that matches nothing may itself be an event, such as `r1a8`. Otherwise it gets a note.
fn select(
    entries: &[Entry],
    metrics: &[Offer],
    patterns: &[String],
    resolver: &Resolver<'_>,
    notes: &mut Vec<ListNote>,
) -> Vec<Entry> {
    let is_wanted = |entry: &&Entry| {
        patterns.is_empty() || patterns.iter().any(|pattern| entry.matches(pattern))
    };
    let mut wanted: Vec<Entry> = entries.iter().filter(is_wanted).cloned().collect();
    for pattern in patterns {
        if entries.iter().any(|entry| entry.matches(pattern))
            || metrics.iter().any(|offer| offer.matches(pattern))
        {
            continue;
        }
        match resolver.resolve(&[pattern]).as_ref().map(|list| &list.events[..]) {
            Ok([Event { description, .. }]) => wanted.push(Entry {
                name: pattern.clone(),
                kind: "other".into(),
                description: description.clone(),
            }),
            _ => {
                let known = entries.iter().chain(metrics.iter().map(|offer| &offer.entry));
                let near = nearest(pattern, known.map(|entry| entry.name.as_str()));
                let note =
                    ListNote::NoMatch { pattern: pattern.clone(), nearest: near.map(Into::into) };
                if !notes.contains(&note) {
                    notes.push(note);
                }
            }
        }
    }
    wanted
}
