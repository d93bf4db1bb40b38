//! Flags, `rocm-ci.toml` and gcovr's settings, resolved once.

mod gcovr;
mod layer;
mod path_map;
mod regex;
mod root;
mod selection;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use anyhow::Result;
use lib_common::codes;
use lib_common::config::{Config, CoverageConfig};
use lib_common::{diff, usage_error};

use self::gcovr::GcovrConfig;
pub use self::gcovr::{GcovrInputs, GcovrLimits};
use self::layer::{Label, Layer};
use self::path_map::PathMaps;
pub use self::regex::Regex;
pub use self::root::{Aliases, Build, RootHints, StreamRoot};
pub use self::selection::Candidate;
use self::selection::Selection;
use crate::formats::Exporters;
use crate::model::Throws;
use crate::paths;
use crate::problems::Problems;

const MARKER_PREFIX: &str = "[GL]COVR?";

/// All that a merge is asked to do. It comes from [`Options::resolve`] and never changes.
#[derive(Clone, Default)]
pub struct Settings {
    /// Absolute, with links resolved.
    pub root: PathBuf,
    /// The user chose the root, not the inputs.
    pub root_is_given: bool,
    /// The root's path in its repository, if the streams are of different directories of that.
    pub package_prefix: Option<String>,
    pub raw: bool,
    pub maps: PathMaps,
    pub selection: Selection,
    pub counting: Counting,
    pub exporters: Exporters,
    pub check_report_totals: bool,
    pub warn_on_bad_input: bool,
    pub strict_counts: bool,
    pub allow_missing_shards: bool,
    pub explain: Vec<PathBuf>,
    pub gcovr_limits: GcovrLimits,
}

impl Settings {
    /// Whether it matters which stream some saved coverage came from.
    pub fn needs_provenance(&self) -> bool {
        !self.maps.0.is_empty() || !self.explain.is_empty()
    }

    /// Where a stream's paths start, relative to the root.
    pub fn dir_of_package<'a>(&self, stream: &'a StreamRoot) -> &'a str {
        let prefixes = stream.repository_prefix.as_ref().zip(self.package_prefix.as_ref());
        prefixes.and_then(|(own, of_root)| own.strip_prefix(of_root)).unwrap_or_default()
    }

    /// The patterns that backtracked too much to give an answer.
    pub fn failed_patterns(&self) -> impl Iterator<Item = &Regex> {
        let Counting { marker_prefix, excluded_functions, excluded_lines, excluded_branches, .. } = &self.counting;
        let of_counting = marker_prefix.iter().chain(excluded_functions).chain(excluded_lines).chain(excluded_branches);
        of_counting.chain(self.selection.patterns(|_| true).map(|it| &it.regex)).filter(|regex| regex.gave_up())
    }

    /// Those that change which lines of a file count, as flags.
    pub fn line_settings(&self) -> BTreeSet<String> {
        let counting = &self.counting;
        let switches = [
            ("--raw", self.raw),
            ("--no-markers", counting.no_markers),
            ("--exclude-noncode-lines", counting.exclude_noncode_lines),
            ("--exclude-function-lines", counting.exclude_function_lines),
            ("--include-internal-functions", counting.include_internal_functions),
        ];
        let mut flags: BTreeSet<String> = switches.iter().filter(|it| it.1).map(|it| it.0.to_owned()).collect();
        flags.extend(counting.marker_prefix.iter().map(|it| format!("--exclude-pattern-prefix {it}")));
        flags.extend(counting.excluded_functions.iter().map(|it| format!("--exclude-function {it}")));
        flags.extend(counting.excluded_lines.iter().map(|it| format!("--exclude-lines-by-pattern {it}")));
        flags
    }

    /// The patterns and path maps that have matched nothing.
    pub fn unmatched(&self, has_suite: impl Fn(&str) -> bool) -> impl Iterator<Item = &Label> {
        let labels =
            self.selection.patterns(has_suite).map(|it| &it.label).chain(self.maps.0.iter().map(|map| &map.label));
        labels.filter(|label| !label.matched.load(Ordering::Relaxed))
    }
}

/// The flags and `rocm-ci.toml`. They lack the root, which may depend on the inputs, and gcovr's settings there.
#[derive(Clone, Default)]
pub struct Options {
    settings: Settings,
    root: Option<PathBuf>,
    gcovr_config: Option<PathBuf>,
    no_gcovr_config: bool,
    /// The inputs that gcovr's settings name are among the operands.
    has_gcovr_inputs: bool,
}

impl Options {
    /// `base` has the settings that are not keys of `[coverage]`.
    pub fn new(base: Settings, flags: &CoverageConfig, config: &Config) -> Result<Self> {
        let mut options = Self { settings: base, ..Self::default() };
        options
            .add(flags, Layer { file: None, pattern_base: None })
            .map_err(|error| usage_error(format!("{error:#}")))?;
        if let Some(file) = &config.file {
            options.add(&config.coverage, Layer { file: Some(file), pattern_base: None })?;
        }
        Ok(options)
    }

    pub fn needs_provenance(&self) -> bool {
        self.settings.needs_provenance()
    }

