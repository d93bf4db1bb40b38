//! The sections on tests, findings and machines.

use lib_common::records::{Finding, Severity, TestResult, TestStatus};

use super::budget::Section;
use super::escape::{block, code, header, html_code, prose, row};
use crate::model::{Machine, Report, TestRun};
use crate::{clock, logs, phrases};

const LOG_LINES: usize = 30;
const LOG_BYTES: usize = 3000;

/// Later tests get one line each, so that many more of them are at least named.
const TESTS_WITH_LOGS: usize = 10;
const OPEN_LOGS: usize = 3;
const SLOWEST_TESTS: usize = 10;

pub fn failed(report: &Report) -> Section {
    with_logs(report, OPEN_LOGS, |result| result.status.is_failure()).titled("Failed tests")
}

pub fn flaky(report: &Report) -> Section {
    with_logs(report, 0, |result| result.flaky && !result.status.is_failure()).titled("Flaky tests")
}

fn with_logs(report: &Report, open: usize, is_wanted: fn(&TestResult) -> bool) -> Section {
    let entry = |(position, (run, result)): (usize, (&TestRun, &TestResult))| {
        let (status, facts) = (phrases::status(result), prose(&phrases::circumstances(report, run, result)));
        let facts = if facts.is_empty() { facts } else { format!(" ({facts})") };
        match (position < TESTS_WITH_LOGS).then(|| logs::tail(result, LOG_LINES, LOG_BYTES)).flatten() {
            Some(log) => format!(
                "{}<details{}><summary>{} {status}</summary>\n\n{}{facts}:\n\n{}\n</details>\n\n",
                if position > 0 { "\n" } else { "" },
                if position < open { " open" } else { "" },
                html_code(&result.name),
                if log.is_cut { "End of the output" } else { "Output" },
                block(&log.text),
            ),
            None => format!("- {} {status}{facts}\n", code(&result.name)),
        }
    };
    let mut wanted: Vec<_> = report.results_with_runs().filter(|(_, result)| is_wanted(result)).collect();
    // A test that never started is usually the victim of one that failed.
    wanted.sort_by_key(|(_, result)| result.status == TestStatus::NotRun);
    Section::rows(String::new(), "test", wanted.into_iter().enumerate().map(entry))
}

fn finding_item(finding: &Finding, text: &str) -> String {
    format!("- {}: {}\n", code(&finding.code), prose(text))
}

pub fn findings(report: &Report, severity: Severity) -> Section {
    let brief = phrases::findings_in_brief(report.findings.iter().filter(|finding| finding.severity == severity));
    let items = brief.iter().map(|(finding, text)| finding_item(finding, text));
    match severity {
        Severity::Error => Section::rows(String::new(), "error", items).titled("Errors"),
        Severity::Warning => Section::rows(String::new(), "warning", items).titled("Warnings"),
    }
}

/// Nothing if [`findings`] has shown them all.
pub fn all_findings(report: &Report) -> Section {
    if phrases::findings_in_brief(report.findings.iter()).len() == report.findings.len() {
        return Section::default();
    }
    let items = report.findings.iter().map(|finding| finding_item(finding, &finding.text()));
    Section::rows(String::new(), "finding", items).folded("All errors and warnings")
}

pub fn by_family(report: &Report) -> Section {
    let Some(table) = report.family_table() else { return Section::default() };
    let titles: Vec<String> = ["Test".to_owned()].into_iter().chain(table.families.iter().map(|it| code(it))).collect();
    let cell = |result: &Option<&TestResult>| match result {
        Some(result) if result.status.is_failure() => format!("**{}**", result.status.name()),
        Some(result) => phrases::status(result).to_owned(),
        None => "-".to_owned(),
    };
    let mut rows = table.rows.iter().map(|(name, cells)| row([code(name)].into_iter().chain(cells.iter().map(cell))));
    // The header grows with the input, so it is charged to the first row.
    let first = rows.next().map(|first| header(&titles) + &first);
    Section::rows(String::new(), "test", first.into_iter().chain(rows)).folded("Tests by GPU family")
}

pub fn not_run(report: &Report) -> Section {
    let is_left_out = |status| matches!(status, TestStatus::Skipped | TestStatus::Disabled | TestStatus::Excluded);
    let mut results: Vec<_> = report.results().filter(|result| is_left_out(result.status)).collect();
    results.sort_by_key(|result| result.status);
    reasons(results).folded("Tests that were left out")
}

pub fn chosen(report: &Report) -> Section {
    let of_partial_runs = report.runs.iter().filter(|run| run.run.partial).flat_map(|run| &run.results);
    let explained =
        of_partial_runs.filter(|result| result.status == TestStatus::Passed && result.chosen_because.is_some());
    reasons(explained.collect()).folded("Why tests were chosen")
}

fn reasons(results: Vec<&TestResult>) -> Section {
    let cells = |it: &TestResult| {
        [code(&it.name), it.status.name().to_owned(), prose(&phrases::reason(it).unwrap_or_default())]
    };
    Section::rows(header(&["Test", "Status", "Reason"]), "test", results.into_iter().map(|it| row(cells(it))))
}

pub fn slowest(report: &Report) -> Section {
    let mut results: Vec<_> = report.results().filter(|result| result.seconds > 0.0).collect();
    results.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    let rows = results.iter().take(SLOWEST_TESTS).map(|it| row([code(&it.name), clock::duration(it.seconds)]));
    Section::rows(header(&["Test", ">Time"]), "test", rows).folded("Slowest tests")
}

pub fn machines(report: &Report) -> Section {
    let known = |text: Option<&str>| text.filter(|text| !text.is_empty()).map_or_else(|| "-".to_owned(), prose);
    let cells = |machine: &Machine| {
        let node = &machine.node;
        [
            known(Some(&node.hostname)),
            known(node.os.as_deref()),
            known(node.rocm_version.as_deref()),
            prose(&phrases::gpus(machine)),
        ]
    };
    let rows = report.machines.iter().map(|machine| row(cells(machine)));
    Section::rows(header(&["Host", "System", "ROCm", "GPUs"]), "node", rows).folded("Nodes")
}
