//! Which tests ran which lines.

use std::collections::{BTreeMap, BTreeSet};

use lib_common::ranges::Ranges;
use lib_common::records::{TestIndex, TestMap};

#[derive(Default)]
pub struct TestMaps {
    /// The tests' names, by the `id` of their index.
    indexes: BTreeMap<String, Vec<String>>,
    by_path: BTreeMap<String, Vec<TestMap>>,
}

impl TestMaps {
    pub(super) fn add_index(&mut self, index: TestIndex) {
        self.indexes.insert(index.id, index.tests);
    }

    pub(super) fn add_map(&mut self, map: TestMap) {
        self.by_path.entry(map.path.clone()).or_default().push(map);
    }

    /// Coverage was not recorded per test.
    pub fn is_empty(&self) -> bool {
        self.indexes.is_empty()
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.by_path.keys().map(String::as_str)
    }

    /// Every test that left counters.
    pub fn test_names(&self) -> BTreeSet<&str> {
        self.indexes.values().flatten().map(String::as_str).collect()
    }

    /// Sets of lines, each with the tests that ran them. With several runs a line can be in several sets.
    pub fn groups<'a>(&'a self, path: &str) -> impl Iterator<Item = (&'a Ranges, Vec<&'a str>)> + use<'a> {
        self.by_path.get(path).into_iter().flatten().flat_map(|map| {
            let names = self.indexes.get(&map.index).map_or(&[][..], Vec::as_slice);
            map.groups.iter().map(move |group| {
                let tests = group.tests.iter().map_while(|number| names.get(number as usize));
                (&group.lines, tests.map(String::as_str).collect())
            })
        })
    }

    /// The tests that ran any of the lines from `first` to `last`.
    pub fn tests_for(&self, path: &str, first: u32, last: u32) -> BTreeSet<&str> {
        let overlaps = |lines: &Ranges| lines.spans().iter().any(|&(from, to)| from <= last && first <= to);
        self.groups(path).filter(|(lines, _)| overlaps(lines)).flat_map(|(_, tests)| tests).collect()
    }
}
