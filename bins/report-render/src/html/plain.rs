//! The verdict, totals and files as plain HTML, for grep and for viewers that run no script.

use std::io::{self, Write};

use lib_common::records::Totals;

use super::page::Escaped;
use crate::model::{Report, Suite};
use crate::phrases;
use crate::tone::Tone;

const TALLY_COLUMNS: [&str; 3] = ["Lines", "Branches", "Functions"];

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
        writeln!(out, "<p>Changed lines: {}</p>", phrases::patch(patch))?;
    }

    let troubled = report.results().filter(|result| result.status.is_failure() || result.flaky).map(|result| {
        vec![result.name.clone(), phrases::status(result).to_owned(), phrases::reason(result).unwrap_or_default()]
    });
    table(out, "Failed or flaky test", &["Status", "Reason"], troubled)?;
    let gates = report.gates.iter().map(|it| vec![it.text(), it.verdict.name().to_owned()]);
    table(out, "Gate", &["Verdict"], gates)?;
    let findings = report
        .findings
        .iter()
        .map(|finding| vec![finding.text(), format!("{:?}", finding.severity), finding.code.clone()]);
    table(out, "Finding", &["Severity", "Code"], findings)?;
    if let Some(suite) = suite {
        table(out, "Suite", &TALLY_COLUMNS, [totals_row(&suite.name, suite.totals)].into_iter())?;
        table(out, "File", &TALLY_COLUMNS, suite.files.iter().map(|file| totals_row(file.path(), file.totals)))?;
    }
    writeln!(out, "<p class=\"muted\">Sources, logs and the other views need JavaScript.</p>\n</main>")
}

fn banner(out: &mut dyn Write, tone: Tone, label: &str, text: &str) -> io::Result<()> {
    writeln!(out, "<p class=\"banner {}\"><b>{} {label}</b> {}</p>", tone.name(), tone.mark(), Escaped(text))
}

fn totals_row(name: &str, totals: Totals) -> Vec<String> {
    vec![
        name.to_owned(),
        phrases::tally(totals.lines),
        phrases::tally(totals.branches),
        phrases::tally(totals.functions),
    ]
}

/// One row to a line. A table with no row is left out.
fn table(out: &mut dyn Write, first: &str, others: &[&str], rows: impl Iterator<Item = Vec<String>>) -> io::Result<()> {
    let mut rows = rows.peekable();
    if rows.peek().is_none() {
        return Ok(());
    }
    write!(out, "<div class=\"panel\"><div class=\"scrolls\"><table>\n<thead><tr><th>{first}</th>")?;
    writeln!(out, "<th>{}</th></tr></thead>\n<tbody>", others.join("</th><th>"))?;
    for row in rows {
        write!(out, "<tr>")?;
        row.iter().try_for_each(|cell| write!(out, "<td>{}</td>", Escaped(cell)))?;
        writeln!(out, "</tr>")?;
    }
    writeln!(out, "</tbody></table></div></div>")
}
