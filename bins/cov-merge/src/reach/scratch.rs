//! The only folders that cov-merge deletes.

use std::collections::VecDeque;
use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::thread::{self, JoinHandle};

use lib_common::records::{CoverageData, Finding};

use crate::problems::Problems;

const MAX_DELETIONS: usize = 16;

/// A folder that both its record and a file in it mark as gpu-run's scratch.
#[derive(Clone)]
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn of(data: &CoverageData) -> Option<Self> {
        let folder = PathBuf::from(&data.dir);
        (data.scratch && folder.join(CoverageData::SCRATCH_MARKER).is_file()).then_some(Self(folder))
    }

    fn delete(&self) -> Option<Finding> {
        let error = fs::remove_dir_all(&self.0).err().filter(|error| error.kind() != ErrorKind::NotFound)?;
        let message = format!("cannot delete the counters of single tests here: {error}");
        Some(Finding::warning("scratch-kept", message).in_file(self.0.parent().unwrap_or(&self.0)))
    }
}

/// Deletes on other threads, since waiting for a disk or a file server can take longer than folding does.
#[derive(Default)]
pub struct Sweeper(VecDeque<JoinHandle<Option<Finding>>>);

impl Sweeper {
    pub fn delete(&mut self, scratch: Scratch, problems: &Problems) {
        self.wait_until(MAX_DELETIONS - 1, problems);
        let own = scratch.clone();
        match thread::Builder::new().spawn(move || own.delete()) {
            Ok(deletion) => self.0.push_back(deletion),
            Err(_) => scratch.delete().into_iter().for_each(|finding| problems.add(finding)),
        }
    }

    pub fn finish(mut self, problems: &Problems) {
        self.wait_until(0, problems);
    }

    fn wait_until(&mut self, left: usize, problems: &Problems) {
        let oldest = self.0.drain(..self.0.len().saturating_sub(left));
        oldest.filter_map(|deletion| deletion.join().ok().flatten()).for_each(|finding| problems.add(finding));
    }
}
