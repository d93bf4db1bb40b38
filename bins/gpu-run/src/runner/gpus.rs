//! The GPUs of a run. It takes those that other jobs have freed, and releases those that no test
//! will use again. A GPU is identified by its position here, which is also its id for ctest.

use std::os::fd::RawFd;
use std::time::{Duration, Instant};

use anyhow::Result;
use lib_common::config::GpuCount;
use lib_common::records::Gpu;
use lib_common::text::counted;

use super::Context;
use super::attempt::Attempt;
use super::reporter::Message;
use super::results::Results;
use crate::devices::indices;
use crate::lease::{self, Demand, Lease, name_of};
use crate::lifecycle::Lifecycle;
use crate::needs;
use crate::overlay::resources::Share;
use crate::planned_test::PlannedTest;

const GROW_INTERVAL: Duration = Duration::from_secs(1);

pub struct RunGpu {
    pub lease: Lease,
    /// Hangs and timeouts in a row.
    pub hangs: u32,
    /// It is neither unhealthy nor released.
    pub is_usable: bool,
    /// A fixture's setup has run here, and may have left a server.
    pub hosts_fixture: bool,
}

impl From<Lease> for RunGpu {
    fn from(lease: Lease) -> Self {
        Self { lease, hangs: 0, is_usable: true, hosts_fixture: false }
    }
}

pub struct RunGpus<'a> {
    context: &'a Context<'a>,
    pub all: Vec<RunGpu>,
    last_try_to_grow: Option<Instant>,
}

impl<'a> RunGpus<'a> {
    pub fn new(context: &'a Context<'a>, leases: Vec<Lease>) -> Self {
        Self { context, all: leases.into_iter().map(RunGpu::from).collect(), last_try_to_grow: None }
    }

    pub fn usable(&self) -> Vec<usize> {
        (0..self.all.len()).filter(|position| self.all[*position].is_usable).collect()
    }

    pub fn has_lost_all(&self) -> bool {
        !self.all.is_empty() && self.usable().is_empty()
    }

    /// Those that are due for a health check.
    pub fn suspects(&mut self) -> impl Iterator<Item = &mut RunGpu> {
        self.all.iter_mut().filter(|gpu| gpu.hangs >= self.context.settings.health_after)
    }

    pub fn descriptors(&self) -> Vec<RawFd> {
        self.all.iter().map(|gpu| gpu.lease.descriptor()).collect()
    }

    /// A test of several GPUs has them to itself, or ctest could give it one GPU twice.
    pub fn share_of(&self, test: &PlannedTest) -> Share {
        let slots = self.context.settings.slots_per_gpu;
        match test.gpus {
            GpuCount::Exactly(gpus @ (0 | 1)) => Share { gpus, slots: 1 },
            GpuCount::Exactly(gpus) => Share { gpus, slots },
            GpuCount::All => Share { gpus: self.usable().len().max(1), slots },
        }
    }

    /// Says so if the test needs more GPUs than there are.
    pub fn shortage(&self, test: &PlannedTest) -> Option<String> {
        let (needed, usable) = (self.share_of(test).gpus, self.usable().len());
        let available = if self.all.len() > usable { usable } else { self.context.pool.limit };
        (needed > usable).then(|| format!("it needs {}, and this run has {available}", counted(needed, "GPU")))
    }

    pub fn count_hang(&mut self, position: usize, has_hung: bool) {
        let hangs = &mut self.all[position].hangs;
        // A GPU that is due for its check stays due, whatever a test that shared it did.
        if has_hung {
            *hangs += 1;
        } else if *hangs < self.context.settings.health_after {
            *hangs = 0;
        }
    }

    pub fn is_time_to_grow(&self) -> bool {
        self.last_try_to_grow.is_none_or(|last| last.elapsed() >= GROW_INTERVAL)
    }

    /// Whether it has leased more GPUs, which only a new round can use.
    pub fn grow(&mut self, lifecycle: &Lifecycle<Attempt>, results: &Results) -> Result<bool> {
        let Context { settings, pool, reporter, .. } = self.context;
        if self.all.len() >= pool.limit {
            return Ok(false);
        }
        self.last_try_to_grow = Some(Instant::now());
        let usable = self.usable().len();
        let wanted = needs::of_run(settings, lifecycle.unfinished().map(|(test, _)| test), pool.limit).most;
        let most = wanted.saturating_sub(usable);
        // No test starts during the pause in which the running ones end.
        let (pause, work) = self.forecast(lifecycle, results.mean_seconds());
        let ends_sooner = |more: &usize| pause == 0.0 || pause + work / ((usable + more) as f64) < work / usable as f64;
        let Some(least) = (1..=most).find(ends_sooner) else { return Ok(false) };
        let is_leased = |gpu: &Gpu| self.all.iter().any(|own| name_of(&own.lease.gpu) == name_of(gpu));
        let others: Vec<Gpu> = pool.gpus.iter().filter(|gpu| !is_leased(gpu)).cloned().collect();
        let gained = lease::take_if_free(&settings.leases, &others, Demand { least, most })?;
        if gained.is_empty() {
            return Ok(false);
        }
        let indices = indices(gained.iter().map(|lease| &lease.gpu));
        reporter.send(Message::Note(format!("also using GPU {indices}, now free")));
        self.all.extend(gained.into_iter().map(RunGpu::from));
        Ok(true)
    }

    /// The seconds until the running tests have ended, and those that one GPU needs for the others.
    fn forecast(&self, lifecycle: &Lifecycle<Attempt>, mean_seconds: f64) -> (f64, f64) {
        let (mut pause, mut work) = (0.0_f64, 0.0);
        for (test, attempt) in lifecycle.unfinished() {
            let expected = test.baseline_seconds.or(test.last_seconds).unwrap_or(mean_seconds);
            if let Some(elapsed) = attempt.map(|attempt| attempt.clock.elapsed().as_secs_f64()) {
                // A test that is overdue may well take as long again.
                pause = pause.max(if elapsed < expected { expected - elapsed } else { elapsed });
            } else {
                let share = self.share_of(test);
                work += expected * (share.gpus * share.slots) as f64 / self.context.settings.slots_per_gpu as f64;
            }
        }
        (pause, work)
    }

    /// For when the last test has started.
    pub fn release_idle(&mut self, lifecycle: &Lifecycle<Attempt>) {
        let busy: Vec<usize> = lifecycle.attempts().flat_map(|attempt| attempt.gpus.clone()).collect();
        for (position, gpu) in self.all.iter_mut().enumerate() {
            let is_suspect = gpu.hangs >= self.context.settings.health_after;
            if gpu.is_usable && !busy.contains(&position) && !gpu.hosts_fixture && !is_suspect {
                gpu.is_usable = false;
                gpu.lease.release();
            }
        }
    }
}
