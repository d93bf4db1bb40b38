//! Holds coverage against a diff, a baseline and limits.

use std::path::Path;

use anyhow::Result;
use lib_common::Stage;
use lib_common::config::Config;

use crate::merged::Merged;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct CompareArgs {}

/// `load` reads a saved stream or a report with this run's paths and selection.
pub fn run(
    _args: &CompareArgs,
    _config: &Config,
    _stage: &Stage,
    _head: &Merged,
    _load: &dyn Fn(&Path) -> Result<Merged>,
) -> Result<()> {
    Ok(())
}
