//! The kernel's functions, from `/proc/kallsyms`.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::Arc;

use super::Place;
use super::demangle::demangle;
use crate::analysis::profile::Function;
use crate::message::Unnamed;

const LABEL: &str = "[kernel]";
/// The list gives no sizes. A wider gap may hold code that was loaded since.
const LARGEST_FUNCTION: u64 = 128 << 10;

#[derive(Debug)]
pub struct KernelSymbols {
    /// By address.
    symbols: Vec<Symbol>,
    /// Each symbol's name, and a line feed.
    names: String,
    /// The kernel itself, and then its modules.
    objects: Vec<Arc<str>>,
    /// By position among the symbols.
    functions: HashMap<usize, Arc<Function>>,
    unlisted: Place,
}

#[derive(Debug)]
struct Symbol {
    address: u64,
    name: u32,
    object: u16,
    is_function: bool,
}

impl KernelSymbols {
    pub fn read() -> Self {
        match File::open("/proc/kallsyms") {
            Ok(file) => Self::parse(BufReader::with_capacity(1 << 16, file)),
            Err(_) => Self::parse(std::io::empty()),
        }
    }

    fn parse(mut list: impl BufRead) -> Self {
        let (mut symbols, mut names) = (Vec::new(), String::new());
        let (mut objects, mut line) = (vec![Arc::<str>::from(LABEL)], String::new());
        while list.read_line(&mut line).is_ok_and(|bytes| bytes > 0) {
            let mut words = line.split_ascii_whitespace();
            let address = words.next().and_then(|digits| u64::from_str_radix(digits, 16).ok());
            match (address, words.next(), words.next()) {
                // Without the privilege, every address reads 0.
                (Some(0), Some("t" | "T"), _) => break,
                // Padding before a function has a symbol too, and never runs.
                (Some(address), Some("t" | "T" | "w" | "W"), Some(name))
                    if !name.starts_with("__pfx_") =>
                {
                    let object = words.next().unwrap_or(LABEL);
                    if objects.last().is_some_and(|last| **last != *object) {
                        objects.push(object.into());
                    }
                    // BPF programs come and go between each other.
                    let is_function =
                        object != "[bpf]" && !["_etext", "_einittext"].contains(&name);
                    let (at, object) = (names.len() as u32, (objects.len() - 1) as u16);
                    symbols.push(Symbol { address, name: at, object, is_function });
                    names.extend([name, "\n"]);
                }
                _ => {}
            }
            line.clear();
        }
        symbols.sort_unstable_by_key(|symbol| (symbol.address, symbol.name));
        let why = if symbols.is_empty() { Unnamed::KernelHidden } else { Unnamed::NoSymbol };
        let unlisted = Place::labelled(LABEL, why);
        Self { symbols, names, objects, functions: HashMap::new(), unlisted }
    }

    /// A kernel address without a name is not shown, since it would give away the kernel's layout.
    pub fn place(&mut self, address: u64) -> Place {
        let after = self.symbols.partition_point(|symbol| symbol.address <= address);
        match self.symbols.get(after.saturating_sub(1)..=after) {
            Some([symbol, next])
                if symbol.is_function
                    && symbol.object == next.object
                    && next.address - symbol.address <= LARGEST_FUNCTION =>
            {
                let function = self.functions.entry(after).or_insert_with(|| {
                    let name = self.names[symbol.name as usize..].lines().next();
                    let object = self.objects[usize::from(symbol.object)].clone();
                    Function::new(demangle(name.unwrap_or_default()), object)
                });
                Place::named(function.clone())
            }
            _ => self.unlisted.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_in_a_gap_gets_no_neighbours_name() {
        let list = "0 A percpu\n1000 T schedule\n1100 t idle\n1200 T _etext\n1300 T late\n\
                    9000 t read\t[ext4]\n9100 t write\t[ext4]\n9800 t poll\t[tun]\n";
        let mut kernel = KernelSymbols::parse(list.as_bytes());
        let names = [0xfff, 0x10ff, 0x1100, 0x1250, 0x9010, 0x9400, 0x9900].map(|address| {
            let function = kernel.place(address).function;
            format!("{} {}", function.name, function.object)
        });
        let none = "[kernel] [kernel]";
        let expected =
            [none, "schedule [kernel]", "idle [kernel]", none, "read [ext4]", none, none];
        assert_eq!(names, expected);
    }

    #[test]
    fn hidden_addresses_give_one_row_and_the_reason() {
        let mut kernel = KernelSymbols::parse("0000 T _text\n0000 T schedule\n".as_bytes());
        assert_eq!(kernel.place(0x1000).unnamed, Some(Unnamed::KernelHidden));
    }

    #[test]
    fn a_list_in_any_order_gives_the_function_that_starts_last_before_the_address() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut starts = random.choose_multiple(1..1000_u64, 20);
            random.shuffle(&mut starts);
            let lines: Vec<String> =
                starts.iter().map(|at| format!("{at:x} t f{at}\n{:x} d data\n", at + 1)).collect();
            let mut kernel = KernelSymbols::parse(lines.concat().as_bytes());
            let address = random.u64(..1100);
            let before = starts.iter().filter(|start| **start <= address).max();
            let has_end = starts.iter().any(|start| *start > address);
            let expected = before.filter(|_| has_end).map_or(LABEL.into(), |at| format!("f{at}"));
            assert_eq!(kernel.place(address).function.name.to_string(), expected);
        }
    }
}
