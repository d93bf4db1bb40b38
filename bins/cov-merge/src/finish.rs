//! From the sources' running sums to the final records.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;

use lib_common::diff;
use lib_common::ranges::Ranges;
use lib_common::records::{ALL_SUITE, Coverage, CoverageOrigin, CoverageTotal, Finding, Totals};
use lib_common::text::counted;
use lib_common::threads::lock;
use rayon::prelude::*;

use crate::inputs::Streams;
use crate::merged::Merged;
use crate::model::FileCoverage;
use crate::paths::Source;
use crate::session::Session;

/// `is_fresh` says that some input was not a stream, and so was measured on the sources as they lie here.
pub fn origin(session: &Session, streams: &Streams, is_fresh: bool) -> CoverageOrigin {
    let own_commit = diff::head_commit(session.root());
    let mut commits: BTreeSet<&String> = streams.origins.iter().filter_map(|origin| origin.commit.as_ref()).collect();
    commits.extend(own_commit.as_ref().filter(|_| is_fresh));
    if commits.len() > 1 {
        let list = commits.iter().map(|commit| commit.as_str()).collect::<Vec<_>>().join(", ");
        let message =
            format!("the inputs were measured on different commits ({list}), whose line numbers need not agree");
        session.problems.add(Finding::warning("mixed-commits", message));
    }
    let recorded_prefix = || streams.origins.iter().filter_map(|origin| origin.repository_prefix.clone()).min();
    CoverageOrigin {
        root: session.root().to_string_lossy().into_owned(),
        commit: own_commit
            .clone()
            .filter(|own| commits.is_empty() || commits.contains(own))
            .or_else(|| commits.first().copied().cloned()),
        repository_prefix: diff::repository_prefix(session.root()).or_else(recorded_prefix),
        partial: streams.partial,
        has_negative_counts: false,
    }
}

struct Finished {
    record: Coverage,
    totals: Totals,
    unique_lines: u64,
    is_lower_bound: bool,
}

pub struct Plan<'a> {
    pub origin: CoverageOrigin,
    /// Suites that get a total even if they have no file.
    pub suites: &'a BTreeSet<String>,
    pub lower_bounds: &'a BTreeSet<String>,
    /// The sources' text is that which the data was measured on, so its markers hold.
    pub reads_sources: bool,
}

pub fn finish(session: &Session, plan: Plan) -> Merged {
    let sources = session.sources.all();
    let finished: Vec<Vec<Finished>> =
        sources.par_iter().with_max_len(1).map(|source| finish_source(session, source, plan.reads_sources)).collect();
    let mut by_suite: BTreeMap<String, Vec<Finished>> =
        plan.suites.iter().map(String::as_str).chain([ALL_SUITE]).map(|suite| (suite.to_owned(), Vec::new())).collect();
    for file in finished.into_iter().flatten() {
        by_suite.entry(file.record.suite.clone()).or_default().push(file);
    }

    let mut merged = Merged { origin: plan.origin, ..Merged::default() };
    for (suite, files) in by_suite {
        let Totals { lines, branches, functions } = files.iter().map(|file| file.totals).sum();
        merged.totals.push(CoverageTotal {
            lines,
            branches,
            functions,
            unique_lines: (suite != ALL_SUITE).then(|| files.iter().map(|file| file.unique_lines).sum()),
            branches_lower_bound: files.iter().any(|file| file.is_lower_bound)
                || plan.lower_bounds.contains(&suite) && branches.missed() > 0,
            suite,
        });
        merged.files.extend(files.into_iter().map(|file| file.record));
    }

    let is_missing = |source: &Source| source.annotations.get().is_some_and(|annotations| annotations.is_missing);
    let has_record =
        |source: &Source| merged.suite(ALL_SUITE).binary_search_by(|file| file.path.cmp(&source.path)).is_ok();
    let missing: Vec<_> = sources
        .iter()
        .filter(|source| source.is_compiled.load(Ordering::Relaxed) && is_missing(source) && has_record(source))
        .collect();
    if let Some(first) = missing.first() {
        let message = format!(
            "{}, such as this one, cannot be read under {}, so their exclusion markers have no effect; see --root and --map-path",
            counted(missing.len(), "source file"),
            session.root().display()
        );
        session.problems.add(Finding::warning("missing-source", message).in_file(&first.path));
    }
    merged
}

