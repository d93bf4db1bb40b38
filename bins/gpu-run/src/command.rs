//! `gpu-run -- COMMAND`: one command under a lease.

use std::ffi::OsString;
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::Result;
use lib_common::config::GpuCount;
use lib_common::records::{Finding, Gpu};
use lib_common::{Stage, Status, process};

use crate::devices::Pool;
use crate::lease::{Demand, Lease};
use crate::process::{Kind, Signals, Supervisor, await_input, status_after};
use crate::settings::Settings;

/// As a shell has them.
pub const NOT_EXECUTABLE: Status = Status(126);
const NOT_FOUND: Status = Status(127);

pub fn run(stage: &Stage, settings: &Settings, program: &OsString, arguments: &[OsString]) -> Result<()> {
    if process::which(program).is_none() {
        let (status, cause) = match Path::new(program).exists() && program.as_encoded_bytes().contains(&b'/') {
            true => (NOT_EXECUTABLE, "it is not executable"),
            false => (NOT_FOUND, "there is no such program"),
        };
        stage.fail(status, Finding::error("bad-command", format!("cannot run {}: {cause}", program.display())));
        return Ok(());
    }
    let pool = Pool::find(stage, settings, Vec::new(), &[])?;
    let count = match settings.gpus {
        Some(GpuCount::Exactly(count)) => count,
        Some(GpuCount::All) => pool.gpus.len(),
        None => pool.gpus.len().min(1),
    };
    let mut signals = Signals::catch()?;
    let demand = Demand { least: count, most: count };
    let Some(lease) = Lease::acquire(stage, settings, &pool.gpus, demand, &mut signals)? else { return Ok(()) };

    let supervisor = Supervisor::new(settings.grace)?;
    let gpus: Vec<&Gpu> = lease.gpus.iter().map(|leased| &leased.gpu).collect();
    let variables = pool.environment(settings, &gpus, &supervisor.scratch().join("locks"));
    let mut child = supervisor.start(Kind::Command, program, lease.descriptors(), |command| {
        command.args(arguments).envs(variables);
    })?;
    // The command gets a Ctrl-C from the terminal too, and a debugger or a shell lives on.
    signals.heed_keyboard(false);
    let status = loop {
        if let Some(status) = child.status() {
            break Status(status);
        }
        await_input(&[child.as_fd(), signals.as_fd()], None);
        if let Some(signal) = signals.interruption() {
            child.stop(signal);
            break status_after(signal);
        }
    };
    signals.heed_keyboard(true);
    stage.raise(status);
    child.sweep(&mut signals).into_iter().for_each(|finding| stage.report(finding));
    Ok(())
}
