//! The split into shards. It follows from names, dependencies and the base alone, so that every
//! node finds the same one without talking to the others.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::str::FromStr;

use lib_common::ctest::ListedTest;
use xxhash_rust::xxh3::Xxh3;

use super::Fate;
use super::graph::{Graph, Groups, serves_fixture};

const MAX_SHARDS: u32 = 10_000;
/// No test counts for longer than a year, so that sums cannot overflow.
const MAX_MILLISECONDS: f64 = 3.2e10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShardSpec {
    pub index: u32,
    pub count: u32,
}

impl FromStr for ShardSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(k, n)| k.trim().parse().ok().zip(n.trim().parse().ok()));
        match numbers {
            Some((index, count)) if (1..=count).contains(&index) && count <= MAX_SHARDS => Ok(Self { index, count }),
            _ => Err(format!("write K/N such as 2/4, with K from 1 to N and N at most {MAX_SHARDS}")),
        }
    }
}

/// Tests that go to one shard, and the shared fixture tests that have to run there with them.
struct Unit {
    members: Vec<usize>,
    shared: BTreeSet<usize>,
}

pub struct Plan {
    /// Per test, the shard from 0 that reports it.
    owners: Vec<Option<usize>>,
    /// Per shard, the shared fixture tests that run there.
    shared: Vec<BTreeSet<usize>>,
}

impl Plan {
    pub fn new(
        tests: &[ListedTest],
        graph: &Graph,
        fates: &[Fate],
        seconds: &HashMap<String, f64>,
        count: u32,
        shared_build: bool,
    ) -> Self {
        let weights = weights(tests, fates, seconds);
        let weigh = |tests: &[usize]| tests.iter().map(|test| weights[*test]).sum::<u64>();
        let fair_share = weights.iter().sum::<u64>().div_ceil(count.into());
        let mut by_name: Vec<usize> = (0..tests.len()).filter(|test| fates[*test] != Fate::Elsewhere).collect();
        by_name.sort_by_key(|test| &tests[*test].name);
        let (running, idle): (Vec<usize>, Vec<usize>) = by_name.into_iter().partition(|test| weights[*test] > 0);

        let mut units = Vec::new();
        let mut parts = Groups::new(tests.len());
        for members in related(tests, graph, &running, shared_build) {
            let may_split = !shared_build && weigh(&members) > fair_share;
            let split = may_split.then(|| split_at_fixtures(tests, graph, &members, &mut parts)).flatten();
            units.extend(split.unwrap_or_else(|| vec![Unit { members, shared: BTreeSet::new() }]));
        }
        units.sort_by_cached_key(|unit| Reverse(weigh(&unit.members)));

        let mut plan = Self { owners: vec![None; tests.len()], shared: vec![BTreeSet::new(); count as usize] };
        let mut loads = vec![0; count as usize];
        for unit in units {
            let load_with = |shard: usize| {
                loads[shard] + unit.shared.difference(&plan.shared[shard]).map(|test| weights[*test]).sum::<u64>()
            };
            let shard = (0..loads.len()).min_by_key(|shard| load_with(*shard)).unwrap_or(0);
            loads[shard] = load_with(shard) + weigh(&unit.members);
            for test in unit.members.iter().chain(&unit.shared) {
                plan.owners[*test].get_or_insert(shard);
            }
            plan.shared[shard].extend(unit.shared);
        }
        for (position, test) in idle.into_iter().enumerate() {
            plan.owners[test] = Some(position % loads.len());
        }
        plan
    }

    /// Leaves to the shard `index`, from 1, only what is its own or what it has to borrow.
    pub fn narrow(&self, fates: &mut [Fate], index: u32) {
        let shard = index as usize - 1;
        for (test, fate) in fates.iter_mut().enumerate().filter(|(test, _)| self.owners[*test] != Some(shard)) {
            *fate = if self.shared[shard].contains(&test) { Fate::Borrowed } else { Fate::Elsewhere };
        }
    }

    pub fn digest(&self, tests: &[ListedTest]) -> String {
        let owned = tests.iter().zip(&self.owners).filter_map(|(test, owner)| Some((&test.name, (*owner)?)));
        let mut lines: Vec<String> = owned.map(|(name, owner)| format!("{owner} {name}\0")).collect();
        lines.sort_unstable();
        let mut hasher = Xxh3::with_seed(self.shared.len() as u64);
        lines.iter().for_each(|line| hasher.update(line.as_bytes()));
        format!("{:016x}", hasher.digest())
    }
}

/// Milliseconds; 0 only for a test that does not run. One with no recorded time counts as the median.
fn weights(tests: &[ListedTest], fates: &[Fate], seconds: &HashMap<String, f64>) -> Vec<u64> {
    let recorded =
        |test: &ListedTest| seconds.get(&test.name).map(|time| (time * 1e3).clamp(1.0, MAX_MILLISECONDS) as u64);
    let mut known: Vec<u64> = tests.iter().filter_map(recorded).collect();
    known.sort_unstable();
    let median = known.get(known.len() / 2).copied().unwrap_or(1);
    let weight = |(test, fate): (&ListedTest, &Fate)| match fate {
        Fate::Run { .. } if !test.disabled => recorded(test).unwrap_or(median),
        _ => 0,
    };
    tests.iter().zip(fates).map(weight).collect()
}

