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
    pub seconds: f64,
}

impl RunLimit {
    pub fn from_now(limit: Duration) -> Self {
        Self { deadline: Instant::now() + limit, seconds: limit.as_secs_f64() }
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
        let is_default_plain = !tests.iter().any(|test| test.timeout.is_none() && acts_at_timeout(test));
        Self {
            own: plain.filter_map(|test| Some((test.number, test.timeout.filter(is_finite)?))).collect(),
            default: default.filter(|seconds| is_default_plain && is_finite(seconds)),
        }
    }

    pub fn own(&self, test: &ListedTest) -> Option<f64> {
        self.own.get(&test.number).copied()
    }

    /// `announced` is ctest's line about the test's limit. Only that tells a `TIMEOUT` of 0 from none in older releases.
    pub fn of(&self, test: &ListedTest, announced: Option<&str>) -> Option<f64> {
        if test.timeout.is_some() {
            return self.own(test);
        }
        let seconds = announced.map(|line| line.rsplit(' ').next().and_then(|word| word.parse::<f64>().ok()));
        let applies = |limit: &f64| seconds.is_none_or(|it| it.is_some_and(|it| 0.0 < it && it <= for_ctest(*limit)));
        self.default.filter(applies)
    }
}

fn is_finite(seconds: &f64) -> bool {
    0.0 < *seconds && *seconds < ENDLESS_SECONDS - 2.0 * MARGIN_SECONDS
}

/// The limit that ctest is given in place of one that gpu-run enforces.
pub fn for_ctest(seconds: f64) -> f64 {
    seconds.ceil() + MARGIN_SECONDS
}

pub fn is_announcement(line: &[u8]) -> bool {
    line.starts_with(b"Test timeout ") || line.starts_with(b"No test timeout")
}
