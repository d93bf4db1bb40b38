//! What streams hold for a merge: raw data to read, and figures that were merged before.

mod coverage;
mod live;
mod maps;
mod shards;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use lib_common::codes;
use lib_common::records::{
    ALL_SUITE, Baseline, Begin, Coverage, CoverageChange, CoverageData, CoverageGap, CoverageOrigin, CoverageTotal,
    End, Finding, Gate, GateVerdict, PatchCoverage, PatchFile, Record, Run, Severity, Test, TestResult,
};
use lib_common::stream::{self, Entry, Gaps};
use lib_common::{Flow, Stage};
use serde::Deserialize;

pub use self::coverage::SavedCoverage;
use self::coverage::{Provenance, check_limits};
use self::live::LivePipe;
pub use self::maps::SavedMaps;
use self::shards::Shards;
use crate::files::{DataDir, InputFile, SuiteName};
use crate::paths;
use crate::problems::Problems;
use crate::settings::{Build, RootHints, StreamRoot};

/// They describe figures that this merge replaces.
const DERIVED: [&str; 5] = [PatchCoverage::TYPE, PatchFile::TYPE, Baseline::TYPE, CoverageChange::TYPE, Gate::TYPE];

const DIR_IS_GONE: &str = "a test run's coverage data needs this directory, but it does not exist; run cov-merge on \
                           the same node, right after gpu-run";
const SCRATCH_IS_GONE: &str = "the per-test coverage data is no longer here: it exists only on the node that ran the \
                               tests, and a cov-merge in gpu-run's pipe deletes it, even after tee; merge the stream \
                               that cov-merge wrote, or redirect gpu-run to a file and merge that on the same node";

#[derive(Clone, Default)]
pub struct StreamInput {
    /// `None` is stdin.
    pub file: Option<InputFile>,
    /// If given, all that the stream holds is put in this suite.
    pub suite: SuiteName,
    /// The file was named more than once, though it is read once.
    pub is_repeated: bool,
}

/// What happened before this merge. It decides on findings, not on figures.
#[derive(Default)]
pub struct History {
    /// Some stream was empty or damaged, which has been reported.
    pub is_broken: bool,
    /// Some run was a shard or left tests out, and so may have had none to run.
    pub may_be_empty: bool,
    pub ran_without_coverage: bool,
    /// What earlier stages found, and need not be said again.
    pub findings: Vec<Finding>,
    pub shards: Shards,
}

#[derive(Default)]
pub struct Streams {
    pub coverage: SavedCoverage,
    pub maps: SavedMaps,
    pub history: History,
    pub hints: RootHints,
    pub dirs: Vec<DataDir>,
    /// The builds of partial runs that had no test to run, and so name no directory.
    pub idle_builds: Vec<PathBuf>,
}

/// Sees each directory of raw data as its record arrives, which may be while later tests still run.
type OnDir<'a> = dyn FnMut(&DataDir, &RootHints) + 'a;

impl Streams {
    /// With a stage, other records are passed on and damage is reported. With none, damage is an `Err`.
    pub fn read(
        inputs: &[StreamInput],
        stage: Option<&Stage>,
        keeps_provenance: bool,
        problems: &Problems,
        on_dir: &mut OnDir,
    ) -> Result<Self> {
        let (streams, seen_dirs, all_roots) = Default::default();
        let mut reader = Reader { streams, seen_dirs, all_roots, keeps_provenance, problems, on_dir };
        for input in inputs {
            match reader.read(input, stage) {
                Err(error) if stage.is_some() => problems.add(codes::UNREADABLE_INPUT.finding(format!("{error:#}"))),
                outcome => outcome?,
            }
        }
        let Streams { coverage, history, hints, .. } = &mut reader.streams;
        // A merge of nothing, as of a shard with no tests, has only its working directory for a root.
        if hints.roots.is_empty() {
            hints.roots = reader.all_roots;
        }
        coverage.gaps.extend(history.shards.gaps());
        Ok(reader.streams)
    }
}

struct Reader<'a> {
    streams: Streams,
    /// A directory that is named twice counts once, and may be gone by then.
    seen_dirs: BTreeSet<(String, SuiteName)>,
    /// Also those of merges with no records.
    all_roots: BTreeSet<(StreamRoot, Option<String>)>,
    keeps_provenance: bool,
    problems: &'a Problems,
    on_dir: &'a mut OnDir<'a>,
}

/// What the earlier records of one stream mean for its later ones.
#[derive(Default)]
struct Position<'a> {
    input: StreamInput,
    name: &'a str,
    provenance: Provenance,
    /// The root and the commit of the merge being read, until its first record.
    root: Option<(StreamRoot, Option<String>)>,
    /// The run being read.
    run: Run,
    pipe: Option<LivePipe>,
    gaps: Gaps,
    idle_builds: Vec<PathBuf>,
    /// The merge being read lacked shards, so the gates that it skipped were waiting for a later one.
    lacks_shards: bool,
    /// The records of the merge being read, by path.
    records: BTreeMap<String, Vec<Coverage>>,
    /// For each stage that has begun and not ended, how many shards came before it.
    open_stages: Vec<usize>,
}

