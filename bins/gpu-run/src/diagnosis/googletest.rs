//! googletest's console output.

use std::sync::LazyLock;

use lib_common::records::CaseStatus;
use regex::Regex;

use super::excerpt::{Excerpt, pattern};
use super::framework::{Framework, Reading, case};

pub const CASE_START: &str = "[ RUN      ] ";
/// More would be text that only looks like googletest's. Several are open when MPI ranks share the output.
const MAX_RUNNING: usize = 256;

/// A case's own output may lack its last line break, so the tag need not start the line.
static TAGGED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\[( RUN      |       OK |  FAILED  |  SKIPPED |  PASSED  |==========)\] (.*)"));
static ENDING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([^ ,]+)(?:, where .*?)?(?: \(([0-9]+) ms\))?$"));
static TOTAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([0-9]+) tests?(?:\.$|, listed below| from .* ran\.)"));
static ASSERTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:(.+):([0-9]+)|unknown file): (?:Failure|Skipped)$"));

#[derive(Default)]
pub struct Googletest {
    reading: Reading,
    running: Vec<String>,
    /// From the first assertion of the case that is running.
    message: Excerpt,
}

impl Googletest {
    fn end_case(&mut self, text: &str, status: CaseStatus) {
        let Some(found) = ENDING.captures(text) else { return };
        let (name, milliseconds) = (&found[1], found.get(2).and_then(|it| it.as_str().parse::<f64>().ok()));
        match self.running.iter().rposition(|running| running == name) {
            Some(position) => drop(self.running.remove(position)),
            // `--gtest_brief` prints no RUN lines, and the list at the end has no times.
            None if milliseconds.is_some() => {}
            None => return,
        }
        let mut case = case(name, status);
        case.seconds = milliseconds.map(|it| it / 1000.0);
        let message = std::mem::take(&mut self.message);
        if status != CaseStatus::Passed {
            message.explain(&mut case);
        }
        self.reading.cases.push(case);
    }
}

impl Framework for Googletest {
    fn take(&mut self, line: &str) {
        let Some(found) = line.contains("] ").then(|| TAGGED.captures(line)).flatten() else {
            if let Some(assertion) = line.ends_with(['e', 'd']).then(|| ASSERTION.captures(line)).flatten() {
                self.message.push(line);
                if let Some((file, number)) = assertion.get(1).zip(assertion.get(2)) {
                    self.message.point_to(file.as_str(), number.as_str());
                }
            } else if !self.message.is_empty() {
                self.message.push(line);
            }
            return;
        };
        let (tag, text) = (found[1].trim(), found[2].trim_end());
        match (tag, TOTAL.captures(text)) {
            ("RUN", _) if self.running.len() < MAX_RUNNING => {
                self.running.push(text.to_owned());
                self.message = Excerpt::default();
            }
            ("PASSED", Some(total)) => self.reading.add_total(CaseStatus::Passed, &total[1]),
            ("SKIPPED", Some(total)) => self.reading.add_total(CaseStatus::Skipped, &total[1]),
            ("==========", Some(_)) => drop(self.reading.totals.get_or_insert_default()),
            ("OK", None) => self.end_case(text, CaseStatus::Passed),
            ("FAILED", None) => self.end_case(text, CaseStatus::Failed),
            ("SKIPPED", None) => self.end_case(text, CaseStatus::Skipped),
            _ => {}
        }
    }

    fn finish(mut self: Box<Self>) -> Reading {
        for name in &self.running {
            let mut case = case(name, CaseStatus::Crashed);
            self.message.explain(&mut case);
            self.reading.cases.push(case);
        }
        self.reading
    }
}
