//! What tests need of each other. Tests are their positions in the listing.

use std::collections::HashMap;

use lib_common::ctest::ListedTest;

pub struct Graph {
    /// Per test, those whose work it builds on: its DEPENDS and the setups of its fixtures.
    pub inputs: Vec<Vec<usize>>,
    /// Per test, the cleanups of its fixtures.
    pub cleanups: Vec<Vec<usize>>,
}

impl Graph {
    /// Only tests that may run are linked: candidates that are not disabled.
    pub fn new(tests: &[ListedTest], candidates: &[bool]) -> Self {
        let is_live = |index: &usize| candidates[*index] && !tests[*index].disabled;
        let lookup = |keys: fn(&ListedTest) -> &[String]| {
            let mut table: HashMap<&str, Vec<usize>> = HashMap::new();
            for index in (0..tests.len()).filter(is_live) {
                keys(&tests[index]).iter().for_each(|key| table.entry(key).or_default().push(index));
            }
            table
        };
        let by_name = lookup(|test| std::slice::from_ref(&test.name));
        let setups = lookup(|test| &test.fixtures_setup);
        let cleanups = lookup(|test| &test.fixtures_cleanup);

        let mut graph = Self { inputs: vec![Vec::new(); tests.len()], cleanups: vec![Vec::new(); tests.len()] };
        for index in (0..tests.len()).filter(is_live) {
            let test = &tests[index];
            // ctest lists a fixture's users among its cleanup's DEPENDS, but that is only an order.
            let only_precedes = |other: &usize| {
                tests[*other].fixtures_required.iter().any(|fixture| test.fixtures_cleanup.contains(fixture))
            };
            let depends = found(&by_name, &test.depends).filter(|other| !only_precedes(other));
            let prepared = found(&setups, &test.fixtures_required).chain(found(&setups, &test.fixtures_cleanup));
            graph.inputs[index] = distinct(depends.chain(prepared), index);
            let cleaned = found(&cleanups, &test.fixtures_required).chain(found(&cleanups, &test.fixtures_setup));
            graph.cleanups[index] = distinct(cleaned, index);
        }
        graph
    }

    /// The tests that have to run when this one does.
    pub fn needs(&self, test: usize) -> impl Iterator<Item = usize> {
        self.inputs[test].iter().chain(&self.cleanups[test]).copied()
    }

    /// Per test, those that build on its work.
    pub fn dependents(&self) -> Vec<Vec<usize>> {
        let mut dependents = vec![Vec::new(); self.inputs.len()];
        for (test, inputs) in self.inputs.iter().enumerate() {
            inputs.iter().for_each(|input| dependents[*input].push(test));
        }
        dependents
    }
}

fn found<'a>(table: &'a HashMap<&str, Vec<usize>>, keys: &'a [String]) -> impl Iterator<Item = usize> {
    keys.iter().filter_map(|key| table.get(key.as_str())).flatten().copied()
}

fn distinct(tests: impl Iterator<Item = usize>, except: usize) -> Vec<usize> {
    let mut tests: Vec<usize> = tests.filter(|test| *test != except).collect();
    tests.sort_unstable();
    tests.dedup();
    tests
}

pub fn serves_fixture(test: &ListedTest) -> bool {
    !test.fixtures_setup.is_empty() || !test.fixtures_cleanup.is_empty()
}

/// Tests that have been joined into groups.
pub struct Groups(Vec<usize>);

impl Groups {
    pub fn new(size: usize) -> Self {
        Self((0..size).collect())
    }

    pub fn leader(&mut self, mut test: usize) -> usize {
        while self.0[test] != test {
            self.0[test] = self.0[self.0[test]];
            test = self.0[test];
        }
        test
    }

    pub fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.leader(a), self.leader(b));
        self.0[a] = b;
    }

    /// The given tests by group, in the order in which they first appear.
    pub fn split(&mut self, tests: impl IntoIterator<Item = usize>) -> Vec<Vec<usize>> {
        let mut positions = HashMap::new();
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for test in tests {
            let position = *positions.entry(self.leader(test)).or_insert(groups.len());
            groups.resize_with(groups.len().max(position + 1), Vec::new);
            groups[position].push(test);
        }
        groups
    }
}
