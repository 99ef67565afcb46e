//! What one interval costs the monitor, for invented machines of 8 and 256 CPUs.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/screen/script.rs"]
mod script;

use std::sync::Arc;
use std::time::Duration;

use nix::time::{ClockId, clock_gettime};
use pmcwatch::analysis::statistics::median;
use pmcwatch::sampler::Update;
use pmcwatch::tui::app::App;
use pmcwatch::tui::keys::Tab;
use pmcwatch::tui::state::{Feed, Live, State};
use pmcwatch::tui::theme::Look;
use pmcwatch::tui::views;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

/// Enough to fill the history, so that each new interval evicts an old one.
const WARM_UP: u64 = 1000;
const MEASURED: u64 = 500;

/// This thread's CPU time for `work`, in µs. Other load on the machine adds little to it.
fn cpu_us(work: impl FnOnce()) -> f64 {
    let now = || Duration::from(clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).unwrap());
    let start = now();
    work();
    (now() - start).as_secs_f64() * 1e6
}

/// The median µs to take in one snapshot, and to draw one picture.
fn measure(cpus: u32, processes: u32, tab: Tab) -> (f64, f64) {
    let setup = Arc::new(script::system(cpus));
    let state = State::new(Feed::Live(Live::default()), Look::default());
    let mut app = App::new(state, views::all());
    app.receive(Update::Attached(setup.clone()));
    app.show(tab);
    assert_eq!(app.view().tab(), tab);
    let mut buffer = Buffer::empty(Rect::new(0, 0, 120, 36));
    let (mut taking, mut drawing) = (Vec::new(), Vec::new());
    for nth in 1..=WARM_UP + MEASURED {
        let mut snapshot = script::sample(&setup, nth);
        script::spread(&setup, &mut snapshot);
        let process = |pid| {
            let cgroup = format!("/system.slice/{}.service", pid % 20);
            script::process(pid, "worker", "root", &cgroup, 10)
        };
        if processes > 0 {
            snapshot.per_process =
                script::processes(&setup, (1..=processes).map(process).collect());
        }
        let took = cpu_us(|| app.receive(Update::Snapshot(setup.clone(), snapshot.into())));
        if nth > WARM_UP {
            buffer.reset();
            taking.push(took);
            drawing.push(cpu_us(|| app.draw(&mut buffer)));
        }
    }
    (median(&taking).unwrap(), median(&drawing).unwrap())
}

fn main() {
    println!(
        "{:10}{:>6}{:>7}{:>12}{:>12}{:>12}",
        "VIEW", "CPUS", "PROCS", "TAKE IN", "DRAW", "IN ALL"
    );
    for (cpus, processes, tab) in [
        (8, 0, Tab::OVERVIEW),
        (8, 100, Tab::OVERVIEW),
        (8, 100, Tab::PROCESSES),
        (256, 0, Tab::OVERVIEW),
        (256, 0, Tab::CPUS),
    ] {
        let (taking, drawing) = measure(cpus, processes, tab);
        let (name, both) = (tab.name, taking + drawing);
        print!("{name:10}{cpus:>6}{processes:>7}");
        println!("{taking:>9.0} µs{drawing:>9.0} µs{both:>9.0} µs");
    }
}
