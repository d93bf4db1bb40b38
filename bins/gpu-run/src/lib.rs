//! The `gpu-run` program: runs CTest tests, or one command, on leased GPUs.

mod cli;
mod command;
mod counters;
mod ctest_args;
mod devices;
mod history;
mod host;
mod input;
mod launcher;
mod lease;
mod needs;
mod output;
mod overlay;
mod plan;
mod process;
mod select;
mod session;
mod settings;

use std::env;
use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};
use lib_common::cli::{CommonArgs, reads_stdin};
use lib_common::config::Config;
use lib_common::gpus::Probe;
use lib_common::records::Finding;
use lib_common::{Stage, Tool};

use crate::cli::Arguments;
use crate::devices::Pool;
use crate::input::Input;
use crate::plan::Plan;
use crate::process::{Signals, keeper, status_after};
use crate::settings::Settings;

/// Only five programs are installed, so gpu-run is also its own launcher and keeper.
pub fn main() -> ExitCode {
    let words: Vec<OsString> = env::args_os().skip(1).collect();
    match words.split_first() {
        Some((role, rest)) if role == launcher::FLAG => launcher::main(rest),
        Some((role, rest)) if role == keeper::FLAG => match keeper::main(rest) {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                let _ = writeln!(io::stderr(), "gpu-run: error: {error:#}");
                ExitCode::from(command::NOT_EXECUTABLE.0)
            }
        },
        _ => lib_common::run_tool::<GpuRun>(),
    }
}

/// The arguments, parsed after ctest's options of two letters have been spelt out.
struct GpuRun(Arguments);

impl Tool for GpuRun {
    fn common(&self) -> &CommonArgs {
        &self.0.common
    }

    fn reads_stdin(&self) -> bool {
        self.can_read_stdin() && reads_stdin(&self.0.operands)
    }

    fn can_read_stdin(&self) -> bool {
        self.0.command.is_empty() && !self.0.status
    }

    fn writes_stream(&self) -> bool {
        self.0.command.is_empty() && (self.0.common.json || !io::stdout().is_terminal())
    }

    fn run(self, stage: &Stage, config: Config) -> Result<()> {
        let settings = Settings::resolve(stage, &self.0, &config)?;
        if let Some((program, arguments)) = self.0.command.split_first() {
            command::run(stage, &settings, program, arguments)
        } else if self.0.status {
            lease::status::show(stage, &settings, &Probe::new(&settings.sysroot).run().gpus)
        } else {
            run_tests(stage, &settings, &self.0, &config)
        }
    }
}

fn run_tests(stage: &Stage, settings: &Settings, flags: &Arguments, config: &Config) -> Result<()> {
    flags.ctest.filters().and(flags.ctest.passed_on())?;
    let build_dir = input::build_dir(&flags.operands)?;
    let input = if reads_stdin(&flags.operands) { Input::read(stage)? } else { Some(Input::default()) };
    let Some(mut input) = input else { return Ok(()) };
    let targets = input.targets(build_dir, flags.ctest.build_config.as_deref())?;

    let mut signals = Signals::catch()?;
    let pool = Pool::find(stage, settings, input.gpus, &input.findings)?;
    let outcome = targets.iter().try_for_each(|target| {
        if signals.interruption().is_some() {
            return Ok(());
        }
        let plan = Plan::make(stage, flags, config, target, &pool.gpus)?;
        session::run(stage, settings, &flags.ctest, &pool, &plan, &mut signals)
    });
    if let Some(signal) = signals.interruption() {
        let message = format!("stopped by signal {signal}; the results so far are in the stream");
        stage.fail(status_after(signal), Finding::error("interrupted", message));
    }
    outcome
}

impl Parser for GpuRun {
    fn parse() -> Self {
        Self(Arguments::parse_from(ctest_args::with_long_names(env::args_os())))
    }
}

impl CommandFactory for GpuRun {
    fn command() -> clap::Command {
        Arguments::command()
    }

    fn command_for_update() -> clap::Command {
        Arguments::command_for_update()
    }
}

impl FromArgMatches for GpuRun {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Arguments::from_arg_matches(matches).map(Self)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.update_from_arg_matches(matches)
    }
}
