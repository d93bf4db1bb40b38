//! Finds the inputs and sorts them by what they hold.

mod file;
mod objects;
mod search;
mod streams;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use lib_common::ctest::Suite;
use lib_common::records::{ALL_SUITE, CoverageData, Finding};
use lib_common::{cli, usage_error};

use self::file::Content;
pub use self::file::InputFile;
pub use self::objects::{Object, Objects};
use self::search::Found;
pub use self::streams::Streams;
use crate::gcov::Kind;
use crate::paths::{self, Build};
use crate::problems::Problems;

/// The suite that an input was put in, if any.
pub type SuiteName = Option<String>;

#[derive(Clone, Debug)]
pub struct Operand {
    pub suite: SuiteName,
    pub path: PathBuf,
}

impl Operand {
    /// A path that exists is never split at its `=`.
    pub fn parse(text: &OsStr) -> Result<Self> {
        let bytes = text.as_bytes();
        let equals = bytes.iter().position(|byte| *byte == b'=').filter(|at| !bytes[..*at].contains(&b'/'));
        let Some(equals) = equals.filter(|_| !Path::new(text).exists()) else {
            return Ok(Self { suite: None, path: text.into() });
        };
        let (suite, path) = (String::from_utf8_lossy(&bytes[..equals]), OsStr::from_bytes(&bytes[equals + 1..]));
        if suite != ALL_SUITE {
            Suite::check_name(&suite).map_err(usage_error)?;
        }
        if path.is_empty() {
            return Err(usage_error(format!("`{suite}=` names no input")));
        }
        Ok(Self { suite: (suite != ALL_SUITE).then(|| suite.into_owned()), path: path.into() })
    }

    pub fn is_stdin(&self) -> bool {
        cli::is_stdin(&self.path)
    }
}

/// One suite's data that only LLVM's or Python's own tools can read.
#[derive(Debug, Default)]
pub struct RawFiles {
    pub files: BTreeSet<PathBuf>,
    pub build_dirs: BTreeSet<PathBuf>,
}

/// The files in a folder that gpu-run filled.
pub struct RunData {
    /// Each with where it would have been written.
    pub counters: Vec<(InputFile, Option<PathBuf>)>,
    pub raw: Vec<PathBuf>,
    pub build: PathBuf,
}

/// Keyed by real path, so that nothing is read twice for one suite.
#[derive(Debug, Default)]
pub struct Inputs {
    pub suites: BTreeSet<String>,
    pub objects: Objects,
    pub reports: BTreeSet<(InputFile, SuiteName)>,
    pub saved_streams: BTreeSet<(InputFile, SuiteName)>,
    pub repeated_streams: BTreeSet<InputFile>,
    pub raw: BTreeMap<SuiteName, RawFiles>,
    /// The folders that were named and held no data of their own, where programs may lie.
    pub plain_folders: BTreeSet<PathBuf>,
    /// Source folders that streams name, by build folder.
    pub source_dirs: BTreeMap<PathBuf, PathBuf>,
}

impl Inputs {
    pub fn add_operand(&mut self, operand: &Operand, problems: &Problems) {
        let Operand { suite, path } = operand;
        self.suites.extend(suite.clone());
        if operand.is_stdin() {
            return;
        }
        let pattern = path.to_str().filter(|text| text.contains(['*', '?', '[']) && path.symlink_metadata().is_err());
        let Some(pattern) = pattern else { return self.add_path(suite, path, problems) };
        match search::glob(pattern) {
            Ok(paths) => paths.iter().for_each(|path| self.add_path(suite, path, problems)),
            Err(cause) => problems.bad_input("missing-input", path, cause),
        }
    }

