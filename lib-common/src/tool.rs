//! The start and the end of a tool's life, the same for all five.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use clap_complete::Shell;

use crate::cli::{CommonArgs, Generated};
use crate::codes;
use crate::config::Config;
use crate::overrides::Overrides;
use crate::records::{self, Role};
use crate::status::UsageError;
use crate::stream::waiting::is_waiting_on_stdin;
use crate::{Stage, Status};

/// A tool's parsed command line, and the work that it asks for.
pub trait Tool: clap::Parser {
    const ROLE: Option<Role> = None;

    fn common(&self) -> &CommonArgs;

    fn reads_stdin(&self) -> bool;

    /// Whether the operand `-` would make it read a stream.
    fn can_read_stdin(&self) -> bool {
        true
    }

    /// Whether stdout carries the stream rather than text.
    fn writes_stream(&self) -> bool {
        self.common().json || !io::stdout().is_terminal()
    }

    /// An `Err` ends the tool with status 3, or 2 if it comes from [`crate::usage_error`].
    fn run(self, stage: &Stage, config: Config) -> anyhow::Result<()>;
}

pub fn run_tool<T: Tool>() -> ExitCode {
    let tool = T::parse();
    let mut command = T::command();
    let common = tool.common().clone();
    if let Some(kind) = common.generate {
        let stage = Stage::new(command.get_name(), None, &common, false);
        stage.print(generate(kind, command));
        return ExitCode::from(stage.finish().0);
    }
    let reads_stdin = tool.reads_stdin();
    if reads_stdin && io::stdin().is_terminal() {
        let _ = write!(io::stderr(), "{}", command.render_help());
        return ExitCode::from(Status::USAGE.0);
    }

    let leaves_stdin = tool.can_read_stdin() && !reads_stdin;
    let mut stage = Stage::new(command.get_name(), T::ROLE, &common, tool.writes_stream());
    let outcome = Config::load(common.config.as_deref()).and_then(|config| {
        stage.overrides = Overrides::resolve(&common, &config)?;
        tool.run(&stage, config)
    });
    if let Err(error) = outcome {
        let message = format!("{error:#}");
        if error.is::<UsageError>() {
            stage.report(codes::USAGE.finding(message));
        } else {
            stage.report(codes::FATAL.finding(message));
            if reads_stdin {
                stage.pass_on_unread_stdin();
            }
        }
    }
    // Asked last, when the stage before has had the most time to begin. That is a race, so no status hangs on it.
    if leaves_stdin && is_waiting_on_stdin() {
        let message = "the stream on stdin was not read, so its results and failures are lost; add the operand `-`";
        stage.report(codes::UNREAD_STREAM.finding(message));
    }
    ExitCode::from(stage.finish().0)
}

fn generate(kind: Generated, mut command: clap::Command) -> Vec<u8> {
    let name = command.get_name().to_owned();
    let mut text = Vec::new();
    let mut complete = |shell: Shell| clap_complete::generate(shell, &mut command, &name, &mut text);
    match kind {
        Generated::Bash => complete(Shell::Bash),
        Generated::Zsh => complete(Shell::Zsh),
        Generated::Fish => complete(Shell::Fish),
        Generated::Man => text = man_page(command).into_bytes(),
        Generated::Schema => text = format!("{:#}\n", records::schema()).into_bytes(),
    }
    text
}

fn man_page(command: clap::Command) -> String {
    let mut page = Vec::new();
    clap_mangen::Man::new(command).render(&mut page).expect("a Vec takes every write");
    // The end of --help holds the examples, whose lines must not be filled.
    crate::text::from_bytes(&page).replace(".SH EXTRA\nExamples:\n", ".SH EXAMPLES\n.nf\n")
}
