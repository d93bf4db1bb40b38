//! Leases on GPUs, which hold across processes, users and containers.
//!
//! A GPU is leased while any process has its file locked. gpu-run, its keeper and each test share
//! that lock, so the GPU is free again exactly when the last of them is gone.

mod lock_dir;
pub mod nested;
mod queue;
pub mod status;

use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, process};

use anyhow::Result;
use lib_common::records::Gpu;
use lib_common::text::counted;
use lib_common::{Stage, codes};
use serde::{Deserialize, Serialize};

use self::lock_dir::{DirGuard, LockDir, LockFile};
use self::queue::Ticket;
use crate::host;
use crate::process::{Signals, await_input, status_after};
use crate::run_dir::plain_name;
use crate::time_limits::RunLimit;

const SUFFIX: &str = ".lease";
const RETRY_INTERVAL: Duration = Duration::from_millis(40);
/// Another process locks the directory for microseconds, unless it is not getting any CPU.
const LOCK_INTERVAL: Duration = Duration::from_millis(2);
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
const REMINDER_INTERVAL: Duration = Duration::from_secs(300);
const MAX_COMMAND_CHARS: usize = 200;

/// The same in every container, which the GPU's index is not.
pub fn name_of(gpu: &Gpu) -> String {
    let card = gpu.pci.clone().or_else(|| gpu.uuid.clone());
    let card = card.unwrap_or_else(|| format!("{}-{}", gpu.vendor, gpu.index.unwrap_or_default()));
    format!("{}-p{}", plain_name(&card.to_lowercase(), ":"), gpu.partition)
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Holder {
    user: String,
    hostname: String,
    pid: u32,
    command: String,
    since: f64,
}

impl Holder {
    fn this_process() -> Self {
        let words = ["gpu-run".into()].into_iter().chain(env::args_os().skip(1));
        Self {
            user: host::user(),
            hostname: host::name(),
            pid: process::id(),
            command: lib_common::process::quoted(words).chars().take(MAX_COMMAND_CHARS).collect(),
            since: host::now(),
        }
    }

    fn describe(&self) -> String {
        format!("{} (pid {} on {}: {})", self.user, self.pid, self.hostname, self.command)
    }
}

/// As many GPUs as are free, up to `most`, once there are `least`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Demand {
    pub least: usize,
    pub most: usize,
}

pub struct LeaseSettings {
    pub lock_dir: PathBuf,
    pub parent: Option<nested::Parent>,
    pub timeout: Option<Duration>,
    pub run_limit: Option<RunLimit>,
}

impl LeaseSettings {
    fn open_dir(&self) -> Result<LockDir> {
        LockDir::open(self.parent.as_ref().map_or(&self.lock_dir, |parent| &parent.lock_dir))
    }
}

pub struct Lease {
    pub gpu: Gpu,
    /// A process that locks this file shared keeps the lease alive.
    pub path: PathBuf,
    file: LockFile,
}

impl Lease {
    /// The keepers share this lock and lose it too. What a test has left running has its own.
    pub fn release(&self) {
        // At worst the GPU stays leased until the run ends.
        let _ = self.file.0.unlock();
    }

    pub fn descriptor(&self) -> RawFd {
        self.file.0.as_raw_fd()
    }
}

