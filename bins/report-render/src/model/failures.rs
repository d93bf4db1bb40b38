//! What the reports say of failed tests: their causes, their cases, and how to run them again.

use lib_common::causes::signature;
use lib_common::ctest;
use lib_common::lists::grouped;
use lib_common::process::quoted;
use lib_common::records::{Case, TestResult, TestStatus};

use super::{Report, TestRun};

/// The tests that failed for one cause. There is at least one.
pub struct FailureGroup<'a> {
    pub members: Vec<(&'a TestRun, &'a TestResult)>,
}

impl<'a> FailureGroup<'a> {
    /// The test whose cause is shown.
    pub fn first(&self) -> (&'a TestRun, &'a TestResult) {
        self.members[0]
    }

    /// Those of all its tests.
    pub fn failed_cases(&self) -> impl Iterator<Item = (&'a TestRun, &'a TestResult, &'a Case)> {
        self.members.iter().flat_map(|&(run, result)| run.failed_cases(result).map(move |case| (run, result, case)))
    }
}

impl Report {
    /// In the order of their first tests. Those that never started come last, since another failure usually caused that.
    pub fn failure_groups(&self) -> Vec<FailureGroup<'_>> {
        let mut groups = self.groups(TestResult::fails_run);
        groups.sort_by_key(|group| group.first().1.status == TestStatus::NotRun);
        groups
    }

    /// The tests that passed on a retry, by the cause of their failures.
    pub fn flaky_groups(&self) -> Vec<FailureGroup<'_>> {
        self.groups(|result| result.flaky && result.is_unexpectedly_flaky())
    }

    /// The tests that a known failure covers, those that did fail first.
    pub fn known_failures(&self) -> Vec<(&TestRun, &TestResult)> {
        let mut known =
            Vec::from_iter(self.results_with_runs().filter(|(_, it)| it.expected.is_some() && !it.fails_run()));
        known.sort_by_key(|(_, result)| !result.is_known_failure());
        known
    }

    fn groups(&self, is_wanted: fn(&TestResult) -> bool) -> Vec<FailureGroup<'_>> {
        let wanted = self.results_with_runs().filter(|(_, result)| is_wanted(result));
        let groups = grouped(wanted, |(_, result)| Some((result.status, signature(result)?)));
        groups.into_iter().map(|members| FailureGroup { members }).collect()
    }
}

impl TestRun {
    pub fn cases_of(&self, result: &TestResult) -> &[Case] {
        self.cases.get(&result.name).map_or(&[], Vec::as_slice)
    }

    /// Where a test fails the run, its known failures are not why.
    pub fn failed_cases(&self, result: &TestResult) -> impl Iterator<Item = &Case> + use<'_> {
        let fails_run = result.fails_run();
        self.cases_of(result)
            .iter()
            .filter(move |case| case.status.is_failure() && !(fails_run && case.expected.is_some()))
    }

    /// A shell command that runs the test again. Streams of the first release have none, so it is made for them.
    pub fn rerun(&self, result: &TestResult) -> Option<String> {
        let made = || quoted(["gpu-run", &self.run.build_dir, "-R", &ctest::exact_pattern(&result.name)]);
        result.rerun.clone().or_else(|| (!self.run.build_dir.is_empty()).then(made))
    }
}
