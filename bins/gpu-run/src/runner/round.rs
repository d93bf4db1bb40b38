//! One start of ctest. Turns its output and its launchers' requests into events for the lifecycle,
//! and carries out the decisions.

use std::collections::HashMap;
use std::io::{self, Read};
use std::mem;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use lib_common::codes;
use lib_common::records::{Finding, TestStatus};
use lib_common::text::{counted, from_bytes};
use nix::libc::{SIGKILL, SIGTERM};

use super::attempt::{Attempt, Ended, Launch};
use super::ctest::RunningCtest;
use super::gpus::RunGpus;
use super::reporter::Message;
use super::results::Results;
use super::transcript::{self, Transcript};
use super::watchdog::Limit;
use super::{Context, audit};
use crate::launcher::Launcher;
use crate::lease::RENEW_INTERVAL;
use crate::lifecycle::{Decision, Event, Lifecycle};
use crate::overlay::Commands;
use crate::planned_test::PlannedTest;
use crate::process::tree::Snapshot;
use crate::process::{Signals, await_input};
use crate::settings::CoverageScope;
use crate::time_limits;
use crate::wrapper::Wrapper;

const REMARKS_KEPT: usize = 12;
/// With a coverage directory for each test, tests wait for a reader that is this far behind.
const MAX_BACKLOG: usize = 1000;
/// More than a pipe holds, and little enough that a chatty test cannot keep launchers waiting.
const READ_BYTES: usize = 1 << 20;
/// The pause after a look at the tests' processes is at least this many times as long as the look.
const INSPECTION_SPACING: u32 = 50;

pub struct Round<'r, 'a> {
    pub context: &'a Context<'a>,
    pub lifecycle: &'r mut Lifecycle<'a, Attempt>,
    pub gpus: &'r mut RunGpus<'a>,
    pub results: &'r mut Results<'a>,
    pub ctest: RunningCtest,
    pub commands: Option<Commands>,
    pub account: Account,
}

/// What ctest has said and done so far.
#[derive(Default)]
pub struct Account {
    is_audited: bool,
    /// ctest's tests are not the planned ones, so nothing that it says can be believed.
    is_void: bool,
    has_failure: bool,
    is_killed: bool,
    /// The time limit that ctest has set for each test that it is starting.
    announced_limits: HashMap<usize, f64>,
    /// ctest's own last lines since it started a test.
    remarks: Vec<String>,
}

impl Account {
    fn add_remark(&mut self, text: &[u8]) {
        let text = from_bytes(text).trim().to_owned();
        if !text.is_empty() {
            self.remarks.drain(..(self.remarks.len() + 1).saturating_sub(REMARKS_KEPT));
            self.remarks.push(text);
        }
    }
}

impl Round<'_, '_> {
    pub fn serve(&mut self, signals: &mut Signals) -> Result<()> {
        let mut transcript = Transcript::new(self.ctest.hooks.mark());
        let mut buffer = vec![0; READ_BYTES];
        let (mut signals_handled, mut unanswered) = (0, Vec::new());
        let (mut next_renewal, mut next_inspection) = (Instant::now(), Instant::now() + RENEW_INTERVAL);
        loop {
            // What ctest printed before it started a launcher or ended has to be read first.
            let (status, signals_received) = (self.ctest.process.status(), signals.requests());
            let mut sockets: Vec<UnixStream> = self.ctest.listener.incoming().map_while(Result::ok).collect();
            let length = match self.ctest.output.read(&mut buffer) {
                Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => 0,
                other => other.context("cannot read ctest's output")?,
            };
            transcript.feed(&buffer[..length], |line| self.read_line(line))?;
            for test in self.lifecycle.running() {
                self.lifecycle.attempt(test).map_or(Ok(()), |attempt| attempt.log.flush())?;
            }
            if signals_received > signals_handled {
                self.ctest.process.stop(if signals_received > 1 { SIGKILL } else { SIGTERM });
                signals_handled = signals_received;
                self.send(Event::Interrupted)?;
            }
            if let Some(status) = status {
                signals.heed_keyboard(true);
                return self.end(status, signals_handled > 0);
            }
            self.enforce_time_limits();
            if Instant::now() >= next_renewal {
                self.gpus.renew_leases();
                next_renewal = Instant::now() + RENEW_INTERVAL;
            }
            if Instant::now() >= next_inspection {
                let began = Instant::now();
                self.inspect_masks();
                next_inspection = began + RENEW_INTERVAL.max(began.elapsed() * INSPECTION_SPACING);
            }
            if self.needs_new_round(!sockets.is_empty())? {
                self.send(Event::Drain)?;
            }
            if self.lifecycle.is_round_spent() {
                // If they were refused, ctest would start the next tests before it is killed.
                unanswered.append(&mut sockets);
            }
            for launcher in sockets.into_iter().filter_map(Launcher::accept) {
                match self.ctest.test_of(launcher.request.number) {
                    Some(test) => self.send(Event::LauncherAsked(test, launcher))?,
                    None => launcher.answer(None),
                }
            }
            if self.lifecycle.has_launched_last_attempt() {
                self.gpus.release_idle(self.lifecycle);
            }
            if self.lifecycle.is_round_spent() && !self.ctest.tests.is_empty() {
                self.account.is_killed = true;
                self.ctest.process.kill_child();
            }
            // A Ctrl-C is then meant for the debugger.
            let has_terminal = |test: &usize| self.context.has_terminal(&self.context.plan.tests[*test]);
            signals.heed_keyboard(!self.lifecycle.running().iter().any(has_terminal));
            let RunningCtest { output, listener, process, .. } = &self.ctest;
            let pause = self.time_to_deadline().map_or(RENEW_INTERVAL, |left| left.min(RENEW_INTERVAL));
            await_input(&[output.as_fd(), listener.as_fd(), process.as_fd(), signals.as_fd()], Some(pause));
        }
    }

