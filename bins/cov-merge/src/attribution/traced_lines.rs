//! The lines that each directory of raw data ran, kept as one bit for each line and directory.

use std::collections::BTreeSet;

use lib_common::ranges::Ranges;
use lib_common::records::LineGroup;
use rustc_hash::FxHashMap;

use super::families::Families;
use super::test_maps::TestMaps;
use crate::files::DataDir;
use crate::raw::Trace;

type Bits = Vec<u64>;

#[derive(Default)]
pub struct TracedLines {
    /// Set if all data comes from this family, whose lines are then simply all that were hit.
    pub(super) sole_family: Option<String>,
    /// By path and line.
    files: FxHashMap<String, FxHashMap<u32, Bits>>,
    dirs_with_gaps: Vec<usize>,
}

fn numbers_in(bits: &[u64]) -> impl Iterator<Item = u32> {
    let words = bits.iter().zip((0..).step_by(64)).filter(|(word, _)| **word != 0);
    words.flat_map(|(word, first)| (0..64).filter(move |bit| word >> bit & 1 == 1).map(move |bit| first + bit))
}

impl TracedLines {
    pub fn add(&mut self, trace: &Trace) {
        let number = trace.dir_number;
        self.dirs_with_gaps.extend(trace.has_gaps.then_some(number));
        for (source, lines) in &trace.hits {
            let file = self.files.entry(source.path.clone()).or_default();
            for line in lines {
                let bits = file.entry(*line).or_default();
                bits.resize(bits.len().max(number / 64 + 1), 0);
                bits[number / 64] |= 1 << (number % 64);
            }
        }
    }

    pub(super) fn add_to(&self, dirs: &[DataDir], maps: &mut TestMaps, families: &mut Families) {
        // If some of a test's data could not be read, it gets no map: half a map would let a change skip it.
        let incomplete: BTreeSet<_> = self.dirs_with_gaps.iter().map(|number| &dirs[*number].test).collect();
        let is_mapped: Vec<bool> =
            dirs.iter().map(|dir| dir.test.is_some() && !incomplete.contains(&dir.test)).collect();
        maps.lists.push(dirs.iter().map(|dir| dir.test.clone().unwrap_or_default()).collect());

        for (path, lines) in &self.files {
            let mut alike: FxHashMap<&Bits, Vec<u32>> = FxHashMap::default();
            for (line, bits) in lines {
                alike.entry(bits).or_default().push(*line);
            }
            let mut groups = Vec::new();
            for (bits, lines) in alike {
                let lines: Ranges = lines.into_iter().collect();
                let ran_on = numbers_in(bits).filter_map(|number| dirs[number as usize].family.as_ref());
                for family in ran_on.collect::<BTreeSet<_>>() {
                    families.add(family, path, &lines);
                }
                let tests = numbers_in(bits).filter(|number| is_mapped[*number as usize]).collect();
                groups.push(LineGroup { lines, tests });
            }
            maps.add(maps.lists.len() - 1, path, groups);
        }
    }
}
