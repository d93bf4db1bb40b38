//! One source file.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use lib_common::files::normalize;

use super::annotations::Annotations;
use crate::paths::real;
use crate::settings::{Build, Candidate, Settings};

/// The name that nvcc 12 gives the code which it writes for device lambdas.
const NVCC_LAMBDAS: &str = "nvcc_internal_extended_lambda_implementation";

/// A source file that some input names, and what the settings make of it.
#[derive(Default)]
pub struct Source {
    /// Unique in its merge.
    pub id: usize,
    /// As the report shows it.
    pub path: String,
    pub location: PathBuf,
    /// It lies outside the root, and no filter asks for it there.
    pub is_foreign: bool,
    /// Why the filters and excludes leave it out.
    pub rejection: Option<String>,
    /// Why gcovr's `gcov-filter` and `gcov-exclude` leave out what .gcno files say of it.
    gcov_rejection: Option<String>,
    pub is_explained: bool,
    annotations: OnceLock<Annotations>,
}

impl Source {
    pub(super) fn new(id: usize, path: String, location: PathBuf, settings: &Settings) -> Self {
        let Settings { root, selection, explain, .. } = settings;
        let mut source = Self { id, path, location, ..Self::default() };
        source.is_foreign = !source.location.starts_with(root) && !selection.files.asks_for(source.candidate(root));
        source.rejection = selection.files.rejection(source.candidate(root));
        if source.location.ends_with(NVCC_LAMBDAS) {
            (source.is_foreign, source.rejection) =
                (true, Some("it is code that nvcc generates, not a file".to_owned()));
        }
        source.gcov_rejection = selection.gcov_rejection(source.candidate(root));
        source.is_explained = explain.iter().any(|asked| source.answers_to(asked));
        source
    }

    /// Its text is read once, when it is first needed.
    pub fn annotations(&self, settings: &Settings) -> &Annotations {
        let read = || {
            if settings.raw { Annotations::default() } else { Annotations::read(&self.location, &settings.counting) }
        };
        self.annotations.get_or_init(read)
    }

    pub fn annotations_if_read(&self) -> Option<&Annotations> {
        self.annotations.get()
    }

    /// Its text was needed, but could not be read.
    pub fn is_missing(&self) -> bool {
        self.annotations.get().is_some_and(|annotations| annotations.is_missing)
    }

    /// Whether a compiler's figures for it count.
    pub fn is_counted(&self) -> bool {
        !self.is_foreign && self.rejection.is_none()
    }

    /// Why what .gcno files say of it is left out, by any kind of pattern.
    pub fn any_rejection(&self) -> Option<&String> {
        self.rejection.as_ref().or(self.gcov_rejection.as_ref())
    }

    /// It was renamed or deleted. Its absence says so only if the checkout is here and the file was not generated.
    pub fn is_gone(&self, root: &Path) -> bool {
        !self.location.exists()
            && self.location.parent().is_some_and(Path::is_dir)
            && Build::dir_of(&self.location).is_none()
            && root.join(Build::PROJECT_FILE).is_file()
    }

    pub fn candidate<'a>(&'a self, root: &'a Path) -> Candidate<'a> {
        Candidate { shown: &self.path, absolute: &self.location, root }
    }

    /// Whether `--explain` with this argument means this file.
    pub fn answers_to(&self, asked: &Path) -> bool {
        self.location.ends_with(normalize(asked)) || self.location == real(asked)
    }
}
