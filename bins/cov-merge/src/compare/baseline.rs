//! How coverage has changed since an earlier run.

use std::path::Path;

use anyhow::Result;
use lib_common::Stage;
use lib_common::codes;
use lib_common::diff::{Diff, FileDiff};
use lib_common::ranges::Ranges;
use lib_common::records::{ALL_SUITE, Baseline, Coverage, CoverageChange};
use rustc_hash::{FxHashMap, FxHashSet};

use super::edits::{Edits, removed_paths};
use super::{Given, load_diff, short, shown_path};
use crate::merged::{Merged, find, line_ran};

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
                "there is no baseline, so nothing is compared; a run of the base branch saves one",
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
                "the baseline holds no coverage, so nothing is compared; save cov-merge's output",
            );
            return Given::Missing;
        };
        if merged.origin.partial {
            warn(codes::BASELINE_PARTIAL, "the baseline's run skipped tests, so a drop may be hidden; save a full run");
        }
        if let Some(gaps) = merged.gaps_text() {
            warn(codes::BASELINE_PARTIAL, &format!("the baseline is incomplete: {gaps}; save a whole run"));
        }
        if let Some(example) = now.first().filter(|_| !before.iter().any(|file| find(now, &file.path).is_some())) {
            let message = format!(
                "the baseline shares no file with this run: it has {}, and this run {}; line them up with --map-path",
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
                "the baseline is of commit {}, but the diff starts at {}, so the changes in coverage include \
                 those of the commits between; restore the baseline of {1}",
                short(commit),
                short(diff_base)
            );
            warn(codes::BASELINE_OTHER_COMMIT, &message);
        }
        let exact = diff.filter(|_| other_base.is_none());
        let asked_of_git = commit.filter(|_| exact.is_none()).and_then(|commit| diff_since(commit, head));
        let moves = Moves::new(exact.or(asked_of_git.as_ref()).or(diff), exact.is_some(), &head.origin.root);
        let moves = Moves { has_diff: exact.is_some() || asked_of_git.is_some(), ..moves };
        Given::Read(Self { name, merged, moves })
    }

    /// The files that only the baseline has and those that only this run has, but for those that the change explains.
    pub fn unmatched_files<'a>(&'a self, head: &'a Merged, suite: &str) -> (Vec<&'a Coverage>, Vec<&'a Coverage>) {
        let (before, now, moves) = (self.merged.suite(suite), head.suite(suite), &self.moves);
        let is_here = |file: &Coverage| Path::new(&head.origin.root).join(&file.path).exists();
        let has_checkout = now.iter().any(is_here);
        let is_gone = |file: &Coverage| {
            let is_changed = moves.by_new_path.contains_key(&file.path);
            moves.removed.contains(&file.path)
                || has_checkout && !moves.has_diff && !is_here(file)
                || is_changed && head.origin.excluded_files.contains(&file.path)
        };
        let only_before = before.iter().filter(|file| find(now, &file.path).is_none() && !is_gone(file));
        let is_unmatched =
            |file: &&Coverage| find(before, &file.path).is_none() && !moves.by_new_path.contains_key(&file.path);
        (only_before.collect(), now.iter().filter(is_unmatched).collect())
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

/// Where the files and lines of now were in the baseline.
pub struct Moves {
    by_new_path: FxHashMap<String, (Option<String>, Edits)>,
    /// Coverage of these is a leftover of the build, so they have no lines to lose.
    removed: FxHashSet<String>,
    /// The user gave the diff as the way from the baseline to now.
    is_exact: bool,
    /// The user or git gave such a diff, so a file that it does not name was there before.
    pub has_diff: bool,
}

impl Moves {
    fn new(diff: Option<&Diff>, is_exact: bool, root: &str) -> Self {
        let entry = |file: &FileDiff| {
            let old_path = file.old_path.as_ref().filter(|_| !file.copied).map(|path| shown_path(path, root));
            Some((shown_path(file.new_path.as_ref()?, root), (old_path, Edits::of(file))))
        };
        Self {
            by_new_path: diff.iter().flat_map(|diff| &diff.files).filter_map(entry).collect(),
            removed: diff.into_iter().flat_map(removed_paths).map(|path| shown_path(path, root)).collect(),
            is_exact,
            has_diff: is_exact,
        }
    }

    fn file_changes(&self, suite: &str, before: &[Coverage], now: &[Coverage]) -> Vec<CoverageChange> {
        let change = |path: &str| CoverageChange { suite: suite.into(), path: Some(path.into()), ..Default::default() };
        let (mut changes, mut matched) = (Vec::new(), FxHashSet::default());
        for file in now {
            let moved = self.by_new_path.get(&file.path);
            let old_path = moved.map_or(Some(&file.path), |(old_path, _)| old_path.as_ref());
            let old = old_path.and_then(|path| find(before, path));
            matched.extend(old.map(|old| &old.path));
            let (base, head) = (old.map(Coverage::totals), Some(file.totals()));
            let lost = old.filter(|_| !self.removed.contains(&file.path));
            let lost = lost.map(|old| self.lost(old, file, moved.map(|(_, edits)| edits))).unwrap_or_default();
            if base != head || !lost.is_empty() {
                let old_path = old.map(|old| old.path.clone()).filter(|path| *path != file.path);
                changes.push(CoverageChange { old_path, base, head, lost, ..change(&file.path) });
            }
        }
        let gone = before.iter().filter(|old| !matched.contains(&old.path));
        changes.extend(gone.map(|old| CoverageChange { base: Some(old.totals()), ..change(&old.path) }));
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes
    }

    fn lost(&self, old: &Coverage, new: &Coverage, edits: Option<&Edits>) -> Ranges {
        let numbers = |file: &Coverage| file.lines.iter().map(|(line, _)| *line).collect::<Vec<_>>();
        let unmoved = &Edits::default();
        let edits = match edits {
            _ if self.is_exact => edits.unwrap_or(unmoved),
            _ if numbers(old) == numbers(new) => unmoved,
            Some(edits) => edits,
            // Lines have moved and nothing says where to, so any that were named could be the wrong ones.
            None => return Ranges::default(),
        };
        let ran_before = |line: u32| edits.old_line(line).is_some_and(|line| line_ran(old, line));
        new.lines.iter().filter(|(line, count)| *count == 0 && ran_before(*line)).map(|(line, _)| *line).collect()
    }
}
