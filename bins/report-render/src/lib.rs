//! The `report-render` program.
//!
//! `inputs` reads the operands into a `model::Report`, and `outputs` hands that to one module for each format:
//! `terminal`, `markdown`, `html`, `image`, `junit`, `lcov`, `cobertura`, `github` and `cdash`. The formats share their
//! wording through `phrases` and `explanation`. `placeholders`, `stale` and `folder` replace or remove what an earlier
//! run wrote.

mod cdash;
mod cli;
mod clock;
mod cobertura;
mod explanation;
mod folder;
mod github;
mod html;
mod http;
mod image;
mod inputs;
pub mod junit;
mod lcov;
mod logs;
mod markdown;
mod model;
mod name_lookup;
mod outputs;
mod phrases;
mod placeholders;
mod sources;
mod stale;
mod suite_pages;
mod terminal;
mod tone;
mod variables;
mod xml;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use lib_common::cli::{CommonArgs, reads_stdin};
use lib_common::config::{Config, ReportConfig};
use lib_common::{Stage, Tool};

use crate::cli::Cli;
use crate::model::Collector;
use crate::outputs::Outputs;

const DEFAULT_TITLE: &str = "Tests and coverage";

impl Tool for Cli {
    const REPORTS_EVERY_FAILURE: bool = true;

    fn common(&self) -> &CommonArgs {
        &self.common
    }

    fn reads_stdin(&self) -> bool {
        reads_stdin(&self.streams) && !self.github.pending
    }

    fn writes_stream(&self) -> bool {
        self.common.json
    }

    fn run(mut self, stage: &Stage, config: Config) -> Result<()> {
        let signals = stale::catch_signals()?;
        self.take_defaults(config.report);
        let title = self.title.as_deref().unwrap_or(DEFAULT_TITLE);
        placeholders::write(&self, title);
        stale::clear_on(signals, self.files.clone());
        self.render(stage, title).inspect_err(|_| stale::clear(&self.files))
    }
}

impl Cli {
    fn take_defaults(&mut self, config: ReportConfig) {
        self.title = self.title.take().or(config.title);
        self.files.source_url = self.files.source_url.take().or(config.source_url);
        self.github.comment_author = self.github.comment_author.take().or(config.comment_author);
        self.cdash.cdash_url = self.cdash.cdash_url.take().or(config.cdash_url);
        self.cdash.cdash_group = self.cdash.cdash_group.take().or(config.cdash_group);
    }

    fn render(&self, stage: &Stage, title: &str) -> Result<()> {
        let outputs = Outputs::new(self, stage)?;
        if self.github.pending {
            outputs.write_comment_only(&placeholders::unfinished(title));
            return Ok(());
        }
        let mut collector = Collector::default();
        inputs::read_all(stage, &self.streams, &mut collector);
        let root = self.root.as_deref().or(self.untrusted.then_some(Path::new(".")));
        let mut report = collector.finish(stage, title.to_owned(), root)?;
        if self.untrusted {
            report.forget_log_files();
        }
        outputs.write(&mut report);
        // The process ends next, and freeing every name one by one takes time.
        std::mem::forget(report);
        Ok(())
    }
}

pub fn main() -> ExitCode {
    lib_common::run_tool::<Cli>()
}
