//! The comparison, as tables for a terminal.

use std::cmp::Reverse;

use lib_common::ranges::Ranges;
use lib_common::records::{ALL_SUITE, CoverageChange, Gate, GateVerdict, PatchState, Tally, Totals};
use lib_common::terminal::{Table, inert};
use lib_common::text::counted;

use super::baseline::Base;
use super::gates::{limit_text, value_text};
use super::patch::{Patch, tally};
use super::short;
use crate::merged::Merged;

const FILES_SHOWN: usize = 20;
const SPANS_SHOWN: usize = 10;

pub fn patch(patch: &Patch) -> String {
    let lines = patch.total.lines;
    let mut text = match patch.total.state {
        PatchState::Measured => {
            let changed = counted(lines.found, "changed line");
            format!("\nPatch coverage: {} ({} of {changed} ran)\n", lines.percent_text(), lines.hit)
        }
        PatchState::EmptyDiff => "\nPatch coverage: the diff is empty\n".to_owned(),
        PatchState::NoExecutableLines => "\nPatch coverage: the diff changes no executable line\n".to_owned(),
        PatchState::NoPathMatched => "\nPatch coverage: no file in the diff matches a measured file\n".to_owned(),
    };
    let mut missing: Vec<_> = patch.files.iter().filter(|file| !file.missed.is_empty()).collect();
    missing.sort_by_key(|file| Reverse(file.missed.len()));
    let rows = missing.iter().map(|file| vec![inert(&file.path), tally(file).percent_text(), spans(&file.missed)]);
    text += &file_table(&["Changed file", ">Patch", "Lines that did not run"], rows.collect());
    if let [first, ..] = &patch.total.unmeasured_files[..] {
        let files = counted(patch.total.unmeasured_files.len(), "changed source file");
        text += &format!("No coverage for {files}, such as {}\n", inert(first));
    }
    text
}

pub fn changes(base: &Base, head: &Merged, changes: &[CoverageChange]) -> String {
    let at = |merged: &Merged| merged.origin.commit.as_deref().map(|commit| format!(" at {}", inert(short(commit))));
    let [then, now] = [&base.merged, head].map(|merged| at(merged).unwrap_or_default());
    let title = format!("\nThis run{now} against {}{then}", inert(&base.name));
    if head.origin.partial {
        return format!("{title}: not compared, because tests were skipped\n");
    }
    let figures = |name: &str, change: &CoverageChange| {
        let [base, head] = [change.base, change.head].map(|side| side.map(|Totals { lines, .. }| lines));
        let text = |side: Option<Tally>| side.unwrap_or_default().percent_text();
        vec![inert(name), text(base), text(head), points(change).map_or("-".to_owned(), |it| format!("{it:+.2}"))]
    };
    let mut suites = Table::new(&["Suite", ">Base", ">Now", ">Change"]);
    for change in changes.iter().filter(|change| change.path.is_none()) {
        suites.row(figures(&change.suite, change));
    }
    let mut files: Vec<_> = changes.iter().filter(|it| it.suite == ALL_SUITE && it.path.is_some()).collect();
    let fall = |change: &CoverageChange| points(change).unwrap_or(0.0);
    files.sort_by(|a, b| b.lost.len().cmp(&a.lost.len()).then(fall(a).total_cmp(&fall(b))));
    let row = |change: &&CoverageChange| {
        [figures(change.path.as_deref().unwrap_or_default(), change), vec![spans(&change.lost)]].concat()
    };
    let titles = ["File", ">Base", ">Now", ">Change", "Lost outside the diff"];
    format!("{title}\n{}{}", suites.render(), file_table(&titles, files.iter().map(row).collect()))
}

pub fn gates(gates: &[Gate]) -> String {
    let mut table = Table::new(&["Gate", "Suite", ">Value", ">Limit", "Verdict"]);
    for gate in gates {
        let verdict = match gate.verdict {
            GateVerdict::Passed => "passed",
            GateVerdict::Failed => "FAILED",
            GateVerdict::Skipped => "not judged",
        };
        table.row([gate.metric.clone(), inert(&gate.suite), value_text(gate), limit_text(gate), verdict.to_owned()]);
    }
    if gates.is_empty() { String::new() } else { format!("\n{}", table.render()) }
}

fn points(change: &CoverageChange) -> Option<f64> {
    Some(change.head?.lines.percent()? - change.base?.lines.percent()?)
}

fn file_table(titles: &[&str], rows: Vec<Vec<String>>) -> String {
    let mut table = Table::new(titles);
    rows.iter().take(FILES_SHOWN).for_each(|row| table.row(row));
    match rows.len() {
        0 => String::new(),
        1..=FILES_SHOWN => format!("\n{}", table.render()),
        all => format!("\n{}and {}\n", table.render(), counted(all - FILES_SHOWN, "more file")),
    }
}

fn spans(lines: &Ranges) -> String {
    let shown = Ranges::from_spans(lines.spans().iter().copied().take(SPANS_SHOWN));
    if shown == *lines { shown.to_string() } else { format!("{shown},...") }
}
