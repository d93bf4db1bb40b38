//! The `report-render` program.

mod cli;
pub mod clock;
pub mod demangle;
mod html;
mod image;
pub mod logs;
pub mod model;
mod pictures;
pub mod sources;
mod tone;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use lib_common::cli::{CommonArgs, reads_stdin};
use lib_common::config::Config;
use lib_common::{Flow, Stage, Tool};

use crate::cli::Cli;
use crate::model::Collector;

impl Tool for Cli {
    fn common(&self) -> &CommonArgs {
        &self.common
    }

    fn reads_stdin(&self) -> bool {
        reads_stdin(&self.streams)
    }

    fn writes_stream(&self) -> bool {
        self.common.json
    }

    fn run(self, stage: &Stage, _config: Config) -> Result<()> {
        let mut collector = Collector::default();
        let stdin = [PathBuf::from("-")];
        for stream in if self.streams.is_empty() { &stdin[..] } else { &self.streams } {
            collector.start_input();
            stage.read_operand(stream, |entry| collector.take(entry).map(|()| Flow::Pass))?;
        }
        let title = self.title.unwrap_or_else(|| "Tests and coverage".to_owned());
        let report = collector.finish(stage, title, self.root.as_deref())?;
        stage.inherit(report.verdict.status);
        let suite = self.suite.as_deref().map_or(report.all(), |name| report.suite(name));
        self.files.dir.map(|dir| pictures::suite_pages(&report, &dir)).transpose()?;
        self.files.html.map(|dir| pictures::html_site(&report, suite, &dir)).transpose()?;
        self.files.png.map(|file| pictures::card(&report, suite, &file)).transpose()?;
        self.files.badge.map(|file| pictures::badge(&report, suite, &file)).transpose()?;
        Ok(())
    }
}

pub fn main() -> ExitCode {
    lib_common::run_tool::<Cli>()
}