/// Waits for the GPUs. `None` is a signal or the time limit, which has been reported.
pub fn acquire(
    stage: &Stage,
    settings: &LeaseSettings,
    pool: &[Gpu],
    demand: Demand,
    signals: &mut Signals,
) -> Result<Option<Vec<Lease>>> {
    if demand.most == 0 {
        return Ok(Some(Vec::new()));
    }
    let dir = settings.open_dir()?;
    let began = Instant::now();
    let mut ticket: Option<Ticket> = None;
    let mut told: Option<Instant> = None;
    loop {
        let (obstacle, pause, slack) = match dir.try_lock()? {
            None => (format!("another process has locked {}", dir.path.display()), LOCK_INTERVAL, LOCK_TIMEOUT),
            Some(guard) => match try_take(&guard, pool, demand, ticket.as_ref())? {
                Ok(leases) => {
                    // Leave the queue before unlocking, or the next in line would keep more GPUs for this one.
                    drop(ticket);
                    return Ok(Some(leases));
                }
                Err(holders) => {
                    match &ticket {
                        Some(ticket) => ticket.renew()?,
                        None => ticket = Some(Ticket::take(&guard, pool, demand)?),
                    }
                    (holders, RETRY_INTERVAL, Duration::ZERO)
                }
            },
        };
        let (wanted, waited) = (counted(demand.least, "GPU"), began.elapsed());
        if let Some(limit) = settings.timeout.filter(|limit| waited >= *limit + slack) {
            let message = format!(
                "could not get {wanted} within {} s: {obstacle}; try later, or raise --lease-timeout",
                limit.as_secs_f64()
            );
            stage.report(codes::LEASE_TIMEOUT.finding(message));
            return Ok(None);
        }
        if let Some(limit) = settings.run_limit.filter(|limit| limit.time_left().is_zero()) {
            let message =
                format!("the run reached its time limit of {} s while waiting for {wanted}: {obstacle}", limit.seconds);
            stage.report(codes::TIME_LIMIT.finding(message));
            return Ok(None);
        }
        if waited >= slack && told.is_none_or(|told| told.elapsed() >= REMINDER_INTERVAL) {
            stage.note(format!("waiting for {wanted}: {obstacle}"));
            told = Some(Instant::now());
        }
        await_input(&[signals.as_fd()], Some(pause));
        if let Some(signal) = signals.interruption() {
            stage.raise(status_after(signal));
            return Ok(None);
        }
    }
}

/// Leases some of `gpus` if enough are free right now, and no one waits for them.
pub fn take_if_free(settings: &LeaseSettings, gpus: &[Gpu], demand: Demand) -> Result<Vec<Lease>> {
    let dir = settings.open_dir()?;
    let Some(guard) = dir.try_lock()? else { return Ok(Vec::new()) };
    Ok(try_take(&guard, gpus, demand, None)?.unwrap_or_default())
}

/// Takes all that is needed or nothing. The inner `Err` says who is in the way.
fn try_take(
    guard: &DirGuard,
    pool: &[Gpu],
    demand: Demand,
    ticket: Option<&Ticket>,
) -> Result<Result<Vec<Lease>, String>> {
    let mut ahead = queue::waiters(guard)?;
    ahead.retain(|waiter| ticket.is_none_or(|own| waiter.place < own.place));
    let is_free = |name: &str| Ok(guard.file(&file_name(name))?.try_take()?);
    let reserved = queue::reservations(&ahead, is_free)?;

    let mut taken = Vec::new();
    let mut obstacles: Vec<(String, Vec<String>)> = Vec::new();
    for gpu in pool {
        let name = name_of(gpu);
        let file = guard.file(&file_name(&name))?;
        let obstacle = if let Some((_, waiter)) = reserved.iter().find(|(kept, _)| *kept == name) {
            format!("kept for {}, who asked first", waiter.holder.describe())
        } else if file.try_take()? {
            taken.push(Lease { gpu: gpu.clone(), path: guard.path(&file_name(&name)), file });
            continue;
        } else {
            format!("held by {}", file.read_json().as_ref().map_or("another program".to_owned(), Holder::describe))
        };
        let index = gpu.index.unwrap_or_default().to_string();
        match obstacles.iter_mut().find(|(known, _)| *known == obstacle) {
            Some((_, indices)) => indices.push(index),
            None => obstacles.push((obstacle, vec![index])),
        }
    }

    if taken.len() >= demand.least {
        taken.truncate(demand.most);
        let holder = Holder::this_process();
        for lease in &taken {
            lease.file.write_json(&holder)?;
            lease.file.0.lock_shared()?;
        }
        return Ok(Ok(taken));
    }
    let clauses = obstacles.iter().map(|(obstacle, indices)| match &indices[..] {
        [one] => format!("GPU {one} is {obstacle}"),
        several => format!("GPUs {} are {obstacle}", several.join(",")),
    });
    Ok(Err(clauses.collect::<Vec<_>>().join("; ")))
}

/// Names also come from other users' tickets, so they must not lead out of the directory.
fn file_name(name: &str) -> String {
    format!("{}{SUFFIX}", plain_name(name, ":"))
}
