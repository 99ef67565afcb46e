//! Where names come from, and what stands in when there is none.

use tempfile::TempDir;

use super::{STAT, has_warning, share, summary_after};
use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        a_library_that_is_loaded_later_is_named_and_demangled: [Counting, Compiler],
        stripped_code_has_its_address_and_not_its_neighbours_name: [Counting, Compiler],
        a_debug_file_is_used_only_if_it_belongs: [Counting, Compiler],
        a_replaced_program_keeps_its_own_names: [Counting, Compiler],
        a_program_that_is_overwritten_between_runs_has_each_runs_names: [Counting, Compiler],
        a_damaged_library_costs_only_its_own_names: [Counting, Compiler],
        a_container_has_its_own_files_debug_files_and_jit_map: [Root, Compiler],
        the_kernel_and_the_vdso_are_named: [Root, Compiler],
    ]
}

/// A folder in which `build NAME [FLAG...]` compiles code.c.
struct Workshop(TempDir);

impl Workshop {
    fn new(script: &str) -> Self {
        let workshop = Self(TempDir::new().unwrap());
        workshop.run(script).success();
        workshop
    }

    fn shell(&self, script: &str) -> std::process::Command {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/system/functions/code.c");
        let build =
            format!("build() {{ cc -O1 -fPIC -fno-stack-protector '{source}' -o \"$@\"; }}");
        let mut command = shell(&format!("set -e; {build}; {script}"));
        command.current_dir(&self.0);
        command
    }

    fn run(&self, script: &str) -> Output {
        self.shell(script).run()
    }

    fn profile(&self, command: &str) -> Frame {
        self.run(&format!("pmcwatch {STAT} -- {command}")).frame()
    }
}

#[track_caller]
fn assert_top(frame: &Frame, name: &str, object: &str) {
    let top = &frame["functions"][0];
    assert!(top["name"] == name && top["object"] == object, "not {name} in {object}: {frame:?}");
}

fn a_library_that_is_loaded_later_is_named_and_demangled() {
    let shop = Workshop::new("build code; build late.so -shared -DHOT=_ZN5shape4Grid4areaEii");
    assert_top(&shop.profile("./code plugin 100 ./late.so"), "shape::Grid::area", "late.so");
}

fn stripped_code_has_its_address_and_not_its_neighbours_name() {
    let shop = Workshop::new("build full -rdynamic; strip -o code full");
    let address = shop.run("nm full | grep ' hot_spot' | cut -d' ' -f1 | sed 's/^0*//'").stdout;
    let frame = shop.profile("./code own 100");
    assert_top(&frame, &format!("code+0x{}", address.trim()), "code");
    assert!(has_warning(&frame, "unnamed_code") && share(&frame, "neighbour") == 0.0);
}

fn a_debug_file_is_used_only_if_it_belongs() {
    for flag in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let shop = Workshop::new(&format!(
            "build code {flag}; build other {flag} -DHOT=cold_spot -O2; mkdir .debug
             objcopy --only-keep-debug code .debug/code.dbg; mkfifo code.dbg
             objcopy --strip-all --add-gnu-debuglink=.debug/code.dbg code"
        ));
        assert_top(&shop.profile("./code own 50"), "hot_spot", "code");
        shop.run("objcopy --only-keep-debug other .debug/code.dbg").success();
        let frame = shop.profile("./code own 50");
        assert_contains(frame["functions"][0]["name"].as_str().unwrap(), "code+0x");
    }
}

fn a_replaced_program_keeps_its_own_names() {
    let shop = Workshop::new("build code; build newer -DHOT=new_spot");
    let target = shop.shell("exec ./code own 0").start();
    target.line();
    shop.run("mv newer code").success();
    let frame = summary_after(pmcwatch(&format!("{STAT} -p {}", target.pid())), 0.1);
    assert_top(&frame, "hot_spot", "code");
}

/// The file keeps its path and its inode.
fn a_program_that_is_overwritten_between_runs_has_each_runs_names() {
    let shop = Workshop::new("build code; build newer -DHOT=new_spot");
    let frame = shop.profile("sh -c './code own 300; cp newer code; ./code own 100'");
    assert!((0.1..0.4).contains(&share(&frame, "new_spot")), "{frame:?}");
}

/// The loader needs no section headers, so the library runs with their offset overwritten.
fn a_damaged_library_costs_only_its_own_names() {
    let shop = Workshop::new(
        "build code; build bad.so -shared
         printf zzzz | dd of=bad.so bs=1 seek=42 conv=notrunc",
    );
    let frame = shop.profile("sh -c './code plugin 100 ./bad.so; ./code own 100'");
    assert_contains(&frame.warnings(), "bad.so has no name: the file is damaged");
    assert!((0.3..0.6).contains(&share(&frame, "hot_spot")), "{frame:?}");
}

fn a_container_has_its_own_files_debug_files_and_jit_map() {
    let shop = Workshop::new(
        "mkdir -p root/tmp root/usr/lib/debug/.build-id/ab; build root/code -static -Wl,--build-id=0xabcdef01 2>/dev/null
         objcopy --only-keep-debug root/code root/usr/lib/debug/.build-id/ab/cdef01.debug
         strip root/code",
    );
    for (arguments, name, object) in [
        ("own 0", "hot_spot", "code"),
        ("jit 0", "[jit]", "[jit]"),
        ("jit 0 'JS:*fib app.js'", "JS:*fib app.js", "[jit]"),
    ] {
        let enter = "exec unshare --pid --fork --kill-child --root=root /code";
        let target = shop.shell(&format!("{enter} {arguments}")).start();
        target.line();
        let frame = summary_after(pmcwatch(&format!("{STAT} -p {}", target.pid())), 0.1);
        assert_top(&frame, name, object);
    }
}

fn the_kernel_and_the_vdso_are_named() {
    let shop = Workshop::new("build code");
    let frame = shop.profile("./code kernel 200");
    let top = &frame["functions"][0];
    assert_eq!(top["object"], "[kernel]");
    let listed = format!(" {}\n", top["name"].as_str().unwrap());
    assert!(std::fs::read_to_string("/proc/kallsyms").unwrap().contains(&listed), "{frame:?}");

    let rows = shop.profile("./code vdso 200").rows("functions");
    let in_vdso = rows.iter().find(|row| row["object"] == "[vdso]").unwrap();
    // Only x86 exports the function that does the work.
    if cfg!(target_arch = "x86_64") {
        assert_contains(in_vdso["name"].as_str().unwrap(), "time");
    }
}
