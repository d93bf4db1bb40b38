//! A test that this run has to give a verdict on.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use lib_common::config::GpuCount;
use lib_common::ctest::ListedTest;
use lib_common::records::{Attempt, TestResult, TestStatus};

use crate::output::plain_name;
use crate::plan::{Plan, indices_by_name};
use crate::select::Fate;
use crate::settings::Settings;

pub struct Job<'a> {
    pub test: &'a ListedTest,
    pub suite: Option<&'a str>,
    pub need: GpuCount,
    /// Why it was chosen.
    pub reason: Option<&'a str>,
    /// Another shard reports it, unless it fails here.
    pub is_borrowed: bool,
    /// The jobs that have to end first.
    pub after: Vec<usize>,
    /// Its log's name, which no other job has.
    stem: String,
    /// Its last attempt, while another is to follow.
    pub provisional: Option<TestResult>,
    /// The rounds in which it has had a result.
    pub turns: usize,
    pub verdict: Option<TestStatus>,
}

impl<'a> Job<'a> {
    pub fn all_of(plan: &'a Plan, settings: &Settings, ceiling: usize) -> Vec<Self> {
        let mut stems = HashSet::new();
        let mut jobs = Vec::new();
        for ((test, suite), fate) in plan.tests.iter().zip(&plan.suites).zip(&plan.choice.fates) {
            let reason = match fate {
                Fate::Run { reason } => reason.as_deref(),
                Fate::Borrowed => None,
                Fate::Excluded { .. } | Fate::Elsewhere => continue,
            };
            let mut stem = plain_name(&test.name, "");
            // Artifacts get unpacked on file systems that ignore case.
            if !stems.insert(stem.to_lowercase()) {
                stem = format!("{stem}@{}", test.number);
            }
            jobs.push(Self {
                test,
                suite: suite.as_deref(),
                need: if test.disabled { GpuCount::Exactly(0) } else { crate::needs::of_test(settings, test, ceiling) },
                reason,
                is_borrowed: matches!(fate, Fate::Borrowed),
                after: Vec::new(),
                stem,
                provisional: None,
                turns: 0,
                verdict: None,
            });
        }
        let by_name = indices_by_name(jobs.iter().map(|job| job.test));
        for job in &mut jobs {
            job.after =
                job.test.depends.iter().filter_map(|name| by_name.get(name.as_str())).flatten().copied().collect();
        }
        jobs
    }

    pub fn attempts(&self) -> usize {
        self.provisional.as_ref().map_or(0, |last| last.attempts as usize)
    }

    /// The last attempt's log has the plain name.
    pub fn log_path(&self, folder: &Path, earlier_attempt: Option<usize>) -> PathBuf {
        let suffix = earlier_attempt.map(|attempt| format!("@attempt-{attempt}")).unwrap_or_default();
        folder.join(format!("{}{suffix}.log", self.stem))
    }

    /// Adds the attempts so far to the result of a new one.
    pub fn follow(&mut self, mut result: TestResult) -> TestResult {
        let Some(last) = self.provisional.take() else { return result };
        if result.attempts == 0 {
            return last;
        }
        // On a GPU that its failure has broken, a test may well skip itself.
        if result.status == TestStatus::Skipped && last.status.is_failure() {
            result.status = TestStatus::Failed;
            result.reason = Some("it failed, and skipped itself on the retry".to_owned());
            result.log_tail.clone_from(&last.log_tail);
        }
        result.attempts += last.attempts;
        result.earlier_attempts = last.earlier_attempts;
        let TestResult { status, started, seconds, gpus, .. } = last;
        result.earlier_attempts.push(Attempt { status, started, seconds, gpus });
        if result.status == TestStatus::Passed && (last.flaky || status.is_failure()) {
            result.flaky = true;
            result.log_tail = last.log_tail;
        }
        result
    }
}

/// The result of a test that has not been started.
pub fn unstarted(test: &ListedTest, suite: Option<&str>, status: TestStatus, reason: Option<String>) -> TestResult {
    TestResult {
        name: test.name.clone(),
        suite: suite.map(str::to_owned),
        status,
        reason,
        labels: test.labels.clone(),
        command: test.command.clone().unwrap_or_default(),
        directory: Some(test.working_directory.display().to_string()),
        ..TestResult::default()
    }
}
