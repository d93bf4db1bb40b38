//! Whether the runs in a report are all the shards of a split.

use lib_common::records::{CoverageOrigin, Finding, Run};
use lib_common::shards;

use super::{Report, TestRun};

/// Which runs the merges in the stream have read, and so checked.
#[derive(Default)]
pub(super) struct Merges {
    /// For each merge that has begun and not ended, how many runs came before it.
    open: Vec<usize>,
    /// One merge has read all the shards among this many of the first runs.
    checked: usize,
}

impl Merges {
    pub fn begin(&mut self, runs: &[TestRun]) {
        self.open.push(runs.len());
    }

    pub fn origin(&self, runs: &mut [TestRun], origin: &CoverageOrigin) {
        let own = &mut runs[self.open.last().copied().unwrap_or(0)..];
        shards::inherit_commit(own.iter_mut().map(|run| &mut run.run), origin);
    }

    pub fn end(&mut self, runs: &[TestRun]) {
        if !has_shard(&runs[..self.open.pop().unwrap_or(0)]) {
            self.checked = runs.len();
        }
    }

    /// One shard may be reported alone, but several have to make up whole runs, unless one merge has judged them all.
    pub fn shard_findings(&self, runs: &[TestRun]) -> Vec<Finding> {
        let is_checked = !has_shard(&runs[self.checked..]);
        let runs: Vec<&Run> = runs.iter().map(|run| &run.run).collect();
        if is_checked || shards::is_one_part(&runs) { Vec::new() } else { shards::check(&runs) }
    }
}

fn has_shard(runs: &[TestRun]) -> bool {
    runs.iter().any(|run| run.run.shard.is_some())
}

impl Report {
    /// The index and the count, if the report is of one shard out of several.
    pub fn lone_shard(&self) -> Option<(u32, u32)> {
        match &self.runs[..] {
            [only] => only.run.shard.as_ref().filter(|it| it.count > 1).map(|it| (it.index, it.count)),
            _ => None,
        }
    }
}
