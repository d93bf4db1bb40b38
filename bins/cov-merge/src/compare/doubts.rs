//! Why a gate may not pass even though its threshold is met.

use std::path::Path;

use lib_common::diff::comparable_text;
use lib_common::languages::FileKind;
use lib_common::ranges::Ranges;
use lib_common::records::{ALL_SUITE, Coverage, CoverageGap, Hunk, PatchFile, Tally};
use lib_common::text;

use super::baseline::Base;
use super::patch::Patch;
use super::{bodies, drop_in_points, kernels, short};
use crate::merged::{Merged, find};

/// Why a gate has no verdict.
pub enum Doubt {
    /// Expected in healthy runs, or reported already, so only a warning.
    Expected(String),
    /// The data is incomplete or not comparable, and nothing else says so: an error that the user may accept.
    Unproven(String),
    /// The gate would never judge anything until this is fixed: an error.
    NoData(String),
}

fn unproven(reason: String) -> Result<(), Doubt> {
    Err(Doubt::Unproven(reason))
}

/// Whatever caused a gap has set its own status, unless the user accepted it. Mixed commits are only a warning.
pub fn check_run(head: &Merged) -> Result<(), Doubt> {
    if head.origin.gaps.contains(&CoverageGap::MixedCommits) {
        return unproven(
            "the coverage comes from different commits or uncommitted edits; merge runs of the same sources".to_owned(),
        );
    }
    head.gaps_text().map_or(Ok(()), |gaps| Err(Doubt::Expected(format!("the coverage is incomplete: {gaps}"))))
}

/// A partial run's figure is a lower bound only if the code that did not run is counted.
pub fn check_partial_run(head: &Merged, base: Option<&Base>, suite: &str) -> Result<(), Doubt> {
    let has_python = head.suite(suite).iter().any(|file| FileKind::of(&file.path) == FileKind::Python);
    let lacks_files = base.is_some_and(|base| base.unmatched_files(head, suite).0.iter().any(|it| !is_header(it)));
    if head.origin.partial && (has_python || lacks_files) {
        return Err(Doubt::Expected(
            "the run was partial, so files that no test loaded may be missing from the total".to_owned(),
        ));
    }
    Ok(())
}

pub fn check_whole_baseline(head: &Merged, base: &Base) -> Result<(), Doubt> {
    let before = &base.merged;
    if before.origin.partial {
        return Err(Doubt::Expected("the baseline comes from a partial run, which may hide a drop".to_owned()));
    }
    if let Some(gaps) = before.gaps_text() {
        let reason =
            format!("the baseline is incomplete, which may hide a drop: {gaps}; save a baseline from a complete run");
        // What this run lacks too may be how the project always runs.
        let is_shared = before.origin.gaps.is_subset(&head.origin.gaps);
        return Err(if is_shared { Doubt::Expected(reason) } else { Doubt::Unproven(reason) });
    }
    Ok(())
}

/// Whether the baseline is whole, and ran and counted what this run did.
pub fn check_baseline(head: &Merged, base: &Base, suite: &str, limit: f64) -> Result<(), Doubt> {
    check_whole_baseline(head, base)?;
    let before = &base.merged;
    if before.total(ALL_SUITE).is_none_or(|total| total.lines.hit == 0) {
        return unproven("no line ran in the baseline; save a baseline from a complete run".to_owned());
    }
    let was_filtered_out =
        |test: &&String| before.tests.listed.contains(*test) || before.tests.filtered_out > head.tests.filtered_out;
    if !before.tests.judged.is_empty()
        && let Some(test) = head.tests.judged.difference(&before.tests.judged).find(was_filtered_out)
    {
        return unproven(format!(
            "the baseline's run skipped tests such as `{test}`; use the same test filters for both runs"
        ));
    }
    if let (Some(then), Some(now)) = (&before.origin.line_settings, &head.origin.line_settings)
        && let Some(flag) = then.symmetric_difference(now).next()
        && head.total(suite).map(|it| it.lines.found) != before.total(suite).map(|it| it.lines.found)
    {
        return unproven(format!(
            "{flag} was used for the baseline or for this run, but not for both; use it for both"
        ));
    }
    check_files(head, base, suite, limit)?;
    check_kernels(head, base, suite, limit)
}

