//! Noticing a stream that was piped to a tool which was not told to read it.

use std::fs;
use std::io::{self, Read};
use std::os::unix::process::parent_id;

use nix::fcntl::{SpliceFFlags, tee};

const START: &[u8] = br#"{"type":"begin","#;

/// Takes nothing from stdin and never waits: it may be a loop's list, or a CI runner's idle pipe.
pub(crate) fn is_waiting_on_stdin() -> bool {
    let Ok((mut copy, writer)) = io::pipe() else { return false };
    let mut start = [0; START.len()];
    tee(io::stdin(), &writer, START.len(), SpliceFFlags::SPLICE_F_NONBLOCK) == Ok(START.len())
        && copy.read_exact(&mut start).is_ok()
        && start == START
        && is_stdin_ours_alone()
}

/// A pipe that the parent has too may be meant for another command, as in `a | b - <(this)`.
fn is_stdin_ours_alone() -> bool {
    let [own, parents] =
        ["self".to_owned(), parent_id().to_string()].map(|id| fs::read_link(format!("/proc/{id}/fd/0")));
    matches!((own, parents), (Ok(own), Ok(parents)) if own != parents)
}
