//! Fits the lease to the work that is left: takes GPUs that other jobs have freed, and gives back
//! those that no test will use again.

use std::time::{Duration, Instant};

use anyhow::Result;
use lib_common::records::Gpu;

use super::Session;
use super::reporter::News;
use crate::devices::joined;
use crate::lease::name_of;
use crate::needs;

const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// Growing means a new round, so the running tests have to end first. With this many tests left
/// for each slot, twice the GPUs make up for that.
const TESTS_PER_SLOT: usize = 4;

/// What the run knows about a GPU of its lease.
#[derive(Clone, Copy, Default)]
pub struct Holding {
    /// Hangs and timeouts in a row.
    pub streak: u32,
    pub is_bad: bool,
    /// A fixture's setup has run here, and may have left a server.
    pub hosts_fixture: bool,
    pub is_given_back: bool,
}

impl Session<'_> {
    /// The positions in the lease of the GPUs that tests may get.
    pub(super) fn usable_gpus(&self) -> Vec<usize> {
        let is_usable = |holding: &Holding| !holding.is_bad && !holding.is_given_back;
        (0..self.holdings.len()).filter(|position| is_usable(&self.holdings[*position])).collect()
    }

    /// Whether the lease has grown. Only a new round can use the new GPUs.
    pub(super) fn grow(&mut self, running: usize) -> Result<bool> {
        let held = self.lease.gpus.len();
        if held >= self.ceiling || self.last_look.is_some_and(|look| look.elapsed() < LOOK_INTERVAL) {
            return Ok(false);
        }
        self.last_look = Some(Instant::now());
        let left = || self.jobs.iter().filter(|job| job.verdict.is_none());
        let usable = self.usable_gpus().len();
        let mut demand = needs::of_run(self.settings, left().map(|job| job.need), self.ceiling);
        demand.most = demand.most.saturating_sub(usable);
        demand.least = if running == 0 { 1 } else { usable.max(1) };
        let is_worth_it = running == 0 || left().count() >= TESTS_PER_SLOT * usable * self.settings.slots_per_gpu;
        if !is_worth_it || demand.most < demand.least {
            return Ok(false);
        }
        let is_held = |gpu: &Gpu| self.lease.gpus.iter().any(|leased| name_of(&leased.gpu) == name_of(gpu));
        let others: Vec<Gpu> = self.pool.gpus.iter().filter(|gpu| !is_held(gpu)).cloned().collect();
        self.lease.extend_if_free(self.settings, &others, demand)?;
        self.holdings.resize(self.lease.gpus.len(), Holding::default());
        let gained = joined(self.lease.gpus[held..].iter().filter_map(|leased| leased.gpu.index));
        if !gained.is_empty() {
            self.outbox.send(News::Note(format!("also using GPU {gained}, now free")));
        }
        Ok(!gained.is_empty())
    }

    /// For when the last test has started. `busy` are positions in the lease.
    pub(super) fn give_back_all_but(&mut self, busy: &[usize]) {
        for position in self.usable_gpus().into_iter().filter(|position| !busy.contains(position)) {
            let holding = &mut self.holdings[position];
            if !holding.hosts_fixture && holding.streak < self.settings.health_after {
                holding.is_given_back = true;
                self.lease.gpus[position].give_back();
            }
        }
    }
}
