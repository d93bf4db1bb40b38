//! The `[exclude.FAMILY]` and `[affected]` tables: which tests a run leaves out.

use serde::{Deserialize, Deserializer};

/// The tests that one GPU family does not run, as CTest regular expressions.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ExcludeConfig {
    #[serde(deserialize_with = "one_or_many")]
    pub tests: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub labels: Vec<String>,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct AffectedConfig {}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a text or a list of texts")]
    enum Texts {
        One(String),
        Many(Vec<String>),
    }
    Ok(match Texts::deserialize(deserializer)? {
        Texts::One(text) => vec![text],
        Texts::Many(texts) => texts,
    })
}
