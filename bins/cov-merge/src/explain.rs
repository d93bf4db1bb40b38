//! `--explain`: which inputs fed a file, or why it is absent.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::Ordering;

use lib_common::records::{ALL_SUITE, Tally};
use lib_common::text::{self, counted};
use lib_common::threads::lock;

use crate::finish::lines_only_in;
use crate::merged::Merged;
use crate::paths::{self, Bucket, Source};
use crate::session::Session;

pub fn note_feed(source: &Source, input: &Path, bucket: &Bucket, copies: impl Iterator<Item = (u32, u64)>) {
    let mut lines: BTreeMap<u32, u64> = BTreeMap::new();
    copies.for_each(|(line, count)| *lines.entry(line).or_default() |= count);
    let Tally { found, hit } = Tally::of_counts(lines.into_values());
    let suite = bucket.suite.as_deref().unwrap_or(ALL_SUITE);
    let never_ran =
        if input.extension().is_some_and(|extension| extension == "gcno") { ", as it has no counters" } else { "" };
    let input = paths::for_people(input);
    lock(&source.feeds).push(format!("{} ({suite}): {hit} of {}{never_ran}", input.display(), counted(found, "line")));
}

/// An input names the source, but was not counted for it.
pub fn note_mention(source: &Source, input: &Path) {
    lock(&source.feeds).push(paths::for_people(input).display().to_string());
}

pub fn explain(session: &Session, merged: &Merged, asked: &Path) -> String {
    let sources = session.sources.all();
    let mut meant: Vec<_> = sources.iter().filter(|source| source.answers_to(asked)).collect();
    if let Some(exact) = meant.iter().copied().find(|source| Path::new(&source.path) == paths::tidy(asked)) {
        meant = vec![exact];
    }
    if meant.is_empty() {
        let mut text = format!(
            "{}: absent, as no input names it\n  \
             It was not compiled with --coverage, holds no code that was compiled in, or its object is not among the inputs.\n",
            asked.display()
        );
        let namesake = sources
            .iter()
            .find(|source| source.location.file_name() == asked.file_name())
            .map(|source| source.path.as_str());
        let nearest = || text::nearest(&asked.to_string_lossy(), sources.iter().map(|source| source.path.as_str()));
        text.extend(namesake.or_else(nearest).map(|path| format!("  The nearest path in the inputs is {path}\n")));
        return text;
    }
    meant.into_iter().flat_map(|source| about(session, merged, source)).map(|line| line + "\n").collect()
}

fn about(session: &Session, merged: &Merged, source: &Source) -> Vec<String> {
    let records: Vec<_> = merged.files.iter().filter(|record| record.path == source.path).collect();
    let verdict = match &source.rejection {
        _ if !records.is_empty() => "counted".to_owned(),
        Some(rejection) => format!("absent, as {rejection}"),
        None if source.is_foreign => {
            format!("absent, as it lies outside the root {}; see --root and --map-path", session.root().display())
        }
        None => "absent, as none of its lines is left to count".to_owned(),
    };
    let mut lines = vec![format!("{}: {verdict}", source.path)];
    for record in &records {
        let (tally, alone) = (record.totals().lines, lines_only_in(record, records.iter().copied()));
        let alone = if alone.is_empty() { String::new() } else { format!("; it alone covers {alone}") };
        lines.push(format!("  suite {}: {} of {}{alone}", record.suite, tally.hit, counted(tally.found, "line")));
    }
    for (suite, rules) in session.settings.selection.suites.iter().filter(|_| source.rejection.is_none()) {
        lines.extend(
            rules.rejection(source.candidate(session.root())).map(|why| format!("  suite {suite}: absent, as {why}")),
        );
    }
    let mut list = |what: &str, ranges: &lib_common::ranges::Ranges| {
        lines.extend((!ranges.is_empty()).then(|| format!("  {what}: {ranges}")));
    };
    if let Some(annotations) = source.annotations.get() {
        list("lines excluded by a marker or pattern", &annotations.markers.lines);
    }
    if let Some(all) = records.iter().find(|record| record.suite == ALL_SUITE) {
        list("GPU code that was not instrumented", &all.unmeasured);
    }
    if source.annotations.get().is_some_and(|annotations| annotations.is_missing) {
        lines.push(format!("  its text is not at {}, so markers have no effect", source.location.display()));
    }
    match source.internal_functions.load(Ordering::Relaxed) {
        0 => {}
        count => lines.push(format!("  left out: {}", counted(count, "compiler-made function"))),
    }
    let mut feeds = lock(&source.feeds).clone();
    feeds.sort();
    feeds.dedup();
    let verb = if records.is_empty() { "named by" } else { "fed by" };
    lines.extend(feeds.iter().map(|feed| format!("  {verb} {feed}")));
    lines
}
