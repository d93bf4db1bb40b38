//! Coverage of the lines that a diff adds or changes.

use std::collections::BTreeMap;
use std::path::Path;

use lib_common::codes;
use lib_common::diff::{Diff, FileDiff};
use lib_common::languages::FileKind;
use lib_common::ranges::Ranges;
use lib_common::records::{ALL_SUITE, Coverage, Finding, PatchCoverage, PatchFile, PatchState, Tally};
use lib_common::text;
use rustc_hash::{FxHashMap, FxHashSet};

use super::edits::{Edits, removed_paths};
use super::{bodies, kernels, shown_path};
use crate::merged::{Merged, find, is_blank};

pub struct Patch {
    pub total: PatchCoverage,
    pub files: Vec<PatchFile>,
    pub findings: Vec<Finding>,
    /// The diff and the coverage seem to spell their paths differently, so changed code may be overlooked.
    pub paths_disagree: bool,
    /// The added lines of each source file that has no coverage, or of its host code if only its kernels have any.
    pub unmeasured: BTreeMap<String, Ranges>,
    /// Measured files that the diff changes without showing their lines.
    pub binary_files: Vec<String>,
    /// The commit on which the diff's new side builds, if that is the working tree.
    pub checked_out_commit: Option<String>,
}

impl Patch {
    pub fn measure(diff: &Diff, head: &Merged, checked_out_commit: Option<String>) -> Self {
        let (measured, root) = (head.suite(ALL_SUITE), head.origin.root.as_str());
        let extensions: FxHashSet<&str> = measured.iter().filter_map(|file| extension(&file.path)).collect();
        let is_source = |path| {
            matches!(FileKind::of(path), FileKind::Source | FileKind::Header | FileKind::Python)
                || extension(path).is_some_and(|it| extensions.contains(it))
        };
        let (mut files, mut binary_files, mut findings) = (Vec::new(), Vec::new(), leftovers(diff, head));
        let mut unmeasured = BTreeMap::new();
        for change in &diff.files {
            let Some(path) = &change.new_path else { continue };
            if let Some(file) = find(measured, &shown_path(path, root)).filter(|file| !is_blank(file)) {
                files.push(patch_file(change, file, root));
                if kernels::has_only_device_lines(file) {
                    let host_lines = host_lines(file, head.root());
                    unmeasured.insert(path.clone(), Edits::of(change).added_lines().intersection(&host_lines));
                }
                if change.binary {
                    let message = "the diff shows this file as binary, so its changed lines are missing from the patch \
                                   coverage; pass the output of `git diff --text` to --diff";
                    findings.push(codes::DIFF_WITHOUT_LINES.finding(message).in_file(&file.path));
                    binary_files.push(file.path.clone());
                }
            } else if is_source(path) {
                unmeasured.insert(path.clone(), Edits::of(change).added_lines());
            }
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        unmeasured.retain(|_, added| !added.is_empty());
        let mut unknown = Vec::from_iter(unmeasured.keys().map(String::as_str));

        let twin = misplaced_twin(&unknown, measured, head.root());
        // What lies outside the root is another project's business.
        unknown.retain(|path| !path.starts_with("../") || twin.is_some_and(|(changed, _)| changed == *path));
        let lines: Tally = files.iter().map(PatchFile::tally).sum();
        let state = match () {
            () if lines.found > 0 => PatchState::Measured,
            () if diff.files.is_empty() => PatchState::EmptyDiff,
            () if files.is_empty() && !unknown.is_empty() => PatchState::NoPathMatched,
            () => PatchState::NoExecutableLines,
        };
        // A file that is there and has no coverage was excluded or not built, which is no mix-up.
        let is_absent = |path: &&str| !head.root().join(path).exists();
        let absent = unknown.iter().copied().find(is_absent).filter(|_| state == PatchState::NoPathMatched);
        let example = twin.or_else(|| Some((absent?, measured.first()?.path.as_str())));
        findings.extend(example.map(|(changed, measured)| {
            let message = format!(
                "the paths in the diff do not match those in the coverage: the diff changes {changed}, which has no \
                 coverage, while one measured file is {measured}; set --root, --map-path or --diff-prefix"
            );
            codes::DIFF_PATHS_UNMATCHED.finding(message)
        }));
        let unmeasured_files = unknown.iter().map(|path| (*path).to_owned()).collect();
        let device_lines = Some(files.iter().map(PatchFile::device_lines).sum::<Tally>()).filter(|it| it.found > 0);
        let base_commit = diff.base_commit.clone();
        let total = PatchCoverage { lines, state, base_commit, unmeasured_files, device_lines };
        let paths_disagree = example.is_some();
        unmeasured.retain(|path, _| !path.starts_with("../"));
        Self { total, files, findings, paths_disagree, unmeasured, binary_files, checked_out_commit }
    }

    /// The changed lines as one suite's files cover them.
    pub fn lines_in(&self, head: &Merged, suite: &str) -> Tally {
        let files = head.suite(suite);
        if files.is_empty() && head.origin.partial {
            // The suite's tests were left out because none of them runs a changed line.
            let own = self.files.iter().filter(|patch| !head.excludes(suite, &patch.path));
            return Tally { found: own.map(|patch| patch.tally().found).sum(), hit: 0 };
        }
        let in_file = |patch: &PatchFile| {
            let changed = patch.covered.union(&patch.missed);
            let lines = find(files, &patch.path)?.lines.iter().filter(|(line, _)| changed.contains(*line));
            Some(Tally::of_counts(lines.map(|(_, count)| *count)))
        };
        self.files.iter().filter_map(in_file).sum()
    }
}

/// An incremental build keeps the .gcno file of a source that is gone, which then counts as code that never ran.
fn leftovers(diff: &Diff, head: &Merged) -> Vec<Finding> {
    let removed = removed_paths(diff).map(|path| shown_path(path, &head.origin.root));
    let message =
        "the diff removes this file, but it still has coverage; build and test again in a clean build directory";
    let measured = removed.filter(|path| head.has_file(path));
    measured.map(|path| codes::REMOVED_FILE_MEASURED.finding(message).in_file(path)).collect()
}

/// The lines in the host's functions, by the file's text.
fn host_lines(file: &Coverage, root: &Path) -> Ranges {
    let bodies = bodies::of(&text::read(&root.join(&file.path)).unwrap_or_default());
    let on_gpu = file.device.union(&file.unmeasured);
    let lines = bodies.into_iter().filter(|body| body.is_of_host(&file.device)).flat_map(|body| body.lines);
    lines.filter(|line| !on_gpu.contains(*line)).collect()
}

fn extension(path: &str) -> Option<&str> {
    Path::new(path).extension()?.to_str()
}

fn patch_file(change: &FileDiff, file: &Coverage, root: &str) -> PatchFile {
    let added = Edits::of(change).added_lines();
    let is_renamed = !change.copied && change.new_path.is_some() && change.old_path != change.new_path;
    let lines = |ran: bool| -> Ranges {
        let chosen = file.lines.iter().filter(|(line, count)| added.contains(*line) && (*count > 0) == ran);
        chosen.map(|(line, _)| *line).collect()
    };
    PatchFile {
        path: file.path.clone(),
        old_path: change.old_path.as_ref().filter(|_| is_renamed).map(|path| shown_path(path, root)),
        covered: lines(true),
        missed: lines(false),
        unmeasured: added.intersection(&file.unmeasured),
        device: added.intersection(&file.device),
        host_only: added.intersection(&file.host_only),
        hunks: change.hunks.clone(),
    }
}

/// A changed file without coverage, and a measured one that looks like the same file from another
/// directory: one path ends with the other, and they are not both to be found.
fn misplaced_twin<'a>(unknown: &[&'a str], measured: &'a [Coverage], root: &Path) -> Option<(&'a str, &'a str)> {
    let mut by_name: FxHashMap<_, Vec<&str>> = FxHashMap::default();
    for file in measured.iter().filter(|_| !unknown.is_empty()) {
        by_name.entry(Path::new(&file.path).file_name()).or_default().push(&file.path);
    }
    unknown.iter().find_map(|&changed| {
        let is_twin = |other: &&&str| {
            let (ours, theirs) = (Path::new(changed.trim_start_matches("../")), Path::new(other));
            let is_alike = theirs.ends_with(ours) || (ours.ends_with(theirs) && !changed.starts_with("../"));
            is_alike && !(root.join(changed).exists() && root.join(other).exists())
        };
        Some((changed, *by_name.get(&Path::new(changed).file_name())?.iter().find(is_twin)?))
    })
}
