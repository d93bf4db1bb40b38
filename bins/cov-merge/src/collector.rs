//! Adds up the counts of each source file while the inputs are read on many threads.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use anyhow::Result;
use lib_common::codes;
use lib_common::records::{ALL_SUITE, Tally};
use lib_common::text::counted;
use lib_common::threads::lock;
use rustc_hash::FxHashMap;

use crate::files::SuiteName;
use crate::model::{FileCoverage, Throws};
use crate::paths;
use crate::problems::Problems;
use crate::report::{Branch, Report, ReportFile};
use crate::settings::{Aliases, Options, RootHints, Settings};
use crate::sources::{Source, Sources, is_internal_function};
use crate::versions::Versions;

/// Enough that two threads seldom wait for each other over different sources.
const LOCKS: usize = 1024;

/// Which figures some data counts toward.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bucket {
    pub suite: SuiteName,
    /// False for a suite's records from a stream, whose own `all` already holds them.
    pub in_all: bool,
}

impl Bucket {
    pub fn of(suite: &SuiteName) -> Self {
        Self { suite: suite.clone(), in_all: true }
    }
}

/// What the inputs say about one source file, besides its counts.
#[derive(Default)]
pub struct Details {
    pub is_compiled: bool,
    /// It gets a record even with no lines, as gcovr's `include` asks.
    pub is_listed: bool,
    pub versions: Versions,
    pub internal_functions: u64,
    /// The line of each count that was negative.
    pub negative_counts: Vec<u32>,
    /// What each input gave, for `--explain`.
    pub inputs: BTreeSet<String>,
}

impl Details {
    /// A count that a compiler's runtime wrote, made usable: one that is negative is 0, and is noted.
    #[inline]
    pub fn count(&mut self, line: u32, written: i64) -> u64 {
        u64::try_from(written).inspect_err(|_| self.negative_counts.push(line)).unwrap_or(0)
    }
}

pub struct Collected {
    pub source: Arc<Source>,
    pub sums: BTreeMap<Bucket, FileCoverage>,
    pub details: Details,
}

pub struct Collector {
    pub settings: Arc<Settings>,
    pub sources: Sources,
    pub problems: Problems,
    /// By the source's `id`.
    collected: Vec<Mutex<FxHashMap<usize, Collected>>>,
}

impl Collector {
    /// Resolves the settings for the builds that are known by now.
    pub fn start(options: &Options, build_dirs: &BTreeSet<PathBuf>, hints: &RootHints, problems: &Problems) -> Self {
        let builds = hints.builds(build_dirs);
        let settings = options.resolve(&builds, hints, problems);
        let aliases = Aliases::new(&settings.root, &builds);
        Self::new(Arc::new(settings), aliases, problems)
    }

    pub fn new(settings: Arc<Settings>, aliases: Aliases, problems: &Problems) -> Self {
        let collected = (0..LOCKS).map(|_| Mutex::default()).collect();
        Self {
            sources: Sources::new(settings.clone(), aliases, problems),
            settings,
            problems: problems.clone(),
            collected,
        }
    }

    /// The second part is sorted by path.
    pub fn into_parts(self) -> (Sources, Vec<Collected>) {
        let take = |source: &Arc<Source>| lock(&self.collected[source.id % LOCKS]).remove(&source.id);
        let collected = self.sources.all().iter().filter_map(take).collect();
        (self.sources, collected)
    }

    pub fn update(&self, source: &Arc<Source>, change: impl FnOnce(&mut Collected)) {
        let empty = || Collected { source: source.clone(), sums: BTreeMap::new(), details: Details::default() };
        change(lock(&self.collected[source.id % LOCKS]).entry(source.id).or_insert_with(empty));
    }

    pub fn add(&self, source: &Arc<Source>, bucket: &Bucket, add: impl FnOnce(&mut FileCoverage, &mut Details)) {
        let bucket = bucket.clone();
        self.update(source, |it| add(it.sums.entry(bucket).or_default(), &mut it.details));
    }

    pub fn keeps_function(&self, name: &[u8]) -> bool {
        self.settings.counting.include_internal_functions || !is_internal_function(name)
    }

    /// Notes what an input gave for a source, if `--explain` asks about that.
    pub fn explain(
        &self,
        source: &Arc<Source>,
        input: &Path,
        bucket: &Bucket,
        counts: impl Iterator<Item = (u32, u64)>,
    ) {
        if !source.is_explained {
            return;
        }
        let mut lines: BTreeMap<u32, u64> = BTreeMap::new();
        for (line, count) in counts {
            *lines.entry(line).or_default() |= count;
        }
        let Tally { found, hit } = Tally::of_counts(lines.into_values());
        let (name, suite) = (paths::shown(input), bucket.suite.as_deref().unwrap_or(ALL_SUITE));
        let never_ran = if input.extension() == Some("gcno".as_ref()) { ", because it has no .gcda file" } else { "" };
        let text = format!("{} ({suite}): {hit} of {}{never_ran}", name.display(), counted(found, "line"));
        self.update(source, |it| _ = it.details.inputs.insert(text));
    }

    pub fn add_report(&self, input: &Path, suite: &SuiteName, report: Result<Report>) {
        let report = match report {
            Ok(report) => report,
            Err(error) => return self.problems.in_file(codes::BAD_REPORT, input, format!("{error:#}")),
        };
        let sources = self.sources.of_report(input, &report);
        for finding in report.findings {
            self.problems.add(if finding.file.is_some() { finding } else { finding.in_file(paths::shown(input)) });
        }
        let bucket = Bucket::of(suite);
        // Such an input is a program or its raw data. Another tool's report may have been written at any time.
        let built = if report.from_compiler { paths::modified(input) } else { None };
        for (file, source) in report.files.iter().zip(sources) {
            self.explain(&source, input, &bucket, file.lines.iter().copied());
            if source.rejection.is_none() && !(report.from_compiler && source.is_foreign) {
                self.add_report_file(&source, &bucket, file, built);
            }
        }
    }

    fn add_report_file(&self, source: &Arc<Source>, bucket: &Bucket, file: &ReportFile, built: Option<SystemTime>) {
        let without_throws = &source.annotations(&self.settings).markers.throw_branches;
        self.add(source, bucket, |sum, details| {
            details.versions.add_input(built, file.lines.iter().any(|(_, count)| *count > 0));
            details.negative_counts.extend(&file.clamped);
            for &(line, count) in &file.lines {
                sum.add_line(line, count);
            }
            for (line, branches) in &file.branches {
                match self.settings.counting.throws.on_line(*line, without_throws) {
                    Throws::Keep => sum.add_branches(*line, branches.iter().map(|branch| branch.count)),
                    rule => sum.add_branches(*line, without_throwing(branches, rule).into_iter()),
                }
            }
            for &(line, found, hit) in &file.anonymous_branches {
                sum.add_anonymous_branches(line, found, hit);
            }
            for function in &file.functions {
                if self.keeps_function(function.name.as_bytes()) {
                    sum.add_function(function.name.as_bytes(), function.line, function.end_line, function.count);
                } else {
                    details.internal_functions += 1;
                }
            }
        });
    }
}

/// gcov lists a call's normal return just before its throw.
fn without_throwing(branches: &[Branch], rule: Throws) -> Vec<u64> {
    let is_return =
        |index: usize| rule == Throws::DropWithReturn && branches.get(index + 1).is_some_and(|next| next.throw);
    let kept = branches.iter().enumerate().filter(|(index, branch)| !branch.throw && !is_return(*index));
    kept.map(|(_, branch)| branch.count).collect()
}
