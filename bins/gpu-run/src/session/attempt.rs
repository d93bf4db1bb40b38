//! One start of one test, from the launcher's request to ctest's verdict.

use std::io::Read;
use std::os::unix::net::UnixStream;
use std::time::Instant;
use std::{env, fs};

use anyhow::Result;
use lib_common::gpus::MASKS;
use lib_common::records::{Finding, Gpu, GpuFault, TestResult, TestStatus};

use super::log::{self, Log};
use super::reporter::News;
use super::{Session, job};
use crate::devices::joined;
use crate::launcher::{self, Grant, Request};
use crate::overlay::resources;
use crate::process::ExitWatch;
use crate::{counters, host};

/// Set for each attempt, so that its processes can be told from other tests'.
pub const MARK: &str = "ROCM_CI_ATTEMPT";

pub struct Attempt {
    pub log: Log,
    /// The value of [`MARK`].
    pub mark: String,
    /// Positions in the lease.
    pub gpus: Vec<usize>,
    started: f64,
    pub clock: Instant,
    /// A launcher that cannot become its test says why here.
    launcher: UnixStream,
    exit: ExitWatch,
}

impl Session<'_> {
    pub(super) fn begin_attempt(&mut self, index: usize, request: &Request, launcher: UnixStream) -> Result<Attempt> {
        let job = &self.jobs[index];
        let (logs, number) = (self.folder.logs(), job.attempts() + 1);
        if number > 1 {
            // The earlier attempt may have timed out before it had a log.
            let _ = fs::rename(job.log_path(&logs, None), job.log_path(&logs, Some(number - 1)));
        }
        let log = Log::create(&job.log_path(&logs, None))?;
        let mark = format!("{}-{number}", job.test.number);

        let share = self.share_of(job);
        let allocation = resources::allocation(&request.resources, share.gpus);
        let leased: Vec<_> = allocation.gpus.iter().filter_map(|position| self.lease.gpus.get(*position)).collect();
        anyhow::ensure!(leased.len() == share.gpus, "ctest started `{}` without the GPUs it needs", job.test.name);
        let gpus: Vec<&Gpu> = leased.iter().map(|leased| &leased.gpu).collect();
        let mut grant = Grant {
            set: self.pool.environment(self.settings, &gpus, &self.supervisor.scratch().join(format!("locks-{mark}"))),
            unset: Vec::new(),
            hold: leased.iter().map(|leased| leased.path.clone().into()).collect(),
            configuration: self.plan.tree.config().map(str::to_owned),
            search_path: env::var_os("PATH").unwrap_or_default(),
        };
        // A project that sets a variable for one test means more than the config does for a family.
        let is_tests_own = |name: &str| {
            let mut entries = job.test.environment.iter().chain(&job.test.environment_modification);
            entries.any(|entry| entry.split('=').next() == Some(name))
        };
        let is_familys = |name: &str| self.settings.family_variables.values().any(|table| table.contains_key(name));
        grant.set.retain(|name, _| !(is_familys(name) && is_tests_own(name)) || MASKS.contains(&name.as_str()));
        grant.set.insert(MARK.to_owned(), mark.clone());
        if !self.pool.gpus.is_empty() {
            grant.unset.extend(request.resources.keys().cloned());
            grant.set.extend(allocation.variables);
        }
        match &mut self.counters {
            // The shard that reports it also counts it.
            Some(_) if job.is_borrowed => {
                counters::discard(&self.supervisor.scratch().join(format!("counters-{mark}")), job.test, &mut grant)?
            }
            Some(counters) => counters.direct(job.test, job.suite, number, &mut grant)?,
            None => {}
        }
        for position in &allocation.gpus {
            self.holdings[*position].hosts_fixture |= !job.test.fixtures_setup.is_empty();
        }
        let exit = ExitWatch::on(request.pid);
        // A launcher that has died meanwhile gets its verdict from ctest.
        let _ = launcher::send(&launcher, &Some(grant));
        launcher.set_nonblocking(true)?;
        self.outbox.send(News::Started(job.test.name.clone()));
        Ok(Attempt { log, mark, gpus: allocation.gpus, started: host::now(), clock: Instant::now(), launcher, exit })
    }

    /// The result of this attempt alone.
    pub(super) fn end_attempt(
        &mut self,
        index: usize,
        mut attempt: Attempt,
        status: TestStatus,
        reason: Option<String>,
    ) -> Result<TestResult> {
        let job = &self.jobs[index];
        let mut complaint = String::new();
        let _ = attempt.launcher.read_to_string(&mut complaint);
        if !complaint.is_empty() {
            let _ = fs::remove_file(&attempt.log.path);
            return Ok(job::unstarted(job.test, job.suite, TestStatus::NotRun, Some(complaint)));
        }
        attempt.log.flush()?;
        let exit_code = attempt.exit.code();
        // A shell in between turns a signal into an exit code.
        let was_killed = exit_code.is_some_and(|code| (129..=159).contains(&code));
        let has_died = was_killed || matches!(status, TestStatus::Crashed | TestStatus::Timeout | TestStatus::NotRun);
        let mut result = TestResult {
            attempts: 1,
            seconds: attempt.clock.elapsed().as_millis() as f64 / 1000.0,
            gpus: attempt.gpus.iter().filter_map(|position| self.lease.gpus[*position].gpu.index).collect(),
            log: Some(attempt.log.path.display().to_string()),
            started: Some(attempt.started),
            log_tail: attempt.log.tail(),
            exit_code,
            gpu_fault: attempt.log.fault,
            counters_lost: has_died && self.counters.is_some(),
            ..job::unstarted(job.test, job.suite, status, reason)
        };
        let warn = |code: &str, message: String| {
            self.outbox.send(News::Finding(Finding::warning(code, message).for_test(&job.test.name)));
        };
        if let Some((code, words)) = result.gpu_fault.map(log::describe) {
            let place =
                if result.gpus.is_empty() { String::new() } else { format!(" on GPU {}", joined(&result.gpus)) };
            warn(code, format!("`{}` met a {words}{place}", result.name));
            if status.is_failure() {
                result.reason = Some(result.reason.iter().fold(words.to_owned(), |all, more| format!("{all}; {more}")));
            }
        }
        if result.counters_lost && status != TestStatus::NotRun {
            let message = format!("`{}` died before it could write its counters, so coverage is too low", result.name);
            warn("counters-lost", message);
        }
        let is_stuck = matches!(result.gpu_fault, Some(GpuFault::Hang | GpuFault::EccError));
        let has_hung = status == TestStatus::Timeout || (is_stuck && status.is_failure());
        for position in attempt.gpus {
            let streak = &mut self.holdings[position].streak;
            // A GPU that is due for its check stays due, whatever a test that shared it did.
            if has_hung || *streak < self.settings.health_after {
                *streak = if has_hung { *streak + 1 } else { 0 };
            }
        }
        Ok(result)
    }
}
