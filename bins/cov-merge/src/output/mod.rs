//! Writes a merge: its findings, its records, and the table or `--explain`.

mod explain;
mod table;

use std::io;

use lib_common::codes;
use lib_common::records::{ALL_SUITE, Finding, Severity};
use lib_common::{Stage, Status, terminal};
use nix::fcntl::{FcntlArg, fcntl};

use crate::merge::Outcome;
use crate::problems::Problems;
use crate::raw::Presence;
use crate::streams::History;

pub fn report_problems(stage: &Stage, outcome: &Outcome, history: &History, problems: &Problems) {
    warn_of_unmatched_settings(outcome, problems);
    for finding in problems.take() {
        let is_same = |other: &Finding| (&other.code, other.text()) == (&finding.code, finding.text());
        match finding.severity {
            Severity::Warning if history.findings.iter().any(is_same) => {}
            Severity::Error if !outcome.merged.settings.warn_on_bad_input => stage.fail(Status::BAD_INPUT, finding),
            _ => stage.report(finding.with_status(Status::OK)),
        }
    }
    history.shards.check(stage, outcome.merged.settings.allow_missing_shards);
}

/// The config's patterns have done their work on a stream already, so only flags are doubted there.
fn warn_of_unmatched_settings(outcome: &Outcome, problems: &Problems) {
    let sources = outcome.sources.all();
    let Some(example) = sources.iter().min_by_key(|source| source.is_foreign) else { return };
    for label in outcome.merged.settings.unmatched(|suite| outcome.merged.total(suite).is_some()) {
        if label.is_flag || outcome.evidence.is_fresh {
            let message =
                format!("{} matched nothing; it must match the start of a path such as {}", label.text, example.path);
            problems.add(codes::UNMATCHED_PATTERN.finding(message));
        }
    }
}

pub fn write(stage: &Stage, outcome: &Outcome) {
    // A wider pipe lets writing go on while the reader parses a long record. Stdout may be no pipe.
    let _ = fcntl(io::stdout(), FcntlArg::F_SETPIPE_SZ(1 << 20));
    stage.emit(&outcome.merged.origin);
    stage.emit_in_parallel(&outcome.merged.files);
    stage.emit_all(&outcome.merged.totals);
    let explanations: String =
        outcome.merged.settings.explain.iter().map(|asked| explain::explain(outcome, asked)).collect();
    if explanations.is_empty() {
        if stage.shows_tables() && !outcome.merged.files.is_empty() {
            stage.print(table::render(outcome));
        }
    } else if stage.is_streaming() {
        stage.note(explanations);
    } else {
        stage.print(terminal::inert_lines(&explanations) + "\n");
    }
}

/// Says why, if no line ran.
pub fn check_not_empty(stage: &Stage, outcome: &Outcome, history: &History) {
    let lines = outcome.merged.total(ALL_SUITE).map(|total| total.lines).unwrap_or_default();
    if lines.hit > 0 || history.is_broken {
        return;
    }
    let cause = if outcome.merged.origin.partial && outcome.evidence.raw != Presence::Counters {
        "no code ran in this partial run".to_owned()
    } else if lines.found > 0 && outcome.evidence.raw == Presence::OnlyNotes {
        "no code ran: there are .gcno files but no .gcda files (for kernel-cov, .kcno and .kcda); run the tests and \
         let them exit normally, or, if gpu-run --coverage ran them, pipe in its stream, because it keeps those files \
         elsewhere"
            .to_owned()
    } else if lines.found > 0 {
        format!("none of the {} lines ran", lines.found)
    } else if let Some(what) = table::left_out(outcome) {
        format!("no line is left to count after excluding {what}; check --root and --map-path, or use --explain PATH")
    } else if history.ran_without_coverage {
        "the tests produced no coverage data; run gpu-run with --coverage".to_owned()
    } else {
        "the inputs contain no coverage; build with --coverage and run the tests, or pass a report".to_owned()
    };
    let finding = codes::NO_COVERAGE.finding(cause);
    if history.may_be_empty || lines.found > 0 && outcome.evidence.has_figures {
        // A shard or a change may well have no test, and a report of code that never ran is still a true report.
        stage.report(finding.with_status(Status::OK));
    } else if stage.status() == Status::OK {
        stage.report(finding);
    } else {
        // What failed before is the likely cause, and its status says more.
        stage.fail(stage.status(), finding);
    }
}