    fn add_path(&mut self, suite: &SuiteName, path: &Path, problems: &Problems) {
        if path.is_dir() {
            return self.add_folder(suite, &paths::real(path), problems);
        }
        match InputFile::named(path).and_then(|file| Ok((file.content()?, file))) {
            Ok((Content::Gcov(Kind::Notes), file)) => self.objects.add_named_notes(file, suite),
            Ok((Content::Gcov(Kind::Counters), file)) => self.objects.add_counters(file, suite, None),
            Ok((Content::RawData, file)) if !file.path.is_file() => {
                problems.bad_input("unreadable-input", path, "its own tools cannot read it from a pipe; name the file");
            }
            Ok((Content::RawData, file)) => {
                let raw = self.raw.entry(suite.clone()).or_default();
                raw.build_dirs.extend(Build::folder_of(&file.path).map(Path::to_owned));
                self.objects.build_folders.extend(raw.build_dirs.iter().cloned());
                raw.files.insert(file.path);
            }
            Ok((Content::Stream, file)) => self.add_stream(file, suite),
            Ok((Content::Report | Content::Unknown, file)) => drop(self.reports.insert((file, suite.clone()))),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                problems.bad_input("missing-input", path, "there is no such file or folder");
            }
            Err(error) => problems.bad_input("unreadable-input", path, format!("cannot read it: {error}")),
        }
    }

    /// Reports and streams count only in a folder with no raw data, from which they were probably made.
    fn add_folder(&mut self, suite: &SuiteName, folder: &Path, problems: &Problems) {
        let Found { notes, counters, raw, others, builds } = search::folder(folder, problems);
        if notes.is_empty() && counters.is_empty() && raw.is_empty() {
            self.objects.build_folders.extend(builds.first().filter(|build| *build == folder).cloned());
            let documents = if builds.is_empty() { search::documents(others) } else { Vec::new() };
            if documents.is_empty() {
                self.plain_folders.insert(folder.to_owned());
            }
            for (content, file) in documents {
                match content {
                    Content::Stream => self.add_stream(file, suite),
                    _ => drop(self.reports.insert((file, suite.clone()))),
                }
            }
            return;
        }
        let holds_data = |build: &&PathBuf| notes.iter().chain(&raw).any(|file| file.starts_with(build));
        match Build::folder_of(folder) {
            Some(build) => drop(self.objects.build_folders.insert(build.to_owned())),
            None => self.objects.build_folders.extend(builds.iter().filter(holds_data).cloned()),
        }
        self.objects.add_tree(folder, notes, suite);
        counters.into_iter().for_each(|path| self.objects.add_counters(InputFile::at(path), suite, None));
        self.add_raw(suite, raw, Build::folder_of(folder).unwrap_or(folder));
    }

    fn add_stream(&mut self, file: InputFile, suite: &SuiteName) {
        let known = self.saved_streams.replace((file, suite.clone()));
        self.repeated_streams.extend(known.map(|(file, _)| file));
    }

    pub fn add_raw(&mut self, suite: &SuiteName, files: Vec<PathBuf>, build_dir: &Path) {
        if !files.is_empty() {
            let raw = self.raw.entry(suite.clone()).or_default();
            raw.files.extend(files);
            raw.build_dirs.insert(build_dir.to_owned());
        }
    }

    pub fn add_raw_folder(&mut self, suite: &SuiteName, folder: &Path, build_dir: &Path, problems: &Problems) {
        self.add_raw(suite, search::folder(folder, problems).raw, build_dir);
    }

    /// A folder that gpu-run filled. Counters in the build folder itself are another run's, and are left alone.
    pub fn add_run_data(&mut self, data: &CoverageData, suite: &SuiteName, problems: &Problems) {
        let RunData { counters, raw, build } = self.find_run_data(data, suite, problems);
        for (file, original) in counters {
            self.objects.add_counters(file, suite, original);
        }
        self.add_raw(suite, raw, &build);
    }

    /// Adds such a folder's suite and build. Its files are left to the caller.
    pub fn find_run_data(&mut self, data: &CoverageData, suite: &SuiteName, problems: &Problems) -> RunData {
        self.suites.extend(suite.clone());
        let (folder, build) = (paths::real(Path::new(&data.dir)), paths::real(Path::new(&data.build_dir)));
        if !data.build_dir.is_empty() {
            self.objects.add_build(&build, suite, problems);
        }
        let Found { counters, raw, .. } = search::folder(&folder, problems);
        let prefix = folder.join(CoverageData::GCOV_FOLDER);
        let with_original = |path: PathBuf| {
            let original = path.strip_prefix(&prefix).ok().map(|below| Path::new("/").join(below));
            (InputFile::at(path), original)
        };
        RunData { counters: counters.into_iter().map(with_original).collect(), raw, build }
    }

    /// Beside other inputs, a folder that gave nothing would go unnoticed. It may hold the programs of a profile.
    pub fn warn_of_idle_folders(&self, problems: &Problems) {
        for folder in self
            .plain_folders
            .iter()
            .filter(|folder| self.raw.is_empty() && !self.objects.build_folders.contains(*folder))
        {
            let finding = Finding::warning("empty-folder", "it holds no counters, reports or streams");
            problems.add(finding.in_file(paths::for_people(folder)));
        }
    }

    /// Sorted.
    pub fn builds(&self) -> Vec<Build> {
        let read = |folder: &PathBuf| {
            let cached = Build::folder_of(folder).and_then(Build::read);
            cached.or_else(|| self.source_dirs.get(folder).map(|source| Build::of_source(source)))
        };
        self.objects.build_folders.iter().filter_map(read).collect::<BTreeSet<_>>().into_iter().collect()
    }
}

/// An input that is in a suite already counts towards `all`, so naming it again with no suite adds nothing.
pub fn without_repeats(inputs: BTreeSet<(InputFile, SuiteName)>) -> Vec<(InputFile, SuiteName)> {
    let mut inputs: Vec<_> = inputs.into_iter().rev().collect();
    inputs.dedup_by(|next, kept| next.1.is_none() && next.0 == kept.0);
    inputs.reverse();
    inputs
}
