//! Writes everything that was asked for. One output that fails does not stop the others.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use lib_common::codes::{self, Code};
use lib_common::records::ALL_SUITE;
use lib_common::{Stage, Status, files, text, usage_error};

use crate::cdash::Submission;
use crate::cli::Cli;
use crate::github::Github;
use crate::markdown::{COMMENT_BYTES, Links, Markdown};
use crate::model::{Report, Suite};
use crate::{cobertura, folder, html, image, junit, lcov, stale, suite_pages, terminal};

pub struct Outputs<'a> {
    cli: &'a Cli,
    stage: &'a Stage,
    /// A file goes to stdout, so nothing else may.
    takes_stdout: bool,
}

impl<'a> Outputs<'a> {
    pub fn new(cli: &'a Cli, stage: &'a Stage) -> Result<Self> {
        let it = &cli.files;
        let named = [&it.markdown, &it.cobertura, &it.lcov, &it.junit, &it.png, &it.badge];
        let targets: Vec<&Path> = named.into_iter().flatten().map(|path| target(path)).collect();
        for (position, path) in targets.iter().enumerate() {
            if *path != Path::new("/dev/null") && targets[..position].contains(path) {
                let path = path.display();
                return Err(usage_error(format!(
                    "two outputs would be written to {path}; use a different file for each"
                )));
            }
        }
        let takes_stdout = targets.contains(&Path::new(STDOUT));
        if takes_stdout && (cli.common.json || cli.github.github || cli.source.is_some() || cli.tests_for.is_some()) {
            return Err(usage_error(
                "--json, --github, --source and --tests-for need stdout; pass a file name instead of `-`",
            ));
        }
        Ok(Self { cli, stage, takes_stdout })
    }

    /// Outputs that show the verdict come after those that can fail and so change it.
    pub fn write(&self, report: &mut Report) {
        let (cli, stage) = (self.cli, self.stage);
        let markdown = self.markdown(report);
        self.check_needs(report);
        self.write_coverage(report);
        report.judge(stage);
        self.write_cdash(report);
        report.judge(stage);
        self.write_reports(report, &markdown);
        report.judge(stage);
        if cli.github.github {
            let github = self.github(&markdown);
            let url = github.comment(stage, report, self.suite(report));
            report.judge(stage);
            self.attempt(github.finish_step(stage, report, self.suite(report), url.as_deref()));
            report.judge(stage);
        }
        if let Err(error) = self.show(report) {
            stage.report(codes::QUERY_FAILED.finding(format!("{error:#}")));
        }
    }

    pub fn write_comment_only(&self, report: &Report) {
        self.github(&self.markdown(report)).comment(self.stage, report, None);
    }

