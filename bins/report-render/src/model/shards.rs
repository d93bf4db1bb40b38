//! Whether the runs in a report are all the shards of a split.

use std::collections::BTreeMap;

use lib_common::ranges::Ranges;

use super::{Report, TestRun};

/// For each split, by its digest and size, how often each shard is there.
fn splits(runs: &[TestRun]) -> BTreeMap<(&str, u32), BTreeMap<u32, usize>> {
    let mut splits: BTreeMap<_, BTreeMap<u32, usize>> = BTreeMap::new();
    for shard in runs.iter().filter_map(|run| run.run.shard.as_ref()) {
        *splits.entry((shard.plan.as_str(), shard.count)).or_default().entry(shard.index).or_default() += 1;
    }
    splits
}

/// One shard may be reported alone, but several have to make up whole runs.
pub(super) fn faults(runs: &[TestRun]) -> Vec<String> {
    if runs.iter().filter(|run| run.run.shard.is_some()).count() < 2 {
        return Vec::new();
    }
    let fault = |((_, count), seen): ((&str, u32), BTreeMap<u32, usize>)| {
        let present: Ranges = seen.keys().copied().collect();
        if seen.len() != count as usize {
            Some(format!("of {count} shards, the streams hold only {present}; name the stream of every shard"))
        } else {
            let (index, most) = seen.iter().max_by_key(|(_, times)| **times)?;
            (seen.values().any(|times| times != most))
                .then(|| format!("shard {index}/{count} is there more often than the others; name each stream once"))
        }
    };
    splits(runs).into_iter().filter_map(fault).collect()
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
