//! Ends an attempt when its time is up, after a look at its processes.

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use crate::process::hang;
use crate::process::tree::{self, Family};

/// If the test's own process has ended, ctest's verdict is on its way, unless a child holds the output open.
const VERDICT_PATIENCE: Duration = Duration::from_millis(1500);
/// ctest rounds its times, and reads its clock a little after a test has ended.
const ROUNDING_SECONDS: f64 = 0.05;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    OfTest,
    OfRun,
}

pub struct Watchdog {
    family: Family,
    /// Whether ctest may take the test for passed. It must not if it acts on that, as it does for a fixture's setup.
    may_interrupt: bool,
    seconds: Option<f64>,
    /// When to look at it next.
    pub deadline: Option<Instant>,
    has_waited_for_verdict: bool,
    fired: Option<(Limit, Receiver<String>)>,
}

impl Watchdog {
    pub fn start(family: Family, seconds: Option<f64>, may_interrupt: bool) -> Self {
        let deadline = seconds.map(|seconds| Instant::now() + Duration::from_secs_f64(seconds));
        Self { family, may_interrupt, seconds, deadline, has_waited_for_verdict: false, fired: None }
    }

    pub fn check(&mut self, now: Instant, is_run_over: bool) {
        let is_due = self.deadline.is_some_and(|deadline| now >= deadline);
        if self.fired.is_some() || !(is_due || is_run_over) {
            return;
        }
        if !self.has_waited_for_verdict && !tree::is_alive(self.family.first) {
            (self.deadline, self.has_waited_for_verdict) = (Some(now + VERDICT_PATIENCE), true);
        } else if is_due || !self.has_waited_for_verdict {
            let limit = if is_run_over { Limit::OfRun } else { Limit::OfTest };
            self.fired = Some((limit, hang::examine_and_end(self.family.clone(), self.may_interrupt)));
            self.deadline = None;
        }
    }

    /// The limit that the attempt has run past. `seconds` is its time by ctest's clock.
    pub fn exceeded(&self, seconds: f64) -> Option<Limit> {
        let is_late = self.seconds.is_some_and(|limit| seconds > limit + ROUNDING_SECONDS);
        self.fired.as_ref().map(|(limit, _)| *limit).or(is_late.then_some(Limit::OfTest))
    }

    /// ctest misses the processes that have left their parent, and they still use the GPU.
    pub fn kill_rest(&self) {
        self.family.kill_marked();
    }

    pub fn processes(&self) -> Option<String> {
        self.fired.as_ref()?.1.try_recv().ok().filter(|record| !record.is_empty())
    }
}
