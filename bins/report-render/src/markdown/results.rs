//! The sections on tests that did not fail, findings and machines.

use lib_common::finding_groups::finding_groups;
use lib_common::lists::grouped;
use lib_common::records::{Finding, Severity, TestResult, TestStatus};

use super::budget::Section;
use super::escape::{code, header, prose, row};
use crate::model::{Machine, Report};
use crate::{clock, phrases};

const SLOWEST_TESTS: usize = 10;
/// For the tests that share a status and a reason.
const MAX_NAMES: usize = 20;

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
    let groups = finding_groups(&report.findings);
    if phrases::findings_in_brief(report.findings.iter()).len() == groups.len() {
        return Section::default();
    }
    let items = groups.iter().map(|group| finding_item(group[0], &phrases::finding(group)));
    Section::rows(String::new(), "finding", items).folded("All errors and warnings")
}

pub fn by_family(report: &Report) -> Section {
    let Some(table) = report.family_table() else { return Section::default() };
    let titles: Vec<String> = ["Test".to_owned()].into_iter().chain(table.families.iter().map(|it| code(it))).collect();
    let cell = |result: &Option<&TestResult>| match result {
        Some(result) if result.fails_run() => format!("**{}**", result.status.name()),
        Some(result) => phrases::status(result).to_owned(),
        None => "-".to_owned(),
    };
    let mut rows = table.rows.iter().map(|(name, cells)| row([code(name)].into_iter().chain(cells.iter().map(cell))));
    // The header grows with the input, so it is charged to the first row.
    let first = rows.next().map(|first| header(&titles) + &first);
    Section::rows(String::new(), "test", first.into_iter().chain(rows)).folded("Tests by GPU family")
}

pub fn known_failures(report: &Report) -> Section {
    let rows = report.known_failures().into_iter().map(|(run, result)| {
        let reason = result.expected.as_deref().unwrap_or_default();
        row([code(&result.name), prose(&phrases::known_outcome(report, run, result)), prose(reason)])
    });
    Section::rows(header(&["Test", "This run", "Reason"]), "test", rows).titled("Known failures")
}

pub fn not_run(report: &Report) -> Section {
    let is_left_out = |status| matches!(status, TestStatus::Skipped | TestStatus::Disabled | TestStatus::Excluded);
    let mut results: Vec<_> = report.results().filter(|result| is_left_out(result.status)).collect();
    results.sort_by_key(|result| result.status);
    reasons(results).folded("Skipped, disabled and excluded tests")
}

pub fn chosen(report: &Report) -> Section {
    let of_partial_runs = report.runs.iter().filter(|run| run.run.partial).flat_map(|run| &run.results);
    let explained =
        of_partial_runs.filter(|result| result.status == TestStatus::Passed && result.chosen_because.is_some());
    reasons(explained.collect()).folded("Why tests were selected")
}

/// One row for each reason.
fn reasons(results: Vec<&TestResult>) -> Section {
    let groups = grouped(results, |result| Some((result.status, phrases::reason(result))));
    let cells = |group: &Vec<&TestResult>| {
        let names = phrases::listed(group.iter().map(|it| code(&it.name)), MAX_NAMES);
        let tests = if group.len() > 1 { format!("{} tests: {names}", group.len()) } else { names };
        [tests, group[0].status.name().to_owned(), prose(&phrases::reason(group[0]).unwrap_or_default())]
    };
    Section::rows(header(&["Test", "Status", "Reason"]), "test", groups.iter().map(|group| row(cells(group))))
        .standing_for(groups.iter().map(Vec::len))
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
