//! The topdown tree as people read it, and the advice on its bottleneck.

use std::io::{self, Write};

use super::tables::INDENT;
use crate::analysis::diagnosis::Diagnosis;
use crate::analysis::frame::Frame;
use crate::analysis::topdown::nodes::{Node, NodeUnit};
use crate::analysis::topdown::{Breakdown, Method};
use crate::format;
use crate::report::table::Align::{Left, Right};
use crate::report::table::Table;
use crate::text::{self, printable};

const GO_DEEPER: &str = "`--drill` follows the bottleneck down the tree, in one run.";

/// `now_ns` is the end of the time that `breakdown` covers.
pub(super) fn write_tree(
    out: &mut Vec<u8>,
    method: &Method,
    breakdown: &Breakdown,
    now_ns: u64,
) -> io::Result<()> {
    let mut table = Table::new(&[Left, Right]).indented(INDENT);
    let mut has_other_units = false;
    for node in &method.tree {
        let stale = method.stale(node, breakdown);
        let Some(figure) = breakdown.figure(&node.name).or(stale.map(|seen| seen.figure)) else {
            continue;
        };
        let mut remarks = Vec::new();
        if node.unit != NodeUnit::Slots {
            has_other_units = true;
            remarks.push(node.unit.words().to_string());
        }
        if let Some(seen) = stale {
            remarks.push(format!("{} ago", format::span(now_ns.saturating_sub(seen.time_ns))));
        } else if let Some(coverage) = breakdown.coverage(&node.name) {
            remarks.push(format!("in {} of the time", text::share(coverage)));
        }
        let mark = match &breakdown.bottleneck {
            _ if breakdown.problem.is_some() => "invalid",
            Some(worst) if worst.name == node.name => "<- bottleneck",
            _ => "",
        };
        let title = format!("{}{}", "  ".repeat(node.level() - 1), node.title);
        let tail = format!("{}  {mark}", remarks.join(", "));
        table.row_with_tail([title, format::node_value(node, figure)], tail.trim());
    }
    table.write(out)?;
    if has_other_units {
        writeln!(out, "  figures in other units than slots do not add up to their parent")?;
    }
    if method.lacks_level_2 {
        writeln!(out, "  this core has no level 2")?;
    }
    Ok(())
}

/// Follows the line of the diagnosis, which already says what to try if it names the bottleneck.
pub(super) fn write_advice(out: &mut Vec<u8>, frame: &Frame) -> io::Result<()> {
    let Some(core) = frame.figures.main_core(&frame.setup) else { return Ok(()) };
    let (Some(method), Some(breakdown)) =
        (&frame.setup.cores[core].topdown, &frame.figures.cores[core].topdown)
    else {
        return Ok(());
    };
    let Some(node) = &breakdown.bottleneck else { return Ok(()) };
    let is_diagnosis = matches!(frame.diagnosis(), Some(Diagnosis::Bottleneck(_)));
    let lines = [
        ("Bottleneck", &*describe_path(method, breakdown, node)),
        ("It means", &node.meaning),
        ("Try", if is_diagnosis { "" } else { &node.advice }),
        ("Measure next", &node.next),
        ("Go deeper", if method.steps.is_none() { GO_DEEPER } else { "" }),
    ];
    for (label, words) in lines.into_iter().filter(|(_, words)| !words.is_empty()) {
        writeln!(out, "  {label:<12}  {}", printable(words))?;
    }
    Ok(())
}

fn describe_path(method: &Method, breakdown: &Breakdown, node: &Node) -> String {
    let steps = node.path().filter_map(|name| method.node(name));
    let mut words = steps.map(|step| step.title.as_str()).collect::<Vec<_>>().join(" > ");
    if let Some(figure) = breakdown.figure(&node.name) {
        words += &format!(": {} {}", format::node_value(node, figure), node.unit.words());
    }
    if let Some(second) = method.close_second(breakdown) {
        words += &format!(". {} is a close second", second.title);
    }
    words + "."
}
