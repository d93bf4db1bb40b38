//! The finished records of one merge.

use lib_common::records::{Coverage, CoverageOrigin, CoverageTotal};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Merged {
    pub origin: CoverageOrigin,
    /// By suite, then by path. The suite `all` is among them.
    pub files: Vec<Coverage>,
    /// By suite. `all` is always there, also when nothing was measured.
    pub totals: Vec<CoverageTotal>,
}

impl Merged {
    /// One suite's files, by path.
    pub fn suite(&self, name: &str) -> &[Coverage] {
        let start = self.files.partition_point(|file| file.suite.as_str() < name);
        let end = self.files.partition_point(|file| file.suite.as_str() <= name);
        &self.files[start..end]
    }

    pub fn total(&self, suite: &str) -> Option<&CoverageTotal> {
        self.totals.iter().find(|total| total.suite == suite)
    }
}