    fn inspect_masks(&mut self) {
        let mut processes = None;
        for test in self.lifecycle.running() {
            let has_outside = |attempt: &&mut Attempt| attempt.gpus.len() < self.context.pool.node_size();
            if let Some(Attempt { confinement, watchdog, .. }) = self.lifecycle.attempt(test).filter(has_outside) {
                confinement.inspect(self.context, &watchdog.family, processes.get_or_insert_with(Snapshot::take));
            }
        }
    }

    fn enforce_time_limits(&mut self) {
        let runs_commands = self.commands == Some(Commands::AfterTests);
        let is_late = self.context.settings.time_limit.is_some_and(|limit| limit.time_left().is_zero());
        let is_run_over = is_late
            && (runs_commands || self.lifecycle.unfinished().next().is_some())
            && self.context.heed_time_limit(self.lifecycle);
        if is_run_over && runs_commands {
            self.ctest.process.kill_child();
        }
        let now = Instant::now();
        for test in self.lifecycle.running() {
            if let Some(attempt) = self.lifecycle.attempt(test) {
                attempt.watchdog.check(now, is_run_over);
            }
        }
    }

    fn time_to_deadline(&self) -> Option<Duration> {
        let of_run = self.context.settings.time_limit.filter(|_| !self.context.is_out_of_time.get());
        let of_tests = self.lifecycle.attempts().filter_map(|attempt| attempt.watchdog.deadline);
        let first = of_tests.chain(of_run.map(|limit| limit.deadline)).min()?;
        // The wait is cut to whole milliseconds.
        Some(first.saturating_duration_since(Instant::now()) + Duration::from_millis(1))
    }

    /// Carries out every decision even after an error, so that no verdict is lost.
    fn send(&mut self, event: Event<Launcher, Attempt>) -> Result<()> {
        let mut outcome = Ok(());
        for decision in self.lifecycle.handle(event) {
            outcome = outcome.and(self.carry_out(decision));
        }
        outcome
    }

    fn carry_out(&mut self, decision: Decision<Launcher, Attempt>) -> Result<()> {
        let tests = &self.context.plan.tests;
        match decision {
            Decision::Launch(test, number, launcher) => {
                let due = self.results.due_cases(&tests[test]);
                let coverage = self.results.coverage.as_mut();
                let announced = self.account.announced_limits.remove(&test);
                let time_limit = self.context.limits.of(&tests[test].listed, announced);
                let time_limit = time_limit.filter(|_| !self.context.has_terminal(&tests[test]));
                let launch = Launch { number, launcher, keeper: self.ctest.process.keeper_pid(), time_limit, due };
                let attempt = Attempt::begin(self.context, &tests[test], launch, self.gpus, coverage)?;
                self.send(Event::Launched(test, attempt))?;
            }
            Decision::Refuse(launcher) => launcher.answer(None),
            Decision::EndAttempt(test, attempt, status, reason) => {
                let coverage = self.results.coverage.as_mut();
                let verdict = tests[test].result(status, reason);
                let Ended { result, cases, check } =
                    attempt.end(self.context, &tests[test], verdict, self.gpus, coverage)?;
                self.results.add_attempt(&tests[test], result.status, cases, check);
                self.send(Event::AttemptEnded(test, result.into()))?;
            }
            Decision::Unlaunched(test, status) => {
                let name = &tests[test].listed.name;
                let message = format!("ctest reported `{name}` as {}, but gpu-run did not launch it", status.name());
                self.context.reporter.send(Message::Finding(codes::UNLAUNCHED_TEST.finding(message).for_test(name)));
            }
            Decision::Report(test, result) => self.results.report(&tests[test], *result),
        }
        Ok(())
    }

