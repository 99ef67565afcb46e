//! `pmcwatch export`.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;

use super::counting::{EventArgs, TargetArgs, parse_interval};
use super::headless::{self, Output};
use super::printing::tell;
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::Snapshot;
use crate::error::UsageError;
use crate::export::{self, DEFAULT_ADDRESS, FileWriter, Ledger, Rows, Server, parse_address};
use crate::kernel::cgroup;
use crate::message::Message;
use crate::sampler::{Request, Schedule};
use crate::store::textfile::Textfile;

/// The first scrape waits this long at most, whatever the interval.
const FIRST_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  pmcwatch export --per-cgroup                        http://127.0.0.1:9762/metrics
  pmcwatch export --listen 0.0.0.0:9762               for other machines too
  pmcwatch export -I 10s --textfile pmcwatch.prom     for node_exporter")]
pub struct Args {
    /// Serve /metrics on this PORT of loopback, or on ADDRESS:PORT [default: 127.0.0.1:9762,
    /// unless --textfile is given]
    #[arg(long, value_name = "ADDR", value_parser = parse_address, help_heading = "Output")]
    listen: Option<Option<SocketAddr>>,
    /// Replace this file at each interval, for node_exporter; its name should end in .prom
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    textfile: Option<PathBuf>,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    rows: RowArgs,
    #[command(flatten)]
    events: EventArgs,
    /// Time between reads of the counters, in milliseconds or with a unit: 500, 10s
    #[arg(short = 'I', long, value_name = "MS", default_value = "1s", help_heading = "Timing")]
    #[arg(value_parser = parse_interval)]
    interval: Duration,
    /// Stop after this many intervals
    #[arg(long, value_name = "N", help_heading = "Timing")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    interval_count: Option<u64>,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Rows")]
struct RowArgs {
    /// Also give each cgroup by itself
    #[arg(long)]
    per_cgroup: bool,
    /// Also give the processes of each name
    #[arg(long)]
    per_process: bool,
    /// Also give each CPU by itself
    #[arg(short = 'A', long = "no-aggr")]
    per_cpu: bool,
    /// The most cgroups, and the most process names, that get series; the rest go to "other"
    #[arg(long, value_name = "N", default_value_t = 500)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=10_000))]
    max_rows: u16,
}

struct Exporter {
    ledger: Ledger,
    server: Option<Server>,
    file: Option<FileWriter>,
    has_begun: bool,
    explained: BTreeSet<Cow<'static, str>>,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let RowArgs { per_cgroup, per_process, per_cpu, max_rows } = args.rows;
    let request = Request {
        target: args.target.given().unwrap_or_default(),
        choice: args.events.choice()?,
        per_process: per_process || per_cgroup,
        time_split: true,
        ..Request::default()
    };
    if (request.per_process || per_cpu) && !request.target.is_per_cpu() {
        let remedy = "--per-cgroup, --per-process and -A need whole CPUs: use -a, -C or -G";
        return Err(UsageError(remedy.into()).into());
    }
    let cgroup_root = per_cgroup.then(|| cgroup::directory("/")).transpose()?;
    let file = args.textfile.as_deref().map(Textfile::new).transpose()?;
    let mut server = None;
    if args.listen.is_some() || file.is_none() {
        server = Some(listen(args.listen.flatten().unwrap_or(DEFAULT_ADDRESS))?);
    }
    let first = server.is_some().then_some(FIRST_INTERVAL);
    let schedule = Schedule { interval: Some(args.interval), first, count: args.interval_count };
    let exporter = Exporter {
        ledger: Ledger::new(Rows { per_cpu, per_process, cgroup_root, limit: max_rows.into() }),
        server,
        file: file.map(|file| FileWriter::start(file, tell)).transpose()?,
        has_begun: false,
        explained: BTreeSet::new(),
    };
    headless::run(request, schedule, args.target.command(), vec![Box::new(exporter)])
}

fn listen(address: SocketAddr) -> anyhow::Result<Server> {
    Server::start(address).map_err(|error| {
        let remedy = match error.kind() {
            ErrorKind::AddrNotAvailable => "give --listen an address of this machine",
            ErrorKind::PermissionDenied => "give --listen a port from 1024 up",
            _ => "give --listen another port",
        };
        anyhow!("cannot listen on {address}: {error}; {remedy}")
    })
}

impl Exporter {
    /// The metrics have only codes, so each one's words and remedy go to the log, once.
    fn explain(&mut self, message: &impl Message) {
        if self.explained.insert(message.code()) {
            tell(&message.wording().to_string());
        }
    }
}

impl Output for Exporter {
    fn interval(&mut self, setup: &Arc<Setup>, snapshot: &Snapshot) -> anyhow::Result<()> {
        self.ledger.add(setup.clone(), snapshot);
        let page = export::share(self.ledger.clone());
        if let Some(file) = &mut self.file {
            file.publish(page.clone());
        }
        if let Some(server) = &self.server {
            server.publish(page);
            if !std::mem::replace(&mut self.has_begun, true) {
                tell(&format!("serving http://{}/metrics", server.address));
            }
        }
        for warning in setup.notes.iter().chain(&snapshot.warnings) {
            self.explain(warning);
        }
        let reasons = setup.requested().iter().filter_map(|counter| counter.unavailable.as_ref());
        for reason in reasons.chain(setup.no_totals()) {
            self.explain(reason);
        }
        Ok(())
    }

    fn finish(&mut self) -> anyhow::Result<()> {
        self.file.take().map_or(Ok(()), FileWriter::finish)
    }
}
