//! How coverage has changed since an earlier run.

use std::path::Path;

use anyhow::Result;
use lib_common::Stage;
use lib_common::codes;
use lib_common::diff::Diff;
use lib_common::records::{ALL_SUITE, Baseline, Coverage, CoverageChange};

use super::moves::Moves;
use super::{Given, kernels, load_diff, short};
use crate::merged::{Merged, find};

pub struct Base {
    pub name: String,
    pub merged: Merged,
    pub moves: Moves,
}

impl Base {
    /// Puts the `baseline` record in the stream, and says what stands in the way of comparing.
    pub fn read(
        path: &Path,
        stage: &Stage,
        head: &Merged,
        diff: Option<&Diff>,
        load: &dyn Fn(&Path) -> Result<Merged>,
    ) -> Given<Self> {
        let name = path.display().to_string();
        let warn = |code: codes::Code, message: &str| stage.report(code.finding(message).in_file(path));
        // A download that found nothing leaves an empty file behind its `>`.
        let is_blank = path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() == 0);
        if is_blank || matches!(path.try_exists(), Ok(false)) {
            stage.emit(&Baseline { file: name, found: false, commit: None });
            warn(
                codes::BASELINE_MISSING,
                "the baseline is missing or empty, so nothing is compared; save one from a run of the target branch",
            );
            return Given::Missing;
        }
        let merged = match load(path) {
            Ok(merged) => merged,
            Err(error) => {
                let message = format!("cannot read the baseline: {error:#}");
                stage.report(codes::BAD_BASELINE.finding(message));
                return Given::Unreadable;
            }
        };
        stage.emit(&Baseline { file: name.clone(), found: true, commit: merged.origin.commit.clone() });
        let (before, now) = (merged.suite(ALL_SUITE), head.suite(ALL_SUITE));
        let Some(first) = before.first() else {
            warn(
                codes::BASELINE_EMPTY,
                "the baseline contains no coverage, so nothing is compared; use a stream that cov-merge wrote",
            );
            return Given::Missing;
        };
        if merged.origin.partial {
            warn(
                codes::BASELINE_PARTIAL,
                "the baseline comes from a partial run, which may hide a drop; save a baseline from a full run",
            );
        }
        if let Some(gaps) = merged.gaps_text() {
            warn(
                codes::BASELINE_PARTIAL,
                &format!("the baseline is incomplete: {gaps}; save a baseline from a complete run"),
            );
        }
        if let Some(example) = now.first().filter(|_| !before.iter().any(|file| head.has_file(&file.path))) {
            let message = format!(
                "the baseline has no file in common with this run: it has {}, for example, and this run has {}; use \
                 --map-path to make the paths match",
                first.path, example.path
            );
            warn(codes::BASELINE_PATHS_UNMATCHED, &message);
        }
        let commit = merged.origin.commit.as_deref();
        let other_base = diff.and_then(|diff| diff.base_commit.as_deref()).zip(commit).filter(|(a, b)| a != b);
        if let Some((diff_base, commit)) = other_base
            && !head.origin.partial
        {
            let message = format!(
                "the baseline is from commit {}, but the diff starts at {}, so the comparison also includes the \
                 commits in between; use the baseline from {1}",
                short(commit),
                short(diff_base)
            );
            warn(codes::BASELINE_OTHER_COMMIT, &message);
        }
        let exact = diff.filter(|_| other_base.is_none());
        let asked_of_git = commit.filter(|_| exact.is_none()).and_then(|commit| diff_since(commit, head));
        let moves = Moves::new(exact.or(asked_of_git.as_ref()).or(diff), exact.is_some(), &head.origin.root);
        let moves = Moves { has_diff: exact.is_some() || asked_of_git.is_some(), ..moves };
        if let Some(message) = kernels::one_sided(&merged, head, &moves, ALL_SUITE).filter(|_| !head.origin.partial) {
            warn(codes::BASELINE_OTHER_KERNELS, &message);
        }
        let base = Self { name, merged, moves };
        if let Some(message) = base.other_filters(head, ALL_SUITE) {
            warn(codes::BASELINE_OTHER_FILTERS, &message);
        }
        Given::Read(base)
    }

    /// Says so if the baseline excludes a file that this run counts.
    pub fn other_filters(&self, head: &Merged, suite: &str) -> Option<String> {
        let file =
            self.files_only_in(head, suite).find(|file| self.merged.origin.excluded_files.contains(&file.path))?;
        Some(format!(
            "the baseline excludes files such as {}, but this run does not; use the same file filters for both",
            file.path
        ))
    }

    /// The files that only the baseline has and those that only this run has, but for those that the change explains.
    pub fn unmatched_files<'a>(&'a self, head: &'a Merged, suite: &str) -> (Vec<&'a Coverage>, Vec<&'a Coverage>) {
        let (before, now, moves) = (self.merged.suite(suite), head.suite(suite), &self.moves);
        let is_here = |file: &Coverage| head.root().join(&file.path).exists();
        let has_checkout = now.iter().any(is_here);
        let is_gone = |file: &Coverage| {
            let is_changed = moves.by_new_path.contains_key(&file.path);
            moves.removed.contains(&file.path)
                || has_checkout && !moves.has_diff && !is_here(file)
                || is_changed && head.origin.excluded_files.contains(&file.path)
        };
        let only_before = before.iter().filter(|file| find(now, &file.path).is_none() && !is_gone(file));
        (only_before.collect(), self.files_only_in(head, suite).collect())
    }

    /// The files of this run that are neither in the baseline nor part of the change.
    fn files_only_in<'a>(&'a self, head: &'a Merged, suite: &str) -> impl Iterator<Item = &'a Coverage> {
        let (before, changed) = (self.merged.suite(suite), &self.moves.by_new_path);
        head.suite(suite)
            .iter()
            .filter(move |file| find(before, &file.path).is_none() && !changed.contains_key(&file.path))
    }

    /// Each suite that the baseline has, followed by its files that differ.
    pub fn changes(&self, head: &Merged) -> Vec<CoverageChange> {
        // Whatever a skipped test covers would look lost.
        if head.origin.partial {
            return Vec::new();
        }
        let mut changes = Vec::new();
        for before in &self.merged.totals {
            let (suite, now) = (&before.suite, head.total(&before.suite));
            let (base, head_totals) = (Some(before.totals()), now.map(|now| now.totals()));
            changes.push(CoverageChange { suite: suite.clone(), base, head: head_totals, ..CoverageChange::default() });
            if now.is_some() {
                changes.extend(self.moves.file_changes(suite, self.merged.suite(suite), head.suite(suite)));
            }
        }
        changes
    }
}

/// The diff from the baseline's own commit, if this checkout descends from it.
fn diff_since(commit: &str, head: &Merged) -> Option<Diff> {
    let is_hash = commit.len() >= 40 && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
    let diff = is_hash.then(|| load_diff(Path::new(commit), head).ok()).flatten()?;
    (diff.base_commit.as_deref() == Some(commit)).then_some(diff)
}
