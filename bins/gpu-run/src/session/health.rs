//! Asks whether a GPU on which tests keep hanging is still sound.

use std::fs::File;
use std::os::fd::AsFd;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::Result;
use lib_common::gpus::{NVIDIA, RocmInstall};
use lib_common::process::{quoted, which};
use lib_common::records::{Finding, Gpu};
use nix::libc::SIGKILL;

use super::Session;
use super::reporter::News;
use crate::lease;
use crate::process::{Kind, await_input};
use crate::settings::Settings;

const TIME_LIMIT: Duration = Duration::from_secs(60);

impl Session<'_> {
    /// Checks each GPU whose streak has reached the limit. No test is running.
    pub(super) fn check_suspects(&mut self) -> Result<()> {
        for position in 0..self.holdings.len() {
            let streak = self.holdings[position].streak;
            if streak < self.settings.health_after {
                continue;
            }
            self.holdings[position].streak = 0;
            let gpu = &self.lease.gpus[position].gpu;
            let subject = format!(
                "GPU {} ({}) had {}",
                gpu.index.unwrap_or_default(),
                lease::name_of(gpu),
                if streak == 1 {
                    "a hang or timeout".to_owned()
                } else {
                    format!("{streak} hangs or timeouts in a row")
                }
            );
            let news = match command_for(self.settings, gpu) {
                None => {
                    let message = format!("{subject}, and stays in use; set --health-command to have it checked");
                    News::Finding(Finding::warning("gpu-unchecked", message))
                }
                Some(command) => match self.ask(&command, position)? {
                    _ if self.signals.interruption().is_some() => return Ok(()),
                    None => News::Note(format!("{subject}, but `{command}` finds it sound")),
                    Some(complaint) => {
                        self.holdings[position].is_bad = true;
                        let message = format!("{subject}, and `{command}` {complaint}; it gets no more tests");
                        News::Finding(Finding::warning("gpu-unhealthy", message))
                    }
                },
            };
            self.outbox.send(news);
        }
        Ok(())
    }

    /// What is wrong with the GPU, if anything.
    fn ask(&mut self, script: &str, position: usize) -> Result<Option<String>> {
        let gpu = &self.lease.gpus[position].gpu;
        let path = self.folder.path().join(format!("health-gpu-{}.log", gpu.index.unwrap_or_default()));
        let log = File::options().create(true).append(true).open(&path)?;
        let (errors, locks) = (log.try_clone()?, self.supervisor.scratch().join("health-locks"));
        let variables = self.pool.environment(self.settings, &[gpu], &locks);
        let mut child = self.supervisor.start(Kind::Helper, "/bin/sh", self.lease.descriptors(), |command| {
            command.args(["-c", script]).envs(variables).stdin(Stdio::null()).stdout(log).stderr(errors);
        })?;
        let deadline = Instant::now() + TIME_LIMIT;
        while child.status().is_none() && self.signals.interruption().is_none() && Instant::now() < deadline {
            let left = deadline.saturating_duration_since(Instant::now());
            await_input(&[child.as_fd(), self.signals.as_fd()], Some(left));
        }
        let complaint = match child.status() {
            Some(0) => None,
            Some(status) => Some(format!("ended with status {status}")),
            None => Some(format!("gave no answer within {} s", TIME_LIMIT.as_secs())),
        };
        child.stop(SIGKILL);
        self.keepers.push(child);
        Ok(complaint.map(|complaint| format!("{complaint} (see {})", path.display())))
    }
}

/// This machine's programs could say nothing about a GPU under a sysroot.
fn command_for(settings: &Settings, gpu: &Gpu) -> Option<String> {
    if settings.health_command.is_some() || settings.sysroot.root().is_some() {
        return settings.health_command.clone();
    }
    if gpu.vendor == NVIDIA {
        return which("nvidia-smi").map(|_| "nvidia-smi --id=\"$CUDA_VISIBLE_DEVICES\"".to_owned());
    }
    let installed = || which(RocmInstall::find(&settings.sysroot).ok()??.path.join("bin/rocminfo"));
    let rocminfo = which("rocminfo").or_else(installed).filter(|_| std::path::Path::new("/dev/kfd").exists())?;
    // It also succeeds when the runtime has dropped the GPU.
    Some(format!("{} | grep 'Device Type: *GPU'", quoted([rocminfo])))
}
