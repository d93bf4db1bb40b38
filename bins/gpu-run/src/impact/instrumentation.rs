//! Where a build runs code without counting it, so that a map of lines misses some tests.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use lib_common::ctest::{BuildTree, CmakeCache};
use lib_common::{process, text};
use memchr::memmem;
use walkdir::{DirEntry, WalkDir};

use super::optimization;

const LLVM_SECTION: &[u8] = b"__llvm_covmap";
const OBJECTS_PER_QUERY: usize = 200;
const QUERY_LIMIT: Duration = Duration::from_secs(120);

/// The objects of a build, looked at only once a question needs them.
pub struct Objects<'a> {
    tree: &'a BuildTree,
    /// The whole build, of which the tests at hand may be a subdirectory.
    top: &'a Path,
    survey: OnceCell<Survey>,
    optimization: OnceCell<Option<String>>,
}

#[derive(Default)]
struct Survey {
    has_instrumented: bool,
    /// Each object without counters, and the compiler's list of its sources if there is one.
    uninstrumented: Vec<(PathBuf, Option<String>)>,
}

impl<'a> Objects<'a> {
    pub fn new(tree: &'a BuildTree) -> Self {
        let top = tree.dir().ancestors().find(|dir| dir.join(CmakeCache::FILE).is_file()).unwrap_or(tree.dir());
        Self { tree, top, survey: OnceCell::new(), optimization: OnceCell::new() }
    }

    pub fn optimization(&self) -> Option<&str> {
        self.optimization.get_or_init(|| optimization::flag(self.tree, self.top)).as_deref()
    }

    /// An object without counters that holds a copy of the file's code, or may.
    pub fn uninstrumented_copy(&self, path: &str, is_header: bool) -> Option<&Path> {
        let survey = self.survey.get_or_init(|| Survey::of(self.tree, self.top));
        // In a build with no coverage at all, a source file's own object says nothing about the baseline's.
        if !survey.has_instrumented && !is_header {
            return None;
        }
        let name = path.rsplit('/').next().unwrap_or_default();
        let (suffix, own_object) = (format!("/{name}"), format!("{name}.o"));
        let holds_copy = |(object, sources): &&(PathBuf, Option<String>)| match sources {
            // The list may leave out what a precompiled header holds.
            Some(sources) => sources.contains(&suffix) || (is_header && sources.contains("cmake_pch")),
            None => is_header || object.ends_with(&own_object),
        };
        let (object, _) = survey.uninstrumented.iter().find(holds_copy)?;
        Some(object.strip_prefix(self.top).unwrap_or(object))
    }
}

impl Survey {
    fn of(tree: &BuildTree, top: &Path) -> Self {
        let mut survey = Self::default();
        let walk = WalkDir::new(top).sort_by_file_name().into_iter().filter_entry(|entry| !is_probe(entry));
        for object in walk.flatten().map(DirEntry::into_path).filter(|path| path.extension() == Some(OsStr::new("o"))) {
            // A device link step's object holds no source of its own.
            if object.ends_with("cmake_device_link.o") {
                continue;
            }
            if is_instrumented(&object) {
                survey.has_instrumented = true;
            } else {
                let sources = text::read(&object.with_extension("o.d")).ok();
                survey.uninstrumented.push((object, sources.map(|list| list.replace("\\ ", " "))));
            }
        }
        if top.join(".ninja_deps").is_file() {
            for objects in survey.uninstrumented.chunks_mut(OBJECTS_PER_QUERY) {
                ask_ninja(tree, top, objects);
            }
        }
        survey
    }
}

/// CMake's own trials of the compiler lie in `CMakeFiles`, beside the targets' `NAME.dir` directories.
fn is_probe(entry: &DirEntry) -> bool {
    entry.path().parent().is_some_and(|parent| parent.ends_with("CMakeFiles"))
        && entry.path().extension() != Some(OsStr::new("dir"))
}

fn is_instrumented(object: &Path) -> bool {
    object.with_extension("gcno").is_file()
        || fs::read(object).is_ok_and(|bytes| memmem::find(&bytes, LLVM_SECTION).is_some())
}

/// Ninja moves the compiler's lists into a database, and prints each as `OBJECT: #deps ...` and its lines.
fn ask_ninja(tree: &BuildTree, top: &Path, objects: &mut [(PathBuf, Option<String>)]) -> Option<()> {
    let target = |object: &Path| object.strip_prefix(top).unwrap_or(object).display().to_string();
    let arguments = ["-n", "-t", "deps"].map(String::from).into_iter().chain(objects.iter().map(|it| target(&it.0)));
    let command = duct::cmd(tree.cache_value("CMAKE_MAKE_PROGRAM")?, arguments).dir(top);
    let output = process::capture("ninja", &command, QUERY_LIMIT).ok()?;
    for list in text::from_bytes(&output.stdout).split("\n\n") {
        if let Some((name, sources)) = list.trim_start().split_once(": #deps")
            && let Some((_, known)) = objects.iter_mut().find(|(object, _)| target(object) == name)
        {
            *known = Some(sources.to_owned());
        }
    }
    Some(())
}
