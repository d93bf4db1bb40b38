//! One start of ctest: answers its launchers and turns its output into results.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs;
use std::io::{self, PipeReader, Read};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use lib_common::records::{TestResult, TestStatus};
use lib_common::text::counted;
use nix::libc::{SIGKILL, SIGTERM};

use super::attempt::{Attempt, MARK};
use super::transcript::{Event, Transcript};
use super::{Session, job};
use crate::counters::Grain;
use crate::launcher::{self, Grant, Request};
use crate::overlay::{AFTER_TESTS, BEFORE_TESTS};
use crate::process::{Supervised, await_input, tree};

const REMARKS_KEPT: usize = 12;
/// A launcher speaks as soon as it has connected.
const REQUEST_PATIENCE: Duration = Duration::from_secs(30);
/// With a folder of counters for each test, tests wait for a reader that is this far behind.
const MAX_BACKLOG: usize = 1000;
/// More than a pipe holds, and little enough that a chatty test cannot keep launchers waiting.
const READ_BYTES: usize = 1 << 20;

struct Round<'s, 'a> {
    session: &'s mut Session<'a>,
    /// The jobs, by their number in the overlay less one.
    members: Vec<usize>,
    ctest: Supervised,
    running: HashMap<usize, Attempt>,
    /// Jobs that ctest has started and not yet judged.
    started: HashSet<usize>,
    /// Jobs that wait for the next round. ctest's verdicts on them mean nothing.
    put_off: HashSet<usize>,
    /// No more tests are started in this round.
    is_draining: bool,
    heeded_requests: usize,
    /// A job that ctest's own `--repeat` may be about to start again.
    undecided: Option<usize>,
    /// ctest's own lines since it last started a test.
    remarks: VecDeque<String>,
}

pub fn run(session: &mut Session, number: usize) -> Result<()> {
    // A setup that has failed is put off again, so that ctest holds back the tests that require it.
    let is_member =
        |job: &job::Job| job.verdict.is_none_or(|it| it.is_failure() && !job.test.fixtures_setup.is_empty());
    let members = (0..session.jobs.len()).filter(|index| is_member(&session.jobs[*index])).collect();
    drive(session, number, members, (number == 1).then_some(BEFORE_TESTS))
}

pub fn run_closing_commands(session: &mut Session, number: usize) -> Result<()> {
    drive(session, number, Vec::new(), Some(AFTER_TESTS))
}

fn drive(session: &mut Session, number: usize, members: Vec<usize>, commands: Option<&'static str>) -> Result<()> {
    let folder = session.supervisor.scratch().join(format!("round-{number}"));
    let listen = || {
        fs::create_dir(&folder)?;
        let listener = launcher::at_socket(&folder, |path| UnixListener::bind(path))?;
        listener.set_nonblocking(true).map(|()| listener)
    };
    let listener = listen().with_context(|| format!("cannot make a socket in {}; set TMPDIR", folder.display()))?;
    let (ctest, output) = session.start_ctest(&folder, &members, commands)?;
    let mut round = Round {
        session,
        members,
        ctest,
        running: HashMap::new(),
        started: HashSet::new(),
        put_off: HashSet::new(),
        is_draining: false,
        heeded_requests: 0,
        undecided: None,
        remarks: VecDeque::new(),
    };
    let outcome = round.serve(&listener, output).and_then(|status| round.account(status));
    round.ctest.kill_child();
    round.session.keepers.push(round.ctest);
    outcome
}

impl Round<'_, '_> {
    /// Returns ctest's status.
    fn serve(&mut self, listener: &UnixListener, mut output: PipeReader) -> Result<u8> {
        let mut transcript = Transcript::default();
        let mut buffer = vec![0; READ_BYTES];
        let tests = self.members.iter().map(|index| self.session.jobs[*index].test);
        let names: Vec<&str> = [""].into_iter().chain(tests.map(|test| test.name.as_str())).collect();
        loop {
            // What ctest printed before it started a launcher or ended has to be read first.
            let (status, requests) = (self.ctest.status(), self.session.signals.requests());
            let launchers: Vec<UnixStream> = listener.incoming().map_while(Result::ok).collect();
            let length = match output.read(&mut buffer) {
                Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => 0,
                other => other.context("cannot read ctest's output")?,
            };
            let mut outcome = Ok(());
            transcript.feed(
                &buffer[..length],
                |number| names.get(number).unwrap_or(&""),
                |event| {
                    if outcome.is_ok() {
                        outcome = self.handle(event);
                    }
                },
            );
            outcome?;
            self.running.values_mut().try_for_each(|attempt| attempt.log.flush())?;
            if requests > self.heeded_requests {
                self.ctest.stop(if requests > 1 { SIGKILL } else { SIGTERM });
                self.heeded_requests = requests;
            }
            if let Some(status) = status {
                return Ok(status);
            }
            self.is_draining |= self.must_drain();
            if !self.is_draining && !launchers.is_empty() {
                self.is_draining = self.session.grow(&self.running)?;
            }
            launchers.into_iter().try_for_each(|socket| self.answer(socket))?;
            self.give_back_spare_gpus();
            if self.is_draining && self.running.is_empty() {
                self.ctest.kill_child();
            }
            await_input(&[output.as_fd(), listener.as_fd(), self.ctest.as_fd(), self.session.signals.as_fd()], None);
        }
    }

