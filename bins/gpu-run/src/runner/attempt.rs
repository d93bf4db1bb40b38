//! One start of one test, from the launcher's request to ctest's verdict.

use std::time::Instant;
use std::{env, fs};

use anyhow::{Result, ensure};
use lib_common::codes::{self, Code};
use lib_common::gpus::MASKS;
use lib_common::records::{Gpu, GpuFault, TestResult, TestStatus};

use super::Context;
use super::gpus::RunGpus;
use super::log::{self, Log};
use super::reporter::Message;
use crate::coverage::{CoverageDirs, Expected};
use crate::devices::joined;
use crate::host;
use crate::launcher::{Grant, Launcher, is_for_loader};
use crate::overlay::resources;
use crate::planned_test::PlannedTest;
use crate::process::ExitWatch;

/// Set for each attempt, so that its processes can be told from other tests'.
pub const MARK: &str = "ROCM_CI_ATTEMPT";

pub struct Attempt {
    pub log: Log,
    /// The value of [`MARK`].
    pub mark: String,
    /// Positions among the run's GPUs.
    pub gpus: Vec<usize>,
    started: f64,
    pub clock: Instant,
    launcher: Launcher,
    exit: ExitWatch,
    expected: Option<Expected>,
}

impl Attempt {
    pub fn begin(
        context: &Context,
        test: &PlannedTest,
        number: u32,
        launcher: Launcher,
        run_gpus: &mut RunGpus,
        coverage: Option<&mut CoverageDirs>,
    ) -> Result<Self> {
        let Context { settings, pool, plan, run_dir, supervisor, reporter } = context;
        let (listed, request) = (&test.listed, &launcher.request);
        let log = Log::create(&run_dir.logs(), &test.log_name, number)?;
        let mark = format!("{}-{number}", listed.number);

        let needed = run_gpus.share_of(test).gpus;
        let allocation = resources::allocation(&request.resources, needed);
        let leased: Vec<_> = allocation.gpus.iter().filter_map(|position| run_gpus.all.get(*position)).collect();
        ensure!(leased.len() == needed, "ctest started `{}` without the GPUs it needs", listed.name);
        let gpus: Vec<&Gpu> = leased.iter().map(|gpu| &gpu.lease.gpu).collect();
        let mut grant = Grant {
            set: pool.environment(settings, &gpus, &supervisor.scratch().join(format!("locks-{mark}"))),
            unset: Vec::new(),
            hold: leased.iter().map(|gpu| gpu.lease.path.clone().into()).collect(),
            configuration: plan.tree.config().map(str::to_owned),
            for_launcher: env::vars_os().map(|(name, _)| name).filter(|name| is_for_loader(name)).collect(),
        };
        // A variable that the project sets for one test overrides the config's for a GPU family.
        let is_set_by_test = |name: &str| {
            let mut entries = listed.environment.iter().chain(&listed.environment_modification);
            entries.any(|entry| entry.split('=').next() == Some(name)) || plan.tree.environment().contains_key(name)
        };
        let is_set_by_family = |name: &str| settings.family_variables.values().any(|table| table.contains_key(name));
        grant.set.retain(|name, _| !(is_set_by_family(name) && is_set_by_test(name)) || MASKS.contains(&name.as_str()));
        grant.set.insert(MARK.to_owned(), mark.clone());
        if !pool.gpus.is_empty() {
            grant.unset.extend(request.resources.keys().cloned());
            // Without a resource file ctest tells a test nothing, and gpu-run knows only of GPUs.
            let wants_gpus = listed.resource_groups.iter().flatten().any(|it| resources::is_gpu_kind(&it.kind));
            if wants_gpus || plan.resources.is_some() {
                grant.set.extend(allocation.variables);
            }
        }
        let expected = coverage.map(|dirs| dirs.assign(test, &mark, &log.path, &mut grant)).transpose()?.flatten();
        for position in &allocation.gpus {
            run_gpus.all[*position].hosts_fixture |= !listed.fixtures_setup.is_empty();
        }
        let exit = ExitWatch::on(request.pid);
        launcher.answer(Some(&grant));
        reporter.send(Message::Started(listed.name.clone()));
        Ok(Self {
            log,
            mark,
            gpus: allocation.gpus,
            started: host::now(),
            clock: Instant::now(),
            launcher,
            exit,
            expected,
        })
    }

    /// Adds what is known of this attempt to ctest's verdict on it.
    pub fn end(
        mut self,
        context: &Context,
        verdict: TestResult,
        run_gpus: &mut RunGpus,
        coverage: Option<&mut CoverageDirs>,
    ) -> Result<TestResult> {
        if let Some(error) = self.launcher.error()? {
            let _ = fs::remove_file(&self.log.path);
            return Ok(TestResult { status: TestStatus::NotRun, reason: Some(error), ..verdict });
        }
        self.log.flush()?;
        let status = verdict.status;
        // After a timeout it is only ctest's own signal, which would read like a lack of memory.
        let exit_code = if status == TestStatus::Timeout { None } else { self.exit.code() };
        // A shell in between turns a signal into an exit code.
        let was_killed = exit_code.is_some_and(|code| (129..=159).contains(&code));
        let has_died = was_killed || matches!(status, TestStatus::Crashed | TestStatus::Timeout | TestStatus::NotRun);
        let loss = coverage.zip(self.expected).and_then(|(dirs, expected)| {
            let collected = dirs.collect(expected);
            if has_died {
                return Some("died before it could write its counters".to_owned());
            }
            self.log
                .coverage_error
                .take()
                .map(|line| format!("could not save its counters: {line}"))
                .or_else(|| collected.err().map(|error| format!("{error:#}")))
        });
        let mut result = TestResult {
            attempts: 1,
            seconds: self.clock.elapsed().as_millis() as f64 / 1000.0,
            gpus: self.gpus.iter().filter_map(|position| run_gpus.all[*position].lease.gpu.index).collect(),
            log: Some(self.log.path.display().to_string()),
            started: Some(self.started),
            log_tail: self.log.tail(),
            exit_code,
            gpu_fault: self.log.fault,
            counters_lost: loss.is_some(),
            ..verdict
        };
        let warn = |code: Code, message: String| {
            context.reporter.send(Message::Finding(code.finding(message).for_test(&result.name)));
        };
        if let Some((code, words)) = result.gpu_fault.map(log::describe) {
            let place =
                if result.gpus.is_empty() { String::new() } else { format!(" on GPU {}", joined(&result.gpus)) };
            warn(code, format!("`{}` met a {words}{place}", result.name));
            if status.is_failure() {
                result.reason = Some(result.reason.map_or(words.to_owned(), |reason| format!("{words}; {reason}")));
            }
        }
        if let Some(cause) = loss.filter(|_| status != TestStatus::NotRun) {
            warn(codes::COUNTERS_LOST, format!("coverage is too low, because `{}` {cause}", result.name));
        }
        let is_stuck = matches!(result.gpu_fault, Some(GpuFault::Hang | GpuFault::EccError));
        for position in self.gpus {
            run_gpus.count_hang(position, status == TestStatus::Timeout || (is_stuck && status.is_failure()));
        }
        Ok(result)
    }
}
