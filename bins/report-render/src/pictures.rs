//! The calls into the HTML and image writers.

use std::path::Path;

use anyhow::Result;
use lib_common::files;
use lib_common::records::ALL_SUITE;
use rayon::prelude::*;

use crate::html::{Page, Site};
use crate::model::{Report, Suite};
use crate::{folder, image};

/// `--html DIR`, opening on `suite`.
pub fn html_site(report: &Report, suite: Option<&Suite>, dir: &Path) -> Result<()> {
    Site { dir, data_folder: "index-data" }.write(report, &[Page { stem: "index", suite }])?;
    Ok(())
}

/// `--dir DIR`: `SUITE.html` and `SUITE.png` for each suite, named by its `file_stem`.
pub fn suite_pages(report: &Report, dir: &Path) -> Result<()> {
    let mut pages: Vec<_> = report.suites.iter().map(|it| Page { stem: &it.file_stem, suite: Some(it) }).collect();
    if pages.is_empty() {
        pages.push(Page { stem: ALL_SUITE, suite: None });
    }
    let picture = |stem: &str| dir.join(format!("{stem}.png"));
    let removed = Site { dir, data_folder: "html-data" }.write(report, &pages)?;
    removed.iter().map(|stem| picture(stem)).filter(|it| image::is_card(it)).try_for_each(|it| folder::remove(&it))?;
    pages.par_iter().try_for_each(|page| card(report, page.suite, &picture(page.stem)))
}

/// `--png FILE`.
pub fn card(report: &Report, suite: Option<&Suite>, file: &Path) -> Result<()> {
    files::write(file, image::card(report, suite)?)
}

/// `--badge FILE`.
pub fn badge(report: &Report, suite: Option<&Suite>, file: &Path) -> Result<()> {
    files::write(file, image::badge(report, suite))
}
