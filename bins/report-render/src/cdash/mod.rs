//! `--cdash`: a dashboard's Update, Test and Coverage files, beside the Configure and Build files of ctest.

mod build;
mod columns;
mod coverage;
mod measurements;
mod site;
mod testing;
mod update;
mod upload;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use lib_common::codes;
use lib_common::{Stage, files};

use self::build::Build;
use self::upload::Receipt;
use crate::cli::CdashArgs;
use crate::model::{Report, Suite};
use crate::{clock, folder, phrases, xml};

/// As ctest does it; CDash parses a file within one request.
const FILES_PER_LOG: usize = 100;

/// The files that make up one build on CDash.
pub struct Submission {
    folder: PathBuf,
    build: Build,
    own_files: Vec<String>,
    timestamp: i64,
}

impl Submission {
    /// `dir` is a build directory or its `Testing` directory after `ctest_start`, or any other directory.
    pub fn write(stage: &Stage, report: &Report, suite: Option<&Suite>, dir: &Path, args: &CdashArgs) -> Result<Self> {
        let (folder, build) = Build::find(dir, args, report)?;
        let mut submission = Self { folder, build, own_files: Vec::new(), timestamp: columns::time(report.timestamp) };
        let verdict = phrases::verdict_as_run(report);
        let tests = testing::selected(stage, report, report.runs.iter().chain(&verdict));
        if !tests.is_empty() {
            submission.add("Test.xml", |out| testing::write(out, report, &tests))?;
        }
        if let Some(suite) = suite.filter(|suite| !suite.files.is_empty()) {
            submission.add("Coverage.xml", |out| coverage::write_summary(out, report, suite))?;
            for (number, files) in suite.files.chunks(FILES_PER_LOG).enumerate() {
                submission.add(&format!("CoverageLog-{number}.xml"), |out| coverage::write_log(out, report, files))?;
            }
        }
        let update = submission.folder.join(update::FILE);
        let has_ctests_update = update.exists() && !is_ours(&update);
        if let Some(revision) =
            update::revision(report).filter(|_| !has_ctests_update && !submission.own_files.is_empty())
        {
            files::write_with(&update, |out| update::write(out, &submission.build, revision, report.timestamp))?;
            submission.own_files.push(update::FILE.to_owned());
        }
        remove_stale_files(&submission.folder, &submission.own_files)?;
        Ok(submission)
    }

    fn add(&mut self, name: &str, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        files::write_with(&self.folder.join(name), |out| {
            writeln!(out, "{}\n{}", xml::DECLARATION, self.build.site_tag(xml::GENERATOR))?;
            fill(out)?;
            writeln!(out, "</Site>")
        })?;
        self.own_files.push(name.to_owned());
        Ok(())
    }

    /// A failure is an error of its own, with status 3, so that it is not taken for a failed test.
    pub fn upload(&self, stage: &Stage, url: &str, time_limit: Duration) {
        match upload::send_all(stage, self, url, time_limit) {
            Ok(Receipt::Recorded { page }) => stage.note(format!("uploaded to CDash: {page}")),
            Ok(Receipt::Deferred) => {
                let message = format!(
                    "CDash's database is unavailable, so it will process the files later; they are also in {}",
                    self.folder.display()
                );
                stage.report(codes::CDASH_UPLOAD_DEFERRED.finding(message));
            }
            Err(error) => {
                let message =
                    format!("the upload to CDash failed: {error:#}; the files are in {}", self.folder.display());
                stage.report(codes::CDASH_UPLOAD_FAILED.finding(message));
            }
        }
    }
}

pub fn remove_earlier_files(dir: &Path) -> Result<()> {
    remove_stale_files(&build::current_tag(dir)?.map_or(dir.to_owned(), |(dir, _)| dir), &[])
}

/// `ctest_submit` would send what an earlier run of ours left behind.
fn remove_stale_files(dir: &Path, current: &[String]) -> Result<()> {
    folder::remove_stale(dir, ".xml", |stem, path| {
        (stem == "Test" || stem == "Update" || stem.starts_with("Coverage"))
            && !current.contains(&format!("{stem}.xml"))
            && is_ours(path)
    })?;
    Ok(())
}

fn is_ours(path: &Path) -> bool {
    folder::head(path).contains(&format!(r#" Generator="{}-"#, xml::PRODUCT))
}

/// A moment in both of the forms that each file has, as the elements `{side}DateTime` and `{name}`.
fn write_time(out: &mut dyn Write, side: &str, name: &str, seconds: i64) -> io::Result<()> {
    let seconds = columns::time(seconds);
    let date = clock::formatted(seconds, "%b %d %H:%M UTC");
    writeln!(out, "<{side}DateTime>{date}</{side}DateTime>\n<{name}>{seconds}</{name}>")
}
