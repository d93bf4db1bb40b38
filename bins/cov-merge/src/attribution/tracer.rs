//! Reads each test's raw data as its record arrives, so that its scratch directory can go at once.

use std::path::PathBuf;

use indicatif::ProgressBar;
use lib_common::codes;
use rustc_hash::FxHashMap;

use super::TracedLines;
use crate::collector::Collector;
use crate::files::{DataDir, Deleter};
use crate::inputs::Inputs;
use crate::merge::{Outcome, Purpose, merge};
use crate::problems::Problems;
use crate::raw::{BuildDirs, RawInputs, Trace};
use crate::settings::{Aliases, Options, RootHints};
use crate::streams::SavedCoverage;

pub struct Tracer<'a> {
    options: &'a Options,
    problems: &'a Problems,
    /// From the first directory on, with the number of builds that it knows.
    collector: Option<(Collector, usize)>,
    pub lines: TracedLines,
    /// Tests' scratch directories by number, each with how many kinds of raw data still need it.
    in_use: FxHashMap<usize, (PathBuf, usize)>,
    deleter: Deleter,
}

impl<'a> Tracer<'a> {
    pub fn new(options: &'a Options, problems: &'a Problems) -> Self {
        let (lines, in_use) = Default::default();
        Self { options, problems, collector: None, lines, in_use, deleter: Deleter::new(problems) }
    }

    /// Notes the lines that a directory's data ran. A test's data also goes to the running sums.
    pub fn trace(&mut self, dir: &DataDir, raw: &mut RawInputs, hints: &RootHints) {
        let users = raw.add_data_dir(dir, true);
        if dir.may_be_deleted && dir.test.is_some() {
            if users == 0 {
                self.deleter.delete(&dir.path);
            }
            self.in_use.insert(dir.number, (dir.path.clone(), users));
        }
        let collector = self.take_collector(&raw.dirs, hints);
        self.record(raw.sum(&collector, false));
        self.collector = Some((collector, raw.dirs.builds.len()));
    }

    /// Traces the suites that ran on a GPU, unless all that is merged comes from one family.
    pub fn trace_families(&mut self, dirs: &[DataDir], has_other_data: bool, raw: &mut RawInputs, hints: &RootHints) {
        if !has_other_data && dirs.iter().all(|dir| dir.family == dirs[0].family) {
            self.lines.sole_family = dirs.first().and_then(|dir| dir.family.clone());
            return;
        }
        for dir in dirs.iter().filter(|dir| dir.test.is_none() && dir.family.is_some()) {
            self.trace(dir, raw, hints);
        }
    }

    /// Merges the running sums, if there are any, with all other inputs.
    pub fn merge(&mut self, mut inputs: Inputs, saved: SavedCoverage, hints: &RootHints, bar: &ProgressBar) -> Outcome {
        if let Some((collector, _)) = &self.collector {
            self.record(inputs.raw.sum(collector, true));
        }
        let outcome = merge(inputs, saved, Purpose::Run, bar, |dirs| self.take_collector(dirs, hints));
        self.deleter.wait_until(0);
        outcome
    }

    fn record(&mut self, traces: Vec<Trace>) {
        for trace in traces {
            self.lines.add(&trace);
            if let Some((path, users)) = self.in_use.get_mut(&trace.dir_number) {
                *users -= usize::from(!trace.needs_files);
                if *users == 0 {
                    self.deleter.delete(path);
                }
            }
        }
    }

    /// The first test fixes the root. A build that comes later can only be fitted to it.
    fn take_collector(&mut self, dirs: &BuildDirs, hints: &RootHints) -> Collector {
        let Some((mut collector, known_builds)) = self.collector.take() else {
            return Collector::start(self.options, &dirs.builds, hints, self.problems);
        };
        if known_builds != dirs.builds.len() {
            let (builds, root) = (hints.builds(&dirs.builds), &collector.settings.root);
            let wanted = hints.choose_root(collector.settings.root_is_given.then_some(root), &builds);
            if wanted != *root && root.starts_with(&wanted) {
                let message = format!(
                    "a later build has sources outside the root {}, which was chosen for the first test; pass --root \
                     {}",
                    root.display(),
                    wanted.display()
                );
                self.problems.add(codes::ROOT_TOO_NARROW.finding(message));
            }
            let aliases = Aliases::new(root, &builds);
            collector.sources.set_aliases(aliases);
        }
        collector
    }
}
