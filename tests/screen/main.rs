//! The screen, driven by scripted samples and keys. `INSTA_UPDATE=always` rewrites the snapshots.

mod cost;
mod overview;
mod rig;
mod robustness;
mod script;