    fn is_interrupted(&self) -> bool {
        self.heeded_requests > 0
    }

    fn must_drain(&self) -> bool {
        let Session { settings, halt, holdings, outbox, .. } = &*self.session;
        !self.members.is_empty()
            && (self.is_interrupted()
                || halt.is_some()
                || holdings.iter().any(|gpu| gpu.streak >= settings.health_after)
                || (settings.coverage == Some(Grain::Test) && outbox.backlog() > MAX_BACKLOG))
    }

    fn give_back_spare_gpus(&mut self) {
        let Session { jobs, settings, invocation, .. } = &*self.session;
        let has_started = |(index, job): (usize, &job::Job)| {
            job.verdict.is_some() || job.test.disabled || self.running.contains_key(&index)
        };
        if settings.retries == 0 && !invocation.repeats && jobs.iter().enumerate().rev().all(has_started) {
            let busy: Vec<usize> = self.running.values().flat_map(|attempt| attempt.gpus.clone()).collect();
            self.session.give_back_all_but(&busy);
        }
    }

    fn job_of(&self, number: usize) -> Option<usize> {
        self.members.get(number.checked_sub(1)?).copied()
    }

    fn has_to_wait(&self, index: usize) -> bool {
        self.session.jobs[index].after.iter().any(|earlier| self.put_off.contains(earlier))
    }

    fn answer(&mut self, socket: UnixStream) -> Result<()> {
        socket.set_read_timeout(Some(REQUEST_PATIENCE))?;
        // A launcher may have been killed before it spoke.
        let Ok(request) = launcher::receive::<Request>(&socket) else { return Ok(()) };
        let awaited = |index: &usize| self.started.contains(index) && self.session.jobs[*index].verdict.is_none();
        match self.job_of(request.number).filter(awaited) {
            Some(index) if !self.is_draining && !self.has_to_wait(index) && !self.put_off.contains(&index) => {
                self.running.insert(index, self.session.begin_attempt(index, &request, socket)?);
            }
            refused => {
                self.put_off.extend(refused);
                let _ = launcher::send(&socket, &None::<Grant>);
            }
        }
        Ok(())
    }