impl Position<'_> {
    fn end_merge(&mut self, coverage: &mut SavedCoverage) {
        while let Some((_, records)) = self.records.pop_first() {
            coverage.add(&records, &self.input.suite, &self.provenance);
        }
    }
}

impl Reader<'_> {
    fn read(&mut self, input: &StreamInput, stage: Option<&Stage>) -> Result<()> {
        let name = &input.file.as_ref().map_or("stdin".into(), |file| paths::shown(&file.path).display().to_string());
        let provenance =
            Provenance { input: if self.keeps_provenance { name } else { "" }.into(), root: StreamRoot::default() };
        let pipe = if input.file.is_none() { LivePipe::of_stdin() } else { None };
        let mut at = Position { input: input.clone(), name, provenance, pipe, ..Position::default() };
        let mut take = |entry: &Entry| self.take(entry, &mut at);
        let is_broken = match (stage, &input.file) {
            (Some(stage), None) => stage.read_stdin(take).map(|intake| intake.broken),
            (Some(stage), Some(file)) => {
                let opened = file.open().with_context(|| format!("cannot read {name}"))?;
                stage.read(name, opened, take).map(|intake| intake.broken)
            }
            (None, Some(file)) => {
                stream::read_reference(name, file.open()?, |entry| take(entry).map(drop)).map(|()| false)
            }
            (None, None) => Ok(false),
        };
        let Streams { coverage, history, idle_builds, .. } = &mut self.streams;
        at.end_merge(coverage);
        coverage.gaps.extend(at.gaps.found);
        idle_builds.extend(at.idle_builds.iter().filter(|build| build.is_dir()).map(|build| whole_build(build)));
        if is_broken? {
            history.is_broken = true;
            coverage.gaps.insert(CoverageGap::UnfinishedRun);
        }
        Ok(())
    }

    fn take(&mut self, entry: &Entry, at: &mut Position) -> Result<Flow> {
        let Streams { coverage, maps, history, hints, .. } = &mut self.streams;
        coverage.facts.take(entry)?;
        at.gaps.take(entry)?;
        match entry.kind() {
            Coverage::TYPE => {
                let record: Coverage = entry.parse()?;
                hints.roots.extend(at.root.take());
                match check_limits(&record) {
                    Ok(()) => at.records.entry(record.path.clone()).or_default().push(record),
                    Err(error) => {
                        let finding = codes::BAD_RECORD.finding(error.to_string());
                        self.problems.add(finding.in_file(at.name).at_line(entry.line()));
                    }
                }
            }
            CoverageTotal::TYPE => {
                let total: CoverageTotal = entry.parse()?;
                let suite = at.input.suite.clone().unwrap_or(total.suite);
                if total.branches_lower_bound {
                    coverage.lower_bounds.insert(suite.clone());
                }
                coverage.suites.insert(suite);
            }
            CoverageOrigin::TYPE => {
                let origin: CoverageOrigin = entry.parse()?;
                at.end_merge(coverage);
                let root =
                    StreamRoot { dir: origin.root.clone().into(), repository_prefix: origin.repository_prefix.clone() };
                at.provenance.root = root.clone();
                if !self.keeps_provenance && !root.dir.is_dir() {
                    at.provenance.root.dir.clear();
                }
                history.shards.add_merge(&origin, at.input.file.is_none(), at.open_stages.last().copied());
                // The shards that it lacked may be among the other inputs.
                coverage.gaps.extend(origin.gaps.iter().filter(|gap| **gap != CoverageGap::MissingShards));
                at.lacks_shards = origin.gaps.contains(&CoverageGap::MissingShards);
                at.idle_builds.clear();
                at.root = Some((root, origin.commit.clone()));
                self.all_roots.extend(at.root.clone());
                coverage.partial |= origin.partial;
                coverage.origins.push(origin);
            }
            CoverageData::TYPE => return Ok(self.take_dir(entry.parse()?, at)),
            kind if SavedMaps::TYPES.contains(&kind) => maps.take(entry, &at.provenance.root)?,
            Finding::TYPE if at.lacks_shards && is_skipped_gate(&entry.parse()?) => {}
            kind if DERIVED.contains(&kind) => {}
            _ => return self.observe(entry, at).map(|()| Flow::Pass),
        }
        Ok(Flow::Fold)
    }

    /// Learns from a record that is passed on.
    fn observe(&mut self, entry: &Entry, at: &mut Position) -> Result<()> {
        let Streams { coverage, history, hints, .. } = &mut self.streams;
        match entry.kind() {
            Begin::TYPE => {
                at.end_merge(coverage);
                at.open_stages.push(history.shards.count());
            }
            End::TYPE => drop(at.open_stages.pop()),
            Finding::TYPE => history.findings.extend(entry.parse().ok()),
            Test::TYPE => coverage.tests.listed.extend(entry.parse().map(|test: Test| test.name)),
            TestResult::TYPE => drop(coverage.tests.judged.insert(entry.parse::<TestResult>()?.name)),
            Run::TYPE => {
                let run: Run = entry.parse()?;
                coverage.tests.filtered_out = coverage.tests.filtered_out.max(run.filtered_out.unwrap_or(0));
                history.shards.add_run(&run, at.input.file.is_some(), at.input.is_repeated);
                history.may_be_empty |= run.partial || run.shard.is_some() && run.coverage.is_some();
                history.ran_without_coverage |= run.coverage.is_none();
                coverage.partial |= run.partial;
                if let Some(dir) = &run.source_dir {
                    hints.source_dirs.insert(paths::real(run.build_dir.as_ref()), dir.into());
                }
                if run.partial && run.coverage.is_some() {
                    at.idle_builds.push(run.build_dir.clone().into());
                }
                at.run = run;
            }
            _ => {}
        }
        Ok(())
    }

    fn take_dir(&mut self, data: CoverageData, at: &mut Position) -> Flow {
        at.idle_builds.retain(|build| *build != Path::new(&data.build_dir));
        let suite = at.input.suite.clone().or(data.suite).filter(|suite| suite != ALL_SUITE);
        let key = (data.dir.clone(), suite.clone());
        if self.seen_dirs.contains(&key) {
            return Flow::Fold;
        }
        let (path, build) =
            (PathBuf::from(data.dir), (!data.build_dir.is_empty()).then_some(Path::new(&data.build_dir)));
        if let Some(missing) = [&*path].into_iter().chain(build).find(|dir| !dir.is_dir()) {
            // One finding for a run, however many tests it had.
            let (place, message) = match missing.parent() {
                Some(run) if data.scratch && missing == path => (run, SCRATCH_IS_GONE),
                _ => (missing, DIR_IS_GONE),
            };
            self.problems.in_file(codes::MISSING_INPUT, place, message);
            return Flow::Pass;
        }
        self.seen_dirs.insert(key);
        let Streams { coverage, hints, dirs, .. } = &mut self.streams;
        coverage.suites.extend(suite.clone());
        coverage.run_commits.extend(at.run.source_dir.clone().map(PathBuf::from).zip(at.run.commit.clone()));
        let is_scratch = data.scratch && path.join(CoverageData::SCRATCH_MARKER).is_file();
        let may_be_deleted = is_scratch && at.pipe.as_mut().is_some_and(|pipe| pipe.is_from(&at.run, &path));
        let (build, family) = (build.map(whole_build), at.run.family.clone());
        let (number, test, files) = (dirs.len(), data.test, data.files.unwrap_or(0));
        let ran_in =
            data.python_dirs.into_iter().map(|(file, dir)| (paths::real(&path.join(file)), dir.into())).collect();
        let dir = DataDir { number, path, build, suite, test, family, files, ran_in, is_scratch, may_be_deleted };
        (self.on_dir)(&dir, hints);
        dirs.push(dir);
        Flow::Fold
    }
}

