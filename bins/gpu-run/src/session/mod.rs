//! Runs the planned tests of one build tree.
//!
//! ctest schedules, in rounds. Nearly every run is one round. A retry, a GPU that needs checking or
//! a reader that has fallen far behind puts tests off, and they get a new start of ctest.

mod attempt;
mod health;
mod holding;
mod invocation;
mod job;
mod log;
mod reporter;
mod round;
mod transcript;

use std::collections::HashMap;
use std::os::fd::AsFd;
use std::sync::atomic::AtomicUsize;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use lib_common::config::GpuCount;
use lib_common::records::{Finding, Run, TestResult, TestStatus};
use lib_common::text::counted;
use lib_common::{Stage, Status};
use nix::libc::SIGTERM;

use self::holding::Holding;
use self::invocation::Invocation;
use self::job::Job;
use self::reporter::{News, Outbox};
use crate::counters::Counters;
use crate::ctest_args::CtestArgs;
use crate::devices::{Pool, joined};
use crate::history::{History, Outcome};
use crate::lease::{Demand, Lease};
use crate::output::RunFolder;
use crate::plan::Plan;
use crate::process::{Signals, Supervised, Supervisor, await_input};
use crate::select::Fate;
use crate::settings::Settings;
use crate::{host, needs, overlay};

const CATCH_UP_INTERVAL: Duration = Duration::from_millis(20);

struct Session<'a> {
    stage: &'a Stage,
    settings: &'a Settings,
    pool: &'a Pool,
    /// The most GPUs that this run could have had.
    ceiling: usize,
    plan: &'a Plan,
    lease: Lease,
    folder: &'a RunFolder,
    supervisor: &'a Supervisor,
    signals: &'a mut Signals,
    invocation: Invocation,
    outbox: Outbox<'a>,
    jobs: Vec<Job<'a>>,
    /// One for each leased GPU.
    holdings: Vec<Holding>,
    /// When it last looked for more.
    last_look: Option<Instant>,
    counters: Option<Counters>,
    /// A fixture's server has to outlive its round, so all are swept at the end.
    keepers: Vec<Supervised>,
    /// Why no more tests are started.
    halt: Option<String>,
    outcomes: Vec<(String, Outcome)>,
}

pub fn run(
    stage: &Stage,
    settings: &Settings,
    flags: &CtestArgs,
    pool: &Pool,
    plan: &Plan,
    signals: &mut Signals,
) -> Result<()> {
    let ceiling = needs::ceiling(settings, pool.gpus.len());
    let jobs = Job::all_of(plan, settings, ceiling);
    let excluded = exclusions(plan);
    if !plan.choice.may_be_empty && jobs.iter().all(|job| job.test.disabled) {
        ensure!(
            !plan.tests.is_empty(),
            "{} has no tests; was it configured with testing on?",
            plan.tree.dir().display()
        );
        let message = format!(
            "no test is selected: of {}, {} disabled, {} excluded, and the rest filtered out",
            counted(plan.tests.len(), "test"),
            jobs.len(),
            excluded.len()
        );
        stage.fail(Status::BAD_INPUT, Finding::error("nothing-selected", message));
        if jobs.is_empty() && excluded.is_empty() {
            return Ok(());
        }
    }
    let invocation = Invocation::new(flags, plan)?;
    let folder = RunFolder::create(&plan.tree, settings.output_dir.as_deref(), settings.coverage.is_some())?;
    let demand = match jobs.iter().all(|job| job.test.disabled) {
        true => Demand { least: 0, most: 0 },
        false => needs::of_run(settings, jobs.iter().map(|job| job.need), ceiling),
    };
    let Some(lease) = Lease::acquire(stage, settings, &pool.gpus, demand, signals)? else { return Ok(()) };
    let supervisor = Supervisor::new(settings.grace)?;
    announce(stage, settings, plan, pool, &lease, demand.most);

    let backlog = AtomicUsize::new(0);
    let (outbox, reporter) = reporter::pair(&backlog);
    let expected = excluded.len() + jobs.iter().filter(|job| !job.is_borrowed).count();
    let logs = folder.logs();
    thread::scope(|scope| {
        scope.spawn(|| reporter.run(stage, expected, &logs));
        excluded.into_iter().for_each(|result| outbox.send(News::Result(result.into())));
        let mut session = Session {
            stage,
            settings,
            pool,
            ceiling,
            plan,
            holdings: vec![Holding::default(); lease.gpus.len()],
            last_look: None,
            lease,
            folder: &folder,
            supervisor: &supervisor,
            signals,
            invocation,
            outbox,
            jobs,
            counters: settings.coverage.map(|grain| Counters::new(grain, folder.path(), plan.tree.dir())),
            keepers: Vec::new(),
            halt: None,
            outcomes: Vec::new(),
        };
        let outcome = session.run_rounds();
        session.close();
        outcome
    })
}

fn exclusions(plan: &Plan) -> Vec<TestResult> {
    let tests = plan.tests.iter().zip(&plan.suites).zip(&plan.choice.fates);
    let results = tests.filter_map(|((test, suite), fate)| match fate {
        Fate::Excluded { reason } => {
            Some(job::unstarted(test, suite.as_deref(), TestStatus::Excluded, Some(reason.clone())))
        }
        _ => None,
    });
    results.collect()
}

