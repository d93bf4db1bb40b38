//! The `[coverage]` table: what cov-merge counts, and its gates.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use super::GateLimits;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct CoverageConfig {
    pub root: Option<PathBuf>,
    pub filter: Vec<String>,
    pub exclude: Vec<String>,
    pub exclude_directory: Vec<String>,
    /// Each is `FROM=TO`.
    pub map_path: Vec<String>,
    pub no_markers: bool,
    pub exclude_pattern_prefix: Option<String>,
    pub exclude_throw_branches: bool,
    pub exclude_call_branches: bool,
    pub exclude_unreachable_branches: bool,
    pub exclude_noncode_lines: bool,
    pub exclude_function_lines: bool,
    pub exclude_function: Vec<String>,
    pub exclude_lines_by_pattern: Vec<String>,
    pub exclude_branches_by_pattern: Vec<String>,
    pub include_internal_functions: bool,
    pub gcovr_config: Option<PathBuf>,
    pub no_gcovr_config: bool,
    pub warn_on_bad_input: bool,
    pub strict_counts: bool,
    /// Settings for one suite, or for `all`.
    pub suites: BTreeMap<String, SuiteCoverageConfig>,
    /// Programs, libraries or folders of them that wrote `.profraw` files, besides those in the build tree.
    pub llvm_objects: Vec<PathBuf>,
    /// The folder of llvm-profdata and llvm-cov.
    pub llvm_dir: Option<PathBuf>,
    /// The command that runs coverage.py.
    pub coverage_py: Option<String>,
    /// By suite.
    pub gates: BTreeMap<String, GateLimits>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct SuiteCoverageConfig {
    pub filter: Vec<String>,
    pub exclude: Vec<String>,
}
