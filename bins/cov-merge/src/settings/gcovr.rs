//! The keys of a project's gcovr settings that decide its figures.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use lib_common::codes;
use lib_common::config::{CoverageConfig, Percent, parse_toml};
use lib_common::text::{self, MAX_SETTINGS_BYTES};
use serde_json::{Map, Value};

use super::regex::from_python;
use crate::problems::Problems;

const LIMIT_PREFIX: &str = "fail-under-";

/// Minimum percentages, by what follows `fail-under-` in their keys.
pub type GcovrLimits = BTreeMap<String, f64>;

/// Relative to the working directory.
#[derive(Default)]
pub struct GcovrInputs {
    pub search_paths: Vec<PathBuf>,
    /// Each may be a glob.
    pub tracefiles: Vec<PathBuf>,
}

#[derive(Default)]
pub struct GcovrConfig {
    pub limits: GcovrLimits,
    pub keys: CoverageConfig,
    pub inputs: GcovrInputs,
    pub include: Vec<String>,
    pub gcov_filter: Vec<String>,
    pub gcov_exclude: Vec<String>,
    unused: BTreeSet<String>,
    /// The keys that gave `inputs`.
    input_keys: BTreeSet<String>,
}

/// The file that gcovr would read in a directory.
pub fn find(dir: &Path) -> Option<PathBuf> {
    let has_table =
        |file: &PathBuf| text::read_string(file, MAX_SETTINGS_BYTES).is_ok_and(|toml| toml.contains("[tool.gcovr"));
    let mut own = ["gcovr.cfg", "gcovr.toml"].into_iter().map(|name| dir.join(name));
    own.find(|file| file.is_file()).or_else(|| Some(dir.join("pyproject.toml")).filter(has_table))
}

fn parse(file: &Path) -> Result<GcovrConfig> {
    let (source, name) = (text::read_string(file, MAX_SETTINGS_BYTES)?, file.display().to_string());
    let mut config = GcovrConfig::default();
    if file.extension().is_some_and(|extension| extension == "toml") {
        let top: Map<String, Value> = parse_toml(&name, &source)?;
        let table = top.get("tool").and_then(|tool| tool.get("gcovr")?.as_object()).unwrap_or(&top);
        for (key, values) in table {
            for value in values.as_array().map_or(std::slice::from_ref(values), Vec::as_slice) {
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                config.set(key, &text).map_err(|error| anyhow!("{name}: {error}"))?;
            }
        }
        return Ok(config);
    }
    for (line, number) in source.replace("\r\n", "\n").split(['\n', '\r']).map(without_comment).zip(1..) {
        match line.split_once('=') {
            Some((key, value)) => {
                config.set(key.trim(), value.trim()).map_err(|error| anyhow!("{name}:{number}: {error}"))?
            }
            None if line.trim().is_empty() => {}
            None => bail!("{name}:{number}: `{}` is not in the form `key = value`", line.trim()),
        }
    }
    Ok(config)
}

/// A `#` starts a comment only at the start of a line or after a blank, since a pattern may hold one.
fn without_comment(line: &str) -> &str {
    let starts_comment = |at: &usize| line[..*at].chars().next_back().is_none_or(char::is_whitespace);
    &line[..line.match_indices('#').map(|(at, _)| at).find(starts_comment).unwrap_or(line.len())]
}

impl GcovrConfig {
    pub fn read(file: &Path) -> Result<Self> {
        let mut config = parse(file)?;
        // To gcovr, 0 means no limit.
        config.limits.retain(|_, limit| *limit > 0.0);
        for input in config.inputs.search_paths.iter_mut().chain(&mut config.inputs.tracefiles) {
            *input = file.with_file_name(&input);
        }
        Ok(config)
    }

    pub fn report_unused(&self, file: &Path, has_inputs: bool, problems: &Problems) {
        let list = |keys: &BTreeSet<String>| Vec::from_iter(keys.iter().map(String::as_str)).join(", ");
        if !self.unused.is_empty() {
            let message = format!(
                "cov-merge reads only the keys that affect coverage, and ignores these: {}",
                list(&self.unused)
            );
            problems.in_file(codes::UNUSED_GCOVR_KEY, file, message);
        }
        if !has_inputs && !self.input_keys.is_empty() {
            let message =
                format!("these keys are used only when one of the inputs is a directory: {}", list(&self.input_keys));
            problems.in_file(codes::UNUSED_GCOVR_KEY, file, message);
        }
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let switch = || match value.to_lowercase().as_str() {
            "yes" | "true" => Ok(true),
            "no" | "false" => Ok(false),
            _ => Err(anyhow!("`{key}` must be yes or no, not `{value}`")),
        };
        let text = || match value.chars().next() {
            None => Err(anyhow!("`{key}` has no value")),
            Some('"' | '\'') => Err(anyhow!("the value of `{key}` starts with a quote; remove the quotes")),
            Some(_) => Ok(value.to_owned()),
        };
        let pattern = || text().map(|text| from_python(&text));
        let keys = &mut self.keys;
        match key.to_lowercase().replace('_', "-").as_str() {
            "root" => keys.root = Some(text()?.into()),
            "filter" => keys.filter.push(pattern()?),
            "exclude" => keys.exclude.push(pattern()?),
            "exclude-directory" | "exclude-directories" | "gcov-exclude-directory" | "gcov-exclude-directories" => {
                keys.exclude_directory.push(pattern()?);
            }
            "include" => self.include.push(pattern()?),
            "gcov-filter" => self.gcov_filter.push(pattern()?),
            "gcov-exclude" => self.gcov_exclude.push(pattern()?),
            "search-path" => {
                self.inputs.search_paths.push(text()?.into());
                self.input_keys.insert(key.to_owned());
            }
            "add-tracefile" | "cobertura-add-tracefile" => {
                self.inputs.tracefiles.push(text()?.into());
                self.input_keys.insert(key.to_owned());
            }
            "exclude-throw-branches" => keys.exclude_throw_branches = switch()?,
            "exclude-unreachable-branches" => keys.exclude_unreachable_branches = switch()?,
            "exclude-noncode-lines" => keys.exclude_noncode_lines = switch()?,
            "exclude-function-lines" => keys.exclude_function_lines = switch()?,
            "exclude-function" if value.starts_with('/') => keys.exclude_function.push(pattern()?),
            "exclude-function" => keys.exclude_function.push(text()?),
            "exclude-lines-by-pattern" => keys.exclude_lines_by_pattern.push(pattern()?),
            "exclude-branches-by-pattern" => keys.exclude_branches_by_pattern.push(pattern()?),
            "exclude-pattern-prefix" => keys.exclude_pattern_prefix = Some(pattern()?),
            "no-markers" => keys.no_markers = switch()?,
            "include-internal-functions" => keys.include_internal_functions = switch()?,
            // cov-merge always counts as these ask.
            "merge-lines" if switch()? => {}
            "merge-mode-functions" | "source-encoding" => {}
            name if name.starts_with(LIMIT_PREFIX) => {
                let Percent(limit) = value.parse().map_err(|cause| anyhow!("`{key}`: {cause}"))?;
                self.limits.insert(name[LIMIT_PREFIX.len()..].to_owned(), limit);
            }
            _ => drop(self.unused.insert(key.to_owned())),
        }
        Ok(())
    }
}
