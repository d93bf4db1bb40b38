//! The verdict, totals and files as plain HTML, for grep and for viewers that run no script.

use std::io::{self, Write};

use lib_common::finding_groups::finding_groups;
use lib_common::records::{ALL_SUITE, Finding, Tally, Totals};

use super::failures::{self, Explanation};
use super::page::Escaped;
use crate::model::{FailureGroup, Report, Suite};
use crate::phrases;
use crate::tone::Tone;

const TALLY_COLUMNS: [&str; 4] = ["Lines", "Branches", "Functions", "GPU lines"];
/// Later failures get one line each, or a run in which everything failed would make the page heavy.
const MAX_FULL_FAILURES: usize = 50;
const MAX_CAUSE_CHARS: usize = 4000;
const MAX_CASES: usize = 10;
const MAX_CASE_CHARS: usize = 300;

pub fn write(out: &mut dyn Write, report: &Report, suite: Option<&Suite>) -> io::Result<()> {
    let verdict = &report.verdict;
    writeln!(out, "<main id=\"plain\">\n<h1>{}</h1>", Escaped(&report.title))?;
    banner(out, Tone::of_outcome(verdict.outcome), verdict.outcome.word(), &verdict.reasons.join(", "))?;
    for caveat in phrases::caveats(report) {
        banner(out, Tone::Fair, "Note", &caveat)?;
    }
    let counts = report.test_counts();
    if counts.total > 0 {
        writeln!(out, "<p>Tests: {}</p>", counts.text())?;
    }
    if let Some(patch) = &report.patch {
        let scope = if suite.is_some_and(|suite| suite.name != ALL_SUITE) { " in all suites" } else { "" };
        writeln!(out, "<p>Changed lines{scope}: {}</p>", phrases::patch(patch))?;
    }

    let failures = failures::all(report);
    let rows = failures.iter().enumerate().map(|(position, it)| failure_row(report, it, position < MAX_FULL_FAILURES));
    table(out, "Failed or flaky test", &["Status", "Cause"], rows)?;
    let known = report.known_failures().into_iter().map(|(run, result)| {
        let reason = result.expected.as_deref().unwrap_or_default();
        vec![html(&result.name), html(&phrases::known_outcome(report, run, result)), html(reason)]
    });
    table(out, "Known failure", &["This run", "Reason"], known)?;
    let gates = report.gates.iter().map(|it| vec![html(&it.text()), it.verdict.name().to_owned()]);
    table(out, "Gate", &["Verdict"], gates)?;
    let findings = finding_groups(&report.findings);
    table(out, "Finding", &["Severity", "Code"], findings.iter().map(|group| finding_row(group)))?;
    if let Some(suite) = suite {
        let columns = &TALLY_COLUMNS[..if suite.device_lines.found > 0 { 4 } else { 3 }];
        let row = |name: &str, totals: Totals, device_lines: Tally| {
            let tallies = [totals.lines, totals.branches, totals.functions, device_lines];
            [html(name)].into_iter().chain(tallies.into_iter().take(columns.len()).map(phrases::tally)).collect()
        };
        table(out, "Suite", columns, [row(&suite.name, suite.totals, suite.device_lines)].into_iter())?;
        table(out, "File", columns, suite.files.iter().map(|file| row(file.path(), file.totals, file.device_lines)))?;
    }
    writeln!(out, "<p class=\"muted\">Sources, logs and the other views need JavaScript.</p>\n</main>")
}

fn banner(out: &mut dyn Write, tone: Tone, label: &str, text: &str) -> io::Result<()> {
    writeln!(out, "<p class=\"banner {}\"><b>{} {label}</b> {}</p>", tone.name(), tone.mark(), Escaped(text))
}

/// Users' text as markup on one line. The styles show its line breaks and tabs.
fn html(text: &str) -> String {
    let line = |line: &str| Vec::from_iter(line.split('\t').map(|part| Escaped(part).to_string())).join("&#9;");
    Vec::from_iter(text.lines().map(line)).join("&#10;")
}

/// The first text, with the others behind a count.
fn first_of(texts: Vec<String>) -> String {
    match &texts[..] {
        [first, others @ ..] if !others.is_empty() => format!(
            "{}<details><summary>and {} more</summary>{}</details>",
            html(first),
            others.len(),
            html(&others.join("\n"))
        ),
        _ => html(&texts.concat()),
    }
}

fn failure_row(report: &Report, failure: &FailureGroup, is_full: bool) -> Vec<String> {
    let (run, result) = failure.first();
    let mut cause = html(&phrases::circumstances(report, run, result));
    // Those are of the last attempt, and a flaky test's cause is not.
    if let Some(failed) = result.earlier_attempts.iter().rfind(|it| it.status.is_failure() && !it.gpus.is_empty()) {
        let gpus = Vec::from_iter(failed.gpus.iter().map(u32::to_string)).join("+");
        cause += &format!("; an earlier attempt failed on GPU {gpus}");
    }
    let mut add_block = |title: &str, text: &str| cause += &format!("<p>{title}</p><pre>{}</pre>", html(text));
    if let Some(explanation) = Explanation::of(failure) {
        let text = if is_full { phrases::shortened(&explanation.text, MAX_CAUSE_CHARS) } else { explanation.brief() };
        add_block(if explanation.is_log { "The output ends:" } else { "" }, &text);
    }
    if is_full {
        let failed = run.failed_cases(result).count();
        let cases = run.failed_cases(result).take(MAX_CASES).map(|case| match &case.message {
            Some(message) => {
                phrases::shortened(&format!("{}: {}", case.name, failures::one_line(message)), MAX_CASE_CHARS)
            }
            None => phrases::shortened(&case.name, MAX_CASE_CHARS),
        });
        let rest = (failed > MAX_CASES).then(|| format!("and {} more", failed - MAX_CASES));
        if failed > 0 {
            add_block("Failed cases:", &Vec::from_iter(cases.chain(rest)).join("\n"));
        }
        if let Some(rerun) = run.rerun(result) {
            add_block("Run it again:", &rerun);
        }
    }
    // The first test's place is among its circumstances.
    let names = failure.members.iter().enumerate().map(|(position, (run, result))| match run.place() {
        place if position > 0 && report.runs.len() > 1 && !place.is_empty() => format!("{} ({place})", result.name),
        _ => result.name.clone(),
    });
    vec![first_of(names.collect()), phrases::status(result).to_owned(), cause]
}

fn finding_row(group: &[&Finding]) -> Vec<String> {
    let texts = group.iter().map(|finding| finding.text());
    vec![first_of(texts.collect()), format!("{:?}", group[0].severity), html(&group[0].code)]
}

/// One row to a line, of cells that are markup. A table with no row is left out.
fn table(out: &mut dyn Write, first: &str, others: &[&str], rows: impl Iterator<Item = Vec<String>>) -> io::Result<()> {
    let mut rows = rows.peekable();
    if rows.peek().is_none() {
        return Ok(());
    }
    write!(out, "<div class=\"panel\"><div class=\"scrolls\"><table>\n<thead><tr><th>{first}</th>")?;
    writeln!(out, "<th>{}</th></tr></thead>\n<tbody>", others.join("</th><th>"))?;
    for row in rows {
        write!(out, "<tr>")?;
        row.iter().try_for_each(|cell| write!(out, "<td>{cell}</td>"))?;
        writeln!(out, "</tr>")?;
    }
    writeln!(out, "</tbody></table></div></div>")
}
