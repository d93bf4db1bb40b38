//! Decides, from the notes alone, which copies of lines exist and which arcs are their branches.

use rustc_hash::FxHashMap;

use super::Span;
use super::notes::{Arc, Mark, NONE, Notes, Wanted};
use crate::model::Throws;

/// What one object has in one source file.
#[derive(Debug, Default)]
pub struct FileNotes {
    pub(super) wanted: Wanted,
    pub(super) copies: Vec<u32>,
    /// A line, and its place in `Layout::branches`.
    pub(super) branches: Vec<(u32, Span)>,
    pub(super) functions: Vec<u32>,
}

impl FileNotes {
    pub(super) fn new(wanted: Wanted) -> Self {
        Self { wanted, ..Self::default() }
    }

    /// The `id` that the scope gave it.
    pub fn id(&self) -> u32 {
        self.wanted.id
    }
}

/// Functions that start on one line, as a template's instantiations do, each have a copy of their
/// own lines. All other code on a line shares one copy.
#[derive(Clone, Copy, Debug)]
pub(super) struct LineCopy {
    file: u32,
    pub line: u32,
    pub has_attached_blocks: bool,
}

#[derive(Debug, Default)]
pub(super) struct Layout {
    pub copies: Vec<LineCopy>,
    /// For each function in turn, the copy behind each of its distinct lines.
    pub copy_of_line: Vec<u32>,
    /// Where each function's entries in `copy_of_line` start.
    pub first_line: Vec<u32>,
    /// A copy and an arc, by copy.
    pub branches: Vec<(u32, u32)>,
    functions_at: FxHashMap<(u32, u32), u32>,
    shared: FxHashMap<(u32, u32), u32>,
}

pub(super) fn by_line(marks: &[Mark]) -> impl Iterator<Item = &[Mark]> {
    marks.chunk_by(|a, b| a.line == b.line && a.file == b.file)
}

impl Notes {
    pub(super) fn lay_out(&mut self) {
        let Self { layout, files, functions, arcs, marks, by_clang, .. } = self;
        layout.copies.clear();
        layout.copy_of_line.clear();
        layout.first_line.clear();
        layout.branches.clear();
        layout.functions_at.clear();
        layout.shared.clear();
        for (index, function) in functions.iter().enumerate().filter(|(_, function)| function.file != NONE) {
            *layout.functions_at.entry((function.file, function.line)).or_default() += 1;
            files[function.file as usize].functions.push(index as u32);
        }

        let has_targets = files.iter().any(|file| !file.wanted.excluded_targets.is_empty());
        let (mut excluded_blocks, mut first_branch) = (Vec::new(), Vec::new());
        for function in &*functions {
            layout.first_line.push(layout.copy_of_line.len() as u32);
            let (arcs, marks) = (&arcs[function.arcs.range()], &marks[function.marks.range()]);
            let in_group = layout.functions_at.get(&(function.file, function.line)).is_some_and(|count| *count > 1);
            first_branch.clear();
            for (index, arc) in arcs.iter().enumerate().rev().filter(|(_, arc)| arc.is_branch) {
                first_branch.resize(function.blocks as usize, NONE);
                first_branch[arc.from as usize] = index as u32;
            }
            if has_targets {
                let is_target = |mark: &&Mark| files[mark.file as usize].wanted.excluded_targets.contains(mark.line);
                excluded_blocks = marks.iter().filter(is_target).map(|mark| mark.block).collect();
            }
            for same_line in by_line(marks) {
                let Mark { file, line, .. } = same_line[0];
                let is_own = *by_clang || file == function.file && (function.line..=function.end_line).contains(&line);
                let next = layout.copies.len() as u32;
                let copy = if in_group && is_own { next } else { *layout.shared.entry((file, line)).or_insert(next) };
                let source = &mut files[file as usize];
                if copy == next {
                    layout.copies.push(LineCopy { file, line, has_attached_blocks: false });
                    source.copies.push(copy);
                }
                layout.copy_of_line.push(copy);
                layout.copies[copy as usize].has_attached_blocks |= same_line.iter().any(|mark| mark.attached);
                for mark in same_line.iter().filter(|mark| mark.has_branches) {
                    let Some(&first) = first_branch.get(mark.block as usize).filter(|first| **first != NONE) else {
                        continue;
                    };
                    let throws = source.wanted.throws.on_line(line, &source.wanted.lines_without_throws);
                    let kept = branches_of(arcs, first as usize, throws)
                        .filter(|&index| !excluded_blocks.contains(&arcs[index].to))
                        .map(|index| (copy, function.arcs.start + index as u32));
                    kept.for_each(|branch| layout.branches.push(branch));
                }
            }
        }

        layout.branches.sort_by_key(|(copy, _)| *copy);
        let mut start = 0;
        for same_copy in layout.branches.chunk_by(|a, b| a.0 == b.0) {
            let LineCopy { file, line, .. } = layout.copies[same_copy[0].0 as usize];
            files[file as usize].branches.push((line, Span::new(start, start + same_copy.len())));
            start += same_copy.len();
        }
    }
}

/// The branches of one block, given its first.
fn branches_of(arcs: &[Arc], first: usize, throws: Throws) -> impl Iterator<Item = usize> {
    let own = (first..arcs.len()).take_while(move |&index| arcs[index].from == arcs[first].from);
    let all_go = throws == Throws::DropWithReturn && own.clone().any(|index| arcs[index].is_throw);
    own.filter(move |&index| arcs[index].is_branch && !all_go && (throws == Throws::Keep || !arcs[index].is_throw))
}
