//! Raw data that only another program can read: coverage.py's data files, and some of LLVM's profiles.
//!
//! As with gcov, the figures come from the sum of the tests' data, not from the sum of each test's figures.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use lib_common::codes;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use tempfile::TempDir;

use super::{BuildDirs, Clue, FileKind, Files, Place, Presence, RawKind, Trace};
use crate::collector::Collector;
use crate::files::{InputFile, SuiteName, search, without_repeats};
use crate::formats::{self, Exporter, Exports, RawData};
use crate::paths;
use crate::problems::Problems;
use crate::settings::Build;

/// Tests are traced a few at a time, one on each thread.
const DIRS_PER_THREAD: usize = 4;

/// A suite and a build directory.
type SumKey = (SuiteName, PathBuf);

type SettingsDirs = FxHashMap<PathBuf, PathBuf>;

pub struct Queued {
    /// What is known so far.
    pub trace: Trace,
    pub files: Vec<PathBuf>,
    pub key: SumKey,
    /// If not, the files are a whole suite's, and have been added for reading too.
    pub is_of_test: bool,
    /// The files are to be deleted, so they have to be summed first.
    is_scratch: bool,
}

pub struct Exported {
    exporter: Exporter,
    pub files: BTreeSet<(PathBuf, SuiteName)>,
    /// The directories to trace that came since the last call of `sum`, and those that wait for a fuller batch.
    pub arrived: Vec<Queued>,
    queue: Vec<Queued>,
    /// Also by where the tests ran, if that has settings of its own.
    sums: BTreeMap<(SumKey, Option<PathBuf>), TempDir>,
    /// By file, the directory whose settings it is to be read with. That of the others is the root.
    settings_dirs: SettingsDirs,
    problems: Problems,
}

impl Exported {
    pub fn new(exporter: Exporter, problems: &Problems) -> Self {
        let (files, arrived, queue, sums, settings_dirs) = Default::default();
        Self { exporter, files, arrived, queue, sums, settings_dirs, problems: problems.clone() }
    }
}

impl RawKind for Exported {
    fn recognise(&self, clue: Clue) -> Option<FileKind> {
        let exporter = match clue {
            Clue::Head(head) => Exporter::by_head(head),
            Clue::Found(path) | Clue::Damaged(path) => Exporter::by_name(&path.file_name()?.to_string_lossy()),
        };
        let is_mistaken = || matches!(clue, Clue::Found(path) if is_other_coverage_file(path));
        (exporter == Some(self.exporter) && !is_mistaken()).then_some(FileKind::Counters)
    }

    fn add(&mut self, files: Files, place: Place, suite: &SuiteName, dirs: &mut BuildDirs) {
        let Some(first) = files.counters.first() else { return };
        let build = match place {
            Place::Named if !first.path.is_file() => {
                let message = "this kind of data cannot be read from a pipe; pass the file itself";
                return self.problems.in_file(codes::UNREADABLE_INPUT, &first.path, message);
            }
            Place::Named => {
                let build = Build::dir_of(&first.path).map(Path::to_owned);
                dirs.builds.extend(build.clone());
                build
            }
            Place::Searched(dir, builds) => {
                dirs.add_builds_holding(&files.counters, builds);
                Some(Build::dir_of(dir).unwrap_or(dir).to_owned())
            }
            Place::Run { dir, .. } => {
                let with_settings = dir.ran_in.iter().filter(|(_, dir)| formats::has_python_settings(dir));
                self.settings_dirs.extend(with_settings.map(|(file, dir)| (file.clone(), dir.clone())));
                Some(dir.build.clone().unwrap_or_else(paths::working_dir))
            }
        };
        dirs.programs.entry(suite.clone()).or_default().extend(build.clone());
        let files = files.counters.into_iter().map(|file| file.path);
        if let (Place::Run { dir, is_traced: true }, Some(build)) = (place, build) {
            let (trace, is_of_test) = (Trace { dir_number: dir.number, ..Trace::default() }, dir.test.is_some());
            let (key, is_scratch) = ((suite.clone(), build), dir.is_scratch && is_of_test);
            self.arrived.push(Queued { trace, files: files.collect(), key, is_of_test, is_scratch });
        } else {
            self.files.extend(files.map(|file| (file, suite.clone())));
        }
    }

