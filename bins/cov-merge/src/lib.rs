//! The `cov-merge` program: finds coverage data of any kind, and merges it into one record per file and suite.

mod cli;
pub mod compare;
mod explain;
mod finish;
mod fold;
pub mod formats;
pub mod gcov;
mod gcovr_config;
mod inputs;
mod merged;
pub mod model;
mod paths;
mod problems;
mod reach;
pub mod report;
mod run;
mod selection;
mod session;
mod settings;
mod source;
mod table;

use std::process::ExitCode;

pub fn main() -> ExitCode {
    lib_common::run_tool::<cli::Cli>()
}