fn announce(stage: &Stage, settings: &Settings, plan: &Plan, pool: &Pool, lease: &Lease, wanted: usize) {
    let first_gpu = lease.gpus.first().map(|leased| &leased.gpu).or(pool.gpus.first());
    stage.emit(&Run {
        hostname: host::name(),
        build_dir: plan.tree.dir().display().to_string(),
        source_dir: plan.tree.source_dir().map(|dir| dir.display().to_string()),
        started: Some(host::now()),
        family: first_gpu.and_then(|gpu| gpu.families.first().cloned()),
        coverage: settings.coverage.map(|grain| grain.name().to_owned()),
        shard: plan.choice.shard.clone(),
        partial: plan.choice.partial,
        seconds_saved: plan.choice.seconds_saved,
        base_seconds: None,
    });
    if lease.gpus.len() < wanted {
        let indices = joined(lease.gpus.iter().filter_map(|leased| leased.gpu.index));
        stage.note(format!("using GPU {indices}; other jobs have the rest, as --status shows"));
    }
}

impl Session<'_> {
    fn run_rounds(&mut self) -> Result<()> {
        let mut round = 0;
        while self.halt.is_none() && self.signals.interruption().is_none() && self.has_work() {
            round += 1;
            round::run(self, round)?;
            while self.outbox.backlog() > 0 && self.has_work() && self.signals.interruption().is_none() {
                await_input(&[self.signals.as_fd()], Some(CATCH_UP_INTERVAL));
            }
            if self.halt.is_none() && self.signals.interruption().is_none() {
                self.check_suspects()?;
                self.last_look = None;
                self.grow(&HashMap::new())?;
            }
            if self.has_work() && !self.holdings.is_empty() && self.usable_gpus().is_empty() && !self.needs_no_gpu() {
                let message = "every GPU of this run is unhealthy; reset or replace them";
                self.stage.raise(Status::BAD_INPUT);
                self.outbox.send(News::Finding(Finding::error("no-healthy-gpu", message)));
                self.halt = Some("no healthy GPU was left".to_owned());
            }
        }
        if round > 0 && self.signals.interruption().is_none() && overlay::has_closing_commands(&self.plan.tree) {
            round::run_closing_commands(self, round + 1)?;
        }
        Ok(())
    }

    fn has_work(&self) -> bool {
        self.jobs.iter().any(|job| job.verdict.is_none())
    }

    fn needs_no_gpu(&self) -> bool {
        self.jobs.iter().all(|job| job.verdict.is_some() || job.need == GpuCount::Exactly(0))
    }

    /// Gives a job its verdict.
    fn conclude(&mut self, index: usize, mut result: TestResult) {
        let job = &mut self.jobs[index];
        job.verdict = Some(result.status);
        let has_failed = result.status.is_failure();
        let seconds = (result.attempts > 0 && result.status != TestStatus::NotRun).then_some(result.seconds);
        self.outcomes.push((result.name.clone(), Outcome { seconds, failed: has_failed }));
        if has_failed && self.settings.stop_on_failure {
            self.halt.get_or_insert_with(|| format!("the run stopped when `{}` failed", result.name));
        }
        if let Some(why) = job.reason {
            result.reason =
                Some(result.reason.iter().fold(format!("chosen because {why}"), |end, it| format!("{it}; {end}")));
        }
        if !has_failed {
            result.log_tail = result.log_tail.filter(|_| result.flaky);
        }
        let counters = self.counters.as_mut().and_then(|counters| counters.close_test(job.test));
        if has_failed || !job.is_borrowed {
            self.outbox.send(News::Result(result.into()));
        }
        counters.into_iter().for_each(|data| self.outbox.send(News::Counters(data)));
    }

    /// Ends every process, and accounts for the tests that never got their turn.
    fn close(mut self) {
        self.keepers.iter_mut().for_each(|keeper| keeper.stop(SIGTERM));
        for keeper in std::mem::take(&mut self.keepers) {
            keeper.sweep(self.signals).into_iter().for_each(|finding| self.outbox.send(News::Finding(finding)));
        }
        let interruption = self.signals.interruption().map(|_| "the run was interrupted".to_owned());
        let cause = interruption.or(self.halt.clone()).unwrap_or_else(|| "the run ended with an error".to_owned());
        for index in 0..self.jobs.len() {
            let job = &mut self.jobs[index];
            if job.verdict.is_none() {
                let unstarted = match job.test.disabled {
                    true => job::unstarted(job.test, job.suite, TestStatus::Disabled, None),
                    false => job::unstarted(job.test, job.suite, TestStatus::NotRun, Some(cause.clone())),
                };
                let result = job.follow(unstarted);
                self.conclude(index, result);
            }
        }
        self.counters.into_iter().flat_map(Counters::close).for_each(|data| self.outbox.send(News::Counters(data)));
        History::add(&self.plan.tree, self.outcomes.into_iter());
    }
}
