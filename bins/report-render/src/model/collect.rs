//! Gathers records as they arrive, and makes the report of them.

use std::path::Path;

use anyhow::Result;
use lib_common::records::{
    Baseline, Coverage, CoverageChange, CoverageData, CoverageOrigin, CoverageTotal, End, FamilyCoverage, Finding,
    Gate, GateVerdict, Gpu, Node, PatchCoverage, PatchFile, Record, Run, Severity, Test, TestIndex, TestMap,
    TestResult,
};
use lib_common::stream::Entry;
use lib_common::{Stage, Status};

use super::{FileCoverage, Machine, Patch, Report, TestRun, shards, suite};
use crate::clock;
use crate::sources::Sources;

#[derive(Default)]
pub struct Collector {
    report: Report,
    files: Vec<FileCoverage>,
    totals: Vec<CoverageTotal>,
    patch_total: Option<PatchCoverage>,
    patch_files: Vec<PatchFile>,
    has_raw_counters: bool,
    /// Whether the last machine and the last run are those of the input being read.
    in_machine: bool,
    in_run: bool,
}

impl Collector {
    pub fn start_input(&mut self) {
        (self.in_machine, self.in_run) = (false, false);
    }

    pub fn take(&mut self, entry: &Entry) -> Result<()> {
        let report = &mut self.report;
        match entry.kind() {
            Coverage::TYPE => self.files.push(FileCoverage::new(entry.parse()?)),
            CoverageTotal::TYPE => self.totals.push(entry.parse()?),
            CoverageOrigin::TYPE => {
                let origin: CoverageOrigin = entry.parse()?;
                report.origin = CoverageOrigin { partial: origin.partial || report.origin.partial, ..origin };
            }
            CoverageData::TYPE => self.has_raw_counters = true,
            Node::TYPE => self.start_machine(entry.parse()?),
            Gpu::TYPE => self.add_gpu(entry.parse()?),
            Run::TYPE => self.start_run(entry.parse()?),
            TestResult::TYPE => self.add_result(entry.parse()?),
            Test::TYPE => report.listed.push(entry.parse()?),
            Finding::TYPE => report.findings.push(entry.parse()?),
            PatchCoverage::TYPE => self.patch_total = Some(entry.parse()?),
            PatchFile::TYPE => self.patch_files.push(entry.parse()?),
            Baseline::TYPE => report.baseline = Some(entry.parse()?),
            CoverageChange::TYPE => report.changes.push(entry.parse()?),
            Gate::TYPE => report.gates.push(entry.parse()?),
            TestIndex::TYPE => report.test_maps.add_index(entry.parse()?),
            TestMap::TYPE => report.test_maps.add_map(entry.parse()?),
            FamilyCoverage::TYPE => report.families.push(entry.parse()?),
            End::TYPE => {
                let end: End = entry.parse()?;
                let highest = report.ends.entry(end.tool).or_default();
                *highest = end.status.max(*highest);
            }
            _ => {}
        }
        Ok(())
    }

    fn start_machine(&mut self, node: Node) {
        self.report.machines.push(Machine { node, gpus: Vec::new() });
        self.in_machine = true;
    }

    fn add_gpu(&mut self, gpu: Gpu) {
        if !self.in_machine {
            self.start_machine(Node::default());
        }
        self.report.machines.last_mut().expect("a machine was started").gpus.push(gpu);
    }

    fn start_run(&mut self, run: Run) {
        self.report.runs.push(TestRun { run, results: Vec::new() });
        self.in_run = true;
    }

    fn add_result(&mut self, result: TestResult) {
        if !self.in_run {
            self.start_run(Run::default());
        }
        self.report.runs.last_mut().expect("a run was started").results.push(result);
    }

    /// Reports what is wrong with the records as a whole. `root` overrides the stream's.
    pub fn finish(self, stage: &Stage, title: String, root: Option<&Path>) -> Result<Report> {
        let mut report = Report { title, ..self.report };
        match suite::assemble(self.files, self.totals, |warning| stage.report(warning)) {
            Ok(suites) => {
                report.suites = suites;
                report.patch = patch(self.patch_total, self.patch_files);
            }
            Err(error) => {
                let message = format!(
                    "{error}, so coverage is left out of the report; merge first: cov-merge STREAM... | report-render"
                );
                stage.fail(Status::BAD_INPUT, Finding::error("coverage-not-merged", message));
                report.changes.clear();
                report.families.clear();
            }
        }
        for run in &mut report.runs {
            run.results.sort_by(|a, b| a.name.cmp(&b.name));
        }
        // These findings repeat the `gate` records, which every format shows.
        let has_gate = |verdict| report.gates.iter().any(|gate| gate.verdict == verdict);
        report.findings.retain(|finding| match finding.code.as_str() {
            "gate-failed" => !has_gate(GateVerdict::Failed),
            "gate-skipped" => !has_gate(GateVerdict::Skipped),
            _ => true,
        });
        report.changes.sort_by(|a, b| (&a.suite, &a.path).cmp(&(&b.suite, &b.path)));
        report.families.sort_by(|a, b| (&a.family, &a.path).cmp(&(&b.family, &b.path)));
        report.sources = Sources::new(root, &report.origin.root)?;
        report.timestamp = clock::timestamp(report.runs.iter().filter_map(|run| run.run.started).reduce(f64::min))?;

        if let Some(message) = emptiness(&report)
            && stage.status() < Status::BAD_INPUT
        {
            stage.fail(Status::BAD_INPUT, Finding::error("nothing-to-report", message));
        }
        if !report.ends.contains_key("cov-merge") {
            if self.has_raw_counters && report.suites.is_empty() {
                let message = "the tests left counters that were never read; put cov-merge before report-render";
                stage.report(Finding::warning("counters-not-read", message));
            }
            for finding in shards::findings(&report.runs) {
                if finding.severity == Severity::Error {
                    stage.raise(Status::BAD_INPUT);
                }
                stage.report(finding);
            }
        }
        report.judge(stage);
        Ok(report)
    }
}

fn patch(total: Option<PatchCoverage>, mut files: Vec<PatchFile>) -> Option<Patch> {
    files.sort_by(|a, b| a.path.cmp(&b.path));
    let summed = || PatchCoverage { lines: files.iter().map(PatchFile::tally).sum(), ..PatchCoverage::default() };
    let total = total.or_else(|| (!files.is_empty()).then(summed))?;
    Some(Patch { total, files })
}

/// Why the records amount to nothing, if they do. A tool that ended has judged its own work.
fn emptiness(report: &Report) -> Option<&'static str> {
    let (counts, ends) = (report.test_counts(), &report.ends);
    let has_figures = report.all().is_some_and(|all| all.totals.lines.found > 0)
        || report.patch.is_some()
        || !report.gates.is_empty();
    if has_figures || counts.passed + counts.failed > 0 || report.is_partial() {
        None
    } else if !report.runs.is_empty() {
        (!ends.contains_key("gpu-run") || (counts.total == 0 && report.runs.iter().all(|it| it.run.shard.is_none())))
            .then_some("no test ran; check the filters of gpu-run and of any step after it")
    } else if !report.suites.is_empty() {
        Some("the coverage holds no line; check the inputs and filters of cov-merge")
    } else {
        let has_error = report.findings.iter().any(|it| it.severity == Severity::Error);
        let lost_work = ends.contains_key("gpu-run") || ends.contains_key("cov-merge");
        (!has_error && (lost_work || (report.machines.is_empty() && report.listed.is_empty()))).then_some(
            "the stream holds no test result and no coverage; check the commands and filters before this one",
        )
    }
}
