//! One start of one test, from the launcher's request to ctest's verdict.

use std::collections::BTreeMap;
use std::time::Instant;
use std::{env, fs, process};

use anyhow::{Context as _, Result};
use lib_common::codes;
use lib_common::config::ResourceIds;
use lib_common::ctest::OutputLimits;
use lib_common::gpus::MASKS;
use lib_common::records::{Case, Gpu, GpuFault, Start, TestResult, TestStatus};
use nix::unistd::Pid;

use super::case_files::CaseFile;
use super::confinement::Confinement;
use super::explanation::explain;
use super::gpus::RunGpus;
use super::log::Log;
use super::reporter::Message;
use super::watchdog::Watchdog;
use super::{Context, environment};
use crate::coverage::{CoverageDirs, Expected};
use crate::launcher::{Grant, Launcher, RESOURCE_PREFIX, is_for_loader};
use crate::overlay::resources::Allocation;
use crate::part::Framework;
use crate::planned_test::{PlannedTest, Selection};
use crate::process::ExitWatch;
use crate::process::tree::Family;
use crate::split::tally::{self, Check};
use crate::{host, requests};

/// Set for each attempt, so that its processes can be told from other tests'.
const MARK: &str = "ROCM_CI_ATTEMPT";

pub struct Attempt {
    pub log: Log,
    pub watchdog: Watchdog,
    pub confinement: Confinement,
    /// Positions among the run's GPUs.
    pub gpus: Vec<usize>,
    started: f64,
    pub clock: Instant,
    launcher: Launcher,
    exit: ExitWatch,
    expected: Option<Expected>,
    environment: BTreeMap<String, Option<String>>,
    case_file: Option<CaseFile>,
    due: Vec<String>,
}

pub struct Ended {
    pub result: TestResult,
    pub cases: Vec<Case>,
    /// It says nothing unless the test is split.
    pub check: Check,
}

/// What the round knows of a test that ctest has started.
pub struct Launch {
    /// Of the attempt, from 1.
    pub number: u32,
    pub launcher: Launcher,
    pub keeper: Pid,
    /// In seconds, if gpu-run enforces it.
    pub time_limit: Option<f64>,
    /// The cases to run, if the test is split.
    pub due: Vec<String>,
}

