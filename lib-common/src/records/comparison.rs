//! The records that hold coverage against a diff, a baseline or a limit.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Tally, Totals};
use crate::ranges::Ranges;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PatchState {
    #[default]
    Measured,
    EmptyDiff,
    NoExecutableLines,
    /// The diff changes source files, but none that the coverage knows.
    NoPathMatched,
}

/// Coverage, in the suite `all`, of the lines that the diff adds or changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PatchCoverage {
    pub lines: Tally,
    #[serde(default)]
    pub state: PatchState,
    /// The commit on the diff's old side, when git made the diff.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_commit: Option<String>,
    /// Source files that gain lines and have no coverage: excluded, not built, or without code.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmeasured_files: Vec<String>,
}

/// A measured file that the diff changes. Line numbers are those of the new file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PatchFile {
    pub path: String,
    /// Its path before a rename.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_path: Option<String>,
    /// Added or changed lines that ran.
    #[serde(default)]
    pub covered: Ranges,
    /// Added or changed lines that could have run and did not.
    #[serde(default)]
    pub missed: Ranges,
    /// Added or changed lines of GPU code that the compiler did not instrument.
    #[serde(default, skip_serializing_if = "Ranges::is_empty")]
    pub unmeasured: Ranges,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hunks: Vec<Hunk>,
}

/// A run of a diff's lines, with the number of its first line in the old and in the new file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hunk {
    pub old_start: u32,
    pub new_start: u32,
    /// Each begins with `+`, `-` or a space.
    pub lines: Vec<String>,
}

/// The baseline that was asked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Baseline {
    pub file: String,
    /// False if there is no such file, which is no failure.
    pub found: bool,
    pub commit: Option<String>,
}

/// A suite's or a file's figures beside the baseline's. Only files that differ have one, and a partial
/// run has none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CoverageChange {
    pub suite: String,
    /// Null for the whole suite.
    #[serde(default)]
    pub path: Option<String>,
    /// The file's path in the baseline, if it was renamed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_path: Option<String>,
    /// Null for a file that the baseline does not have.
    #[serde(default)]
    pub base: Option<Totals>,
    /// Null for a file or a suite that is gone.
    #[serde(default)]
    pub head: Option<Totals>,
    /// Lines outside the diff that ran in the baseline and no longer do, numbered as they are now.
    #[serde(default, skip_serializing_if = "Ranges::is_empty")]
    pub lost: Ranges,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum GateVerdict {
    Passed,
    #[default]
    Failed,
    /// It could not be judged; `reason` says why.
    Skipped,
}

/// One limit on coverage, and the verdict on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Gate {
    pub suite: String,
    /// `line`, `branch`, `function` and `patch` are minimum percentages; `drop` is the most that line
    /// coverage may fall against the baseline, in points.
    pub metric: String,
    pub limit: f64,
    /// Unrounded.
    #[serde(default)]
    pub value: Option<f64>,
    pub verdict: GateVerdict,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}
