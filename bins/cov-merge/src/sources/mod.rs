//! From the name that an input gives a source file to the one path that the report shows.

mod annotations;
mod kernels;
mod markers;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

use lib_common::files::normalize;
use lib_common::threads::lock;
use rustc_hash::FxHashMap;

use self::annotations::Annotations;
pub use self::annotations::is_internal_function;
pub use self::kernels::forget_measured_kernels;
use crate::paths::{has_drive, portable, real, relative, working_dir};
use crate::settings::{Aliases, Candidate, Settings};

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
    pub is_explained: bool,
    annotations: OnceLock<Annotations>,
}

impl Source {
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

    pub fn candidate<'a>(&'a self, root: &'a Path) -> Candidate<'a> {
        Candidate { shown: &self.path, absolute: &self.location, root }
    }

    /// Whether `--explain` with this argument means this file.
    pub fn answers_to(&self, asked: &Path) -> bool {
        self.location.ends_with(normalize(asked)) || self.location == real(asked)
    }
}

/// Every source file that the inputs name, each once.
pub struct Sources {
    settings: Arc<Settings>,
    pub aliases: Aliases,
    /// With whether the file exists. Saves resolving the links of a header once for every object.
    by_spelling: RwLock<FxHashMap<OsString, (Arc<Source>, bool)>>,
    by_path: Mutex<BTreeMap<String, Arc<Source>>>,
}

impl Sources {
    pub fn new(settings: Arc<Settings>, aliases: Aliases) -> Self {
        Self { settings, aliases, by_spelling: RwLock::default(), by_path: Mutex::default() }
    }

    /// By shown path, those that are left out included.
    pub fn all(&self) -> Vec<Arc<Source>> {
        lock(&self.by_path).values().cloned().collect()
    }

    /// A name in a .gcno file. `directory` is where the compiler ran, which clang and GCC 8 do not record.
    pub fn of_compiler(&self, name: &[u8], dir: Option<&[u8]>, gcno: &Path) -> Arc<Source> {
        let name = compiler_path(name);
        let source = self.as_compiled(&name, dir.map(compiler_path), gcno);
        self.prefix_mapped(&name, &source).map_or(source, |path| self.at(&path).0)
    }

    /// `-ffile-prefix-map=ROOT=.` makes a name start at the root, not where the compiler ran. Older clang puts that directory in front.
    fn prefix_mapped(&self, name: &Path, taken_for: &Source) -> Option<PathBuf> {
        let text = name.to_str()?;
        let own = text.rfind("/./").map_or(text, |at| &text[at + 1..]);
        let may_be = own.starts_with("./") || !is_absolute(name) && own.contains('/') && !taken_for.is_foreign;
        (may_be && !taken_for.location.exists()).then(|| self.settings.root.join(own)).filter(|path| path.is_file())
    }

    fn as_compiled(&self, name: &Path, dir: Option<PathBuf>, gcno: &Path) -> Arc<Source> {
        let written = if is_absolute(name) { name.into() } else { dir.as_deref().unwrap_or(Path::new("")).join(name) };
        if let Some(mapped) = self.mapped(&written) {
            return self.at(&mapped).0;
        }
        if !is_absolute(&written) {
            let here = working_dir();
            let starts = gcno.ancestors().skip(1).chain([self.settings.root.as_path(), &here]);
            let found = starts.map(|start| start.join(&written)).find(|path| path.is_file());
            let path = found.unwrap_or_else(|| self.settings.root.join(&written));
            return self.at(&self.mapped(&path).unwrap_or(path)).0;
        }
        let (source, exists) = self.at(&written);
        let moved = dir.filter(|_| source.is_foreign || !exists).and_then(|dir| self.moved(&written, &dir, gcno));
        moved.map_or(source, |path| self.at(&path).0)
    }

