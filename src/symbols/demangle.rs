//! A symbol as its programmer wrote it.

use std::fmt::{self, Write};

use cpp_demangle::{DemangleOptions, Symbol};

/// A few bytes of a C++ symbol can stand for gigabytes of text.
const MOST_BYTES: usize = 1024;

/// Without Rust's hash, C++'s parameters or a symbol's version. A long name is cut.
pub fn demangle(symbol: &str) -> String {
    let symbol = symbol.split_once('@').map_or(symbol, |(name, _version)| name);
    let mut name = Bounded::default();
    let outcome = if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        write!(name, "{rust:#}")
    } else if symbol.starts_with("_Z")
        && let Ok(cpp) = Symbol::new(symbol)
    {
        cpp.structured_demangle(&mut name, &DemangleOptions::new().no_params().no_return_type())
    } else {
        Err(fmt::Error)
    };
    if outcome.is_ok() || name.is_full { name.text } else { shorten(symbol) }
}

pub fn shorten(name: &str) -> String {
    let mut short = Bounded::default();
    let _ = short.write_str(name);
    short.text
}

#[derive(Default)]
struct Bounded {
    text: String,
    is_full: bool,
}

impl Write for Bounded {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        if !self.is_full {
            let fits = more.floor_char_boundary(MOST_BYTES - self.text.len());
            self.text.push_str(&more[..fits]);
            if fits == more.len() {
                return Ok(());
            }
            self.is_full = true;
            self.text.push('…');
        }
        Err(fmt::Error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names are those of `c++filt -p`, less Rust's hash.
    #[test]
    fn names_read_as_in_the_source() {
        for (symbol, name) in [
            ("_ZN5shape4Grid4areaEii", "shape::Grid::area"),
            ("_Z3maxIiET_S0_S0_", "max<int>"),
            ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
            ("_RNvCs1234_7mycrate3foo", "mycrate::foo"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
            ("f", "f"),
            ("_Znot mangled", "_Znot mangled"),
        ] {
            assert_eq!(demangle(symbol), name);
        }
    }

    #[test]
    fn a_long_name_is_cut_between_characters() {
        assert_eq!(demangle(&format!("a{}", "é".repeat(600))), format!("a{}…", "é".repeat(511)));
    }

    #[test]
    fn any_symbol_gives_a_name_of_bounded_length() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces =
            ["N", "E", "I", "S_", "S0_", "T_", "3foo", "99", "i", "P", "C", "B0_", "v", "é", "@"];
        for _ in 0..5000 {
            let mut symbol = String::from(random.choice(["_Z", "_ZN", "_R", "_RNv"]).unwrap());
            symbol.extend((0..random.usize(..40)).map(|_| random.choice(pieces).unwrap()));
            assert!(demangle(&symbol).len() <= MOST_BYTES + '…'.len_utf8(), "{symbol}");
        }
    }
}
