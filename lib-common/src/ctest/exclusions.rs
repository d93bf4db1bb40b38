//! Tests that a GPU family does not run, from `[exclude.FAMILY]` and from the environment.

use std::env;
use std::fmt;

use anyhow::{Context, Result};

use super::Pattern;
use crate::config::Config;
use crate::lists::unique;
use crate::records::Gpu;

/// In place of a family. It holds on a node without GPUs too.
const EVERY_NODE: &str = "all";
const VARIABLE_SUFFIXES: [(&str, Subject); 2] =
    [("_EXCLUDE_TESTS_REGEX", Subject::Name), ("_EXCLUDE_LABEL_REGEX", Subject::Label)];

/// What a pattern is matched against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Name,
    Label,
}

#[derive(Clone, Debug)]
pub struct Exclusion {
    pub family: String,
    pub subject: Subject,
    pub pattern: Pattern,
    /// The variable or config key that set it.
    pub origin: String,
    /// The project's own words for why.
    pub reason: Option<String>,
}

impl Exclusion {
    /// Case is ignored, and `_` stands for `-`, which a shell variable cannot hold.
    fn applies_to(&self, families: &[String]) -> bool {
        let fold = |name: &str| name.to_lowercase().replace('-', "_");
        fold(&self.family) == EVERY_NODE || families.iter().any(|family| fold(family) == fold(&self.family))
    }

    pub fn matches(&self, name: &str, labels: &[String]) -> bool {
        match self.subject {
            Subject::Name => self.pattern.is_match(name),
            Subject::Label => labels.iter().any(|label| self.pattern.is_match(label)),
        }
    }
}

impl fmt::Display for Exclusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "excluded on {} by {} `{}`", self.family, self.origin, self.pattern.as_str())?;
        self.reason.iter().try_for_each(|reason| write!(f, ": {reason}"))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Exclusions(Vec<Exclusion>);

impl Exclusions {
    /// Loads every family's exclusions, so that a bad pattern is found on any node. Empty patterns are ignored.
    pub fn load(config: &Config) -> Result<Self> {
        let mut exclusions = Self::default();
        for (family, table) in &config.exclude {
            for (key, subject, patterns) in
                [("tests", Subject::Name, &table.tests), ("labels", Subject::Label, &table.labels)]
            {
                for pattern in &patterns.0 {
                    exclusions
                        .add(family, subject, pattern, format!("exclude.{family}.{key}"), table.reason.clone())
                        .with_context(|| config.name())?;
                }
            }
        }
        let mut variables: Vec<_> = env::vars_os().collect();
        variables.sort();
        for (name, value) in variables {
            let name = name.to_string_lossy();
            for (suffix, subject) in VARIABLE_SUFFIXES {
                if let Some(family) = name.strip_suffix(suffix).filter(|family| !family.is_empty()) {
                    exclusions.add(family, subject, &value.to_string_lossy(), name.to_string(), None)?;
                }
            }
        }
        Ok(exclusions)
    }

    fn add(&mut self, family: &str, subject: Subject, text: &str, origin: String, why: Option<String>) -> Result<()> {
        // A YAML block scalar ends in a newline that nobody means as part of the pattern.
        let text = text.trim_end_matches(['\r', '\n']);
        if !text.trim().is_empty() {
            let pattern = Pattern::new(text).with_context(|| origin.clone())?;
            self.0.push(Exclusion { family: family.to_owned(), subject, pattern, origin, reason: why });
        }
        Ok(())
    }

    pub fn all(&self) -> &[Exclusion] {
        &self.0
    }

    /// The exclusions that apply on a node with these families.
    pub fn on(&self, families: &[String]) -> Self {
        Self(self.0.iter().filter(|exclusion| exclusion.applies_to(families)).cloned().collect())
    }

    /// Why a test is excluded, according to the first exclusion that matches it. Narrow with [`Self::on`] first.
    pub fn reason(&self, name: &str, labels: &[String]) -> Option<String> {
        self.0.iter().find(|exclusion| exclusion.matches(name, labels)).map(Exclusion::to_string)
    }
}

/// The families of the GPUs that a test could land on: those that are usable and not masked.
pub fn families_of<'a>(gpus: impl IntoIterator<Item = &'a Gpu>) -> Vec<String> {
    unique(gpus.into_iter().filter(|gpu| gpu.hip_index.is_some()).flat_map(|gpu| gpu.families.clone()))
}
