//! Which pull request a job runs for.

use std::path::Path;

use anyhow::{Context, Result};
use lib_common::text;
use serde_json::Value;

use crate::variables::variable;

pub fn pull_request() -> Result<Option<u64>> {
    let from_event = variable("GITHUB_EVENT_PATH").map(|path| in_event(Path::new(&path))).transpose();
    let from_ref = || variable("GITHUB_REF")?.strip_prefix("refs/pull/")?.split('/').next()?.parse().ok();
    Ok(from_event
        .context("GITHUB_EVENT_PATH is unusable, so name the pull request with --pr")?
        .flatten()
        .or_else(from_ref))
}

fn in_event(path: &Path) -> Result<Option<u64>> {
    let event: Value =
        serde_json::from_str(&text::read(path)?).with_context(|| format!("{} is not JSON", path.display()))?;
    let commented_on = event["issue"]["number"].as_u64().filter(|_| event["issue"]["pull_request"].is_object());
    // A run lists every open pull request of its commit, and none for a fork's.
    let finished = event["workflow_run"]["pull_requests"].as_array().filter(|pulls| pulls.len() == 1);
    let finished = finished.and_then(|pulls| pulls[0]["number"].as_u64());
    Ok(event["pull_request"]["number"].as_u64().or(commented_on).or(finished).or(event["number"].as_u64()))
}
