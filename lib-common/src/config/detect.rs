//! The `[detect]` table: what rocm-detect requires of a node.

use std::path::PathBuf;

use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct DetectConfig {
    /// Expressions, as for `--require`.
    pub require: Vec<String>,
    /// A project file, or the name of a built-in one.
    pub project: Option<PathBuf>,
    pub check_libs: Vec<PathBuf>,
}
