//! Every source file that some input names, each once, with what has been merged for it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

use lib_common::threads::lock;
use rustc_hash::FxHashMap;

use super::{PathMap, Root, has_drive, portable, real, tidy, way, working_folder};
use crate::model::FileCoverage;
use crate::selection::{Candidate, Rules};
use crate::settings::Settings;
use crate::source::Annotations;

/// Which figures some data counts towards.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bucket {
    pub suite: Option<String>,
    /// False for a suite's records from a stream, whose own `all` already holds them.
    pub in_all: bool,
}

impl Bucket {
    pub fn of(suite: Option<&str>) -> Self {
        Self { suite: suite.map(str::to_owned), in_all: true }
    }
}

#[derive(Debug, Default)]
pub struct Source {
    /// As the report shows it.
    pub path: String,
    pub location: PathBuf,
    /// It lies outside the root, and no filter asks for it there.
    pub is_foreign: bool,
    /// Why the filters and excludes leave it out.
    pub rejection: Option<String>,
    pub is_explained: bool,
    pub is_compiled: AtomicBool,
    pub internal_functions: AtomicU64,
    pub annotations: OnceLock<Annotations>,
    /// What each input gave, if `is_explained`.
    pub feeds: Mutex<Vec<String>>,
    pub buckets: Mutex<Vec<(Bucket, FileCoverage)>>,
}

impl Source {
    pub fn update<T>(&self, bucket: &Bucket, change: impl FnOnce(&mut FileCoverage) -> T) -> T {
        let mut buckets = lock(&self.buckets);
        let index = buckets.iter().position(|(own, _)| own == bucket).unwrap_or_else(|| {
            buckets.push((bucket.clone(), FileCoverage::default()));
            buckets.len() - 1
        });
        change(&mut buckets[index].1)
    }

    pub fn candidate<'a>(&'a self, root: &'a Path) -> Candidate<'a> {
        Candidate { shown: &self.path, absolute: &self.location, root }
    }

    /// Whether `--explain` with this argument means this file.
    pub fn answers_to(&self, asked: &Path) -> bool {
        self.location.ends_with(tidy(asked)) || self.location == real(asked)
    }
}

pub struct Sources {
    pub root: Root,
    maps: Vec<PathMap>,
    rules: Rules,
    explained: Vec<PathBuf>,
    /// With whether the file exists. Saves resolving the links of a header once for every object.
    by_spelling: RwLock<FxHashMap<OsString, (Arc<Source>, bool)>>,
    by_path: Mutex<BTreeMap<String, Arc<Source>>>,
}

impl Sources {
    pub fn new(root: Root, settings: &Settings) -> Self {
        Self {
            root,
            maps: settings.maps.clone(),
            rules: settings.selection.files.clone(),
            explained: settings.explain.clone(),
            by_spelling: RwLock::default(),
            by_path: Mutex::default(),
        }
    }

    /// By shown path, those that are left out included.
    pub fn all(&self) -> Vec<Arc<Source>> {
        lock(&self.by_path).values().cloned().collect()
    }

    /// A name in a notes file. `folder` is where the compiler ran, which clang and GCC 8 do not record.
    pub fn of_compiler(&self, name: &[u8], folder: Option<&[u8]>, notes: &Path) -> Arc<Source> {
        let name = compiler_path(name);
        let source = self.as_compiled(&name, folder.map(compiler_path), notes);
        self.prefix_mapped(&name, &source).map_or(source, |path| self.at(&path).0)
    }

    /// `-ffile-prefix-map=ROOT=.` makes a name start at the root, not where the compiler ran. Older clang puts that folder in front.
    fn prefix_mapped(&self, name: &Path, taken_for: &Source) -> Option<PathBuf> {
        let text = name.to_str()?;
        let own = text.rfind("/./").map_or(text, |at| &text[at + 1..]);
        let may_be = own.starts_with("./") || !is_absolute(name) && own.contains('/') && !taken_for.is_foreign;
        (may_be && !taken_for.location.exists()).then(|| self.root.folder.join(own)).filter(|path| path.is_file())
    }

    fn as_compiled(&self, name: &Path, folder: Option<PathBuf>, notes: &Path) -> Arc<Source> {
        let written =
            if is_absolute(name) { name.into() } else { folder.as_deref().unwrap_or(Path::new("")).join(name) };
        if let Some(mapped) = self.mapped(&written) {
            return self.at(&mapped).0;
        }
        if !is_absolute(&written) {
            let here = working_folder();
            let starts = notes.ancestors().skip(1).chain([self.root.folder.as_path(), &here]);
            let found = starts.map(|start| start.join(&written)).find(|path| path.is_file());
            let path = found.unwrap_or_else(|| self.root.folder.join(&written));
            return self.at(&self.mapped(&path).unwrap_or(path)).0;
        }
        let (source, exists) = self.at(&written);
        let moved =
            folder.filter(|_| source.is_foreign || !exists).and_then(|folder| self.moved(&written, &folder, notes));
        moved.map_or(source, |path| self.at(&path).0)
    }

