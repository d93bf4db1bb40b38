//! gcov's data as an input: each object's .gcno file is read once, and then its .gcda files of every suite.

mod notes;
mod pairing;
mod per_test;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use indicatif::ProgressBar;
use lib_common::records::CoverageData;

use self::notes::LoadedNotes;
use self::pairing::{Pairing, kind_by_name};
use self::per_test::{ObjectCache, Queued};
use super::{BuildDirs, Clue, Files, Place, Presence, RawKind, Trace};
use crate::collector::Collector;
use crate::files::{DataDir, InputFile, SuiteName};
use crate::gcov::{Counters, Counts, Kind};
use crate::paths;
use crate::problems::Problems;

#[derive(Default)]
pub struct Gcov {
    pairing: Pairing,
    queue: Vec<Queued>,
    cache: ObjectCache,
    /// Builds that were searched while their tests still ran, and so could still compile or delete objects.
    busy_builds: BTreeSet<PathBuf>,
}

impl Gcov {
    pub fn new(problems: &Problems) -> Self {
        Self { pairing: Pairing::new(problems), ..Self::default() }
    }

    fn add_run(&mut self, gcda_files: BTreeSet<InputFile>, dir: &DataDir, is_traced: bool, dirs: &mut BuildDirs) {
        if let Some(build) = &dir.build {
            self.pairing.add_build(build, &dir.suite);
        }
        let mut queued = Queued { dir_number: dir.number, files: Vec::new(), has_orphans: false, key: None };
        if is_traced && dir.test.is_some() {
            self.busy_builds.extend(dir.build.clone());
            queued.key = dir.path.parent().map(|run| (run.to_owned(), dir.suite.clone()));
        }
        let prefix = paths::real(&dir.path).join(CoverageData::GCOV_FOLDER);
        for gcda in gcda_files {
            let original = gcda.path.strip_prefix(&prefix).ok().map(|below| Path::new("/").join(below));
            if !is_traced {
                self.pairing.add_gcda(gcda, original, &dir.suite);
            } else if let Some(gcno) = self.pairing.pair_now(&gcda, original, &dir.suite, &mut dirs.builds) {
                queued.files.push((gcno, gcda));
            } else {
                queued.has_orphans = true;
            }
        }
        if queued.has_orphans || !queued.files.is_empty() {
            self.queue.push(queued);
        }
    }
}

impl RawKind for Gcov {
    fn recognise(&self, clue: Clue) -> Option<Kind> {
        match clue {
            Clue::Head(head) => Kind::of(head),
            Clue::Found(path) | Clue::Damaged(path) => kind_by_name(path),
        }
    }

    fn add(&mut self, files: Files, place: Place, suite: &SuiteName, dirs: &mut BuildDirs) {
        match place {
            Place::Run { dir, is_traced } => return self.add_run(files.counters, dir, is_traced, dirs),
            Place::Searched(dir, builds) => {
                dirs.add_builds_holding(&files.notes, builds);
                self.pairing.set_tree(dir, files.notes).insert(suite.clone());
            }
            Place::Named => {
                for gcno in files.notes {
                    self.pairing.add_named_gcno(gcno, suite, &mut dirs.builds);
                }
            }
        }
        for gcda in files.counters {
            self.pairing.add_gcda(gcda, None, suite);
        }
    }

    fn sum(&mut self, collector: &Collector, _: &BuildDirs, _: bool) -> Vec<Trace> {
        self.queue.drain(..).map(|queued| queued.trace(&mut self.cache, collector)).collect()
    }

    fn pair(&mut self, dirs: &mut BuildDirs) {
        for build in &self.busy_builds {
            self.pairing.search_build(build);
        }
        self.pairing.pair_all(&mut dirs.builds);
    }

    fn read(self: Box<Self>, collector: &Collector, _: &BuildDirs, progress: &ProgressBar) -> Presence {
        let (mut objects, cache, settings) = (self.pairing.into_objects(), self.cache, &collector.settings);
        let presence = if !cache.is_empty() || objects.iter().any(|object| object.has_gcda()) {
            Presence::Counters
        } else if objects.is_empty() {
            return Presence::Nothing;
        } else {
            Presence::OnlyNotes
        };
        // An object that a test has deleted counts in no suite, but what earlier tests ran of it does.
        objects.retain(|object| cache.contains_key(&object.gcno.path) || !object.gcda.is_empty());
        objects.retain(|object| !settings.selection.excludes_object(&object.gcno.path, &settings.root));
        // The largest go first, so that no thread is left alone with one at the end.
        objects.sort_by_cached_key(|object| Reverse(object.gcno.size()));
        progress.inc_length(objects.len() as u64);
        let next = AtomicUsize::new(0);
        rayon::broadcast(|_| {
            let (mut loaded, mut counters, mut counts) = <(LoadedNotes, Counters, Counts)>::default();
            while let Some(object) = objects.get(next.fetch_add(1, Ordering::Relaxed)) {
                if let Some(cached) = cache.get(&object.gcno.path) {
                    if let Some(loaded) = cached.add_sums(collector, &mut counts) {
                        loaded.add_object(collector, object, &mut counters, &mut counts);
                    }
                } else if loaded.load(collector, &object.gcno) && !loaded.is_leftover(collector, object) {
                    loaded.add_object(collector, object, &mut counters, &mut counts);
                }
                progress.inc(1);
            }
        });
        presence
    }
}
