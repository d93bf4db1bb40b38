//! The merged figures as a terminal shows them.

use std::sync::atomic::Ordering;

use lib_common::ranges::Ranges;
use lib_common::records::{ALL_SUITE, Coverage, Tally};
use lib_common::terminal::{Table, inert};
use lib_common::text::counted;

use crate::merged::Merged;
use crate::session::Session;

fn cells(tally: Tally) -> [String; 2] {
    [if tally.found == 0 { String::new() } else { format!("{}/{}", tally.hit, tally.found) }, tally.percent_text()]
}

/// Runs of missed lines, joined across lines with no code.
fn missed(file: &Coverage) -> String {
    let runs = file.lines.chunk_by(|a, b| (a.1 == 0) == (b.1 == 0)).filter(|run| run[0].1 == 0);
    Ranges::from_spans(runs.map(|run| (run[0].0, run[run.len() - 1].0))).abridged()
}

pub fn render(session: &Session, merged: &Merged) -> String {
    let mut files = Table::new(&["File", ">Lines", ">", ">Branches", ">Functions", "Missed"]);
    for file in merged.suite(ALL_SUITE) {
        let totals = file.totals();
        let [lines, percent] = cells(totals.lines);
        files.row([
            inert(&file.path),
            lines,
            percent,
            totals.branches.percent_text(),
            totals.functions.percent_text(),
            missed(file),
        ]);
    }

    let has_suites = merged.totals.len() > 1;
    let titles = ["Suite", ">Lines", ">", ">Branches", ">", ">Functions", ">", ">Lines it alone covers"];
    let mut suites = Table::new(&titles[..titles.len() - usize::from(!has_suites)]);
    let (all, named): (Vec<_>, Vec<_>) = merged.totals.iter().partition(|total| total.suite == ALL_SUITE);
    for total in named.into_iter().chain(all) {
        let mut branches = cells(total.branches);
        if total.branches_lower_bound {
            branches[1].insert_str(0, ">=");
        }
        let figures = [cells(total.lines), branches, cells(total.functions)].into_iter().flatten();
        suites.row(
            [inert(&total.suite)].into_iter().chain(figures).chain(total.unique_lines.map(|lines| lines.to_string())),
        );
    }
    let notes: String = notes(session, merged).iter().map(|note| format!("{}\n", inert(note))).collect();
    format!("{}\n{}{}{notes}", files.render(), suites.render(), if notes.is_empty() { "" } else { "\n" })
}

fn notes(session: &Session, merged: &Merged) -> Vec<String> {
    let mut notes = Vec::new();
    notes.extend(
        left_out(session, merged).map(|what| format!("Left out: {what}. --explain PATH says why a file is absent.")),
    );
    match merged.suite(ALL_SUITE).iter().map(|file| file.unmeasured.len()).sum::<u64>() {
        0 => {}
        lines => notes
            .push(format!("Unmeasured: {} of GPU code that the compiler did not instrument.", counted(lines, "line"))),
    }
    if merged.origin.partial {
        notes.push("Not every test ran, so these figures are lower bounds.".to_owned());
    }
    notes
}

/// What the inputs held and the figures do not.
pub fn left_out(session: &Session, merged: &Merged) -> Option<String> {
    let (sources, counted_files) = (session.sources.all(), merged.suite(ALL_SUITE));
    let absent =
        sources.iter().filter(|source| counted_files.binary_search_by(|file| file.path.cmp(&source.path)).is_err());
    let (foreign, own): (Vec<_>, Vec<_>) = absent.partition(|source| source.is_foreign);
    let rejected = own.iter().filter(|source| source.rejection.is_some()).count();
    let internal: u64 = sources.iter().map(|source| source.internal_functions.load(Ordering::Relaxed)).sum();
    let example =
        foreign.iter().min_by_key(|source| source.path.starts_with("/usr/") || source.path.contains("/include/"));
    let parts = [
        example.map(|example| {
            format!(
                "{} outside the root {} (such as {})",
                counted(foreign.len(), "file"),
                session.root().display(),
                example.path
            )
        }),
        (rejected > 0).then(|| format!("{} by filters and excludes", counted(rejected, "file"))),
        (internal > 0).then(|| counted(internal, "compiler-made function")),
    ];
    Some(parts.into_iter().flatten().collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty())
}
