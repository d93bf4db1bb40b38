//! What streams hold for a merge: counters to read, and figures that were merged before.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use lib_common::Flow;
use lib_common::records::{
    ALL_SUITE, Baseline, Begin, Coverage, CoverageChange, CoverageData, CoverageOrigin, CoverageTotal, Finding, Gate,
    PatchCoverage, PatchFile, Record, Run,
};
use lib_common::stream::Entry;

use super::{Inputs, SuiteName};
use crate::model::FileCoverage;
use crate::paths::{self, Bucket};
use crate::problems::Problems;
use crate::reach::{Arrival, Recorded, Shards};
use crate::report::{MAX_BRANCHES_PER_LINE, MAX_LINE};

/// They describe figures that this merge replaces.
const DERIVED: [&str; 5] = [PatchCoverage::TYPE, PatchFile::TYPE, Baseline::TYPE, CoverageChange::TYPE, Gate::TYPE];

const FOLDER_IS_GONE: &str =
    "a test run's coverage data was here, but the folder is gone; run cov-merge on the node, right after gpu-run";
const SCRATCH_IS_GONE: &str = "the counters of single tests were here, but they can be merged only once, \
                               on their node; keep and name the stream that cov-merge writes";

/// Where merged figures came from. It stays empty unless a setting needs it, so that shards merge as they arrive.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Provenance {
    pub root: PathBuf,
    pub input: String,
}

#[derive(Debug, Default)]
pub struct Streams {
    pub files: BTreeMap<(String, Bucket, Provenance), FileCoverage>,
    pub origins: Vec<CoverageOrigin>,
    /// Some run left tests out on purpose.
    pub partial: bool,
    /// Some run was a shard or left tests out, and so may have had none to run.
    pub may_be_empty: bool,
    /// Some run collected no counters.
    pub ran_without_coverage: bool,
    /// Suites whose branch figures were lower bounds.
    pub lower_bounds: BTreeSet<String>,
    /// What earlier merges found, and need not be said again.
    pub findings: Vec<Finding>,
    pub reach: Recorded,
    pub shards: Shards,
    /// The counters of the record just read, for the caller to take.
    pub arrival: Option<Arrival>,
    /// A folder that is named twice counts once, and may be gone by then.
    read_folders: BTreeSet<(String, SuiteName)>,
    /// That of the run being read.
    family: Option<String>,
    keeps_provenance: bool,
    name: String,
    provenance: Provenance,
    suite: SuiteName,
    /// The records of the merge being read, by path.
    pending: BTreeMap<String, Vec<Coverage>>,
}

impl Streams {
    pub fn new(keeps_provenance: bool) -> Self {
        Self { keeps_provenance, ..Self::default() }
    }

    /// With a suite, all that the stream holds is put in that suite.
    pub fn start(&mut self, name: &str, suite: &SuiteName) {
        self.settle();
        (self.name, self.suite) = (name.to_owned(), suite.clone());
        self.family = None;
        self.provenance =
            Provenance { root: PathBuf::new(), input: if self.keeps_provenance { name } else { "" }.to_owned() };
    }

    pub fn take(&mut self, entry: &Entry, inputs: &mut Inputs, problems: &Problems) -> Result<Flow> {
        match entry.kind() {
            Coverage::TYPE => {
                let record: Coverage = entry.parse()?;
                match check_limits(&record) {
                    Ok(()) => self.pending.entry(record.path.clone()).or_default().push(record),
                    Err(error) => problems
                        .add(Finding::error("bad-record", error.to_string()).in_file(&self.name).at_line(entry.line())),
                }
            }
            CoverageTotal::TYPE => {
                let total: CoverageTotal = entry.parse()?;
                let suite = self.suite.clone().unwrap_or(total.suite);
                if total.branches_lower_bound {
                    self.lower_bounds.insert(suite.clone());
                }
                inputs.suites.insert(suite);
            }
            CoverageOrigin::TYPE => {
                let origin: CoverageOrigin = entry.parse()?;
                self.settle();
                self.partial |= origin.partial;
                if self.keeps_provenance {
                    self.provenance.root = origin.root.clone().into();
                }
                self.shards.note_figures();
                self.origins.push(origin);
            }
            CoverageData::TYPE => return Ok(self.take_data(entry.parse()?, problems)),
            kind if Recorded::TYPES.contains(&kind) => self.reach.take(entry, &self.provenance.root)?,
            kind if DERIVED.contains(&kind) => {}
            kind => {
                match kind {
                    Begin::TYPE => self.settle(),
                    Run::TYPE => self.take_run(entry.parse()?, inputs),
                    Finding::TYPE => self.findings.extend(entry.parse().ok()),
                    _ => {}
                }
                return Ok(Flow::Pass);
            }
        }
        Ok(Flow::Fold)
    }

