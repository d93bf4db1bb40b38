//! Flags, environment and config, resolved once and checked.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use lib_common::config::{Config, GpuCount};
use lib_common::gpus::{self, Sysroot};
use lib_common::records::Finding;
use lib_common::{Stage, text};

use crate::cli::Arguments;
use crate::counters::Grain;
use crate::lease::nested::Parent;
use crate::needs::Rules;

/// Not under TMPDIR, which differs between the users who have to meet here.
const DEFAULT_LOCK_DIR: &str = "/tmp/rocm-ci-locks";
const DEFAULT_GRACE: Duration = Duration::from_secs(5);
const DEFAULT_HEALTH_AFTER: u32 = 3;
const MAX_SECONDS: f64 = 1e9;
const MAX_SLOTS_PER_GPU: u32 = 1000;

pub struct Settings {
    pub sysroot: Sysroot,
    pub gpus: Option<GpuCount>,
    pub slots_per_gpu: usize,
    pub jobs: Option<usize>,
    pub retries: usize,
    pub stop_on_failure: bool,
    pub coverage: Option<Grain>,
    pub output_dir: Option<PathBuf>,
    pub lock_dir: PathBuf,
    pub parent: Option<Parent>,
    pub lease_timeout: Option<Duration>,
    pub grace: Duration,
    pub health_after: u32,
    pub health_command: Option<String>,
    pub rules: Rules,
    pub family_variables: BTreeMap<String, BTreeMap<String, String>>,
}

impl Settings {
    pub fn resolve(stage: &Stage, flags: &Arguments, config: &Config) -> Result<Self> {
        let run = &config.run;
        let file = config.name();
        let in_config = |key: &str| format!("{file}: run.{key}");
        let duration = |flag: Option<Duration>, key: &str, value: Option<f64>| -> Result<Option<Duration>> {
            let configured = value.map(seconds).transpose().with_context(|| in_config(key))?;
            Ok(flag.or(configured))
        };
        let path = |flag: &Option<PathBuf>, value: &Option<PathBuf>| {
            let flag = flag.clone().filter(|path| !path.as_os_str().is_empty());
            flag.or_else(|| value.as_deref().map(|path| config.resolve(path)))
        };
        for (family, variables) in &run.env {
            check_variables(variables).with_context(|| in_config(&format!("env.{family}")))?;
            if let Some(finding) = misspelt_family(family) {
                stage.report(finding.in_file(&file));
            }
        }
        let slots_per_gpu = flags.slots_per_gpu.or(run.slots_per_gpu).map_or(1, NonZeroU32::get);
        ensure!(slots_per_gpu <= MAX_SLOTS_PER_GPU, "slots-per-gpu is above the limit of {MAX_SLOTS_PER_GPU}");
        Ok(Self {
            sysroot: flags.sysroot.open()?,
            gpus: flags.gpus,
            slots_per_gpu: slots_per_gpu as usize,
            jobs: flags.jobs.or(run.jobs).map(|jobs| jobs.get() as usize),
            retries: flags.retries.or(run.retries).unwrap_or(0) as usize,
            stop_on_failure: flags.stop_on_failure,
            coverage: flags.coverage,
            output_dir: path(&flags.output_dir, &run.output_dir),
            lock_dir: path(&flags.lock_dir, &run.lock_dir).unwrap_or_else(|| DEFAULT_LOCK_DIR.into()),
            parent: Parent::from_environment(),
            lease_timeout: duration(flags.lease_timeout, "lease-timeout", run.lease_timeout)?,
            grace: duration(flags.grace_period, "grace-period", run.grace_period)?.unwrap_or(DEFAULT_GRACE),
            health_after: flags.health_after.or(run.health_after).map_or(DEFAULT_HEALTH_AFTER, NonZeroU32::get),
            health_command: flags.health_command.clone().or_else(|| run.health_command.clone()),
            rules: Rules::new(&run.tests).with_context(|| in_config("tests"))?,
            family_variables: run.env.clone(),
        })
    }

    /// Where this process takes its leases.
    pub fn lease_folder(&self) -> &Path {
        self.parent.as_ref().map_or(&self.lock_dir, |parent| &parent.folder)
    }
}

pub fn seconds(value: f64) -> Result<Duration> {
    ensure!((0.0..=MAX_SECONDS).contains(&value), "{value} is not a number of seconds from 0 to {MAX_SECONDS}");
    Ok(Duration::from_secs_f64(value))
}

fn check_variables(variables: &BTreeMap<String, String>) -> Result<()> {
    for (name, value) in variables {
        let is_valid = !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0');
        ensure!(is_valid, "{name:?} cannot be an environment variable");
    }
    Ok(())
}

/// A family that is merely newer than this release is no fault.
fn misspelt_family(family: &str) -> Option<Finding> {
    let known = gpus::known_families();
    if known.iter().any(|name| name.eq_ignore_ascii_case(family)) {
        return None;
    }
    let hint = text::nearest(family, known).map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
    Some(Finding::warning("unknown-family", format!("[run.env.{family}] names no known GPU family{hint}")))
}
