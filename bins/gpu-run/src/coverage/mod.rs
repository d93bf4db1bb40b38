//! Where each suite's or test's coverage data goes, and whether it arrived.

mod device_code;
mod instrumentation;
mod own_variables;
mod runtimes;
mod strays;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, io};

use anyhow::{Context, Result, ensure};
use lib_common::ctest::ListedTest;
use lib_common::records::{CoverageData, Finding};
use nix::sys::stat::futimens;
use nix::sys::time::TimeSpec;
use walkdir::WalkDir;

pub use self::instrumentation::program_of;
use self::own_variables::{Kept, Snapshot};
pub use self::runtimes::is_write_error;
use self::runtimes::{Needs, Runtime};
use self::strays::EndedAttempt;
use crate::launcher::Grant;
use crate::planned_test::{PlannedTest, Selection, property_value};
use crate::run_dir::plain_name;
use crate::settings::CoverageScope;

/// With an attempt, it names the directory for what that wrote elsewhere.
const COPIED: &str = "copied-";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Suite(Option<String>),
    Test(usize),
}

pub struct CoverageDirs {
    scope: CoverageScope,
    root: PathBuf,
    /// gpu-run's own temporary directory.
    scratch: PathBuf,
    build_dir: PathBuf,
    /// The directories that may still be written to.
    open: BTreeMap<Owner, CoverageData>,
    needs: Needs,
    kept: BTreeMap<usize, Vec<Kept>>,
    /// By program; `None` if it is not instrumented.
    programs: BTreeMap<PathBuf, Option<Needs>>,
    /// By program, a file that it has written. Looking there first saves a search of its suite's directory.
    last_written: BTreeMap<PathBuf, PathBuf>,
    ended: Vec<EndedAttempt>,
    /// By attempt.
    working_dirs: BTreeMap<String, PathBuf>,
}

/// Where one attempt's data should be when it has ended.
pub struct Expected {
    /// Unique in the run.
    attempt: String,
    dir: PathBuf,
    /// By the clock of the directory's file system.
    since: SystemTime,
    /// The test's program, if it is sure to write something.
    writer: Option<PathBuf>,
    /// One for each variable that the test keeps.
    snapshots: Vec<Snapshot>,
}

impl CoverageDirs {
    pub fn new(scope: CoverageScope, run_dir: &Path, scratch: &Path, build_dir: &Path, tests: &[PlannedTest]) -> Self {
        let mut needs = instrumentation::needs_of_build(build_dir);
        needs.is_continuous |= env::var(Runtime::Llvm.variable()).is_ok_and(|value| value.contains("%c"));
        let running = tests.iter().filter(|test| matches!(test.selection, Selection::Run { .. }));
        Self {
            scope,
            root: run_dir.join("coverage"),
            scratch: scratch.to_owned(),
            build_dir: build_dir.to_owned(),
            open: BTreeMap::new(),
            needs,
            kept: own_variables::kept(&Vec::from_iter(running.map(|test| &test.listed))),
            programs: BTreeMap::new(),
            last_written: BTreeMap::new(),
            ended: Vec::new(),
            working_dirs: BTreeMap::new(),
        }
    }

