//! doctest's console output. By default it names only the cases that fail.

use std::sync::LazyLock;

use lib_common::records::{Case, CaseStatus};
use regex::Regex;

use super::excerpt::{Excerpt, pattern};
use super::framework::{Framework, Reading, case};

static ASSERTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(.+?)[:(]([0-9]+)\)?: (?:FATAL )?ERROR: "));
static DURATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([0-9]+\.[0-9]+) s: "));
/// What it calls skipped includes all that a filter left out, so that is not counted.
static TOTALS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\[doctest\] test cases: +[0-9]+ \| +([0-9]+) passed \| +([0-9]+) failed"));

#[derive(Default)]
pub struct Doctest {
    reading: Reading,
    current: Option<(Case, Excerpt)>,
    /// How many more lines a heading may take to name its case, after its rule.
    heading_lines: usize,
    is_in_assertion: bool,
}

impl Doctest {
    fn end_case(&mut self) {
        if let Some((mut case, message)) = self.current.take() {
            if case.status.is_failure() {
                message.explain(&mut case);
            }
            self.reading.cases.push(case);
        }
    }
}

impl Framework for Doctest {
    fn take(&mut self, line: &str) {
        self.heading_lines = self.heading_lines.saturating_sub(1);
        if line.len() == 79 && line.bytes().all(|byte| byte == b'=') {
            (self.heading_lines, self.is_in_assertion) = (5, false);
        } else if self.heading_lines > 0
            && let Some(name) = line.strip_prefix("TEST CASE:  ").or(line.starts_with("  Scenario: ").then_some(line))
        {
            // Each subcase has a heading of its own.
            if self.current.as_ref().is_none_or(|(case, _)| case.name != name.trim()) {
                self.end_case();
                self.current = Some((case(name, CaseStatus::Passed), Excerpt::default()));
            }
        } else if let Some(found) = line.starts_with("[doctest]").then(|| TOTALS.captures(line)).flatten() {
            self.end_case();
            self.reading.add_total(CaseStatus::Passed, &found[1]);
            self.reading.add_total(CaseStatus::Failed, &found[2]);
        } else if let Some((case, message)) = &mut self.current {
            if let Some(found) = ASSERTION.captures(line) {
                case.status = if line.contains("test case CRASHED") { CaseStatus::Crashed } else { CaseStatus::Failed };
                message.push(line);
                message.point_to(&found[1], &found[2]);
                self.is_in_assertion = true;
            } else if line.ends_with("marking it as not failed") || line.ends_with("marking it as not failed!") {
                case.status = CaseStatus::Passed;
            } else if line.ends_with("arking it as failed!") || line.starts_with("Test case exceeded time limit") {
                case.status = CaseStatus::Failed;
                message.push(line);
            } else if let Some(found) = DURATION.captures(line) {
                case.seconds = found[1].parse().ok();
            } else if self.is_in_assertion && !line.is_empty() {
                message.push(line);
            } else {
                self.is_in_assertion = false;
            }
        }
    }

    fn finish(mut self: Box<Self>) -> Reading {
        self.end_case();
        self.reading
    }
}
