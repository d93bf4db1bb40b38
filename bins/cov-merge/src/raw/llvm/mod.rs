//! clang's source-based profiles as an input. What cannot be read here is left to LLVM's own tools.

mod device;
mod device_figures;
mod figures;
mod placeholders;
mod programs;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use indicatif::ProgressBar;
use rayon::prelude::*;

use self::figures::Figures;
use self::programs::{Measured, Programs};
use super::exported::{Exported, Queued, program_dirs};
use super::{BuildDirs, Clue, FileKind, Files, Place, Presence, RawKind, Trace};
use crate::collector::Collector;
use crate::files::{SuiteName, without_repeats};
use crate::formats::{Exporter, RawData, dirs_to_search};
use crate::problems::Problems;

pub struct Llvm {
    /// Every file is added here first, and taken out once it has been read.
    for_tools: Exported,
    programs: Programs,
    /// The suites that some profile has been added to.
    suites: BTreeSet<SuiteName>,
}

impl Llvm {
    pub fn new(problems: &Problems) -> Self {
        Self {
            for_tools: Exported::new(Exporter::Llvm, problems),
            programs: Programs::default(),
            suites: BTreeSet::new(),
        }
    }

    /// Takes the profiles that it can read out of `queued`. A whole suite's are read again at the end.
    fn trace(&mut self, queued: &mut Queued, collector: &Collector, dirs: &BuildDirs) {
        let (suite, build) = &queued.key;
        let dirs = program_dirs(dirs, [build]);
        let mut for_tools = Vec::new();
        for file in std::mem::take(&mut queued.files) {
            let mut read =
                self.programs.search_once(&dirs, collector).and_then(|among| self.programs.read(&file, &among));
            if read.as_ref().is_some_and(|read| read.lacks_program.is_some()) {
                // A test may have built it.
                read = self.programs.search(&dirs, collector).and_then(|among| self.programs.read(&file, &among));
            }
            let Some(read) = read else {
                for_tools.push(file);
                continue;
            };
            queued.trace.has_gaps |= read.report(&file, &collector.problems);
            for (index, values) in &read.counters {
                figures::trace(&self.programs.all[*index], values, collector, &mut queued.trace);
            }
            for ((index, at), sums) in &read.device_counters {
                let Measured { program, device_code, .. } = &self.programs.all[*index];
                device_figures::trace(program, &device_code[*at].object, sums, collector, &mut queued.trace);
            }
            if queued.is_of_test {
                self.programs.add(read, suite);
                self.suites.insert(suite.clone());
            }
        }
        queued.files = for_tools;
    }
}

impl RawKind for Llvm {
    fn recognise(&self, clue: Clue) -> Option<FileKind> {
        self.for_tools.recognise(clue)
    }

    fn add(&mut self, files: Files, place: Place, suite: &SuiteName, dirs: &mut BuildDirs) {
        if let Place::Searched(dir, _) = place
            && files.counters.is_empty()
        {
            dirs.without_profiles.insert(dir.to_owned());
        }
        self.for_tools.add(files, place, suite, dirs);
    }

    fn sum(&mut self, collector: &Collector, dirs: &BuildDirs, is_last: bool) -> Vec<Trace> {
        let mut traces = Vec::new();
        for mut queued in std::mem::take(&mut self.for_tools.arrived) {
            self.trace(&mut queued, collector, dirs);
            if queued.files.is_empty() {
                traces.push(queued.trace);
            } else {
                self.for_tools.arrived.push(queued);
            }
        }
        traces.extend(self.for_tools.sum(collector, dirs, is_last));
        traces
    }

    fn read(mut self: Box<Self>, collector: &Collector, dirs: &BuildDirs, progress: &ProgressBar) -> Presence {
        let mut files: BTreeMap<SuiteName, Vec<PathBuf>> = self.suites.iter().map(|it| (it.clone(), vec![])).collect();
        for (file, suite) in without_repeats(std::mem::take(&mut self.for_tools.files)) {
            files.entry(suite).or_default().push(file);
        }
        // Tests may have built or deleted programs.
        self.programs.forget_searches();
        for (suite, files) in files {
            let (build_dirs, settings) = (&program_dirs(dirs, &dirs.programs[&suite]), &collector.settings);
            let data = RawData { files: &files, build_dirs, root: &settings.root, only_what_ran: false };
            let among = self.programs.search_once(&dirs_to_search(&data, &settings.exporters), collector);
            let (programs, file_count) = (&self.programs, files.len());
            let is_left = |file: &PathBuf| {
                let Some(read) = among.as_ref().and_then(|among| programs.read(file, among)) else { return true };
                read.report(file, &collector.problems);
                programs.add(read, &suite);
                false
            };
            let left: Vec<PathBuf> = files.into_par_iter().filter(is_left).collect();
            if left.len() < file_count || self.suites.contains(&suite) {
                // A program that never ran counts too, at 0%.
                for index in among.iter().flatten() {
                    programs.all[*index].add(&suite, Vec::new());
                }
                self.suites.insert(suite.clone());
            }
            self.for_tools.files.extend(left.into_iter().map(|file| (file, suite.clone())));
        }

        if self.suites.is_empty() {
            return Box::new(self.for_tools).read(collector, dirs, progress);
        }
        let figures = Figures::new(collector);
        device_figures::add_all(&self.programs, &figures);
        figures.add_all(self.programs, progress);
        Box::new(self.for_tools).read(collector, dirs, progress);
        Presence::Counters
    }
}
