//! A command as the user typed it, in one word.

use std::env;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use nix::unistd::{AccessFlags, access};

const SHELL: &str = "/bin/sh";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Program {
    pub text: String,
    /// Found once, so that no run is timed with a search of PATH.
    path: PathBuf,
    words: Vec<String>,
}

impl Program {
    pub fn in_shell(text: &str) -> Self {
        let words = ["sh", "-c", "--", text].map(String::from).into();
        Self { text: text.into(), path: SHELL.into(), words }
    }

    /// None if it needs a shell. A word that is no program may be one of the shell's own.
    pub fn direct(text: &str) -> Option<Self> {
        if has_shell_syntax(text) {
            return None;
        }
        let words = shell_words::split(text).ok()?;
        Some(Self { text: text.into(), path: find(words.first()?)?, words })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.arg0(&self.words[0]).args(&self.words[1..]);
        command
    }
}

/// Anything that a shell would do more with than split and unquote.
fn has_shell_syntax(text: &str) -> bool {
    let mut quote = None;
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(open), _) if character == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => _ = characters.next(),
            (_, '$' | '`') => return true,
            (None, '\'' | '"') => quote = Some(character),
            (None, _) if "|&;<>()*?[{~#\n".contains(character) => return true,
            _ => {}
        }
    }
    false
}

fn find(name: &str) -> Option<PathBuf> {
    let runs = |path: &PathBuf| path.is_file() && access(path, AccessFlags::X_OK).is_ok();
    if name.contains('/') {
        return Some(PathBuf::from(name)).filter(runs);
    }
    // An empty entry is the working directory, and without a slash the name would be searched for.
    let directories = env::var_os("PATH")?;
    env::split_paths(&directories)
        .map(|folder| PathBuf::from(".").join(folder).join(name))
        .find(runs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_needs_a_shell_gets_one() {
        for text in ["ls | wc", "ls *.rs", "ls \"$HOME\"", "A=1 ls", "exit 1", "ls 'open", "ls ~"] {
            assert_eq!(Program::direct(text), None, "{text}");
        }
        let program = Program::direct(r#" ls --a=b 'f(1); $x' "it's" a\ b\*  "#).unwrap();
        assert_eq!(program.words, ["ls", "--a=b", "f(1); $x", "it's", "a b*"]);
    }

    #[test]
    fn a_command_without_a_shell_gets_the_words_that_a_shell_would_give() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["a", " ", " ", "'", "\"", "\\", "$", "*", "=", "é", "#", "\t", "!", "]"];
        let mut compared = 0;
        while compared < 40 {
            let tail: String = (0..6).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let text = format!("printf '<%s>' {tail}");
            let Some(direct) = Program::direct(&text) else { continue };
            let printed = |program: Program| program.command().output().unwrap().stdout;
            assert_eq!(printed(direct), printed(Program::in_shell(&text)), "{text}");
            compared += 1;
        }
    }
}
