//! The tests that the change of one file can affect.

use std::path::Path;

use lib_common::ctest::BuildTree;
use lib_common::diff::FileDiff;
use lib_common::languages::FileKind;
use lib_common::ranges::Ranges;

use super::instrumentation::Objects;
use super::source::{self, Reach};
use super::{ImpactSettings, sides};
use crate::baseline::{Baseline, MeasuredFile};

/// Tests by name, each with why.
type Hits<'a> = Vec<(&'a str, String)>;

pub struct Analyzer<'a> {
    baseline: &'a Baseline,
    root: &'a Path,
    settings: &'a ImpactSettings,
    objects: Objects<'a>,
}

impl<'a> Analyzer<'a> {
    pub fn new(baseline: &'a Baseline, root: &'a Path, tree: &'a BuildTree, settings: &'a ImpactSettings) -> Self {
        Self { baseline, root, settings, objects: Objects::new(tree) }
    }

    /// An `Err` says why any test may be affected, in words that follow the file's name.
    pub fn affected_tests(&self, file: &FileDiff) -> Result<Hits<'a>, String> {
        let mut paths = [&file.old_path, &file.new_path].into_iter().flatten();
        if paths.clone().any(|path| self.settings.affects_all.matches(path)) {
            return Err("is in affected.affects-all".into());
        }
        if paths.clone().any(|path| FileKind::of(path) == FileKind::Cmake) {
            return Err("is part of the build system".into());
        }
        if paths.all(|path| self.settings.harmless.matches(path) && self.baseline.file(path).is_none()) {
            return Ok(Vec::new());
        }
        if file.old_path != file.new_path || file.binary || file.mode_changed {
            return Err("is added, removed, renamed, binary or has a new mode".into());
        }
        let path = file.path();
        let Some(measured) = self.baseline.file(path) else {
            return Err(
                "has no measured line in the base (if no test can notice it, add it to affected.harmless)".into()
            );
        };
        let whole_file = self.reaching(path, 0, u32::MAX, &format!("code of {path}, which changed"));
        if whole_file.is_empty() {
            return Err("was run by no test in the base, so the build may be what runs it".into());
        }
        let is_header = match FileKind::of(path) {
            // Whatever uses a module runs its top level.
            FileKind::Python => return Ok(whole_file),
            FileKind::Source => false,
            FileKind::Header => true,
            _ => return Err("is in a language whose changes cannot be narrowed down".into()),
        };
        let reaches = self.reaches(file, measured)?;
        if reaches.is_empty() {
            return Ok(Vec::new());
        }
        if let Some(object) = self.objects.uninstrumented_copy(path, is_header) {
            return Err(format!("may be compiled into {}, which has no coverage counters", object.display()));
        }
        match self.objects.optimization() {
            Some(flag) if is_header => Err(format!("is a header, whose inlined code may go uncounted under {flag}")),
            Some(_) => Ok(whole_file),
            // Threads lost updates of counters, so a line that a test ran may count as not run.
            None if self.baseline.facts.has_negative_counts => Ok(whole_file),
            None => Ok(reaches.iter().flat_map(|reach| self.hits_of(path, reach)).collect()),
        }
    }

    fn reaches(&self, file: &FileDiff, measured: &MeasuredFile) -> Result<Vec<Reach>, String> {
        let (old, new) = sides::read(&self.root.join(file.path()), file)
            .ok_or_else(|| format!("in {} is neither side of the diff", self.root.display()))?;
        // Two different bytes read as the same U+FFFD, and to the compiler a lone CR ends a comment.
        let mut edited = file.hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| !line.starts_with(' '));
        if edited.any(|line| line.contains([char::REPLACEMENT_CHARACTER, '\r'])) {
            return Err("changed in a line that is not UTF-8, or has a carriage return within it".into());
        }
        source::compare(&old, &new, measured)
    }

    fn hits_of(&self, path: &str, reach: &Reach) -> Hits<'a> {
        let (first, last, what) = match *reach {
            Reach::Line(line) => (line, line, format!("{path}:{line}, which changed")),
            Reach::Function { first, last } => {
                (first, last, format!("the function at {path}:{first}-{last}, which changed"))
            }
            Reach::LineNumbers => (0, u32::MAX, format!("code of {path}, whose own line numbers moved")),
        };
        self.reaching(path, first, last, &what)
    }

    fn reaching(&self, path: &str, first: u32, last: u32, what: &str) -> Hits<'a> {
        let tests = self.baseline.maps.tests_for(path, &Ranges::from_spans([(first, last)]));
        tests.into_iter().map(|name| (name, format!("it ran {what}"))).collect()
    }
}
