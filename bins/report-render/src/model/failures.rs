//! What the reports say of failed tests: their causes, their cases, and how to run them again.

use std::collections::HashMap;

use lib_common::ctest;
use lib_common::process::quoted;
use lib_common::records::{Case, TestResult};

use super::{Report, TestRun};

/// The tests that failed for one cause. There is at least one.
pub struct FailureGroup<'a> {
    pub members: Vec<(&'a TestRun, &'a TestResult)>,
}

impl Report {
    /// In the order of their first tests.
    pub fn failure_groups(&self) -> Vec<FailureGroup<'_>> {
        let (mut groups, mut positions) = (Vec::new(), HashMap::new());
        for (run, result) in self.results_with_runs().filter(|(_, result)| result.status.is_failure()) {
            // With nothing but a status to go by, two failures may have nothing in common.
            let explanation = result.cause.as_ref().or(result.log_tail.as_ref());
            let is_explained = explanation.is_some() || result.attempts == 0 && result.reason.is_some();
            let key = (result.status, explanation.or(result.reason.as_ref()), (!is_explained).then_some(&result.name));
            let position = *positions.entry(key).or_insert(groups.len());
            if position == groups.len() {
                groups.push(FailureGroup { members: Vec::new() });
            }
            groups[position].members.push((run, result));
        }
        groups
    }
}

impl TestRun {
    pub fn cases_of(&self, result: &TestResult) -> &[Case] {
        self.cases.get(&result.name).map_or(&[], Vec::as_slice)
    }

    pub fn failed_cases(&self, result: &TestResult) -> impl Iterator<Item = &Case> {
        self.cases_of(result).iter().filter(|case| case.status.is_failure())
    }

    /// A shell command that runs the test again. Streams of the first release have none, so it is made for them.
    pub fn rerun(&self, result: &TestResult) -> Option<String> {
        let made = || quoted(["gpu-run", &self.run.build_dir, "-R", &ctest::exact_pattern(&result.name)]);
        result.rerun.clone().or_else(|| (!self.run.build_dir.is_empty()).then(made))
    }
}
