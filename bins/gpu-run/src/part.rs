//! One part of a test that is split: a process that runs some of its program's cases.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framework {
    Googletest,
    Catch2v2,
    Catch2v3,
    Pytest,
}

/// What a program says that it would run. The pytest plugin writes this as JSON.
#[derive(Debug, Default, Deserialize)]
pub struct CaseList {
    pub names: Vec<String>,
    /// pytest-xdist would start workers.
    pub has_workers: bool,
}

/// A test is first cut into slices, which are the same on every node and are dealt to the shards.
/// A node then divides the cases of its slices into the parts that it runs.
#[derive(Clone, Debug)]
pub struct Part {
    pub framework: Framework,
    /// The test's slices that this node has, from 0, and how many there are in all.
    pub slices: Vec<usize>,
    pub slice_count: usize,
    /// The node makes a part for each test that it can run at once, and not one for each slice.
    pub fills_node: bool,
    /// Each case's milliseconds in the baseline.
    pub times: Rc<BTreeMap<String, u64>>,
    /// From 1, among the `count` of this node.
    pub number: usize,
    pub count: usize,
    /// These two are empty until the run has GPUs on which the program can list its cases.
    pub list: Rc<CaseList>,
    pub cases: Vec<String>,
    /// That of the whole test.
    pub log_name: String,
}
