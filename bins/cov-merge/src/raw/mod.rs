//! Raw coverage data: what instrumented programs write. Each kind implements [`RawKind`] and is listed in
//! [`RawInputs::new`]; no other module tells the kinds apart.

mod exported;
mod gcov;
mod kernels;
mod llvm;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indicatif::ProgressBar;
use lib_common::codes;
use lib_common::ctest::CmakeCache;
use lib_common::records::{CoverageData, Finding};
use lib_common::text::counted;

use self::exported::Exported;
use self::gcov::Gcov;
use self::kernels::Kernels;
use self::llvm::Llvm;
use crate::collector::Collector;
use crate::files::{DataDir, InputFile, SuiteName, search};
use crate::formats::Exporter;
use crate::gcov::Kind as FileKind;
use crate::paths;
use crate::problems::Problems;
use crate::settings::Build;
use crate::sources::Source;

trait RawKind {
    /// Whether a file is of this kind, and whether the compiler or a run wrote it.
    fn recognise(&self, clue: Clue) -> Option<FileKind>;

    /// Takes its files from one place, which may have none.
    fn add(&mut self, files: Files, place: Place, suite: &SuiteName, dirs: &mut BuildDirs);

    /// Gives one trace for each traced directory that had counters, and adds those of tests to a running sum so
    /// that their files can go. It may wait for a fuller batch, unless `is_last`.
    fn sum(&mut self, collector: &Collector, dirs: &BuildDirs, is_last: bool) -> Vec<Trace>;

    /// Called once all files are added, and before the root is chosen.
    fn pair(&mut self, _dirs: &mut BuildDirs) {}

    /// Adds its files and its running sums to the collector.
    fn read(self: Box<Self>, collector: &Collector, dirs: &BuildDirs, progress: &ProgressBar) -> Presence;
}

