//! From the few arcs that were counted to every arc, line and function.

use super::counters::Counters;
use super::layout::{FileNotes, by_line};
use super::line_count::LineCounter;
use super::notes::{Arc, NONE, Notes};

const ENTRY: usize = 0;
const EXIT: usize = 1;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Block {
    pub inflow: i64,
    pub outflow: i64,
    /// Its outgoing arcs are those from `first_arc` on that start at it.
    pub first_arc: u32,
    open_arcs: u32,
    /// The numbers of its open arcs, xor-ed: the last one's number, once one is left.
    open_arc: u32,
}

/// One object's figures. They are signed, since threads that lose updates can make them negative.
/// Solving into a used value reuses its memory.
#[derive(Debug, Default)]
pub struct Counts {
    arcs: Vec<i64>,
    copies: Vec<i64>,
    functions: Vec<i64>,
    blocks: Vec<Block>,
    line_counter: LineCounter,
}

/// One instantiation of a function.
pub struct FunctionCount<'a> {
    pub name: &'a [u8],
    pub line: u32,
    pub end_line: Option<u32>,
    pub count: i64,
}

fn zeroed<T: Clone + Default>(values: &mut Vec<T>, length: usize) {
    values.clear();
    values.resize(length, T::default());
}

impl Counts {
    pub fn solve(&mut self, notes: &Notes, counters: &Counters) {
        zeroed(&mut self.arcs, notes.arcs.len());
        zeroed(&mut self.copies, notes.layout.copies.len());
        zeroed(&mut self.functions, notes.functions.len());
        for (index, function) in notes.functions.iter().enumerate() {
            let counters = counters.0.get(function.counters.range()).unwrap_or_default();
            if counters.iter().all(|counter| *counter == 0) {
                continue;
            }
            let (arcs, flows) = (&notes.arcs[function.arcs.range()], &mut self.arcs[function.arcs.range()]);
            zeroed(&mut self.blocks, function.blocks as usize);
            spread(arcs, counters, notes.by_clang, &mut self.blocks, flows);
            self.functions[index] = self.blocks[ENTRY].outflow;

            let copies = &notes.layout.copy_of_line[notes.layout.first_line[index] as usize..];
            for (marks, &copy) in by_line(&notes.marks[function.marks.range()]).zip(copies) {
                let count = if notes.layout.copies[copy as usize].has_attached_blocks {
                    self.line_counter.count(marks, &self.blocks, arcs, flows, notes.by_clang)
                } else {
                    let listed = marks.iter().filter(|mark| mark.listed);
                    listed.map(|mark| self.blocks[mark.block as usize].outflow).fold(0, i64::wrapping_add)
                };
                self.copies[copy as usize] = self.copies[copy as usize].wrapping_add(count);
            }
        }
    }

    /// Each copy of each line, in no order.
    pub fn lines<'a>(&'a self, notes: &'a Notes, file: &'a FileNotes) -> impl Iterator<Item = (u32, i64)> {
        file.copies.iter().map(|&copy| (notes.layout.copies[copy as usize].line, self.copies[copy as usize]))
    }

    /// The branches of each copy of a line that has any.
    pub fn branches<'a>(
        &'a self,
        notes: &'a Notes,
        file: &'a FileNotes,
    ) -> impl Iterator<Item = (u32, impl ExactSizeIterator<Item = i64>)> {
        file.branches.iter().map(move |(line, span)| {
            (*line, notes.layout.branches[span.range()].iter().map(move |(_, arc)| self.arcs[*arc as usize]))
        })
    }

    pub fn functions<'a>(&'a self, notes: &'a Notes, file: &'a FileNotes) -> impl Iterator<Item = FunctionCount<'a>> {
        file.functions.iter().map(|&index| {
            let function = &notes.functions[index as usize];
            FunctionCount {
                name: &notes.names[function.name.range()],
                line: function.line,
                end_line: (function.end_line >= function.line.max(1)).then_some(function.end_line),
                count: self.functions[index as usize],
            }
        })
    }
}

/// The arcs with no counter form trees that hang from the entry and the exit. What enters a block
/// leaves it, so a leaf's one open arc follows from its others, and the trees are peeled inwards.
fn spread(arcs: &[Arc], counters: &[i64], by_clang: bool, blocks: &mut [Block], flows: &mut [i64]) {
    let mut settle = |blocks: &mut [Block], index: usize, flow: i64| {
        flows[index] = flow;
        let (from, to) = (arcs[index].from as usize, arcs[index].to as usize);
        blocks[from].outflow = blocks[from].outflow.wrapping_add(flow);
        blocks[to].inflow = blocks[to].inflow.wrapping_add(flow);
    };
    for (index, arc) in arcs.iter().enumerate().rev() {
        blocks[arc.from as usize].first_arc = index as u32;
        if arc.counter == NONE {
            for end in [arc.from, arc.to] {
                blocks[end as usize].open_arcs += 1;
                blocks[end as usize].open_arc ^= index as u32;
            }
        } else {
            settle(blocks, index, counters[arc.counter as usize]);
        }
    }
    // clang can leave a tree hanging from nothing. llvm-cov hangs it from its lowest block, which this order peels last.
    for start in (EXIT + 1..blocks.len()).rev() {
        let mut leaf = start;
        while leaf >= start && blocks[leaf].open_arcs == 1 {
            let Block { inflow, outflow, open_arc, .. } = blocks[leaf];
            let Arc { from, to, .. } = arcs[open_arc as usize];
            let surplus = inflow.wrapping_sub(outflow);
            let (flow, parent) = if from as usize == leaf { (surplus, to) } else { (surplus.wrapping_neg(), from) };
            // clang has no arcs for calls that do not return, and llvm-cov drops the sign that this causes.
            settle(blocks, open_arc as usize, if by_clang { flow.wrapping_abs() } else { flow });
            blocks[leaf].open_arcs = 0;
            leaf = parent as usize;
            blocks[leaf].open_arcs -= 1;
            blocks[leaf].open_arc ^= open_arc;
        }
    }
}
