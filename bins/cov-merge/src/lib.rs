//! The `cov-merge` program.

pub mod compare;
pub mod formats;
pub mod merged;
pub mod report;

use std::process::ExitCode;

use lib_common::cli::CommonArgs;
use lib_common::config::Config;
use lib_common::{Stage, Tool};

#[derive(clap::Parser)]
#[command(name = "cov-merge", version)]
struct Cli {
    #[command(flatten)]
    common: CommonArgs,
}

impl Tool for Cli {
    fn common(&self) -> &CommonArgs {
        &self.common
    }

    fn reads_stdin(&self) -> bool {
        true
    }

    fn run(self, stage: &Stage, _config: Config) -> anyhow::Result<()> {
        stage.read_stdin(|_| Ok(lib_common::Flow::Pass))?;
        Ok(())
    }
}

pub fn main() -> ExitCode {
    lib_common::run_tool::<Cli>()
}
