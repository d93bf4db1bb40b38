//! JUnit XML, with Maven Surefire's elements for retries.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use lib_common::records::{TestResult, TestStatus};

use crate::model::Report;
use crate::xml::{self, Attribute, Text};
use crate::{clock, logs, phrases};

const LOG_LINES: usize = 500;
const LOG_BYTES: usize = 64 << 10;

/// The class of tests that are in no suite.
const NO_SUITE: &str = "other";

/// The element that says why a test is no pass.
fn element(status: TestStatus) -> Option<&'static str> {
    match status {
        TestStatus::Passed => None,
        TestStatus::Failed | TestStatus::Timeout | TestStatus::Crashed => Some("failure"),
        TestStatus::NotRun => Some("error"),
        TestStatus::Skipped | TestStatus::Disabled | TestStatus::Excluded => Some("skipped"),
    }
}

fn counts<'a>(results: impl Iterator<Item = &'a TestResult> + Clone) -> String {
    let count = |kind| results.clone().filter(|result| element(result.status) == Some(kind)).count();
    let seconds = results.clone().fold(0.0, |sum, result| sum + result.seconds);
    let (tests, failures, errors, skipped) =
        (results.clone().count(), count("failure"), count("error"), count("skipped"));
    format!(r#"tests="{tests}" failures="{failures}" errors="{errors}" skipped="{skipped}" time="{seconds:.3}""#)
}

pub fn write(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let verdict = phrases::verdict_as_run(report);
    let runs = report.runs.iter().chain(&verdict);
    let all = counts(runs.clone().flat_map(|run| &run.results));
    writeln!(out, "{}\n<testsuites name=\"{}\" {all}>", xml::DECLARATION, Attribute(&report.title))?;
    let by_family = report.family_table().is_some();
    let mut times_named = HashMap::new();
    for run in runs {
        let mut classes: BTreeMap<String, Vec<&TestResult>> = BTreeMap::new();
        for result in &run.results {
            let suite = result.suite.as_deref().unwrap_or(NO_SUITE);
            let family = run.run.family.as_ref().filter(|_| by_family);
            classes
                .entry(family.map_or_else(|| suite.to_owned(), |it| format!("{it}.{suite}")))
                .or_default()
                .push(result);
        }
        for (class, results) in classes {
            let started = run.run.started.map_or(report.timestamp, |seconds| seconds as i64);
            writeln!(
                out,
                r#"<testsuite name="{}" {} timestamp="{}" hostname="{}">"#,
                Attribute(&class),
                counts(results.iter().copied()),
                clock::formatted(started, "%Y-%m-%dT%H:%M:%S"),
                Attribute(if run.run.hostname.is_empty() { "localhost" } else { &run.run.hostname }),
            )?;
            for result in results {
                // Readers keep one test of a name, so a namesake's pass could hide a failure.
                let times = times_named.entry((class.clone(), &result.name)).and_modify(|it| *it += 1).or_insert(1);
                let name = if *times > 1 { format!("{} ({times})", result.name) } else { result.name.clone() };
                write_case(out, &class, &name, result)?;
            }
            writeln!(out, "</testsuite>")?;
        }
    }
    writeln!(out, "</testsuites>")
}

fn write_case(out: &mut dyn Write, class: &str, name: &str, result: &TestResult) -> io::Result<()> {
    let (name, class) = (Attribute(name), Attribute(class));
    write!(out, r#"<testcase name="{name}" classname="{class}" time="{:.3}">"#, result.seconds)?;
    let log = (result.flaky || result.status.is_failure()).then(|| logs::tail(result, LOG_LINES, LOG_BYTES));
    let log = log.flatten().map(|log| log.text).unwrap_or_default();
    let status = result.status.name();
    if let Some(element) = element(result.status) {
        let message = Attribute(result.reason.as_deref().unwrap_or(status));
        let kind = if element == "skipped" { String::new() } else { format!(r#" type="{status}""#) };
        write!(out, r#"<{element} message="{message}"{kind}>{}</{element}>"#, Text(&log))?;
    }
    let retry = if result.status == TestStatus::Passed { "flakyFailure" } else { "rerunFailure" };
    let retries = result.attempts.saturating_sub(1).min(1000).max(result.flaky.into()) as usize;
    for number in 0..retries.max(result.earlier_attempts.len()) {
        let status = result.earlier_attempts.get(number).map_or("failed", |attempt| attempt.status.name());
        write!(out, r#"<{retry} message="attempt {}: {status}" type="{status}"/>"#, number + 1)?;
    }
    if result.status == TestStatus::Passed && !log.is_empty() {
        write!(out, "<system-out>{}</system-out>", Text(&log))?;
    }
    writeln!(out, "</testcase>")
}