fn is_skipped_gate(finding: &Finding) -> bool {
    finding.gate == Some(GateVerdict::Skipped) && finding.severity == Severity::Warning
}

/// A stream starts with a record. A `coverage` record, as `jq` may leave first, can be longer than the head.
pub fn is_stream(head: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Record {
        r#type: String,
    }
    const FIRST_KEYS: [&str; 6] = ["type", "suite", "path", "lines", "branches", "anonymous_branches"];

    let Some(fields) = head.strip_prefix(b"{") else { return false };
    match serde_json::Deserializer::from_slice(head).into_iter::<Record>().next() {
        Some(Ok(record)) => !record.r#type.starts_with("llvm."),
        Some(Err(error)) if error.is_eof() && memchr::memmem::find(head, b"\"llvm.coverage").is_none() => {
            let first_key = fields.split(|byte| *byte == b'"').nth(1).unwrap_or_default();
            FIRST_KEYS.iter().any(|key| key.as_bytes() == first_key)
        }
        _ => false,
    }
}

/// The tests may have been run from a subdirectory of the build, but the code that they miss is anywhere in it.
fn whole_build(test_dir: &Path) -> PathBuf {
    let test_dir = paths::real(test_dir);
    Build::dir_of(&test_dir).unwrap_or(&test_dir).to_owned()
}