    fn markdown(&self, report: &Report) -> Markdown<'a> {
        let cli = self.cli;
        Markdown {
            links: Links::new(cli.files.source_url.as_deref(), &report.origin),
            image_url: cli.files.image_url.as_deref().filter(|url| !url.is_empty()),
            comment_key: cli.github.comment_key.as_deref().filter(|key| !key.is_empty()),
        }
    }

    fn github<'m>(&'m self, markdown: &'m Markdown) -> Github<'m> {
        Github { markdown, args: &self.cli.github, time_limit: Duration::from_secs(self.cli.http_timeout) }
    }

    fn suite<'r>(&self, report: &'r Report) -> Option<&'r Suite> {
        report.suite(self.cli.suite.as_deref().unwrap_or(ALL_SUITE))
    }

    fn attempt(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.stage.report(codes::OUTPUT_FAILED.finding(format!("{error:#}")));
        }
    }

    fn write_file(&self, path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        self.attempt(files::write_with(target(path), fill));
    }

    fn check_needs(&self, report: &Report) {
        let fail = |code: Code, message: String| self.stage.report(code.finding(message));
        let files = &self.cli.files;
        let (suite, needs_files) = (self.suite(report), files.lcov.is_some() || files.cobertura.is_some());
        if let Some(name) = &self.cli.suite
            && suite.is_none()
            && !report.suites.is_empty()
        {
            let names: Vec<&str> = report.suites.iter().map(|suite| suite.name.as_str()).collect();
            let choices = format!("its suites are: {}", names.join(", "));
            let hint = text::did_you_mean(name, names, &choices);
            fail(codes::UNKNOWN_SUITE, format!("the stream has no coverage for the suite `{name}`; {hint}"));
        } else if needs_files && suite.is_none_or(|suite| suite.files.is_empty()) {
            let message = "the stream has no per-file coverage to write as LCOV or Cobertura; pipe it from cov-merge";
            fail(codes::NO_COVERAGE, message.to_owned());
        }
        if files.junit.is_some() && report.runs.is_empty() {
            fail(codes::NO_RESULTS, "the stream has no test results for --junit; pipe it from gpu-run".to_owned());
        }
    }

    fn write_coverage(&self, report: &Report) {
        let files = &self.cli.files;
        let root = match &self.cli.root {
            Some(_) => report.sources.root().to_str(),
            None => Some(report.origin.root.as_str()),
        };
        let root = root.filter(|root| !root.is_empty() && !files.relative_paths);
        let note_left_out = |count| {
            if count > 0 {
                let functions = text::counted(count, "function");
                self.stage.note(format!("the LCOV file omits {functions} that genhtml 2 would reject"));
            }
        };
        let has_files = |suite: &&Suite| !suite.files.is_empty();
        let write_cobertura =
            |path: &Path, suite| self.write_file(path, |out| cobertura::write(out, suite, root, report.timestamp));
        files.dir.iter().for_each(|dir| self.attempt(folder::remove_stale_suites(dir, &report.suites)));
        if let Some(suite) = self.suite(report).filter(has_files) {
            files
                .lcov
                .iter()
                .for_each(|path| self.write_file(path, |out| lcov::write(out, suite, root).map(note_left_out)));
            files.cobertura.iter().for_each(|path| write_cobertura(path, suite));
        } else {
            for path in files.lcov.iter().chain(&files.cobertura) {
                stale::empty(target(path));
            }
        }
        if let Some(dir) = &files.dir {
            for suite in report.suites.iter().filter(has_files) {
                write_cobertura(&dir.join(format!("{}.xml", suite.file_stem)), suite);
            }
        }
    }

    fn write_cdash(&self, report: &Report) {
        let (args, time_limit) = (&self.cli.cdash, Duration::from_secs(self.cli.http_timeout));
        let Some(dir) = &args.cdash else { return };
        // An empty address turns off the upload that the config asks for.
        let url = args.cdash_url.as_deref().filter(|url| !url.is_empty());
        let submission = Submission::write(self.stage, report, self.suite(report), dir, args);
        self.attempt(
            submission.map(|submission| url.into_iter().for_each(|url| submission.upload(self.stage, url, time_limit))),
        );
    }

    fn write_reports(&self, report: &Report, markdown: &Markdown) {
        let (files, suite) = (&self.cli.files, self.suite(report));
        let write_text = |path: &Path, text: String| self.write_file(path, |out| out.write_all(text.as_bytes()));
        files.junit.iter().for_each(|path| self.write_file(path, |out| junit::write(out, report, files.junit_cases)));
        files.markdown.iter().for_each(|path| write_text(path, markdown.report(report, suite, COMMENT_BYTES)));
        if let Some(dir) = &files.dir {
            for suite in &report.suites {
                write_text(&dir.join(format!("{}.md", suite.file_stem)), markdown.suite(report, suite));
            }
            write_text(&dir.join("report.md"), markdown.report(report, suite, COMMENT_BYTES));
            self.attempt(suite_pages::write(report, dir));
        }
        files.html.iter().for_each(|dir| self.attempt(html::write_index(report, suite, dir)));
        files.png.iter().for_each(|path| self.attempt(image::write_card(report, suite, target(path))));
        files.badge.iter().for_each(|path| write_text(path, image::badge(report, suite)));
    }

    fn show(&self, report: &Report) -> Result<()> {
        let (stage, suite) = (self.stage, self.suite(report));
        if let Some(query) = &self.cli.tests_for {
            terminal::tests_for(stage, report, query)?;
        } else if let Some(file) = &self.cli.source {
            let suite = suite.context("--source needs coverage; pipe the stream from cov-merge")?;
            stage.print(terminal::annotated(report, suite, file)?);
        } else if stage.shows_tables() && !self.takes_stdout {
            stage.print(terminal::summary(report, suite, &stage.findings()));
            return Ok(());
        }
        if report.verdict.status > Status::OK && !stage.is_streaming() {
            stage.note(report.verdict.text());
        }
        Ok(())
    }
}

const STDOUT: &str = "/dev/stdout";

fn target(path: &Path) -> &Path {
    if path.as_os_str() == "-" { Path::new(STDOUT) } else { path }
}
