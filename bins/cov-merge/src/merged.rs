//! The finished records of one merge.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use lib_common::records::{ALL_SUITE, Coverage, CoverageOrigin, CoverageTotal};

use crate::settings::{Candidate, Settings};

/// The tests that the streams name.
#[derive(Clone, Default)]
pub struct TestNames {
    pub listed: BTreeSet<String>,
    /// The most that the filters of any run left out.
    pub filtered_out: usize,
    /// Those with a result. A filter leaves the others without one.
    pub judged: BTreeSet<String>,
}

#[derive(Clone, Default)]
pub struct Merged {
    pub origin: CoverageOrigin,
    /// By suite, then by path. The suite `all` is among them.
    pub files: Vec<Coverage>,
    /// By suite. `all` is always there, also when nothing was measured.
    pub totals: Vec<CoverageTotal>,
    pub tests: TestNames,
    pub settings: Arc<Settings>,
}

impl Merged {
    /// One suite's files, by path.
    pub fn suite(&self, name: &str) -> &[Coverage] {
        let start = self.files.partition_point(|file| file.suite.as_str() < name);
        let end = self.files.partition_point(|file| file.suite.as_str() <= name);
        &self.files[start..end]
    }

    /// Whether the suite `all` has a record of a file.
    pub fn has_file(&self, path: &str) -> bool {
        find(self.suite(ALL_SUITE), path).is_some()
    }

    pub fn root(&self) -> &Path {
        Path::new(&self.origin.root)
    }

    pub fn total(&self, suite: &str) -> Option<&CoverageTotal> {
        self.totals.iter().find(|total| total.suite == suite)
    }

    /// Whether the user has asked to leave a file out of a suite, in this merge or an earlier one.
    pub fn excludes(&self, suite: &str, path: &str) -> bool {
        let (root, selection) = (self.root(), &self.settings.selection);
        let file = Candidate { shown: path, absolute: &root.join(path), root };
        let mut rules = selection.suites.get(suite).into_iter().chain([&selection.files]);
        self.origin.excluded_files.contains(path) || rules.any(|rules| rules.rejection(file).is_some())
    }

    /// Such as `shards are missing`; `None` if the coverage is whole.
    pub fn gaps_text(&self) -> Option<String> {
        let gaps = Vec::from_iter(self.origin.gaps.iter().map(|gap| gap.text()));
        (!gaps.is_empty()).then(|| gaps.join(", "))
    }
}

/// `files` are one suite's, by path.
pub fn find<'a>(files: &'a [Coverage], path: &str) -> Option<&'a Coverage> {
    files.binary_search_by(|file| file.path.as_str().cmp(path)).ok().map(|at| &files[at])
}

/// Whether a record says nothing of its file.
pub fn is_blank(file: &Coverage) -> bool {
    let has_branches = !file.branches.is_empty() || !file.anonymous_branches.is_empty();
    file.lines.is_empty() && !has_branches && file.functions.is_empty() && file.unmeasured.is_empty()
}

pub fn line_count(file: &Coverage, line: u32) -> Option<u64> {
    file.lines.binary_search_by_key(&line, |(line, _)| *line).ok().map(|at| file.lines[at].1)
}

pub fn line_ran(file: &Coverage, line: u32) -> bool {
    line_count(file, line).is_some_and(|count| count > 0)
}

pub fn hit_lines(file: &Coverage) -> impl Iterator<Item = u32> {
    file.lines.iter().filter(|(_, count)| *count > 0).map(|(line, _)| *line)
}