    fn take_run(&mut self, run: Run, inputs: &mut Inputs) {
        self.shards.add_run(&run);
        self.family.clone_from(&run.family);
        self.partial |= run.partial;
        self.may_be_empty |= run.partial || run.shard.is_some() && run.coverage.is_some();
        self.ran_without_coverage |= run.coverage.is_none();
        inputs.source_dirs.extend(run.source_dir.map(|source| (paths::real(Path::new(&run.build_dir)), source.into())));
    }

    fn take_data(&mut self, data: CoverageData, problems: &Problems) -> Flow {
        let suite = self.suite.clone().or_else(|| data.suite.clone()).filter(|suite| suite != ALL_SUITE);
        let key = (data.dir.clone(), suite.clone());
        if self.read_folders.contains(&key) {
            return Flow::Fold;
        }
        let folders = [Path::new(&data.dir), Path::new(&data.build_dir)];
        let needed = if data.build_dir.is_empty() { &folders[..1] } else { &folders[..] };
        if let Some(missing) = needed.iter().find(|folder| !folder.is_dir()) {
            // One finding for a run, however many tests it had.
            let (place, message) = match missing.parent().filter(|_| data.scratch && *missing == folders[0]) {
                Some(run) => (run, SCRATCH_IS_GONE),
                None => (*missing, FOLDER_IS_GONE),
            };
            problems.bad_input("missing-input", place, message);
            return Flow::Pass;
        }
        self.read_folders.insert(key);
        self.arrival = Some(Arrival { data, suite, family: self.family.clone() });
        Flow::Fold
    }

    /// A merge's `all` already holds its suites. Where a filter has taken `all` away, the suites make it anew.
    pub fn settle(&mut self) {
        for (path, records) in std::mem::take(&mut self.pending) {
            let has_all = records.iter().any(|record| record.suite == ALL_SUITE);
            for record in records {
                let is_all = record.suite == ALL_SUITE;
                let bucket = match &self.suite {
                    Some(_) if has_all && !is_all => continue,
                    Some(suite) => Bucket::of(Some(suite)),
                    None if is_all => Bucket::of(None),
                    None => Bucket { suite: Some(record.suite.clone()), in_all: !has_all },
                };
                self.files.entry((path.clone(), bucket, self.provenance.clone())).or_default().add_record(&record);
            }
        }
    }

    /// Sorted.
    pub fn roots(&self) -> Vec<PathBuf> {
        let roots = self.origins.iter().map(|origin| PathBuf::from(&origin.root)).filter(|root| root.is_absolute());
        roots.collect::<BTreeSet<_>>().into_iter().collect()
    }
}

fn check_limits(record: &Coverage) -> Result<()> {
    let lines = record.lines.iter().map(|line| line.0).chain(record.branches.iter().map(|line| line.0));
    let lines = lines.chain(record.anonymous_branches.iter().map(|line| line.0));
    let ends = record.functions.iter().map(|function| function.end_line.unwrap_or(0).max(function.line));
    let highest = lines.chain(ends).chain(record.unmeasured.spans().iter().map(|span| span.1)).max().unwrap_or(0);
    ensure!(highest <= MAX_LINE, "{} has line {highest}, past the limit of {MAX_LINE}", record.path);
    let most = record.anonymous_branches.iter().map(|line| line.1).max().unwrap_or(0);
    ensure!(
        most <= MAX_BRANCHES_PER_LINE,
        "{} has {most} branches on a line, past the limit of {MAX_BRANCHES_PER_LINE}",
        record.path
    );
    ensure!(!record.path.is_empty() && !record.suite.is_empty(), "a `coverage` record has an empty path or suite");
    Ok(())
}
