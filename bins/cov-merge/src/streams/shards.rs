//! A merge of shards needs every one of them once, whereas a node's own merge has only its own.

use std::collections::BTreeSet;

use lib_common::records::{CoverageGap, CoverageOrigin, Finding, Run, Severity};
use lib_common::{Stage, codes, shards};

/// The runs in the streams that were shards.
#[derive(Default)]
pub struct Shards {
    runs: Vec<Run>,
    /// Some shard comes from a file or an earlier merge, so this is not its node's pipe.
    were_saved: bool,
    /// What checking gives for the shards of each earlier merge, which has warned of it.
    checked_before: Vec<Finding>,
    /// How many runs came before the last merge's figures.
    merged: usize,
    /// An earlier merge lacked shards, and its `run` records, which could show that they came later, are gone.
    lacks_unknown_shards: bool,
}

impl Shards {
    pub fn count(&self) -> usize {
        self.runs.len()
    }

    pub fn add_run(&mut self, run: &Run, is_in_file: bool, is_repeated: bool) {
        if run.shard.is_some() {
            self.were_saved |= is_in_file;
            self.runs.extend(std::iter::repeat_n(run.clone(), 1 + usize::from(is_repeated)));
        }
    }

    /// A merge writes its figures after the runs that they came from, which are those from `first` on.
    pub fn add_merge(&mut self, origin: &CoverageOrigin, is_on_stdin: bool, first: Option<usize>) {
        self.were_saved |= is_on_stdin && !self.runs.is_empty();
        let own = &mut self.runs[first.unwrap_or(self.merged)..];
        self.lacks_unknown_shards |= own.is_empty() && origin.gaps.contains(&CoverageGap::MissingShards);
        shards::inherit_commit(&mut *own, origin);
        if first.is_some() {
            self.checked_before.extend(shards::check(&Vec::from_iter(&*own)));
        }
        self.merged = self.runs.len();
    }

    pub fn gaps(&self) -> BTreeSet<CoverageGap> {
        let (findings, mut gaps) = (shards::check(&Vec::from_iter(&self.runs)), BTreeSet::new());
        if self.lacks_unknown_shards || findings.iter().any(|finding| finding.is(codes::MISSING_SHARD)) {
            gaps.insert(CoverageGap::MissingShards);
        }
        if findings.iter().any(|finding| finding.is(codes::STALE_SHARD)) {
            gaps.insert(CoverageGap::MixedCommits);
        }
        let plans = |measured: bool| -> BTreeSet<&str> {
            let runs = self.runs.iter().filter(|run| run.coverage.is_some() == measured);
            runs.filter_map(|run| Some(run.shard.as_ref()?.plan.as_str())).collect()
        };
        if !plans(true).is_disjoint(&plans(false)) {
            gaps.insert(CoverageGap::CountersLost);
        }
        gaps
    }

    pub fn check(&self, stage: &Stage, allows_missing: bool) {
        let runs = Vec::from_iter(&self.runs);
        let allows_missing = allows_missing || !self.were_saved && shards::is_one_part(&runs);
        for mut finding in shards::check(&runs) {
            if finding.is(codes::MISSING_SHARD) {
                if allows_missing {
                    continue;
                }
                finding.message += ", or pass --allow-missing-shards if a later merge adds the rest";
            }
            if finding.severity == Severity::Error || !self.checked_before.contains(&finding) {
                stage.report(finding);
            }
        }
    }
}