    /// Points a test's runtimes at its directory. Every attempt adds to the same data. `log` has just been made.
    pub fn assign(
        &mut self,
        test: &PlannedTest,
        attempt: &str,
        log: &Path,
        grant: &mut Grant,
    ) -> Result<Option<Expected>> {
        let listed = &test.listed;
        // The shard that reports a shared fixture also counts it.
        let is_counted = test.selection != Selection::SharedFixture;
        let dir =
            if is_counted { self.open_dir(test) } else { make_dir(&self.scratch, &format!("uncounted-{attempt}")) };
        let dir = dir.with_context(|| format!("cannot create a directory in {}", self.root.display()))?;
        if is_counted && self.scope == CoverageScope::Test {
            grant.hold.push(dir.join(CoverageData::SCRATCH_MARKER).into());
        }

        let program =
            instrumentation::program_of(listed.command.as_deref().unwrap_or_default(), &listed.working_directory);
        let of_program = program.clone().and_then(|path| {
            *self.programs.entry(path).or_insert_with_key(|path| instrumentation::needs_of_program(path))
        });
        let mut needs = self.needs;
        needs.has_relative_gcda |= of_program.is_some_and(|it| it.has_relative_gcda);
        needs.has_device_counts |= of_program.is_some_and(|it| it.has_device_counts);
        needs.is_continuous |= of_program.is_some_and(|it| it.is_continuous)
            || property_value(listed, Runtime::Llvm.variable()).is_some_and(|value| value.contains("%c"));

        let kept = self.kept.get(&listed.number).map_or(&[][..], Vec::as_slice);
        let spelling = self.without_percent(&dir)?;
        for runtime in Runtime::ALL {
            // An assignment in the command wins anyway, but may hold for only some of its programs.
            if kept.iter().any(|it| it.runtime == runtime) && property_value(listed, runtime.variable()).is_some() {
                continue;
            }
            if runtime == Runtime::Gcov {
                grant.unset.push(runtimes::STRIP.to_owned());
            }
            let variables = runtime.redirection(&spelling, attempt, needs, &self.build_dir);
            grant.set.extend(variables.into_iter().map(|(name, value)| (name.to_owned(), value)));
        }
        if !is_counted {
            return Ok(None);
        }
        self.working_dirs.insert(attempt.to_owned(), listed.working_directory.clone());
        // A fixture's server writes only when it is stopped.
        let is_sure_to_write = (of_program.is_some() || !kept.is_empty()) && listed.fixtures_setup.is_empty();
        Ok(Some(Expected {
            attempt: attempt.to_owned(),
            dir,
            since: modified(log).with_context(|| format!("cannot read {}", log.display()))?,
            writer: is_sure_to_write.then(|| program.unwrap_or_default()),
            snapshots: kept.iter().map(Kept::snapshot).collect(),
        }))
    }

    /// Fetches what an attempt wrote elsewhere. An `Err` says why data is missing, to follow the test's name.
    pub fn collect(&mut self, test: &ListedTest, expected: Expected) -> Result<()> {
        let until = touch(&expected.dir).unwrap_or_else(|_| SystemTime::now());
        let outcome = self.fetch(test, &expected);
        let (test, working_dir, since) = (test.name.clone(), test.working_directory.clone(), expected.since);
        self.ended.push(EndedAttempt { test, working_dir, times: since..=until, is_reported: outcome.is_err() });
        outcome
    }

    fn fetch(&mut self, test: &ListedTest, expected: &Expected) -> Result<()> {
        let kept = self.kept.get(&test.number).map_or(&[][..], Vec::as_slice);
        for (kept, before) in kept.iter().zip(&expected.snapshots) {
            kept.copy_new_files(before, &expected.dir.join(format!("{COPIED}{}", expected.attempt)))?;
        }
        let Some(writer) = &expected.writer else { return Ok(()) };
        // Without %m, LLVM makes an empty file when the program starts.
        let is_filled = |path: &PathBuf| path.metadata().is_ok_and(|metadata| metadata.len() > 0);
        let is_new = |path: &PathBuf| {
            is_data(path)
                && path.starts_with(&expected.dir)
                && modified(path).is_ok_and(|time| time >= expected.since)
                && is_filled(path)
        };
        if self.last_written.get(writer).is_some_and(is_new) {
            return Ok(());
        }
        let mut files = WalkDir::new(&expected.dir).into_iter().flatten().map(walkdir::DirEntry::into_path);
        let written = files.find(is_new).with_context(|| match kept.first() {
            Some(kept) => {
                let name = kept.runtime.variable();
                format!("sets {name} itself, and no coverage data was found there; let gpu-run set it")
            }
            None => "wrote no coverage data, although its program is instrumented; check whether it calls _exit \
                     or exec, or clears its environment"
                .to_owned(),
        })?;
        self.last_written.insert(writer.clone(), written);
        Ok(())
    }

    fn open_dir(&mut self, test: &PlannedTest) -> io::Result<PathBuf> {
        let (suite, test) = (&test.suite, &test.listed);
        let scratch = self.scope == CoverageScope::Test;
        let (owner, name) = if scratch {
            (Owner::Test(test.number), format!("test-{}", test.number))
        } else {
            (Owner::Suite(suite.clone()), plain_name(suite.as_deref().unwrap_or("no-suite"), ""))
        };
        if let Some(data) = self.open.get(&owner) {
            return Ok(data.dir.clone().into());
        }
        let dir = make_dir(&self.root, &name)?;
        if scratch {
            File::create(dir.join(CoverageData::SCRATCH_MARKER))?;
        }
        let data = CoverageData {
            suite: suite.clone(),
            test: scratch.then(|| test.name.clone()),
            dir: dir.display().to_string(),
            build_dir: self.build_dir.display().to_string(),
            scratch,
            ..CoverageData::default()
        };
        self.open.insert(owner, data);
        Ok(dir)
    }