    fn needs_new_round(&mut self, has_launchers: bool) -> Result<bool> {
        let Context { settings, reporter, .. } = self.context;
        let is_reader_behind = settings.coverage == Some(CoverageScope::Test) && reporter.backlog() > MAX_BACKLOG;
        if has_launchers {
            self.context.pool.numbering.follow_changes();
        }
        if self.gpus.retire_vanished() || is_reader_behind || self.gpus.suspect().is_some() {
            return Ok(true);
        }
        let may_grow = has_launchers && !self.lifecycle.is_draining() && self.gpus.is_time_to_grow();
        Ok(may_grow && self.gpus.grow(self.lifecycle, self.results)?)
    }

    fn read_line(&mut self, line: transcript::Event) -> Result<()> {
        let tests = &self.context.plan.tests;
        match line {
            transcript::Event::Output { number, text } => {
                // Until the launcher has been answered, the lines are ctest's account of the command.
                if let Some(attempt) = self.ctest.test_of(number).and_then(|test| self.lifecycle.attempt(test)) {
                    attempt.log.write(text)?;
                } else if let Some(error) = text.strip_prefix(b"gpu-run: ") {
                    self.account.add_remark(error);
                } else {
                    self.account
                        .announced_limits
                        .extend(self.ctest.test_of(number).zip(time_limits::announced_in(text)));
                }
            }
            transcript::Event::Remark(text) => self.account.add_remark(text),
            transcript::Event::Start { number, digest } => {
                self.audit();
                let is_meant = |test: &usize| self.ctest.aliases.name_of(digest) == Some(&tests[*test].listed.name);
                match self.ctest.test_of(number).filter(is_meant) {
                    _ if self.account.is_void => {}
                    Some(test) => {
                        self.account.remarks.clear();
                        self.send(Event::CtestStarted(test))?;
                    }
                    None => self.void(foreign_tests()),
                }
            }
            transcript::Event::Verdict { number, total, status, reason, seconds } => {
                self.account.has_failure |= status.is_failure();
                if total.is_some_and(|total| total > self.ctest.tests.len()) {
                    self.void(foreign_tests());
                }
                let Some(test) = self.ctest.test_of(number) else { return Ok(()) };
                let (amended, reason) = self.amend(test, status, reason, seconds);
                // This ctest would go on to the fixture's users. The next one learns that the setup has failed.
                if amended.is_failure() && !status.is_failure() && !tests[test].listed.fixtures_setup.is_empty() {
                    self.send(Event::Drain)?;
                }
                self.send(Event::CtestJudged(test, amended, reason))?;
            }
        }
        Ok(())
    }

    /// Adds to ctest's verdict what only gpu-run knows.
    fn amend(
        &mut self,
        index: usize,
        status: TestStatus,
        reason: Option<String>,
        seconds: f64,
    ) -> (TestStatus, Option<String>) {
        let (context, test) = (self.context, &self.context.plan.tests[index]);
        let Some(attempt) = self.lifecycle.attempt(index) else {
            let reason = match status {
                TestStatus::Timeout => Some(describe_timeout(context, test, reason)),
                TestStatus::Disabled | TestStatus::Skipped => reason,
                TestStatus::NotRun => self.gpus.shortage(test).or_else(|| self.quote(" ")).or(reason),
                _ => self.quote(" ").or(reason),
            };
            return (status, reason);
        };
        let timeout = match (attempt.watchdog.exceeded(seconds), context.settings.time_limit) {
            (Some(Limit::OfRun), Some(limit)) => Some(limit.reason()),
            (Some(_), _) => Some(describe_timeout(context, test, None)),
            (None, _) => (status == TestStatus::Timeout).then(|| describe_timeout(context, test, reason.clone())),
        };
        if timeout.is_some() {
            // ctest misses the processes that have left their parent, and they still use the GPU.
            attempt.watchdog.family.kill_marked();
            return (TestStatus::Timeout, timeout);
        }
        if context.has_terminal(test) && test.listed.is_judged_by_output() {
            let reason = "its output went to the terminal, so its regular expressions could not be checked";
            return (TestStatus::NotRun, Some(reason.to_owned()));
        }
        let is_debugged = test.is_requested && context.settings.wrapper.as_ref().is_some_and(Wrapper::is_gdb);
        if is_debugged && status == TestStatus::Passed && test.listed.may_pass_despite_its_status() {
            let reason = "under gdb, WILL_FAIL and PASS_REGULAR_EXPRESSION cannot tell a pass from a crash";
            return (TestStatus::NotRun, Some(reason.to_owned()));
        }
        (status, reason)
    }

