//! A merge of shards needs every one of them once, whereas a node's own merge has only its own.

use lib_common::records::{Finding, Run, Severity};
use lib_common::{Stage, codes, shards};

/// The runs in the streams that were shards.
#[derive(Default)]
pub struct Shards {
    runs: Vec<Run>,
    /// Some shard comes from a file or an earlier merge, so this is not its node's pipe.
    were_saved: bool,
    /// What checking gives for the shards of each earlier merge, which has warned of it.
    checked_before: Vec<Finding>,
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
    pub fn add_merge(&mut self, is_on_stdin: bool, first: Option<usize>) {
        self.were_saved |= is_on_stdin && !self.runs.is_empty();
        if let Some(first) = first {
            self.checked_before.extend(shards::check(&Vec::from_iter(&self.runs[first..])));
        }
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