/// The groups of tests that are linked in any way.
fn related(tests: &[ListedTest], graph: &Graph, running: &[usize], shared_build: bool) -> Vec<Vec<usize>> {
    let mut groups = Groups::new(tests.len());
    let mut holders: HashMap<String, usize> = HashMap::new();
    for &test in running {
        graph.needs(test).for_each(|needed| groups.join(test, needed));
        if shared_build {
            for lock in tests[test].list_property("RESOURCE_LOCK") {
                groups.join(test, *holders.entry(lock).or_insert(test));
            }
        }
    }
    groups.split(running.iter().copied())
}

/// The parts that are left of a group if each may repeat the fixtures that it needs. `None` if a
/// fixture builds on an ordinary test, which would then run twice.
fn split_at_fixtures(tests: &[ListedTest], graph: &Graph, group: &[usize], parts: &mut Groups) -> Option<Vec<Unit>> {
    let is_fixture = |test: &usize| serves_fixture(&tests[*test]);
    let (fixtures, ordinary): (Vec<usize>, Vec<usize>) = group.iter().copied().partition(is_fixture);
    if ordinary.is_empty() || fixtures.iter().any(|test| !graph.needs(*test).all(|needed| is_fixture(&needed))) {
        return None;
    }
    for &test in &ordinary {
        graph.needs(test).filter(|needed| !is_fixture(needed)).for_each(|needed| parts.join(test, needed));
    }
    let unit = |members: Vec<usize>| {
        let (mut shared, mut pending) = (BTreeSet::new(), members.clone());
        while let Some(test) = pending.pop() {
            pending.extend(graph.needs(test).filter(|needed| is_fixture(needed) && shared.insert(*needed)));
        }
        Unit { members, shared }
    };
    let mut units: Vec<Unit> = parts.split(ordinary).into_iter().map(unit).collect();
    let needed: BTreeSet<usize> = units.iter().flat_map(|unit| &unit.shared).copied().collect();
    let unused: Vec<usize> = fixtures.into_iter().filter(|test| !needed.contains(test)).collect();
    units.extend((!unused.is_empty()).then(|| unit(unused)));
    Some(units)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shards(tests: &[ListedTest], seconds: &HashMap<String, f64>, count: u32) -> (Vec<Vec<Fate>>, String) {
        let fates = vec![Fate::Run { reason: None }; tests.len()];
        let plan = Plan::new(tests, &Graph::new(tests, &vec![true; tests.len()]), &fates, seconds, count, false);
        let narrowed = |index| {
            let mut fates = fates.clone();
            plan.narrow(&mut fates, index);
            fates
        };
        ((1..=count).map(narrowed).collect(), plan.digest(tests))
    }

    fn random_tests(random: &mut fastrand::Rng) -> Vec<ListedTest> {
        let size = random.usize(1..30);
        let mut some = |prefix: &str, odds: u8, range: usize| -> Vec<String> {
            (random.u8(..odds) == 0).then(|| format!("{prefix}{}", random.usize(..range))).into_iter().collect()
        };
        let test = |number| ListedTest {
            name: format!("t{number}"),
            depends: some("t", 6, size),
            fixtures_setup: some("f", 8, 3),
            fixtures_cleanup: some("f", 12, 3),
            fixtures_required: some("f", 2, 3),
            ..ListedTest::default()
        };
        (0..size).map(test).collect()
    }

    #[test]
    fn each_test_has_one_shard_which_holds_all_it_needs_whatever_the_order() {
        let mut random = fastrand::Rng::with_seed(8);
        let mut borrowed = 0;
        for _ in 0..1000 {
            let mut tests = random_tests(&mut random);
            let seconds = tests.iter().skip(3).map(|test| (test.name.clone(), random.f64() * 9.0)).collect();
            let count = random.u32(1..6);
            let (shards_now, digest) = shards(&tests, &seconds, count);
            let graph = Graph::new(&tests, &vec![true; tests.len()]);
            for (index, test) in tests.iter().enumerate() {
                assert_eq!(shards_now.iter().filter(|fates| matches!(fates[index], Fate::Run { .. })).count(), 1);
                for fates in shards_now.iter().filter(|fates| fates[index] != Fate::Elsewhere) {
                    assert!(graph.needs(index).all(|needed| fates[needed] != Fate::Elsewhere), "{tests:#?}");
                    assert!(fates[index] != Fate::Borrowed || serves_fixture(test));
                    borrowed += usize::from(fates[index] == Fate::Borrowed);
                }
            }
            random.shuffle(&mut tests);
            assert_eq!(shards(&tests, &seconds, count).1, digest);
        }
        assert!(borrowed > 100, "the cases hardly share fixtures");
    }

    #[test]
    fn a_shard_is_k_of_n_from_1() {
        assert_eq!("2/4".parse(), Ok(ShardSpec { index: 2, count: 4 }));
        for text in ["0/4", "5/4", "1/0", "2", "a/b", "-1/2", "1/10001", "/"] {
            assert!(text.parse::<ShardSpec>().is_err(), "{text}");
        }
    }
}
