//! The lines that each folder of counters ran, kept as one bit for each line and folder.

use std::collections::BTreeSet;
use std::sync::Arc;

use lib_common::ranges::Ranges;
use lib_common::records::LineGroup;
use rustc_hash::FxHashMap;

use super::families::Families;
use super::maps::TestMaps;
use crate::paths::Source;

/// Some lines of one source.
pub type Hits = (Arc<Source>, Vec<u32>);

type Bits = Vec<u64>;

/// Whose counters a folder held.
#[derive(Debug)]
struct Visitor {
    test: Option<String>,
    family: Option<String>,
    is_incomplete: bool,
}

#[derive(Debug, Default)]
pub struct Visits {
    /// Set if everything in the merge ran on this family, whose lines are then simply all that were hit.
    pub sole_family: Option<String>,
    visitors: Vec<Visitor>,
    /// By path and line.
    files: FxHashMap<String, FxHashMap<u32, Bits>>,
}

fn numbers_in(bits: &[u64]) -> impl Iterator<Item = u32> {
    let words = bits.iter().zip((0..).step_by(64)).filter(|(word, _)| **word != 0);
    words.flat_map(|(word, first)| (0..64).filter(move |bit| word >> bit & 1 == 1).map(move |bit| first + bit))
}

impl Visits {
    /// Gives the visitor's number.
    pub fn begin(&mut self, test: Option<String>, family: Option<String>) -> usize {
        self.visitors.push(Visitor { test, family, is_incomplete: false });
        self.visitors.len() - 1
    }

    /// If some of a test's counters could not be read, it gets no map: half a map would let a change skip it.
    pub fn add(&mut self, visitor: usize, hits: &[Hits], is_complete: bool) {
        self.visitors[visitor].is_incomplete |= !is_complete;
        for (source, lines) in hits {
            let file = self.files.entry(source.path.clone()).or_default();
            for line in lines {
                let bits = file.entry(*line).or_default();
                bits.resize(bits.len().max(visitor / 64 + 1), 0);
                bits[visitor / 64] |= 1 << (visitor % 64);
            }
        }
    }

    pub fn add_to(&self, maps: &mut TestMaps, families: &mut Families) {
        let incomplete = self.visitors.iter().filter(|visitor| visitor.is_incomplete);
        let doubted: BTreeSet<&String> = incomplete.filter_map(|visitor| visitor.test.as_ref()).collect();
        let names = self.visitors.iter().map(|visitor| visitor.test.clone().unwrap_or_default());
        let list = maps.add_list(names.collect());
        let is_mapped: Vec<bool> =
            self.visitors.iter().map(|it| it.test.as_ref().is_some_and(|test| !doubted.contains(test))).collect();

        for (path, lines) in &self.files {
            let mut alike: FxHashMap<&Bits, Vec<u32>> = FxHashMap::default();
            lines.iter().for_each(|(line, bits)| alike.entry(bits).or_default().push(*line));
            let mut groups = Vec::new();
            for (bits, lines) in alike {
                let lines: Ranges = lines.into_iter().collect();
                let of_visitors = numbers_in(bits).filter_map(|number| self.visitors[number as usize].family.as_ref());
                for family in of_visitors.collect::<BTreeSet<_>>() {
                    families.add(family, path, &lines);
                }
                let tests = numbers_in(bits).filter(|number| is_mapped[*number as usize]).collect();
                groups.push(LineGroup { lines, tests });
            }
            maps.add(list, path, groups);
        }
    }
}
