//! The one merge, for a run and for its baseline: it reads every input, and makes the records.

mod records;
mod staleness;

use std::collections::BTreeSet;
use std::io::BufReader;

use anyhow::Result;
use indicatif::ProgressBar;
use lib_common::records::CoverageOrigin;
use lib_common::text::counted;
use lib_common::{Status, codes, diff};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub use self::records::lines_only_in;
use crate::collector::{Bucket, Collected, Collector, Details};
use crate::files::{InputFile, search, without_repeats};
use crate::formats;
use crate::inputs::Inputs;
use crate::merged::Merged;
use crate::model::FileCoverage;
use crate::paths;
use crate::problems::Problems;
use crate::raw::{BuildDirs, Presence};
use crate::report::Report;
use crate::settings::{Candidate, Settings, StreamRoot};
use crate::sources::{Source, Sources};
use crate::streams::SavedCoverage;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Run,
    Baseline,
}

/// What there was to work on.
pub struct Evidence {
    pub raw: Presence,
    /// Some input was not a stream, and so was measured on the sources as they lie here.
    pub is_fresh: bool,
    /// Some input held finished figures: a report or a stream.
    pub has_figures: bool,
}

/// The records, and what it takes to explain them.
pub struct Outcome {
    pub merged: Merged,
    pub evidence: Evidence,
    pub sources: Sources,
    /// By the source's `id`.
    pub details: FxHashMap<usize, Details>,
}

/// `collector` is called once every build is known, since the builds decide the root.
pub fn merge(
    inputs: Inputs,
    mut saved: SavedCoverage,
    purpose: Purpose,
    progress: &ProgressBar,
    collector: impl FnOnce(&BuildDirs) -> Collector,
) -> Outcome {
    let Inputs { suites, mut raw, reports, .. } = inputs;
    let collector = collector(raw.pair());
    let (settings, problems) = (collector.settings.clone(), collector.problems.clone());
    let (has_saved, reports) = (!saved.files.is_empty(), without_repeats(reports));
    for ((path, bucket, provenance), coverage) in std::mem::take(&mut saved.files) {
        let source = collector.sources.of_stream(&path, &provenance.root);
        collector.explain(&source, &provenance.input, &bucket, coverage.line_counts());
        if source.rejection.is_none() {
            let is_own = |origin: &&CoverageOrigin| {
                origin.repository_prefix == provenance.root.repository_prefix
                    && (!settings.needs_provenance() || provenance.root.dir == *origin.root)
            };
            collector.add(&source, &bucket, |sum, details| {
                details.is_listed |= coverage == FileCoverage::default();
                sum.merge(coverage);
                for origin in saved.origins.iter().filter(is_own) {
                    details.versions.add_saved(origin, &path);
                }
            });
        }
    }
    if !reports.is_empty() {
        progress.inc_length(reports.len() as u64);
    }
    let raw = raw.read(&collector, progress);
    reports.par_iter().with_max_len(1).for_each(|(file, suite)| {
        collector.add_report(&file.path, suite, read_report(file, &settings));
        progress.inc(1);
    });

    let is_fresh = raw != Presence::Nothing || !reports.is_empty();
    if is_fresh && purpose == Purpose::Run {
        add_included_files(&collector);
    }
    let evidence = Evidence { raw, is_fresh, has_figures: has_saved || !reports.is_empty() };
    let (origin, is_checked_out) = match purpose {
        Purpose::Run => origin_of_run(&saved, is_fresh, &collector),
        Purpose::Baseline => (saved.origins.first().cloned().unwrap_or_default(), false),
    };
    // A saved stream has had the markers of its own commit applied, and those of another lie on other lines.
    let reads_sources = !settings.raw && (is_fresh || is_checked_out);

    let (sources, mut collected) = collector.into_parts();
    let by_source =
        collected.par_iter_mut().with_max_len(1).map(|it| records::of_source(it, reads_sources, &settings, &problems));
    let (files, totals) = records::by_suite(by_source.collect(), suites.union(&saved.suites), &saved.lower_bounds);
    let has_negative_counts =
        saved.facts.has_negative_counts || collected.iter().any(|it| !it.details.negative_counts.is_empty());
    for pattern in settings.failed_patterns() {
        let message =
            format!("{} backtracks too much, so it was not applied to everything; simplify it", pattern.label);
        problems.add(codes::SLOW_PATTERN.finding(message));
    }
    let gaps = saved.gaps.into_iter().chain(problems.gaps()).collect();
    // Coverage records that came without their origin could have been filtered in any way.
    let is_known = !has_saved || !saved.origins.is_empty();
    let lists_all_excluded_files = is_known
        && reports.is_empty()
        && !settings.selection.excludes_objects()
        && saved.origins.iter().all(|origin| origin.lists_all_excluded_files);
    let own_settings = if is_fresh || reads_sources { settings.line_settings() } else { BTreeSet::new() };
    let origin = CoverageOrigin {
        partial: saved.partial,
        has_negative_counts,
        gaps,
        lists_all_excluded_files,
        line_settings: if is_known { all_line_settings(own_settings, &saved.origins) } else { None },
        ..origin
    };
    let mut merged = Merged { origin, files, totals, tests: saved.tests, settings: settings.clone() };
    merged.origin.excluded_files = excluded_files(&saved.origins, &sources, &merged);
    if purpose == Purpose::Run {
        staleness::record(&collected, &mut merged, &problems);
    }
    report_negative_counts(&collected, settings.strict_counts && purpose == Purpose::Run, &problems);
    report_missing_sources(&collected, &sources, &merged, &problems);
    let details = collected.into_iter().map(|it| (it.source.id, it.details)).collect();
    Outcome { merged, evidence, sources, details }
}

