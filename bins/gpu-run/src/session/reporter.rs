//! Tells the results, on a thread of its own: a slow reader of the stream must not hold up a
//! launcher, whose wait would count against its test's time limit.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use console::style;
use lib_common::records::{CoverageData, Finding, TestResult, TestStatus};
use lib_common::terminal::inert;
use lib_common::text::counted;
use lib_common::{Stage, Status};

use crate::devices::joined;

const FAILURES_NAMED: usize = 20;

pub enum News {
    Started(String),
    Result(Box<TestResult>),
    Counters(CoverageData),
    Finding(Finding),
    Note(String),
}

pub struct Outbox<'a> {
    sender: Sender<News>,
    backlog: &'a AtomicUsize,
}

pub struct Reporter<'a> {
    receiver: Receiver<News>,
    backlog: &'a AtomicUsize,
}

pub fn pair(backlog: &AtomicUsize) -> (Outbox<'_>, Reporter<'_>) {
    let (sender, receiver) = channel();
    (Outbox { sender, backlog }, Reporter { receiver, backlog })
}

impl Outbox<'_> {
    pub fn send(&self, news: News) {
        self.backlog.fetch_add(1, Ordering::Relaxed);
        // The reporter listens until the last outbox is dropped.
        let _ = self.sender.send(news);
    }

    /// How much news the stream's reader has yet to make room for.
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

impl Reporter<'_> {
    pub fn run(self, stage: &Stage, expected: usize, logs: &Path) {
        let began = Instant::now();
        let bar = stage.progress(expected as u64);
        bar.enable_steady_tick(Duration::from_secs(1));
        let mut tally = Tally::default();
        for news in &self.receiver {
            match news {
                News::Started(name) => bar.set_message(inert(&name)),
                News::Result(result) => {
                    tell(stage, &result);
                    tally.add(&result);
                    bar.inc(1);
                }
                News::Counters(data) => stage.emit(&data),
                News::Finding(finding) => stage.report(finding),
                News::Note(note) => stage.note(note),
            }
            self.backlog.fetch_sub(1, Ordering::Relaxed);
        }
        bar.finish_and_clear();
        if tally.statuses.contains_key(&TestStatus::Skipped) && !tally.has_run_any() {
            stage.report(Finding::warning("all-skipped", "every test that was started skipped itself; see their logs"));
        }
        let summary = tally.summary(began.elapsed(), logs);
        if stage.shows_tables() {
            stage.print(format!("\n{summary}\n"));
        } else {
            stage.note(summary);
        }
    }
}

fn tell(stage: &Stage, result: &TestResult) {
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
    if let Some(log) = result.log.as_ref().filter(|_| result.status.is_failure()) {
        let tail: String =
            result.log_tail.iter().flat_map(|tail| tail.lines()).flat_map(|line| ["\n  | ", line]).collect();
        stage.note(format!("{word}: {}{reason}; its log is {log}{tail}", inert(&result.name)));
    } else if result.flaky {
        let message = format!("`{}` passed only on attempt {}", result.name, result.attempts);
        stage.report(Finding::warning("flaky-test", message).for_test(&result.name));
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
