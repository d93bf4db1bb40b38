//! The `[coverage]` table: what cov-merge counts, and its gates.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use super::GateLimits;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct CoverageConfig {
    /// Programs, libraries or folders of them that wrote `.profraw` files, besides those in the build tree.
    pub llvm_objects: Vec<PathBuf>,
    /// The folder of llvm-profdata and llvm-cov.
    pub llvm_dir: Option<PathBuf>,
    /// The command that runs coverage.py.
    pub coverage_py: Option<String>,
    /// By suite.
    pub gates: BTreeMap<String, GateLimits>,
}
