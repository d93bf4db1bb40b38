//! gpu-run with real ctest, on a node whose GPUs are plain files.
#![allow(clippy::unwrap_used)]

mod command;
mod coverage;
mod differential;
mod evidence;
mod leases;
mod placement;
mod presets;
mod results;
mod selection;
mod signals;
mod support;
mod verdicts;