fn check_kernels(head: &Merged, base: &Base, suite: &str, limit: f64) -> Result<(), Doubt> {
    if let Some(reason) = kernels::one_sided(&base.merged, head, &base.moves, suite) {
        // The tests that did not run may be all that launch a kernel.
        let is_whole = head.origin.gaps.is_empty() && !head.origin.partial;
        return Err(if is_whole { Doubt::Unproven(reason) } else { Doubt::Expected(reason) });
    }
    let (before, now) = (base.merged.suite(suite), head.suite(suite));
    let unshared = kernels::unshared(before, now, &base.moves);
    if let Some(file) = unshared.first()
        && !head.origin.partial
        && let Some(then) = percent_without(lines_of(before), unshared.iter().map(|it| it.before).sum())
        && let Some(now) = percent_without(lines_of(now), unshared.iter().map(|it| it.now).sum())
        && drop_in_points(then, now) > limit
    {
        return unproven(format!(
            "coverage fell by {:.2} points if GPU code that only one of the runs measures is ignored, such as that in \
             {}; build both runs the same way",
            then - now,
            file.path
        ));
    }
    Ok(())
}

/// Headers come and go with the code that uses them, so a file on one side only need not be a fault.
fn check_files(head: &Merged, base: &Base, suite: &str, limit: f64) -> Result<(), Doubt> {
    let (before, now) = (base.merged.suite(suite), head.suite(suite));
    let (only_before, only_now) = base.unmatched_files(head, suite);
    let is_still_there = |file: &Coverage| {
        let (path, every_line) = (head.root().join(&file.path), Ranges::from_spans([(1, u32::MAX)]));
        !is_header(file) && path.exists() && has_code(&path, FileKind::of(&file.path), &every_line)
    };
    let is_excluded = |file: &Coverage| head.origin.excluded_files.contains(&file.path);
    if let Some(reason) = base.other_filters(head, suite) {
        return unproven(reason);
    }
    // Such a run lacks files for a known reason, which the other checks give.
    if !head.origin.gaps.is_empty() || head.origin.partial && only_before.iter().any(|file| !is_header(file)) {
        return Ok(());
    }
    if let Some(file) = only_before.iter().find(|file| is_excluded(file) || is_still_there(file)) {
        let path = &file.path;
        return unproven(format!(
            "only the baseline measures files such as {path}; measure them in this run too, or --exclude them"
        ));
    }
    if only_before.len() == before.len() {
        return unproven(
            "the baseline has no file in common with this run; use --map-path to make the paths match".to_owned(),
        );
    }
    let without = |all: &[Coverage], some: &[&Coverage]| percent_without(lines_of(all), lines_of(some.iter().copied()));
    // With no diff to say otherwise, a file that only this run has is new.
    let not_new = if base.moves.has_diff { &only_now[..] } else { &[] };
    if let (Some(then), Some(now)) = (without(before, &only_before), without(now, not_new))
        && let Some(file) = only_before.iter().chain(not_new).next()
        && drop_in_points(then, now) > limit
    {
        return unproven(format!(
            "coverage fell by {:.2} points if files that only one of the runs measures are ignored, such as {}; \
             measure them in both, or --exclude them",
            then - now,
            file.path
        ));
    }
    Ok(())
}

fn lines_of<'a>(files: impl IntoIterator<Item = &'a Coverage>) -> Tally {
    Tally::of_counts(files.into_iter().flat_map(|file| &file.lines).map(|(_, count)| *count))
}

fn percent_without(all: Tally, some: Tally) -> Option<f64> {
    Tally { found: all.found.saturating_sub(some.found), hit: all.hit.saturating_sub(some.hit) }.percent()
}

fn is_header(file: &Coverage) -> bool {
    FileKind::of(&file.path) == FileKind::Header
}

/// Whether the patch's figure leaves out changed code.
pub fn check_patch(head: &Merged, base: Option<&Base>, patch: &Patch, suite: &str) -> Result<(), Doubt> {
    if patch.paths_disagree {
        return Err(Doubt::NoData("the paths in the diff do not match those in the coverage".to_owned()));
    }
    if let Some(path) = patch.binary_files.iter().find(|path| find(head.suite(suite), path).is_some()) {
        return unproven(format!("the diff shows {path} as binary; pass the output of `git diff --text`"));
    }
    if let Some((measured, checkout)) = head.origin.commit.as_ref().zip(patch.checked_out_commit.as_ref())
        && measured != checkout
        && !patch.files.is_empty()
    {
        let (measured, checkout) = (short(measured), short(checkout));
        let reason =
            format!("the coverage is from commit {measured}, but the diff ends at {checkout}; run the tests again");
        return unproven(reason);
    }
    if let Some(file) = patch.files.iter().find(|file| !head.excludes(suite, &file.path) && is_stale(head, patch, file))
    {
        return unproven(format!("{} has changed since it was measured; rebuild and run the tests again", file.path));
    }
    base.map_or(Ok(()), |base| check_changed_kernels(head, base, patch, suite))?;
    check_unmeasured_files(head, base, patch, suite)
}

