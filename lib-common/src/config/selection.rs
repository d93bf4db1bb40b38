//! The `[exclude.FAMILY]` and `[affected]` tables: which tests a run leaves out.

use serde::Deserialize;

use super::Texts;

/// The tests that one GPU family does not run, as CTest regular expressions.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ExcludeConfig {
    pub tests: Texts,
    pub labels: Texts,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct AffectedConfig {}
