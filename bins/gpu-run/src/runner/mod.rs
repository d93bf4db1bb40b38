//! Runs the planned tests of one build directory.
//!
//! ctest does the scheduling, and each start of ctest is a round. Nearly every run has one round. A
//! retry, a GPU that needs checking or a reader that has fallen far behind defers tests to the next.

mod attempt;
mod audit;
mod case_files;
mod confinement;
mod ctest;
mod environment;
mod explanation;
mod gpus;
mod health;
mod load;
mod log;
mod placement;
mod reporter;
mod results;
mod round;
mod transcript;
mod watchdog;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::os::fd::AsFd;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;
use lib_common::config::GpuCount;
use lib_common::records::{Gpu, Run};
use lib_common::text::counted;
use lib_common::{Stage, codes};
use nix::libc::SIGTERM;

use self::attempt::Attempt;
use self::gpus::RunGpus;
use self::reporter::{Message, Reporter};
use self::results::Results;
use self::round::Round;
use crate::devices::{Pool, indices};
use crate::diagnosis::naming::Library;
use crate::lifecycle::{Lifecycle, RetryPolicy};
use crate::overlay::Commands;
use crate::plan::Plan;
use crate::planned_test::PlannedTest;
use crate::process::{Signals, Supervised, Supervisor, await_input};
use crate::run_dir::RunDir;
use crate::settings::{OutputOptions, Settings};
use crate::split::{self, Lister};
use crate::time_limits::TestLimits;
use crate::{dashboard, host, lease, needs};

const CATCH_UP_INTERVAL: Duration = Duration::from_millis(20);

/// What stays the same throughout a run.
struct Context<'a> {
    settings: &'a Settings,
    pool: &'a Pool,
    plan: &'a Plan,
    run_dir: &'a RunDir,
    supervisor: &'a Supervisor,
    reporter: Reporter,
    limits: TestLimits,
    /// ctest hands out GPUs, or at least holds back the tests that need one.
    assigns_gpus: bool,
    /// The process group with which the one wrapped test shares the terminal.
    terminal: Option<i32>,
    /// The test framework in each program, once it has been looked for.
    libraries: RefCell<HashMap<String, Option<Library>>>,
    is_out_of_time: Cell<bool>,
    /// How many GPUs the run could keep busy if it had the tests for them.
    gpus_at_hand: usize,
}

impl Context<'_> {
    fn has_terminal(&self, test: &PlannedTest) -> bool {
        self.terminal.is_some() && test.is_requested
    }

    /// Whether `--time-limit` has been reached, and the run stopped. It is for callers that have work left.
    fn heed_time_limit(&self, lifecycle: &mut Lifecycle<Attempt>) -> bool {
        let Some(limit) = self.settings.time_limit.filter(|limit| limit.time_left().is_zero()) else { return false };
        if !self.is_out_of_time.replace(true) {
            let reason = limit.reason();
            let message = format!("{reason}, with {} left", counted(lifecycle.unfinished().count(), "test"));
            self.reporter.send(Message::Finding(codes::TIME_LIMIT.finding(message)));
            lifecycle.stop(reason);
        }
        true
    }
}

struct Runner<'a> {
    context: &'a Context<'a>,
    lifecycle: Lifecycle<'a, Attempt>,
    gpus: RunGpus<'a>,
    results: Results<'a>,
    signals: &'a mut Signals,
    /// A fixture's server has to outlive its round, so all are swept at the end.
    keepers: Vec<Supervised>,
}

pub fn run(stage: &Stage, settings: &Settings, pool: &Pool, mut plan: Plan, signals: &mut Signals) -> Result<()> {
    let requested = plan.tests.iter().filter(|test| test.is_requested).count();
    let terminal = settings.wrapper.as_ref().map(|wrapper| wrapper.terminal_for(requested)).transpose()?.flatten();
    let run_dir = &RunDir::create(&plan.tree, settings.output_dir.as_deref())?;
    let demand = needs::of_run(settings, plan.tests.iter(), pool);
    let Some(leases) = lease::acquire(stage, &settings.leases, &demand, signals)? else { return Ok(()) };
    let supervisor = &Supervisor::new(settings.grace)?;
    let lister = Lister { settings, pool, tree: &plan.tree, leases: &leases, supervisor, signals };
    if !split::deal_cases(stage, lister, &mut plan.tests) {
        return Ok(());
    }
    let plan = &plan;
    announce(stage, settings, plan, run_dir, leases.first().map(|lease| &lease.gpu).or(pool.gpus.first()));
    if leases.len() < demand.most {
        let indices = indices(leases.iter().map(|lease| &lease.gpu));
        stage.note(format!("using GPU {indices}; other jobs hold the rest (see gpu-run --status)"));
    }

    thread::scope(|scope| {
        let output = match terminal {
            Some(_) => OutputOptions { shows_bar: false, progress_interval: Duration::ZERO, ..settings.output },
            None => settings.output,
        };
        let reporter = Reporter::spawn(scope, stage, plan, output, run_dir.logs());
        for result in &plan.excluded {
            reporter.send(Message::Result(result.clone().into(), Vec::new()));
        }
        let context = &Context {
            settings,
            pool,
            plan,
            run_dir,
            supervisor,
            reporter,
            limits: test_limits(settings, plan),
            assigns_gpus: !settings.is_serial
                && (!pool.gpus.is_empty() || plan.tests.iter().any(|test| test.gpus != GpuCount::Exactly(0))),
            terminal,
            libraries: RefCell::default(),
            is_out_of_time: Cell::new(false),
            gpus_at_hand: if leases.len() < demand.most { leases.len() } else { pool.limit }
                .min(settings.jobs.unwrap_or(usize::MAX)),
        };
        let repeats_fixtures = settings.retry_policy.ctest_repeats && plan.repeats_fixtures;
        let mut runner = Runner {
            context,
            lifecycle: Lifecycle::new(&plan.tests, RetryPolicy { repeats_fixtures, ..settings.retry_policy }),
            gpus: RunGpus::new(context, leases),
            results: Results::new(context),
            signals,
            keepers: Vec::new(),
        };
        let outcome = runner.run_rounds();
        runner.close();
        outcome
    })
}

