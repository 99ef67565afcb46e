//! `pmcwatch list --import-perf`: saves what the installed perf knows about this CPU.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};

use crate::error::LaunchError;
use crate::events::Host;
use crate::events::vendor::{self, PerfList};
use crate::kernel::sysfs::Sysfs;
use crate::store::atomic_file::{AtomicFile, Durability};
use crate::text::{plural, printable};

pub fn run(perf: &OsStr, event_dir: Option<&Path>) -> anyhow::Result<u8> {
    let sysfs = Sysfs::system();
    let directory = event_dir.map(Into::into).or_else(vendor::default_directory);
    let directory = directory.context("there is no home directory; give --event-dir")?;
    let release = output_of(perf, &["--version"])?;
    let release = printable(release.lines().next().unwrap_or_default());
    let list = match output_of(perf, &["list", "-j", "--deprecated", "metric", "pmu"]) {
        Ok(json) => PerfList::from_json(&json, &sysfs).with_context(|| {
            format!("`perf list -j` of {release} printed broken JSON; try another release")
        })?,
        // Only the whole list says which groups a metric is in.
        Err(_) => {
            PerfList::from_text(&output_of(perf, &["list", "--details", "--deprecated"])?, &sysfs)
        }
    };
    ensure!(
        !list.events.is_empty() || !list.metrics.is_empty(),
        "{release} lists no vendor's events or metrics for this CPU ({}), so nothing is saved; it \
         needs a PMU, and a perf that is newer than the CPU, which --import-perf PATH can name",
        sysfs.cpu()
    );
    let path = directory.join(PerfList::file_name(&sysfs));
    let text = list.to_json(&release)?;
    fs::create_dir_all(&directory)
        .and_then(|()| AtomicFile::new(&path).replace(text.as_bytes(), Durability::SurvivesCrash))
        .with_context(|| format!("cannot write {}; give another --event-dir", path.display()))?;

    let mut out = io::stdout().lock();
    let [events, metrics] = [(&list.events, "event"), (&list.metrics, "metric")]
        .map(|(entries, noun)| plural(entries.len(), noun));
    let path = printable(&path.to_string_lossy());
    writeln!(out, "Saved {events} and {metrics} of {release} in {path}")?;
    if list.lacks_scales && !list.metrics.is_empty() {
        writeln!(out, "This perf prints no units, so metrics other than tma_* are unscaled")?;
    }
    if list.ambiguous > 0 {
        let metrics = plural(list.ambiguous, "metric");
        writeln!(out, "Left out {metrics}, as this perf does not say for which core type")?;
    }
    Ok(0)
}

fn output_of(perf: &OsStr, arguments: &[&str]) -> anyhow::Result<String> {
    let program = perf.to_string_lossy().into_owned();
    let run = Command::new(perf).args(arguments).stdin(Stdio::null()).output();
    let run = run.map_err(|cause| LaunchError { program: program.clone(), cause })?;
    let complaint = String::from_utf8_lossy(&run.stderr);
    ensure!(
        run.status.success(),
        "`{program} {}` failed, so nothing is saved; name another with --import-perf PATH\n{}",
        arguments.join(" "),
        complaint.trim_end()
    );
    Ok(String::from_utf8_lossy(&run.stdout).into_owned())
}
