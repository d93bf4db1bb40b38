//! The `[run]` table: how gpu-run gives out GPUs.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::str::FromStr;

use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct RunConfig {
    pub slots_per_gpu: Option<NonZeroU32>,
    pub jobs: Option<NonZeroU32>,
    pub retries: Option<u32>,
    pub output_dir: Option<PathBuf>,
    pub lock_dir: Option<PathBuf>,
    /// In seconds, as are `grace_period` and `time_limit`.
    pub lease_timeout: Option<f64>,
    pub grace_period: Option<f64>,
    pub time_limit: Option<f64>,
    pub health_after: Option<NonZeroU32>,
    pub health_command: Option<String>,
    /// The first rule that matches a test says how many GPUs it gets.
    pub tests: Vec<GpuRule>,
    /// Variables for what runs on a GPU of each family.
    pub env: BTreeMap<String, BTreeMap<String, String>>,
}

/// With both a `label` and a `name`, a test has to match both; with neither, every test matches.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct GpuRule {
    /// Matched exactly.
    pub label: Option<String>,
    /// A CTest regular expression.
    pub name: Option<String>,
    pub gpus: GpuCount,
}

/// A number, `none` or `all`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GpuCount {
    Exactly(usize),
    All,
}

const GPU_COUNT_FORMS: &str = "a number of GPUs, `none` or `all`";

impl FromStr for GpuCount {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "all" => Ok(Self::All),
            "none" => Ok(Self::Exactly(0)),
            number => match number.parse::<u16>() {
                Ok(count) => Ok(Self::Exactly(count.into())),
                Err(_) => Err(format!("`{text}` is not {GPU_COUNT_FORMS}")),
            },
        }
    }
}

impl<'de> Deserialize<'de> for GpuCount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NumberOrWord;

        impl Visitor<'_> for NumberOrWord {
            type Value = GpuCount;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(GPU_COUNT_FORMS)
            }

            fn visit_i64<E: Error>(self, number: i64) -> Result<GpuCount, E> {
                self.visit_str(&number.to_string())
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<GpuCount, E> {
                text.parse().map_err(E::custom)
            }
        }

        deserializer.deserialize_any(NumberOrWord)
    }
}