#[derive(Clone, Copy)]
pub enum Clue<'a> {
    /// A file's first bytes.
    Head(&'a [u8]),
    /// A file that a search has met. There are too many to open them all.
    Found(&'a Path),
    /// A file whose first bytes say nothing. It goes to the reader that its name suggests, which says what is wrong.
    Damaged(&'a Path),
}

/// The position of a file's kind in the list, and the file's part in that kind.
pub type Recognised = (usize, FileKind);

#[derive(Default)]
struct Files {
    /// Written by the compiler, as .gcno files are.
    notes: BTreeSet<InputFile>,
    /// Written by a run.
    counters: BTreeSet<InputFile>,
}

impl Files {
    fn insert(&mut self, kind: FileKind, file: InputFile) {
        if kind == FileKind::Notes { &mut self.notes } else { &mut self.counters }.insert(file);
    }
}

#[derive(Clone, Copy)]
enum Place<'a> {
    /// An operand that names a file.
    Named,
    /// An operand that names a directory, and the builds within it.
    Searched(&'a Path, &'a [PathBuf]),
    /// A directory that gpu-run filled, and whether it is asked which lines its files ran.
    Run { dir: &'a DataDir, is_traced: bool },
}

/// Some lines of each of some sources.
type Hits = Vec<(Arc<Source>, Vec<u32>)>;

/// The lines that one kind of data in one [`DataDir`] ran.
#[derive(Default)]
pub struct Trace {
    pub dir_number: usize,
    pub hits: Hits,
    /// Some data could not be read, so more lines may have run.
    pub has_gaps: bool,
    /// The files are in no running sum, so they will be read again.
    pub needs_files: bool,
}

/// How much raw data there was.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Presence {
    Nothing,
    /// Code was compiled, but no run left data.
    OnlyNotes,
    Counters,
}

/// Where the objects and programs that wrote the data may be.
#[derive(Default)]
pub struct BuildDirs {
    /// The CMake builds that the data belongs to. They decide the root.
    pub builds: BTreeSet<PathBuf>,
    /// Operands that held no data of their own.
    pub without_data: BTreeSet<PathBuf>,
    /// Operands that held other raw data but no LLVM profile, as a build by both GCC and clang may.
    without_profiles: BTreeSet<PathBuf>,
    /// For each suite with data that needs its programs, where that data points to.
    programs: BTreeMap<SuiteName, BTreeSet<PathBuf>>,
}

impl BuildDirs {
    fn add_builds_holding(&mut self, files: &BTreeSet<InputFile>, builds: &[PathBuf]) {
        self.builds
            .extend(builds.iter().filter(|build| files.iter().any(|file| file.path.starts_with(build))).cloned());
    }
}

/// The files under a directory, by their real paths.
pub struct Found {
    by_kind: Vec<Files>,
    pub others: Vec<InputFile>,
    /// CMake build directories, sorted, but none within another.
    pub builds: Vec<PathBuf>,
}

impl Found {
    pub fn has_raw_data(&self) -> bool {
        self.by_kind.iter().any(|files| !files.notes.is_empty() || !files.counters.is_empty())
    }
}

/// The raw data of one merge.
pub struct RawInputs {
    kinds: Vec<Box<dyn RawKind>>,
    pub dirs: BuildDirs,
    problems: Problems,
}

impl RawInputs {
    pub fn new(problems: &Problems) -> Self {
        let kinds: Vec<Box<dyn RawKind>> = vec![
            Box::new(Gcov::new(problems)),
            Box::new(Llvm::new(problems)),
            Box::new(Kernels::new(problems)),
            Box::new(Exported::new(Exporter::CoveragePy, problems)),
        ];
        Self { kinds, dirs: BuildDirs::default(), problems: problems.clone() }
    }

    pub fn recognise(&self, clue: Clue) -> Option<Recognised> {
        self.kinds.iter().enumerate().find_map(|(index, kind)| Some((index, kind.recognise(clue)?)))
    }

    pub fn search(&self, dir: &Path) -> Found {
        let mut by_kind: Vec<Files> = self.kinds.iter().map(|_| Files::default()).collect();
        let (mut others, mut builds) = (Vec::new(), Vec::new());
        for entry in search::files(dir, &self.problems) {
            if entry.file_name() == CmakeCache::FILE {
                builds.extend(entry.path().parent().map(Path::to_owned));
            }
            match self.recognise(Clue::Found(entry.path())) {
                Some((index, kind)) => by_kind[index].insert(kind, search::target(entry)),
                None => others.push(search::target(entry)),
            }
        }
        builds.sort();
        builds.dedup_by(|inner, outer| inner.starts_with(outer));
        Found { by_kind, others, builds }
    }

    pub fn add_file(&mut self, file: InputFile, (index, kind): Recognised, suite: &SuiteName) {
        let mut files = Files::default();
        files.insert(kind, file);
        self.kinds[index].add(files, Place::Named, suite, &mut self.dirs);
    }

    pub fn add_search(&mut self, dir: &Path, found: Found, suite: &SuiteName) {
        let enclosing = Build::dir_of(dir);
        self.dirs.builds.extend(enclosing.map(Path::to_owned));
        self.add(found.by_kind, Place::Searched(dir, if enclosing.is_some() { &[] } else { &found.builds }), suite);
    }

    /// Data in the build directory itself is another run's, and is left alone.
    /// Gives the number of kinds that have counters there, each of which gives a trace if `is_traced`.
    pub fn add_data_dir(&mut self, dir: &DataDir, is_traced: bool) -> usize {
        self.dirs.builds.extend(dir.build.clone());
        let found = self.search(&paths::real(&dir.path));
        self.report_deleted_files(dir, &found);
        let by_kind = found.by_kind;
        let kinds_with_counters = by_kind.iter().filter(|files| !files.counters.is_empty()).count();
        self.add(by_kind, Place::Run { dir, is_traced }, &dir.suite);
        kinds_with_counters
    }

    fn report_deleted_files(&self, dir: &DataDir, found: &Found) {
        // gpu-run goes by names alone, so it may have counted files that are no data to us.
        let others = found.others.iter().filter(|file| !file.path.ends_with(CoverageData::SCRATCH_MARKER));
        let present = found.by_kind.iter().map(|files| files.counters.len()).sum::<usize>() + others.count();
        if present < dir.files {
            let writer = dir.test.as_ref().map_or("the tests".to_owned(), |test| format!("`{test}`"));
            let message = format!(
                "{writer} left {} in this directory, but it now has {present}; run the tests again",
                counted(dir.files, "coverage data file")
            );
            let finding = codes::MISSING_INPUT.finding(message).in_file(paths::shown(&dir.path));
            self.problems.add(Finding { test: dir.test.clone(), ..finding });
        }
    }

    /// The build of a run that left no data, whose code counts at 0%.
    pub fn add_idle_build(&mut self, build: PathBuf) {
        let by_kind = self.kinds.iter().map(|_| Files::default()).collect();
        self.dirs.builds.insert(build.clone());
        let dir = DataDir { build: Some(build), ..DataDir::default() };
        self.add(by_kind, Place::Run { dir: &dir, is_traced: false }, &None);
    }

    fn add(&mut self, by_kind: Vec<Files>, place: Place, suite: &SuiteName) {
        for (kind, files) in self.kinds.iter_mut().zip(by_kind) {
            kind.add(files, place, suite, &mut self.dirs);
        }
    }

    pub fn sum(&mut self, collector: &Collector, is_last: bool) -> Vec<Trace> {
        self.kinds.iter_mut().flat_map(|kind| kind.sum(collector, &self.dirs, is_last)).collect()
    }

    pub fn pair(&mut self) -> &BuildDirs {
        for kind in &mut self.kinds {
            kind.pair(&mut self.dirs);
        }
        // Beside other inputs, a directory that gave nothing would go unnoticed. It may hold the programs of a profile.
        if self.dirs.programs.is_empty() {
            for dir in self.dirs.without_data.difference(&self.dirs.builds) {
                self.problems.in_file(
                    codes::EMPTY_FOLDER,
                    dir,
                    "it contains no coverage data, reports or streams; check the path",
                );
            }
        }
        &self.dirs
    }

    pub fn read(self, collector: &Collector, progress: &ProgressBar) -> Presence {
        let presences = self.kinds.into_iter().map(|kind| kind.read(collector, &self.dirs, progress));
        presences.max().unwrap_or(Presence::Nothing)
    }
}