fn test_limits(settings: &Settings, plan: &Plan) -> TestLimits {
    let options = &settings.ctest;
    if options.may_change_timeout || options.repeats_timeouts {
        return TestLimits::default();
    }
    let tests: Vec<_> = plan.tests.iter().filter(|test| test.part_number() == 1).map(|test| &test.listed).collect();
    TestLimits::new(&tests, options.timeout.filter(|seconds| *seconds > 0.0).or(plan.tree.default_timeout()))
}

fn announce(stage: &Stage, settings: &Settings, plan: &Plan, run_dir: &RunDir, first_gpu: Option<&Gpu>) {
    stage.emit(&Run {
        id: run_dir.path.file_name().map(|name| format!("{}-{}", host::name(), name.display())),
        git_ref: plan.tree.source_dir().and_then(lib_common::diff::head_ref),
        hostname: host::name(),
        build_dir: plan.tree.dir().display().to_string(),
        source_dir: plan.tree.source_dir().map(|dir| dir.display().to_string()),
        commit: plan.tree.source_dir().and_then(lib_common::diff::head_commit),
        edits_digest: plan.shard.as_ref().and(plan.tree.source_dir()).and_then(lib_common::diff::edits_digest),
        started: Some(host::now()),
        family: first_gpu.and_then(|gpu| gpu.families.first().cloned()),
        coverage: settings.coverage.and_then(|scope| scope.to_possible_value()).map(|it| it.get_name().to_owned()),
        shard: plan.shard.clone(),
        wrapper: settings.wrapper.as_ref().map(|wrapper| wrapper.text.clone()),
        filtered_out: Some(plan.filtered_out).filter(|count| *count > 0),
        partial: plan.saving.is_some_and(|saving| saving.is_partial),
        seconds_saved: plan.saving.map(|saving| saving.seconds),
        base_seconds: plan.saving.map(|saving| saving.of_seconds),
        system: Some(dashboard::system(&plan.tree)),
        subprojects: dashboard::subprojects(&plan.tree),
    });
}

impl Runner<'_> {
    fn run_rounds(&mut self) -> Result<()> {
        let Context { plan, reporter, .. } = self.context;
        let mut round = 0;
        while self.may_continue() && self.has_work() && !self.context.heed_time_limit(&mut self.lifecycle) {
            round += 1;
            self.run_round(round, self.lifecycle.next_round(), (round == 1).then_some(Commands::BeforeTests))?;
            while reporter.backlog() > 0 && self.has_work() && self.signals.interruption().is_none() {
                await_input(&[self.signals.as_fd()], Some(CATCH_UP_INTERVAL));
                self.gpus.renew_leases();
            }
            if self.may_continue() {
                health::check_suspects(self.context, &mut self.gpus, self.signals, &mut self.keepers)?;
                self.gpus.grow(&self.lifecycle, &self.results)?;
            }
            let needs_gpu = self.lifecycle.unfinished().any(|(test, _)| test.gpus != GpuCount::Exactly(0));
            if needs_gpu && self.gpus.has_lost_all() {
                let message = "every GPU of this run is unhealthy; reset or replace them";
                reporter.send(Message::Finding(codes::NO_HEALTHY_GPU.finding(message)));
                self.lifecycle.stop("no healthy GPU was left".to_owned());
            }
        }
        let has_commands = round > 0 && self.signals.interruption().is_none() && !plan.custom.after_tests.is_empty();
        if has_commands && !self.context.heed_time_limit(&mut self.lifecycle) {
            self.run_round(round + 1, Vec::new(), Some(Commands::AfterTests))?;
        }
        Ok(())
    }

    fn may_continue(&mut self) -> bool {
        !self.lifecycle.is_stopped() && self.signals.interruption().is_none()
    }

    fn has_work(&self) -> bool {
        self.lifecycle.unfinished().next().is_some()
    }

    fn run_round(&mut self, number: usize, tests: Vec<usize>, commands: Option<Commands>) -> Result<()> {
        let Self { context, lifecycle, gpus, results, signals, keepers } = self;
        let ctest = ctest::start(context, gpus, number, tests, commands)?;
        let mut round = Round { context, lifecycle, gpus, results, ctest, commands, account: Default::default() };
        let outcome = round.serve(signals);
        round.ctest.process.kill_child();
        // A keeper with nothing left to keep would only use up a descriptor.
        keepers.retain_mut(|keeper| !keeper.is_empty());
        keepers.push(round.ctest.process);
        outcome
    }

    /// Ends every process, and reports the tests that are left.
    fn close(mut self) {
        for keeper in &mut self.keepers {
            keeper.stop(SIGTERM);
        }
        for finding in self.keepers.into_iter().filter_map(|keeper| keeper.sweep(self.signals)) {
            self.context.reporter.send(Message::Finding(finding));
        }
        for (test, result) in self.lifecycle.finish(self.signals.interruption().is_some()) {
            self.results.report(&self.context.plan.tests[test], result);
        }
        self.results.close();
    }
}
