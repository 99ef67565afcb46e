//! `pmcwatch plan`.

use std::io::{self, Write};

use anyhow::bail;

use super::counting::EventArgs;
use crate::analysis::setup::Target;
use crate::error::UsageError;
use crate::events::machines::{self, Machine};
use crate::events::{Host, Resolver, nearest};
use crate::kernel::sysfs::Sysfs;
use crate::kernel::trial::MOST_COUNTERS;
use crate::message::Unavailable;
use crate::report::plan::{Basis, Report};
use crate::report::write_json;
use crate::sampler::Choice;
use crate::sampler::access::Access;
use crate::sampler::layout::{Arranger, Situation};
use crate::sampler::selection::Selection;
use crate::sampler::self_test;

/// Those of a described core that has no entry of its own: the usual number on Arm.
const USUAL_GENERAL: u32 = 6;

#[derive(Debug, clap::Args)]
// Both layouts are always shown, but the flags of a `stat` command can be pasted.
#[command(mut_arg("as_given", |flag| flag.hide(true)))]
pub struct Args {
    /// Plan for a kind of CPU, such as skylake, zen4 or neoverse-v2, and not for this machine
    #[arg(long, value_name = "NAME")]
    machine: Option<String>,
    /// With --machine: it has this many general counters, as in a VM or without SMT
    #[arg(long, value_name = "N", requires = "machine")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_COUNTERS)))]
    counters: Option<u32>,
    /// With --machine: the NMI watchdog holds a counter
    #[arg(long, requires = "machine")]
    watchdog: bool,
    /// Plan for counting the whole system, and not a process
    #[arg(short, long)]
    all_cpus: bool,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
    #[command(flatten)]
    events: EventArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let choice = args.events.choice()?;
    let target = if args.all_cpus { Target::System } else { Target::Command { children: true } };
    let report = match &args.machine {
        Some(name) => described(name, &args, &choice, &target)?,
        None => this_machine(&choice, &target)?,
    };
    let mut out = io::BufWriter::new(io::stdout().lock());
    if args.json {
        write_json(&mut out, &report)?;
    } else {
        report.write(&mut out)?;
    }
    out.flush()?;
    Ok(0)
}

fn described(name: &str, args: &Args, choice: &Choice, target: &Target) -> anyhow::Result<Report> {
    let machine = Machine::named(name).ok_or_else(|| {
        let near = nearest(name, machines::names());
        let guess = near.map(|near| format!(" did you mean `{near}`?")).unwrap_or_default();
        UsageError(format!("no machine is called `{name}`;{guess} {}", known_machines()))
    })?;
    let resolver = Resolver::new(&machine).with_event_dir(choice.event_dir.as_deref());
    let selection = Selection::new(&resolver, choice, target, &mut |event| {
        event.modifiers.user |= choice.user_only && !event.modifiers.names_a_mode();
    })?;
    let cycles = resolver.resolve(&["cycles"])?.events.remove(0);
    let situations = machine.core_pmus().iter().enumerate().map(|(core, pmu)| {
        let general = args.counters.or(pmu.general_counters()).unwrap_or(USUAL_GENERAL);
        let mut situation = Situation::documented(&machine, core, &selection, general);
        if args.watchdog {
            situation.add_watchdog(pmu, &cycles);
        }
        situation
    });
    Ok(Report::new(Basis::Described(name), &resolver, &selection, situations.collect()))
}

fn this_machine(choice: &Choice, target: &Target) -> anyhow::Result<Report> {
    let sysfs = Sysfs::system();
    let resolver = Resolver::new(&sysfs).with_event_dir(choice.event_dir.as_deref());
    if sysfs.core_pmus().is_empty() {
        let selection = Selection::new(&resolver, choice, target, &mut |_| {})?;
        let no_pmu = Unavailable::NoPmu;
        if selection.events.iter().any(|event| event.unavailable.as_ref() == Some(&no_pmu)) {
            bail!("{}. Plan for another with --machine NAME; {}", no_pmu, known_machines());
        }
        return Ok(Report::new(Basis::Trial, &resolver, &selection, Vec::new()));
    }
    let mut access = Access::new(&sysfs, target, choice.user_only).map_err(|refusal| {
        anyhow::anyhow!("{refusal:#}\nWith --machine NAME, plan needs no permission.")
    })?;
    let selection = self_test::select(choice, target, &mut access, &sysfs)?;
    let arranger = Arranger::new(target);
    let cores = 0..sysfs.core_pmus().len();
    let situations = cores.map(|core| arranger.situation(&sysfs, core, &selection));
    Ok(Report::new(Basis::Trial, &resolver, &selection, situations.collect()))
}

fn known_machines() -> String {
    format!("the names are {}", machines::names().join(", "))
}
