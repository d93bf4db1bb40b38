//! `--explain`: which inputs a file's coverage came from, or why it is not counted.

use std::path::Path;

use lib_common::files::normalize;
use lib_common::records::ALL_SUITE;
use lib_common::text::{self, counted};

use crate::merge::{Outcome, lines_only_in};
use crate::sources::Source;

pub fn explain(outcome: &Outcome, asked: &Path) -> String {
    let sources = outcome.sources.all();
    let mut meant: Vec<_> = sources.iter().filter(|source| source.answers_to(asked)).collect();
    if let Some(exact) = meant.iter().copied().find(|source| Path::new(&source.path) == normalize(asked)) {
        meant = vec![exact];
    }
    if meant.is_empty() {
        let mut text = format!(
            "{}: not counted, because no input mentions it\n  It was not compiled with coverage, has no executable \
             code, or its object is not among the inputs.\n",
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
    meant.into_iter().flat_map(|source| about(outcome, source)).map(|line| line + "\n").collect()
}

fn about(outcome: &Outcome, source: &Source) -> Vec<String> {
    let Outcome { merged, details, .. } = outcome;
    let settings = &merged.settings;
    let records: Vec<_> = merged.files.iter().filter(|record| record.path == source.path).collect();
    let verdict = match source.any_rejection() {
        _ if !records.is_empty() => "counted".to_owned(),
        Some(rejection) => format!("not counted, because {rejection}"),
        None if source.is_foreign => {
            format!("not counted, because it is outside the root {}; set --root or --map-path", settings.root.display())
        }
        None => "not counted, because it has no executable lines left".to_owned(),
    };
    let mut lines = vec![format!("{}: {verdict}", source.path)];
    for record in &records {
        let (tally, alone) = (record.totals().lines, lines_only_in(record, records.iter().copied()));
        let alone = if alone.is_empty() { String::new() } else { format!("; only this suite covers {alone}") };
        let on_gpu = match record.device_lines() {
            device if device.found > 0 => format!(" ({} of {})", device.hit, counted(device.found, "GPU line")),
            _ => String::new(),
        };
        let found = counted(tally.found, "line");
        lines.push(format!("  suite {}: {} of {found}{on_gpu}{alone}", record.suite, tally.hit));
    }
    if source.rejection.is_none() {
        for (suite, rules) in &settings.selection.suites {
            let rejection = rules.rejection(source.candidate(&settings.root));
            lines.extend(rejection.map(|why| format!("  suite {suite}: not counted, because {why}")));
        }
    }
    if let Some(annotations) = source.annotations_if_read().filter(|it| !it.markers.lines.is_empty()) {
        lines.push(format!("  lines excluded by a marker or pattern: {}", annotations.markers.lines));
    }
    if let Some(all) = records.iter().find(|record| record.suite == ALL_SUITE) {
        let kinds = [
            ("GPU lines", &all.device),
            ("GPU lines that only the host ran", &all.host_only),
            ("GPU code that was not instrumented", &all.unmeasured),
        ];
        lines.extend(kinds.iter().filter(|(_, it)| !it.is_empty()).map(|(kind, it)| format!("  {kind}: {it}")));
    }
    if source.is_missing() {
        lines
            .push(format!("  the source is not at {}, so exclusion markers have no effect", source.location.display()));
    }
    if let Some(details) = details.get(&source.id) {
        if details.internal_functions > 0 {
            lines.push(format!("  excluded: {}", counted(details.internal_functions, "compiler-generated function")));
        }
        let verb = if records.is_empty() { "mentioned by" } else { "counts from" };
        lines.extend(details.inputs.iter().map(|input| format!("  {verb} {input}")));
    }
    lines
}
