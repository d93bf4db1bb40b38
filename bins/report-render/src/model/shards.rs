//! Whether the runs in a report are all the shards of a split.

use std::collections::BTreeSet;

use lib_common::records::{CoverageGap, CoverageOrigin, Finding, Run};
use lib_common::{codes, shards};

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
    /// Such as `shard 1 of 2`, if the report lacks other shards.
    pub fn part_of_run(&self) -> Option<String> {
        let runs: Vec<&Run> = self.runs.iter().map(|run| &run.run).collect();
        let places: BTreeSet<_> = runs.iter().flat_map(|run| &run.shard).map(|it| (it.index, it.count)).collect();
        let is_part = if places.is_empty() {
            self.origin.gaps.contains(&CoverageGap::MissingShards)
        } else {
            shards::check(&runs).iter().any(|finding| finding.is(codes::MISSING_SHARD))
        };
        is_part.then(|| match Vec::from_iter(places)[..] {
            [(index, count)] => format!("shard {index} of {count}"),
            _ => "some of the shards".to_owned(),
        })
    }
}
