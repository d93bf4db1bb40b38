//! From the name that an input gives a source file to the one path that the report shows.

mod root;
mod sources;

use std::env;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use root::{Build, Root};
pub use sources::{Bucket, Source, Sources};

use crate::settings::Layer;

/// Resolves `.` and `..` by the text alone.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match (part, tidy.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(tidy.pop()),
            _ => tidy.push(part),
        }
    }
    tidy
}

/// Absolute, with links resolved as far as the path exists.
pub fn real(path: &Path) -> PathBuf {
    let path = if path.is_absolute() { path.to_owned() } else { working_folder().join(path) };
    let resolved = |start: &Path| Some(tidy(&start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?)));
    path.ancestors().find_map(resolved).unwrap_or_else(|| tidy(&path))
}

pub fn working_folder() -> PathBuf {
    env::current_dir().unwrap_or_else(|_| "/".into())
}

/// The relative path that leads from one absolute path to another.
pub fn way(from: &Path, to: &Path) -> PathBuf {
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    from.components().skip(shared).map(|_| Component::ParentDir).chain(to.components().skip(shared)).collect()
}

/// How many names at their ends two paths share.
pub fn shared_tail(a: &Path, b: &Path) -> usize {
    a.components().rev().zip(b.components().rev()).take_while(|(a, b)| a == b).count()
}

/// An input's path as the user would type it.
pub fn for_people(path: &Path) -> PathBuf {
    match path.strip_prefix(working_folder()) {
        Ok(below) if below.as_os_str().is_empty() => ".".into(),
        Ok(below) => below.to_owned(),
        Err(_) => path.to_owned(),
    }
}

pub fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':'] | [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic())
}

/// A path from any system, with forward slashes and a capital drive letter.
pub fn portable(written: &str) -> PathBuf {
    let mut path = written.trim().replace('\\', "/");
    if has_drive(&path) {
        path[..1].make_ascii_uppercase();
    }
    path.into()
}

/// One `--map-path`.
#[derive(Clone, Debug)]
pub struct PathMap {
    pub name: String,
    pub is_flag: bool,
    from: PathBuf,
    to: PathBuf,
    used: Arc<AtomicBool>,
}

impl PathMap {
    pub fn parse(text: &str, layer: Layer) -> Option<Self> {
        let (from, to) = text.split_once('=').filter(|(from, _)| !from.is_empty())?;
        let (name, is_flag) = (layer.name("map-path", text), layer.file.is_none());
        Some(Self { name, is_flag, from: tidy(&portable(from)), to: portable(to), used: Arc::default() })
    }

    pub fn was_used(&self) -> bool {
        self.used.load(Ordering::Relaxed)
    }

    /// By the longest `FROM` that fits. The result is absolute.
    pub fn apply(maps: &[Self], path: &Path, root: &Path) -> Option<PathBuf> {
        if maps.is_empty() {
            return None;
        }
        let path = tidy(path);
        let fitting = maps.iter().rev().filter(|map| map.fits(&path));
        let map = fitting.max_by_key(|map| map.from.components().count())?;
        map.used.store(true, Ordering::Relaxed);
        let (in_root, typed) = (root.join(&map.to), working_folder().join(&map.to));
        let target = if !in_root.exists() && typed.exists() { typed } else { in_root };
        Some(target.components().chain(path.components().skip(map.from.components().count())).collect())
    }

    fn fits(&self, path: &Path) -> bool {
        if has_drive(&self.from.to_string_lossy()) {
            // Windows ignores letter case, and its tools do not agree on one.
            let lower = |path: &Path| PathBuf::from(path.to_string_lossy().to_lowercase());
            return lower(path).starts_with(lower(&self.from));
        }
        path.is_absolute() == self.from.is_absolute() && path.starts_with(&self.from)
    }
}
