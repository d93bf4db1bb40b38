//! Notices a source that is no longer the one that ran.
//!
//! The stream has no digest of a source. The evidence is the measured lines, the file's time, and git.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::sync::OnceLock;
use std::time::UNIX_EPOCH;

use lib_common::diff::{self, Diff, Project};
use lib_common::languages::FileKind;
use serde::Serialize;

use crate::model::Report;
use crate::sources;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Warning {
    is_certain: bool,
    why: &'static str,
}

pub struct ChangedSources<'a> {
    report: &'a Report,
    /// When the first run began, in seconds since 1970.
    started: Option<f64>,
    /// The root is the directory that was tested, and no later copy or checkout, so its files' times tell.
    is_original: bool,
    /// Asked for only if the times leave a doubt.
    git: OnceLock<GitChanges>,
}

#[derive(Default)]
struct GitChanges {
    /// The files that differ between the run's commit and `HEAD`.
    committed: HashSet<String>,
    uncommitted: HashSet<String>,
    /// Another commit is checked out, and git cannot compare the two, as in a shallow clone.
    is_unrelated: bool,
}

impl<'a> ChangedSources<'a> {
    pub fn new(report: &'a Report) -> Self {
        let (root, recorded) = (report.sources.root(), &report.origin.root);
        let started = report.runs.iter().filter_map(|run| run.run.started).reduce(f64::min);
        let is_same_place = recorded.is_empty() || fs::canonicalize(recorded).is_ok_and(|it| it == root);
        let mut entries = fs::read_dir(root).into_iter().flatten().flatten();
        let is_original = is_same_place && entries.any(|entry| is_newer(&entry.path(), started) == Some(false));
        Self { report, started, is_original, git: OnceLock::new() }
    }

    pub fn warning(&self, path: &str, text: &str) -> Option<Warning> {
        let certain = |why| Some(Warning { is_certain: true, why });
        let possible = |why| Some(Warning { is_certain: false, why });
        if let Some(why) = self.misfit(path, text) {
            return certain(why);
        }
        let is_newer = is_newer(&self.report.sources.root().join(path), self.started);
        if self.is_original && is_newer == Some(false) {
            return None;
        }
        let git = self.git.get_or_init(|| GitChanges::since_run(self.report).unwrap_or_default());
        if git.committed.contains(path) {
            certain("The file has changed since the commit that was tested")
        } else if git.uncommitted.contains(path) && is_newer == Some(true) {
            certain("The file was edited after the run began")
        } else if git.uncommitted.contains(path) {
            possible("The file has uncommitted changes, which may be newer than the run")
        } else if self.is_original && is_newer == Some(true) {
            possible("The file was saved after the run began")
        } else if git.is_unrelated {
            possible("The checkout is not at the commit that was tested")
        } else {
            None
        }
    }

    /// Why the counts cannot be those of this text.
    fn misfit(&self, path: &str, text: &str) -> Option<&'static str> {
        let record = &self.report.suites.iter().find_map(|suite| suite.file(path))?.record;
        let lines = Vec::from_iter(sources::lines(text).map(str::trim));
        if record.lines.last().is_some_and(|(last, _)| *last as usize > lines.len()) {
            return Some("The file is shorter than when it was measured");
        }
        // A Python module is a function that starts on line 1, whatever is there.
        let is_compiled = matches!(FileKind::of(path), FileKind::Source | FileKind::Header);
        let mut starts = record.functions.iter().filter_map(|it| lines.get((it.line as usize).checked_sub(1)?));
        (is_compiled && starts.any(|line| line.is_empty() || line.starts_with("//")))
            .then_some("A measured function now starts on a line without code")
    }
}

fn is_newer(path: &Path, started: Option<f64>) -> Option<bool> {
    let started = started?;
    let modified = fs::metadata(path).ok()?.modified().ok()?;
    Some(modified.duration_since(UNIX_EPOCH).ok()?.as_secs_f64() > started)
}

impl GitChanges {
    /// `None` without a checkout, or without a commit to compare it with.
    fn since_run(report: &Report) -> Option<Self> {
        let root = report.sources.root();
        let tested = report.origin.commit.as_ref().or(report.runs.iter().find_map(|run| run.run.commit.as_ref()));
        let tested = tested.filter(|commit| commit.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        let head = diff::head_commit(root)?;
        let changed = |revisions: &str| {
            let project = Project { root, repository_prefix: None, knows: &|_| false };
            let files = Diff::load(Path::new(revisions), project).ok()?.files.into_iter();
            Some(HashSet::from_iter(files.filter(|file| !file.hunks.is_empty()).filter_map(|file| file.new_path)))
        };
        let committed = if *tested == head { Some(HashSet::new()) } else { changed(&format!("{tested}..{head}")) };
        Some(Self {
            is_unrelated: committed.is_none(),
            committed: committed.unwrap_or_default(),
            uncommitted: changed(&head).unwrap_or_default(),
        })
    }
}