/// `None` if an earlier merge did not record its own.
fn all_line_settings(mut all: BTreeSet<String>, saved: &[CoverageOrigin]) -> Option<BTreeSet<String>> {
    for origin in saved {
        all.extend(origin.line_settings.clone()?);
    }
    Some(all)
}

fn excluded_files(saved: &[CoverageOrigin], sources: &Sources, merged: &Merged) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for origin in saved {
        let root = StreamRoot { repository_prefix: origin.repository_prefix.clone(), ..StreamRoot::default() };
        let dir = merged.settings.dir_of_package(&root);
        paths.extend(origin.excluded_files.iter().map(|path| format!("{dir}{path}")));
    }
    paths.extend(sources.all().iter().filter(|source| !source.is_foreign).map(|source| source.path.clone()));
    paths.retain(|path| !merged.has_file(path));
    paths
}

fn add_included_files(collector: &Collector) {
    let Settings { root, selection, .. } = &*collector.settings;
    if !selection.includes_any() {
        return;
    }
    for entry in search::files(root, &collector.problems) {
        let shown = &entry.path().strip_prefix(root).unwrap_or(entry.path()).to_string_lossy();
        let file = Candidate { shown, absolute: entry.path(), root };
        if selection.includes(file) && selection.files.rejection(file).is_none() {
            let source = collector.sources.of_file(entry.path());
            collector.add(&source, &Bucket::of(&None), |_, details| details.is_listed = true);
        }
    }
}

fn read_report(file: &InputFile, settings: &Settings) -> Result<Report> {
    let mut report = formats::read_report(&mut BufReader::with_capacity(1 << 16, file.open()?))?;
    if settings.check_report_totals {
        report.findings.extend(formats::totals_mismatch(&report));
    }
    Ok(report)
}

/// Also says whether the root holds the commit that was measured, as far as git can tell.
fn origin_of_run(saved: &SavedCoverage, is_fresh: bool, collector: &Collector) -> (CoverageOrigin, bool) {
    let Collector { settings, problems, .. } = collector;
    let head = diff::head_commit(&settings.root);
    let mut commits: BTreeSet<&str> = saved.origins.iter().filter_map(|origin| origin.commit.as_deref()).collect();
    // The checkout may have moved on since a saved run.
    let of_root = saved.run_commits.iter().filter(|(source_dir, _)| paths::real(source_dir) == settings.root);
    let run_commits = Vec::from_iter(of_root.map(|(_, commit)| commit.as_str()));
    if run_commits.is_empty() && (is_fresh || commits.is_empty()) {
        commits.extend(head.as_deref());
    }
    commits.extend(run_commits);
    if commits.len() > 1 {
        let list = Vec::from_iter(commits.iter().copied()).join(", ");
        let message = format!(
            "the inputs were measured on different commits ({list}), so their line numbers may not match; merge runs \
             of the same commit"
        );
        problems.add(codes::MIXED_COMMITS.finding(message));
    }
    let own = head.as_deref().filter(|head| commits.contains(head));
    let saved_prefix = || saved.origins.iter().filter_map(|origin| origin.repository_prefix.clone()).min();
    let origin = CoverageOrigin {
        root: settings.root.to_string_lossy().into_owned(),
        commit: own.or(commits.first().copied()).map(str::to_owned),
        repository_prefix: diff::repository_prefix(&settings.root)
            .or(settings.package_prefix.clone())
            .or_else(saved_prefix),
        ..CoverageOrigin::default()
    };
    (origin, head.is_none() || own.is_some())
}

fn report_negative_counts(collected: &[Collected], is_strict: bool, problems: &Problems) {
    let mut places =
        collected.iter().filter_map(|it| Some((&it.source.path, *it.details.negative_counts.iter().min()?)));
    let Some((path, line)) = places.next() else { return };
    let count: usize = collected.iter().map(|it| it.details.negative_counts.len()).sum();
    let others = if count > 1 { format!(", as were {} more", count - 1) } else { String::new() };
    let message = format!(
        "a count here is negative or has overflowed, and was treated as 0{others}; build multi-threaded code with \
         -fprofile-update=atomic"
    );
    let status = if is_strict { Status::BAD_INPUT } else { Status::OK };
    problems.add(codes::NEGATIVE_COUNT.finding(message).with_status(status).in_file(path).at_line(line));
}

fn report_missing_sources(collected: &[Collected], sources: &Sources, merged: &Merged, problems: &Problems) {
    let report = |missing: Vec<&Source>, effect: &str| {
        let Some(first) = missing.first() else { return };
        let which = match missing.len() - 1 {
            0 => "this source".to_owned(),
            others => format!("this source and {}", counted(others, "other")),
        };
        let root = merged.settings.root.display();
        let message = format!("{which} cannot be found under {root}, so {effect}; set --root or --map-path");
        problems.add(codes::MISSING_SOURCE.finding(message).in_file(&first.path));
    };
    let expected = collected.iter().filter(|it| it.details.is_compiled || sources.should_have_been_found(&it.source));
    let missing = expected.map(|it| &*it.source).filter(|source| source.is_missing() && merged.has_file(&source.path));
    report(missing.collect(), "exclusion markers have no effect and files with the same name cannot be told apart");

    let all = sources.all();
    let outside = all.iter().map(|source| &**source).filter(|source| source.is_foreign && source.rejection.is_none());
    let dropped = outside.filter(|source| sources.is_unfound(source) && !merged.has_file(&source.path));
    report(dropped.collect(), "the coverage is ignored");
}
