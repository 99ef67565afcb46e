//! Event names, topdown and metrics, on sysfs trees that the tests lay out. No counter is opened.

mod amd_and_arm;
mod deep;
mod deep_vectors;
mod directory;
mod drivers;
mod families;
mod fixture;
mod following;
mod metric_files;
mod metrics;
mod oracle;
mod properties;
mod syntax;
mod vectors;
mod vendor;
mod vendor_metrics;
