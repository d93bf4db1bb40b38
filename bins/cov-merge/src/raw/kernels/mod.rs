//! kernel-cov's data as an input: each object's .kcno file, and the .kcda files that name it by its ID.

mod counts;
mod object;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use lib_common::codes;
use lib_common::kernel_data::{COUNTS_EXTENSION, COUNTS_START, NOTES_EXTENSION, NOTES_START};
use lib_common::records::Finding;
use rayon::prelude::*;

use self::counts::Counts;
use self::object::Object;
use super::{BuildDirs, Clue, FileKind, Files, Place, Presence, RawKind, Trace};
use crate::collector::Collector;
use crate::files::{InputFile, SuiteName, search, without_repeats};
use crate::paths;
use crate::problems::Problems;
use crate::settings::Build;

/// A directory or a file that was named, or the build of a run. Its objects count in its suites, run or not.
#[derive(Default)]
struct Tree {
    notes: BTreeSet<InputFile>,
    suites: BTreeSet<SuiteName>,
    /// It is searched only when its notes are needed, since tests may still compile.
    is_build_of_run: bool,
}

/// A directory of which it is asked which lines it ran.
struct Queued {
    dir_number: usize,
    test: Option<String>,
    suite: SuiteName,
    files: BTreeSet<InputFile>,
}

#[derive(Default)]
pub struct Kernels {
    trees: BTreeMap<PathBuf, Tree>,
    files: BTreeSet<(InputFile, SuiteName)>,
    queue: Vec<Queued>,
    /// By the path of their notes; `None` for those that cannot be read.
    objects: BTreeMap<PathBuf, Option<Object>>,
    paths_by_id: BTreeMap<String, BTreeSet<PathBuf>>,
    sums: BTreeMap<(PathBuf, SuiteName), Counts>,
    /// A crash costs every object of its program, but is to be reported once. By directory and reason.
    reported_losses: BTreeSet<(PathBuf, String)>,
    problems: Problems,
}

fn kind_by_name(path: &Path) -> Option<FileKind> {
    match path.extension()?.to_str()? {
        NOTES_EXTENSION => Some(FileKind::Notes),
        COUNTS_EXTENSION => Some(FileKind::Counters),
        _ => None,
    }
}

impl Kernels {
    pub fn new(problems: &Problems) -> Self {
        Self { problems: problems.clone(), ..Self::default() }
    }

    fn add_tree(&mut self, path: &Path, suite: &SuiteName) -> &mut Tree {
        let tree = self.trees.entry(path.to_owned()).or_default();
        tree.suites.insert(suite.clone());
        tree
    }

    /// Searches the builds, and reads the notes that are new.
    fn find_objects(&mut self) {
        for (dir, tree) in self.trees.iter_mut().filter(|(_, tree)| tree.is_build_of_run) {
            let is_notes = |entry: &walkdir::DirEntry| kind_by_name(entry.path()) == Some(FileKind::Notes);
            tree.notes = search::files(dir, &self.problems).filter(is_notes).map(search::target).collect();
        }
        let all = self.trees.values().flat_map(|tree| &tree.notes);
        let new: BTreeSet<&InputFile> = all.filter(|file| !self.objects.contains_key(&file.path)).collect();
        for (file, object) in new.into_par_iter().map(|file| (file, Object::read(file))).collect::<Vec<_>>() {
            match &object {
                Ok(it) => drop(self.paths_by_id.entry(it.notes.id.clone()).or_default().insert(file.path.clone())),
                Err(error) => self.problems.in_file(codes::BAD_REPORT, &file.path, format!("{error:#}")),
            }
            self.objects.insert(file.path.clone(), object.ok());
        }
    }

    /// The counts in a file, by the path of their notes. Also says whether any are missing.
    fn read_counts(&mut self, file: &InputFile, test: Option<&String>) -> (Vec<(PathBuf, Counts)>, bool) {
        let by_id = match file.open().map_err(anyhow::Error::from).and_then(counts::read) {
            Ok(by_id) => by_id,
            Err(error) => {
                let message = format!("{error:#}; delete it and run the tests again");
                self.problems.in_file(codes::BAD_REPORT, &file.path, message);
                return (Vec::new(), true);
            }
        };
        let (mut found, mut has_gaps) = (Vec::new(), false);
        for (id, counts) in by_id {
            if !self.paths_by_id.contains_key(&id) {
                self.find_objects();
            }
            let namesakes = self.paths_by_id.get(&id).into_iter().flatten();
            let mut objects = namesakes.filter_map(|path| self.objects[path].as_ref()).peekable();
            let is_orphan = objects.peek().is_none();
            match objects.find(|object| object.fits(&counts)) {
                Some(object) if object.notes.modules.is_empty() => {}
                Some(object) => found.push((object.path.clone(), counts)),
                None if counts == Counts::default() => {}
                None if is_orphan => {
                    has_gaps = true;
                    let message = "found no .kcno file for the object that wrote it; pass the build directory too";
                    self.problems.in_file(codes::ORPHAN_COUNTERS, &file.path, message);
                }
                None => {
                    has_gaps = true;
                    let message = "its object was compiled again after it ran; run the tests again";
                    self.problems.in_file(codes::STALE_COUNTERS, &file.path, message);
                }
            }
        }
        for reason in found.iter().flat_map(|(_, counts)| &counts.losses) {
            has_gaps = true;
            if self.reported_losses.insert((file.path.with_file_name(""), reason.clone())) {
                let whose = test.map_or(String::new(), |test| format!(" of `{test}`"));
                let message = format!("some kernel counts{whose} are missing, because {reason}");
                let finding = codes::COUNTERS_LOST.finding(message).in_file(paths::shown(&file.path));
                self.problems.add(Finding { test: test.cloned(), ..finding });
            }
        }
        (found, has_gaps)
    }
}

