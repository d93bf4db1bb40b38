//! One start of ctest. Turns its output and its launchers' requests into events for the lifecycle,
//! and carries out the decisions.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use anyhow::{Context as _, Result, ensure};
use lib_common::records::TestStatus;
use lib_common::text::from_bytes;
use nix::libc::{SIGKILL, SIGTERM};

use super::Context;
use super::attempt::{Attempt, MARK};
use super::ctest::RunningCtest;
use super::gpus::RunGpus;
use super::results::Results;
use super::transcript::{self, Transcript};
use crate::launcher::Launcher;
use crate::lifecycle::{Decision, Event, Lifecycle};
use crate::overlay::AFTER_TESTS;
use crate::process::{Signals, await_input, tree};
use crate::settings::CoverageScope;

const REMARKS_KEPT: usize = 12;
/// With a coverage directory for each test, tests wait for a reader that is this far behind.
const MAX_BACKLOG: usize = 1000;
/// More than a pipe holds, and little enough that a chatty test cannot keep launchers waiting.
const READ_BYTES: usize = 1 << 20;

pub struct Round<'r, 'a> {
    pub context: &'a Context<'a>,
    pub lifecycle: &'r mut Lifecycle<'a, Attempt>,
    pub gpus: &'r mut RunGpus<'a>,
    pub results: &'r mut Results<'a>,
    pub ctest: RunningCtest,
}

