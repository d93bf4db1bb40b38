//! The one verdict that every report shows and the exit status follows.

use std::collections::BTreeSet;

use lib_common::records::{Finding, Severity};
use lib_common::text::counted;
use lib_common::{Stage, Status};

use super::Report;

/// The findings that every tool gives when it cannot do its work, rather than for a failed check.
const BREAKDOWNS: &[&str] = &["fatal", "usage", "bad-record", "empty-input", "stream-cut-off"];

/// The errors that the verdict names rather than counts.
const NAMED_ERRORS: &[(&str, &str)] = &[
    ("stream-cut-off", "the stream is cut off"),
    ("empty-input", "an input is empty"),
    ("nothing-to-report", "there is nothing to report"),
    ("cdash-upload-failed", "the upload to CDash failed"),
    ("comment-failed", "the comment was not posted"),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    Passed,
    /// Nothing failed, but no test ran and nothing was measured: status 0, and not shown as green.
    Untested,
    /// A test, a gate or another check failed: status 1.
    Failed,
    /// The run broke, was interrupted or is cut off: status 2 and up.
    #[default]
    Incomplete,
}

impl Outcome {
    pub fn word(self) -> &'static str {
        match self {
            Self::Passed => "Passed",
            Self::Untested => "Untested",
            Self::Failed => "Failed",
            Self::Incomplete => "Incomplete",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Verdict {
    pub outcome: Outcome,
    /// The exit status, unless `--own-status` was given.
    pub status: Status,
    /// Short phrases such as `2 tests failed`. Never empty; escape them like users' text.
    pub reasons: Vec<String>,
}

impl Report {
    /// Takes in what this tool has found so far, and renews the verdict and the exit status.
    pub fn judge(&mut self, stage: &Stage) {
        self.findings.extend(stage.findings());
        let mut seen = BTreeSet::new();
        self.findings.retain(|it| seen.insert((it.severity, it.code.clone(), it.place(), it.message.clone())));
        self.findings.sort_by_key(|finding| finding.severity);
        self.verdict = Verdict::of(self, stage.status());
        stage.inherit(self.verdict.status);
    }
}

impl Verdict {
    /// Such as `Failed: 1 of 14 tests failed, 1 error`.
    pub fn text(&self) -> String {
        format!("{}: {}", self.outcome.word(), self.reasons.join(", "))
    }

    fn of(report: &Report, own: Status) -> Self {
        let counts = report.test_counts();
        let failed_gates = report.failed_gates().count();
        let errors: Vec<&Finding> = report.findings.iter().filter(|it| it.severity == Severity::Error).collect();
        let has_error = |code: &str| errors.iter().any(|error| error.code == code);

        let mut reasons = Vec::new();
        if counts.failed > 0 {
            reasons.push(format!("{} of {} failed", counts.failed, counted(counts.total, "test")));
        }
        if failed_gates > 0 {
            reasons.push(format!("{} failed", counted(failed_gates, "coverage gate")));
        }
        let named = |code: &str| NAMED_ERRORS.iter().any(|(known, _)| *known == code);
        reasons.extend(NAMED_ERRORS.iter().filter(|(code, _)| has_error(code)).map(|(_, text)| (*text).to_owned()));
        match errors.iter().filter(|error| !named(&error.code)).count() {
            0 => {}
            others => reasons.push(counted(others, "error")),
        }
        let mut status = own.max(if reasons.is_empty() { Status::OK } else { Status::CHECK_FAILED });
        if BREAKDOWNS.iter().any(|code| has_error(code)) {
            status = status.max(if has_error("usage") { Status::USAGE } else { Status::BAD_INPUT });
        }
        if let Some((tool, &highest)) = report.ends.iter().max_by_key(|(_, status)| **status) {
            if highest > Status(128) {
                reasons.push(format!("the run was stopped by signal {}", highest.0 - 128));
            } else if highest > Status::OK && reasons.is_empty() {
                reasons.push(format!("{tool} exited with status {}", highest.0));
            }
            status = status.max(highest);
        }

        let measured = report.all().map(|all| all.totals.lines).filter(|lines| lines.found > 0);
        let outcome = match status {
            Status::OK if counts.passed > 0 || (counts.total == 0 && measured.is_some()) => Outcome::Passed,
            Status::OK => Outcome::Untested,
            Status::CHECK_FAILED => Outcome::Failed,
            _ => Outcome::Incomplete,
        };
        if reasons.is_empty() {
            if counts.passed > 0 {
                let flaky = if counts.flaky > 0 { format!(" ({} flaky)", counts.flaky) } else { String::new() };
                reasons.push(format!("{} passed{flaky}", counted(counts.passed, "test")));
            } else if outcome != Outcome::Passed {
                reasons.push("no test ran".to_owned());
            }
            reasons.extend(measured.map(|lines| format!("{} of lines covered", lines.percent_text())));
        }
        Self { outcome, status, reasons }
    }
}
