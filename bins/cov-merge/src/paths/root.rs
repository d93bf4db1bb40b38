//! Chooses the root, also for builds that were moved or made from other checkouts of one project.

use std::path::{Path, PathBuf};

use lib_common::text;

use super::{real, shared_tail, working_folder};

const MAX_CMAKE_FILE_BYTES: u64 = 256 << 20;

/// A CMake build folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Build {
    /// Its source folder as it lies now.
    source: PathBuf,
    /// Its source folder as the compiler knew it.
    recorded_source: PathBuf,
    project: String,
}

impl Build {
    pub const CACHE_FILE: &str = "CMakeCache.txt";
    pub const PROJECT_FILE: &str = "CMakeLists.txt";

    /// The build folder that is, or holds, `path`.
    pub fn folder_of(path: &Path) -> Option<&Path> {
        path.ancestors().find(|folder| folder.join(Self::CACHE_FILE).is_file())
    }

    pub fn read(folder: &Path) -> Option<Self> {
        let cache = text::read_string(&folder.join(Self::CACHE_FILE), MAX_CMAKE_FILE_BYTES).ok()?;
        let value = |name: &str| {
            let entry = cache.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
            Some(entry.split_once('=')?.1)
        };
        let recorded_source = PathBuf::from(value("CMAKE_HOME_DIRECTORY")?);
        let moved = value("CMAKE_CACHEFILE_DIR").and_then(|old| moved_along(&recorded_source, Path::new(old), folder));
        Some(Self {
            source: real(moved.as_deref().unwrap_or(&recorded_source)),
            recorded_source,
            project: value("CMAKE_PROJECT_NAME").unwrap_or_default().to_owned(),
        })
    }

    /// The build of a stream whose folder has no cache, such as an installed test tree.
    pub fn of_source(source: &Path) -> Self {
        Self { source: real(source), recorded_source: source.to_owned(), project: String::new() }
    }

    fn is_project_at(&self, folder: &Path) -> bool {
        let read = |folder: &Path| text::read_string(&folder.join(Build::PROJECT_FILE), MAX_CMAKE_FILE_BYTES).ok();
        read(folder).is_some_and(|there| {
            let words: Vec<&str> = there
                .split(|letter: char| !letter.is_alphanumeric() && !"_-+.".contains(letter))
                .filter(|word| !word.is_empty())
                .collect();
            let is_named =
                words.windows(2).any(|pair| pair[0].eq_ignore_ascii_case("project") && pair[1] == self.project);
            is_named || read(&self.source).is_some_and(|own| own == there)
        })
    }
}

/// Where the sources are, if they went along when the build folder went from `old` to `new`.
fn moved_along(source: &Path, old: &Path, new: &Path) -> Option<PathBuf> {
    if real(old) == new {
        return None;
    }
    // One level above what the two share allows for a new name, but only the old place's absence makes that likely.
    let levels = shared_tail(old, new) + if source.exists() { 1 } else { 2 };
    let places = old.ancestors().zip(new.ancestors()).take(levels);
    let mut candidates = places.filter_map(|(old, new)| Some(new.join(source.strip_prefix(old).ok()?)));
    candidates.find(|folder| folder.join(Build::PROJECT_FILE).is_file())
}

#[derive(Clone, Debug)]
pub struct Root {
    /// Absolute, with links resolved.
    pub folder: PathBuf,
    /// Source folders that builds name, and where their files count.
    aliases: Vec<(PathBuf, PathBuf)>,
}

impl Root {
    /// `builds` and `stream_roots` are sorted, so that the order of the inputs has no say.
    pub fn choose(given: Option<&Path>, builds: &[Build], stream_roots: &[PathBuf]) -> Self {
        let here = working_folder();
        let of_streams = || {
            let own = stream_roots.iter().find(|root| here.starts_with(root));
            own.or_else(|| stream_roots.iter().find(|root| root.is_dir())).map(|root| real(root))
        };
        let folder =
            given.map(real).or_else(|| of_builds(builds, &here)).or_else(of_streams).unwrap_or_else(|| here.clone());
        let at_root = builds.iter().find(|build| build.source == folder);
        let mut aliases = Vec::new();
        for build in builds {
            let is_apart = !build.source.starts_with(&folder) && !folder.starts_with(&build.source);
            let is_twin = at_root.is_some_and(|other| other.project == build.project && !build.project.is_empty());
            let target = if is_apart && (is_twin || build.is_project_at(&folder)) { &folder } else { &build.source };
            for name in [&build.recorded_source, &real(&build.recorded_source), &build.source] {
                if real(name) != *target {
                    aliases.push((name.clone(), target.clone()));
                }
            }
        }
        Self { folder, aliases }
    }

    pub fn alias(&self, path: &Path) -> Option<PathBuf> {
        // A checkout may have been copied into itself, and what lies in the copy is already in place.
        let mut fitting = self.aliases.iter().filter(|(from, to)| !(to.starts_with(from) && path.starts_with(to)));
        fitting.find_map(|(from, to)| Some(to.join(path.strip_prefix(from).ok()?)))
    }
}

/// Checkouts of one project share a root. Different projects get the folder that holds them all.
fn of_builds(builds: &[Build], here: &Path) -> Option<PathBuf> {
    let first = builds.first()?;
    if builds.iter().all(|build| build.project == first.project) {
        let sources = || builds.iter().map(|build| &build.source);
        let existing =
            sources().find(|source| here.starts_with(source)).or_else(|| sources().find(|source| source.is_dir()));
        let checkout = || first.is_project_at(here).then(|| here.to_owned());
        return existing.cloned().or_else(checkout).or_else(|| Some(first.source.clone()));
    }
    let holds_all = |folder: &&Path| builds.iter().all(|build| build.source.starts_with(folder));
    first.source.ancestors().find(holds_all).map(Path::to_owned)
}
