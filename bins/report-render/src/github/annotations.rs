//! Workflow commands that mark failures and uncovered lines.

use lib_common::records::{Finding, PatchFile, Severity, TestResult};
use lib_common::workflow::{annotation, data, in_workflow, property};

use crate::logs;
use crate::model::{Report, TestRun};
use crate::phrases::{self, shortened};

/// GitHub shows this many of each level for a step, and drops the rest unsaid.
const MAX_PER_LEVEL: usize = 10;
const MAX_MESSAGE_CHARS: usize = 3000;
const MAX_TITLE_CHARS: usize = 200;
const LOG_LINES: usize = 15;
const LOG_BYTES: usize = 1500;

pub fn commands(report: &Report) -> String {
    let tests = |severity, is_wanted: fn(&TestResult) -> bool| {
        let wanted = report.results_with_runs().filter(move |(_, result)| is_wanted(result));
        wanted.map(move |(run, result)| of_test(severity, report, run, result))
    };
    let errors = (report.failed_gates().map(|gate| titled(Severity::Error, "Coverage gate failed", &gate.text())))
        .chain(findings(report, Severity::Error))
        .chain(tests(Severity::Error, |result| result.status.is_failure()));
    let warnings = (tests(Severity::Warning, |result| result.flaky && !result.status.is_failure()))
        .chain(uncovered(report))
        .chain(findings(report, Severity::Warning));
    capped(Severity::Error, errors.collect()) + &capped(Severity::Warning, warnings.collect())
}

fn capped(severity: Severity, mut commands: Vec<String>) -> String {
    if commands.len() > MAX_PER_LEVEL {
        let more = commands.drain(MAX_PER_LEVEL - 1..).count();
        commands.push(titled(severity, "More", &format!("{more} more are in the job's summary")));
    }
    commands.concat()
}

fn titled(severity: Severity, title: &str, message: &str) -> String {
    let (code, message) = (shortened(title, MAX_TITLE_CHARS), shortened(message, MAX_MESSAGE_CHARS));
    annotation(&Finding { severity, code, message, ..Finding::default() })
}

fn of_test(severity: Severity, report: &Report, run: &TestRun, result: &TestResult) -> String {
    let title = format!("{} {}", result.name, phrases::status(result));
    let log = logs::tail(result, LOG_LINES, LOG_BYTES).map(|log| log.text).unwrap_or_default();
    titled(severity, &title, format!("{title}\n{}\n{log}", phrases::circumstances(report, run, result)).trim_end())
}

fn findings(report: &Report, severity: Severity) -> Vec<String> {
    let is_new = |finding: &&Finding| !(finding.annotated && in_workflow());
    let brief = phrases::findings_in_brief(report.findings.iter().filter(|it| it.severity == severity).filter(is_new));
    let command = |(finding, text): (&Finding, String)| {
        annotation(&Finding { message: shortened(&text, MAX_MESSAGE_CHARS), ..finding.clone() })
    };
    brief.into_iter().map(command).collect()
}

/// Missed lines with no measured line between them are one stretch, since GitHub shows so few annotations.
fn stretches(report: &Report, file: &PatchFile) -> Vec<(u32, u32)> {
    let mut spans = file.missed.spans().to_vec();
    if let Some(lines) = report.all().and_then(|all| all.file(&file.path)).map(|it| &it.record.lines) {
        spans.dedup_by(|next, kept| {
            let following = lines.get(lines.partition_point(|(line, _)| *line <= kept.1));
            let joins = following.is_some_and(|(line, _)| *line == next.0);
            if joins {
                kept.1 = next.1;
            }
            joins
        });
    }
    spans
}

fn uncovered(report: &Report) -> impl Iterator<Item = String> {
    let prefix = report.origin.repository_prefix.as_deref().unwrap_or("");
    report.patch.iter().flat_map(|patch| &patch.files).flat_map(move |file| {
        stretches(report, file).into_iter().map(move |(first, last)| {
            let lines = if first == last { format!("line {first}") } else { format!("lines {first}-{last}") };
            let path = property(&format!("{prefix}{}", file.path));
            let message = data(&format!("No test ran the changed {lines} of {}", file.path));
            format!("::warning file={path},line={first},endLine={last},title=Not covered::{message}\n")
        })
    })
}
