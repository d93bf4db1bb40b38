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
pub struct AffectedConfig {
    /// Globs of the paths whose change affects no test.
    pub harmless: Texts,
    /// Globs of the paths whose change affects every test, whatever the base says.
    pub affects_all: Texts,
    /// CTest regular expressions for the names of tests that run for every change.
    pub always_run: Texts,
}
