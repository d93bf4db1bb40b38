//! Where verdicts go: to the reporter, with the test's coverage data, and into the history.

use std::collections::HashMap;
use std::path::Path;

use lib_common::records::{Case, TestResult, TestStatus};

use super::load::Load;
use super::reporter::Message;
use super::{Context, log};
use crate::baseline::whole_seconds;
use crate::coverage::CoverageDirs;
use crate::dashboard;
use crate::history::{History, Outcome};
use crate::known_failures::Sightings;
use crate::planned_test::{PlannedTest, Selection};
use crate::split::tally::{Check, Tally};

pub struct Results<'a> {
    context: &'a Context<'a>,
    pub coverage: Option<CoverageDirs>,
    /// Of each test's last attempt, by the test's number.
    cases: HashMap<usize, Vec<Case>>,
    /// Of the split tests, by their numbers.
    tallies: HashMap<usize, Tally>,
    load: Load,
    outcomes: Vec<(String, Outcome)>,
    sightings: Sightings,
}

impl<'a> Results<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        let Context { settings, plan, run_dir, supervisor, .. } = context;
        let coverage = settings
            .coverage
            .map(|scope| CoverageDirs::new(scope, &run_dir.path, supervisor.scratch(), plan.tree.dir(), &plan.tests));
        Self {
            context,
            coverage,
            cases: HashMap::new(),
            tallies: HashMap::new(),
            load: Load::default(),
            outcomes: Vec::new(),
            sightings: Sightings::default(),
        }
    }

    /// Those that the next attempt at a part has to run.
    pub fn due_cases(&mut self, test: &PlannedTest) -> Vec<String> {
        test.part.as_ref().map(|part| self.tallies.entry(test.listed.number).or_default().due(part)).unwrap_or_default()
    }

    pub fn add_attempt(&mut self, test: &PlannedTest, status: TestStatus, cases: Vec<Case>, check: Check) {
        match &test.part {
            Some(part) => self.tallies.entry(test.listed.number).or_default().add_attempt(part, status, cases, check),
            None => drop(self.cases.insert(test.listed.number, cases)),
        }
    }

    /// A part's verdict waits for those of the others.
    pub fn report(&mut self, test: &PlannedTest, mut result: TestResult) {
        for (attempt, number) in result.earlier_attempts.iter_mut().zip(1..) {
            let path = result.log.as_ref().map(|last| log::of_attempt(Path::new(last), number));
            attempt.log = path.filter(|path| path.exists()).map(|path| path.display().to_string());
        }
        let cases = self.cases.remove(&test.listed.number).unwrap_or_default();
        self.load.add(&result, &cases, test.part.is_some());
        let Some(part) = &test.part else { return self.report_whole(test, result, cases) };
        let Context { plan, run_dir, reporter, .. } = self.context;
        let (tally, shard) = (self.tallies.entry(test.listed.number).or_default(), plan.shard.as_ref());
        if let Some(whole) = tally.add_verdict(part, shard.map(|shard| shard.index), result, &run_dir.logs()) {
            self.report_whole(test, whole.result, whole.cases);
            if let Some(finding) = whole.finding {
                reporter.send(Message::Finding(finding));
            }
        }
    }

    fn report_whole(&mut self, test: &PlannedTest, mut result: TestResult, cases: Vec<Case>) {
        let failed = result.fails_run();
        let seconds = (result.attempts > 0 && result.status != TestStatus::NotRun).then(|| whole_seconds(&result));
        self.outcomes.push((result.name.clone(), Outcome { seconds, failed }));
        dashboard::complete(&mut result, &test.listed, self.context.plan.tree.dir());
        if let Selection::Run { reason: Some(why) } = &test.selection {
            result.chosen_because = Some(why.clone());
            result.reason =
                Some(result.reason.iter().fold(format!("chosen because {why}"), |end, it| format!("{it}; {end}")));
        }
        if result.status.is_failure() || result.flaky {
            result.rerun = Some(self.rerun(test));
        } else {
            result.log_tail = None;
        }
        if failed || test.selection != Selection::SharedFixture {
            let findings = self.context.plan.known_failures.review(&test.listed, &result, &cases, &mut self.sightings);
            self.context.reporter.send(Message::Result(result.into(), cases));
            for finding in findings {
                self.context.reporter.send(Message::Finding(finding));
            }
        }
        if let Some(data) = self.coverage.as_mut().and_then(|dirs| dirs.close_test(&test.listed)) {
            self.context.reporter.send(Message::Coverage(data));
        }
    }

    fn rerun(&self, test: &PlannedTest) -> String {
        let (Context { settings, plan, .. }, test) = (self.context, &test.listed);
        let Some(commands) = &plan.commands else {
            return settings.rerun.line(&plan.tree, &test.name, !test.depends.is_empty());
        };
        let added_by_config =
            |name: &str| plan.tests.iter().find(|it| it.listed.name == name).map(|it| &it.listed.after);
        settings.rerun.line_for_commands(&commands.needed_by(&test.name, added_by_config))
    }

    pub fn mean_seconds(&self) -> f64 {
        let times: Vec<f64> = self.outcomes.iter().filter_map(|(_, outcome)| outcome.seconds).collect();
        times.iter().sum::<f64>() / times.len().max(1) as f64
    }

    /// For when every process is gone.
    pub fn close(self) {
        let unseen = self.context.plan.known_failures.unseen(self.sightings);
        for finding in self.coverage.iter().flat_map(CoverageDirs::strays).chain(unseen) {
            self.context.reporter.send(Message::Finding(finding));
        }
        for data in self.coverage.into_iter().flat_map(CoverageDirs::close) {
            self.context.reporter.send(Message::Coverage(data));
        }
        if let Some(idle) = self.load.idle(self.context.gpus_at_hand, self.context.settings.slots_per_gpu) {
            self.context.reporter.send(Message::Idle(idle));
        }
        History::add(&self.context.plan.tree, self.outcomes);
    }
}
