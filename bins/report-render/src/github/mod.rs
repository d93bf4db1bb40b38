//! `--github`: the sticky comment, the step summary, step outputs and annotations.

mod annotations;
mod comment;
mod event;
mod failures;
mod outputs;
mod paths;

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;
use std::{fs, iter};

use anyhow::Result;
use lib_common::codes;
use lib_common::{Stage, files};

use self::comment::{Posted, Thread};
use crate::cli::GithubArgs;
use crate::markdown::{COMMENT_BYTES, Markdown};
use crate::model::{Report, Suite};
use crate::variables::variable;

/// Past this GitHub drops the whole summary.
const SUMMARY_BYTES: usize = 1 << 20;

pub struct Github<'a> {
    pub markdown: &'a Markdown<'a>,
    pub args: &'a GithubArgs,
    pub time_limit: Duration,
}

impl Github<'_> {
    /// The comment's address, if there is one now. Why there is none goes to the stage.
    pub fn comment(&self, stage: &Stage, report: &Report, suite: Option<&Suite>) -> Option<String> {
        let has_summary = variable("GITHUB_STEP_SUMMARY").is_some() && !self.args.pending;
        let fallback = if has_summary { "; the report is in the job summary" } else { "" };
        match self.try_comment(stage, report, suite) {
            Ok(Some(Posted::At { url, is_new })) => {
                stage.note(format!("{} the comment {url}", if is_new { "posted" } else { "updated" }));
                return Some(url);
            }
            Ok(Some(Posted::Forbidden(why))) => {
                let message = format!(
                    "no comment was posted: {why}{fallback}. That is expected for a pull request from a fork, whose \
                     token is read-only; otherwise grant `pull-requests: write` and set GITHUB_TOKEN"
                );
                stage.report(codes::COMMENT_FORBIDDEN.finding(message));
            }
            Ok(Some(Posted::Absent) | None) => {}
            Err(error) => {
                let message = format!("no comment was posted: {error:#}{fallback}");
                stage.report(codes::COMMENT_FAILED.finding(message));
            }
        }
        None
    }

    fn try_comment(&self, stage: &Stage, report: &Report, suite: Option<&Suite>) -> Result<Option<Posted>> {
        if self.args.no_comment {
            return Ok(None);
        }
        let Some(number) = self.args.pr.map_or_else(event::pull_request, |number| Ok(Some(number)))? else {
            stage.note("no comment was posted, because this job is not for a pull request; pass --pr to name one");
            return Ok(None);
        };
        let Some(token) = variable("GITHUB_TOKEN") else {
            return Ok(Some(Posted::Forbidden("GITHUB_TOKEN is not set".to_owned())));
        };
        let body = self.markdown.report(report, suite, COMMENT_BYTES);
        let thread = Thread::open(stage, &token, number, self.time_limit)?;
        // A new comment notifies its readers, so it waits for the results.
        thread
            .stick(&body, &self.markdown.signature(), self.args.comment_author.as_deref(), !self.args.pending)
            .map(Some)
    }

    /// What the runner takes from the step: all three are tried, whichever fails.
    pub fn finish_step(&self, stage: &Stage, report: &Report, suite: Option<&Suite>, url: Option<&str>) -> Result<()> {
        let commands = annotations::commands(report);
        if stage.is_streaming() {
            // The runner reads commands on stderr too, and stdout is the stream.
            let _ = io::stderr().write_all(commands.as_bytes());
        }
        stage.print(commands);

        let summary = variable("GITHUB_STEP_SUMMARY").map(|path| {
            let used = fs::metadata(&path).map_or(0, |metadata| metadata.len() as usize);
            let gap = if used > 0 { "\n\n" } else { "" };
            let text = self.markdown.report(report, suite, SUMMARY_BYTES.saturating_sub(used + gap.len()));
            files::append(Path::new(&path), gap.to_owned() + &text)
        });
        let outputs = variable("GITHUB_OUTPUT").map(|path| {
            let body = self.markdown.report(report, suite, COMMENT_BYTES);
            files::append(Path::new(&path), outputs::text(report, suite, url, &body))
        });
        if summary.is_none() && url.is_none() {
            let message = "GITHUB_STEP_SUMMARY is not set, so --github wrote no summary; is this a GitHub Actions job?";
            stage.report(codes::NO_STEP_SUMMARY.finding(message));
        }
        iter::chain(summary, outputs).collect()
    }
}
