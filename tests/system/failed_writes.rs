//! Output that cannot be written. The truth is a file that the job leaves when it finishes.

use std::fs;

use nix::sys::signal::Signal;
use tempfile::TempDir;

use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        a_full_disk_is_reported_at_once_and_the_job_finishes: [Counting],
        a_file_size_limit_is_reported_at_once_and_the_job_finishes: [Counting],
        a_closed_pipe_is_quiet_and_the_job_gives_the_exit_code: [Counting],
        a_recording_goes_on_when_its_printing_fails: [Counting],
        a_stalled_reader_holds_up_neither_the_job_nor_a_signal: [Counting],
        a_failed_last_write_is_an_error: [Counting],
        without_a_job_a_full_disk_ends_the_run: [Counting, Compiler],
        without_a_job_a_closed_pipe_ends_the_run_quietly: [Counting, Compiler],
    ]
}

/// Waits for the file `go`, and then lasts for many more intervals.
const JOB: &str = "sh -c 'until [ -e go ]; do sleep 0.02; done; sleep 0.3; >finished; exit 7'";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn start(&self, script: &str) -> Running {
        shell(script).current_dir(&self.0).start()
    }

    fn has(&self, name: &str) -> bool {
        self.0.path().join(name).exists()
    }

    fn let_the_job_go(&self) {
        fs::write(self.0.path().join("go"), "").unwrap();
    }
}

/// The job goes on only once the failure has been reported.
fn outlives_a_failure(script: &str, cause: &str) {
    let folder = Folder::new();
    let run = folder.start(&format!("{script} -e faults -I 10 -- {JOB} 2>&1"));
    let report = run.line();
    assert_contains(&report, cause);
    assert_contains(&report, "does not stop the command");
    folder.let_the_job_go();
    assert_eq!(run.finish().exits(1).stdout, "", "it is reported once");
    assert!(folder.has("finished"));
}

fn a_full_disk_is_reported_at_once_and_the_job_finishes() {
    outlives_a_failure("pmcwatch stat -o /dev/full", "No space left");
    outlives_a_failure("pmcwatch record -o /dev/full --force", "No space left");
}

fn a_file_size_limit_is_reported_at_once_and_the_job_finishes() {
    outlives_a_failure("ulimit -f 1; pmcwatch stat -o counts", "File too large");
    outlives_a_failure("ulimit -f 1; pmcwatch record -o run", "File too large");
}

fn a_closed_pipe_is_quiet_and_the_job_gives_the_exit_code() {
    let folder = Folder::new();
    let stat = format!("pmcwatch stat -e faults -I 10 -- {JOB} 2>&1; echo $? >&2");
    let output = folder.start(&format!("{{ {stat}; }} | {{ head -1; exec <&-; >go; }}")).finish();
    assert_eq!(output.stderr, "7\n");
    assert!(folder.has("finished"));
}

fn a_recording_goes_on_when_its_printing_fails() {
    let folder = Folder::new();
    folder.let_the_job_go();
    let record = format!("pmcwatch record -o run --frames -e faults -I 10 -- {JOB} 2>/dev/full");
    folder.start(&record).finish().exits(1);
    assert!(folder.has("finished"));
    let replayed = folder.start("pmcwatch replay run --frames").finish();
    assert_eq!(replayed.stderr, "");
    assert!(replayed.frames().last().unwrap().time() > 0.3);
}

fn a_stalled_reader_holds_up_neither_the_job_nor_a_signal() {
    let folder = Folder::new();
    // The pipe is held open and never read. `dd` fills it, and stops when it is full.
    let fill = "mkfifo pipe; exec 3<>pipe; dd if=/dev/zero of=pipe oflag=nonblock bs=1 2>/dev/null";
    let job = "trap '>told; exit' TERM; sleep 0.3; >worked; while :; do sleep 0.02; done";
    let stat = format!("pmcwatch stat -o pipe -e faults -I 10 -- sh -c \"{job}\"");
    let run = folder.start(&format!("{fill}; exec {stat}"));
    wait_until("the job has worked", || folder.has("worked"));
    wait_until("a signal reaches the job, and ends pmcwatch", || {
        run.signal(Signal::SIGTERM);
        let status = fs::read_to_string(format!("/proc/{}/status", run.pid())).unwrap();
        folder.has("told") && status.contains("zombie")
    });
    run.finish().exits(-(Signal::SIGTERM as i32));
}

fn a_failed_last_write_is_an_error() {
    let output = pmcwatch("stat -e faults -o /dev/full -- true").run();
    assert_contains(&output.exits(1).stderr, "/dev/full: No space left");
}

fn without_a_job_a_full_disk_ends_the_run() {
    let workload = Workload::start("steady");
    let output =
        pmcwatch(&format!("stat -o /dev/full -I 10 -e faults -p {}", workload.pid())).run();
    assert_eq!(output.exits(1).stderr.matches("No space left").count(), 1, "{output:?}");
}

fn without_a_job_a_closed_pipe_ends_the_run_quietly() {
    let workload = Workload::start("steady");
    let stat = format!("pmcwatch stat --frames -I 10 -e faults -p {}", workload.pid());
    let output = shell(&format!("{{ {stat}; echo $? >&2; }} | head -1")).run();
    assert_eq!((output.stdout.lines().count(), output.stderr.as_str()), (1, "0\n"));
}