    fn sum(&mut self, collector: &Collector, dirs: &BuildDirs, is_last: bool) -> Vec<Trace> {
        self.queue.append(&mut self.arrived);
        if !is_last && self.queue.len() < DIRS_PER_THREAD * rayon::current_num_threads() {
            return Vec::new();
        }
        let mut batch = std::mem::take(&mut self.queue);
        let trace = |queued: &mut Queued| trace(queued, collector, dirs, &self.settings_dirs);
        let mut traces: Vec<Trace> = batch.par_iter_mut().map(trace).collect();
        let (mut summable, mut left) = (BTreeMap::<_, Vec<PathBuf>>::new(), Vec::new());
        for (queued, trace) in batch.iter().zip(&traces) {
            if !queued.is_scratch || trace.has_gaps {
                left.extend_from_slice(&queued.files);
                continue;
            }
            for file in &queued.files {
                summable
                    .entry((queued.key.clone(), self.settings_dirs.get(file).cloned()))
                    .or_default()
                    .push(file.clone());
            }
        }
        for (key, files) in summable {
            let Some(sum) = self.sums.remove(&key).or_else(|| tempfile::tempdir().ok()) else {
                left.extend(files);
                continue;
            };
            let ((_, build), settings_dir) = &key;
            let (settings, build_dirs) = (&collector.settings, &program_dirs(dirs, [build]));
            let root = settings_dir.as_ref().unwrap_or(&settings.root);
            let data = RawData { files: &files, build_dirs, root, only_what_ran: true };
            let (refused, warnings) = settings.exporters.sum(&data, sum.path());
            left.extend(refused);
            self.problems.extend(warnings);
            self.sums.insert(key, sum);
        }
        for (queued, trace) in batch.into_iter().zip(&mut traces) {
            for file in queued.files.into_iter().filter(|file| left.contains(file)) {
                trace.needs_files = true;
                self.files.insert((file, queued.key.0.clone()));
            }
        }
        traces
    }

    fn read(mut self: Box<Self>, collector: &Collector, dirs: &BuildDirs, _: &ProgressBar) -> Presence {
        for (((suite, _), settings_dir), sum) in &self.sums {
            let found = search::files(sum.path(), &self.problems);
            for file in found.filter(|entry| formats::is_raw_data_name(&entry.file_name().to_string_lossy())) {
                self.settings_dirs.extend(settings_dir.clone().map(|dir| (file.path().to_owned(), dir)));
                self.files.insert((file.into_path(), suite.clone()));
            }
        }
        let mut by_suite: BTreeMap<SuiteName, Vec<PathBuf>> = BTreeMap::new();
        for (file, suite) in without_repeats(self.files) {
            by_suite.entry(suite).or_default().push(file);
        }
        for (suite, files) in &by_suite {
            let build_dirs = &program_dirs(dirs, &dirs.programs[suite]);
            let data = RawData { files, build_dirs, root: &collector.settings.root, only_what_ran: false };
            for (name, report) in export(&data, collector, &self.settings_dirs).reports {
                collector.add_report(&name, suite, report);
            }
        }
        if by_suite.is_empty() { Presence::Nothing } else { Presence::Counters }
    }
}

/// A report may be called `.coverage.xml`, while an empty data file is for its reader to judge.
fn is_other_coverage_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".coverage."))
        && !InputFile::at(path.to_owned()).head().is_ok_and(|head| head.is_empty() || formats::is_raw_data(&head))
}

/// Sorted: of a program's copies the first is taken, and tracing and reading have to take the same.
pub fn program_dirs<'a>(dirs: &'a BuildDirs, own: impl IntoIterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
    let operands = dirs.without_data.union(&dirs.without_profiles);
    operands.chain(own).cloned().collect::<BTreeSet<_>>().into_iter().collect()
}

/// Each file is read with the settings of its own directory.
fn export(data: &RawData, collector: &Collector, settings_dirs: &SettingsDirs) -> Exports {
    let mut by_dir: BTreeMap<&Path, Vec<PathBuf>> = BTreeMap::new();
    for file in data.files {
        by_dir.entry(settings_dirs.get(file).map_or(data.root, PathBuf::as_path)).or_default().push(file.clone());
    }
    let mut all = Exports::default();
    for (root, files) in &by_dir {
        all.add(collector.settings.exporters.read(&RawData { files, root, ..*data }));
    }
    all
}

/// If there are gaps, reading the same files at the end will say why.
fn trace(queued: &mut Queued, collector: &Collector, dirs: &BuildDirs, settings_dirs: &SettingsDirs) -> Trace {
    let build_dirs = &program_dirs(dirs, [&queued.key.1]);
    let data = RawData { files: &queued.files, build_dirs, root: &collector.settings.root, only_what_ran: true };
    let exports = export(&data, collector, settings_dirs);
    let mut trace = std::mem::take(&mut queued.trace);
    trace.has_gaps |= exports.has_gaps;
    for (name, report) in exports.reports {
        trace.has_gaps |= report.is_err();
        let report = report.unwrap_or_default();
        for (file, source) in report.files.iter().zip(collector.sources.of_report(&name, &report)) {
            let ran = file.lines.iter().filter(|(_, count)| *count > 0).map(|(line, _)| *line);
            if !source.is_foreign {
                trace.hits.push((source, ran.chain(file.clamped.iter().copied()).collect()));
            }
        }
    }
    trace
}