impl Attempt {
    pub fn begin(
        context: &Context,
        test: &PlannedTest,
        Launch { number, launcher, keeper, time_limit, due }: Launch,
        run_gpus: &mut RunGpus,
        coverage: Option<&mut CoverageDirs>,
    ) -> Result<Self> {
        let Context { settings, pool, plan, run_dir, supervisor, reporter, .. } = context;
        let (listed, request) = (&test.listed, &launcher.request);
        let mut log = Log::create(&run_dir.logs(), test, number)?;
        let part = test.part.as_ref();
        if part.is_some_and(|part| matches!(part.framework, Framework::Catch2v2 | Framework::Catch2v3)) {
            log.reader.expect_catch2_cases(&due);
        }
        let mark =
            format!("{}{}-{number}", listed.number, part.map(|it| format!("p{}", it.number)).unwrap_or_default());

        let allocation = Allocation(&request.variables);
        let positions =
            if settings.is_serial { Some(run_gpus.usable()) } else { choose_gpus(test, &allocation, run_gpus) };
        let positions =
            positions.with_context(|| format!("ctest started `{}` without the GPUs it needs", listed.name))?;
        let leased: Vec<_> = positions.iter().map(|position| &run_gpus.all[*position]).collect();
        let gpus: Vec<&Gpu> = leased.iter().map(|gpu| &gpu.lease.gpu).collect();
        let mut grant = Grant {
            set: pool.environment(settings, &gpus, &supervisor.scratch().join(format!("locks-{mark}"))),
            hold: leased.iter().map(|gpu| gpu.lease.path.clone().into()).collect(),
            configuration: plan.tree.config().map(str::to_owned),
            for_launcher: env::vars_os().map(|(name, _)| name).filter(|name| is_for_loader(name)).collect(),
            wrapper: settings.wrapper.clone().filter(|_| test.is_requested),
            terminal: context.terminal,
            runner_pid: process::id(),
            ..Grant::default()
        };
        // A variable that the project sets for one test overrides the config's for a GPU family.
        let is_set_by_test = |name: &str| {
            let mut entries = listed.environment.iter().chain(&listed.environment_modification);
            entries.any(|entry| entry.split('=').next() == Some(name)) || plan.tree.environment().contains_key(name)
        };
        let is_set_by_family = |name: &str| settings.family_variables.values().any(|table| table.contains_key(name));
        grant.set.retain(|name, _| !(is_set_by_family(name) && is_set_by_test(name)) || MASKS.contains(&name.as_str()));
        if pool.needs_no_mask(&gpus) {
            grant.set.retain(|name, _| !MASKS.contains(&name.as_str()));
        }
        let numbers = pool.numbers(&gpus);
        if context.assigns_gpus {
            grant.unset.extend(request.variables.keys().filter(|name| name.starts_with(RESOURCE_PREFIX)).cloned());
            let has_node_ids = settings.resource_ids == ResourceIds::Node && test.requests.count() > 0;
            if has_node_ids && !gpus.is_empty() {
                grant.change(pool.for_own_mask(&gpus));
            }
            // Without a resource file ctest tells a test nothing, and gpu-run knows only of GPUs.
            if test.requests.count() > 0 || plan.resources.is_some() {
                let ids = if has_node_ids { numbers.clone() } else { (0..).take(gpus.len()).collect() };
                grant.set.extend(allocation.for_test(&settings.gpu_kinds, &gpus, &ids));
            }
        }
        let expected = coverage.map(|dirs| dirs.assign(test, &mark, &log.path, &mut grant)).transpose()?.flatten();
        let variables = environment::of_test(request, &grant);
        let environment = environment::recorded(&variables, listed, &grant);
        let confinement = Confinement::new(context, numbers, &variables, listed.command.as_deref().unwrap_or_default());
        grant.set.insert(MARK.to_owned(), mark.clone());
        let case_file = CaseFile::request(context, listed, &mark, &variables, part.zip(Some(&due[..])), &mut grant)?;

        let family = Family { keeper, first: Pid::from_raw(request.pid.cast_signed()), mark: format!("{MARK}={mark}") };
        let steers_ctest = !listed.fixtures_setup.is_empty() || settings.retry_policy.ctest_repeats;
        let (exit, started) = (ExitWatch::on(request.pid), host::now());
        launcher.answer(Some(&grant));
        let start = Start {
            name: listed.name.clone(),
            attempt: number,
            part: part.map(|part| part.number as u32),
            gpus: gpus.iter().filter_map(|gpu| gpu.index).collect(),
            started: Some(started),
            log: Some(log.path.display().to_string()),
        };
        for position in &positions {
            run_gpus.all[*position].hosts_fixture |= !listed.fixtures_setup.is_empty();
        }
        let is_recorded = test.selection != Selection::SharedFixture;
        reporter.send(Message::Started { start, log: log.path.clone(), is_recorded });
        Ok(Self {
            log,
            clock: Instant::now(),
            watchdog: Watchdog::start(family, time_limit, steers_ctest),
            confinement,
            gpus: positions,
            started,
            launcher,
            exit,
            expected,
            environment,
            case_file,
            due,
        })
    }

