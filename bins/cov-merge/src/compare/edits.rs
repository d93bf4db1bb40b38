//! What a diff does to files and to the numbers of their lines.

use std::ops::Range;

use lib_common::diff::{Diff, FileDiff};
use lib_common::ranges::Ranges;
use rustc_hash::FxHashSet;

/// The files that are deleted or renamed away, with no other put in their place.
pub fn removed_paths(diff: &Diff) -> impl Iterator<Item = &str> {
    let now: FxHashSet<_> = diff.files.iter().filter_map(|file| file.new_path.as_deref()).collect();
    let before = diff.files.iter().filter(|file| !file.copied).filter_map(|file| file.old_path.as_deref());
    before.filter(move |path| !now.contains(path))
}

/// Old lines replaced by new ones. An empty range lies just before the line that is its `start`.
struct Edit {
    old: Range<u32>,
    new: Range<u32>,
}

/// The edits of one file, ascending. The default moves no line.
#[derive(Default)]
pub struct Edits(Vec<Edit>);

impl Edits {
    pub fn of(file: &FileDiff) -> Self {
        let mut edits = Vec::new();
        for hunk in &file.hunks {
            let (mut old, mut new, mut rest) = (hunk.old_start, hunk.new_start, hunk.lines.as_slice());
            loop {
                let [context, removed, added] = [' ', '-', '+'].map(|mark| {
                    let run = rest.iter().take_while(|line| line.starts_with(mark)).count();
                    rest = &rest[run..];
                    run as u32
                });
                if removed == 0 && added == 0 {
                    break;
                }
                let span = |start: u32, length: u32| start + context..start + context + length;
                let edit = Edit { old: span(old, removed), new: span(new, added) };
                (old, new) = (edit.old.end, edit.new.end);
                edits.push(edit);
            }
        }
        Self(edits)
    }

    /// The lines that are added or changed, numbered as in the new file.
    pub fn added_lines(&self) -> Ranges {
        self.0.iter().flat_map(|edit| edit.new.clone()).collect()
    }

    /// `None` if the line is added or changed.
    pub fn old_line(&self, new_line: u32) -> Option<u32> {
        match self.0[..self.0.partition_point(|edit| edit.new.start <= new_line)].last() {
            Some(edit) => edit.old.end.checked_add(new_line.checked_sub(edit.new.end)?),
            None => Some(new_line),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn lines_map_through_real_diffs_with_any_context() {
        let folder = tempfile::tempdir().unwrap();
        let mut random = fastrand::Rng::with_seed(7);
        let mut versions = Vec::new();
        for side in ["old", "new"] {
            fs::create_dir(folder.path().join(side)).unwrap();
        }
        for number in 0..60 {
            // Every line is unique, and some look like a diff's own headers.
            let all: Vec<String> =
                (0..random.usize(1..40)).map(|at| format!("{}{at}", ["", "-- a/", "++ b/", "@@ -"][at % 4])).collect();
            let pair = ["old", "new"].map(|side| {
                let lines: Vec<String> = all.iter().filter(|_| random.u8(0..5) > 0).cloned().collect();
                let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
                fs::write(folder.path().join(format!("{side}/{number}")), text).unwrap();
                lines
            });
            versions.push(pair);
        }
        for command in ["diff -rU0", "diff -ru", "git diff --no-index --no-prefix -U1"] {
            let shell = duct::cmd!("bash", "-c", format!("{command} old new")).env("GIT_CONFIG_GLOBAL", "/dev/null");
            let output = shell.dir(folder.path()).unchecked().stdout_capture().run().unwrap();
            let diff = Diff::parse(command, &output.stdout).unwrap();
            assert_eq!(diff.files.len(), versions.iter().filter(|[old, new]| old != new).count());
            for file in &diff.files {
                let [old, new] = &versions[file.path().parse::<usize>().unwrap()];
                let edits = Edits::of(file);
                let added = edits.added_lines();
                for (line, text) in (1..).zip(new) {
                    let before = old.iter().position(|old| old == text).map(|at| at as u32 + 1);
                    assert_eq!((edits.old_line(line), added.contains(line)), (before, before.is_none()));
                }
                for (mark, these, those) in [('+', new, old), ('-', old, new)] {
                    let marked = file.hunks.iter().flat_map(|hunk| &hunk.lines).filter_map(|it| it.strip_prefix(mark));
                    assert!(marked.eq(these.iter().filter(|text| !those.contains(text))));
                }
            }
        }
    }

    /// `diff -B` leaves such a gap where it ignores blank lines.
    #[test]
    fn past_a_hunk_that_was_left_out_lines_follow_the_next_header() {
        let diff = Diff::parse("x.diff", b"--- a/x\n+++ b/x\n@@ -10 +13 @@\n-old\n+new\n").unwrap();
        let edits = Edits::of(&diff.files[0]);
        assert_eq!([13, 14].map(|line| edits.old_line(line)), [None, Some(11)]);
    }
}
