//! Owning the life of every process that a test or a command starts.

mod exit_watch;
pub mod hang;
pub mod keeper;
mod open_files;
mod signals;
mod stacks;
mod supervised;
pub mod tree;

use std::os::fd::BorrowedFd;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

pub use exit_watch::ExitWatch;
pub use open_files::OpenFiles;
pub use signals::{Signals, status_after};
pub use supervised::{Kind, Supervised, Supervisor};

/// Returns when a descriptor can be read, a signal has come or `limit` has passed.
pub fn await_input(descriptors: &[BorrowedFd], limit: Option<Duration>) {
    let mut watched: Vec<PollFd> = descriptors.iter().map(|fd| PollFd::new(*fd, PollFlags::POLLIN)).collect();
    let limit = limit.map_or(PollTimeout::NONE, |limit| PollTimeout::try_from(limit).unwrap_or(PollTimeout::MAX));
    // Callers look at every source afterwards, so an interrupted wait needs no care.
    let _ = poll(&mut watched, limit);
}
