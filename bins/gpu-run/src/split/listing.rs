//! Asks the programs of split tests for their cases: on leased GPUs, in each test's directory and environment.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{env, mem};

use anyhow::{Context, Result, anyhow};
use lib_common::ctest::{BuildTree, ListedTest};
use lib_common::gpus::MASKS;
use lib_common::records::Gpu;
use lib_common::{secrets, text};
use nix::libc::SIGKILL;

use super::frameworks::Invocation;
use crate::devices::Pool;
use crate::diagnosis::pytest_plugin;
use crate::launcher::is_for_loader;
use crate::lease::{Lease, RENEW_INTERVAL};
use crate::part::{CaseList, Framework};
use crate::planned_test::PlannedTest;
use crate::process::{Kind, Signals, Supervised, Supervisor};
use crate::settings::Settings;
use crate::{coverage, host, requests};

const TIME_LIMIT: Duration = Duration::from_secs(600);
const LINES_SHOWN: usize = 12;
/// For programs that need no GPU.
const MAX_AT_ONCE: usize = 8;

pub struct Lister<'a> {
    pub settings: &'a Settings,
    pub pool: &'a Pool,
    pub tree: &'a BuildTree,
    pub leases: &'a [Lease],
    pub supervisor: &'a Supervisor,
    pub signals: &'a mut Signals,
}

/// A program that has been asked.
struct Question {
    process: Supervised,
    framework: Framework,
    command: Vec<String>,
    variables: BTreeMap<String, String>,
    timeout: Option<f64>,
    dir: PathBuf,
}

