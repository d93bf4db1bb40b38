//! `rocm-ci.toml`. Every tool checks the whole file, so a typo stops the pipe before any test runs.

mod coverage;
mod detect;
mod findings;
mod gates;
mod labels;
mod report;
mod run;
mod schema;
mod selection;
mod texts;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub use self::coverage::{CoverageConfig, SuiteCoverageConfig};
pub use self::detect::DetectConfig;
pub use self::findings::FindingsConfig;
pub use self::gates::{GateLimits, Percent};
pub use self::labels::{LabelRule, LabelsConfig, RuleLevel};
pub use self::report::ReportConfig;
pub use self::run::{Expect, GpuCount, GpuRule, ResourceIds, RunConfig, Split, TestRule};
pub use self::schema::schema;
pub use self::selection::{AffectedConfig, ExcludeConfig};
pub use self::texts::Texts;
use crate::text;

const DEFAULT_FILE: &str = "rocm-ci.toml";

/// The doc comments of these tables and their keys become docs/reference/config.md.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    /// Groups the tests into suites by their CTest labels. Each key is a suite's name, and its value lists the suite's
    /// labels. `--suite` replaces this table, and an empty table has the effect of `--no-suites`.
    ///
    /// By default there are two suites: `samples = ["samples"]` and `tests = ["tests", "unittests",
    /// "integration-tests"]`.
    ///
    /// Labels must match exactly, including case, and each belongs to one suite. A test with labels of several suites
    /// counts toward the first in alphabetical order. Reports are named after their suite, so a name may have up to
    /// 100 letters, digits and `_.+-`, and must not start with `.`, `+` or `-`. The names `all` and `report` are
    /// reserved.
    pub suites: Option<BTreeMap<String, Vec<String>>>,
    /// Tests that gpu-run does not run on a GPU family. FAMILY is any name in the `families` of a visible GPU, ignoring
    /// case and treating `_` as `-`. The family `all` matches every node, even one without a GPU. An empty pattern
    /// excludes nothing.
    #[schemars(extend("x-key" = "FAMILY"))]
    pub exclude: BTreeMap<String, ExcludeConfig>,
    pub detect: DetectConfig,
    pub labels: LabelsConfig,
    pub run: RunConfig,
    pub affected: AffectedConfig,
    pub coverage: CoverageConfig,
    pub report: ReportConfig,
    pub findings: FindingsConfig,
    /// The file that was read, if any.
    #[serde(skip)]
    pub file: Option<PathBuf>,
}

impl Config {
    /// Reads the named file, else `rocm-ci.toml` in the working directory if there is one.
    pub fn load(named: Option<&Path>) -> Result<Self> {
        let default = Path::new(DEFAULT_FILE);
        let Some(path) = named.or_else(|| default.symlink_metadata().is_ok().then_some(default)) else {
            return Ok(Self::default());
        };
        let config: Self = read_toml(path)?;
        crate::secrets::learn(config.run.env.values().flatten());
        Ok(Self { file: Some(path.to_owned()), ..config })
    }

    /// A path from the config: relative ones start at the config's directory.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        self.file.as_deref().and_then(Path::parent).unwrap_or(Path::new("")).join(path)
    }

    /// The file, for a message about one of its settings.
    pub fn name(&self) -> String {
        self.file.clone().unwrap_or_default().display().to_string()
    }
}

pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse_toml(&path.display().to_string(), &text::read_string(path, text::MAX_SETTINGS_BYTES)?)
}

/// Errors name the line and, for an unknown key or word, the nearest known one.
pub fn parse_toml<T: DeserializeOwned>(name: &str, source: &str) -> Result<T> {
    toml::from_str(source).map_err(|error| {
        let line_of = |offset: usize| source.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        let line = error.span().map(|span| format!(":{}", line_of(span.start))).unwrap_or_default();
        anyhow!("{name}{line}: {}", with_suggestion(error.message().trim()))
    })
}

/// serde gives the choices only as text: "unknown field `x`, expected one of `a`, `b`".
fn with_suggestion(message: &str) -> String {
    let what = match message.split('`').next() {
        Some("unknown field ") => "key",
        Some("unknown variant ") => "value",
        _ => return message.to_owned(),
    };
    let mut words = message.split('`').skip(1).step_by(2);
    let typed = words.next().unwrap_or_default();
    let known: Vec<&str> = words.collect();
    let choices = format!("valid {what}s are: {}", known.join(", "));
    format!("unknown {what} `{typed}`; {}", text::did_you_mean(typed, known, &choices))
}
