//! The baseline's test map, queried by ranges of test numbers so that no query costs lines times tests.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use lib_common::ranges::Ranges;
use lib_common::test_maps::TestMaps;

/// Numbers the tests of all indexes in one sequence. A test that is in several has several numbers.
pub struct Map<'a> {
    maps: &'a TestMaps,
    /// The first number of each index, by its `id`.
    offsets: HashMap<&'a str, u32>,
    numbers: HashMap<&'a str, Vec<u32>>,
    count: u32,
    with_data: Ranges,
    tests_by_file: RefCell<HashMap<String, Ranges>>,
}

impl<'a> Map<'a> {
    pub fn new(maps: &'a TestMaps) -> Self {
        let (offsets, numbers, with_data, tests_by_file) = Default::default();
        let mut map = Self { maps, offsets, numbers, count: 0, with_data, tests_by_file };
        for (id, names) in maps.indexes() {
            map.offsets.insert(id, map.count);
            for name in names {
                map.numbers.entry(name).or_default().push(map.count);
                map.count += 1;
            }
        }
        let mut unseen: BTreeSet<u32> = (0..map.count).collect();
        let mut seen = Vec::new();
        for (_, tests) in maps.paths().flat_map(|path| map.groups(path)) {
            seen.extend(take(&mut unseen, tests));
        }
        map.with_data = seen.into_iter().collect();
        map
    }

    /// Sets of lines, each with the spans of the tests that ran them.
    fn groups(&self, path: &str) -> impl Iterator<Item = (&'a Ranges, impl Iterator<Item = (u32, u32)>)> {
        self.maps.maps_of(path).iter().flat_map(|map| {
            let offset = self.offsets[map.index.as_str()];
            map.groups.iter().map(move |group| {
                (&group.lines, group.tests.spans().iter().map(move |(first, last)| (first + offset, last + offset)))
            })
        })
    }

    fn numbers_of(&self, test: &str) -> impl Iterator<Item = u32> {
        self.numbers.get(test).into_iter().flatten().copied()
    }

    pub fn has_data(&self, test: &str) -> bool {
        self.numbers_of(test).any(|number| self.with_data.contains(number))
    }

    /// The lines of a file that some test ran.
    pub fn lines_run(&self, path: &str) -> Ranges {
        let groups = self.maps.maps_of(path).iter().flat_map(|map| &map.groups);
        Ranges::from_spans(groups.filter(|it| !it.tests.is_empty()).flat_map(|it| it.lines.spans()).copied())
    }

    pub fn ran_file(&self, test: &str, path: &str) -> bool {
        let mut by_file = self.tests_by_file.borrow_mut();
        if !by_file.contains_key(path) {
            by_file.insert(path.to_owned(), Ranges::from_spans(self.groups(path).flat_map(|(_, tests)| tests)));
        }
        self.numbers_of(test).any(|number| by_file[path].contains(number))
    }
}

/// Removes the numbers in `spans` from `set`, and returns those that were in it.
fn take(set: &mut BTreeSet<u32>, spans: impl Iterator<Item = (u32, u32)>) -> Vec<u32> {
    let taken: Vec<u32> = spans.flat_map(|(first, last)| set.range(first..=last)).copied().collect();
    for number in &taken {
        set.remove(number);
    }
    taken
}

/// A growing set of tests, each with the first reason for which it was added.
pub struct Reasons<'a> {
    map: &'a Map<'a>,
    without_reason: BTreeSet<u32>,
    by_number: HashMap<u32, Rc<str>>,
}

impl<'a> Reasons<'a> {
    pub fn new(map: &'a Map<'a>) -> Self {
        Self { map, without_reason: (0..map.count).collect(), by_number: HashMap::new() }
    }

    /// Adds the tests that ran any of `lines`. `why` is given one such line.
    pub fn add(&mut self, path: &str, lines: &Ranges, why: impl Fn(u32) -> String) {
        for (ran, tests) in self.map.groups(path) {
            let Some(line) = first_common(ran, lines) else { continue };
            let added = take(&mut self.without_reason, tests);
            if !added.is_empty() {
                let reason: Rc<str> = why(line).into();
                self.by_number.extend(added.into_iter().map(|number| (number, reason.clone())));
            }
        }
    }

    pub fn add_file(&mut self, path: &str, why: &str) {
        self.add(path, &Ranges::from_spans([(0, u32::MAX)]), |_| why.to_owned());
    }

    pub fn reason(&self, test: &str) -> Option<&str> {
        self.map.numbers_of(test).find_map(|number| self.by_number.get(&number)).map(|reason| &**reason)
    }
}

fn first_common(a: &Ranges, b: &Ranges) -> Option<u32> {
    a.spans().iter().find_map(|&(first, last)| {
        let (start, _) = b.spans().get(b.spans().partition_point(|span| span.1 < first))?;
        (*start <= last).then_some(first.max(*start))
    })
}

#[cfg(test)]
mod tests {
    use lib_common::records::{LineGroup, TestIndex, TestMap};

    use super::*;

    #[test]
    fn ranges_give_the_answers_that_names_do() {
        let mut random = fastrand::Rng::with_seed(1);
        let names: Vec<String> = (0..30).map(|number| format!("t{number}")).collect();
        for _ in 0..200 {
            let mut maps = TestMaps::default();
            for id in ["a", "b"] {
                maps.add_index(TestIndex { id: id.into(), tests: random.choose_multiple(names.clone(), 20) });
                let group = |line| LineGroup {
                    lines: [line, line + 1, line + 20].into_iter().collect(),
                    tests: (0..random.usize(..5)).map(|_| random.u32(..20)).collect(),
                };
                let groups = (0..20).step_by(2).map(group).collect();
                maps.add_map(TestMap { index: id.into(), path: "a.c".into(), groups }).unwrap();
            }
            let lines: Ranges = (0..4).map(|_| random.u32(..45)).collect();
            let map = Map::new(&maps);
            let mut reasons = Reasons::new(&map);
            reasons.add("a.c", &lines, |line| line.to_string());
            for name in names.iter().map(String::as_str) {
                let ran = |lines: &Ranges| maps.tests_for("a.c", lines).contains(name);
                assert_eq!(reasons.reason(name).is_some(), ran(&lines));
                assert!(reasons.reason(name).is_none_or(|line| ran(&line.parse().unwrap())));
                assert_eq!([map.has_data(name), map.ran_file(name, "a.c")], [ran(&"0-99".parse().unwrap()); 2]);
            }
        }
    }
}