impl Lister<'_> {
    /// An answer for each test, from as many at once as have GPUs. `None` if a signal has come.
    pub fn list(mut self, tests: &[&PlannedTest]) -> Option<Vec<Result<CaseList>>> {
        let all = Vec::from_iter(self.leases.iter().map(|lease| &lease.gpu));
        let (mut free, mut asked, mut answers) = (all.clone(), Vec::new(), Vec::new());
        for test in tests {
            let wants = test.wants(&all, usize::MAX);
            if requests::choose(&wants, &free).is_err() || asked.len() == MAX_AT_ONCE {
                answers.extend(mem::take(&mut asked).into_iter().map(|question| self.answer(question)));
                free.clone_from(&all);
            }
            let chosen = requests::choose(&wants, &free).map_err(|_| anyhow!("this run lacks the GPUs that it needs"));
            asked.push(chosen.and_then(|positions| {
                let gpus = Vec::from_iter(positions.into_iter().map(|position| free[position]));
                free.retain(|gpu| !gpus.contains(gpu));
                self.ask(test, &gpus)
            }));
        }
        answers.extend(asked.into_iter().map(|question| self.answer(question)));
        self.signals.interruption().is_none().then_some(answers)
    }

    fn ask(&self, test: &PlannedTest, gpus: &[&Gpu]) -> Result<Question> {
        let (listed, framework) = (&test.listed, test.part.as_ref().context("it is not split")?.framework);
        let dir = self.supervisor.scratch().join(format!("listing-{}", listed.number));
        fs::create_dir(&dir)?;
        let granted = self.pool.environment(self.settings, gpus, &dir.join("locks"));
        let mut variables = test_variables(listed, self.tree, &granted);
        variables.extend(coverage::discarding_variables(&dir).map(|(name, value)| (name.to_owned(), value)));
        let mut command = listed.command.clone().unwrap_or_default();
        command.extend(self.settings.preset.test_arguments.iter().cloned());
        let additions = Invocation { command: &command, variables: &variables }.to_list(framework, &dir)?;
        if framework == Framework::Pytest {
            let (plugin_dir, cases) = (dir.join("python"), dir.join("cases"));
            variables.extend(pytest_plugin::variables(&plugin_dir, &cases, &additions.task, &variables)?);
        }

        let (output, errors) = (File::create(dir.join("output"))?, File::create(dir.join("errors"))?);
        let inherited = host::variables_as_text(env::vars_os());
        let changed = variables.iter().filter(|(name, value)| inherited.get(*name) != Some(value));
        // The loader's variables must not act on the keeper, so `env` sets them.
        let (for_loader, others): (Vec<_>, Vec<_>) = changed.partition(|(name, _)| is_for_loader(name.as_ref()));
        let mut words = Vec::from_iter((!for_loader.is_empty()).then(|| "/usr/bin/env".to_owned()));
        words.extend(for_loader.iter().map(|(name, value)| format!("{name}={value}")));
        words.extend(command.iter().cloned().chain(additions.arguments));
        let leases = self.leases.iter().map(Lease::descriptor).collect();
        // A fixture may make the directory later.
        let places = [&listed.working_directory, self.tree.dir()];
        let process = self.supervisor.start(Kind::Helper, &words[0], leases, |program| {
            program.args(&words[1..]).envs(others).stdin(Stdio::null()).stdout(output).stderr(errors);
            program.current_dir(places.into_iter().find(|place| place.is_dir()).unwrap_or(Path::new(".")));
            for name in inherited.keys().filter(|name| !variables.contains_key(*name)) {
                program.env_remove(name);
            }
        })?;
        Ok(Question { process, framework, command, variables, timeout: listed.timeout, dir })
    }

    fn answer(&mut self, question: Result<Question>) -> Result<CaseList> {
        let Question { mut process, framework, command, variables, timeout, dir } = question?;
        let own_limit = timeout.or(self.settings.ctest.timeout).filter(|seconds| *seconds > 0.0);
        let limit = own_limit.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).unwrap_or(TIME_LIMIT);
        let limit = self.settings.time_limit.map_or(limit, |run| run.time_left().min(limit));
        let status = process.wait(self.signals, limit, RENEW_INTERVAL, || {});
        process.stop(SIGKILL);
        process.sweep(self.signals);
        let [output, errors] =
            ["output", "errors"].map(|name| text::from_vec(fs::read(dir.join(name)).unwrap_or_default()));
        let status = status.with_context(|| format!("it did not list its cases within {:.0} s", limit.as_secs_f64()));
        let invocation = Invocation { command: &command, variables: &variables };
        status.and_then(|status| invocation.read_list(framework, status, &output, &dir)).map_err(|error| {
            let lines = Vec::from_iter(output.lines().chain(errors.lines()).filter(|line| !line.trim().is_empty()));
            let last = secrets::masked(lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n"));
            if last.is_empty() { error } else { anyhow!("{error:#}. The end of its output:\n{last}") }
        })
    }
}

/// Those that ctest and the launcher will give the test.
fn test_variables(test: &ListedTest, tree: &BuildTree, granted: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let mut variables = host::variables_as_text(env::vars_os());
    variables.extend(granted.clone());
    variables.extend(tree.environment().clone());
    let assignments = test.environment.iter().filter_map(|entry| entry.split_once('='));
    variables.extend(assignments.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let unmodified = variables.clone();
    for (name, change) in test.environment_modification.iter().filter_map(|entry| entry.split_once('=')) {
        let (operation, value) = change.split_once(':').unwrap_or((change, ""));
        let old = variables.remove(name).unwrap_or_default();
        let separator = match operation.split('_').next() {
            Some("path") if !old.is_empty() => ":",
            Some("cmake") if !old.is_empty() => ";",
            _ => "",
        };
        let new = match operation {
            "unset" => None,
            "reset" => unmodified.get(name).cloned(),
            "set" => Some(value.to_owned()),
            _ if operation.ends_with("prepend") => Some(format!("{value}{separator}{old}")),
            _ => Some(format!("{old}{separator}{value}")),
        };
        variables.extend(new.map(|value| (name.to_owned(), value)));
    }
    variables.extend(granted.clone().into_iter().filter(|(name, _)| MASKS.contains(&name.as_str())));
    variables
}
