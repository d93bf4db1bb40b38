//! The data in the page itself, which the scripts know as `report`.

use std::collections::BTreeSet;

use anyhow::Result;
use lib_common::finding_groups::finding_groups;
use lib_common::records::{ALL_SUITE, Gate, PatchFile};
use serde::Serialize;
use serde_json::{Value, json};

use super::changed_sources::ChangedSources;
use super::chunks::Chunks;
use super::coverage::{self, FileEntry, pair, pairs, pairs_with_device};
use super::failures;
use super::locations::Locations;
use super::results::{self, TestEntry};
use crate::model::{Patch, Report, Suite};
use crate::phrases;
use crate::tone::{FAIR_PERCENT, GOOD_PERCENT, Tone};

/// The long lists are typed, which spares building a tree of values for them.
#[derive(Serialize)]
pub struct Summary<'a> {
    files: Vec<FileEntry<'a>>,
    tests: Vec<TestEntry<'a>>,
    #[serde(flatten)]
    rest: Value,
}

pub fn summary<'a>(report: &'a Report, chunks: &Chunks, data_folder: &str) -> Result<Summary<'a>> {
    let mapped_tests = Vec::from_iter(report.test_maps.test_names());
    let changed = ChangedSources::new(report);
    let files = coverage::files(report, &mapped_tests, &changed, chunks)?;
    let locations = Locations::new(report);
    let tests = results::tests(report, &locations, chunks)?;
    let tone = Tone::of_outcome(report.verdict.outcome);
    let gate = |gate: &Gate| json!({"verdict": gate.verdict, "text": gate.text()});
    let lost = report.changes().iter().filter(|change| change.path.is_some() && !change.lost.is_empty());
    let gone = report.changes().iter().filter(|change| change.path.is_some() && change.head.is_none());
    let rest = json!({
        "title": report.title,
        "commit": report.origin.commit,
        "verdict": {
            "tone": tone.name(),
            "label": format!("{} {}", tone.mark(), report.verdict.outcome.word()),
            "reasons": report.verdict.reasons.join(", "),
        },
        "caveats": phrases::caveats(report),
        "partial": report.is_partial(),
        "dataFolder": data_folder,
        "goodPercent": GOOD_PERCENT,
        "fairPercent": FAIR_PERCENT,
        "suites": suites(report),
        "functions": coverage::function_list(&files, chunks)?,
        "failures": failures::summary(report),
        "failingSources": locations.write_sources(&changed, chunks)?,
        "findings": finding_groups(&report.findings),
        "gates": Vec::from_iter(report.gates.iter().map(gate)),
        "patch": report.patch.as_ref().map(|it| patch(it, chunks)).transpose()?,
        "baseline": phrases::baseline(report),
        "compared": report.baseline.as_ref().is_some_and(|it| it.found) && !report.is_partial(),
        "lost": Vec::from_iter(lost.map(|it| json!({"suite": it.suite, "path": it.path, "lines": it.lost}))),
        "gone": Vec::from_iter(gone.map(|it| json!({"suite": it.suite, "path": it.path, "base": it.base.map(pairs)}))),
        "mappedTests": mapped_tests,
        "runs": results::runs(report),
        "nodes": report.machines,
        "families": families(report),
        "familyTable": results::family_table(report),
    });
    Ok(Summary { files, tests, rest })
}

/// The report's suites in their order, then those that have tests but no coverage.
fn suites(report: &Report) -> Vec<Value> {
    let measured = |suite: &Suite| {
        let mut entry = json!({
            "name": suite.name,
            "totals": pairs_with_device(suite.totals, suite.device_lines),
            "uniqueLines": suite.unique_lines,
            "lowerBound": suite.branches_lower_bound,
        });
        if let Some(change) = report.change(&suite.name, None) {
            entry["base"] = json!(change.base.map(pairs));
        }
        entry
    };
    let of_results = report.results().filter_map(|result| result.suite.as_deref());
    let of_listed = results::only_listed(report).iter().filter_map(|test| test.suite.as_deref());
    let mut others = Vec::from_iter(of_results.chain(of_listed).chain([ALL_SUITE]).collect::<BTreeSet<_>>());
    others.retain(|name| report.suite(name).is_none());
    others.sort_by_key(|name| *name != ALL_SUITE);
    report.suites.iter().map(measured).chain(others.iter().map(|name| json!({"name": name}))).collect()
}

fn patch(patch: &Patch, chunks: &Chunks) -> Result<Value> {
    let file = |file: &PatchFile| {
        Ok(json!({
            "path": file.path,
            "oldPath": file.old_path,
            "covered": file.covered,
            "missed": file.missed,
            "unmeasured": file.unmeasured,
            "device": file.device,
            "hostOnly": file.host_only,
            "chunk": chunks.write(&file.hunks)?,
        }))
    };
    let files = patch.files.iter().map(file).collect::<Result<Vec<_>>>()?;
    let (lines, unmeasured) = (pair(patch.total.lines), &patch.total.unmeasured_files);
    Ok(json!({"lines": lines, "text": phrases::patch(patch), "files": files, "unmeasuredFiles": unmeasured}))
}

/// Each family that has coverage, with the lines that no other reaches.
fn families(report: &Report) -> Vec<Value> {
    let entries = report.families.chunk_by(|a, b| a.family == b.family).map(|files| {
        let only = files.iter().filter(|file| !file.only.is_empty()).map(|file| (&file.path, &file.only));
        json!({
            "name": files[0].family,
            "lines": files.iter().map(|file| file.hit.len()).sum::<u64>(),
            "onlyLines": files.iter().map(|file| file.only.len()).sum::<u64>(),
            "only": Vec::from_iter(only),
        })
    });
    entries.collect()
}
