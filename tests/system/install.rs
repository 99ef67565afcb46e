//! What a package installs beside the binary: completions and the manual page.

use crate::support::*;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    tests![
        the_manual_names_every_command_and_option: [],
        bash_completes_commands_and_options: [],
        a_closed_pipe_ends_them_quietly: [],
    ]
}

fn help(command: &str) -> String {
    pmcwatch(&format!("{command} -h")).run().success().stdout.clone()
}

fn the_manual_names_every_command_and_option() {
    let manual = pmcwatch("man").run().success().stdout.replace(r"\-", "-");
    let mut parts = manual.split("\n.SS pmcwatch ");
    let mut sections = vec![("", parts.next().unwrap())];
    sections.extend(parts.map(|part| (part.split_whitespace().next().unwrap(), part)));

    let overview = help("");
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let listed = listed.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    let listed = listed.filter_map(|line| line.split_whitespace().next());
    let described: Vec<&str> = sections[1..].iter().map(|(command, _)| *command).collect();
    assert_eq!(described, listed.filter(|command| *command != "help").collect::<Vec<_>>());

    for (command, section) in sections {
        let help = help(command);
        let lines = help.lines().filter(|line| line.trim_start().starts_with('-'));
        let options = lines.filter_map(|line| line.split(' ').find(|word| word.starts_with("--")));
        // Dots follow a flag that may be repeated, and brackets hold an optional value.
        let options = options.filter_map(|option| option.split(['.', '[']).next());
        for option in options.filter(|option| *option != "--help") {
            assert_contains(section, &format!(r"\fB{option}\fR"));
        }
    }
}

fn bash_completes_commands_and_options() {
    let complete = |words: &str| {
        let script = format!(
            r#"source <(pmcwatch completions bash)
               COMP_WORDS=({words}) COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
               _pmcwatch pmcwatch "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
               echo "${{COMPREPLY[*]}}""#
        );
        shell(r#"bash -c "$0""#).arg(script).run().success().stdout.clone()
    };
    assert_eq!(complete("pmcwatch ove"), "overhead\n");
    assert_eq!(complete("pmcwatch stat --per-t"), "--per-thread\n");
}

fn a_closed_pipe_ends_them_quietly() {
    for words in ["man", "completions zsh"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = pmcwatch(words).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}
