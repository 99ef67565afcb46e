//! Choosing a target from a searchable list.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use nix::unistd::{Uid, User};
use procfs::process::Process;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::format::{self, faint, right};
use super::keys::Motion;
use super::search::Search;
use super::{theme, widgets};
use crate::analysis::setup::Target;
use crate::events::pmu::parse_ranges;
use crate::kernel::process::CpuClock;
use crate::kernel::sysfs::MAX_CPU;
use crate::kernel::tasks;
use crate::text;

const GLANCE: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, Default)]
pub struct Candidate {
    pub pid: u32,
    pub user: String,
    pub threads: u32,
    /// Over a short glance, so only roughly.
    pub cpu_share: f64,
    /// Outside text, like `command`.
    pub name: String,
    pub command: String,
    /// It is the user's own, or the user is root.
    pub allowed: bool,
}

/// The running processes: those that may be counted first, and of those the busiest. Takes a moment.
pub fn survey() -> Vec<Candidate> {
    let cpu_ns = |pid| CpuClock::of(pid)?.now_ns();
    let others = tasks::processes().into_iter().filter(|pid| *pid != std::process::id());
    let before: Vec<_> =
        others.filter_map(|pid| Some((pid, cpu_ns(pid)?, Instant::now()))).collect();
    std::thread::sleep(GLANCE);
    let (me, mut users) = (Uid::effective(), BTreeMap::new());
    let describe = |(pid, used_ns, since): (u32, u64, Instant)| {
        let used_ns = cpu_ns(pid)?.saturating_sub(used_ns);
        let cpu_share = used_ns as f64 / since.elapsed().as_nanos() as f64;
        let stat = tasks::process_stat(pid)
            .filter(|stat| !tasks::is_dead(stat) || stat.num_threads > 1)?;
        let process = Process::new(pid as i32).ok()?;
        let uid = process.uid().ok()?;
        let user = users.entry(uid).or_insert_with(|| {
            User::from_uid(uid.into()).ok().flatten().map_or(uid.to_string(), |user| user.name)
        });
        Some(Candidate {
            pid,
            user: user.clone(),
            threads: stat.num_threads as u32,
            cpu_share,
            name: stat.comm,
            command: process.cmdline().unwrap_or_default().join(" ").chars().take(500).collect(),
            allowed: me.is_root() || me.as_raw() == uid,
        })
    };
    let mut all: Vec<Candidate> = before.into_iter().filter_map(describe).collect();
    // Kernel threads have no command line.
    all.sort_by_key(|one| {
        Reverse((
            one.allowed,
            (one.cpu_share * 100.0).round() as u64,
            !one.command.is_empty(),
            one.pid,
        ))
    });
    all
}

#[derive(Debug)]
pub struct Picker {
    pub search: Search,
    /// Why the whole system is not on offer.
    why: Option<String>,
    processes: Option<Vec<Candidate>>,
}

enum Row<'a> {
    Process(&'a Candidate),
    Other(Target, String),
}

impl Picker {
    pub fn new(why: Option<String>) -> Self {
        Self { search: Search::default(), why, processes: None }
    }

    pub fn offer(&mut self, processes: Vec<Candidate>) {
        self.processes = Some(processes);
    }

    fn rows(&self) -> Vec<Row<'_>> {
        let (typed, matches) = (self.search.text(), self.search.matcher());
        let pid = typed.parse::<u32>().ok();
        let mut found: Vec<&Candidate> = (self.processes.iter().flatten())
            .filter(|one| matches(&[&one.pid.to_string(), &one.user, &one.name, &one.command]))
            .collect();
        found.sort_by_key(|one| (Some(one.pid) != pid, !matches(&[&one.name])));
        let cpus = typed.strip_prefix("-C").and_then(|list| parse_ranges(list.trim(), MAX_CPU));
        let other = match (cpus, typed.strip_prefix("-G").map(str::trim)) {
            (Some(cpus), _) if !cpus.is_empty() => {
                Some(Row::Other(Target::Cpus(cpus), format!("CPUs {}", typed[2..].trim())))
            }
            (_, Some(name)) if !name.is_empty() => {
                Some(Row::Other(Target::Cgroup(name.into()), format!("The cgroup {name}")))
            }
            _ if self.why.is_none() && matches(&["the whole system", "-a"]) => {
                Some(Row::Other(Target::System, "The whole system".into()))
            }
            // A pid can be taken before the list is there.
            _ => pid
                .filter(|pid| {
                    *pid > 0
                        && found.first().is_none_or(|first| first.pid != *pid)
                        && self.processes.is_none()
                })
                .map(|pid| Row::Other(process_target(pid), format!("Process {pid}"))),
        };
        other.into_iter().chain(found.into_iter().map(Row::Process)).collect()
    }

    pub fn go(&mut self, motion: Motion) {
        self.search.go(motion, self.rows().len());
    }

    pub fn choice(&self) -> Option<Target> {
        let rows = self.rows();
        Some(match rows.get(self.search.cursor(rows.len()))? {
            Row::Process(process) => process_target(process.pid),
            Row::Other(target, _) => target.clone(),
        })
    }

    pub fn draw(&self, buffer: &mut Buffer, area: Rect) {
        let rows = self.rows();
        let count = rows.iter().filter(|row| matches!(row, Row::Process(_))).count();
        let note = format!("{count} of {} processes", self.processes.as_ref().map_or(0, Vec::len));
        let mut inner = widgets::pane(buffer, area, "Pick a target", &note, true);
        if let Some(why) = &self.why {
            let used = widgets::paragraph(buffer, inner, &format::sentence(why), theme::CAUTION);
            inner = widgets::below(inner, used + 1);
        }
        self.search.draw(buffer, inner, true, "type a name, a pid, -C 0-3 or -G CGROUP");
        let heading = format!(
            "{:>8}  {:10}{:>6}{:>9}  {:17}COMMAND",
            "PID", "USER", "CPU", "THREADS", "NAME"
        );
        widgets::line(buffer, inner, 2, faint(heading));
        let list = widgets::below(inner, 3);
        if rows.is_empty() && self.processes.is_some() {
            widgets::line(buffer, list, 0, faint(" Nothing matches."));
        }
        let cursor = self.search.cursor(rows.len());
        for (y, at) in (0..).zip(widgets::window(cursor, rows.len(), list.height)) {
            let style = |usual| if at == cursor { theme::SELECTED } else { usual };
            let spans = match &rows[at] {
                Row::Other(_, words) => vec![Span::styled(
                    format!("{:37}{}", "", text::printable(words)),
                    style(theme::STRONG),
                )],
                Row::Process(one) => {
                    let plain = style(if one.allowed { theme::PLAIN } else { theme::FAINT });
                    let busy = if one.cpu_share >= 0.005 { theme::GOOD } else { theme::FAINT };
                    vec![
                        Span::styled(
                            format!("{:>8}  {}", one.pid, widgets::fit(&one.user, 10)),
                            plain,
                        ),
                        right(&format!("~{:.0}%", one.cpu_share * 100.0), 6, busy),
                        Span::styled(
                            format!("{:>9}  {} ", one.threads, widgets::fit(&one.name, 16)),
                            plain,
                        ),
                        faint(widgets::fit(
                            &one.command,
                            usize::from(list.width).saturating_sub(54),
                        )),
                    ]
                }
            };
            widgets::line(buffer, list, y, spans);
            if at == cursor {
                widgets::point_at(buffer, list, y, true);
            }
        }
    }
}

fn process_target(pid: u32) -> Target {
    Target::Processes { pids: vec![pid], children: true }
}
