//! From each program's summed counters to the figures of its sources.

use std::cmp::Reverse;
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::SystemTime;

use anyhow::{Result, anyhow};
use indicatif::ProgressBar;
use lib_common::codes;
use lib_common::records::Coverage;
use lib_common::text::counted;
use lib_common::threads::lock;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::placeholders::Placeholders;
use super::programs::{Measured, Programs};
use crate::collector::{Bucket, Collector};
use crate::files::SuiteName;
use crate::llvm::{self, Counters, Counts, Damage, FileCounts, FileName, Layout, Mapping, NameHash, Program, Section};
use crate::paths;
use crate::raw::Trace;
use crate::sources::{CompiledName, Source};

/// A program's mapping, with the source behind each of its files.
pub struct LoadedMapping {
    mapping: Mapping,
    sources: Vec<Arc<Source>>,
}

impl LoadedMapping {
    /// A fault is reported.
    fn load(program: &Program, collector: &Collector) -> Option<Self> {
        let read = || {
            Mapping::read(&program.section(Section::FileLists)?, program.section(Section::Functions)?).map_err(damaged)
        };
        let mapping = reported(read(), program, collector)?;
        Some(Self { sources: sources_of(&mapping, program, collector), mapping })
    }

    fn report_namesakes(&self, layout: &Layout, collector: &Collector) {
        for (own, other) in llvm::files_with_namesakes(&self.mapping, layout) {
            let (own, other) = (&self.sources[own], &self.sources[other]);
            if own.id != other.id && (own.is_counted() || other.is_counted()) {
                let message = format!(
                    "clang cannot tell a local function in this file from one with the same name in {}, so the other \
                     function's lines are missing and its counts may appear here; rename one of the functions or files",
                    other.path
                );
                collector.problems.add(codes::NAMESAKE_FUNCTIONS.finding(message).in_file(&own.path));
            }
        }
    }

    fn count(
        &self,
        counters: Counters,
        is_wanted: &[bool],
        program: &Program,
        collector: &Collector,
    ) -> Result<Counts> {
        let counts = llvm::count(&self.mapping, counters, is_wanted).map_err(damaged)?;
        if counts.mismatches > 0 {
            let message = format!(
                "skipped {} whose counts do not match the program: either two of its sources define the same name \
                 differently, or some of its objects are stale; rebuild it",
                counted(counts.mismatches, "function")
            );
            collector.problems.in_file(codes::PROFILE_MISMATCH, &program.path, message);
        }
        Ok(counts)
    }
}

/// One for each of the mapping's files.
pub fn sources_of(mapping: &Mapping, program: &Program, collector: &Collector) -> Vec<Arc<Source>> {
    let source_of = |FileName { dir, name }: &FileName| {
        collector.sources.of_compiler(&CompiledName { name, dir: Some(dir), input: &program.path, earlier: &[] })
    };
    mapping.files.iter().map(source_of).collect()
}

pub fn wanted(sources: &[Arc<Source>]) -> Vec<bool> {
    sources.iter().map(|source| source.is_counted() || source.is_explained).collect()
}

pub fn damaged(cause: Damage) -> anyhow::Error {
    anyhow!("its coverage mapping is damaged ({cause}); build it again")
}

pub fn reported<T>(outcome: Result<T>, program: &Program, collector: &Collector) -> Option<T> {
    outcome.map_err(|error| collector.problems.in_file(codes::BAD_REPORT, &program.path, format!("{error:#}"))).ok()
}

/// Adds the lines that some counters of a program ran.
pub fn trace(measured: &Measured, values: &[u64], collector: &Collector, trace: &mut Trace) {
    let program = &measured.program;
    let loaded = measured.mapping.get_or_init(|| LoadedMapping::load(program, collector));
    let Some((loaded, layout)) = loaded.as_ref().zip(measured.layout.get()) else {
        trace.has_gaps = true;
        return;
    };
    let counters = Counters { layout, values };
    let counts = llvm::files_that_ran(&loaded.mapping, counters).map_err(damaged).and_then(|ran| {
        let is_wanted = Vec::from_iter(loaded.sources.iter().zip(ran).map(|(source, ran)| ran && !source.is_foreign));
        loaded.count(counters, &is_wanted, program, collector)
    });
    let counts = reported(counts, program, collector);
    trace.has_gaps |= counts.as_ref().is_none_or(|counts| counts.mismatches > 0);
    for file in counts.into_iter().flat_map(|counts| counts.files) {
        // Threads that lose updates can make a count wrap, but only where they ran.
        let lines = file.lines.iter().filter(|(_, count)| *count != 0).map(|(line, _)| *line);
        trace.hits.push((loaded.sources[file.file].clone(), lines.collect()));
    }
}

/// By suite and the source's `id`.
type PlaceholdersByFile = FxHashMap<(SuiteName, usize), (Arc<Source>, Arc<Mutex<Placeholders>>)>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Host,
    Device,
}

