//! From a diff's files to the tests that the map shows to have run what changed.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::Path;

use lib_common::ctest::BuildTree;
use lib_common::diff::{Diff, FileDiff};
use lib_common::languages::FileKind;
use lib_common::ranges::Ranges;

use super::build_files::{BuildFiles, file_name};
use super::build_uses::{self, Original};
use super::map::{Map, Reasons};
use super::objects::{Counters, Objects};
use super::source::calls::Macros;
use super::source::{self, Changes, LineNumbers};
use super::{ImpactSettings, optimization, sides};
use crate::baseline::{Baseline, MeasuredFile};

/// What a change does, if it can be narrowed down.
pub struct Impact<'a> {
    pub reached: Reasons<'a>,
    pub changes_compiled_code: bool,
    /// Some of that code may be counted by clang's `--coverage`.
    pub unwinding_loses_counts: bool,
    pub python_files: Vec<&'a str>,
    /// The changed files as the baseline measured them.
    pub old_texts: HashMap<&'a str, String>,
}

/// A changed file that the baseline measured.
struct Edit<'a> {
    path: &'a str,
    kind: FileKind,
    measured: &'a MeasuredFile,
    old: String,
    new: String,
}

/// The build and the sources are looked at only once a question needs them.
pub struct Analyzer<'a> {
    pub baseline: &'a Baseline,
    pub map: &'a Map<'a>,
    pub root: &'a Path,
    tree: &'a BuildTree,
    settings: &'a ImpactSettings,
    build: OnceCell<BuildFiles>,
    macros: OnceCell<Macros>,
    optimization: OnceCell<Option<String>>,
}

impl<'a> Analyzer<'a> {
    pub fn new(
        baseline: &'a Baseline,
        map: &'a Map<'a>,
        root: &'a Path,
        tree: &'a BuildTree,
        settings: &'a ImpactSettings,
    ) -> Self {
        let (build, macros, optimization) = Default::default();
        Self { baseline, map, root, tree, settings, build, macros, optimization }
    }

    pub fn build(&self) -> &BuildFiles {
        self.build.get_or_init(|| BuildFiles::of(self.tree))
    }

    pub fn macros(&self) -> &Macros {
        self.macros.get_or_init(|| Macros::under(self.root))
    }