    /// Where a source is under the root, if it was moved along with a .gcno file that is no longer where it was made.
    fn moved(&self, written: &Path, dir: &Path, gcno: &Path) -> Option<PathBuf> {
        if written.iter().nth(1) != dir.iter().nth(1) || gcno.starts_with(dir) {
            return None;
        }
        let relative = relative(&normalize(dir), &normalize(written));
        let mut places = gcno.ancestors().skip(1).map(|start| normalize(&start.join(&relative)));
        places.find(|place| place.starts_with(&self.settings.root) && place.is_file())
    }

    /// A name in a report, and whether it could mean several files.
    pub fn of_report(&self, name: &str, source_roots: &[String]) -> (Arc<Source>, bool) {
        let (name, root) = (portable(name), &self.settings.root);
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
        // With no file to go by, a name under another machine's directory is shown as the report wrote it.
        let guess = || mapped.first().or_else(|| written.iter().find(|path| path.starts_with(root)));
        (self.at(found.first().copied().or_else(guess).unwrap_or(&root.join(&name))).0, is_ambiguous)
    }

    /// A path in a stream, which is relative to that stream's root wherever that was.
    pub fn of_stream(&self, path: &str, stream_root: &Path) -> Arc<Source> {
        let path = Path::new(path);
        let map = |path: &Path| self.settings.maps.apply(path, &self.settings.root);
        match map(path).or_else(|| map(&stream_root.join(path))) {
            Some(mapped) => self.at(&mapped).0,
            None if is_absolute(path) => self.at(path).0,
            None => self.at(&self.settings.root.join(path)).0,
        }
    }

    fn mapped(&self, path: &Path) -> Option<PathBuf> {
        self.settings.maps.apply(path, &self.settings.root).or_else(|| self.aliases.apply(path))
    }

    /// The file at an absolute path, and whether it exists.
    fn at(&self, spelling: &Path) -> (Arc<Source>, bool) {
        if let Some(known) = self.by_spelling.read().unwrap_or_else(PoisonError::into_inner).get(spelling.as_os_str()) {
            return known.clone();
        }
        let (root, written) = (&self.settings.root, normalize(spelling));
        let resolved = if spelling.is_absolute() { real(spelling) } else { written.clone() };
        // A link that leads out of the root is still part of the project.
        let location = if !resolved.starts_with(root) && written.starts_with(root) { written } else { resolved };
        let below_root = location.strip_prefix(root).ok().filter(|below| !below.as_os_str().is_empty());
        let path = below_root.unwrap_or(&location).to_string_lossy().into_owned();
        let exists = location.is_file();
        let mut by_path = lock(&self.by_path);
        let id = by_path.len();
        let source = by_path.entry(path.clone()).or_insert_with(|| self.new_source(id, path, location)).clone();
        drop(by_path);
        let mut by_spelling = self.by_spelling.write().unwrap_or_else(PoisonError::into_inner);
        by_spelling.insert(spelling.into(), (source.clone(), exists));
        (source, exists)
    }

    fn new_source(&self, id: usize, path: String, location: PathBuf) -> Arc<Source> {
        let Settings { root, selection, explain, .. } = &*self.settings;
        let mut source = Source { id, path, location, ..Source::default() };
        source.is_foreign = !source.location.starts_with(root) && !selection.files.asks_for(source.candidate(root));
        source.rejection = selection.files.rejection(source.candidate(root));
        source.is_explained = explain.iter().any(|asked| source.answers_to(asked));
        Arc::new(source)
    }
}

fn is_absolute(path: &Path) -> bool {
    path.is_absolute() || has_drive(&path.to_string_lossy())
}

/// A backslash is part of a name, unless the compiler ran on Windows.
fn compiler_path(bytes: &[u8]) -> PathBuf {
    let text = lib_common::text::from_bytes(bytes);
    if has_drive(&text) || text.starts_with("..\\") { portable(&text) } else { OsStr::from_bytes(bytes).into() }
}
