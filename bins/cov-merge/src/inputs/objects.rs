//! Pairs counters with their notes, wherever each lies.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use lib_common::records::Finding;
use rustc_hash::FxHashMap;

use super::file::kind_by_name;
use super::{InputFile, SuiteName, search, without_repeats};
use crate::paths::{self, Build};
use crate::problems::Problems;

type Stamp = Option<[u8; 4]>;

/// One compiled object: its notes, and its counters in each suite that it counts in.
#[derive(Debug)]
pub struct Object {
    pub notes: InputFile,
    pub counters: BTreeMap<SuiteName, Vec<InputFile>>,
}

/// Notes that were found together. A suite that ran one of them counts the rest too, at 0%.
#[derive(Debug, Default)]
struct Tree {
    notes: Vec<usize>,
    suites: BTreeSet<SuiteName>,
}

#[derive(Debug, Default)]
pub struct Objects {
    /// The CMake build folders that the data belongs to.
    pub build_folders: BTreeSet<PathBuf>,
    list: Vec<Object>,
    by_stem: FxHashMap<PathBuf, usize>,
    by_name: FxHashMap<OsString, Vec<usize>>,
    trees: BTreeMap<PathBuf, Tree>,
    counters: BTreeSet<(InputFile, SuiteName)>,
    /// Where counters that gpu-run diverted would have been written.
    originals: FxHashMap<PathBuf, PathBuf>,
    stamps: FxHashMap<usize, Stamp>,
}

/// The path that notes and counters share. `-fprofile-dir` folds it into one name, with `#` for `/`.
fn stem_of(path: &Path) -> PathBuf {
    let path = if path.extension().is_some_and(|extension| extension == "gz") {
        path.with_extension("")
    } else {
        path.to_owned()
    };
    match path.file_stem().and_then(|name| name.to_str()) {
        Some(folded) if folded.starts_with('#') => folded.replace('#', "/").into(),
        _ => path.with_extension(""),
    }
}

fn file_with(stem: &Path, extension: &str) -> Option<InputFile> {
    let plain = stem.with_added_extension(extension);
    let path = [plain.clone(), plain.with_added_extension("gz")].into_iter().find(|path| path.is_file())?;
    Some(InputFile::at(paths::real(&path)))
}

impl Objects {
    fn add_notes(&mut self, notes: InputFile) -> usize {
        let stem = stem_of(&notes.path);
        let name = stem.file_name().unwrap_or_default().to_owned();
        *self.by_stem.entry(stem).or_insert_with(|| {
            self.by_name.entry(name).or_default().push(self.list.len());
            self.list.push(Object { notes, counters: BTreeMap::new() });
            self.list.len() - 1
        })
    }

    pub fn add_tree(&mut self, top: &Path, notes: Vec<PathBuf>, suite: &SuiteName) {
        let notes = notes.into_iter().map(|path| self.add_notes(InputFile::at(path))).collect();
        let tree = self.trees.entry(top.to_owned()).or_default();
        tree.notes = notes;
        tree.suites.insert(suite.clone());
    }

    /// All the notes of a build folder, which is searched once however many suites name it.
    pub fn add_build(&mut self, folder: &Path, suite: &SuiteName, problems: &Problems) {
        self.build_folders.insert(folder.to_owned());
        match self.trees.get_mut(folder) {
            Some(tree) => drop(tree.suites.insert(suite.clone())),
            None => self.add_tree(folder, search::folder(folder, problems).notes, suite),
        }
    }

    /// Tests may have compiled or deleted objects since their build was first searched.
    pub fn search_again(&mut self, build: &Path, problems: &Problems) {
        let found = search::folder(build, problems).notes;
        let notes = found.into_iter().map(|path| self.add_notes(InputFile::at(path))).collect();
        self.trees.entry(build.to_owned()).or_default().notes = notes;
    }

    /// Notes that an operand names bring the counters beside them.
    pub fn add_named_notes(&mut self, notes: InputFile, suite: &SuiteName) {
        self.counters.extend(file_with(&stem_of(&notes.path), "gcda").map(|counters| (counters, suite.clone())));
        let index = self.add_lone_notes(notes);
        self.list[index].counters.entry(suite.clone()).or_default();
    }

    fn add_lone_notes(&mut self, notes: InputFile) -> usize {
        self.build_folders.extend(Build::folder_of(&notes.path).map(Path::to_owned));
        self.add_notes(notes)
    }

    pub fn add_counters(&mut self, file: InputFile, suite: &SuiteName, original: Option<PathBuf>) {
        self.originals.extend(original.map(|original| (file.path.clone(), original)));
        self.counters.insert((file, suite.clone()));
    }

    /// Pairs counters that are read at once. If they have no notes, that is reported.
    pub fn notes_for(
        &mut self,
        file: &InputFile,
        original: Option<PathBuf>,
        suite: &SuiteName,
        problems: &Problems,
    ) -> Option<InputFile> {
        self.originals.extend(original.map(|original| (file.path.clone(), original)));
        let notes = self.notes_of(file, suite, problems).map(|index| self.list[index].notes.clone());
        if notes.is_none() {
            self.report_orphan(file, problems);
        }
        notes
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty() && self.counters.is_empty()
    }

