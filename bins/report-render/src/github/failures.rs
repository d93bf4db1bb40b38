//! The annotations of failed and flaky tests: one for each failed case, or else for each cause.

use std::collections::HashMap;

use lib_common::causes::not_blank;
use lib_common::records::{Case, TestResult};
use lib_common::text::counted;
use lib_common::workflow::{data, property};

use super::paths;
use crate::explanation::{Explanation, Limits, Size, excerpt, is_in_cause};
use crate::model::{FailureGroup, Report, TestRun};
use crate::phrases::{self, shortened};

pub const MAX_TITLE_CHARS: usize = 200;
const MAX_FACTS_CHARS: usize = 600;
const MAX_NAMES: usize = 5;
/// A command that was cut must not be pasted, so a longer one is left out.
const MAX_COMMAND_BYTES: usize = 1000;

/// With the command, within the 4,096 characters that the runner keeps.
const MAX_MESSAGE_CHARS: usize = 3000;

const TEXT: Size = Size { lines: 20, bytes: 1200 };
const LIMITS: Limits = Limits {
    cause: TEXT,
    log: Size { lines: 15, bytes: 1200 },
    cases: 0,
    message: Size::NONE,
    processes: Size { lines: 15, bytes: 800 },
};

/// One annotation, before it is written: there may be a million, and GitHub shows ten.
pub struct Mark<'a> {
    group: &'a FailureGroup<'a>,
    /// Its place among its group's. The first carries the cause.
    rank: usize,
    test: (&'a TestRun, &'a TestResult),
    case: Option<&'a Case>,
    /// How many more cases failed at the same line with the same message.
    repeats: usize,
}

/// Every cause gets one before any gets a second.
pub fn marks<'a>(groups: &'a [FailureGroup<'a>]) -> Vec<Mark<'a>> {
    let mut marks: Vec<Mark> = Vec::new();
    for group in groups {
        let (start, mut positions) = (marks.len(), HashMap::new());
        for (run, result, case) in group.failed_cases() {
            let is_explained = case.file.is_some() && case.message.is_some();
            let key = (&case.file, case.line, &case.message, (!is_explained).then_some(&case.name));
            let (position, rank) = (*positions.entry(key).or_insert(marks.len()), marks.len() - start);
            match marks.get_mut(position) {
                Some(mark) => mark.repeats += 1,
                None => marks.push(Mark { group, rank, test: (run, result), case: Some(case), repeats: 0 }),
            }
        }
        if marks.len() == start {
            marks.push(Mark { group, rank: 0, test: group.first(), case: None, repeats: 0 });
        }
    }
    marks.sort_by_key(|mark| mark.rank);
    marks
}

impl Mark<'_> {
    pub fn command(&self, report: &Report) -> String {
        let (_, result) = self.test;
        let title = match self.case {
            Some(case) => format!("{}: {} {}", result.name, case.name, case.status.name()),
            None => format!("{} {}", result.name, phrases::status(result)),
        };
        let title = shortened(&title, MAX_TITLE_CHARS);
        let level = if result.status.is_failure() { "error" } else { "warning" };
        let place = self.place(report).unwrap_or_default();
        format!("::{level} {place}title={}::{}\n", property(&title), data(&self.message(report, title.clone())))
    }

    fn place(&self, report: &Report) -> Option<String> {
        let (run, result) = self.test;
        let of_case = self.case.and_then(|case| Some((case.file.as_ref()?, case.line)));
        // Another case's assertion is not where this one failed.
        let is_its_cause = self.case.is_none() || run.failed_cases(result).nth(1).is_none();
        let of_cause = result.cause_file.as_ref().filter(|_| is_its_cause).map(|file| (file, result.cause_line));
        let found = |(file, line): (&String, _)| Some((paths::in_repository(report, run, result, file)?, line));
        let (file, line) = of_case.into_iter().chain(of_cause).find_map(found)?;
        Some(format!("file={},{}", property(&file), line.map(|line| format!("line={line},")).unwrap_or_default()))
    }

    fn message(&self, report: &Report, title: String) -> String {
        let (run, result) = self.test;
        let mut lines = vec![title, shortened(&phrases::circumstances(report, run, result), MAX_FACTS_CHARS)];
        if self.rank == 0 && self.group.members.len() > 1 {
            lines.push(shortened(&phrases::same_cause(report, self.group, MAX_NAMES), MAX_FACTS_CHARS));
        }
        if self.repeats > 0 {
            lines.push(format!("{} failed in the same way", counted(self.repeats, "more case")));
        }
        let message = self.case.and_then(|case| excerpt(not_blank(&case.message)?, TEXT));
        if self.rank == 0 || message.is_none() {
            let why = Explanation::of_test(run, result, &LIMITS);
            lines.extend(message.filter(|message| !is_in_cause(message, why.cause.as_deref().unwrap_or(""))));
            lines.extend([why.cause, why.log.map(|log| log.text), why.processes].into_iter().flatten());
        } else {
            lines.extend(message);
        }
        lines.retain(|line| !line.is_empty());
        let rerun = run.rerun(result).filter(|command| command.len() <= MAX_COMMAND_BYTES);
        let rerun = rerun.map(|command| format!("\nRun it again: {command}")).unwrap_or_default();
        shortened(&lines.join("\n"), MAX_MESSAGE_CHARS) + &rerun
    }
}
