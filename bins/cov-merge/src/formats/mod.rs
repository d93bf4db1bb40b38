//! Other tools' reports, and the raw data that only other tools can read.

use std::io::BufRead;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use lib_common::config::Config;

use crate::report::Report;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct FormatArgs {}

/// One suite's `.profraw`, `.profdata` and `.coverage` files.
pub struct RawData<'a> {
    pub files: &'a [PathBuf],
    /// Folders in which the programs that wrote them may be.
    pub build_dirs: &'a [PathBuf],
    pub root: &'a Path,
}

/// Whether a file that a search of a folder meets may be raw data.
pub fn is_raw_data_name(name: &str) -> bool {
    name.ends_with(".profraw") || name.ends_with(".profdata") || name == ".coverage" || name.starts_with(".coverage.")
}

pub fn is_raw_data(head: &[u8]) -> bool {
    head.get(1..7).is_some_and(|magic| magic == b"rforpl" || magic == b"lprofi") || head.starts_with(b"SQLite format 3")
}

/// Whether a file's first 4 KiB are those of a report.
pub fn is_report(_head: &[u8]) -> bool {
    false
}

pub fn read_report(_input: &mut dyn BufRead) -> Result<Report> {
    bail!("it is in no known coverage format")
}

/// One result for each report that the data gave, under the name that messages call it by.
pub fn read_raw_data(data: &RawData, _args: &FormatArgs, _config: &Config) -> Vec<(PathBuf, Result<Report>)> {
    data.files.iter().map(|file| (file.clone(), Err(anyhow::anyhow!("it is in no known coverage format")))).collect()
}