    /// Every object, with each counters file under its notes. Counters with none are reported.
    pub fn pair(&mut self, problems: &Problems) -> Vec<Object> {
        for (file, suite) in without_repeats(std::mem::take(&mut self.counters)) {
            match self.notes_of(&file, &suite, problems) {
                Some(index) => self.list[index].counters.entry(suite).or_default().push(file),
                None => self.report_orphan(&file, problems),
            }
        }
        for tree in self.trees.values() {
            let with_counters = tree.notes.iter().flat_map(|index| &self.list[*index].counters);
            let ran_in = with_counters.filter(|(_, files)| !files.is_empty()).map(|(suite, _)| suite);
            let suites: BTreeSet<SuiteName> = ran_in.chain(&tree.suites).cloned().collect();
            for (index, suite) in tree.notes.iter().flat_map(|index| suites.iter().map(move |suite| (*index, suite))) {
                self.list[index].counters.entry(suite.clone()).or_default();
            }
        }
        std::mem::take(&mut self.list)
    }

    fn notes_of(&mut self, file: &InputFile, suite: &SuiteName, problems: &Problems) -> Option<usize> {
        let original = self.originals.get(&file.path);
        let (is_diverted, stem) = (original.is_some(), stem_of(original.unwrap_or(&file.path)));
        if let Some(index) = self.by_stem.get(&stem) {
            return Some(*index);
        }
        let (stamp, beside) = (file.stamp(), file_with(&stem, "gcno").filter(|_| !is_diverted));
        if let Some(notes) = beside.clone().filter(|notes| notes.stamp() == stamp) {
            return Some(self.add_lone_notes(notes));
        }

        let closeness = |object: &Object| paths::shared_tail(&stem_of(&object.notes.path), &stem);
        let mut namesakes = match kind_by_name(&file.path) {
            Some(_) => self.by_name.get(stem.file_name().unwrap_or_default()).cloned().unwrap_or_default(),
            None => (0..self.list.len()).collect(),
        };
        namesakes
            .sort_by_cached_key(|index| (Reverse(closeness(&self.list[*index])), self.list[*index].notes.path.clone()));
        let stamped: Vec<usize> =
            namesakes.iter().copied().filter(|index| self.stamp(*index) == stamp).take(2).collect();
        if let [first, second] = stamped[..]
            && closeness(&self.list[first]) == closeness(&self.list[second])
        {
            let [first, second] = [first, second].map(|index| paths::for_people(&self.list[index].notes.path));
            let message = format!(
                "it fits both {} and {}, and was counted for the first; keep more of its path (lower GCOV_PREFIX_STRIP)",
                first.display(),
                second.display()
            );
            problems.add(Finding::warning("ambiguous-counters", message).in_file(paths::for_people(&file.path)));
        }
        let fitting =
            stamped.first().copied().or_else(|| self.where_compiled(&stem, stamp, is_diverted, suite, problems));
        // Notes with another stamp come last, and reading will then say that the counters are stale.
        let closest = namesakes.first().copied().filter(|_| !is_diverted);
        fitting.or_else(|| beside.map(|notes| self.add_lone_notes(notes))).or(closest)
    }

    fn stamp(&mut self, index: usize) -> Stamp {
        *self.stamps.entry(index).or_insert_with(|| self.list[index].notes.stamp())
    }

    /// Under a `GCOV_PREFIX`, the end of a counters file's path is where its notes are.
    fn where_compiled(
        &mut self,
        stem: &Path,
        stamp: Stamp,
        is_diverted: bool,
        suite: &SuiteName,
        problems: &Problems,
    ) -> Option<usize> {
        let ends =
            (1..stem.iter().count()).map(|skipped| Path::new("/").join(stem.iter().skip(skipped).collect::<PathBuf>()));
        let notes = ends.filter_map(|end| file_with(&end, "gcno")).find(|notes| notes.stamp() == stamp)?;
        // gpu-run names the build under test; another one that a test happens to use must not move the root.
        if let Some(build) = Build::folder_of(&notes.path).filter(|_| !is_diverted) {
            self.add_build(build, suite, problems);
        }
        Some(self.add_notes(notes))
    }

    fn report_orphan(&self, file: &InputFile, problems: &Problems) {
        let message = "these counters have no notes (.gcno) of the same name and stamp; \
                       name the build folder too, or delete them if their object is gone";
        let is_of_build =
            |original: &PathBuf| self.build_folders.iter().any(|build| paths::real(original).starts_with(build));
        let finding = match self.originals.get(&file.path).is_none_or(is_of_build) {
            true => Finding::error("orphan-counters", message),
            false => Finding::warning(
                "orphan-counters",
                "a test ran a program from outside the build, whose notes (.gcno) are gone",
            ),
        };
        problems.add(finding.in_file(paths::for_people(&file.path)));
    }
}
