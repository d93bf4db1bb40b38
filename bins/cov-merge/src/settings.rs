//! Flags, `rocm-ci.toml` and gcovr's settings, resolved once.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use lib_common::config::{Config, CoverageConfig};
use lib_common::usage_error;
use regex::bytes::Regex;

use crate::cli::Cli;
use crate::model::Throws;
use crate::paths::PathMap;
use crate::selection::{Pattern, Selection};

const MARKER_PREFIX: &str = "[GL]COVR?";

/// What is counted within a file.
#[derive(Clone, Debug, Default)]
pub struct Counting {
    pub no_markers: bool,
    marker_prefix: Option<Regex>,
    pub throws: Throws,
    pub exclude_unreachable_branches: bool,
    pub exclude_noncode_lines: bool,
    pub exclude_function_lines: bool,
    pub excluded_functions: Vec<Regex>,
    pub excluded_lines: Vec<Regex>,
    pub excluded_branches: Vec<Regex>,
    pub include_internal_functions: bool,
}

impl Counting {
    /// Matches the end of the text before `_EXCL_`.
    pub fn marker_prefix(&self) -> Regex {
        let default = || Regex::new(&format!("{MARKER_PREFIX}$")).expect("the default prefix is valid");
        self.marker_prefix.clone().unwrap_or_else(default)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub raw: bool,
    pub root: Option<PathBuf>,
    pub maps: Vec<PathMap>,
    pub selection: Selection,
    pub counting: Counting,
    pub gcovr_config: Option<PathBuf>,
    pub no_gcovr_config: bool,
    pub warn_on_bad_input: bool,
    pub strict_counts: bool,
    pub explain: Vec<PathBuf>,
}

/// Where some settings were written.
#[derive(Clone, Copy)]
pub struct Layer<'a> {
    /// `None` for the command line.
    pub file: Option<&'a Path>,
    /// The folder that its patterns start at, if not the root.
    pub pattern_base: Option<&'a Path>,
}

impl Layer<'_> {
    /// A setting as the user wrote it, for messages.
    pub fn name(self, key: &str, value: &str) -> String {
        match self.file {
            None => format!("--{key} '{value}'"),
            Some(file) => format!("{key} '{value}' in {}", file.display()),
        }
    }

    fn path(self, path: &Path) -> PathBuf {
        self.file.and_then(Path::parent).unwrap_or(Path::new("")).join(path)
    }

    fn patterns(self, key: &str, texts: &[String]) -> Result<Vec<Pattern>> {
        texts.iter().map(|text| Ok(Pattern::new(text, self.regex(key, text, ("^", ""))?, key, self))).collect()
    }

    fn regex(self, key: &str, text: &str, (before, after): (&str, &str)) -> Result<Regex> {
        // Checked alone first, or `a)(b` would pass.
        Regex::new(text).and_then(|_| Regex::new(&format!("{before}(?:{text}){after}"))).map_err(|error| {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            let hint = if text.starts_with('*') { "; this is no glob, so write `.*` for `*`" } else { "" };
            anyhow!("{} is no valid regular expression: {cause}{hint}", self.name(key, text))
        })
    }
}

impl Settings {
    pub fn resolve(cli: &Cli, config: &Config) -> Result<Self> {
        let mut settings = Self { raw: cli.raw, explain: cli.explain.clone(), ..Self::default() };
        let flags = Layer { file: None, pattern_base: None };
        settings.add(&cli.settings.clone().into(), flags).map_err(|error| usage_error(format!("{error:#}")))?;
        if let Some(file) = &config.file {
            settings.add(&config.coverage, Layer { file: Some(file), pattern_base: None })?;
        }
        Ok(settings)
    }

    /// Adds settings that rank below those added before. Lists add up, except that only the first filters hold.
    pub fn add(&mut self, keys: &CoverageConfig, layer: Layer) -> Result<()> {
        self.root = self.root.take().or_else(|| keys.root.as_deref().map(|root| layer.path(root)));
        for map in &keys.map_path {
            self.maps.push(
                PathMap::parse(map, layer)
                    .with_context(|| format!("{} is not FROM=TO", layer.name("map-path", map)))?,
            );
        }
        if self.gcovr_config.is_none() && !self.no_gcovr_config {
            self.gcovr_config = keys.gcovr_config.as_deref().map(|file| layer.path(file));
            self.no_gcovr_config = keys.no_gcovr_config;
        }
        self.warn_on_bad_input |= keys.warn_on_bad_input;
        self.strict_counts |= keys.strict_counts;
        if !self.raw || layer.file.is_none() {
            self.add_selection(keys, layer)?;
        }
        if self.raw {
            (self.counting.no_markers, self.counting.include_internal_functions) = (true, true);
            return Ok(());
        }
        self.add_counting(keys, layer)
    }

    fn add_selection(&mut self, keys: &CoverageConfig, layer: Layer) -> Result<()> {
        let (filters, selection) = (layer.patterns("filter", &keys.filter)?, &mut self.selection);
        if selection.files.filters.is_empty() {
            selection.files.filters = filters;
        }
        selection.files.excludes.extend(layer.patterns("exclude", &keys.exclude)?);
        selection.excluded_folders.extend(layer.patterns("exclude-directory", &keys.exclude_directory)?);
        for (suite, keys) in &keys.suites {
            let rules = selection.suites.entry(suite.clone()).or_default();
            rules.filters = layer.patterns(&format!("suites.{suite}.filter"), &keys.filter)?;
            rules.excludes = layer.patterns(&format!("suites.{suite}.exclude"), &keys.exclude)?;
        }
        Ok(())
    }

    fn add_counting(&mut self, keys: &CoverageConfig, layer: Layer) -> Result<()> {
        let counting = &mut self.counting;
        counting.no_markers |= keys.no_markers;
        if let (None, Some(prefix)) = (&counting.marker_prefix, &keys.exclude_pattern_prefix) {
            counting.marker_prefix = Some(layer.regex("exclude-pattern-prefix", prefix, ("", "$"))?);
        }
        counting.throws = counting.throws.max(match (keys.exclude_call_branches, keys.exclude_throw_branches) {
            (true, _) => Throws::DropWithReturn,
            (false, true) => Throws::Drop,
            (false, false) => Throws::Keep,
        });
        counting.exclude_unreachable_branches |= keys.exclude_unreachable_branches;
        counting.exclude_noncode_lines |= keys.exclude_noncode_lines;
        counting.exclude_function_lines |= keys.exclude_function_lines;
        counting.include_internal_functions |= keys.include_internal_functions;
        for name in &keys.exclude_function {
            let between_slashes = name.strip_prefix('/').and_then(|rest| rest.strip_suffix('/'));
            let text = between_slashes.map_or_else(|| regex::escape(name), str::to_owned);
            counting.excluded_functions.push(layer.regex("exclude-function", &text, ("^", "$"))?);
        }
        for text in &keys.exclude_lines_by_pattern {
            counting.excluded_lines.push(layer.regex("exclude-lines-by-pattern", text, ("^", ""))?);
        }
        for text in &keys.exclude_branches_by_pattern {
            counting.excluded_branches.push(layer.regex("exclude-branches-by-pattern", text, ("^", ""))?);
        }
        Ok(())
    }
}
