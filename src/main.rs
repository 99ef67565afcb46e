use std::process::ExitCode;

fn main() -> ExitCode {
    pmcwatch::cli::main()
}
