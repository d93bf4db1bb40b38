//! The dependencies that `after` in `[[run.tests]]` adds to a listing.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};

use super::{ListedTest, Pattern};
use crate::config::{Config, TestRule};
use crate::records::Finding;
use crate::{codes, cycles, text};

/// The rules that have an `after`, each with its `name` compiled.
#[derive(Clone, Debug, Default)]
pub struct AfterRules {
    rules: Vec<(TestRule, Option<Pattern>)>,
    file: String,
}

/// What the rules did to one listing.
#[derive(Debug, Default)]
pub struct AfterOutcome {
    /// Unknown names and cycles. With any, the tests cannot be put in order.
    pub errors: Vec<Finding>,
    /// The rules that match no test.
    pub unused: Vec<TestRule>,
    /// The tests whose broken `DEPENDS` a rule stands in for.
    pub repaired: HashSet<String>,
}

impl AfterRules {
    pub fn load(config: &Config) -> Result<Self> {
        let file = config.name();
        let rules = config.run.rules.iter().filter(|rule| !rule.after.is_empty());
        let rules = rules.map(|rule| Ok((rule.clone(), rule.name.as_deref().map(Pattern::new).transpose()?)));
        Ok(Self { rules: rules.collect::<Result<_>>().with_context(|| format!("{file}: run.tests"))?, file })
    }

    /// Those that hold on a node with these families.
    pub fn on(mut self, families: &[String]) -> Self {
        self.rules.retain(|(rule, _)| rule.holds_on(families));
        self
    }

    /// Adds to each test's `depends` and `after`. `tests` is the whole listing, before any filter.
    pub fn apply(&self, tests: &mut [ListedTest]) -> AfterOutcome {
        let mut outcome = AfterOutcome::default();
        if self.rules.is_empty() {
            return outcome;
        }
        // ctest takes a dependency's name to mean the first test that has it.
        let by_name: HashMap<String, usize> =
            tests.iter().enumerate().rev().map(|(index, test)| (test.name.clone(), index)).collect();
        let is_broken = |test: &ListedTest| test.depends.iter().any(|it| !it.is_empty() && !by_name.contains_key(it));
        for (rule, pattern) in &self.rules {
            let matches = |test: &&ListedTest| {
                rule.label.as_ref().is_none_or(|label| test.labels.contains(label))
                    && pattern.as_ref().is_none_or(|pattern| pattern.is_match(&test.name))
            };
            // Names and not tests, because ctest gives a property to every test of a name.
            let matched: HashSet<String> = tests.iter().filter(matches).map(|test| test.name.clone()).collect();
            if matched.is_empty() {
                outcome.unused.push(rule.clone());
                continue;
            }
            // A broad rule, such as one that puts a setup first, says nothing about any one test's typo.
            if tests.iter().filter(matches).all(is_broken) {
                outcome.repaired.extend(matched.iter().cloned());
            }
            for name in &rule.after {
                if !by_name.contains_key(name) {
                    outcome.errors.push(self.unknown_name(rule, name, tests));
                    continue;
                }
                // A rule may cover the test that it names. If it covers no other, the cycle is reported.
                let waits = |test: &ListedTest| test.name != *name || matched.len() == 1;
                for test in tests.iter_mut().filter(|test| matched.contains(&test.name) && waits(test)) {
                    if !test.depends.contains(name) {
                        test.depends.push(name.clone());
                        test.after.push(name.clone());
                    }
                }
            }
        }
        let indices = |test: &ListedTest| test.depends.iter().filter_map(|name| by_name.get(name).copied()).collect();
        let edges: Vec<Vec<usize>> = tests.iter().map(indices).collect();
        outcome.errors.extend(cycles::find(&edges).into_iter().filter_map(|members| self.cycle(tests, members)));
        outcome
    }

    fn unknown_name(&self, rule: &TestRule, name: &str, tests: &[ListedTest]) -> Finding {
        let advice = "use the full name from `ctest -N`, and build first if it is a discovered test";
        let fix = text::did_you_mean(name, tests.iter().map(|test| test.name.as_str()), advice);
        let message = format!("`after` in the rule for {} names `{name}`, which is not a test; {fix}", rule.subject());
        codes::UNKNOWN_AFTER.finding(message).in_file(&self.file)
    }

    /// `None` for a cycle that the project has made without the config's help.
    fn cycle(&self, tests: &[ListedTest], mut members: Vec<usize>) -> Option<Finding> {
        let next = |position: usize| &tests[members[(position + 1) % members.len()]].name;
        let added = (0..members.len()).find(|position| tests[members[*position]].after.contains(next(*position)))?;
        let (first, second) = (&tests[members[added]].name, next(added));
        members.rotate_left(added);
        let message = format!(
            "with `after`, test `{first}` waits for itself ({}); \
             remove `{second}` from its `after`, or break the cycle elsewhere",
            cycles::text(&members, |index| &tests[index].name)
        );
        Some(codes::AFTER_CYCLE.finding(message).for_test(first).in_file(&self.file))
    }
}