    fn handle(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Output { number, text } => {
                // Until the launcher has been answered, the lines are ctest's account of the command.
                if let Some(attempt) = self.job_of(number).and_then(|index| self.running.get_mut(&index)) {
                    attempt.log.write(text)?;
                } else if let Some(complaint) = text.strip_prefix(b"gpu-run: ") {
                    self.remark(complaint);
                }
            }
            Event::Remark(text) => self.remark(text),
            Event::Start { number, name } => {
                let index = self.job_of(number).filter(|index| is_named(&self.session.jobs[*index], name));
                let name = String::from_utf8_lossy(name);
                let index = index.with_context(|| {
                    format!("ctest started `{name}` where it had listed another test; did the build tree change?")
                })?;
                self.undecided.take_if(|undecided| *undecided == index);
                self.settle_undecided();
                self.started.insert(index);
                self.remarks.clear();
            }
            Event::Verdict { number, status, reason } => {
                self.settle_undecided();
                if let Some(index) = self.job_of(number).filter(|index| self.started.remove(index)) {
                    self.judge(index, status, reason)?;
                }
            }
        }
        Ok(())
    }

    fn remark(&mut self, text: &[u8]) {
        let text = String::from_utf8_lossy(text).trim().to_owned();
        if !text.is_empty() {
            self.remarks.drain(..(self.remarks.len() + 1).saturating_sub(REMARKS_KEPT));
            self.remarks.push_back(text);
        }
    }

    fn judge(&mut self, index: usize, status: TestStatus, reason: Option<String>) -> Result<()> {
        let result = if let Some(attempt) = self.running.remove(&index) {
            if status == TestStatus::Timeout {
                // ctest misses the processes that have left their parent, and they still use the GPU.
                tree::kill_marked(self.ctest.keeper_pid(), MARK, &attempt.mark);
            }
            self.end(index, attempt, status, reason)?
        } else if self.session.jobs[index].verdict.is_some() {
            return Ok(());
        } else if self.is_draining || self.is_interrupted() || self.put_off.contains(&index) || self.has_to_wait(index)
        {
            self.put_off.insert(index);
            return Ok(());
        } else {
            self.without_launcher(index, status, reason)
        };
        let job = &mut self.session.jobs[index];
        job.provisional = Some(job.follow(result));
        if self.session.invocation.repeats {
            self.undecided = Some(index);
        } else {
            self.settle(index);
        }
        Ok(())
    }

    /// A test that ends on being told to has not passed, whatever its status.
    fn end(
        &mut self,
        index: usize,
        attempt: Attempt,
        status: TestStatus,
        reason: Option<String>,
    ) -> Result<TestResult> {
        match self.is_interrupted() {
            true => self.session.end_attempt(index, attempt, TestStatus::NotRun, Some("interrupted".to_owned())),
            false => self.session.end_attempt(index, attempt, status, reason),
        }
    }

    /// ctest did not start it, or it was over before its launcher spoke.
    fn without_launcher(&self, index: usize, status: TestStatus, reason: Option<String>) -> TestResult {
        let job = &self.session.jobs[index];
        let (needed, sound) = (self.session.share_of(job).gpus, self.session.usable_gpus().len());
        let reason = match status {
            TestStatus::Disabled => None,
            TestStatus::NotRun if needed > sound => {
                let available = if self.session.holdings.len() > sound { sound } else { self.session.ceiling };
                Some(format!("it needs {}, and this run has {available}", counted(needed, "GPU")))
            }
            _ => Some(Vec::from_iter(self.remarks.iter().cloned()).join(" ")).filter(|it| !it.is_empty()).or(reason),
        };
        let attempts = u32::from(!matches!(status, TestStatus::NotRun | TestStatus::Disabled));
        TestResult { attempts, ..job::unstarted(job.test, job.suite, status, reason) }
    }

    fn settle_undecided(&mut self) {
        if let Some(index) = self.undecided.take() {
            self.settle(index);
        }
    }

    /// Makes a job's last attempt its verdict, unless it has a retry coming.
    fn settle(&mut self, index: usize) {
        let Session { settings, jobs, .. } = &mut *self.session;
        let job = &mut jobs[index];
        job.turns += 1;
        let is_retried = |last: &mut TestResult| {
            last.status.is_failure() && last.status != TestStatus::NotRun && job.turns <= settings.retries
        };
        match job.provisional.take_if(|last| !is_retried(last)) {
            Some(result) => self.session.conclude(index, result),
            None => {
                self.put_off.insert(index);
                self.is_draining |= settings.stop_on_failure;
            }
        }
    }

    /// After ctest has ended with `status`.
    fn account(&mut self, status: u8) -> Result<()> {
        self.settle_undecided();
        for (index, attempt) in std::mem::take(&mut self.running) {
            let result = self.end(index, attempt, TestStatus::NotRun, Some("ctest ended before it did".to_owned()))?;
            let result = self.session.jobs[index].follow(result);
            self.session.conclude(index, result);
            ensure!(self.is_interrupted(), "ctest ended with status {status} while tests were running");
        }
        ensure!(
            !self.remarks.iter().any(|remark| remark.starts_with("Problem executing post-test")),
            "a command in the project's {AFTER_TESTS} failed"
        );
        let is_open = |index: &usize| self.session.jobs[*index].verdict.is_none() && !self.put_off.contains(index);
        if !self.is_draining && !self.is_interrupted() && self.members.iter().any(is_open) {
            let remarks = Vec::from_iter(self.remarks.iter().cloned()).join("\n");
            bail!("ctest ended with status {status} before it had run every test. It says:\n{remarks}");
        }
        Ok(())
    }
}

/// The listing has lost the bytes of a name that are not UTF-8.
fn is_named(job: &job::Job, first_line: &[u8]) -> bool {
    let name = &job.test.name;
    name.contains(char::REPLACEMENT_CHARACTER) || name.split('\n').next().map(str::as_bytes) == Some(first_line)
}
