//! The plan for people: the shares, then each layout's groups and rotation.

use std::io::{self, Write};

use super::{Core, Group, Layout, Report, Shares};
use crate::report::table::Align::{Left, Right};
use crate::report::table::Table;
use crate::text::{plural, printable, share};

const WIDTH: usize = 100;

impl Report {
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        for core in &self.pmus {
            core.write(out, self.machine.is_some())?;
        }
        let on_a_core = |index: usize| self.pmus.iter().any(|core| core.indices.contains(&index));
        let mut others = Table::new(&[Left]).indented(2);
        let elsewhere = self.events.iter().enumerate().filter(|(index, _)| !on_a_core(*index));
        let elsewhere: Vec<&Shares> = elsewhere.map(|(_, shares)| shares).collect();
        for shares in &elsewhere {
            let words = match &shares.reason {
                Some(reason) => &reason.text,
                None => "100%: it needs no hardware counter",
            };
            others.row_with_tail([&shares.event], words);
        }
        if !elsewhere.is_empty() {
            writeln!(out, "Not on the cores' counters")?;
            others.write(out)?;
        }
        if self.pmus.iter().any(|core| !core.planned.groups.is_empty()) {
            let gap = if elsewhere.is_empty() { "" } else { "\n" };
            writeln!(out, "{gap}The planned layout for perf")?;
            let quoted = printable(&self.perf_events).replace('\'', r"'\''");
            writeln!(out, "  perf stat -e '{quoted}'")?;
        }
        Ok(())
    }
}

fn paragraph(out: &mut impl Write, text: &str) -> io::Result<()> {
    let options =
        textwrap::Options::new(WIDTH).word_splitter(textwrap::WordSplitter::NoHyphenation);
    writeln!(out, "{}", textwrap::fill(&printable(text), options))
}

impl Core {
    fn write(&self, out: &mut impl Write, described: bool) -> io::Result<()> {
        let name = if self.name == self.pmu {
            self.pmu.clone()
        } else {
            format!("{} ({})", self.name, self.pmu)
        };
        let counters = plural(self.general_counters as usize, "general counter");
        let basis = if described { "as described" } else { "found by trial" };
        let free = if self.free_counters < self.general_counters {
            format!(", of which {} free", self.free_counters)
        } else {
            String::new()
        };
        paragraph(out, &format!("{name}: {counters} {basis}{free}"))?;
        paragraph(out, &self.contention)?;
        for note in &self.notes {
            paragraph(out, &format!("Note: {note}"))?;
        }
        writeln!(out, "\nShare of time counted")?;
        self.write_shares(out)?;
        if !self.planned.groups.is_empty() {
            writeln!(out)?;
            paragraph(out, &self.verdict())?;
            self.as_given.write(out, "As given", self.rotation_ms)?;
            self.planned.write(out, "Planned", self.rotation_ms)?;
        }
        writeln!(out)
    }

    fn write_shares(&self, out: &mut impl Write) -> io::Result<()> {
        let mut table = Table::new(&[Left, Right, Right, Right]).indented(2);
        table.row(["EVENT", "AS GIVEN", "PLANNED", "ALL EXCLUSIVE"]);
        for shares in &self.events {
            let cells = shares.all().into_iter().flatten().map(share);
            let reason = shares.reason.as_ref().map_or("", |reason| &reason.text);
            table.row_with_tail([shares.event.clone()].into_iter().chain(cells), reason);
        }
        table.write(out)
    }

    /// What the plan gains, or why it gains nothing.
    fn verdict(&self) -> String {
        let [given, planned] = [0, 1].map(|layout| {
            let mut shares: Vec<f64> =
                self.events.iter().filter_map(|shares| shares.all()[layout]).collect();
            shares.sort_by(f64::total_cmp);
            shares
        });
        let (before, after) = (share(given[0]), share(planned[0]));
        let mut verdict = match planned[0] - given[0] {
            gain if gain > 0.0 => {
                format!("The plan lifts the worst share from {before} to {after}")
            }
            gain if gain < 0.0 && self.joins_ratios => format!(
                "The worst share falls from {before} to {after}, so that the inputs of ratios \
                 count at the same moments"
            ),
            gain if gain < 0.0 => format!(
                "The worst share falls from {before} to {after}, so that no group is left \
                 without counters"
            ),
            _ if given[0] == 1.0 => "Everything is counted all the time".into(),
            _ if planned > given => {
                format!("The plan keeps the worst share at {after} and lifts others")
            }
            _ => format!("The plan finds no way to lift the worst share, {after}"),
        };
        if self.joins_ratios && planned[0] >= given[0] && given[0] < 1.0 {
            verdict += ", and brings the inputs of ratios together";
        }
        verdict + "."
    }
}

impl Layout {
    fn write(&self, out: &mut impl Write, title: &str, rotation_ms: u64) -> io::Result<()> {
        let turns = self.steps.iter().any(|step| step.blocked.is_some());
        let rhythm = if turns {
            format!("{} of {rotation_ms} ms, over and over", plural(self.steps.len(), "step"))
        } else {
            "no rotation".into()
        };
        writeln!(out, "\n{title}: {rhythm}")?;
        let mut groups = Table::new(&[Left, Right, Left]).indented(2);
        for group in &self.groups {
            let cells = [&group.label, &share(group.share), group.manner()];
            groups.row_with_tail(cells, &group.events.join(", "));
        }
        groups.write(out)?;
        if turns {
            let mut steps = Table::new(&[Right, Left]).indented(2);
            steps.row_with_tail(["STEP", "COUNTING"], "THE QUEUE STOPS AT");
            for (number, step) in (1..).zip(&self.steps) {
                let stop = step.blocked.iter().zip(&step.reason);
                let stop: String = stop.map(|(group, why)| format!("{group}: {why}")).collect();
                let counting =
                    if step.counting.is_empty() { "nothing" } else { &step.counting.join(" ") };
                steps.row_with_tail([&number.to_string(), counting], &stop);
            }
            writeln!(out)?;
            steps.write(out)?;
        }
        Ok(())
    }
}

impl Group {
    fn manner(&self) -> &'static str {
        match (self.pinned, self.exclusive) {
            (true, true) => "pinned, exclusive",
            (true, false) => "pinned",
            (false, true) => "exclusive",
            (false, false) => "",
        }
    }
}
