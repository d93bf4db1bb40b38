//! Other tools' reports, and the raw data that their tools export.

use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use anyhow::Result;
use indicatif::ProgressBar;
use lib_common::config::Config;
use lib_common::records::Finding;
use rayon::prelude::*;

use crate::explain;
use crate::formats::{self, FormatArgs, RawData};
use crate::inputs::{InputFile, Inputs, SuiteName};
use crate::model::Throws;
use crate::paths::{self, Bucket, Source};
use crate::report::{Branch, Report, ReportFile};
use crate::session::Session;
use crate::source::is_internal_function;

pub fn reports(session: &Session, reports: &[(InputFile, SuiteName)], args: &FormatArgs, progress: &ProgressBar) {
    reports.par_iter().with_max_len(1).for_each(|(file, suite)| {
        let read = || {
            let mut report = formats::read_report(&mut BufReader::with_capacity(1 << 16, file.open()?))?;
            if args.check_report_totals {
                report.findings.extend(formats::totals_mismatch(&report));
            }
            Ok(report)
        };
        add(session, &file.path, suite, read());
        progress.inc(1);
    });
}

pub fn raw_data(session: &Session, inputs: &Inputs, args: &FormatArgs, config: &Config) {
    for (suite, raw) in &inputs.raw {
        let in_a_suite =
            |file: &PathBuf| inputs.raw.iter().any(|(other, raw)| other.is_some() && raw.files.contains(file));
        let files: Vec<PathBuf> =
            raw.files.iter().filter(|file| suite.is_some() || !in_a_suite(file)).cloned().collect();
        let build_dirs: Vec<PathBuf> = raw.build_dirs.union(&inputs.plain_folders).cloned().collect();
        if !files.is_empty() {
            let data = RawData { files: &files, build_dirs: &build_dirs, root: session.root(), only_what_ran: false };
            for (name, report) in formats::read_raw_data(&data, args, config) {
                add(session, &name, suite, report);
            }
        }
    }
}

fn add(session: &Session, input: &Path, suite: &SuiteName, report: Result<Report>) {
    let report = match report {
        Ok(report) => report,
        Err(error) => return session.problems.bad_input("bad-report", input, format!("{error:#}")),
    };
    for finding in report.findings {
        session.problems.add(if finding.file.is_some() { finding } else { finding.in_file(paths::for_people(input)) });
    }
    let bucket = Bucket::of(suite.as_deref());
    for file in &report.files {
        let (source, is_ambiguous) = session.sources.of_report(&file.path, &report.source_roots);
        if is_ambiguous {
            let message = format!(
                "`{}` exists under several of its source folders, and was taken for {}",
                file.path, source.path
            );
            session.problems.add(Finding::warning("ambiguous-path", message).in_file(paths::for_people(input)));
        }
        if source.is_explained {
            explain::note_feed(&source, input, &bucket, file.lines.iter().copied());
        }
        if source.rejection.is_none() && !(report.from_compiler && source.is_foreign) {
            add_file(session, &source, &bucket, file);
        }
    }
}

fn add_file(session: &Session, source: &Source, bucket: &Bucket, file: &ReportFile) {
    let counting = &session.settings.counting;
    file.clamped.iter().for_each(|line| session.note_clamped(source, *line));
    let without_throws = &session.annotations(source).markers.throw_branches;
    source.update(bucket, |sum| {
        file.lines.iter().for_each(|&(line, count)| sum.add_line(line, count));
        for (line, branches) in &file.branches {
            match counting.throws.on_line(*line, without_throws) {
                Throws::Keep => sum.add_branches(*line, branches.iter().map(|branch| branch.count)),
                rule => sum.add_branches(*line, without_throwing(branches, rule).into_iter()),
            }
        }
        file.anonymous_branches.iter().for_each(|&(line, found, hit)| sum.add_anonymous_branches(line, found, hit));
        for function in &file.functions {
            if counting.include_internal_functions || !is_internal_function(function.name.as_bytes()) {
                sum.add_function(function.name.as_bytes(), function.line, function.end_line, function.count);
            } else {
                source.internal_functions.fetch_add(1, Ordering::Relaxed);
            }
        }
    });
}

/// gcov lists a call's normal return just before its throw.
fn without_throwing(branches: &[Branch], rule: Throws) -> Vec<u64> {
    let is_return =
        |index: usize| rule == Throws::DropWithReturn && branches.get(index + 1).is_some_and(|next| next.throw);
    let kept = branches.iter().enumerate().filter(|(index, branch)| !branch.throw && !is_return(*index));
    kept.map(|(_, branch)| branch.count).collect()
}
