//! Whether the runs in a report are all the shards of a split.

use lib_common::records::{Finding, Run};
use lib_common::shards;

use super::{Report, TestRun};

/// One shard may be reported alone, but several have to make up whole runs.
pub(super) fn findings(runs: &[TestRun]) -> Vec<Finding> {
    let runs: Vec<&Run> = runs.iter().map(|run| &run.run).collect();
    if shards::is_one_part(&runs) { Vec::new() } else { shards::check(&runs) }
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