fn finish_source(session: &Session, source: &Source, reads_sources: bool) -> Vec<Finished> {
    let mut suites: BTreeMap<String, FileCoverage> = BTreeMap::new();
    for (bucket, coverage) in std::mem::take(&mut *lock(&source.buckets)) {
        if bucket.in_all && bucket.suite.is_some() {
            suites.entry(ALL_SUITE.to_owned()).or_default().merge(coverage.clone());
        }
        suites.entry(bucket.suite.unwrap_or_else(|| ALL_SUITE.to_owned())).or_default().merge(coverage);
    }
    let candidate = source.candidate(session.root());
    let narrowing = &session.settings.selection.suites;
    suites.retain(|suite, _| narrowing.get(suite).is_none_or(|rules| rules.rejection(candidate).is_none()));
    let annotations =
        (reads_sources && !suites.is_empty() && !session.settings.raw).then(|| session.annotations(source));
    for (line, message) in annotations.iter().flat_map(|annotations| &annotations.markers.mistakes) {
        session.problems.add(Finding::warning("bad-marker", message).in_file(&source.path).at_line(*line));
    }

    let (mut records, mut lower_bounds) = (Vec::new(), Vec::new());
    for (suite, coverage) in suites {
        let is_lower_bound = coverage.branches_are_a_lower_bound();
        let mut record = Coverage { suite, path: source.path.clone(), ..coverage.into_record() };
        forget_measured_kernels(&mut record);
        if let Some(annotations) = annotations {
            annotations.apply(&mut record, &session.settings.counting);
        }
        let has_branches = !record.branches.is_empty() || !record.anonymous_branches.is_empty();
        if !record.lines.is_empty() || has_branches || !record.functions.is_empty() || !record.unmeasured.is_empty() {
            lower_bounds.push(is_lower_bound && !record.anonymous_branches.is_empty());
            records.push(record);
        }
    }
    let unique: Vec<u64> = records.iter().map(|record| lines_only_in(record, &records).len()).collect();
    let files = records.into_iter().zip(unique).zip(lower_bounds);
    files
        .map(|((record, unique_lines), is_lower_bound)| Finished {
            totals: record.totals(),
            record,
            unique_lines,
            is_lower_bound,
        })
        .collect()
}

/// One stream may have only a kernel's stub while another input has its real counts.
fn forget_measured_kernels(record: &mut Coverage) {
    let is_measured = |(first, last): (u32, u32)| {
        let next = record.lines.get(record.lines.partition_point(|(line, _)| *line <= first));
        next.is_some_and(|(line, _)| *line < last)
    };
    record.unmeasured =
        Ranges::from_spans(record.unmeasured.spans().iter().copied().filter(|span| !is_measured(*span)));
}

/// The lines that a suite's record of a file hits, and no other suite's record of it does.
pub fn lines_only_in<'a>(record: &Coverage, of_file: impl IntoIterator<Item = &'a Coverage>) -> Ranges {
    if record.suite == ALL_SUITE {
        return Ranges::default();
    }
    let others: Vec<_> =
        of_file.into_iter().filter(|other| other.suite != ALL_SUITE && other.suite != record.suite).collect();
    let hits = |other: &Coverage, line: u32| {
        other.lines.binary_search_by_key(&line, |(line, _)| *line).is_ok_and(|index| other.lines[index].1 > 0)
    };
    let own = record.lines.iter().filter(|(line, count)| *count > 0 && !others.iter().any(|other| hits(other, *line)));
    own.map(|(line, _)| *line).collect()
}
