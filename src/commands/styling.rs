//! perf's flags that sum CPUs, or change how figures are printed.

use crate::analysis::rows::Sharing;
use crate::error::UsageError;
use crate::kernel::sysfs::Sysfs;
use crate::kernel::topology;
use crate::report::stat::{CpuSets, Format, Options, Style};
use crate::sampler::Request;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Output")]
#[command(group = clap::ArgGroup::new("sets")
    .conflicts_with_all(["per_cpu", "per_thread", "per_process", "per_cgroup"]))]
pub struct StyleArgs {
    /// Sum the CPUs of each core. This and the next five need -a, -C or -G
    #[arg(long, group = "sets")]
    per_core: bool,
    /// Sum the CPUs of each cluster
    #[arg(long, group = "sets")]
    per_cluster: bool,
    /// Sum the CPUs that share a cache: the last level, or one such as L2
    #[arg(long, group = "sets", value_name = "LEVEL", require_equals = true)]
    #[arg(value_parser = parse_cache_level)]
    per_cache: Option<Option<u32>>,
    /// Sum the CPUs of each die
    #[arg(long, group = "sets")]
    per_die: bool,
    /// Sum the CPUs of each socket
    #[arg(long, group = "sets")]
    per_socket: bool,
    /// Sum the CPUs of each NUMA node
    #[arg(long, group = "sets")]
    per_node: bool,
    /// Print only derived figures, side by side
    #[arg(long, conflicts_with = "frames")]
    metric_only: bool,
    /// Put commas between the thousands of a table, as is the default
    #[arg(short = 'B', long, overrides_with = "no_big_num")]
    big_num: bool,
    /// Leave those commas out
    #[arg(long)]
    no_big_num: bool,
    /// Do not start the CSV lines of --summary with `summary`
    #[arg(long)]
    no_csv_summary: bool,
}

impl StyleArgs {
    pub fn any(&self) -> bool {
        self.sharing().is_some() || self.metric_only || self.big_num || self.no_big_num
    }

    fn sharing(&self) -> Option<Sharing> {
        let flags = [
            (self.per_core, Sharing::Core),
            (self.per_cluster, Sharing::Cluster),
            (self.per_cache.is_some(), Sharing::Cache { level: self.per_cache.flatten() }),
            (self.per_die, Sharing::Die),
            (self.per_socket, Sharing::Socket),
            (self.per_node, Sharing::Node),
        ];
        flags.into_iter().find(|(is_given, _)| *is_given).map(|(_, sharing)| sharing)
    }

    pub fn style(&self, request: &Request, options: &Options) -> Result<Style, UsageError> {
        Ok(Style {
            plain_numbers: self.no_big_num,
            metric_only: self.metric_only,
            bare_summary: self.no_csv_summary,
            cpu_sets: self.cpu_sets(request, options)?,
            ..Style::default()
        })
    }

    fn cpu_sets(
        &self,
        request: &Request,
        options: &Options,
    ) -> Result<Option<CpuSets>, UsageError> {
        // The events are not resolved yet. A false match costs only a look at sysfs.
        let may_need_cores = options.per_cpu
            && options.format != Format::Frames
            && request.choice.events.iter().any(|list| list.to_lowercase().contains("percore"));
        let sharing = match self.sharing() {
            Some(sharing) if !request.target.is_per_cpu() => {
                let flag = sharing.key();
                return Err(UsageError(format!(
                    "--per-{flag} needs a run that counts CPUs: add -a, -C or -G"
                )));
            }
            Some(sharing) => sharing,
            None if may_need_cores => Sharing::Core,
            None => return Ok(None),
        };
        let Some(sets) = topology::cpu_sets(&Sysfs::system(), sharing) else {
            let remedy = "the kernel knows no such cache: `lscpu -C` lists the levels that it does";
            return Err(UsageError(remedy.into()));
        };
        Ok(Some(CpuSets { sharing, sets, only_per_core_events: options.per_cpu }))
    }
}

fn parse_cache_level(text: &str) -> Result<u32, String> {
    let level = text.trim().trim_start_matches(['L', 'l']).parse().ok();
    level.ok_or_else(|| "give a level, as in --per-cache=L2".into())
}
