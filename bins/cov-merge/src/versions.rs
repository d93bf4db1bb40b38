//! What the inputs say about the version of a source file that they measured.

use std::collections::BTreeSet;
use std::time::SystemTime;

use lib_common::records::CoverageOrigin;

#[derive(Default)]
pub struct Versions {
    /// Some input is no stream, and so is taken to be of the file as it lies here.
    pub is_measured_here: bool,
    oldest_that_ran: Option<SystemTime>,
    newest: Option<SystemTime>,
    pub saved_digests: BTreeSet<String>,
    pub was_stale: bool,
}

impl Versions {
    /// `built` is when the source was compiled into this input, if that is known.
    pub fn add_input(&mut self, built: Option<SystemTime>, ran: bool) {
        self.is_measured_here = true;
        self.newest = self.newest.max(built);
        if ran {
            self.oldest_that_ran = self.oldest_that_ran.into_iter().chain(built).min();
        }
    }

    pub fn add_saved(&mut self, origin: &CoverageOrigin, path: &str) {
        self.saved_digests.extend(origin.source_digests.get(path).cloned());
        self.was_stale |= origin.stale_files.contains(path);
    }

    /// An old object that never ran may be of a target that is no longer built, so a newer one outweighs it.
    pub fn built(&self) -> Option<SystemTime> {
        self.oldest_that_ran.or(self.newest)
    }
}