pub struct Figures<'a> {
    pub collector: &'a Collector,
    /// Programs share most of their functions, whose names need to be found only once.
    names: RwLock<FxHashMap<NameHash, Box<[u8]>>>,
    placeholders: Mutex<PlaceholdersByFile>,
}

impl<'a> Figures<'a> {
    pub fn new(collector: &'a Collector) -> Self {
        Self { collector, names: RwLock::default(), placeholders: Mutex::default() }
    }

    pub fn add_all(self, programs: Programs, progress: &ProgressBar) {
        let mut programs = programs.all;
        programs.retain(|measured| !lock(&measured.sums).is_empty());
        // The largest go first, so that no thread is left alone with one at the end.
        programs.sort_by_key(|measured| Reverse(measured.program.size_of(Section::Functions)));
        progress.inc_length(programs.len() as u64);
        programs.into_iter().par_bridge().for_each(|measured| {
            let Measured { program, layout, sums, mapping, .. } = measured;
            if let Some(loaded) = mapping.into_inner().unwrap_or_else(|| LoadedMapping::load(&program, self.collector))
            {
                let layout = layout.into_inner().unwrap_or_default();
                loaded.report_namesakes(&layout, self.collector);
                for (suite, values) in sums.into_inner().unwrap_or_else(PoisonError::into_inner) {
                    let counters = Counters { layout: &layout, values: &values };
                    reported(self.add(&program, &loaded, counters, &suite), &program, self.collector);
                }
            }
            progress.inc(1);
        });
        for ((suite, _), (source, placeholders)) in lock(&self.placeholders).drain() {
            self.collector.add(&source, &Bucket::of(&suite), |sum, _| {
                let placeholders = lock(&placeholders);
                for line in placeholders.lines_to_count() {
                    sum.add_line(line, 0);
                }
                sum.add_record(&Coverage { unmeasured: placeholders.unmeasured_lines(), ..Coverage::default() });
            });
        }
    }

    fn add(&self, program: &Program, loaded: &LoadedMapping, counters: Counters, suite: &SuiteName) -> Result<()> {
        let Counts { files, .. } = loaded.count(counters, &wanted(&loaded.sources), program, self.collector)?;
        self.find_names(&files, || program.section(Section::Names))?;
        self.add_files(program, files, &loaded.sources, suite, Side::Host);
        Ok(())
    }

    /// Their functions' names have been found.
    pub fn add_files(
        &self,
        program: &Program,
        files: Vec<FileCounts>,
        sources: &[Arc<Source>],
        suite: &SuiteName,
        side: Side,
    ) {
        let (collector, bucket, built) = (self.collector, Bucket::of(suite), paths::modified(&program.path));
        for mut file in files {
            let source = &sources[file.file];
            collector.explain(source, &program.path, &bucket, file.lines.iter().copied());
            if !source.is_counted() {
                continue;
            }
            lock(&self.placeholders_of(source, suite)).take_from(&mut file);
            self.add_file(source, &bucket, &file, built, side);
        }
    }

    pub fn placeholders_of(&self, source: &Arc<Source>, suite: &SuiteName) -> Arc<Mutex<Placeholders>> {
        let mut all = lock(&self.placeholders);
        all.entry((suite.clone(), source.id)).or_insert_with(|| (source.clone(), Arc::default())).1.clone()
    }

    pub fn find_names(&self, files: &[FileCounts], section: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        let needed = files.iter().flat_map(|file| &file.functions).map(|function| function.name);
        let names = self.names.read().unwrap_or_else(PoisonError::into_inner);
        let missing: FxHashSet<NameHash> = needed.filter(|name| !names.contains_key(name)).collect();
        drop(names);
        if !missing.is_empty() {
            let found = llvm::find_names(&section()?, &missing).map_err(damaged)?;
            self.names.write().unwrap_or_else(PoisonError::into_inner).extend(found);
        }
        Ok(())
    }

    fn add_file(
        &self,
        source: &Arc<Source>,
        bucket: &Bucket,
        file: &FileCounts,
        built: Option<SystemTime>,
        side: Side,
    ) {
        let names = self.names.read().unwrap_or_else(PoisonError::into_inner);
        self.collector.add(source, bucket, |sum, details| {
            let sum = if side == Side::Device { sum.on_device() } else { sum };
            details.is_compiled = true;
            details.versions.add_input(built, file.lines.iter().any(|(_, count)| *count != 0));
            for &(line, count) in &file.lines {
                sum.add_line(line, details.count(line, count.cast_signed()));
            }
            for (line, counts) in file.branches() {
                sum.add_branches(line, counts.iter().map(|count| details.count(line, count.cast_signed())));
            }
            for function in &file.functions {
                let name = &names[&function.name];
                if self.collector.keeps_function(name) {
                    let count = details.count(function.line, function.count.cast_signed());
                    sum.add_function(name, function.line, Some(function.end_line), count);
                } else {
                    details.internal_functions += 1;
                }
            }
        });
    }
}
