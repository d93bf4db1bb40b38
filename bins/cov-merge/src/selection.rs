//! Which files are counted.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use regex::bytes::Regex;

use crate::paths;
use crate::settings::Layer;

/// A file or folder, in the forms that patterns see.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub shown: &'a str,
    pub absolute: &'a Path,
    pub root: &'a Path,
}

#[derive(Clone, Debug)]
enum Subject {
    Shown,
    Absolute,
    /// The way there from a folder (the root, if none), with `..` where it leads out.
    Relative(Option<PathBuf>),
}

#[derive(Clone, Debug)]
pub struct Pattern {
    /// As the user wrote it, with its flag or key.
    pub name: String,
    pub is_flag: bool,
    regex: Regex,
    subject: Subject,
    matched: Arc<AtomicBool>,
}

impl Pattern {
    pub fn new(text: &str, regex: Regex, key: &str, layer: Layer) -> Self {
        let start = text.trim_start_matches('^');
        let subject = if start.starts_with('/') {
            Subject::Absolute
        } else if start.starts_with("../") || start.starts_with(r"\.\./") || layer.pattern_base.is_some() {
            Subject::Relative(layer.pattern_base.map(Path::to_owned))
        } else {
            Subject::Shown
        };
        Self { name: layer.name(key, text), is_flag: layer.file.is_none(), regex, subject, matched: Arc::default() }
    }

    fn matches(&self, candidate: Candidate) -> bool {
        let matches = match &self.subject {
            Subject::Shown => self.regex.is_match(candidate.shown.as_bytes()),
            Subject::Absolute => self.regex.is_match(candidate.absolute.as_os_str().as_bytes()),
            Subject::Relative(base) => {
                let way = paths::way(base.as_deref().unwrap_or(candidate.root), candidate.absolute);
                self.regex.is_match(way.as_os_str().as_bytes())
            }
        };
        self.matched.fetch_or(matches, Ordering::Relaxed);
        matches
    }

    fn has_matched(&self) -> bool {
        self.matched.load(Ordering::Relaxed)
    }
}

/// Every pattern is tried, so that none is said to match nothing because another came first.
fn first_match<'a>(patterns: &'a [Pattern], candidate: Candidate) -> Option<&'a Pattern> {
    patterns.iter().filter(|pattern| pattern.matches(candidate)).fold(None, |first, pattern| first.or(Some(pattern)))
}

#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub filters: Vec<Pattern>,
    pub excludes: Vec<Pattern>,
}

impl Rules {
    /// Why a file is left out, if it is.
    pub fn rejection(&self, file: Candidate) -> Option<String> {
        let passes = first_match(&self.filters, file).is_some() || self.filters.is_empty();
        match first_match(&self.excludes, file) {
            Some(pattern) => Some(format!("it matches {}", pattern.name)),
            None if passes => None,
            None => {
                let names: Vec<&str> = self.filters.iter().map(|pattern| pattern.name.as_str()).collect();
                Some(format!("it does not match {}", names.join(" or ")))
            }
        }
    }

    /// Whether a filter asks in so many words for this file outside the root.
    pub fn reaches_out_to(&self, file: Candidate) -> bool {
        self.filters.iter().any(|pattern| !matches!(pattern.subject, Subject::Shown) && pattern.matches(file))
    }

    fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.filters.iter().chain(&self.excludes)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub files: Rules,
    /// Each narrows one suite's own records; what the suite ran still counts towards `all`.
    pub suites: BTreeMap<String, Rules>,
    pub excluded_folders: Vec<Pattern>,
}

impl Selection {
    pub fn excludes_object(&self, notes: &Path, root: &Path) -> bool {
        let folders = notes.ancestors().skip(1).take_while(|folder| !root.starts_with(folder));
        !self.excluded_folders.is_empty()
            && folders.fold(false, |excluded, folder| {
                let shown = folder.strip_prefix(root).unwrap_or(folder).to_string_lossy();
                first_match(&self.excluded_folders, Candidate { shown: &shown, absolute: folder, root }).is_some()
                    || excluded
            })
    }

    /// Patterns for a suite that did not run had nothing to match.
    pub fn unmatched(&self, has_suite: impl Fn(&str) -> bool) -> Vec<&Pattern> {
        let of_suites =
            self.suites.iter().filter(|(suite, _)| has_suite(suite)).flat_map(|(_, rules)| rules.patterns());
        let all = self.files.patterns().chain(&self.excluded_folders).chain(of_suites);
        all.filter(|pattern| !pattern.has_matched()).collect()
    }
}
