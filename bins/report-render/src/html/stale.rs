//! Removes what an earlier report wrote and this one did not, and nothing else.
//!
//! Each of our files begins with a text that holds its own name, so a copy that a user renamed stays.

use std::path::Path;

use anyhow::Result;

use super::{Page, Site, page};
use crate::folder;

pub fn remove_pages(site: &Site, current: &[Page]) -> Result<Vec<String>> {
    remove(site.dir, ".html", |stem| current.iter().all(|page| page.stem != stem).then(|| page::opening(site, stem)))
}

/// Removes each regular file that begins with the `opening` of its stem, and returns those stems.
pub fn remove(dir: &Path, extension: &str, opening: impl Fn(&str) -> Option<String>) -> Result<Vec<String>> {
    let mut removed = Vec::new();
    for (stem, path) in folder::ending_in(dir, extension) {
        if opening(&stem).is_some_and(|opening| folder::head(&path).starts_with(&opening)) {
            folder::remove(&path)?;
            removed.push(stem);
        }
    }
    Ok(removed)
}
