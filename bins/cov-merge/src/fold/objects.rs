//! Compiled objects: each one's notes are read once, and then its counters of every suite.

use std::cmp::Reverse;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use indicatif::ProgressBar;
use lib_common::records::Finding;

use crate::explain;
use crate::gcov::{Counters, Counts, Fault, Notes, Scope, Wanted};
use crate::inputs::{InputFile, Object};
use crate::paths::{self, Bucket, Build, Source};
use crate::session::Session;
use crate::source::is_internal_function;

pub fn objects(session: &Session, mut objects: Vec<Object>, progress: &ProgressBar) {
    objects.retain(|object| !session.settings.selection.excludes_object(&object.notes.path, session.root()));
    // The largest go first, so that no thread is left alone with one at the end.
    objects.sort_by_cached_key(|object| Reverse(object.notes.size()));
    let next = AtomicUsize::new(0);
    rayon::broadcast(|_| {
        let (mut loaded, mut counters, mut counts) = <(LoadedNotes, Counters, Counts)>::default();
        while let Some(object) = objects.get(next.fetch_add(1, Ordering::Relaxed)) {
            if loaded.load(session, &object.notes) {
                loaded.add_object(session, object, &mut counters, &mut counts);
            }
            progress.inc(1);
        }
    });
}

/// Notes with their sources resolved, ready for any number of counters.
#[derive(Default)]
pub struct LoadedNotes {
    pub notes: Notes,
    /// By the `id` of each of the notes' files.
    pub sources: Vec<Arc<Source>>,
    keeps_excluded: bool,
}

fn report(session: &Session, file: &InputFile, fault: Fault) {
    session.problems.bad_input(fault.code, &file.path, fault.message);
}

impl LoadedNotes {
    /// Notes that also hold the lines of the sources that the selection leaves out, which `add` passes over.
    pub fn with_excluded_sources() -> Self {
        Self { keeps_excluded: true, ..Self::default() }
    }

    /// A fault is reported, and gives `false`.
    pub fn load(&mut self, session: &Session, file: &InputFile) -> bool {
        self.read(session, file).map_err(|fault| report(session, file, fault)).is_ok()
    }

    pub fn read(&mut self, session: &Session, file: &InputFile) -> Result<(), Fault> {
        self.sources.clear();
        let keeps_excluded = self.keeps_excluded;
        let mut scope = Resolver { session, notes: &file.path, sources: &mut self.sources, keeps_excluded };
        self.notes.read(&mut file.open()?, &mut scope)
    }

    /// `counters` and `counts` only lend their memory.
    fn add_object(&self, session: &Session, object: &Object, counters: &mut Counters, counts: &mut Counts) {
        if let Some(source) = self.removed_source(session, object) {
            let message = format!("its source {} is gone and it never ran, so it is left out; delete it", source.path);
            let finding = Finding::warning("leftover-object", message).in_file(paths::for_people(&object.notes.path));
            return session.problems.add(finding);
        }
        self.add_counters(session, object, counters, counts);
    }

    /// Also for an object that is known to have run, though `object` lists no counters.
    pub fn add_counters(&self, session: &Session, object: &Object, counters: &mut Counters, counts: &mut Counts) {
        for (suite, files) in &object.counters {
            let bucket = Bucket::of(suite.as_deref());
            for file in files {
                self.read_counters(session, file, counters);
                counts.solve(&self.notes, counters);
                self.add(session, counts, &bucket, &file.path);
            }
            if files.is_empty() {
                counters.clear();
                counts.solve(&self.notes, counters);
                self.add(session, counts, &bucket, &object.notes.path);
            }
        }
    }

    /// An incremental build keeps the objects of sources that were renamed or deleted. CMake names an object
    /// after its source, whose absence says so only if the checkout is here and the file was not generated.
    fn removed_source(&self, session: &Session, object: &Object) -> Option<&Arc<Source>> {
        let is_idle = !session.settings.raw && object.counters.values().all(Vec::is_empty);
        let name = object.notes.path.file_stem().filter(|_| is_idle)?;
        self.sources.iter().find(|source| source.location.file_name() == Some(name)).filter(|source| {
            !source.location.exists()
                && source.location.parent().is_some_and(Path::is_dir)
                && Build::folder_of(&source.location).is_none()
                && session.root().join(Build::PROJECT_FILE).is_file()
        })
    }

    /// A fault is reported and leaves zeros: leaving the object out would raise the total.
    fn read_counters(&self, session: &Session, file: &InputFile, counters: &mut Counters) {
        counters.clear();
        if let Err(fault) =
            file.open().map_err(Fault::from).and_then(|mut input| counters.read(&mut input, &self.notes))
        {
            report(session, file, fault);
        }
    }

    /// `input` is what `--explain` calls these counts.
    pub fn add(&self, session: &Session, counts: &Counts, bucket: &Bucket, input: &Path) {
        let notes = &self.notes;
        for file in notes.files() {
            let source = &self.sources[file.id() as usize];
            if source.rejection.is_some() {
                continue;
            }
            let usable = |line: u32, count: i64| {
                u64::try_from(count).unwrap_or_else(|_| {
                    session.note_clamped(source, line);
                    0
                })
            };
            source.update(bucket, |sum| {
                counts.lines(notes, file).for_each(|(line, count)| sum.add_line(line, usable(line, count)));
                for (line, branches) in counts.branches(notes, file) {
                    sum.add_branches(line, branches.map(|count| usable(line, count)));
                }
                for function in counts.functions(notes, file) {
                    sum.add_function(
                        function.name,
                        function.line,
                        function.end_line,
                        usable(function.line, function.count),
                    );
                }
            });
            if source.is_explained {
                let lines = counts.lines(notes, file).map(|(line, count)| (line, count.max(0).cast_unsigned()));
                explain::note_feed(source, input, bucket, lines);
            }
        }
    }
}

struct Resolver<'a> {
    session: &'a Session<'a>,
    notes: &'a Path,
    sources: &'a mut Vec<Arc<Source>>,
    keeps_excluded: bool,
}

impl Scope for Resolver<'_> {
    fn source(&mut self, name: &[u8], folder: Option<&[u8]>) -> Option<Wanted> {
        let source = self.session.sources.of_compiler(name, folder, self.notes);
        if source.is_foreign || source.rejection.is_some() {
            if source.is_explained {
                explain::note_mention(&source, self.notes);
            }
            if source.is_foreign || !self.keeps_excluded {
                return None;
            }
        }
        source.is_compiled.store(true, Ordering::Relaxed);
        let id = self.sources.iter().position(|known| Arc::ptr_eq(known, &source)).unwrap_or_else(|| {
            self.sources.push(source.clone());
            self.sources.len() - 1
        });
        let markers = &self.session.annotations(&source).markers;
        Some(Wanted {
            id: id as u32,
            throws: self.session.settings.counting.throws,
            lines_without_throws: markers.throw_branches.clone(),
            excluded_targets: markers.branch_targets.clone(),
        })
    }

    fn keeps_function(&mut self, source: u32, name: &[u8]) -> bool {
        let is_dropped = !self.session.settings.counting.include_internal_functions && is_internal_function(name);
        if is_dropped {
            self.sources[source as usize].internal_functions.fetch_add(1, Ordering::Relaxed);
        }
        !is_dropped
    }
}
