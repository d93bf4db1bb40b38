//! Reads a test's output for its cases, and for the lines that explain a failure. It never changes ctest's verdict.
//!
//! A cause lists the first failed cases, the errors that `errors` recognizes, a line that matches
//! `FAIL_REGULAR_EXPRESSION`, and last the signal or the time limit. If the output has none of the first three, the
//! cause takes the first lines with a word such as `error`, and the last few lines.

mod catch2;
mod doctest;
mod errors;
mod excerpt;
mod framework;
mod googletest;
pub mod naming;
mod pytest;
pub mod pytest_plugin;
mod stack_case;

use std::collections::{HashSet, VecDeque};

use lib_common::ctest::Pattern;
use lib_common::records::{Case, CaseCounts, CaseStatus, GpuFault};
use lib_common::text::{self, counted};
use regex::regex;

use self::errors::{Errors, Kind};
pub use self::excerpt::Excerpt;
use self::excerpt::shortened;
use self::framework::Reading;
use self::stack_case::StackCase;

/// Longer lines are data, and only their start is read.
const MAX_LINE_BYTES: usize = 8192;
const CASES_IN_CAUSE: usize = 3;
const LAST_LINES: usize = 6;

#[derive(Default)]
pub struct OutputReader {
    googletest: googletest::Googletest,
    catch2: catch2::Catch2,
    doctest: doctest::Doctest,
    pytest: pytest::Pytest,
    errors: Errors,
    stack_case: StackCase,
    /// The test's `FAIL_REGULAR_EXPRESSION`, and the first line that matches.
    fail_patterns: Vec<Pattern>,
    matched: Option<String>,
    /// For output in no known form: its first complaints and its last lines, each with its number.
    complaints: Vec<(usize, String)>,
    last_lines: VecDeque<(usize, String)>,
    lines: usize,
}

/// The cases that a framework wrote to a file.
#[derive(Default)]
pub struct Recorded {
    pub pytest: Reading,
    /// Only those that passed.
    pub catch2: Vec<Case>,
}

/// What one attempt's output says.
#[derive(Default)]
pub struct Diagnosis {
    /// Their `test` is empty.
    pub cases: Vec<Case>,
    pub counts: Option<CaseCounts>,
    pub gpu_fault: Option<GpuFault>,
    /// The runtime's vaguest error, which may be the kernel's fault or the GPU's.
    pub has_launch_failure: bool,
    pub sanitizer_report: Option<Excerpt>,
    /// Why the cases that are named as failed may not be all that went wrong.
    pub beyond_cases: Option<&'static str>,
    /// A failure that googletest or Catch2 has printed, and that is no named case's.
    pub unnamed_failure: Option<&'static str>,
    /// What its framework exits with when cases fail. Catch2's status depends on its version and the assertions.
    pub status_for_failed_cases: Option<i32>,
    /// Why the test failed, if it did, and the place in the source.
    pub cause: String,
    pub place: Option<(String, u32)>,
}

impl OutputReader {
    pub fn new(fail_patterns: &[String]) -> Self {
        let fail_patterns = fail_patterns.iter().filter_map(|source| Pattern::new(source).ok()).collect();
        Self { fail_patterns, ..Self::default() }
    }

    pub fn expect_catch2_cases(&mut self, names: &[String]) {
        self.catch2.expect(names);
    }

    pub fn take(&mut self, line: &[u8]) {
        let text = text::from_bytes(&line[..line.len().min(MAX_LINE_BYTES)]);
        let text = if text.contains('\x1b') { console::strip_ansi_codes(&text) } else { text.as_ref().into() };
        let text = text.trim_end_matches(['\r', '\n']);
        self.googletest.take(text);
        self.catch2.take(text);
        self.doctest.take(text);
        self.pytest.take(text);
        self.errors.take(text);
        self.stack_case.take(text);
        if self.matched.is_none()
            && let Some(found) = self.fail_patterns.iter().find(|it| it.is_match(line))
        {
            self.matched =
                Some(format!("this line matches FAIL_REGULAR_EXPRESSION `{}`:\n{}", found.as_str(), shortened(text)));
        }
        // What earlier cases printed says nothing about a crash in this one.
        if text.starts_with(googletest::CASE_START) {
            self.complaints.clear();
            self.last_lines.clear();
            return;
        }
        if text.trim().is_empty() {
            return;
        }
        self.lines += 1;
        let complaint = regex!(r"(?i-u)\b(?:error|failed|failure|fatal|cannot|mismatch|(?-i:FAIL))\b");
        if self.complaints.len() < LAST_LINES && complaint.is_match(text) {
            self.complaints.push((self.lines, shortened(text)));
        }
        if self.last_lines.len() == LAST_LINES {
            self.last_lines.pop_front();
        }
        self.last_lines.push_back((self.lines, shortened(text)));
    }

