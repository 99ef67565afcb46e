//! From an address to a function's name. The files behind it belong to other users, so none is
//! trusted: a damaged one costs its own names and nothing more.

mod debug_file;
mod demangle;
mod elf;
mod files;
mod jit_map;
mod kallsyms;
mod object_file;
mod range_map;
mod space;
mod unwind_index;

use std::sync::Arc;

pub use kallsyms::KernelSymbols;
pub use object_file::ObjectFiles;
pub use space::AddressSpace;

use crate::analysis::profile::Function;
use crate::message::Unnamed;

/// Where a sample fell.
#[derive(Debug, Clone)]
pub struct Place {
    pub function: Arc<Function>,
    /// Why that is only an offset or a label.
    pub unnamed: Option<Unnamed>,
}

impl Place {
    fn named(function: Arc<Function>) -> Self {
        Self { function, unnamed: None }
    }

    /// All the code of one kind as a single function, such as `[kernel]`.
    pub fn labelled(label: &str, why: Unnamed) -> Self {
        Self { function: Function::new(label, label), unnamed: Some(why) }
    }
}
