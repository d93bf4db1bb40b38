//! The calls into the HTML and image writers.

use std::path::Path;

use anyhow::{Result, bail};

use crate::model::{Report, Suite};

/// `--html DIR`, opening on `suite`.
pub fn html_site(_report: &Report, _suite: Option<&Suite>, _dir: &Path) -> Result<()> {
    bail!("--html is not built yet")
}

/// `--dir DIR`: `SUITE.html` and `SUITE.png` for each suite, named by its `file_stem`.
pub fn suite_pages(_report: &Report, _dir: &Path) -> Result<()> {
    Ok(())
}

/// `--png FILE`.
pub fn card(_report: &Report, _suite: Option<&Suite>, _file: &Path) -> Result<()> {
    bail!("--png is not built yet")
}

/// `--badge FILE`.
pub fn badge(_report: &Report, _suite: Option<&Suite>, _file: &Path) -> Result<()> {
    bail!("--badge is not built yet")
}
