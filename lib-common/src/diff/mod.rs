//! A change to the source, from a unified diff or from git, and how it moves lines.

mod git;
mod parse;
mod paths;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

use anyhow::Result;

pub use self::git::{head_commit, repository_prefix};
use crate::ranges::Ranges;
use crate::records::Hunk;
use crate::text;

pub const MAX_DIFF_BYTES: u64 = 512 << 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diff {
    pub files: Vec<FileDiff>,
    /// The commit that the old side is, when git was asked.
    pub base_commit: Option<String>,
}

/// The folder that a diff's paths are to be made relative to.
#[derive(Clone, Copy)]
pub struct Project<'a> {
    pub root: &'a Path,
    /// The root's path in its repository as a stream recorded it, for when there is no checkout.
    pub repository_prefix: Option<&'a str>,
    /// Whether a path from the root is a file of the project. Those on disk need not be included.
    pub knows: &'a dyn Fn(&str) -> bool,
}

impl Diff {
    /// Parses git's format or `diff -u`'s. Errors call it `name`, and paths stay as it has them.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        Ok(Self { files: parse::files(name, bytes)?, base_commit: None })
    }

    /// [`Diff::parse`] for a file.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&path.display().to_string(), &text::read_bytes(path, MAX_DIFF_BYTES)?)
    }

    /// Reads the file `source`. If there is none, `source` is a git revision, and the diff leads from
    /// its merge base with `HEAD` to the working tree; `A..B` and `A...B` mean what they do to git.
    ///
    /// Paths become relative to the project's root, so those outside it begin with `../`.
    pub fn load(source: &Path, project: Project) -> Result<Self> {
        let name = source.display().to_string();
        if source.metadata().is_ok_and(|metadata| !metadata.is_dir()) {
            let diff = Self::read(source)?;
            let prefix = paths::likely_prefix(&diff, project);
            return Ok(diff.seen_from(&prefix));
        }
        let (bytes, base_commit) = git::diff(&name, project.root)?;
        let diff = Self { base_commit, ..Self::parse(&format!("the diff against {name}"), &bytes)? };
        Ok(diff.seen_from(&repository_prefix(project.root).unwrap_or_default()))
    }

    /// The files that are deleted or renamed away, with no other put in their place.
    pub fn removed_paths(&self) -> impl Iterator<Item = &str> {
        let now: HashSet<_> = self.files.iter().filter_map(|file| file.new_path.as_deref()).collect();
        let before = self.files.iter().filter(|file| !file.copied).filter_map(|file| file.old_path.as_deref());
        before.filter(move |path| !now.contains(path))
    }

    /// The same diff with its paths relative to the folder `prefix`, such as `projects/sdk/`.
    pub fn seen_from(mut self, prefix: &str) -> Self {
        for path in self.files.iter_mut().flat_map(|file| [&mut file.old_path, &mut file.new_path]).flatten() {
            *path = paths::relative(path, prefix);
        }
        self
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileDiff {
    /// `None` for a new file.
    pub old_path: Option<String>,
    /// `None` for a deleted file.
    pub new_path: Option<String>,
    /// The old file is still there.
    pub copied: bool,
    /// The content changed in a way that has no lines: a binary file, or a submodule's commit.
    pub binary: bool,
    pub mode_changed: bool,
    /// Ascending and apart. A side with no lines starts at the line that follows the gap.
    pub hunks: Vec<Hunk>,
}

impl FileDiff {
    /// The new path, or the old one of a deleted file.
    pub fn path(&self) -> &str {
        self.new_path.as_deref().or(self.old_path.as_deref()).unwrap_or_default()
    }

    pub fn is_renamed(&self) -> bool {
        !self.copied && self.old_path.is_some() && self.new_path.is_some() && self.old_path != self.new_path
    }

    /// Each run of removed lines with the added lines that take its place, ascending.
    pub fn edits(&self) -> Vec<Edit<'_>> {
        let mut edits = Vec::new();
        for hunk in &self.hunks {
            let (mut old, mut new, mut rest) = (hunk.old_start, hunk.new_start, hunk.lines.as_slice());
            while !rest.is_empty() {
                let [context, removed, added] = [' ', '-', '+'].map(|mark| {
                    let (run, after) = rest.split_at(rest.iter().take_while(|line| line.starts_with(mark)).count());
                    rest = after;
                    run
                });
                let span = |start: u32, run: &[String]| {
                    let first = start + context.len() as u32;
                    first..first + run.len() as u32
                };
                let edit = Edit { old: span(old, removed), new: span(new, added), removed, added };
                (old, new) = (edit.old.end, edit.new.end);
                if removed.is_empty() && added.is_empty() {
                    break;
                }
                edits.push(edit);
            }
        }
        edits
    }

    /// The lines that are added or changed, numbered as in the new file.
    pub fn added_lines(&self) -> Ranges {
        self.edits().into_iter().flat_map(|edit| edit.new).collect()
    }

    /// The lines that are removed or changed, numbered as in the old file.
    pub fn removed_lines(&self) -> Ranges {
        self.edits().into_iter().flat_map(|edit| edit.old).collect()
    }

    pub fn line_map(&self) -> LineMap {
        LineMap(self.edits().into_iter().map(|edit| [edit.old, edit.new]).collect())
    }
}

/// Old lines replaced by new ones. An empty range lies just before the line that is its `start`.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit<'a> {
    pub old: Range<u32>,
    pub new: Range<u32>,
    removed: &'a [String],
    added: &'a [String],
}

impl<'a> Edit<'a> {
    /// The old side's line numbers and text.
    pub fn removed(&self) -> impl Iterator<Item = (u32, &'a str)> + use<'a> {
        self.old.clone().zip(self.removed.iter().map(|line| &line[1..]))
    }

    /// The new side's line numbers and text.
    pub fn added(&self) -> impl Iterator<Item = (u32, &'a str)> + use<'a> {
        self.new.clone().zip(self.added.iter().map(|line| &line[1..]))
    }
}

/// Where the lines that a diff leaves alone are on its other side. The default moves none.
#[derive(Clone, Debug, Default)]
pub struct LineMap(Vec<[Range<u32>; 2]>);

impl LineMap {
    /// `None` if the line is removed or changed.
    pub fn new_line(&self, old_line: u32) -> Option<u32> {
        self.across(old_line, 0, 1)
    }

    /// `None` if the line is added or changed.
    pub fn old_line(&self, new_line: u32) -> Option<u32> {
        self.across(new_line, 1, 0)
    }

    fn across(&self, line: u32, from: usize, to: usize) -> Option<u32> {
        match self.0[..self.0.partition_point(|edit| edit[from].start <= line)].last() {
            Some(edit) => edit[to].end.checked_add(line.checked_sub(edit[from].end)?),
            None => Some(line),
        }
    }
}
