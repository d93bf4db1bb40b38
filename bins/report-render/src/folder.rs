//! Keeps the folder of `--dir` free of the suites of earlier runs.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};

use crate::markdown::SUITE_TITLE;
use crate::model::Suite;
use crate::xml::PRODUCT;

const HEAD_BYTES: u64 = 16 << 10;

/// Whether a regular file has `sign` near its start.
pub fn starts_with_sign(path: &Path, sign: &str) -> bool {
    let mut head = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head)).is_ok()
        && String::from_utf8_lossy(&head).contains(sign)
}

pub fn remove(path: &Path) -> Result<()> {
    fs::remove_file(path).with_context(|| format!("cannot remove {}, which an earlier run wrote", path.display()))
}

/// A folder restored from a cache would pass old figures off as this run's. Only a `SUITE.xml` and
/// `SUITE.md` that are both ours can have come from `--dir`.
pub fn remove_stale_suites(dir: &Path, suites: &[Suite]) -> Result<()> {
    for xml in fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let is_current = |suite: &Suite| xml.file_stem().is_some_and(|stem| *stem == *suite.file_stem);
        let markdown = xml.with_extension("md");
        if xml.extension().is_some_and(|extension| extension == "xml")
            && !suites.iter().any(is_current)
            && starts_with_sign(&xml, &format!(r#" version="{PRODUCT}-"#))
            && starts_with_sign(&markdown, &format!(": {SUITE_TITLE} `"))
        {
            remove(&xml)?;
            remove(&markdown)?;
        }
    }
    Ok(())
}
