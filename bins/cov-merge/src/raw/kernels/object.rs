//! One object's notes, and the figures that its counts give.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use lib_common::codes;
use lib_common::kernel_data::{COUNTS_START, FORMAT, Module, Notes};
use memchr::memmem;

use super::counts::Counts;
use crate::collector::{Bucket, Collector};
use crate::files::{InputFile, SuiteName};
use crate::paths;
use crate::raw::Hits;
use crate::report::MAX_LINE;
use crate::sources::{CompiledName, Source};

pub struct Object {
    pub path: PathBuf,
    pub notes: Notes,
    /// The object has been built again without kernel-cov.
    is_replaced: bool,
}

impl Object {
    pub fn read(file: &InputFile) -> Result<Self> {
        let notes = Notes::parse(&std::io::read_to_string(file.open()?)?)?;
        let files = notes.modules.iter().flat_map(|module| &module.files);
        let mut lines = files.flat_map(|file| {
            let ends = file.functions.iter().map(|function| function.line.max(function.end_line));
            file.lines.iter().map(|copy| copy.line).chain(ends)
        });
        ensure!(lines.all(|line| line <= MAX_LINE), "it has a line number above the limit of {MAX_LINE}");
        Ok(Self { path: file.path.clone(), is_replaced: is_replaced(&file.path.with_extension(""), &notes), notes })
    }

    /// Whether the counts are of this compilation.
    pub fn fits(&self, counts: &Counts) -> bool {
        !self.is_replaced
            && counts.modules.iter().all(|(id, counts)| {
                let has_counters = |module: &Module| counts.keys().all(|counter| *counter < module.counters);
                self.notes.modules.iter().any(|module| module.id == *id && has_counters(module))
            })
    }

    fn source(&self, name: &str, collector: &Collector) -> Arc<Source> {
        let dir = Some(self.notes.dir.as_bytes());
        collector.sources.of_compiler(&CompiledName { name: name.as_bytes(), dir, input: &self.path, earlier: &[] })
    }

    /// An incremental build keeps the notes of a source that is gone, or that is now compiled without kernel-cov.
    /// Such notes are reported.
    pub fn is_leftover(&self, collector: &Collector) -> bool {
        let mut sources = self.notes.sources.iter().map(|name| self.source(name, collector));
        let why = if self.is_replaced {
            "its object was built again without kernel-cov".to_owned()
        } else if let Some(source) = sources.find(|source| source.is_gone(&collector.settings.root)) {
            format!("it never ran and its source {} no longer exists", source.path)
        } else {
            return false;
        };
        collector.problems.in_file(
            codes::LEFTOVER_OBJECT,
            &self.path,
            format!("this file is ignored, because {why}; delete it"),
        );
        true
    }

    pub fn hits(&self, counts: &Counts, collector: &Collector) -> Hits {
        let mut hits = Vec::new();
        for (module, counts) in self.notes.modules.iter().filter_map(|it| Some((it, counts.modules.get(&it.id)?))) {
            for file in &module.files {
                let ran = file.lines.iter().filter(|copy| copy.count(|counter| count_in(counts, counter)) > 0);
                let source = self.source(&file.path, collector);
                if !source.is_foreign {
                    hits.push((source, ran.map(|copy| copy.line).collect()));
                }
            }
        }
        hits
    }

    pub fn add(&self, counts: &Counts, suite: &SuiteName, collector: &Collector) {
        let (bucket, built, no_counts) = (Bucket::of(suite), paths::modified(&self.path), BTreeMap::new());
        if let Some(reason) = &self.notes.unmeasured {
            for source in
                self.notes.sources.iter().map(|name| self.source(name, collector)).filter(|it| it.is_counted())
            {
                let message = format!("its kernels are not measured: {reason}");
                collector.problems.add(codes::KERNELS_UNMEASURED.finding(message).in_file(&source.path));
                // The source's text says where they are.
                collector.add(&source, &bucket, |_, details| details.is_compiled = true);
            }
        }
        let is_all_lost = counts.modules.is_empty() && !counts.losses.is_empty();
        let limit = if self.notes.is_hit_or_miss { 1 } else { u64::MAX };
        for module in &self.notes.modules {
            let count_of = |counter| count_in(counts.modules.get(&module.id).unwrap_or(&no_counts), counter);
            for file in &module.files {
                let source = self.source(&file.path, collector);
                let mut lines: BTreeMap<u32, u64> = BTreeMap::new();
                for copy in file.lines.iter().filter(|_| !is_all_lost) {
                    let sum = lines.entry(copy.line).or_default();
                    *sum = sum.saturating_add(copy.count(count_of)).min(limit);
                }
                collector.explain(&source, &self.path, &bucket, lines.iter().map(|(line, count)| (*line, *count)));
                if !source.is_counted() {
                    continue;
                }
                collector.add(&source, &bucket, |sum, details| {
                    details.is_compiled = true;
                    details.versions.add_input(built, lines.values().any(|count| *count > 0));
                    for (line, count) in &lines {
                        sum.on_device().add_line(*line, *count);
                    }
                    for function in file.functions.iter().filter(|_| !is_all_lost) {
                        let (name, count) = (function.name.as_bytes(), count_of(function.counter).min(limit));
                        if function.is_spare && count == 0 {
                            continue;
                        }
                        sum.on_device().add_function(name, function.line, Some(function.end_line), count);
                        if function.is_spare {
                            sum.on_device().add_line(function.line, count);
                        }
                    }
                });
            }
        }
    }
}

/// An object's size also changes when it is stripped, but it then still has the text that starts its lines of counts.
fn is_replaced(object: &Path, notes: &Notes) -> bool {
    let line_start = format!("{COUNTS_START}{FORMAT} {}", notes.id);
    object.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() != notes.object_bytes)
        && std::fs::read(object).is_ok_and(|bytes| memmem::find(&bytes, line_start.as_bytes()).is_none())
}

fn count_in(counts: &BTreeMap<u32, u64>, counter: u32) -> u64 {
    counts.get(&counter).copied().unwrap_or(0)
}
