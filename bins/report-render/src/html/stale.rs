//! Removes what an earlier report wrote and this one did not, and nothing else.
//!
//! Each of our files begins with a text that holds its own name, so a copy that a user renamed stays.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};

use super::{Page, Site, page};

pub fn remove_pages(site: &Site, current: &[Page]) -> Result<Vec<String>> {
    remove(site.dir, ".html", |stem| current.iter().all(|page| page.stem != stem).then(|| page::opening(site, stem)))
}

/// Removes each regular file that begins with the `opening` of its stem, and returns those stems.
pub fn remove(folder: &Path, extension: &str, opening: impl Fn(&str) -> Option<String>) -> Result<Vec<String>> {
    let mut removed = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (name, path) = (entry.file_name(), entry.path());
        if let Some(stem) = name.to_str().and_then(|name| name.strip_suffix(extension))
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && opening(stem).is_some_and(|opening| begins_with(&path, &opening))
        {
            fs::remove_file(&path).with_context(|| format!("cannot remove the outdated {}", path.display()))?;
            removed.push(stem.to_owned());
        }
    }
    Ok(removed)
}

fn begins_with(path: &Path, opening: &str) -> bool {
    let mut head = vec![0; opening.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut head)).is_ok() && head == opening.as_bytes()
}
