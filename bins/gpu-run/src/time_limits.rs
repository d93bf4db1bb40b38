//! The time limits of the tests and of the whole run.
//!
//! ctest kills a test the moment that its time is up, which leaves nothing to examine, and to pause a test any sooner
//! would take time from it. So ctest is given longer limits, and gpu-run enforces the real ones.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use lib_common::ctest::ListedTest;

/// Time enough to examine a test.
const MARGIN_SECONDS: f64 = 60.0;
/// What ctest itself takes for no limit.
pub const ENDLESS_SECONDS: f64 = 1e7;

/// `--time-limit`.
#[derive(Clone, Copy)]
pub struct RunLimit {
    pub deadline: Instant,
    seconds: f64,
}

impl RunLimit {
    pub fn from_now(limit: Duration) -> Self {
        Self { deadline: Instant::now() + limit, seconds: limit.as_secs_f64() }
    }

    /// The reason of the tests that it cuts short. `lifecycle` knows them by these words.
    pub fn reason(self) -> String {
        format!("the run reached its time limit of {} s", self.seconds)
    }

    pub fn time_left(self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }
}

/// The limits that gpu-run enforces, in seconds. ctest keeps the others.
#[derive(Default)]
pub struct TestLimits {
    /// By the test's number.
    own: HashMap<usize, f64>,
    pub default: Option<f64>,
}

impl TestLimits {
    pub fn new(tests: &[&ListedTest], default: Option<f64>) -> Self {
        let acts_at_timeout = |test: &ListedTest| {
            ["TIMEOUT_AFTER_MATCH", "TIMEOUT_SIGNAL_NAME"].iter().any(|name| test.property(name).is_some())
        };
        let mut namesakes: HashMap<&[u8], usize> = HashMap::new();
        for test in tests {
            *namesakes.entry(&test.raw_name).or_default() += 1;
        }
        // A property goes to every test of a name.
        let plain = tests.iter().filter(|test| !acts_at_timeout(test) && namesakes[&*test.raw_name] == 1);
        let is_default_plain =
            !tests.iter().any(|test| test.timeout.is_none_or(|it| it <= 0.0) && acts_at_timeout(test));
        Self {
            own: plain.filter_map(|test| Some((test.number, test.timeout.filter(is_finite)?))).collect(),
            default: default.filter(|seconds| is_default_plain && is_finite(seconds)),
        }
    }

    pub fn own(&self, test: &ListedTest) -> Option<f64> {
        self.own.get(&test.number).copied()
    }

    /// `announced` is the limit that ctest says it has set. Older releases let `--timeout` override a `TIMEOUT` of 0.
    pub fn of(&self, test: &ListedTest, announced: Option<f64>) -> Option<f64> {
        match test.timeout {
            Some(seconds) if seconds > 0.0 => self.own(test),
            Some(_) => self.default.filter(|limit| announced == Some(for_ctest(*limit))),
            None => self.default,
        }
    }
}

fn is_finite(seconds: &f64) -> bool {
    0.0 < *seconds && *seconds < ENDLESS_SECONDS - 2.0 * MARGIN_SECONDS
}

/// The limit that ctest is given in place of one that gpu-run enforces.
pub fn for_ctest(seconds: f64) -> f64 {
    seconds.ceil() + MARGIN_SECONDS
}

pub fn announced_in(line: &[u8]) -> Option<f64> {
    str::from_utf8(line.strip_prefix(b"Test timeout computed to be: ")?).ok()?.trim().parse().ok()
}