    /// `ending` is the signal or the time limit that ended the test.
    pub fn finish(self, ending: Option<&str>, recorded: Recorded) -> Diagnosis {
        let (googletest, mut catch2) = (self.googletest.finish(), self.catch2.finish());
        let (doctest, mut pytest) = (self.doctest.finish(), self.pytest.finish());
        if !recorded.pytest.cases.is_empty() {
            // The plugin can tell whether a teardown is the case's own.
            let trouble = pytest.trouble.filter(|it| *it != pytest::TEARDOWN_FAILED).or(recorded.pytest.trouble);
            // The summary counts a case twice if its teardown fails, so it only shows that pytest has finished.
            pytest = Reading { totals: pytest.totals.map(|_| CaseCounts::default()), trouble, ..recorded.pytest };
        }
        let named: HashSet<String> = catch2.cases.iter().map(|case| case.name.clone()).collect();
        catch2.cases.extend(recorded.catch2.into_iter().filter(|case| !named.contains(&case.name)));
        // A program that printed its totals was not stopped in a case.
        if catch2.totals.is_none() && doctest.totals.is_none() && self.errors.found.contains_key(&Kind::Sanitizer) {
            catch2.cases.extend(self.stack_case.find());
        }
        let mut diagnosis = Diagnosis {
            gpu_fault: self.errors.gpu_fault(),
            has_launch_failure: self.errors.has_launch_failure,
            sanitizer_report: self.errors.sanitizer_report().cloned(),
            unnamed_failure: googletest.trouble.or(catch2.trouble),
            status_for_failed_cases: catch2.cases.is_empty().then_some(1),
            ..Diagnosis::default()
        };
        for reading in [googletest, catch2, doctest, pytest] {
            let is_unfinished = !reading.cases.is_empty() && reading.totals.is_none();
            let trouble = reading.trouble.or(is_unfinished.then_some("its program printed no summary"));
            diagnosis.beyond_cases = diagnosis.beyond_cases.or(trouble);
            if let Some(counts) = reading.counts() {
                let sum = diagnosis.counts.get_or_insert_default();
                sum.passed = sum.passed.saturating_add(counts.passed);
                sum.failed = sum.failed.saturating_add(counts.failed);
                sum.skipped = sum.skipped.saturating_add(counts.skipped);
            }
            diagnosis.cases.extend(reading.cases);
        }

        let named = diagnosis.cases.iter().filter(|case| case.status.is_failure()).count() as u64;
        diagnosis.beyond_cases = diagnosis.beyond_cases.or(match diagnosis.counts {
            _ if diagnosis.sanitizer_report.is_some() => Some("a sanitizer reported an error"),
            _ if named == 0 => Some("its output does not name a failed case"),
            Some(counts) if counts.failed > named => Some("more cases failed than its output names"),
            _ => None,
        });

        // A failed case has its own assertion or traceback.
        let is_explained = diagnosis.cases.iter().any(|case| case.status == CaseStatus::Failed);
        let is_repeat = |kind: &Kind| is_explained && matches!(kind, Kind::Assertion | Kind::Traceback);
        let errors: Vec<&Excerpt> =
            self.errors.found.iter().filter(|(kind, _)| !is_repeat(kind)).map(|it| it.1).collect();
        let mut crashed = diagnosis.cases.iter_mut().filter(|case| case.status == CaseStatus::Crashed);
        let has_last_words = crashed.next().is_some_and(|case| {
            // That signal was gpu-run's own, at the time limit.
            case.message.take_if(|message| message.contains("SIGINT - ")).is_some() || case.message.is_some()
        });
        let mut parts = failed_cases(&diagnosis.cases);
        let first_error = parts.len();
        parts.extend(errors.iter().map(|error| error.text()).chain(self.matched));
        let is_unexplained = parts.len() == first_error && !is_explained && !has_last_words;
        if is_unexplained {
            let mut lines = Vec::from_iter(self.complaints.into_iter().chain(self.last_lines));
            lines.sort();
            lines.dedup();
            parts.extend(lines.into_iter().map(|(_, line)| line));
        }
        parts.extend(ending.map(str::to_owned));

        let place_of_error = errors.iter().find_map(|error| error.place.clone());
        for case in diagnosis.cases.iter_mut().filter(|case| case.status == CaseStatus::Crashed) {
            let details = case.message.iter().chain(&parts[first_error..]).map(String::as_str);
            case.message = Some(details.collect::<Vec<_>>().join("\n")).filter(|message| !message.is_empty());
            if let Some((file, line)) = &place_of_error {
                (case.file, case.line) = (Some(file.clone()), Some(*line));
            }
        }
        let mut failures = diagnosis.cases.iter().filter(|case| case.status.is_failure());
        diagnosis.place = failures.find_map(|case| case.file.clone().zip(case.line)).or(place_of_error);
        diagnosis.cause = parts.join("\n");
        diagnosis
    }
}

/// The first few with their messages, and then those that were running at the end.
fn failed_cases(cases: &[Case]) -> Vec<String> {
    let mut parts = Vec::new();
    for (status, words) in [(CaseStatus::Failed, "failed"), (CaseStatus::Crashed, "did not finish")] {
        let mut chosen = cases.iter().filter(|case| case.status == status);
        for case in chosen.by_ref().take(CASES_IN_CAUSE) {
            let message = case.message.as_ref().map(|message| format!(":\n{message}")).unwrap_or_default();
            parts.push(format!("case {} {words}{message}", shortened(&case.name)));
        }
        let rest = chosen.count();
        if rest > 0 {
            parts.push(format!("and {} {words}", counted(rest, "more case")));
        }
    }
    parts
}
