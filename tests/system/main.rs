//! Tests that run the binary, or need perf_event, root, a C compiler or the lab.
//! A test whose needs this machine does not meet is listed as ignored, with the reason.

#[macro_use]
mod support;

mod check;
mod compare;
mod cost;
mod counting;
mod drill;
mod drivers;
mod events;
mod export;
mod failed_writes;
mod families;
mod faults;
mod functions;
mod hardware;
mod install;
mod lost_counts;
mod machine;
mod multiplex;
mod output;
mod perf;
mod permissions;
mod process_scan;
mod processes;
mod recording;
mod recovery;
mod terminal;
mod threads;
mod time_split;

fn main() -> std::process::ExitCode {
    let tests = [
        check::tests(),
        compare::tests(),
        cost::tests(),
        counting::tests(),
        drill::tests(),
        drivers::tests(),
        events::tests(),
        export::tests(),
        failed_writes::tests(),
        families::tests(),
        faults::tests(),
        functions::tests(),
        hardware::tests(),
        install::tests(),
        lost_counts::tests(),
        machine::tests(),
        multiplex::tests(),
        output::tests(),
        perf::tests(),
        permissions::tests(),
        process_scan::tests(),
        processes::tests(),
        recording::tests(),
        recovery::tests(),
        terminal::tests(),
        threads::tests(),
        time_split::tests(),
    ];
    let arguments = libtest_mimic::Arguments::from_args();
    libtest_mimic::run(&arguments, tests.into_iter().flatten().collect()).exit_code()
}