    /// An `Err` says why any test may be affected.
    pub fn impact_of(&self, diff: &'a Diff) -> Result<Impact<'a>, String> {
        let mut impact = Impact {
            reached: Reasons::new(self.map),
            changes_compiled_code: false,
            unwinding_loses_counts: false,
            python_files: Vec::new(),
            old_texts: HashMap::new(),
        };
        let mut edits = Vec::new();
        for file in &diff.files {
            let path = file.path();
            match self.edit_of(file).map_err(|why| format!("{path} {why}"))? {
                Some(edit) => edits.push(edit),
                // The map also has the files that the figures exclude.
                None => impact.reached.add_file(path, &format!("it ran code of {path}, which changed")),
            }
        }
        if edits.is_empty() {
            return Ok(impact);
        }

        let objects = Objects::new(self.tree, self.build(), &edits.iter().map(|edit| file_name(edit.path)).collect());
        let line_numbers = LineNumbers::new(self.macros());
        for edit in &edits {
            let path = edit.path;
            if edit.kind == FileKind::Python {
                // Whatever uses a module runs its top level.
                impact.reached.add_file(path, &format!("it ran code of {path}, which changed"));
                impact.python_files.push(path);
            } else {
                source::compare(&edit.old, &edit.new, edit.measured, &line_numbers)
                    .and_then(|changes| self.add_changes(edit, &changes, &objects, &mut impact))
                    .map_err(|why| format!("{path} {why}"))?;
            }
        }
        let originals: Vec<Original> = edits.iter().map(|edit| original(edit, &objects)).collect();
        if let Some(why) = build_uses::find(self.build(), self.root, &originals) {
            return Err(why);
        }
        impact.old_texts = edits.into_iter().map(|edit| (edit.path, edit.old)).collect();
        Ok(impact)
    }

    /// `None` for a harmless file. An `Err` says why any test may be affected, in words that follow the file's name.
    fn edit_of(&self, file: &'a FileDiff) -> Result<Option<Edit<'a>>, String> {
        let mut paths = [&file.old_path, &file.new_path].into_iter().flatten();
        if paths.clone().any(|path| self.settings.affects_all.matches(path)) {
            return Err("is in affected.affects-all".into());
        }
        if paths.clone().any(|path| FileKind::of(path) == FileKind::Cmake) {
            return Err("is part of the build system".into());
        }
        if paths.all(|path| self.settings.harmless.matches(path) && self.baseline.file(path).is_none()) {
            return Ok(None);
        }
        if file.old_path != file.new_path || file.binary || file.mode_changed {
            return Err("is added, removed, renamed, binary or has a new mode".into());
        }
        let (path, kind) = (file.path(), FileKind::of(file.path()));
        let Some(measured) = self.baseline.file(path) else {
            return Err(
                "has no measured line in the base (if no test can notice it, add it to affected.harmless)".into()
            );
        };
        if self.map.lines_run(path).is_empty() {
            return Err("was run by no test in the base, so the build may be what runs it".into());
        }
        if !matches!(kind, FileKind::Source | FileKind::Header | FileKind::Python) {
            return Err("is in a language whose changes cannot be narrowed down".into());
        }
        let (old, new) = sides::read(&self.root.join(path), file)
            .ok_or_else(|| format!("in {} is neither side of the diff", self.root.display()))?;
        // Two different bytes read as the same U+FFFD, and to the compiler a lone CR ends a comment.
        let mut edited = file.hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| !line.starts_with(' '));
        if edited.any(|line| line.contains([char::REPLACEMENT_CHARACTER, '\r'])) {
            return Err("changed in a line that is not UTF-8, or has a carriage return within it".into());
        }
        Ok(Some(Edit { path, kind, measured, old, new }))
    }

    fn add_changes(
        &self,
        edit: &Edit,
        changes: &Changes,
        objects: &Objects,
        impact: &mut Impact,
    ) -> Result<(), String> {
        if *changes == Changes::default() {
            return Ok(());
        }
        let (path, is_header) = (edit.path, edit.kind == FileKind::Header);
        let holders = objects.holding(path);
        // In a build with no coverage at all, a source file's own object says nothing about the baseline's.
        if let Some(object) = holders.iter().find(|object| object.counters() == Counters::None)
            && (is_header || !holders.iter().all(|it| it.is_of(path)) || objects.any_has_counters())
        {
            let object = self.build().shown(object.path);
            return Err(format!("may be compiled into {object}, which has no coverage counters"));
        }
        let all_are =
            |kinds: &[Counters]| !holders.is_empty() && holders.iter().all(|it| kinds.contains(&it.counters()));
        impact.changes_compiled_code = true;
        impact.unwinding_loses_counts |= !all_are(&[Counters::Gcc, Counters::SourceBased]);

        // Source-based counters are added before any optimization.
        let flag = if all_are(&[Counters::SourceBased]) { None } else { self.optimization() };
        if let Some(flag) = flag
            && (is_header || !holders.iter().all(|object| object.is_of(path)))
        {
            return Err(format!("is included in other files, where its inlined code may go uncounted under {flag}"));
        }
        let lines_run = self.map.lines_run(path);
        for &(first, last) in &changes.functions {
            if !lines_run.overlaps(&Ranges::from_spans([(first, last)])) {
                return Err(format!("changed in the function at line {first}, which no test is recorded to have run"));
            }
        }

        impact.reached.add(path, &Ranges::from_spans(changes.functions.iter().copied()), |line| {
            let (first, last) = changes.functions[changes.functions.partition_point(|function| function.1 < line)];
            format!("it ran the function at {path}:{first}-{last}, which changed")
        });
        if let Some(flag) = flag {
            impact.reached.add_file(path, &format!("it ran code of {path}, into which {flag} may inline the change"));
        } else if self.baseline.facts.has_negative_counts {
            impact.reached.add_file(path, &format!("it ran code of {path}, which changed, and the base lost counts"));
        } else if changes.moves_line_numbers {
            impact.reached.add_file(path, &format!("it ran code of {path}, whose own line numbers moved"));
        }
        Ok(())
    }

    fn optimization(&self) -> Option<&str> {
        self.optimization.get_or_init(|| optimization::flag(self.tree, &self.build().top)).as_deref()
    }
}

fn original<'a>(edit: &'a Edit, objects: &Objects<'a>) -> Original<'a> {
    let sample = |text: &'a String| if edit.kind == FileKind::Python { text.trim() } else { source::sample(text) };
    let holders = objects.holding(edit.path);
    let compiled_in = holders.iter().map(|object| object.source_name()).collect();
    Original { path: edit.path, samples: [&edit.old, &edit.new].map(sample), compiled_in }
}
