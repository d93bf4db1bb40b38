//! Notices a stream that was piped to a tool which was not told to read it.
//!
//! Nothing is taken from stdin, which may be a loop's list, a CI runner's idle pipe or another command's input.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::os::unix::process::parent_id;
use std::path::PathBuf;
use std::process::{self, Command};
use std::time::{Duration, Instant};
use std::{env, thread};

use nix::fcntl::{SpliceFFlags, tee};
use nix::poll::{PollFd, PollFlags, poll};

use crate::text;

/// They hold their command's stdin open, but never read it.
const WRAPPERS: [&str; 10] =
    ["timeout", "time", "sudo", "doas", "setsid", "flock", "strace", "ltrace", "perf", "xvfb-run"];
const TOOLS: [&str; 5] = ["rocm-detect", "ctest-label-verify", "gpu-run", "cov-merge", "report-render"];
/// How long some other command before this one gets to write its first bytes.
const PATIENCE: Duration = Duration::from_secs(2);
const POLL_MILLISECONDS: u8 = 20;
const HEAD_BYTES: usize = 4096;
/// Set for a watcher, to the process whose end it waits for.
const WATCHED: &str = "ROCM_CI_INTERNAL_WATCH";

/// Whether a stream is on stdin, and no other process can read it. If one is still to come, this waits for it.
pub(crate) fn is_lost() -> bool {
    sharing_ancestor().is_none() && stream_arrives()
}

/// [`is_lost`] without waiting.
pub(crate) fn is_lost_by_now() -> bool {
    sharing_ancestor().is_none() && has_stream()
}

/// In `a | { this; other; } | b`, only the shell's end shows whether `other` reads the stream. So a copy of this
/// program waits for that, and then tells `b`. It delays nobody, since the shell holds the pipe to `b` just as long.
pub(crate) fn leave_watcher() {
    let own = process::id();
    if let Some(shell) = sharing_ancestor()
        && pipe(own, 0).is_some()
        && pipe(own, 1).is_some_and(|stdout| pipe(shell, 1) == Some(stdout))
        && (has_stream() || follows_a_tool(&earlier_stages()))
        && let Ok(program) = env::current_exe()
    {
        let _ = Command::new(program).args(env::args_os().skip(1)).env(WATCHED, shell.to_string()).spawn();
    }
}

/// In a watcher, waits and says whether the stream was left unread.
pub(crate) fn watch() -> Option<bool> {
    let shell: u32 = env::var(WATCHED).ok()?.parse().ok()?;
    let holds = |descriptor| pipe(shell, descriptor).is_some_and(|it| Some(it) == pipe(process::id(), descriptor));
    while holds(0) && holds(1) {
        thread::sleep(Duration::from_millis(POLL_MILLISECONDS.into()));
    }
    Some(!holds(0) && stream_arrives())
}

fn stream_arrives() -> bool {
    let (stdin, start) = (io::stdin(), Instant::now());
    let is_ready = |wait: u8| poll(&mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)], wait) != Ok(0);
    while !is_ready(POLL_MILLISECONDS) {
        // A filter in between may hold back the stream of one of our tools for any time.
        let earlier = earlier_stages();
        if earlier.is_empty() || start.elapsed() > PATIENCE && !follows_a_tool(&earlier) {
            break;
        }
    }
    has_stream()
}

fn follows_a_tool(earlier_stages: &[u32]) -> bool {
    earlier_stages.iter().any(|id| runs_one_of(*id, &TOOLS))
}

fn has_stream() -> bool {
    let Ok(head) = peek() else { return false };
    let mut plain = Vec::new();
    // The head of a gzipped stream ends in an error.
    let _ = text::decoded(&head[..]).and_then(|head| head.take(HEAD_BYTES as u64).read_to_end(&mut plain));
    plain.retain(|byte| !byte.is_ascii_whitespace());
    plain.starts_with(br#"{"type":""#)
}

fn peek() -> io::Result<Vec<u8>> {
    let mut stdin = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut head = vec![0; HEAD_BYTES];
    let length = if stdin.metadata()?.file_type().is_fifo() {
        let (mut copy, writer) = io::pipe()?;
        tee(&stdin, writer, HEAD_BYTES, SpliceFFlags::SPLICE_F_NONBLOCK)?;
        copy.read(&mut head)?
    } else if stdin.metadata()?.is_file() {
        let offset = io::Seek::stream_position(&mut stdin)?;
        stdin.read_at(&mut head, offset)?
    } else {
        0
    };
    head.truncate(length);
    Ok(head)
}

/// The nearest ancestor, other than a wrapper, that has this stdin too and so may give it to another command.
fn sharing_ancestor() -> Option<u32> {
    let (own, mut ancestor) = (descriptor(process::id(), 0), parent_id());
    while runs_one_of(ancestor, &WRAPPERS) {
        let status = fs::read_to_string(format!("/proc/{ancestor}/status")).ok()?;
        ancestor = status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())?;
    }
    (descriptor(ancestor, 0) == own).then_some(ancestor)
}

/// The processes whose stdout leads to our stdin, directly or through others.
fn earlier_stages() -> Vec<u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let mut writers: Vec<(u32, PathBuf)> = ids.filter_map(|id| Some((id, pipe(id, 1)?))).collect();
    let (mut stages, mut inputs) = (Vec::new(), Vec::from_iter(pipe(process::id(), 0)));
    while let Some(input) = inputs.pop() {
        for (id, _) in writers.extract_if(.., |(_, output)| *output == input) {
            stages.push(id);
            inputs.extend(pipe(id, 0));
        }
    }
    stages
}

/// The kernel keeps only the start of a long name.
fn runs_one_of(id: u32, programs: &[&str]) -> bool {
    const NAME_BYTES: usize = 15;
    let name = fs::read_to_string(format!("/proc/{id}/comm")).unwrap_or_default();
    programs.iter().any(|program| program[..program.len().min(NAME_BYTES)] == *name.trim_end())
}

fn descriptor(id: u32, number: u8) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{id}/fd/{number}")).ok()
}

fn pipe(id: u32, number: u8) -> Option<PathBuf> {
    descriptor(id, number).filter(|target| target.as_os_str().as_encoded_bytes().starts_with(b"pipe:"))
}
