//! Fits the lease to the work that is left: takes GPUs that other jobs have freed, and gives back
//! those that no test will use again.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use lib_common::records::Gpu;

use super::Session;
use super::attempt::Attempt;
use super::reporter::News;
use crate::devices::joined;
use crate::lease::{Demand, name_of};
use crate::needs;

const LOOK_INTERVAL: Duration = Duration::from_secs(1);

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
    pub(super) fn grow(&mut self, running: &HashMap<usize, Attempt>) -> Result<bool> {
        let held = self.lease.gpus.len();
        if held >= self.ceiling || self.last_look.is_some_and(|look| look.elapsed() < LOOK_INTERVAL) {
            return Ok(false);
        }
        self.last_look = Some(Instant::now());
        let left = self.jobs.iter().filter(|job| job.verdict.is_none());
        let usable = self.usable_gpus().len();
        let most = needs::of_run(self.settings, left.map(|job| job.need), self.ceiling).most.saturating_sub(usable);
        let (pause, work) = self.forecast(running);
        let Some(least) = (1..=most).find(|more| pause == 0.0 || ends_sooner(pause, work, usable, *more)) else {
            return Ok(false);
        };
        let is_held = |gpu: &Gpu| self.lease.gpus.iter().any(|leased| name_of(&leased.gpu) == name_of(gpu));
        let others: Vec<Gpu> = self.pool.gpus.iter().filter(|gpu| !is_held(gpu)).cloned().collect();
        self.lease.extend_if_free(self.settings, &others, Demand { least, most })?;
        self.holdings.resize(self.lease.gpus.len(), Holding::default());
        let gained = joined(self.lease.gpus[held..].iter().filter_map(|leased| leased.gpu.index));
        if !gained.is_empty() {
            self.outbox.send(News::Note(format!("also using GPU {gained}, now free")));
        }
        Ok(!gained.is_empty())
    }

    /// The seconds until the running tests have ended, and those that one GPU needs for the others.
    fn forecast(&self, running: &HashMap<usize, Attempt>) -> (f64, f64) {
        let times: Vec<f64> = self.outcomes.iter().filter_map(|(_, outcome)| outcome.seconds).collect();
        let mean = times.iter().sum::<f64>() / times.len().max(1) as f64;
        let (mut pause, mut work) = (0.0_f64, 0.0);
        for (index, job) in self.jobs.iter().enumerate().filter(|(_, job)| job.verdict.is_none()) {
            let name = &job.test.name;
            let recorded = self.plan.choice.seconds.get(name).copied().or_else(|| self.plan.history.seconds(name));
            let expected = recorded.unwrap_or(mean);
            if let Some(elapsed) = running.get(&index).map(|attempt| attempt.clock.elapsed().as_secs_f64()) {
                // A test that is overdue may well take as long again.
                pause = pause.max(if elapsed < expected { expected - elapsed } else { elapsed });
            } else {
                let share = self.share_of(job);
                work += expected * (share.gpus * share.slots) as f64 / self.settings.slots_per_gpu as f64;
            }
        }
        (pause, work)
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

/// Growing means a new round, so no test starts during the `pause` in which the running ones end.
fn ends_sooner(pause: f64, work: f64, held: usize, more: usize) -> bool {
    pause + work / ((held + more) as f64) < work / held as f64
}
