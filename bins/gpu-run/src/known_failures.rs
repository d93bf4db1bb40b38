//! `expect`: which failures the project has accepted, and which of its rules are out of date.

use std::collections::BTreeMap;

use lib_common::codes;
use lib_common::config::{Expect, TestRule};
use lib_common::ctest::{ListedTest, families_of};
use lib_common::records::{Case, CaseStatus, Finding, Gpu, TestResult, TestStatus};
use lib_common::text::counted;

use crate::rules::Rule;

/// The rules that have `expect`, in one build directory.
#[derive(Default)]
pub struct KnownFailures {
    /// Each with how many of the tree's tests it matches.
    rules: Vec<(Rule, usize)>,
    /// Those that the run may use.
    gpus: Vec<Gpu>,
    config_file: String,
}

/// What the tests so far have shown of each `case`, by the position of its rule and its text.
#[derive(Default)]
pub struct Sightings(BTreeMap<(usize, String), Sighting>);

#[derive(Default)]
struct Sighting {
    /// How many tests ran to their end without naming it.
    absent_from: usize,
    /// One of them does not name the cases that pass.
    may_have_passed: bool,
}

impl KnownFailures {
    /// `tests` is the whole listing, before any filter.
    pub fn new(rules: &[Rule], tests: &[ListedTest], gpus: &[Gpu], config_file: &str) -> Self {
        let with_count = |rule: &Rule| (rule.clone(), tests.iter().filter(|test| rule.matches(test)).count());
        let rules = rules.iter().filter(|rule| rule.config.expect.is_some()).map(with_count).collect();
        Self { rules, gpus: gpus.to_vec(), config_file: config_file.to_owned() }
    }

    /// Another family's build may well have other tests, so its rules are not checked.
    pub fn unused(&self) -> impl Iterator<Item = Finding> {
        let families = families_of(&self.gpus);
        self.rules.iter().filter(move |(rule, tests)| *tests == 0 && rule.config.holds_on(&families)).map(
            |(rule, _)| {
                let message =
                    format!("the known failure for {} matches no test; correct or remove it", rule.config.subject());
                codes::UNUSED_EXPECT.finding(message).in_file(&self.config_file)
            },
        )
    }

    /// The rules, with their positions, that hold on every GPU that the test had. With none, the node's families count.
    fn rules_for(&self, test: &ListedTest, result: &TestResult) -> Vec<(usize, &TestRule)> {
        let own = || self.gpus.iter().filter(|gpu| gpu.index.is_some_and(|index| result.gpus.contains(&index)));
        let holds =
            |rule: &TestRule| rule.holds_on(&families_of(&self.gpus)) && own().all(|gpu| rule.holds_on(&gpu.families));
        let matching = self.rules.iter().enumerate().filter(|(_, (rule, _))| rule.matches(test) && holds(&rule.config));
        matching.map(|(position, (rule, _))| (position, &rule.config)).collect()
    }

    /// Sets `expected` if the rules cover an attempt, and else says in `reason` why not.
    /// `beyond_cases` is what went wrong besides the cases that failed.
    pub fn judge(&self, test: &ListedTest, result: &mut TestResult, cases: &mut [Case], beyond_cases: Option<&str>) {
        let rules = self.rules_for(test, result).into_iter().map(|(_, rule)| rule);
        let (whole, of_cases): (Vec<&TestRule>, Vec<&TestRule>) = rules.partition(|rule| rule.cases.is_empty());
        for case in cases.iter_mut().filter(|case| matches!(case.status, CaseStatus::Failed | CaseStatus::Passed)) {
            let names_it = |rule: &&&TestRule| rule.cases.iter().any(|pattern| is_match(pattern, &case.name));
            case.expected = of_cases.iter().find(names_it).and_then(|rule| rule.reason.clone());
        }
        if result.status == TestStatus::Passed {
            let flaky = of_cases.iter().filter(|rule| rule.expect == Some(Expect::Flaky) && cases.is_empty());
            let of_rules = whole.iter().chain(flaky).map(|rule| &rule.reason);
            result.expected = joined(of_rules.chain(cases.iter().map(|case| &case.expected)));
            return;
        }
        let has_run = matches!(result.status, TestStatus::Failed | TestStatus::Crashed | TestStatus::Timeout);
        if !has_run || (whole.is_empty() && of_cases.is_empty()) {
            return;
        }
        let (kind, words) = kind_of_failure(result, cases);
        let accepts = |rule: &&&TestRule| match &rule.fails_as[..] {
            [] => kind == TestStatus::Failed,
            statuses => statuses.iter().any(|status| status == kind.name()),
        };
        if let Some(rule) = whole.iter().find(accepts) {
            result.expected.clone_from(&rule.reason);
            return;
        }
        let failed = || cases.iter().filter(|case| case.status.is_failure());
        let objection = if kind != TestStatus::Failed || of_cases.is_empty() {
            words.to_owned()
        } else if let Some(new) = failed().find(|case| case.expected.is_none()) {
            format!("case {} failed", new.name)
        } else if let Some(trouble) = beyond_cases {
            trouble.to_owned()
        } else {
            result.expected = joined(failed().map(|case| &case.expected));
            return;
        };
        let note = format!("not the known failure: {objection}");
        result.reason = Some(result.reason.iter().fold(note, |note, reason| format!("{reason}; {note}")));
    }

