//! Puts what an attempt's output says into its result, and warns of what a pass hides.

use std::env;

use lib_common::codes;
use lib_common::ctest::ListedTest;
use lib_common::records::{CaseStatus, Finding, GpuFault, TestResult, TestStatus};
use nix::sys::signal::Signal;
use regex::regex;

use crate::devices::joined;
use crate::diagnosis::{Diagnosis, OutputReader, Recorded};

/// How ctest's reason starts when a `FAIL_REGULAR_EXPRESSION` has matched. The cause has the line instead.
const MATCHED: &str = "Error regular expression found";

/// The diagnosis's `beyond_cases` then also accounts for how the test ended. It is `None` if the test ran all its
/// cases, and those that are named as failed are all that went wrong.
pub fn explain(
    result: &mut TestResult,
    test: &ListedTest,
    output: OutputReader,
    recorded: Recorded,
) -> (Diagnosis, Vec<Finding>) {
    let mut diagnosis = output.finish(ending(result, test).as_deref(), recorded);
    for case in &mut diagnosis.cases {
        case.test.clone_from(&result.name);
    }
    (result.cases, result.gpu_fault) = (diagnosis.counts, diagnosis.gpu_fault);
    let has_other_status =
        result.exit_code.zip(diagnosis.status_for_failed_cases).is_some_and(|(its, usual)| its != usual);
    diagnosis.beyond_cases = match result.status {
        TestStatus::Failed if result.reason.is_some() => Some("ctest failed it because of its output"),
        TestStatus::Failed if stops_at_a_failure(test, result) => Some("it stops at the first failed case"),
        TestStatus::Failed if has_other_status && diagnosis.beyond_cases.is_none() => {
            Some("its exit status is not the one that its framework uses for failed cases")
        }
        TestStatus::Failed => diagnosis.beyond_cases,
        _ => Some("it did not run to its end"),
    };
    let (name, mut findings) = (&result.name, Vec::new());
    if result.status.is_failure() {
        result.cause = Some(diagnosis.cause.clone()).filter(|cause| !cause.is_empty());
        (result.cause_file, result.cause_line) = diagnosis.place.clone().unzip();
    } else if let Some(report) = &diagnosis.sanitizer_report {
        let message = format!("`{name}` did not fail, but its output contains a sanitizer report:\n{}", report.text());
        findings.push(codes::SANITIZER_REPORT.finding(message));
    }
    if result.status == TestStatus::Passed && result.cases.is_some_and(|counts| counts.total() == 0) {
        findings
            .push(codes::NO_CASES.finding(format!("`{name}` passed without running any test case; check its filter")));
    }
    if result.status == TestStatus::Passed
        && !test.may_pass_despite_its_status()
        && let Some(case) = diagnosis.cases.iter().find(|case| case.status.is_failure())
    {
        let words = if case.status == CaseStatus::Crashed { "did not finish" } else { "failed" };
        findings.push(codes::HIDDEN_FAILURE.finding(format!("`{name}` passed, but its case `{}` {words}", case.name)));
    }
    if let Some(fault) = result.gpu_fault {
        let (code, words) = match fault {
            GpuFault::Hang => (codes::GPU_HANG, "GPU hang"),
            GpuFault::MemoryFault => (codes::GPU_MEMORY_FAULT, "GPU memory fault"),
            GpuFault::EccError => (codes::GPU_ECC_ERROR, "GPU ECC error"),
        };
        let place = if result.gpus.is_empty() { String::new() } else { format!(" on GPU {}", joined(&result.gpus)) };
        findings.push(code.finding(format!("`{name}` hit a {words}{place}")));
        if result.status.is_failure() {
            result.reason = Some(result.reason.iter().fold(words.to_owned(), |it, reason| format!("{it}; {reason}")));
        }
    }
    (diagnosis, findings)
}

/// googletest, Catch2 and doctest print their usual summary even then.
fn stops_at_a_failure(test: &ListedTest, result: &TestResult) -> bool {
    let option =
        regex!(r"^-[ax][0-9]*$|(?:^| )--(?:gtest_fail_fast(?:$| |=[^0f])|abortx?\b|(?:dt-)?(?:abort-after|aa)=)");
    let is_on = |name: &str| {
        let value = result.environment.get(name).cloned().unwrap_or_else(|| env::var(name).ok());
        value.is_some_and(|value| value != "0")
    };
    test.command.iter().flatten().any(|word| option.is_match(word))
        || ["GTEST_FAIL_FAST", "TESTBRIDGE_TEST_RUNNER_FAIL_FAST"].into_iter().any(is_on)
}

/// What ended or failed the test, unless that was a plain exit code.
fn ending(result: &TestResult, test: &ListedTest) -> Option<String> {
    let signal = result.exit_code.and_then(|code| Signal::try_from(code - 128).ok());
    let reason = result.reason.clone().filter(|reason| !reason.starts_with(MATCHED));
    match (result.status, signal) {
        (TestStatus::Crashed, Some(signal)) => Some(format!("it was killed by {signal}")),
        (TestStatus::Crashed, None) => Some(format!("it was killed by a signal: {}", reason.unwrap_or_default())),
        (TestStatus::Failed, _) if result.reason.is_none() && test.property("WILL_FAIL") == Some(&true.into()) => {
            Some("it succeeded, but has WILL_FAIL".to_owned())
        }
        (TestStatus::Failed, Some(signal)) if reason.is_none() => {
            Some(format!("its exit status is how a shell reports {signal}"))
        }
        _ => reason,
    }
}