/// Unmeasured kernels are normal, but not in a project whose baseline measured them.
fn check_changed_kernels(head: &Merged, base: &Base, patch: &Patch, suite: &str) -> Result<(), Doubt> {
    let (before, now) = (base.merged.suite(suite), head.suite(suite));
    let has_lost_all = kernels::has_device_lines(before) && !kernels::has_device_lines(now);
    let is_lost = |file: &&PatchFile| {
        let had_some = base.moves.old_file(before, &file.path).is_some_and(|(old, _)| !old.device.is_empty());
        find(now, &file.path).is_some_and(|new| has_lost_all || had_some && new.device.is_empty() && !is_header(new))
    };
    patch.files.iter().filter(|file| !file.unmeasured.is_empty()).find(is_lost).map_or(Ok(()), |file| {
        let path = &file.path;
        unproven(format!("{path} has changed GPU code, which only the baseline measures; build both runs the same way"))
    })
}

/// Whether a file's figures are of another text than the diff's new side.
fn is_stale(head: &Merged, patch: &Patch, file: &PatchFile) -> bool {
    if head.origin.stale_files.contains(&file.path) {
        return true;
    }
    let path = head.root().join(&file.path);
    let digests = head.origin.source_digests.get(&file.path).zip(text::digest_of_file(&path));
    // A diff file or a range need not end at what is checked out.
    digests.is_some_and(|(measured, now)| *measured != now)
        && (patch.checked_out_commit.is_some() || has_new_side(&path, &file.hunks))
}

fn has_new_side(path: &Path, hunks: &[Hunk]) -> bool {
    let Ok(bytes) = text::read_bytes(path, text::MAX_FILE_BYTES) else { return false };
    let source = comparable_text(&bytes);
    let lines = Vec::from_iter(source.lines().map(str::trim_end));
    hunks.iter().all(|hunk| {
        let new = Vec::from_iter(hunk.lines.iter().filter_map(|line| line.strip_prefix(['+', ' '])).map(str::trim_end));
        lines.get((hunk.new_start as usize).saturating_sub(1)..).is_some_and(|rest| rest.starts_with(&new))
    })
}

fn check_unmeasured_files(head: &Merged, base: Option<&Base>, patch: &Patch, suite: &str) -> Result<(), Doubt> {
    let before = base.map(|base| base.merged.suite(suite)).unwrap_or_default();
    // With no test to run, LLVM and coverage.py measure nothing at all.
    let knows_no_file = head.suite(ALL_SUITE).is_empty() && before.is_empty();
    let mut doubt = Ok(());
    for (path, added) in patch.unmeasured.iter().filter(|(path, _)| !head.excludes(suite, path)) {
        let kind = FileKind::of(path);
        if find(head.suite(ALL_SUITE), path).is_some_and(kernels::has_only_device_lines) {
            let reason = format!(
                "{path} has changed host code, but only its kernels have coverage; add the coverage flags for the host \
                 too"
            );
            if find(before, path).is_some_and(|old| !old.lines.is_empty() && !kernels::has_only_device_lines(old)) {
                return unproven(reason);
            }
            if kind != FileKind::Header {
                doubt = doubt.and(Err(Doubt::Expected(reason)));
            }
            continue;
        }
        let is_python = kind == FileKind::Python;
        let measured = head.suite(suite).iter().chain(before);
        let mut alike = measured.filter(|file| (FileKind::of(&file.path) == FileKind::Python) == is_python).peekable();
        let is_expected = knows_no_file || find(before, path).is_some();
        // A header has coverage only where it is used, and a script only in a project that measures Python.
        let may_be_expected = kind != FileKind::Header && alike.peek().is_some() || is_python && head.origin.partial;
        if !(is_expected || may_be_expected) || !has_code(&head.root().join(path), kind, added) {
            continue;
        }
        let reason = format!("{path} has changed code but no coverage; build and test it, or --exclude it");
        // Another tool may have excluded it, and a whole directory, such as tests, may be built without coverage.
        if is_expected || head.origin.lists_all_excluded_files && alike.any(|it| top_dir(&it.path) == top_dir(path)) {
            return unproven(reason);
        }
        doubt = doubt.and(Err(Doubt::Expected(reason)));
    }
    doubt
}

fn top_dir(path: &str) -> Option<&str> {
    path.split_once('/').map(|(dir, _)| dir)
}

/// Whether some of the `lines` may be executable. If the file cannot be read, they may.
fn has_code(file: &Path, kind: FileKind, lines: &Ranges) -> bool {
    let Ok(source) = text::read(file) else { return true };
    if kind == FileKind::Python {
        let is_code = |line: &str| !line.trim().is_empty() && !line.trim().starts_with('#');
        return source.lines().zip(1..).any(|(line, number)| lines.contains(number) && is_code(line));
    }
    if kind == FileKind::Other {
        return true;
    }
    bodies::of(&source).iter().flat_map(|body| &body.lines).any(|line| lines.contains(*line))
}
