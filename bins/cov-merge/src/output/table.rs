//! The merged figures as a terminal shows them.

use lib_common::ranges::Ranges;
use lib_common::records::{ALL_SUITE, Coverage, Tally};
use lib_common::terminal::{Table, inert};
use lib_common::text::counted;

use crate::merge::Outcome;

fn cells(tally: Tally) -> [String; 2] {
    [if tally.found == 0 { String::new() } else { format!("{}/{}", tally.hit, tally.found) }, tally.percent_text()]
}

/// Runs of missed lines, joined across lines with no code.
fn missed(file: &Coverage) -> String {
    let runs = file.lines.chunk_by(|a, b| (a.1 == 0) == (b.1 == 0)).filter(|run| run[0].1 == 0);
    Ranges::from_spans(runs.map(|run| (run[0].0, run[run.len() - 1].0))).abridged()
}

pub fn render(outcome: &Outcome) -> String {
    let merged = &outcome.merged;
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
    let has_device = merged.totals.iter().any(|total| total.device_lines.is_some());
    let mut titles = vec!["Suite", ">Lines", ">", ">Branches", ">", ">Functions", ">"];
    titles.extend(has_device.then_some([">GPU lines", ">"]).into_iter().flatten());
    titles.extend(has_suites.then_some(">Unique lines"));
    let mut suites = Table::new(&titles);
    let (all, named): (Vec<_>, Vec<_>) = merged.totals.iter().partition(|total| total.suite == ALL_SUITE);
    for total in named.into_iter().chain(all) {
        let mut branches = cells(total.branches);
        if total.branches_lower_bound {
            branches[1].insert_str(0, ">=");
        }
        let device = has_device.then(|| cells(total.device_lines.unwrap_or_default()));
        let figures = [cells(total.lines), branches, cells(total.functions)].into_iter().chain(device).flatten();
        suites.row(
            [inert(&total.suite)].into_iter().chain(figures).chain(total.unique_lines.map(|lines| lines.to_string())),
        );
    }
    let notes: String = notes(outcome).iter().map(|note| format!("{}\n", inert(note))).collect();
    let gap = if notes.is_empty() { "" } else { "\n" };
    format!("{}\n{}{}{gap}{notes}", files.render(), kernels(merged.suite(ALL_SUITE)), suites.render())
}

fn kernels(files: &[Coverage]) -> String {
    let mut files = files.iter().filter(|file| !file.device.is_empty()).peekable();
    if files.peek().is_none() {
        return String::new();
    }
    let mut table = Table::new(&["File with GPU code", ">GPU lines", ">", "Missed", "Only the host ran"]);
    for file in files {
        let [lines, percent] = cells(file.device_lines());
        table.row([
            inert(&file.path),
            lines,
            percent,
            file.missed_device_lines().abridged(),
            file.host_only.abridged(),
        ]);
    }
    table.render() + "\n"
}

fn notes(outcome: &Outcome) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(what) = left_out(outcome) {
        notes.push(format!("Excluded: {what}. Use --explain PATH to see why."));
    }
    let unmeasured: u64 = outcome.merged.suite(ALL_SUITE).iter().map(|file| file.unmeasured.len()).sum();
    if unmeasured > 0 {
        let lines = counted(unmeasured, "line");
        notes.push(format!("Unmeasured: {lines} of GPU code that the compiler did not instrument."));
    }
    if outcome.merged.origin.partial {
        notes.push("Not every test ran, so these figures are lower bounds.".to_owned());
    }
    notes
}

/// What the inputs held and the figures do not.
pub fn left_out(outcome: &Outcome) -> Option<String> {
    let sources = outcome.sources.all();
    let absent = sources.iter().filter(|source| !outcome.merged.has_file(&source.path));
    let (foreign, own): (Vec<_>, Vec<_>) = absent.partition(|source| source.is_foreign);
    let mut parts = Vec::new();
    if let Some(example) = foreign.iter().min_by_key(|it| it.path.starts_with("/usr/") || it.path.contains("/include/"))
    {
        let (files, root) = (counted(foreign.len(), "file"), outcome.merged.settings.root.display());
        parts.push(format!("{files} outside the root {root} (such as {})", example.path));
    }
    let rejected = own.iter().filter(|source| source.any_rejection().is_some()).count();
    if rejected > 0 {
        parts.push(format!("{} by filters and excludes", counted(rejected, "file")));
    }
    let internal: u64 = outcome.details.values().map(|details| details.internal_functions).sum();
    if internal > 0 {
        parts.push(counted(internal, "compiler-generated function"));
    }
    (!parts.is_empty()).then(|| parts.join(", "))
}
