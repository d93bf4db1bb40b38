//! Which objects a changed file is compiled into, and how each counts what runs.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use lib_common::ctest::BuildTree;
use lib_common::languages::FileKind;
use lib_common::{process, text};
use memchr::memmem;

use super::build_files::{BuildFiles, file_name, read};

const OBJECTS_PER_QUERY: usize = 200;
const QUERY_LIMIT: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Counters {
    None,
    Gcc,
    /// clang's `--coverage`.
    ClangGcov,
    /// clang's `-fcoverage-mapping`.
    SourceBased,
}

pub struct Object<'a> {
    pub path: &'a Path,
    counters: OnceCell<Counters>,
}

impl<'a> Object<'a> {
    pub fn counters(&self) -> Counters {
        *self.counters.get_or_init(|| {
            let bytes = fs::read(self.path).unwrap_or_default();
            let holds = |text: &str| memmem::find(&bytes, text.as_bytes()).is_some();
            if self.path.with_extension("gcno").is_file() {
                if holds("__gcov_init") { Counters::Gcc } else { Counters::ClangGcov }
            } else if holds("__llvm_covmap") {
                Counters::SourceBased
            } else {
                Counters::None
            }
        })
    }

    /// CMake names an object after its source.
    pub fn source_name(&self) -> &'a str {
        self.path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
    }

    pub fn is_of(&self, path: &str) -> bool {
        self.source_name() == file_name(path)
    }
}

pub struct Objects<'a> {
    all: Vec<Object<'a>>,
    /// By a changed file's name, the objects whose compiler read a file of that name.
    readers: HashMap<String, Vec<usize>>,
    /// Those with no list of what the compiler read, or with a precompiled header, which the list may not look into.
    opaque: Vec<usize>,
}

impl<'a> Objects<'a> {
    /// It answers only for files with one of `names`.
    pub fn new(tree: &BuildTree, build: &'a BuildFiles, names: &HashSet<&str>) -> Self {
        let all = build.objects.iter().map(|path| Object { path, counters: OnceCell::new() }).collect();
        let mut objects = Self { all, readers: HashMap::new(), opaque: Vec::new() };
        for (chunk_number, chunk) in build.objects.chunks(OBJECTS_PER_QUERY).enumerate() {
            let mut from_ninja = ask_ninja(tree, build, chunk).unwrap_or_default();
            for (path, number) in chunk.iter().zip(chunk_number * OBJECTS_PER_QUERY..) {
                let list = from_ninja.remove(&build.shown(path).to_string()).or_else(|| read_depfile(path));
                if list.as_ref().is_none_or(|list| list.contains("cmake_pch")) {
                    objects.opaque.push(number);
                }
                let mut read: Vec<&str> = list.iter().flat_map(|list| list.lines()).map(file_name).collect();
                read.push(objects.all[number].source_name());
                for name in read.into_iter().filter(|name| names.contains(name)) {
                    objects.readers.entry(name.to_owned()).or_default().push(number);
                }
            }
        }
        objects
    }

    /// Those that hold code of the file, or may.
    pub fn holding(&self, path: &str) -> Vec<&Object<'a>> {
        let readers = self.readers.get(file_name(path)).map_or(&[][..], Vec::as_slice);
        // A source file with no object of its own is included somewhere, as a header is.
        let opaque = if FileKind::of(path) == FileKind::Header || readers.is_empty() { &self.opaque[..] } else { &[] };
        readers.iter().chain(opaque).map(|number| &self.all[*number]).collect()
    }

    pub fn any_has_counters(&self) -> bool {
        self.all.iter().any(|object| object.counters() != Counters::None)
    }
}

/// The files that the compiler read, one on each line.
fn read_depfile(object: &Path) -> Option<String> {
    let rule = read(&object.with_extension("o.d"))?;
    Some(rule.replace("\\ ", "\0").replace(' ', "\n").replace('\0', " ").replace("\\#", "#").replace("$$", "$"))
}

/// Ninja moves the compiler's lists into a database, and prints each as `OBJECT: #deps ...` and its lines.
fn ask_ninja(tree: &BuildTree, build: &BuildFiles, objects: &[PathBuf]) -> Option<HashMap<String, String>> {
    if !build.top.join(".ninja_deps").is_file() {
        return None;
    }
    let targets = objects.iter().map(|object| build.shown(object).to_string());
    let arguments = ["-n", "-t", "deps"].map(String::from).into_iter().chain(targets);
    let command = duct::cmd(tree.cache_value("CMAKE_MAKE_PROGRAM")?, arguments).dir(&build.top);
    let output = process::capture("ninja", &command, QUERY_LIMIT).ok()?;
    let lists = text::from_bytes(&output.stdout);
    let lists = lists.split("\n\n").filter_map(|list| {
        let (before, sources) = list.split_once(": #deps")?;
        Some((before.lines().last()?.to_owned(), sources.replace("\n    ", "\n")))
    });
    Some(lists.collect())
}
