use std::process::ExitCode;

fn main() -> ExitCode {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    pmcwatch::kernel::static_libc::load_no_modules();
    pmcwatch::cli::main()
}
