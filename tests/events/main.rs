//! Event names, topdown and metrics, on sysfs trees that the tests lay out. No counter is opened.

mod amd_and_arm;
mod deep;
mod directory;
mod drivers;
mod families;
mod fixture;
mod following;
mod metrics;
mod oracle;
mod properties;
mod syntax;
mod vectors;
mod vendor;
