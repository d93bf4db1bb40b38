//! The flags, the config and the defaults, resolved into what a project's tests are held to.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use lib_common::config::{Config, LabelRule, RuleLevel};
use lib_common::ctest::{Exclusions, Suites};
use lib_common::records::Severity;
use lib_common::usage_error;

use crate::cli::Cli;
use crate::names::NameSet;

pub struct Policy {
    pub suites: Suites,
    /// Every test needs one label out of each entry.
    pub required: Vec<Vec<String>>,
    /// `None` allows any label.
    pub allowed: Option<NameSet>,
    pub exempt: BTreeMap<LabelRule, NameSet>,
    /// Those of every family.
    pub exclusions: Exclusions,
    levels: BTreeMap<LabelRule, RuleLevel>,
}

impl Policy {
    pub fn resolve(cli: &Cli, config: &Config) -> Result<Self> {
        let suites = if cli.no_suites { Suites::default() } else { Suites::resolve(&cli.suites, config)? };
        let required = required_labels(cli, config)?;

        let from_flags = || cli.allow_label.iter().map(|label| label.trim().to_owned()).collect();
        let extra = if cli.allow_label.is_empty() { config.labels.allowed.clone() } else { Some(from_flags()) };
        let implied = suites.all().iter().flat_map(|suite| &suite.labels).chain(required.iter().flatten());
        let allowed = extra.map(|extra| NameSet::new(extra.into_iter().chain(implied.cloned())));

        let mut exempt: BTreeMap<LabelRule, Vec<String>> =
            config.labels.exempt.iter().map(|(rule, names)| (*rule, names.0.clone())).collect();
        for (rule, name) in &cli.exempt {
            exempt.entry(*rule).or_default().push(name.clone());
        }
        let mut levels = config.labels.severity.clone();
        levels.extend(cli.severity.iter().copied());

        Ok(Self {
            suites,
            required,
            allowed,
            exempt: exempt.into_iter().map(|(rule, names)| (rule, NameSet::new(names))).collect(),
            exclusions: Exclusions::load(config)?,
            levels,
        })
    }

    /// `None` for a rule that is off.
    pub fn severity(&self, rule: LabelRule) -> Option<Severity> {
        match self.levels.get(&rule).copied().unwrap_or_else(|| default_level(rule)) {
            RuleLevel::Error => Some(Severity::Error),
            RuleLevel::Warning => Some(Severity::Warning),
            RuleLevel::Off => None,
        }
    }
}

fn required_labels(cli: &Cli, config: &Config) -> Result<Vec<Vec<String>>> {
    let is_sound = |choices: &Vec<String>| !choices.is_empty() && !choices.iter().any(String::is_empty);
    if cli.require_label.is_empty() {
        let required: Vec<_> = config.labels.required.iter().map(|choices| choices.0.clone()).collect();
        ensure!(required.iter().all(is_sound), "{}: labels.required has an empty entry; remove it", config.name());
        return Ok(required);
    }
    let split = |list: &String| list.split(',').map(|label| label.trim().to_owned()).collect();
    let required: Vec<_> = cli.require_label.iter().map(split).collect();
    ensure!(required.iter().all(is_sound), usage_error("--require-label needs labels, none of them empty"));
    Ok(required)
}

fn default_level(rule: LabelRule) -> RuleLevel {
    use LabelRule::*;
    match rule {
        Unlabelled | LabelOverlap | MissingLabel | UnknownLabel | DuplicateName | DanglingDepends | MissingFixture => {
            RuleLevel::Error
        }
        DependencyCycle | DisabledDependency | EmptySuite | TotalExclusion | UnusedExclusion | UnusedExemption
        | PinnedGpu | NotBuilt | NoTimeout => RuleLevel::Warning,
    }
}

pub fn code(rule: LabelRule) -> String {
    rule.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}
