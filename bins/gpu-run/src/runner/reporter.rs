//! Writes the results, on a thread of its own: a slow reader of the stream must not hold up a
//! launcher, whose wait would count against its test's time limit.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::Scope;
use std::time::{Duration, Instant};

use console::style;
use lib_common::records::{CoverageData, Finding, TestResult, TestStatus};
use lib_common::terminal::inert;
use lib_common::text::counted;
use lib_common::{Stage, Status, codes};

use crate::devices::joined;
use crate::plan::Plan;
use crate::planned_test::Selection;

const FAILURES_NAMED: usize = 20;

pub enum Message {
    Started(String),
    Result(Box<TestResult>),
    Coverage(CoverageData),
    Finding(Finding),
    Note(String),
}

/// The thread prints the summary and ends when this is dropped.
pub struct Reporter {
    sender: Sender<Message>,
    backlog: Arc<AtomicUsize>,
}

impl Reporter {
    pub fn spawn<'a>(scope: &'a Scope<'a, '_>, stage: &'a Stage, plan: &Plan, logs: PathBuf) -> Self {
        let own = plan.tests.iter().filter(|test| test.selection != Selection::SharedFixture);
        let expected = own.count() + plan.excluded.len();
        let ((sender, receiver), backlog) = (channel(), Arc::default());
        let reporter = Self { sender, backlog: Arc::clone(&backlog) };
        scope.spawn(move || report_all(stage, receiver, &backlog, expected, &logs));
        reporter
    }

    pub fn send(&self, message: Message) {
        self.backlog.fetch_add(1, Ordering::Relaxed);
        let _ = self.sender.send(message);
    }

    /// How many messages wait for the stream's reader.
    pub fn backlog(&self) -> usize {
        self.backlog.load(Ordering::Relaxed)
    }
}

#[derive(Default)]
struct Tally {
    statuses: BTreeMap<TestStatus, usize>,
    flaky: usize,
    failures: Vec<String>,
}

fn report_all(stage: &Stage, receiver: Receiver<Message>, backlog: &AtomicUsize, expected: usize, logs: &Path) {
    let began = Instant::now();
    let bar = stage.progress(expected as u64);
    bar.enable_steady_tick(Duration::from_secs(1));
    let mut tally = Tally::default();
    for message in receiver {
        match message {
            Message::Started(name) => bar.set_message(inert(&name)),
            Message::Result(result) => {
                report(stage, &result);
                tally.add(&result);
                bar.inc(1);
            }
            Message::Coverage(data) => stage.emit(&data),
            Message::Finding(finding) => stage.report(finding),
            Message::Note(note) => stage.note(note),
        }
        backlog.fetch_sub(1, Ordering::Relaxed);
    }
    bar.finish_and_clear();
    if tally.statuses.contains_key(&TestStatus::Skipped) && !tally.has_run_any() {
        stage.report(codes::ALL_SKIPPED.finding("every test that was started skipped itself; see their logs"));
    }
    let summary = tally.summary(began.elapsed(), logs);
    if stage.shows_tables() {
        stage.print(format!("\n{summary}\n"));
    } else {
        stage.note(summary);
    }
}

fn report(stage: &Stage, result: &TestResult) {
    stage.emit(result);
    let word = if result.flaky { "flaky" } else { result.status.name() };
    let reason = result.reason.as_ref().map(|reason| format!(" ({})", inert(reason))).unwrap_or_default();
    if stage.shows_tables() {
        let word = match result.status {
            status if status.is_failure() => style(word).red(),
            TestStatus::Passed if !result.flaky => style(word).green(),
            _ => style(word).yellow(),
        };
        let place = if result.gpus.is_empty() { String::new() } else { format!("GPU {}", joined(&result.gpus)) };
        stage.print(format!("{word:<8} {:>8.2} s  {place:<7} {}{reason}\n", result.seconds, inert(&result.name)));
    }
    if result.status.is_failure() {
        stage.raise(Status::CHECK_FAILED);
    }
    if let Some(log) = &result.log
        && result.status.is_failure()
    {
        let tail: String =
            result.log_tail.iter().flat_map(|tail| tail.lines()).flat_map(|line| ["\n  | ", line]).collect();
        stage.note(format!("{word}: {}{reason}; its log is {log}{tail}", inert(&result.name)));
    } else if result.flaky {
        let message = format!("`{}` passed only on attempt {}", result.name, result.attempts);
        stage.report(codes::FLAKY_TEST.finding(message).for_test(&result.name));
    }
}

impl Tally {
    fn add(&mut self, result: &TestResult) {
        *self.statuses.entry(result.status).or_default() += 1;
        self.flaky += usize::from(result.flaky);
        if result.status.is_failure() && self.failures.len() < FAILURES_NAMED {
            let reason = result.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
            self.failures.push(inert(&format!("  {:<8} {}{reason}", result.status.name(), result.name)));
        }
    }

    fn has_run_any(&self) -> bool {
        self.statuses.keys().any(|status| *status == TestStatus::Passed || status.is_failure())
    }

    fn summary(&self, elapsed: Duration, logs: &Path) -> String {
        let part = |(status, count): (&TestStatus, &usize)| match status {
            TestStatus::Passed if self.flaky > 0 => format!("{count} passed ({} flaky)", self.flaky),
            _ => format!("{count} {}", status.name()),
        };
        let parts: String = self.statuses.iter().map(|entry| format!(", {}", part(entry))).collect();
        let total = counted(self.statuses.values().sum::<usize>(), "test");
        let head = format!("{total} in {:.1} s{parts}; logs are in {}", elapsed.as_secs_f64(), logs.display());
        [&[head][..], &self.failures].concat().join("\n")
    }
}
