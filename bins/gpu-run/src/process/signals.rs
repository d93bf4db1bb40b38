//! Signals as events that can be waited for beside other input.

use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use lib_common::Status;
use nix::libc::{SI_KERNEL, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

/// `timeout` signals its child and then its whole group. That is one request, not two.
const ECHO: Duration = Duration::from_millis(100);

/// Requests are counted rather than handed out, so that whoever looks first cannot hide one from the others.
pub struct Signals {
    delivery: SignalDelivery<UnixStream, WithRawSiginfo>,
    requests: Vec<(i32, Instant)>,
    heeds_keyboard: bool,
}

impl Signals {
    /// Catches the signals that ask a program to end. A child's exit only ends a wait.
    pub fn catch() -> Result<Self> {
        let hangup = (!lib_common::process::ignores_signal(SIGHUP)).then_some(SIGHUP);
        let numbers = [SIGINT, SIGTERM, SIGQUIT, SIGCHLD].into_iter().chain(hangup);
        let delivery = UnixStream::pair()
            .and_then(|(read, write)| SignalDelivery::with_pipe(read, write, WithRawSiginfo, numbers))
            .context("cannot catch signals")?;
        Ok(Self { delivery, requests: Vec::new(), heeds_keyboard: true })
    }

    /// Whether a signal that was typed at the terminal, which sends it to the whole foreground job, is a request.
    pub fn heed_keyboard(&mut self, heeds: bool) {
        self.heeds_keyboard = heeds;
    }

    /// How many requests to end there have been.
    pub fn requests(&mut self) -> usize {
        for info in self.delivery.pending().filter(|info| info.si_signo != SIGCHLD) {
            let is_typed = info.si_code == SI_KERNEL && info.si_signo != SIGHUP;
            let is_echo = self.requests.last().is_some_and(|(last, at)| *last == info.si_signo && at.elapsed() < ECHO);
            if !is_echo && (self.heeds_keyboard || !is_typed) {
                self.requests.push((info.si_signo, Instant::now()));
            }
        }
        self.requests.len()
    }

    /// The first request to end, if there has been one.
    pub fn interruption(&mut self) -> Option<i32> {
        self.requests();
        self.requests.first().map(|(number, _)| *number)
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
