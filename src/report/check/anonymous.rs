//! Takes host and user names out of the text that can hold them.

use std::env;

use nix::unistd::{User, gethostname, getuid};

use crate::kernel::environment::boot::{self, Parameter};

#[derive(Debug, Clone, Default)]
pub struct Names {
    pub hosts: Vec<String>,
    pub users: Vec<String>,
}

impl Names {
    /// This host, with and without its domain, and this user, before and after sudo.
    pub fn here() -> Self {
        let host = gethostname().unwrap_or_default().to_string_lossy().into_owned();
        let short = host.split('.').next().unwrap_or_default().into();
        let account = User::from_uid(getuid()).ok().flatten().map(|user| user.name);
        let logins = ["USER", "LOGNAME", "SUDO_USER", "DOAS_USER"].map(|name| env::var(name).ok());
        Self {
            hosts: vec![host, short],
            users: logins.into_iter().flatten().chain(account).collect(),
        }
    }

    /// Also hides the names that only their place gives away, as in `/home/NAME` and `NAME@HOST`.
    pub(super) fn hide(&self, text: &str) -> String {
        let is_name = |c: char| c.is_alphanumeric() || "._-@".contains(c);
        let mut hidden = String::new();
        for piece in text.split_inclusive(|c| !is_name(c)) {
            let (word, end) = piece.split_at(piece.trim_end_matches(|c| !is_name(c)).len());
            let is_home = hidden.ends_with("/home/") || hidden.ends_with('~');
            hidden += match word {
                "" => "",
                _ if word.contains('@') => "USER@HOST",
                _ if is_home => "USER",
                _ => word,
            };
            hidden += end;
        }
        let hosts = self.hosts.iter().map(|name| (name, "HOST"));
        let mut names: Vec<_> = hosts.chain(self.users.iter().map(|name| (name, "USER"))).collect();
        names.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        names.into_iter().fold(hidden, |text, (name, stand_in)| replace_word(&text, name, stand_in))
    }

    /// Disks, images and addresses are often named after their host, and a baseline may come from
    /// another. So a value stays only if it is a small number or is known to name nobody.
    pub(super) fn hide_in_boot_line(&self, command_line: &str) -> String {
        let word = |parameter: Parameter| match &parameter.value {
            _ if parameter.is_relevant() => parameter.to_string(),
            Some(value) if value.parse::<i16>().is_err() => format!("{}=...", parameter.name),
            Some(_) => parameter.to_string(),
            None => self.hide(&parameter.name.replace('_', "-")).replace('-', "_"),
        };
        boot::parameters(command_line).into_iter().map(word).collect::<Vec<_>>().join(" ")
    }
}

fn replace_word(text: &str, word: &str, stand_in: &str) -> String {
    let (mut replaced, mut copied) = (String::new(), 0);
    for (at, _) in text.to_ascii_lowercase().match_indices(&word.to_ascii_lowercase()) {
        let (before, after) = (&text[..at], &text[at + word.len()..]);
        let stands_alone =
            !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric);
        if stands_alone && !word.is_empty() {
            replaced += &text[copied..at];
            replaced += stand_in;
            copied = at + word.len();
        }
    }
    replaced + &text[copied..]
}