    /// The runtimes expand a `%` and have no escape for it, so such a path is given to them as a link.
    fn without_percent(&self, dir: &Path) -> Result<String> {
        let mut path = dir.to_owned();
        if dir.to_string_lossy().contains('%') {
            path = self
                .scratch
                .join(format!("coverage-{:x}", xxhash_rust::xxh3::xxh3_64(dir.as_os_str().as_encoded_bytes())));
            if !path.is_symlink() {
                symlink(dir, &path).with_context(|| format!("cannot create {}", path.display()))?;
            }
        }
        let text = path.display().to_string();
        ensure!(
            !text.contains('%'),
            "the coverage runtimes would expand the % in {text}; set TMPDIR to a path without one"
        );
        Ok(text)
    }

    /// A finished test's own directory, unless something that it started may yet write there.
    pub fn close_test(&mut self, test: &ListedTest) -> Option<CoverageData> {
        let owner = Owner::Test(test.number);
        let marker = File::open(Path::new(&self.open.get(&owner)?.dir).join(CoverageData::SCRATCH_MARKER)).ok()?;
        // A fixture's server may have closed the descriptor that it inherited.
        let is_complete = test.fixtures_setup.is_empty() && marker.try_lock().is_ok();
        if is_complete { self.open.remove(&owner).map(|data| with_files(data, &self.working_dirs)) } else { None }
    }

    /// Warnings of data that went to the default places, once every process is gone.
    pub fn strays(&self) -> Vec<Finding> {
        let collected: BTreeSet<PathBuf> =
            self.kept.values().flatten().flat_map(|kept| kept.snapshot().into_keys()).collect();
        strays::findings(&self.build_dir, &self.ended, |path| collected.contains(path))
    }

    /// The other directories, once every process is gone.
    pub fn close(self) -> impl Iterator<Item = CoverageData> {
        self.open.into_values().map(move |data| with_files(data, &self.working_dirs))
    }
}

/// The variables under which a process leaves its data in `dir`, to be thrown away.
pub fn discarding_variables(dir: &Path) -> impl Iterator<Item = (&'static str, String)> {
    let needs = Needs { has_relative_gcda: true, ..Needs::default() };
    Runtime::ALL.into_iter().flat_map(move |runtime| runtime.redirection(&dir.to_string_lossy(), "0", needs, dir))
}

fn is_data(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Runtime::ALL.iter().any(|runtime| name.contains(runtime.extension()))
}

fn with_files(mut data: CoverageData, working_dirs: &BTreeMap<String, PathBuf>) -> CoverageData {
    let (entries, mut files) = (WalkDir::new(&data.dir).into_iter().flatten(), 0);
    for entry in entries.filter(|entry| entry.file_type().is_file() && is_data(entry.path())) {
        files += 1;
        let path = entry.path().strip_prefix(&data.dir).unwrap_or(entry.path()).to_string_lossy();
        if let Some(dir) = python_attempt(&path).and_then(|attempt| working_dirs.get(attempt)) {
            data.python_dirs.insert(path.into_owned(), dir.display().to_string());
        }
    }
    CoverageData { files: Some(files), ..data }
}

/// The attempt that wrote a file of coverage.py's, by its path in the data directory.
fn python_attempt(path: &str) -> Option<&str> {
    let (dir, name) = path.split_once('/').filter(|(_, name)| name.contains(Runtime::Python.extension()))?;
    dir.strip_prefix(COPIED).or_else(|| name.strip_prefix(".coverage.")?.split('.').next())
}

/// Two suites may have the same plain name.
fn make_dir(parent: &Path, name: &str) -> io::Result<PathBuf> {
    let mut dir = parent.join(name);
    while dir.exists() {
        dir.as_mut_os_string().push("+");
    }
    fs::create_dir_all(dir.join(CoverageData::PYTHON_FOLDER))?;
    Ok(dir)
}

fn modified(path: &Path) -> io::Result<SystemTime> {
    path.metadata()?.modified()
}

/// The time by the file system's clock, which may be a server's, and lags behind ours by up to a tick.
fn touch(dir: &Path) -> io::Result<SystemTime> {
    let dir = File::open(dir)?;
    futimens(&dir, &TimeSpec::UTIME_NOW, &TimeSpec::UTIME_NOW)?;
    dir.metadata()?.modified()
}
