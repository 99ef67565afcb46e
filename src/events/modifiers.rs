//! The letters after an event's colon.

use std::fmt;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Modifiers {
    pub user: bool,
    pub kernel: bool,
    pub hypervisor: bool,
    pub guest: bool,
    pub host: bool,
    pub not_idle: bool,
    pub pinned: bool,
    pub exclusive: bool,
    pub weak: bool,
}

impl Modifiers {
    /// Gives the first letter that is no modifier as the error.
    pub fn parse(letters: &str) -> Result<Self, char> {
        let mut modifiers = Self::default();
        for letter in letters.chars().filter(|letter| !letter.is_whitespace()) {
            match letter {
                'u' | 'U' => modifiers.user = true,
                'k' | 'K' => modifiers.kernel = true,
                'h' => modifiers.hypervisor = true,
                'H' => modifiers.host = true,
                'G' | 'g' => modifiers.guest = true,
                'I' | 'i' => modifiers.not_idle = true,
                'D' | 'd' => modifiers.pinned = true,
                'e' | 'E' => modifiers.exclusive = true,
                'W' | 'w' => modifiers.weak = true,
                // These shape samples, and change nothing in a count.
                'p' | 'P' | 'S' | 's' => {}
                other => return Err(other),
            }
        }
        Ok(modifiers)
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            user: self.user | other.user,
            kernel: self.kernel | other.kernel,
            hypervisor: self.hypervisor | other.hypervisor,
            guest: self.guest | other.guest,
            host: self.host | other.host,
            not_idle: self.not_idle | other.not_idle,
            pinned: self.pinned | other.pinned,
            exclusive: self.exclusive | other.exclusive,
            weak: self.weak | other.weak,
        }
    }

    /// Only the modifiers that change what is counted. A ratio needs them equal on both sides.
    pub fn filters(self) -> Self {
        Self { pinned: false, exclusive: false, weak: false, ..self }
    }

    /// Whether it stops counting for some of the time that its target runs.
    pub fn is_partial(self) -> bool {
        self.excludes_user() || self.excludes_kernel() || self.guest != self.host
    }

    pub fn names_a_mode(self) -> bool {
        self.user || self.kernel || self.hypervisor
    }

    pub fn excludes_user(self) -> bool {
        self.names_a_mode() && !self.user
    }

    pub fn excludes_kernel(self) -> bool {
        self.names_a_mode() && !self.kernel
    }

    pub fn excludes_hypervisor(self) -> bool {
        self.names_a_mode() && !self.hypervisor
    }
}

impl fmt::Display for Modifiers {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letters = [
            (self.user, "u"),
            (self.kernel, "k"),
            (self.hypervisor, "h"),
            (self.guest, "G"),
            (self.host, "H"),
            (self.not_idle, "I"),
            (self.pinned, "D"),
            (self.exclusive, "e"),
            (self.weak, "W"),
        ];
        letters.iter().filter(|(set, _)| *set).try_for_each(|(_, letter)| out.write_str(letter))
    }
}
