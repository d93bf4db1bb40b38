//! GPU code that only one of the baseline and this run measured.

use lib_common::languages::FileKind;
use lib_common::records::{Coverage, Tally};

use super::edits::Edits;
use super::moves::Moves;
use crate::merged::{Merged, find, line_count};

/// Says which side alone measured kernels, unless the change has added the first or removed the last.
pub fn one_sided(base: &Merged, head: &Merged, moves: &Moves, suite: &str) -> Option<String> {
    let (before, now) = (base.suite(suite), head.suite(suite));
    let only_before = |file: &Coverage| {
        format!("only the baseline measures the GPU code in files such as {}; build both runs the same way", file.path)
    };
    let only_now = |file: &Coverage| {
        format!(
            "only this run measures the GPU code in files such as {}; save a baseline that measures it too",
            file.path
        )
    };
    match (has_device_lines(before), has_device_lines(now)) {
        (false, false) => None,
        (true, false) => unexplained(before, head, suite, moves).map(only_before),
        (false, true) => unexplained(now, base, suite, moves).map(only_now),
        // A header's functions come and go with their users, but a source's kernels are always compiled.
        (true, true) => {
            let is_source = |file: &&Coverage| FileKind::of(&file.path) != FileKind::Header;
            now.iter().filter(is_source).find_map(|new| {
                let (old, _) = moves.old_file(before, &new.path)?;
                let lacks = |file: &Coverage| file.device.is_empty() && !file.unmeasured.is_empty();
                let lost = (lacks(new) && !old.device.is_empty()).then(|| only_before(new));
                let is_gained = lacks(old) && !new.device.is_empty() && !moves.touches(&new.path);
                lost.or_else(|| is_gained.then(|| only_now(new)))
            })
        }
    }
}

pub fn has_device_lines(files: &[Coverage]) -> bool {
    files.iter().any(|file| !file.device.is_empty())
}

/// One of `files` whose device lines `other` should have too.
fn unexplained<'a>(files: &'a [Coverage], other: &Merged, suite: &str, moves: &Moves) -> Option<&'a Coverage> {
    let others = other.suite(suite);
    let has_unmeasured = others.iter().any(|file| !file.unmeasured.is_empty());
    // A report such as LCOV holds the device's lines, but can neither mark them nor list what it excluded.
    let is_in_report = |file: &Coverage| {
        let has_all = |twin: &Coverage| device_counts(file).all(|(line, _)| line_count(twin, line).is_some());
        !other.origin.lists_all_excluded_files && find(others, &file.path).is_some_and(has_all)
    };
    let mut with_kernels = files.iter().filter(|file| !file.device.is_empty());
    with_kernels.find(|file| has_unmeasured || !moves.touches(&file.path) && !is_in_report(file))
}

/// A file's lines that a GPU counted on one side and that are unmeasured on the other.
pub struct Unshared<'a> {
    pub path: &'a str,
    pub before: Tally,
    pub now: Tally,
}

pub fn unshared<'a>(before: &[Coverage], now: &'a [Coverage], moves: &Moves) -> Vec<Unshared<'a>> {
    let unmoved = Edits::default();
    let of_file = |new: &'a Coverage| {
        let (old, edits) = moves.old_file(before, &new.path)?;
        let old_line = |line| edits.unwrap_or(&unmoved).old_line(line);
        let lost = new.unmeasured.iter().filter_map(old_line).filter(|line| old.device.contains(*line));
        let gained =
            device_counts(new).filter(|(line, _)| old_line(*line).is_some_and(|it| old.unmeasured.contains(it)));
        let before = Tally::of_counts(lost.filter_map(|line| line_count(old, line)));
        let now = Tally::of_counts(gained.map(|(_, count)| count));
        (before.found + now.found > 0).then_some(Unshared { path: &new.path, before, now })
    };
    now.iter().filter_map(of_file).collect()
}

fn device_counts(file: &Coverage) -> impl Iterator<Item = (u32, u64)> {
    file.lines.iter().copied().filter(|(line, _)| file.device.contains(*line))
}

/// As when kernel-cov has compiled it, with no coverage flags for the host.
pub fn has_only_device_lines(file: &Coverage) -> bool {
    !file.lines.is_empty() && file.lines.iter().all(|(line, _)| file.device.contains(*line))
}
