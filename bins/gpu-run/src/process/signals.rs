//! Signals as events that can be waited for beside other input.

use std::fs;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result};
use lib_common::Status;
use nix::libc::{SI_KERNEL, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

#[derive(Clone, Copy, Debug)]
pub struct Caught {
    pub number: i32,
    /// Typed at a terminal, which has sent it to the whole foreground job.
    pub from_keyboard: bool,
}

pub struct Signals {
    delivery: SignalDelivery<UnixStream, WithRawSiginfo>,
    first: Option<i32>,
}

impl Signals {
    /// Catches the signals that ask a program to end. A child's exit only ends a wait.
    pub fn catch() -> Result<Self> {
        let hangup = (!is_ignored(SIGHUP)).then_some(SIGHUP);
        let numbers = [SIGINT, SIGTERM, SIGQUIT, SIGCHLD].into_iter().chain(hangup);
        let delivery = UnixStream::pair()
            .and_then(|(read, write)| SignalDelivery::with_pipe(read, write, WithRawSiginfo, numbers))
            .context("cannot catch signals")?;
        Ok(Self { delivery, first: None })
    }

    /// The requests to end that have come since the last call.
    pub fn take(&mut self) -> Vec<Caught> {
        let requests = self.delivery.pending().filter(|info| info.si_signo != SIGCHLD);
        let caught: Vec<Caught> = requests
            .map(|info| Caught {
                number: info.si_signo,
                from_keyboard: info.si_code == SI_KERNEL && info.si_signo != SIGHUP,
            })
            .collect();
        self.first = self.first.or(caught.first().map(|signal| signal.number));
        caught
    }

    /// The first request to end, if there has been one.
    pub fn interruption(&mut self) -> Option<i32> {
        self.take();
        self.first
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.delivery.get_read().as_fd()
    }
}

/// The status of a program that `signal` has ended, as a shell gives it.
pub fn status_after(signal: i32) -> Status {
    Status(128 | (signal & 0x7f) as u8)
}

/// As `nohup` leaves SIGHUP.
fn is_ignored(signal: i32) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}
