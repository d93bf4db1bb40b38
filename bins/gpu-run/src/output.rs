//! A run's folder of logs and counters. Each run makes a new one, so nothing stale is ever in it,
//! runs at the same time cannot meet, and a saved stream keeps pointing at its own counters.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use lib_common::ctest::BuildTree;
use lib_common::records::CoverageData;

const PREFIX: &str = "run-";
const LATEST: &str = "latest";
/// In the default place, a run is removed once it is both this old and not among this many.
const KEPT_AGE: Duration = Duration::from_secs(24 * 3600);
const KEPT_RUNS: usize = 5;
const MAX_NAME_BYTES: usize = 120;

pub struct RunFolder {
    path: PathBuf,
    /// Locked, so that no other run takes this one for finished.
    _marker: File,
}

pub fn default_parent(tree: &BuildTree) -> PathBuf {
    tree.dir().join("Testing/gpu-run")
}

impl RunFolder {
    pub fn create(tree: &BuildTree, chosen: Option<&Path>, has_counters: bool) -> Result<Self> {
        let parent = std::path::absolute(chosen.map_or_else(|| default_parent(tree), Path::to_owned))?;
        let cure = "name another place with --output-dir";
        let text = parent.to_str().with_context(|| format!("{} is not UTF-8; {cure}", parent.display()))?;
        ensure!(!has_counters || !text.contains('%'), "the coverage runtimes would expand the % in {text}; {cure}");
        let make = || {
            fs::create_dir_all(&parent)?;
            let prefix = format!("{PREFIX}{:.0}-", crate::host::now());
            let mut builder = tempfile::Builder::new();
            let path = builder.prefix(&prefix).permissions(Permissions::from_mode(0o777)).tempdir_in(&parent)?.keep();
            let marker = File::create(path.join(CoverageData::RUN_MARKER))?;
            // Some network file systems have no locks.
            let _ = marker.try_lock();
            fs::create_dir(path.join("logs"))?;
            Ok::<_, std::io::Error>(Self { path, _marker: marker })
        };
        let folder = make().with_context(|| format!("cannot make a folder in {text}; {cure}"))?;
        if chosen.is_none() {
            let link = folder.path.join(LATEST);
            let _ = symlink(folder.path.file_name().unwrap_or_default(), &link)
                .and_then(|()| fs::rename(&link, parent.join(LATEST)));
            remove_old_runs(&parent);
        }
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn logs(&self) -> PathBuf {
        self.path.join("logs")
    }
}

fn remove_old_runs(parent: &Path) {
    let run = |entry: fs::DirEntry| {
        let is_run = entry.file_name().to_str()?.starts_with(PREFIX) && entry.file_type().ok()?.is_dir();
        let marker = Some(entry.path().join(CoverageData::RUN_MARKER)).filter(|_| is_run)?;
        Some((SystemTime::now().duration_since(marker.metadata().ok()?.modified().ok()?).unwrap_or_default(), marker))
    };
    let mut runs: Vec<(Duration, PathBuf)> =
        fs::read_dir(parent).into_iter().flatten().flatten().filter_map(run).collect();
    runs.sort();
    for (_, marker) in runs.iter().skip(KEPT_RUNS).filter(|(age, _)| *age > KEPT_AGE) {
        if let Some(folder) = marker.parent().filter(|_| File::open(marker).is_ok_and(|file| file.try_lock().is_ok())) {
            let _ = fs::remove_dir_all(folder);
        }
    }
}

/// Text as one short file name that upload steps and shells take as it is.
pub fn plain_name(text: &str, also_allowed: &str) -> String {
    let plain = |(position, character): (usize, char)| {
        let is_inner = ".-+".contains(character) || also_allowed.contains(character);
        if character.is_ascii_alphanumeric() || (position > 0 && is_inner) { character } else { '_' }
    };
    let name: String = text.chars().take(MAX_NAME_BYTES).enumerate().map(plain).collect();
    if name.is_empty() { "_".to_owned() } else { name }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_becomes_one_visible_file_name() {
        let names = ["Suite/0.Case", "..", "-rf", "", "a%p b"].map(|text| plain_name(text, ""));
        assert_eq!(names, ["Suite_0.Case", "_.", "_rf", "_", "a_p_b"]);
        assert_eq!(plain_name(&"ü".repeat(999), "").len(), MAX_NAME_BYTES);
    }
}
