//! Choosing a target from a searchable list.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use crate::analysis::setup::Target;
use crate::events::pmu::parse_ranges;
use crate::kernel::sysfs::MAX_CPU;
use crate::sampler::OrderId;
use crate::tui::editing::Edit;
use crate::tui::keys::{Action, Tab};
use crate::tui::listing::ProcessEntry;
use crate::tui::order::{Order, Outbox, Reply};
use crate::tui::search::Search;
use crate::tui::spans::{faint, right};
use crate::tui::state::State;
use crate::tui::view::View;
use crate::tui::{theme, widgets};
use crate::{format, text};

#[derive(Debug)]
pub struct Picker {
    search: Search,
    /// Why the whole system is not on offer.
    why: Option<String>,
    order: Option<OrderId>,
    processes: Option<Vec<ProcessEntry>>,
}

enum Row<'a> {
    Process(&'a ProcessEntry),
    Other(Target, String),
}

impl Picker {
    pub fn new(why: Option<String>) -> Self {
        Self { search: Search::default(), why, order: None, processes: None }
    }

    fn rows(&self) -> Vec<Row<'_>> {
        let (typed, matches) = (self.search.text(), self.search.matcher());
        let pid = typed.parse::<u32>().ok();
        let mut found: Vec<&ProcessEntry> = (self.processes.iter().flatten())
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
            _ if self.processes.is_none() => pid
                .filter(|pid| *pid > 0)
                .map(|pid| Row::Other(process_target(pid), format!("Process {pid}"))),
            _ => None,
        };
        other.into_iter().chain(found.into_iter().map(Row::Process)).collect()
    }
}

impl View for Picker {
    fn tab(&self) -> Tab {
        Tab::PICKER
    }

    fn search(&mut self) -> Option<&mut Search> {
        Some(&mut self.search)
    }

    fn opened(&mut self, _: &State, outbox: &mut Outbox) {
        self.order = Some(outbox.order(Order::ListProcesses));
    }

    fn receive(&mut self, id: OrderId, reply: &Reply, _: &mut Outbox) {
        if let Reply::Processes(processes) = reply
            && self.order == Some(id)
        {
            self.processes = Some(processes.clone());
        }
    }

    fn act(&mut self, action: Action, _: &State, _: &mut Outbox) -> Option<Edit> {
        let rows = self.rows();
        match (action, rows.get(self.search.cursor(rows.len()))?) {
            (Action::Accept, Row::Process(one)) => Some(Edit::open(process_target(one.pid))),
            (Action::Accept, Row::Other(target, _)) => Some(Edit::open(target.clone())),
            (Action::Move(motion), _) => {
                self.search.go(motion, rows.len());
                None
            }
            _ => None,
        }
    }

    fn draw(&self, buffer: &mut Buffer, area: Rect, _: &State) {
        let rows = self.rows();
        let count = rows.iter().filter(|row| matches!(row, Row::Process(_))).count();
        let note = format!("{count} of {} processes", self.processes.as_ref().map_or(0, Vec::len));
        let mut inner = widgets::pane(buffer, area, Tab::PICKER.name, &note, true);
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