    /// For a test's one verdict: the warnings about known failures that have passed.
    pub fn review(&self, test: &ListedTest, result: &TestResult, cases: &[Case], seen: &mut Sightings) -> Vec<Finding> {
        let is_pass = result.status == TestStatus::Passed;
        // Another shard may have the case.
        let has_all = result.listed_cases.is_none_or(|listed| listed == cases.len() as u64);
        let has_finished = has_all && (is_pass || (result.is_known_failure() && result.status == TestStatus::Failed));
        let mut findings = Vec::new();
        for (position, rule) in self.rules_for(test, result) {
            let mut passed = Vec::new();
            for pattern in &rule.cases {
                let mut named = cases.iter().filter(|case| is_match(pattern, &case.name)).peekable();
                if named.peek().is_none() && has_finished {
                    let sighting = seen.0.entry((position, pattern.clone())).or_default();
                    sighting.absent_from += 1;
                    sighting.may_have_passed |= result.cases.is_some_and(|counts| counts.total() > cases.len() as u64);
                }
                passed.extend(named.filter(|case| case.status == CaseStatus::Passed).map(|case| &case.name));
            }
            let subject = match &passed[..] {
                _ if rule.expect != Some(Expect::Fail) => continue,
                [] if rule.cases.is_empty() && is_pass && has_all => format!("`{}`", result.name),
                [] => continue,
                [case] => format!("case `{case}` of `{}`", result.name),
                [case, rest @ ..] => {
                    format!("case `{case}` of `{}` (and {})", result.name, counted(rest.len(), "other"))
                }
            };
            findings.push(self.passed(rule, &format!("{subject} passed")).for_test(&result.name));
        }
        findings
    }

    /// For the end of the run: the cases that no test named, although all that their rule matches have run.
    pub fn unseen(&self, seen: Sightings) -> impl Iterator<Item = Finding> {
        seen.0.into_iter().filter_map(|((position, pattern), sighting)| {
            let (Rule { config: rule, .. }, tests) = &self.rules[position];
            if sighting.absent_from < *tests {
                return None;
            }
            if sighting.may_have_passed {
                let what = format!("case `{pattern}` passed or does not exist");
                return (rule.expect == Some(Expect::Fail)).then(|| self.passed(rule, &what));
            }
            let message = format!(
                "the known failure for {} names the case `{pattern}`, which no test ran; correct or remove it",
                rule.subject()
            );
            Some(codes::UNUSED_EXPECT.finding(message).in_file(&self.config_file))
        })
    }

    fn passed(&self, rule: &TestRule, what: &str) -> Finding {
        let reason = rule.reason.as_deref().unwrap_or_default();
        let message = format!("{what}, but is a known failure ({reason}); remove the rule, or set expect = \"flaky\"");
        codes::KNOWN_FAILURE_PASSED.finding(message).in_file(&self.config_file)
    }
}

/// Whether another attempt might pass where a known failure has occurred.
pub fn is_flaky(rules: &[Rule], test: &ListedTest) -> bool {
    rules.iter().any(|rule| rule.config.expect == Some(Expect::Flaky) && rule.matches(test))
}

/// What a failure amounts to, which a shell or a signal handler may have hidden behind an exit status.
fn kind_of_failure(result: &TestResult, cases: &[Case]) -> (TestStatus, &'static str) {
    let has_crashed = result.status == TestStatus::Crashed
        || result.exit_code.is_some_and(|code| (129..=159).contains(&code))
        || cases.iter().any(|case| case.status == CaseStatus::Crashed);
    let cause = result.cause.as_deref().unwrap_or_default();
    if result.status == TestStatus::Timeout {
        (TestStatus::Timeout, "it timed out")
    } else if result.gpu_fault.is_some() {
        (TestStatus::Crashed, "the GPU faulted")
    } else if has_crashed {
        (TestStatus::Crashed, "it crashed")
    } else if matches!(result.exit_code, Some(126 | 127)) || cause.contains("error while loading shared libraries") {
        (TestStatus::NotRun, "a program could not be started")
    } else if result.cases.is_some_and(|counts| counts.total() == 0) {
        (TestStatus::NotRun, "it ran no test cases")
    } else {
        (TestStatus::Failed, "it failed without a crash or a timeout")
    }
}

/// Each reason once.
fn joined<'a>(reasons: impl Iterator<Item = &'a Option<String>>) -> Option<String> {
    let mut distinct: Vec<&str> = Vec::new();
    for reason in reasons.flatten() {
        if !distinct.contains(&reason.as_str()) {
            distinct.push(reason);
        }
    }
    (!distinct.is_empty()).then(|| distinct.join("; "))
}

/// The whole name, with `*` for any text. pytest's names are full of what a regex or a glob would take for its own.
fn is_match(pattern: &str, name: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(head).and_then(|name| name.strip_suffix(tail));
    inner.and_then(|inner| middle.split('*').try_fold(inner, |left, piece| Some(left.split_once(piece)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_as_the_regex_for_it_does() {
        let mut random = fastrand::Rng::with_seed(18);
        let mut text = |letters: &str| {
            String::from_iter((0..random.usize(..6)).filter_map(|_| random.choice(letters.chars().collect::<Vec<_>>())))
        };
        for _ in 0..500 {
            let (pattern, name) = (text("a[*"), text("a["));
            let regex = regex::Regex::new(&format!("^{}$", pattern.replace('[', r"\[").replace('*', ".*"))).unwrap();
            assert_eq!(is_match(&pattern, &name), regex.is_match(&name), "{pattern} {name}");
        }
    }
}
