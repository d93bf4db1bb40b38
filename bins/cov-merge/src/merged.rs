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

/// `files` are one suite's, by path.
pub fn find<'a>(files: &'a [Coverage], path: &str) -> Option<&'a Coverage> {
    files.binary_search_by(|file| file.path.as_str().cmp(path)).ok().map(|at| &files[at])
}

pub fn line_ran(file: &Coverage, line: u32) -> bool {
    file.lines.binary_search_by_key(&line, |(line, _)| *line).is_ok_and(|at| file.lines[at].1 > 0)
}

pub fn hit_lines(file: &Coverage) -> impl Iterator<Item = u32> {
    file.lines.iter().filter(|(_, count)| *count > 0).map(|(line, _)| *line)
}
