//! Leases on GPUs, which hold across processes, users and containers.
//!
//! A GPU is leased while any process has its file locked. gpu-run, its keeper and each test share
//! that lock, so the GPU is free again exactly when the last of them is gone.

mod deleted;
mod lock_dir;
pub mod nested;
mod queue;
pub mod status;

use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, process};

use anyhow::{Result, ensure};
use lib_common::records::{Finding, Gpu};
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
/// How often a holder looks whether its lock file is still there.
pub const RENEW_INTERVAL: Duration = Duration::from_millis(200);
/// A waiter whose ticket was deleted gives the holders this long to restore their files.
const RESTORE_PATIENCE: Duration = Duration::from_secs(1);
/// The first failures may come from a deletion that is still going on.
const FAILURES_BEFORE_WARNING: u32 = 3;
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

/// As many of the candidates as are free, up to `most`, once there are `least`.
#[derive(Clone, Debug)]
pub struct Demand {
    pub least: usize,
    pub most: usize,
    pub candidates: Vec<Gpu>,
    /// For each of these, a GPU that is like it has to be among them.
    pub examples: Vec<Gpu>,
}

pub fn is_alike(one: &Gpu, other: &Gpu) -> bool {
    one.gfx == other.gfx && one.families == other.families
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
    holder: Holder,
    is_released: bool,
    /// Attempts in a row to restore its file.
    failures: u32,
}

/// What came of a lease whose file was deleted.
pub enum Renewal {
    Restored(String),
    Failed(Box<Finding>),
}

impl Lease {
    pub fn describe(&self) -> String {
        format!("GPU {} ({})", self.gpu.index.unwrap_or_default(), name_of(&self.gpu))
    }

    /// Makes and locks its file anew if that was deleted, as by a clean-up of /tmp.
    pub fn renew(&mut self) -> Option<Renewal> {
        if self.is_released || self.file.is_in_place() {
            return None;
        }
        let outcome = self.restore();
        let deleted = format!("the lock file of {} was deleted", self.describe());
        match outcome {
            Ok(is_restored) => is_restored.then(|| Renewal::Restored(format!("{deleted}, and has been restored"))),
            Err(error) => {
                self.failures = self.failures.saturating_add(1);
                let finding = codes::LEASE_LOST.finding(format!("{deleted}, so other jobs may use the GPU: {error:#}"));
                (self.failures == FAILURES_BEFORE_WARNING).then(|| Renewal::Failed(finding.in_file(&self.path).into()))
            }
        }
    }

    /// `false` while another process has the directory locked.
    fn restore(&mut self) -> Result<bool> {
        let dir = LockDir::open(self.path.parent().unwrap_or(Path::new("/")))?;
        let Some(guard) = dir.try_lock()? else { return Ok(false) };
        let file = guard.file_in_place(&file_name(&name_of(&self.gpu)))?;
        ensure!(file.try_take()?, "it is now held by {}", holder_of(&file));
        file.write_json(&self.holder)?;
        file.0.lock_shared()?;
        (self.file, self.failures) = (file, 0);
        Ok(true)
    }

