//! The screen, driven by scripted samples and keys. `INSTA_UPDATE=always` rewrites the snapshots.

mod cost;
mod drill;
mod editing;
mod functions;
mod imports;
mod marks;
mod mouse;
mod multiplex;
mod overview;
mod processes;
mod rig;
mod robustness;
mod script;
mod table;
mod time;
mod tree;
