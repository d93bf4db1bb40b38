//! The `[coverage.gates.SUITE]` tables: limits on a suite's coverage.

use std::str::FromStr;

use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct GateLimits {
    pub fail_under_line: Option<Percent>,
    pub fail_under_branch: Option<Percent>,
    pub fail_under_function: Option<Percent>,
    pub fail_under_patch: Option<Percent>,
    pub max_drop: Option<Percent>,
}

/// A number from 0 to 100, written `80`, `79.5` or `"80%"`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Percent(pub f64);

impl FromStr for Percent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().trim_end_matches('%').trim_end().parse() {
            Ok(number) if (0.0..=100.0).contains(&number) => Ok(Self(number)),
            _ => Err(format!("`{text}` is no percentage; give a number from 0 to 100, such as 80 or 79.5")),
        }
    }
}

impl TryFrom<toml::Value> for Percent {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}
