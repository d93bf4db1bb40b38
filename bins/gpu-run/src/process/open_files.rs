//! The limit on open files. gpu-run needs more of them than ctest, but its children get the user's limit.

use std::io;

use nix::sys::resource::{Resource, getrlimit, rlim_t, setrlimit};

/// A running test has a log, its launcher's socket and a pidfd.
const PER_TEST: rlim_t = 3;
/// For the streams, the leases and the keepers.
const RESERVED: rlim_t = 32;

#[derive(Clone, Copy)]
pub struct OpenFiles {
    soft: rlim_t,
    hard: rlim_t,
}

impl OpenFiles {
    /// Raises this process's limit as far as it may, and returns the earlier one.
    pub fn raise() -> io::Result<Self> {
        let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
        // If this is refused, fewer tests run at once.
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
        Ok(Self { soft, hard })
    }

    pub fn restore(self) -> io::Result<()> {
        Ok(setrlimit(Resource::RLIMIT_NOFILE, self.soft, self.hard)?)
    }

    /// How many tests can run at once while `others` more files are open.
    pub fn room_for_tests(others: usize) -> usize {
        let limit = getrlimit(Resource::RLIMIT_NOFILE).map_or(rlim_t::MAX, |(soft, _)| soft);
        (limit.saturating_sub(RESERVED + others as rlim_t) / PER_TEST).max(1) as usize
    }
}