    /// Where a source is under the root, if it was moved along with notes that are no longer where they were made.
    fn moved(&self, written: &Path, folder: &Path, notes: &Path) -> Option<PathBuf> {
        if written.iter().nth(1) != folder.iter().nth(1) || notes.starts_with(folder) {
            return None;
        }
        let way = way(&tidy(folder), &tidy(written));
        let mut places = notes.ancestors().skip(1).map(|start| tidy(&start.join(&way)));
        places.find(|place| place.starts_with(&self.root.folder) && place.is_file())
    }

    /// A name in a report, and whether it could mean several files.
    pub fn of_report(&self, name: &str, source_roots: &[String]) -> (Arc<Source>, bool) {
        let (name, root) = (portable(name), &self.root.folder);
        if is_absolute(&name) {
            return (self.at(&self.mapped(&name).unwrap_or(name)).0, false);
        }
        let (mut mapped, mut written) = (Vec::new(), Vec::new());
        for path in source_roots.iter().map(|start| portable(start).join(&name)).chain([name.clone()]) {
            match self.mapped(&path) {
                Some(path) => mapped.push(path),
                None => written.push(if is_absolute(&path) { path } else { root.join(path) }),
            }
        }
        let places = if mapped.is_empty() { &written } else { &mapped };
        let mut found: Vec<&PathBuf> = places.iter().filter(|path| path.is_file()).collect();
        let is_ambiguous = source_roots.len() > 1 && found.iter().skip(1).any(|path| real(path) != real(found[0]));
        found.sort_by_key(|path| !real(path).starts_with(root));
        // With no file to go by, a name under another machine's folder is shown as the report wrote it.
        let guess = || mapped.first().or_else(|| written.iter().find(|path| path.starts_with(root)));
        (self.at(found.first().copied().or_else(guess).unwrap_or(&root.join(&name))).0, is_ambiguous)
    }

    /// A path in a stream, which is relative to that stream's root wherever that was.
    pub fn of_stream(&self, path: &str, stream_root: &Path) -> Arc<Source> {
        let path = Path::new(path);
        let map = |path: &Path| PathMap::apply(&self.maps, path, &self.root.folder);
        match map(path).or_else(|| map(&stream_root.join(path))) {
            Some(mapped) => self.at(&mapped).0,
            None if is_absolute(path) => self.at(path).0,
            None => self.at(&self.root.folder.join(path)).0,
        }
    }

    fn mapped(&self, path: &Path) -> Option<PathBuf> {
        PathMap::apply(&self.maps, path, &self.root.folder).or_else(|| self.root.alias(path))
    }

    /// The file at an absolute path, and whether it exists.
    fn at(&self, spelling: &Path) -> (Arc<Source>, bool) {
        if let Some(known) = self.by_spelling.read().unwrap_or_else(PoisonError::into_inner).get(spelling.as_os_str()) {
            return known.clone();
        }
        let (root, written) = (&self.root.folder, tidy(spelling));
        let resolved = if spelling.is_absolute() { real(spelling) } else { written.clone() };
        // A link that leads out of the root is still part of the project.
        let location = if !resolved.starts_with(root) && written.starts_with(root) { written } else { resolved };
        let below_root = location.strip_prefix(root).ok().filter(|below| !below.as_os_str().is_empty());
        let path = below_root.unwrap_or(&location).to_string_lossy().into_owned();
        let exists = location.is_file();
        let source = lock(&self.by_path).entry(path.clone()).or_insert_with(|| self.judged(path, location)).clone();
        let mut by_spelling = self.by_spelling.write().unwrap_or_else(PoisonError::into_inner);
        by_spelling.insert(spelling.into(), (source.clone(), exists));
        (source, exists)
    }

    fn judged(&self, path: String, location: PathBuf) -> Arc<Source> {
        let mut source = Source { path, location, ..Source::default() };
        let root = &self.root.folder;
        source.is_foreign = !source.location.starts_with(root) && !self.rules.reaches_out_to(source.candidate(root));
        source.rejection = self.rules.rejection(source.candidate(root));
        source.is_explained = self.explained.iter().any(|asked| source.answers_to(asked));
        Arc::new(source)
    }
}

fn is_absolute(path: &Path) -> bool {
    path.is_absolute() || has_drive(&path.to_string_lossy())
}

/// A backslash is part of a name, unless the compiler ran on Windows.
fn compiler_path(bytes: &[u8]) -> PathBuf {
    let text = String::from_utf8_lossy(bytes);
    if has_drive(&text) || text.starts_with("..\\") { portable(&text) } else { OsStr::from_bytes(bytes).into() }
}
