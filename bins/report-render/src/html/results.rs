//! The tests and runs for the summary, and the tests' logs as chunks.

use anyhow::Result;
use lib_common::process::quoted;
use lib_common::records::{Attempt, Test, TestResult};
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};

use super::chunks::Chunks;
use crate::model::{FamilyTable, Report, TestRun};
use crate::{logs, phrases};

const MAX_FAILED_LOG_BYTES: usize = 256 << 10;
const MAX_OTHER_LOG_BYTES: usize = 16 << 10;
/// Artifact uploads are slow with many small files.
const TESTS_PER_CHUNK: usize = 50;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TestEntry<'a> {
    name: &'a str,
    suite: Option<&'a str>,
    status: &'static str,
    /// Its place in `runs`.
    run: Option<usize>,
    attempts: u32,
    seconds: f64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    flaky: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    started: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    /// Only where somebody may want to run it again, since commands are long.
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    gpus: &'a [u32],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    labels: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    earlier_attempts: &'a [Attempt],
    /// A chunk, and the log's place in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    log: Option<(String, usize)>,
}

/// The tests that were listed, if the stream holds no run of them.
pub fn only_listed(report: &Report) -> &[Test] {
    if report.runs.is_empty() { &report.listed } else { &[] }
}

pub fn tests<'a>(report: &'a Report, chunks: &Chunks) -> Result<Vec<TestEntry<'a>>> {
    let runs = report.runs.iter().enumerate();
    let results: Vec<_> = runs.flat_map(|(run, it)| it.results.iter().map(move |result| (run, result))).collect();
    let batches = results.par_chunks(TESTS_PER_CHUNK).map(|it| batch(it, chunks)).collect::<Result<Vec<_>>>()?;
    let listed = only_listed(report).iter().map(|test| TestEntry {
        name: &test.name,
        suite: test.suite.as_deref(),
        status: if test.disabled { "disabled" } else { "listed" },
        labels: &test.labels,
        ..TestEntry::default()
    });
    Ok(batches.into_iter().flatten().chain(listed).collect())
}

fn batch<'a>(results: &[(usize, &'a TestResult)], chunks: &Chunks) -> Result<Vec<TestEntry<'a>>> {
    let logs: Vec<_> = results.iter().map(|(_, result)| log(result)).collect();
    let chunk = logs.iter().any(Option::is_some).then(|| chunks.write(&logs)).transpose()?;
    let entries = results.iter().enumerate().map(|(place, &(run, result))| TestEntry {
        name: &result.name,
        suite: result.suite.as_deref(),
        status: result.status.name(),
        run: Some(run),
        attempts: result.attempts,
        seconds: result.seconds,
        flaky: result.flaky,
        started: result.started,
        reason: phrases::reason(result),
        command: (result.status.is_failure() || result.flaky).then(|| quoted(&result.command)),
        gpus: &result.gpus,
        labels: &result.labels,
        earlier_attempts: &result.earlier_attempts,
        log: logs[place].as_ref().and(chunk.clone()).map(|chunk| (chunk, place)),
    });
    Ok(entries.collect())
}

fn log(result: &TestResult) -> Option<Value> {
    let limit = if result.status.is_failure() || result.flaky { MAX_FAILED_LOG_BYTES } else { MAX_OTHER_LOG_BYTES };
    logs::tail(result, usize::MAX, limit).map(|tail| json!({"text": tail.text, "cut": tail.is_cut}))
}

pub fn runs(report: &Report) -> Vec<Value> {
    let entry = |TestRun { run, .. }: &TestRun| {
        json!({
            "hostname": run.hostname,
            "family": run.family,
            "shard": run.shard.as_ref().map(|shard| format!("{}/{}", shard.index, shard.count)),
            "started": run.started,
            "partial": run.partial,
        })
    };
    report.runs.iter().map(entry).collect()
}

pub fn family_table(report: &Report) -> Option<Value> {
    let table = report.family_table()?;
    let rows = table.rows.iter().map(|(name, cells)| {
        let statuses = Vec::from_iter(cells.iter().map(|cell| cell.map(phrases::status)));
        json!({"name": name, "statuses": statuses, "differs": FamilyTable::differs(cells)})
    });
    Some(json!({"families": table.families, "rows": Vec::from_iter(rows)}))
}