    /// Adds what is known of this attempt to ctest's verdict on it.
    pub fn end(
        mut self,
        context: &Context,
        test: &PlannedTest,
        verdict: TestResult,
        run_gpus: &mut RunGpus,
        coverage: Option<&mut CoverageDirs>,
    ) -> Result<Ended> {
        self.log.flush()?;
        context.reporter.send(Message::Ended { log: self.log.path.clone() });
        if let Some(error) = self.launcher.error()? {
            let _ = fs::remove_file(&self.log.path);
            let result = TestResult { status: TestStatus::NotRun, reason: Some(error), ..verdict };
            return Ok(Ended { result, cases: Vec::new(), check: Check::default() });
        }
        let status = verdict.status;
        // After a timeout it is only ctest's own signal, which would read like a lack of memory.
        let exit_code = if status == TestStatus::Timeout { None } else { self.exit.code() };
        // A shell in between turns a signal into an exit code.
        let was_killed = exit_code.is_some_and(|code| (129..=159).contains(&code));
        let has_died = was_killed || matches!(status, TestStatus::Crashed | TestStatus::Timeout | TestStatus::NotRun);
        let loss = coverage.zip(self.expected).and_then(|(dirs, expected)| {
            let collected = dirs.collect(&test.listed, expected);
            if has_died {
                return Some("died before it could write its coverage data".to_owned());
            }
            self.log
                .coverage_error
                .take()
                .map(|line| format!("could not save its coverage data: {line}"))
                .or_else(|| collected.err().map(|error| format!("{error:#}")))
        });
        let gpus: Vec<&Gpu> = self.gpus.iter().map(|position| &run_gpus.all[*position].lease.gpu).collect();
        let mut result = TestResult {
            attempts: 1,
            seconds: (self.watchdog.end_time() - self.clock).as_millis() as f64 / 1000.0,
            gpus: gpus.iter().filter_map(|gpu| gpu.index).collect(),
            unleased_gpus: self.confinement.unleased.iter().copied().collect(),
            log: Some(self.log.path.display().to_string()),
            started: Some(self.started),
            log_tail: self.log.tail(),
            exit_code,
            processes: self.watchdog.processes().filter(|_| status == TestStatus::Timeout),
            environment: self.environment,
            counters_lost: loss.is_some(),
            ..verdict
        };
        // As in ctest, the project's settings override the command line's.
        let limits =
            context.plan.custom.output_limits.or(OutputLimits::of_arguments(&context.settings.ctest.arguments));
        self.log.output.add_to(&mut result, &test.listed, limits);
        let recorded = self.case_file.map(CaseFile::read).unwrap_or_default();
        let (mut diagnosis, mut findings) = explain(&mut result, &test.listed, self.log.reader, recorded);
        let check = test.part.as_ref().map(|part| tally::check(part, &self.due, &mut result, &diagnosis));
        let check = check.unwrap_or_default();
        // A test that the end of the run has cut short has shown nothing.
        if check.fault.is_none() && (status != TestStatus::Timeout || !context.is_out_of_time.get()) {
            context.plan.known_failures.judge(&test.listed, &mut result, &mut diagnosis.cases, diagnosis.beyond_cases);
        }
        context.pool.numbering.follow_changes();
        findings.extend(self.confinement.finding(&result.name, &context.pool.numbers(&gpus)));
        if let Some(cause) = loss.filter(|_| status != TestStatus::NotRun) {
            findings.push(
                codes::COUNTERS_LOST.finding(format!("coverage is incomplete, because `{}` {cause}", result.name)),
            );
        }
        for finding in findings {
            context.reporter.send(Message::Finding(finding.for_test(&result.name)));
        }
        // On ROCm 7 a hang or an ECC reset may show as nothing but a launch failure.
        let is_stuck =
            diagnosis.has_launch_failure || matches!(result.gpu_fault, Some(GpuFault::Hang | GpuFault::EccError));
        for position in self.gpus {
            run_gpus.count_hang(position, status == TestStatus::Timeout || (is_stuck && status.is_failure()));
        }
        Ok(Ended { result, cases: diagnosis.cases, check })
    }
}

/// The test's GPUs, as ascending positions. ctest may have given it more, for a larger test of the same name.
fn choose_gpus(test: &PlannedTest, allocation: &Allocation, run_gpus: &RunGpus) -> Option<Vec<usize>> {
    let given = allocation.gpus();
    let gpus =
        given.iter().map(|position| Some(&run_gpus.all.get(*position)?.lease.gpu)).collect::<Option<Vec<_>>>()?;
    let chosen = requests::choose(&test.wants(&gpus, usize::MAX), &gpus).ok()?;
    Some((0..given.len()).filter(|gpu| chosen.contains(gpu)).map(|gpu| given[gpu]).collect())
}
