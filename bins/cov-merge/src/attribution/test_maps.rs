//! Merges maps of tests to lines. Tests are the same if their names are, and the order of the maps has no say.

use std::collections::{BTreeMap, BTreeSet};

use lib_common::ranges::Ranges;
use lib_common::records::{LineGroup, TestIndex, TestMap};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::Xxh3;

pub struct TestMaps {
    /// The names that groups number their tests by.
    pub lists: Vec<Vec<String>>,
    /// By path; each group with its list.
    files: BTreeMap<String, Vec<(usize, LineGroup)>>,
}

impl TestMaps {
    pub fn new(lists: Vec<Vec<String>>) -> Self {
        Self { lists, files: BTreeMap::new() }
    }

    /// Every test of the groups has to be in the list.
    pub fn add(&mut self, list: usize, path: &str, mut groups: Vec<LineGroup>) {
        groups.retain(|group| !group.lines.is_empty() && !group.tests.is_empty());
        if !groups.is_empty() {
            self.files.entry(path.to_owned()).or_default().extend(groups.into_iter().map(|group| (list, group)));
        }
    }

    /// `None` if no test ran a line.
    pub fn into_records(self) -> Option<(TestIndex, Vec<TestMap>)> {
        let mut is_used: Vec<Vec<bool>> = self.lists.iter().map(|names| vec![false; names.len()]).collect();
        for (list, group) in self.files.values().flatten() {
            for test in group.tests.iter() {
                is_used[*list][test as usize] = true;
            }
        }
        let named = self.lists.iter().flatten().zip(is_used.iter().flatten());
        let mut tests: Vec<&String> = named.filter(|(_, is_used)| **is_used).map(|(name, _)| name).collect();
        tests.sort_by_cached_key(|name| (with_padded_numbers(name), *name));
        tests.dedup();
        let numbers: FxHashMap<&String, u32> = tests.iter().copied().zip(0..).collect();
        let renumbered: Vec<Vec<u32>> = (self.lists.iter())
            .map(|names| names.iter().map(|name| numbers.get(name).copied().unwrap_or_default()).collect())
            .collect();

        let index = TestIndex { id: digest(&tests), tests: tests.into_iter().cloned().collect() };
        let merge = |(path, groups): (String, Vec<(usize, LineGroup)>)| {
            let renumber = |(list, LineGroup { lines, tests }): (usize, LineGroup)| LineGroup {
                lines,
                tests: tests.iter().map(|test| renumbered[list][test as usize]).collect(),
            };
            let groups: Vec<LineGroup> = groups.into_iter().map(renumber).collect();
            TestMap { index: index.id.clone(), path, groups: without_overlaps(&groups) }
        };
        let maps: Vec<TestMap> = self.files.into_par_iter().map(merge).collect();
        (!maps.is_empty()).then_some((index, maps))
    }
}

/// Sorts `case_9` before `case_10`. Neighbours tend to run the same lines, which makes for long ranges.
fn with_padded_numbers(name: &str) -> Vec<u8> {
    let parts = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let padding = |part: &[u8]| if part[0].is_ascii_digit() { 10_usize.saturating_sub(part.len()) } else { 0 };
    parts.flat_map(|part| std::iter::repeat_n(b'0', padding(part)).chain(part.iter().copied())).collect()
}

fn digest(names: &[&String]) -> String {
    let mut hasher = Xxh3::new();
    for name in names {
        hasher.update(&(name.len() as u64).to_le_bytes());
        hasher.update(name.as_bytes());
    }
    format!("{:016x}", hasher.digest())
}

/// One group for each set of tests, by first line.
fn without_overlaps(groups: &[LineGroup]) -> Vec<LineGroup> {
    // A group is active from the start of each of its spans to the end.
    let mut edges: Vec<(u64, usize)> = Vec::new();
    for (number, group) in groups.iter().enumerate() {
        let spans = group.lines.spans().iter();
        edges.extend(spans.flat_map(|&(first, last)| [(first.into(), number), (u64::from(last) + 1, number)]));
    }
    edges.sort_unstable();
    let mut active = BTreeSet::new();
    let mut by_groups: FxHashMap<Vec<usize>, Vec<(u32, u32)>> = FxHashMap::default();
    for (&(line, number), &(next, _)) in edges.iter().zip(edges.iter().skip(1)) {
        if !active.remove(&number) {
            active.insert(number);
        }
        if line < next && !active.is_empty() {
            by_groups.entry(active.iter().copied().collect()).or_default().push((line as u32, (next - 1) as u32));
        }
    }
    let mut by_tests: FxHashMap<Ranges, Vec<(u32, u32)>> = FxHashMap::default();
    for (numbers, spans) in by_groups {
        let tests = Ranges::from_spans(numbers.iter().flat_map(|number| groups[*number].tests.spans()).copied());
        by_tests.entry(tests).or_default().extend(spans);
    }
    let mut merged: Vec<LineGroup> =
        by_tests.into_iter().map(|(tests, spans)| LineGroup { lines: Ranges::from_spans(spans), tests }).collect();
    merged.sort_unstable_by(|a, b| a.lines.cmp(&b.lines));
    merged
}
