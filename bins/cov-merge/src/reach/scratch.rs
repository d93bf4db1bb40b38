//! The only folders that cov-merge deletes.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use lib_common::records::{CoverageData, Finding};

use crate::problems::Problems;

/// A folder that both its record and a file in it mark as gpu-run's scratch.
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn of(data: &CoverageData) -> Option<Self> {
        let folder = PathBuf::from(&data.dir);
        (data.scratch && folder.join(CoverageData::SCRATCH_MARKER).is_file()).then_some(Self(folder))
    }

    pub fn delete(self, problems: &Problems) {
        if let Some(error) = fs::remove_dir_all(&self.0).err().filter(|error| error.kind() != ErrorKind::NotFound) {
            let message = format!("cannot delete the counters of single tests here: {error}");
            problems.add(Finding::warning("scratch-kept", message).in_file(self.0.parent().unwrap_or(&self.0)));
        }
    }
}