    /// Chooses the root, and adds the gcovr settings that lie there.
    pub fn resolve(&self, builds: &[Build], hints: &RootHints, problems: &Problems) -> Settings {
        let root = hints.choose_root(self.root.as_deref(), builds);
        let options = self.with_gcovr(&root, problems).unwrap_or_else(|error| {
            problems.add(codes::BAD_GCOVR_CONFIG.finding(format!("{error:#}; fix it, or pass --no-gcovr-config")));
            self.clone()
        });
        let root_is_given = options.root.is_some();
        let root = options.root.map_or(root, |given| paths::real(&given));
        let package_prefix = hints.shared_prefix().map(|shared| diff::repository_prefix(&root).unwrap_or(shared));
        Settings { root, root_is_given, package_prefix, ..options.settings }
    }

    /// The inputs that gcovr's settings add to the operands that are directories, and the root that they replace.
    /// A fault in the settings is left for `resolve` to report.
    pub fn take_gcovr_inputs(&mut self, dirs: &BTreeSet<PathBuf>) -> Option<(GcovrInputs, PathBuf)> {
        let hints = RootHints::default();
        let root = hints.choose_root(self.root.as_deref(), &hints.builds(dirs));
        let file = self.gcovr_file(&root)?;
        let config = GcovrConfig::read(&file).ok()?;
        self.has_gcovr_inputs = true;
        let own_root = config.keys.root.filter(|_| self.root.is_none());
        let layer = Layer { file: Some(&file), pattern_base: None };
        Some((config.inputs, own_root.map_or(root, |root| paths::real(&layer.path(&root)))))
    }

    fn gcovr_file(&self, root: &Path) -> Option<PathBuf> {
        if self.no_gcovr_config || self.settings.raw {
            return None;
        }
        let here = || if self.root.is_none() { gcovr::find(&paths::working_dir()) } else { None };
        Some(paths::shown(&self.gcovr_config.clone().or_else(|| gcovr::find(root)).or_else(here)?))
    }

    fn with_gcovr(&self, root: &Path, problems: &Problems) -> Result<Self> {
        let mut options = self.clone();
        let Some(file) = self.gcovr_file(root) else { return Ok(options) };
        let config = GcovrConfig::read(&file)?;
        config.report_unused(&file, self.has_gcovr_inputs, problems);
        // gcovr's patterns start at the directory of the file that holds them.
        let dir = paths::real(file.parent().unwrap_or(Path::new("")));
        let is_root = dir == root && (config.keys.root.is_none() || self.root.is_some());
        let layer = Layer { file: Some(&file), pattern_base: (!is_root).then_some(&dir) };
        options.add(&config.keys, layer)?;
        options.settings.selection.add_gcovrs(&config, layer)?;
        options.settings.gcovr_limits = config.limits;
        Ok(options)
    }

    /// Adds settings that rank below those added before. Lists add up, except that only the first filters hold.
    fn add(&mut self, keys: &CoverageConfig, layer: Layer) -> Result<()> {
        if self.root.is_none() {
            self.root = keys.root.as_deref().map(|root| layer.path(root));
        }
        if self.gcovr_config.is_none() && !self.no_gcovr_config {
            self.gcovr_config = keys.gcovr_config.as_deref().map(|file| layer.path(file));
            self.no_gcovr_config = keys.no_gcovr_config;
        }
        let settings = &mut self.settings;
        settings.maps.add(&keys.map_path, layer)?;
        settings.warn_on_bad_input |= keys.warn_on_bad_input;
        settings.strict_counts |= keys.strict_counts;
        if !settings.raw || layer.file.is_none() {
            settings.selection.add(keys, layer)?;
        }
        if settings.raw {
            settings.counting.include_internal_functions = true;
            return Ok(());
        }
        settings.counting.add(keys, layer)
    }
}

/// What is counted within a file.
#[derive(Clone, Default)]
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
        let default = || Regex::new(&format!("{MARKER_PREFIX}$"), String::new()).expect("the default prefix is valid");
        self.marker_prefix.clone().unwrap_or_else(default)
    }

    fn add(&mut self, keys: &CoverageConfig, layer: Layer) -> Result<()> {
        self.no_markers |= keys.no_markers;
        if let (None, Some(prefix)) = (&self.marker_prefix, &keys.exclude_pattern_prefix) {
            self.marker_prefix = Some(layer.regex("exclude-pattern-prefix", prefix, ("", "$"))?);
        }
        if keys.exclude_call_branches {
            self.throws = Throws::DropWithReturn;
        } else if keys.exclude_throw_branches {
            self.throws = self.throws.max(Throws::Drop);
        }
        self.exclude_unreachable_branches |= keys.exclude_unreachable_branches;
        self.exclude_noncode_lines |= keys.exclude_noncode_lines;
        self.exclude_function_lines |= keys.exclude_function_lines;
        self.include_internal_functions |= keys.include_internal_functions;
        for name in &keys.exclude_function {
            let between_slashes = name.strip_prefix('/').and_then(|rest| rest.strip_suffix('/'));
            let text = between_slashes.map_or_else(|| fancy_regex::escape(name).into_owned(), str::to_owned);
            self.excluded_functions.push(layer.regex("exclude-function", &text, ("^", "$"))?);
        }
        for text in &keys.exclude_lines_by_pattern {
            self.excluded_lines.push(layer.regex("exclude-lines-by-pattern", text, ("^", ""))?);
        }
        for text in &keys.exclude_branches_by_pattern {
            self.excluded_branches.push(layer.regex("exclude-branches-by-pattern", text, ("^", ""))?);
        }
        Ok(())
    }
}