    /// For when ctest has read the whole tree, or never will.
    fn audit(&mut self) {
        if mem::replace(&mut self.account.is_audited, true) || self.ctest.tests.is_empty() {
            return;
        }
        let Some(seen) = self.ctest.hooks.seen() else { return };
        let is_first_round = self.commands == Some(Commands::BeforeTests);
        match audit::compare(self.context.plan, &self.ctest.tests, &seen.names, is_first_round) {
            Some(difference) if difference.is_fatal => self.void(difference.finding),
            Some(difference) => self.context.reporter.send(Message::Finding(difference.finding)),
            None => {}
        }
    }

    /// Starts no more tests, because ctest's are not the planned ones.
    fn void(&mut self, finding: Finding) {
        if !mem::replace(&mut self.account.is_void, true) {
            self.context.reporter.send(Message::Finding(finding));
            self.lifecycle.stop("ctest's tests differ from the ones that it listed".to_owned());
        }
    }

    /// ctest's remarks, with the tests' own names in place of their aliases.
    fn quote(&self, separator: &str) -> Option<String> {
        let remarks = &self.account.remarks;
        (!remarks.is_empty()).then(|| self.ctest.aliases.replace_in(&remarks.join(separator)))
    }

    fn end(&mut self, status: u8, is_interrupted: bool) -> Result<()> {
        self.audit();
        let has_abandoned_tests = !self.lifecycle.running().is_empty() && !is_interrupted;
        let has_ended_early = self.lifecycle.expects_more();
        self.send(Event::CtestExited)?;
        ensure!(!has_abandoned_tests, "ctest exited with status {status} while tests were running");
        if self.commands == Some(Commands::AfterTests) {
            let has_failed =
                self.account.remarks.iter().any(|remark| remark.starts_with("Problem executing post-test"));
            ensure!(!has_failed, "a command in the project's CTEST_CUSTOM_POST_TEST failed");
            return Ok(());
        }
        if has_ended_early && status == 0 && self.ctest.hooks.seen().is_none() {
            let count = counted(self.lifecycle.unfinished().count(), "test");
            let message = format!("ctest succeeded, but gpu-run did not launch {count}; check --ctest-arg");
            self.void(codes::UNLAUNCHED_TEST.finding(message));
            return Ok(());
        }
        let remarks = self.quote("\n").unwrap_or_default();
        ensure!(!has_ended_early, "ctest exited with status {status} before running every test:\n{remarks}");
        let Account { is_void, has_failure, is_killed, .. } = self.account;
        let is_explained = status == 0 || is_void || has_failure || is_killed || is_interrupted;
        ensure!(is_explained, "ctest exited with status {status} although no test failed:\n{remarks}");
        Ok(())
    }
}

fn describe_timeout(context: &Context, test: &PlannedTest, ctests_words: Option<String>) -> String {
    let Context { settings, plan, .. } = context;
    let default = if settings.ctest.may_change_timeout { None } else { plan.tree.default_timeout() };
    let limit = [test.listed.timeout, settings.ctest.timeout, default].into_iter().flatten().find(|it| *it > 0.0);
    let limit = limit.map(|seconds| format!(" of {seconds} s")).unwrap_or_default();
    let after_match = test.listed.property("TIMEOUT_AFTER_MATCH").and_then(|value| value["timeout"].as_f64());
    let after_match = after_match.map(|seconds| format!(", or {seconds} s after a match")).unwrap_or_default();
    let signal = ctests_words.map(|words| format!(" {words}")).unwrap_or_default();
    format!("it ran past its time limit{limit}{after_match}{signal}")
}

fn foreign_tests() -> Finding {
    codes::UNLISTED_TEST.finding("ctest is running a test that was not defined with add_test or discover_tests")
}
