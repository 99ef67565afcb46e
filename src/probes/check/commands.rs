//! Times the commands of `--time`.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::costs::Samples;
use super::run::{Cost, CostKind, Timing};
use crate::kernel::known_work::calibration_loop;
use crate::kernel::process::restore_descriptor_limit;
use crate::kernel::trial::on_cpus;
use crate::probes::subjects::usable_cpus;

const MOST_RUNS: usize = 5;
/// No further run starts after this long, so a command that has become very slow runs only once.
const BUDGET: Duration = Duration::from_secs(2);
/// Several of the scheduler's slices, so that competitors get their share.
const CALIBRATION: Duration = Duration::from_millis(25);
const CALIBRATED_CPUS: usize = 8;

pub fn time(command: &str) -> Cost {
    Cost::new(CostKind::Command, command, "", timing(command))
}

fn timing(text: &str) -> Result<Timing, String> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", "--", text]);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    restore_descriptor_limit(&mut command);
    let (mut samples, mut spent) = (Samples::default(), Duration::ZERO);
    for _ in 0..MOST_RUNS {
        let start = Instant::now();
        let status = command.status().map_err(|error| format!("did not start: {error}"))?;
        let took = start.elapsed();
        if !status.success() {
            return Err(format!("did not succeed ({status}): run it by hand to see why"));
        }
        samples.add(took.as_nanos() as f64, contended_calibration_ns());
        spent += took;
        if spent >= BUDGET {
            break;
        }
    }
    samples.timing()
}

/// The calibration loop's wall time, with the waits for a CPU that a command has too. A command can
/// use every CPU, so they are all loaded at once and the slowest counts.
fn contended_calibration_ns() -> f64 {
    let mean_ns = || {
        let (start, mut loops) = (Instant::now(), 0.0);
        while loops == 0.0 || start.elapsed() < CALIBRATION {
            calibration_loop();
            loops += 1.0;
        }
        start.elapsed().as_nanos() as f64 / loops
    };
    let cpus = usable_cpus(None).unwrap_or_default();
    let slowest = std::thread::scope(|scope| {
        let start =
            |cpu| std::thread::Builder::new().spawn_scoped(scope, move || on_cpus(&[cpu], mean_ns));
        let threads: Vec<_> = cpus.iter().copied().take(CALIBRATED_CPUS).flat_map(start).collect();
        threads.into_iter().filter_map(|thread| thread.join().ok()?).reduce(f64::max)
    });
    slowest.unwrap_or_else(mean_ns)
}
