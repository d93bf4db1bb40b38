//! The `[report]` table: how report-render presents a run.

use serde::Deserialize;

/// Each key is the default of the flag of its name.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ReportConfig {
    pub title: Option<String>,
    pub source_url: Option<String>,
    pub comment_author: Option<String>,
    pub cdash_url: Option<String>,
    pub cdash_group: Option<String>,
}
