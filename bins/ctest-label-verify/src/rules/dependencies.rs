//! Names, DEPENDS and fixtures. ctest silently ignores a dependency that does not exist.

use std::collections::{BTreeSet, HashMap};

use lib_common::config::{LabelRule, TestRule};
use lib_common::ctest::{AfterOutcome, ListedTest};
use lib_common::{codes, cycles};

use super::{Breach, is_placeholder};
use crate::names::Speller;

pub fn check(tests: &[ListedTest], after: &AfterOutcome) -> Vec<Breach> {
    // ctest, too, takes a name to mean the first test that has it.
    let mut by_name: HashMap<&str, usize> = HashMap::with_capacity(tests.len());
    let mut breaches = Vec::new();
    for (index, test) in tests.iter().enumerate() {
        let first = *by_name.entry(&test.name).or_insert(index);
        if first != index {
            breaches.push(duplicate(test, &tests[first]));
        }
    }
    let unbuilt_hint =
        if tests.iter().any(is_placeholder) { ", or build first if it is a discovered test" } else { "" };
    breaches.extend(depends(tests, &by_name, after, unbuilt_hint));
    breaches.extend(after.unused.iter().map(unused_after));
    breaches.extend(fixtures(tests, unbuilt_hint));

    // A cycle through `after` is the config's error, and has been reported.
    let indices = |test: &ListedTest| {
        let own = test.depends.iter().filter(|name| !test.after.contains(name));
        own.filter_map(|name| by_name.get(&**name).copied()).collect()
    };
    let edges: Vec<Vec<usize>> = tests.iter().map(indices).collect();
    breaches.extend(cycles::find(&edges).iter().map(|members| cycle(tests, members)));
    breaches
}

fn duplicate(test: &ListedTest, first: &ListedTest) -> Breach {
    // The location is one of the properties that ctest mixes up, so both tests usually have the later one's.
    let other = match &first.place {
        Some(place) if first.place != test.place => format!("the test at {}:{}", place.file.display(), place.line),
        _ => format!("test number {}", first.number),
    };
    let complaint = format!("has the same name as {other}, so ctest mixes up their properties; rename one");
    Breach::by(test, LabelRule::DuplicateName, complaint)
}

fn unused_after(rule: &TestRule) -> Breach {
    let message = format!("the rule for {} sets `after` but matches no test; correct or remove it", rule.subject());
    let subject = rule.name.clone().or(rule.label.clone()).unwrap_or_default();
    Breach { rule: LabelRule::UnusedExclusion, subject, finding: codes::UNUSED_AFTER.finding(message) }
}

fn depends(
    tests: &[ListedTest],
    by_name: &HashMap<&str, usize>,
    after: &AfterOutcome,
    unbuilt_hint: &str,
) -> Vec<Breach> {
    let mut speller = Speller::new(tests.iter().map(|test| test.name.as_str()));
    let mut breaches = Vec::new();
    for test in tests {
        for name in distinct(&test.depends) {
            match by_name.get(name).map(|index| &tests[*index]) {
                None if after.repaired.contains(&test.name) => {}
                None => {
                    let meant = speller.meant(name).filter(|meant| *meant != test.name);
                    let hint = if meant.is_some() { speller.hint(name) } else { String::new() };
                    let complaint = format!(
                        "depends on `{name}`, which does not exist{hint}, so it may start too early with -j; \
                         correct its DEPENDS{unbuilt_hint}"
                    );
                    breaches.push(Breach::by(test, LabelRule::DanglingDepends, complaint));
                }
                // A cleanup test only waits for its fixture's users, and needs none of them.
                Some(needed) if needed.disabled && !test.disabled && test.fixtures_cleanup.is_empty() => {
                    let complaint =
                        format!("needs `{name}`, which is disabled, so it will run without it; enable or disable both");
                    breaches.push(Breach::by(test, LabelRule::DisabledDependency, complaint));
                }
                Some(_) => {}
            }
        }
    }
    breaches
}

fn fixtures(tests: &[ListedTest], unbuilt_hint: &str) -> Vec<Breach> {
    let named = |names: fn(&ListedTest) -> &[String]| -> BTreeSet<&str> {
        tests.iter().flat_map(names).map(String::as_str).collect()
    };
    let mut known = named(|test| &test.fixtures_setup);
    // CMake allows a fixture that has only a cleanup, but a near name that nothing requires is its setup's typo.
    let required = named(|test| &test.fixtures_required);
    let mut unused_setups = Speller::new(known.difference(&required).copied());
    for fixture in named(|test| &test.fixtures_cleanup) {
        if !known.contains(fixture) && unused_setups.meant(fixture).is_none() {
            known.insert(fixture);
        }
    }
    let mut speller = Speller::new(known.iter().copied());
    let mut breaches = Vec::new();
    for test in tests {
        for fixture in distinct(&test.fixtures_required).difference(&known) {
            let complaint = format!(
                "requires the fixture `{fixture}`, which no test sets up{}; \
                 correct the name, or add it to a test's FIXTURES_SETUP{unbuilt_hint}",
                speller.hint(fixture)
            );
            breaches.push(Breach::by(test, LabelRule::MissingFixture, complaint));
        }
    }
    breaches
}

fn distinct(names: &[String]) -> BTreeSet<&str> {
    names.iter().map(String::as_str).filter(|name| !name.is_empty()).collect()
}

fn cycle(tests: &[ListedTest], members: &[usize]) -> Breach {
    let names = cycles::text(members, |index| &tests[index].name);
    let complaint = format!("is in a dependency cycle ({names}), so ctest will not run it; remove one dependency");
    Breach::by(&tests[members[0]], LabelRule::DependencyCycle, complaint)
}
