//! The records that say which tests and which GPU families reach a line.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ranges::Ranges;

/// The tests that left counters under `--coverage=test`. `test-map` records number them from 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestIndex {
    /// Ties the maps to this list when streams are concatenated.
    pub id: String,
    pub tests: Vec<String>,
}

/// Which tests ran which lines of one file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestMap {
    /// The `id` of its `test-index`.
    pub index: String,
    pub path: String,
    /// Each line that ran is in one group.
    pub groups: Vec<LineGroup>,
}

/// Lines that exactly the same tests ran.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LineGroup {
    pub lines: Ranges,
    pub tests: Ranges,
}

/// The lines of one file that ran on one GPU family.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FamilyCoverage {
    pub family: String,
    pub path: String,
    pub hit: Ranges,
    /// Those that no other family reached. Empty while the stream holds one family.
    #[serde(default, skip_serializing_if = "Ranges::is_empty")]
    pub only: Ranges,
}
