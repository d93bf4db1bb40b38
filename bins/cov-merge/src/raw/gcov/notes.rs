//! One object's .gcno file with its sources resolved, ready for any number of .gcda files.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use lib_common::codes;
use lib_common::records::Finding;
use rayon::prelude::*;

use super::pairing::Object;
use crate::collector::{Bucket, Collector};
use crate::files::InputFile;
use crate::gcov::{Counters, Counts, Fault, Notes, Scope, Wanted};
use crate::paths;
use crate::sources::{CompiledName, Source};

#[derive(Default)]
pub struct LoadedNotes {
    pub notes: Notes,
    /// By the `id` of each of the notes' files.
    pub sources: Vec<Arc<Source>>,
    /// It also holds the lines of the sources that the selection leaves out, which `add` passes over.
    pub keeps_excluded: bool,
    pub compiled: Option<SystemTime>,
}

pub fn report(collector: &Collector, file: &InputFile, fault: Fault) {
    collector.problems.add(Finding::error(fault.code, fault.message).in_file(paths::shown(&file.path)));
}

impl LoadedNotes {
    /// A fault is reported, and gives `false`.
    pub fn load(&mut self, collector: &Collector, gcno: &InputFile) -> bool {
        self.read(collector, gcno).map_err(|fault| report(collector, gcno, fault)).is_ok()
    }

    pub fn read(&mut self, collector: &Collector, gcno: &InputFile) -> Result<(), Fault> {
        self.sources.clear();
        self.compiled = paths::modified(&gcno.path);
        let keeps_excluded = self.keeps_excluded;
        let mut scope = Resolver { collector, gcno: &gcno.path, sources: &mut self.sources, keeps_excluded };
        self.notes.read(&mut gcno.open()?, &mut scope)
    }

    /// An incremental build keeps the objects of sources that were renamed or deleted. CMake names an object
    /// after its source. Such an object is reported.
    pub fn is_leftover(&self, collector: &Collector, object: &Object) -> bool {
        if collector.settings.raw || object.has_gcda() {
            return false;
        }
        let name = object.gcno.path.file_stem();
        let Some(source) = self.sources.iter().find(|source| source.location.file_name() == name) else { return false };
        let is_gone = source.is_gone(&collector.settings.root);
        if is_gone {
            let message = format!(
                "this object is ignored, because it never ran and its source {} no longer exists; delete it, or clean \
                 the build directory",
                source.path
            );
            collector.problems.in_file(codes::LEFTOVER_OBJECT, &object.gcno.path, message);
        }
        is_gone
    }

    /// `counters` and `counts` only lend their memory.
    pub fn add_object(&self, collector: &Collector, object: &Object, counters: &mut Counters, counts: &mut Counts) {
        for (suite, files) in &object.gcda {
            let bucket = Bucket::of(suite);
            for file in files {
                counters.clear();
                // A fault leaves zeros: leaving the object out would raise the total.
                if let Err(fault) = self.read_gcda(file, counters) {
                    report(collector, file, fault);
                }
                self.add(collector, counters, counts, &bucket, &file.path);
            }
            if files.is_empty() {
                counters.clear();
                self.add(collector, counters, counts, &bucket, &object.gcno.path);
            }
        }
    }

    pub fn read_gcda(&self, gcda: &InputFile, counters: &mut Counters) -> Result<(), Fault> {
        counters.read(&mut gcda.open()?, &self.notes)
    }

    /// `input` is what `--explain` calls these counters.
    pub fn add(&self, collector: &Collector, counters: &Counters, counts: &mut Counts, bucket: &Bucket, input: &Path) {
        let notes = &self.notes;
        counts.solve(notes, counters);
        let counts = &*counts;
        // Threads that have run out of objects help with the largest.
        notes.files().par_iter().for_each(|file| {
            let source = &self.sources[file.id() as usize];
            if source.any_rejection().is_some() {
                return;
            }
            collector.add(source, bucket, |sum, details| {
                details.is_compiled = true;
                details.versions.add_input(self.compiled, counts.lines(notes, file).any(|(_, count)| count != 0));
                for (line, count) in counts.lines(notes, file) {
                    sum.add_line(line, details.count(line, count));
                }
                for (line, branches) in counts.branches(notes, file) {
                    sum.add_branches(line, branches.map(|count| details.count(line, count)));
                }
                for function in counts.functions(notes, file) {
                    let count = details.count(function.line, function.count);
                    sum.add_function(function.name, function.line, function.end_line, count);
                }
            });
            let lines = counts.lines(notes, file).map(|(line, count)| (line, count.max(0).cast_unsigned()));
            collector.explain(source, input, bucket, lines);
        });
    }
}

struct Resolver<'a> {
    collector: &'a Collector,
    gcno: &'a Path,
    sources: &'a mut Vec<Arc<Source>>,
    keeps_excluded: bool,
}

impl Scope for Resolver<'_> {
    fn source(&mut self, name: &[u8], dir: Option<&[u8]>) -> Option<Wanted> {
        let Collector { settings, sources, .. } = self.collector;
        let source = sources.of_compiler(&CompiledName { name, dir, input: self.gcno, earlier: self.sources });
        let is_rejected = source.any_rejection().is_some();
        if source.is_explained && (source.is_foreign || is_rejected) {
            let input = paths::shown(self.gcno).display().to_string();
            self.collector.update(&source, |it| _ = it.details.inputs.insert(input));
        }
        if source.is_foreign || is_rejected && !self.keeps_excluded {
            return None;
        }
        let id = self.sources.iter().position(|known| Arc::ptr_eq(known, &source)).unwrap_or_else(|| {
            self.sources.push(source.clone());
            self.sources.len() - 1
        });
        let markers = &source.annotations(settings).markers;
        Some(Wanted {
            id: id as u32,
            throws: settings.counting.throws,
            lines_without_throws: markers.throw_branches.clone(),
            excluded_targets: markers.branch_targets.clone(),
        })
    }

    fn keeps_function(&mut self, source: u32, name: &[u8]) -> bool {
        let is_dropped = !self.collector.keeps_function(name);
        if is_dropped {
            self.collector.update(&self.sources[source as usize], |it| it.details.internal_functions += 1);
        }
        !is_dropped
    }
}