    /// The keepers share this lock and lose it too. What a test has left running has its own.
    pub fn release(&mut self) {
        self.is_released = true;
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
    demand: &Demand,
    signals: &mut Signals,
) -> Result<Option<Vec<Lease>>> {
    if demand.most == 0 {
        return Ok(Some(Vec::new()));
    }
    let began = Instant::now();
    let mut ticket: Option<Ticket> = None;
    let mut told: Option<Instant> = None;
    let mut lost_place = None;
    loop {
        let dir = settings.open_dir()?;
        let (obstacle, pause, slack) = match dir.try_lock()? {
            _ if ticket.as_ref().is_some_and(Ticket::is_lost) => {
                lost_place = ticket.take().map(|ticket| ticket.place);
                (format!("{} was emptied", dir.path.display()), RESTORE_PATIENCE, RESTORE_PATIENCE)
            }
            None => (format!("another process has locked {}", dir.path.display()), LOCK_INTERVAL, LOCK_TIMEOUT),
            Some(guard) => match take_or_queue(&guard, demand, &mut ticket, lost_place) {
                _ if guard.is_deleted() => {
                    (format!("{} was deleted", dir.path.display()), RETRY_INTERVAL, LOCK_TIMEOUT)
                }
                Ok(Ok(leases)) => {
                    // Leave the queue before unlocking, or the next in line would keep more GPUs for this one.
                    drop(ticket);
                    return Ok(Some(leases));
                }
                Ok(Err(holders)) => (holders, RETRY_INTERVAL, Duration::ZERO),
                Err(error) => return Err(error),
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
            let message = format!("{} while waiting for {wanted}: {obstacle}", limit.reason());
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

fn take_or_queue(
    guard: &DirGuard,
    demand: &Demand,
    ticket: &mut Option<Ticket>,
    lost_place: Option<u64>,
) -> Result<Result<Vec<Lease>, String>> {
    let outcome = try_take(guard, demand, ticket.as_ref())?;
    if outcome.is_err() {
        match ticket {
            Some(ticket) => ticket.renew()?,
            None => *ticket = Some(Ticket::take(guard, demand, lost_place)?),
        }
    }
    Ok(outcome)
}

/// Leases some GPUs if enough are free right now, and no one waits for them.
pub fn take_if_free(settings: &LeaseSettings, demand: &Demand) -> Result<Vec<Lease>> {
    let dir = settings.open_dir()?;
    let Some(guard) = dir.try_lock()? else { return Ok(Vec::new()) };
    let outcome = try_take(&guard, demand, None);
    Ok(if guard.is_deleted() { Vec::new() } else { outcome?.unwrap_or_default() })
}

/// Takes all that is needed or nothing. The inner `Err` says who is in the way.
fn try_take(guard: &DirGuard, demand: &Demand, ticket: Option<&Ticket>) -> Result<Result<Vec<Lease>, String>> {
    let mut ahead = queue::waiters(guard)?;
    ahead.retain(|waiter| ticket.is_none_or(|own| waiter.place < own.place));
    let is_free = |name: &str| Ok(guard.file(&file_name(name))?.try_take()?);
    let reserved = queue::reservations(&ahead, is_free)?;

    let mut free = Vec::new();
    let mut obstacles: Vec<(String, Vec<String>)> = Vec::new();
    for gpu in &demand.candidates {
        let name = name_of(gpu);
        let file = guard.file(&file_name(&name))?;
        let obstacle = if let Some((_, waiter)) = reserved.iter().find(|(kept, _)| *kept == name) {
            format!("reserved for {}, who asked first", waiter.holder.describe())
        } else if file.try_take()? {
            free.push((gpu, file));
            continue;
        } else {
            format!("held by {}", holder_of(&file))
        };
        let index = gpu.index.unwrap_or_default().to_string();
        match obstacles.iter_mut().find(|(known, _)| *known == obstacle) {
            Some((_, indices)) => indices.push(index),
            None => obstacles.push((obstacle, vec![index])),
        }
    }

    if let Some(chosen) = choose(demand, &Vec::from_iter(free.iter().map(|(gpu, _)| *gpu))) {
        let (holder, mut taken) = (Holder::this_process(), Vec::new());
        for (_, (gpu, file)) in free.into_iter().enumerate().filter(|(position, _)| chosen.contains(position)) {
            file.write_json(&holder)?;
            file.0.lock_shared()?;
            let path = guard.path(&file_name(&name_of(gpu)));
            taken.push(Lease { gpu: gpu.clone(), path, file, holder: holder.clone(), is_released: false, failures: 0 });
        }
        return Ok(Ok(taken));
    }
    let clauses = obstacles.iter().map(|(obstacle, indices)| match &indices[..] {
        [one] => format!("GPU {one} is {obstacle}"),
        several => format!("GPUs {} are {obstacle}", several.join(",")),
    });
    Ok(Err(clauses.collect::<Vec<_>>().join("; ")))
}

/// Positions in `free`; `None` if those do not meet the demand.
fn choose(demand: &Demand, free: &[&Gpu]) -> Option<Vec<usize>> {
    let mut rest: Vec<usize> = (0..free.len()).collect();
    let mut chosen = Vec::new();
    for example in &demand.examples {
        chosen.push(rest.remove(rest.iter().position(|gpu| is_alike(free[*gpu], example))?));
    }
    chosen.extend(rest);
    chosen.truncate(demand.most);
    (chosen.len() >= demand.least).then_some(chosen)
}

fn holder_of(file: &LockFile) -> String {
    file.read_json().as_ref().map_or("another program".to_owned(), Holder::describe)
}

/// Names also come from other users' tickets, so they must not lead out of the directory.
fn file_name(name: &str) -> String {
    format!("{}{SUFFIX}", plain_name(name, ":"))
}
