//! How often a line ran: each entry into its blocks, and each round of a loop that stays on it.

use super::notes::{Arc, Mark};
use super::solve::Block;

#[derive(Clone, Copy, Debug, Default)]
struct Member {
    /// How often the block is attached to the line; 0 if it is not on it.
    times: u32,
    /// The last search that reached it.
    seen_by: u64,
    on_path: bool,
}

#[derive(Debug, Default)]
pub(super) struct LineCounter {
    /// By block. `times` is all zero between lines.
    members: Vec<Member>,
    on_line: Vec<u32>,
    /// By arc: the flow that no loop has claimed yet.
    unclaimed: Vec<i64>,
    /// The blocks of the search's path, each with the arc that it is trying.
    path: Vec<(u32, usize)>,
    search: u64,
}

fn arcs_from<'a>(block: u32, blocks: &[Block], arcs: &'a [Arc]) -> impl Iterator<Item = (usize, &'a Arc)> + use<'a> {
    let first = blocks[block as usize].first_arc as usize;
    (first..).zip(&arcs[first..]).take_while(move |(_, arc)| arc.from == block)
}

impl LineCounter {
    /// `marks` are one function's on one line, by block.
    pub fn count(&mut self, marks: &[Mark], blocks: &[Block], arcs: &[Arc], flows: &[i64], by_clang: bool) -> i64 {
        if self.members.len() < blocks.len() || self.unclaimed.len() < arcs.len() {
            self.members.resize(blocks.len().max(self.members.len()), Member::default());
            self.unclaimed.resize(arcs.len().max(self.unclaimed.len()), 0);
        }
        let mut count = 0_i64;
        self.on_line.clear();
        for mark in marks.iter().filter(|mark| mark.attached) {
            let block = &blocks[mark.block as usize];
            count = count.wrapping_add(if mark.block == 0 { block.outflow } else { block.inflow });
            self.members[mark.block as usize].times += 1;
            if self.on_line.last() != Some(&mark.block) {
                self.on_line.push(mark.block);
            }
        }
        let mut may_loop = false;
        for &block in &self.on_line {
            for (index, arc) in arcs_from(block, blocks, arcs) {
                let times = self.members[arc.to as usize].times;
                count = count.wrapping_sub(flows[index].wrapping_mul(times.into()));
                self.unclaimed[index] = if times > 0 { flows[index] } else { 0 };
                may_loop |= arc.to <= block && self.unclaimed[index] > 0;
            }
        }
        if may_loop {
            count = count.wrapping_add(self.loop_rounds(blocks, arcs, by_clang));
        }
        for &block in &self.on_line {
            self.members[block as usize].times = 0;
        }
        count
    }

    /// Where loops overlap, the sum depends on the order in which they are claimed. gcov takes them by
    /// their lowest block, and llvm-cov as a search from the first block meets them.
    fn loop_rounds(&mut self, blocks: &[Block], arcs: &[Arc], by_clang: bool) -> i64 {
        let mut starts = self.on_line.clone();
        if !by_clang {
            let inner = self.on_line.iter().flat_map(|&block| arcs_from(block, blocks, arcs));
            starts = inner
                .filter(|(index, arc)| arc.to <= arc.from && self.unclaimed[*index] > 0)
                .map(|(_, arc)| arc.to)
                .collect();
            starts.sort_unstable();
            starts.dedup();
        }
        let mut rounds = 0_i64;
        self.search += 1;
        for start in starts {
            if by_clang && self.members[start as usize].seen_by == self.search {
                continue;
            }
            self.search += u64::from(!by_clang);
            while let Some(claimed) = self.claim_loop(start, blocks, arcs, by_clang) {
                rounds = rounds.wrapping_add(claimed);
                self.search += 1;
            }
        }
        rounds
    }

    /// Finds one loop, depth first, and takes its weakest arc's flow off all its arcs.
    fn claim_loop(&mut self, start: u32, blocks: &[Block], arcs: &[Arc], by_clang: bool) -> Option<i64> {
        self.path.clear();
        self.enter(start, blocks);
        while let Some(&(block, index)) = self.path.last() {
            if let Some(arc) = arcs.get(index).filter(|arc| arc.from == block) {
                let target = self.members[arc.to as usize];
                let is_seen = target.seen_by == self.search;
                if self.unclaimed[index] > 0 && if by_clang { arc.to != block } else { arc.to >= start } {
                    if is_seen && target.on_path && (by_clang || arc.to == start) {
                        let round = &self.path[self.path.iter().position(|(block, _)| *block == arc.to)?..];
                        let weakest = round.iter().map(|(_, index)| self.unclaimed[*index]).min()?;
                        round.iter().for_each(|(_, index)| self.unclaimed[*index] -= weakest);
                        return Some(weakest);
                    }
                    if !is_seen {
                        self.enter(arc.to, blocks);
                        continue;
                    }
                }
            } else {
                self.members[block as usize].on_path = false;
                self.path.pop();
            }
            self.path.last_mut()?.1 += 1;
        }
        None
    }

    fn enter(&mut self, block: u32, blocks: &[Block]) {
        let member = &mut self.members[block as usize];
        (member.seen_by, member.on_path) = (self.search, true);
        self.path.push((block, blocks[block as usize].first_arc as usize));
    }
}
