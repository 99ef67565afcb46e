//! The screen, driven by scripted samples and keys. `INSTA_UPDATE=always` rewrites the snapshots.

mod cost;
mod editing;
mod multiplex;
mod overview;
mod parts;
mod rig;
mod robustness;
mod script;
mod time;
