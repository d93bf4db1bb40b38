//! The HTML report: pages that hold a summary, beside a folder of chunks that they load on demand.
//!
//! The views are built in the browser, by the scripts under `assets/js`.

mod changed_sources;
mod chunks;
mod coverage;
mod details;
mod failures;
mod locations;
mod page;
mod plain;
mod results;
mod stale;
mod summary;

use std::path::Path;

use anyhow::Result;
use lib_common::files;

use self::chunks::Chunks;
use crate::model::{Report, Suite};

/// Every page holds the whole report; they differ in the suite that they open on.
pub struct Page<'a> {
    pub stem: &'a str,
    pub suite: Option<&'a Suite>,
}

pub struct Site<'a> {
    pub dir: &'a Path,
    /// Sites in one `dir` leave each other alone if this differs.
    pub data_folder: &'static str,
}

impl Site<'_> {
    /// Returns the stems of the pages of an earlier report that were removed.
    pub fn write(&self, report: &Report, pages: &[Page]) -> Result<Vec<String>> {
        // In this order, no page ever names a chunk that is not there.
        let chunks = Chunks::new(self.dir.join(self.data_folder));
        let summary = page::embeddable(&summary::summary(report, &chunks, self.data_folder)?)?;
        for page in pages {
            let path = self.dir.join(format!("{}.html", page.stem));
            files::write_with(&path, |out| page::write(out, self, page, report, &summary))?;
        }
        let removed = stale::remove_pages(self, pages)?;
        chunks.remove_stale()?;
        Ok(removed)
    }
}
