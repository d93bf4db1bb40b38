//! Starts ctest on an overlay of the tests that are left.

use std::env;
use std::ffi::OsString;
use std::io::{self, PipeReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;

use anyhow::Result;
use lib_common::config::GpuCount;
use lib_common::files;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use serde_json::{Map, Value};

use super::Session;
use super::job::Job;
use crate::ctest_args::CtestArgs;
use crate::launcher::{HELD_BACK, is_for_loader};
use crate::overlay::resources::{self, Share};
use crate::overlay::{Entry, Overlay};
use crate::plan::Plan;
use crate::process::{Kind, Supervised};

/// They would change what ctest prints.
const NOT_FOR_CTEST: [&str; 3] = ["CTEST_OUTPUT_ON_FAILURE", "CTEST_PROGRESS_OUTPUT", "CLICOLOR_FORCE"];

/// What is the same in every round.
pub struct Invocation {
    arguments: Vec<String>,
    pub repeats: bool,
    named_resources: Option<PathBuf>,
    project_resources: Option<Map<String, Value>>,
}

impl Invocation {
    pub fn new(flags: &CtestArgs, plan: &Plan) -> Result<Self> {
        let configuration = plan.tree.config().into_iter().flat_map(|name| ["-C", name]).map(str::to_owned);
        let named_resources = flags.resource_spec_file.as_deref().map(std::path::absolute).transpose()?;
        Ok(Self {
            arguments: configuration.chain(flags.passed_on()?).collect(),
            repeats: flags.repeats(),
            project_resources: resources::of_project(&plan.tree, named_resources.as_deref())?,
            named_resources,
        })
    }
}

impl Session<'_> {
    /// A test of several GPUs has them to itself, or ctest could give it one GPU twice.
    pub(super) fn share_of(&self, job: &Job) -> Share {
        match job.need {
            GpuCount::Exactly(gpus @ (0 | 1)) => Share { gpus, slots: 1 },
            GpuCount::Exactly(gpus) => Share { gpus, slots: self.settings.slots_per_gpu },
            GpuCount::All => Share { gpus: self.usable_gpus().len().max(1), slots: self.settings.slots_per_gpu },
        }
    }

    /// Returns ctest and its output, which never blocks.
    pub(super) fn start_ctest(
        &self,
        folder: &Path,
        members: &[usize],
        custom_commands: Option<&'static str>,
    ) -> Result<(Supervised, PipeReader)> {
        let jobs: Vec<&Job> = members.iter().map(|index| &self.jobs[*index]).collect();
        let parallel = self.parallel_level(&jobs);
        let has_resources = !self.pool.gpus.is_empty();
        let entries = jobs.iter().zip(self.costs(&jobs, parallel));
        let entries = entries.map(|(job, cost)| Entry { test: job.test, gpus: self.share_of(job), cost }).collect();
        let (tree, launcher) = (&self.plan.tree, self.supervisor.own_program());
        Overlay { tree, launcher, entries, has_resources, custom_commands }.write(folder)?;

        let mut resource_file = self.invocation.named_resources.clone();
        if has_resources {
            let (project, tests) = (self.invocation.project_resources.as_ref(), jobs.iter().map(|job| job.test));
            let text = resources::specification(&self.usable_gpus(), self.settings.slots_per_gpu, project, tests);
            files::write(resource_file.insert(folder.join("resources.json")), text)?;
        }
        let (reader, writer) = io::pipe()?;
        fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let errors = writer.try_clone()?;
        let ctest =
            self.supervisor.start(Kind::Ctest, self.plan.ctest.program(), self.lease.descriptors(), |command| {
                command.args(["-V", "-j", &parallel.to_string()]).args(&self.invocation.arguments);
                if let Some(path) = resource_file {
                    command.arg("--resource-spec-file").arg(path);
                }
                command.current_dir(folder).stdin(Stdio::null()).stdout(writer).stderr(errors);
                hold_back_variables(command);
            })?;
        Ok((ctest, reader))
    }

    /// With room to spare, ctest would try every waiting test for a GPU whenever one ends.
    fn parallel_level(&self, jobs: &[&Job]) -> usize {
        let slots = self.usable_gpus().len() * self.settings.slots_per_gpu;
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let live = || jobs.iter().filter(|job| !job.test.disabled);
        let processors = |job: &Job| job.test.property("PROCESSORS").and_then(Value::as_u64).unwrap_or(1) as usize;
        let widest = live().map(|job| processors(job)).max().unwrap_or(1);
        match self.settings.jobs {
            Some(jobs) => jobs,
            None if self.pool.gpus.is_empty() => 1,
            None if live().any(|job| job.need == GpuCount::Exactly(0)) => cores.max(slots + 1),
            None => cores.min(slots.saturating_mul(widest)).max(slots).max(1),
        }
    }

    /// One at a time, the order saves nothing, and the project may count on ctest's own.
    fn costs(&self, jobs: &[&Job], parallel: usize) -> Vec<Option<f64>> {
        let (base, history) = (&self.plan.choice.seconds, &self.plan.history);
        let recorded = |job: &&Job| {
            let last_run = || history.seconds(&job.test.name).filter(|_| parallel > 1);
            base.get(&job.test.name).copied().or_else(last_run).filter(|seconds| *seconds >= 0.0)
        };
        let times: Vec<Option<f64>> = jobs.iter().map(recorded).collect();
        // A new test may be the longest of all.
        let longest = times.iter().flatten().copied().reduce(f64::max);
        times.iter().map(|seconds| seconds.or(longest)).collect()
    }
}

/// The launcher puts these back. ctest keeps the loader's too, since it may need them to start.
fn hold_back_variables(command: &mut Command) {
    for (name, value) in env::vars_os() {
        let is_hidden = NOT_FOR_CTEST.iter().any(|hidden| name == *hidden);
        if is_hidden || is_for_loader(&name) {
            command.env([HELD_BACK.into(), name.clone()].into_iter().collect::<OsString>(), value);
        }
        if is_hidden || name.as_encoded_bytes().starts_with(resources::VARIABLE_PREFIX.as_bytes()) {
            command.env_remove(name);
        }
    }
}