impl Round<'_, '_> {
    pub fn serve(&mut self, signals: &mut Signals) -> Result<()> {
        let (mut transcript, mut remarks) = (Transcript::default(), Remarks::default());
        let mut buffer = vec![0; READ_BYTES];
        let names = self.ctest.tests.iter().map(|test| self.context.plan.tests[*test].listed.name.as_str());
        let names: Vec<&str> = [""].into_iter().chain(names).collect();
        let mut signals_handled = 0;
        loop {
            // What ctest printed before it started a launcher or ended has to be read first.
            let (status, signals_received) = (self.ctest.process.status(), signals.requests());
            let sockets: Vec<UnixStream> = self.ctest.listener.incoming().map_while(Result::ok).collect();
            let length = match self.ctest.output.read(&mut buffer) {
                Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => 0,
                other => other.context("cannot read ctest's output")?,
            };
            let name_of = |number| *names.get(number).unwrap_or(&"");
            transcript.feed(&buffer[..length], name_of, |line| self.read_line(line, &mut remarks))?;
            for test in self.lifecycle.running() {
                self.lifecycle.attempt(test).map_or(Ok(()), |attempt| attempt.log.flush())?;
            }
            if signals_received > signals_handled {
                self.ctest.process.stop(if signals_received > 1 { SIGKILL } else { SIGTERM });
                signals_handled = signals_received;
                self.send(Event::Interrupted)?;
            }
            if let Some(status) = status {
                return self.end(status, signals_handled > 0, &remarks);
            }
            if self.needs_new_round(!sockets.is_empty())? {
                self.send(Event::Drain)?;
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
            if self.lifecycle.is_draining() && self.lifecycle.running().is_empty() && !self.ctest.tests.is_empty() {
                self.ctest.process.kill_child();
            }
            let RunningCtest { output, listener, process, .. } = &self.ctest;
            await_input(&[output.as_fd(), listener.as_fd(), process.as_fd(), signals.as_fd()], None);
        }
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
                let coverage = self.results.coverage.as_mut();
                let attempt = Attempt::begin(self.context, &tests[test], number, launcher, self.gpus, coverage)?;
                self.send(Event::Launched(test, attempt))?;
            }
            Decision::Refuse(launcher) => launcher.answer(None),
            Decision::EndAttempt(test, attempt, status, reason) => {
                let coverage = self.results.coverage.as_mut();
                let result = attempt.end(self.context, tests[test].result(status, reason), self.gpus, coverage)?;
                self.send(Event::AttemptEnded(test, result.into()))?;
            }
            Decision::Report(test, result) => self.results.report(&tests[test], *result),
        }
        Ok(())
    }

    fn needs_new_round(&mut self, has_launchers: bool) -> Result<bool> {
        let Context { settings, reporter, .. } = self.context;
        let is_reader_behind = settings.coverage == Some(CoverageScope::Test) && reporter.backlog() > MAX_BACKLOG;
        if is_reader_behind || self.gpus.suspects().next().is_some() {
            return Ok(true);
        }
        let may_grow = has_launchers && !self.lifecycle.is_draining() && self.gpus.is_time_to_grow();
        Ok(may_grow && self.gpus.grow(self.lifecycle, self.results)?)
    }

    fn read_line(&mut self, line: transcript::Event, remarks: &mut Remarks) -> Result<()> {
        let tests = &self.context.plan.tests;
        match line {
            transcript::Event::Output { number, text } => {
                // Until the launcher has been answered, the lines are ctest's account of the command.
                if let Some(attempt) = self.ctest.test_of(number).and_then(|test| self.lifecycle.attempt(test)) {
                    attempt.log.write(text)?;
                } else if let Some(error) = text.strip_prefix(b"gpu-run: ") {
                    remarks.add(error);
                }
            }
            transcript::Event::Remark(text) => remarks.add(text),
            transcript::Event::Start { number, name } => {
                let name = from_bytes(name);
                let test = self.ctest.test_of(number).filter(|test| is_same_name(&tests[*test].listed.name, &name));
                let test = test.with_context(|| {
                    format!("ctest started `{name}` where it had listed another test; did the build tree change?")
                })?;
                remarks.0.clear();
                self.send(Event::CtestStarted(test))?;
            }
            transcript::Event::Verdict { number, status, mut reason } => {
                let Some(test) = self.ctest.test_of(number) else { return Ok(()) };
                match (self.lifecycle.attempt(test), status) {
                    // ctest misses the processes that have left their parent, and they still use the GPU.
                    (Some(attempt), TestStatus::Timeout) => {
                        tree::kill_marked(self.ctest.process.keeper_pid(), MARK, &attempt.mark);
                    }
                    (Some(_), _) | (None, TestStatus::Disabled) => {}
                    (None, TestStatus::NotRun) => {
                        reason = self.gpus.shortage(&tests[test]).or(remarks.join(" ")).or(reason);
                    }
                    (None, _) => reason = remarks.join(" ").or(reason),
                }
                self.send(Event::CtestJudged(test, status, reason))?;
            }
        }
        Ok(())
    }

    fn end(&mut self, status: u8, is_interrupted: bool, remarks: &Remarks) -> Result<()> {
        let has_abandoned_tests = !self.lifecycle.running().is_empty() && !is_interrupted;
        let has_ended_early = self.lifecycle.expects_more();
        self.send(Event::CtestExited)?;
        ensure!(!has_abandoned_tests, "ctest ended with status {status} while tests were running");
        ensure!(
            !remarks.0.iter().any(|remark| remark.starts_with("Problem executing post-test")),
            "a command in the project's {AFTER_TESTS} failed"
        );
        let remarks = remarks.join("\n").unwrap_or_default();
        ensure!(!has_ended_early, "ctest ended with status {status} before it had run every test. It says:\n{remarks}");
        Ok(())
    }
}

/// ctest's own last lines since it started a test.
#[derive(Default)]
struct Remarks(VecDeque<String>);

impl Remarks {
    fn add(&mut self, text: &[u8]) {
        let text = from_bytes(text).trim().to_owned();
        if !text.is_empty() {
            self.0.drain(..(self.0.len() + 1).saturating_sub(REMARKS_KEPT));
            self.0.push_back(text);
        }
    }

    fn join(&self, separator: &str) -> Option<String> {
        self.0.iter().cloned().reduce(|all, remark| all + separator + &remark)
    }
}

/// ctest's listing may have lost the bytes of a name that are not UTF-8.
fn is_same_name(listed: &str, first_line: &str) -> bool {
    listed.contains(char::REPLACEMENT_CHARACTER) || listed.split('\n').next() == Some(first_line)
}