impl RawKind for Kernels {
    fn recognise(&self, clue: Clue) -> Option<FileKind> {
        match clue {
            Clue::Head(head) if head.starts_with(NOTES_START.as_bytes()) => Some(FileKind::Notes),
            Clue::Head(head) => head.starts_with(COUNTS_START.as_bytes()).then_some(FileKind::Counters),
            Clue::Found(path) | Clue::Damaged(path) => kind_by_name(path),
        }
    }

    fn add(&mut self, files: Files, place: Place, suite: &SuiteName, dirs: &mut BuildDirs) {
        match place {
            Place::Run { dir, is_traced } => {
                if let Some(build) = &dir.build {
                    self.add_tree(&paths::real(build), suite).is_build_of_run = true;
                }
                if is_traced && !files.counters.is_empty() {
                    let (dir_number, test, suite) = (dir.number, dir.test.clone(), suite.clone());
                    return self.queue.push(Queued { dir_number, test, suite, files: files.counters });
                }
            }
            Place::Searched(dir, builds) => {
                dirs.add_builds_holding(&files.notes, builds);
                self.add_tree(dir, suite).notes.extend(files.notes);
            }
            Place::Named => {
                let beside = files.counters.iter().map(|file| file.path.with_extension(NOTES_EXTENSION));
                for file in beside.filter(|path| path.is_file()).map(InputFile::at).chain(files.notes) {
                    dirs.builds.extend(Build::dir_of(&file.path).map(Path::to_owned));
                    self.add_tree(&file.path.clone(), suite).notes.insert(file);
                }
            }
        }
        self.files.extend(files.counters.into_iter().map(|file| (file, suite.clone())));
    }

    fn sum(&mut self, collector: &Collector, _: &BuildDirs, _: bool) -> Vec<Trace> {
        let mut traces = Vec::new();
        for Queued { dir_number, test, suite, files } in std::mem::take(&mut self.queue) {
            let mut trace = Trace { dir_number, ..Trace::default() };
            for file in &files {
                let (found, has_gaps) = self.read_counts(file, test.as_ref());
                trace.has_gaps |= has_gaps;
                for (path, counts) in found {
                    trace.hits.extend(self.objects[&path].iter().flat_map(|object| object.hits(&counts, collector)));
                    // A whole suite's directory is added a second time, untraced.
                    if test.is_some() {
                        self.sums.entry((path, suite.clone())).or_default().merge(counts);
                    }
                }
            }
            traces.push(trace);
        }
        traces
    }

    fn read(mut self: Box<Self>, collector: &Collector, _: &BuildDirs, _: &ProgressBar) -> Presence {
        self.find_objects();
        for (file, suite) in without_repeats(std::mem::take(&mut self.files)) {
            for (path, counts) in self.read_counts(&file, None).0 {
                self.sums.entry((path, suite.clone())).or_default().merge(counts);
            }
        }
        let Self { trees, objects, mut sums, .. } = *self;
        let presence = if sums.is_empty() { Presence::OnlyNotes } else { Presence::Counters };
        let have_run: BTreeSet<PathBuf> = sums.keys().map(|(path, _)| path.clone()).collect();
        for Tree { notes, mut suites, .. } in trees.into_values() {
            let paths: BTreeSet<PathBuf> = notes.into_iter().map(|file| file.path).collect();
            suites.extend(sums.keys().filter(|(path, _)| paths.contains(path)).map(|(_, suite)| suite.clone()));
            // `all` holds each suite already, and zeros there would hide that a suite's counts were lost.
            if suites.len() > 1 {
                suites.remove(&None);
            }
            for (path, suite) in paths.iter().flat_map(|path| suites.iter().map(move |suite| (path, suite))) {
                sums.entry((path.clone(), suite.clone())).or_default();
            }
        }
        let settings = &collector.settings;
        sums.par_iter().for_each(|((path, suite), counts)| {
            if let Some(object) = &objects[path]
                && !settings.selection.excludes_object(path, &settings.root)
                && (settings.raw || have_run.contains(path) || !object.is_leftover(collector))
            {
                object.add(counts, suite, collector);
            }
        });
        if objects.is_empty() { Presence::Nothing } else { presence }
    }
}
