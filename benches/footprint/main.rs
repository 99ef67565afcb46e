//! What pmcwatch itself costs, beside `perf stat`, htop and a bare read loop.

mod many_cpus;
mod measure;
mod programs;
mod rows;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;
use clap::builder::{PossibleValue, PossibleValuesParser};
use pmcwatch::report::table::{Align, Table};

use programs::{Programs, Tool};
use rows::{Bound, ROWS, Row};

/// Needs perf, htop, cc, and the right to count whole CPUs.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench footprint --")]
struct Options {
    /// The rows to measure [default: all]
    #[arg(value_parser = row_names())]
    rows: Vec<String>,
    /// How many times the tools take turns
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// The pmcwatch to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_pmcwatch"))]
    binary: PathBuf,
    /// cargo bench passes this, and cargo test does not.
    #[arg(long, hide = true)]
    bench: bool,
}

fn row_names() -> PossibleValuesParser {
    let rows = ROWS.iter().map(|row| (row.name, row.title));
    let all = rows.chain([(many_cpus::NAME, many_cpus::TITLE)]);
    all.map(|(name, title)| PossibleValue::new(name).help(title)).into()
}

/// Each tool's figure in each round.
type Figures = BTreeMap<Tool, Vec<f64>>;

fn main() -> Result<()> {
    let options = Options::parse();
    if !options.bench {
        return Ok(());
    }
    let is_chosen = |name: &str| options.rows.is_empty() || options.rows.contains(&name.into());
    let out = &mut io::stdout().lock();
    let rows: Vec<&Row> = ROWS.iter().filter(|row| is_chosen(row.name)).collect();
    if !rows.is_empty() {
        compare_tools(out, &rows, &options)?;
    }
    if is_chosen(many_cpus::NAME) {
        many_cpus::write(out)?;
    }
    Ok(())
}

fn compare_tools(out: &mut impl Write, rows: &[&Row], options: &Options) -> Result<()> {
    let programs = Programs::build(options.binary.clone())?;
    let mut results = Vec::new();
    for &row in rows {
        eprintln!("{}: {}", row.name, row.title);
        results.push((row, take_turns(row, &programs, options.rounds).context(row.name)?));
    }
    writeln!(out, "\nMedians of {} rounds. Ratios are taken within a round.\n", options.rounds)?;
    write_table(out, &results)?;
    Ok(write_growth(out, &results)?)
}

fn take_turns(row: &Row, programs: &Programs, rounds: u32) -> Result<Figures> {
    let target = programs.start_target(row.target)?;
    let _bystanders = programs::start_bystanders(row.bystanders)?;
    let mut figures = Figures::new();
    let mut tools = row.tools.to_vec();
    for _ in 0..rounds * row.repeats {
        for tool in &tools {
            let command = programs.command(*tool, row.job, &target);
            let figure = (row.measure)(command).with_context(|| format!("running {tool:?}"))?;
            figures.entry(*tool).or_default().push(figure);
        }
        // So that no tool always runs right after the same other one.
        tools.rotate_left(1);
    }
    Ok(figures)
}

/// The least, the median and the greatest.
fn spread(values: impl IntoIterator<Item = f64>) -> [f64; 3] {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    [values[0], values[values.len() / 2], values[values.len() - 1]]
}

fn median(values: &[f64]) -> f64 {
    spread(values.iter().copied())[1]
}

fn write_table(out: &mut impl Write, results: &[(&Row, Figures)]) -> io::Result<()> {
    use Align::{Left, Right};
    let mut table = Table::new(&[Left, Left, Right, Right, Left, Right, Right, Left, Right, Left]);
    let headings = "ROW,UNIT,PMCWATCH,RIVAL,,BARE,RATIO,RANGE,BARE RATIO,TARGET";
    table.row(headings.split(','));
    for (row, figures) in results {
        let rival = row.tools[1];
        let ratios = |tool| {
            let pairs = figures.get(&tool)?.iter().zip(&figures[&rival]);
            Some(spread(pairs.map(|(ours, theirs)| ours / theirs)))
        };
        let shown = |tool| figures.get(&tool).map(|values| format!("{:.2}", median(values)));
        let [low, ratio, high] = ratios(Tool::Pmcwatch).expect("every row measures pmcwatch");
        let verdict = |met: bool| if met { "met" } else { "MISSED" };
        table.row([
            row.name.into(),
            row.unit.into(),
            shown(Tool::Pmcwatch).unwrap_or_default(),
            shown(rival).unwrap_or_default(),
            format!("{rival:?}").to_lowercase(),
            shown(Tool::Bare).unwrap_or_default(),
            format!("{ratio:.3}×"),
            format!("{low:.3}-{high:.3}"),
            ratios(Tool::Bare).map(|[_, ratio, _]| format!("{ratio:.3}×")).unwrap_or_default(),
            match row.bound {
                Some(Bound::Ratio(most)) => format!("≤ {most}× {}", verdict(ratio <= most)),
                Some(Bound::Figure(most)) => {
                    format!("≤ {most} {}", verdict(median(&figures[&Tool::Pmcwatch]) <= most))
                }
                None => String::new(),
            },
        ]);
    }
    table.write(out)
}

/// Compares each row with the last one that differs only by having fewer threads.
fn write_growth(out: &mut impl Write, results: &[(&Row, Figures)]) -> io::Result<()> {
    for pair in results.windows(2) {
        let [(small, before), (large, after)] = pair else { continue };
        let Some(threads) = large.target.growth_from(small.target) else { continue };
        if (small.job, small.unit) == (large.job, large.unit) {
            let growth = |tool| median(&after[&tool]) / median(&before[&tool]);
            writeln!(
                out,
                "{} to {}: {threads}× the threads cost pmcwatch {:.1}× as much, and perf {:.1}×",
                small.name,
                large.name,
                growth(Tool::Pmcwatch),
                growth(Tool::Perf),
            )?;
        }
    }
    Ok(())
}
