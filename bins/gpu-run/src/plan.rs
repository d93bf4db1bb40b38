//! Which tests of a build tree run, and why the others do not.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::path::Path;

use anyhow::Result;
use lib_common::config::Config;
use lib_common::ctest::{BuildTree, Ctest, Exclusions, ListedTest, Suites, families_of};
use lib_common::records::{Finding, Gpu, Test};
use lib_common::{Stage, Status, text};

use crate::cli::Arguments;
use crate::ctest_args::CtestArgs;
use crate::history::History;
use crate::input::Target;
use crate::select::{self, Choice, Fate, Offer};

const MAX_NAMES_BYTES: u64 = 64 << 20;

pub struct Plan {
    pub tree: BuildTree,
    pub ctest: Ctest,
    pub tests: Vec<ListedTest>,
    /// One for each test, as are the choice's fates.
    pub suites: Vec<Option<String>>,
    pub choice: Choice,
    pub history: History,
}

impl Plan {
    pub fn make(stage: &Stage, flags: &Arguments, config: &Config, target: &Target, gpus: &[Gpu]) -> Result<Self> {
        let suites = Suites::resolve(&flags.suites, config)?;
        let families = families_of(gpus);
        let exclusions = Exclusions::load(config)?.on(&families);
        let tree = BuildTree::open(&target.dir, target.config.as_deref())?;
        let ctest = Ctest::find(&tree)?;
        let tests = ctest.list(&tree)?.tests;
        let history = History::load(&tree);

        let mut allowed = vec![true; tests.len()];
        let filters = flags.ctest.filters()?;
        if !filters.is_empty() {
            let numbers = numbers_selected_by(&ctest, &tree, &filters)?;
            let hidden = flags.ctest.hidden()?;
            let is_hidden = |test: &ListedTest| hidden.as_ref().is_some_and(|pattern| pattern.is_match(&test.name));
            allowed = tests.iter().map(|test| numbers.contains(&test.number) && !is_hidden(test)).collect();
        }
        let records = target.records.as_deref().map(|records| match_records(stage, &tree, &tests, records));
        let record = |index: usize| records.as_ref().and_then(|records| records[index]);
        let mut candidates = named_by_flags(stage, &flags.ctest, &tests, &history)?;
        for (index, candidate) in candidates.iter_mut().enumerate() {
            *candidate &= allowed[index] && (records.is_none() || record(index).is_some());
        }
        let left_out = |(index, test): (usize, &ListedTest)| {
            exclusions.reason(&test.name, &test.labels).or_else(|| record(index)?.excluded.clone())
        };
        let reasons: Vec<Option<String>> = tests.iter().enumerate().map(left_out).collect();
        let excluded: Vec<bool> = reasons.iter().map(Option::is_some).collect();
        add_fixtures(&tests, &allowed, &mut candidates);

        let offer =
            Offer { tree: &tree, tests: &tests, candidates: &candidates, excluded: &excluded, families: &families };
        let mut choice = select::choose(stage, &flags.select, config, offer)?;
        for (fate, reason) in choice.fates.iter_mut().zip(reasons) {
            match (&fate, reason) {
                (Fate::Run { .. } | Fate::Excluded { .. }, Some(reason)) => *fate = Fate::Excluded { reason },
                (Fate::Borrowed, Some(_)) => *fate = Fate::Elsewhere,
                _ => {}
            }
        }
        let suite = |(index, test): (usize, &ListedTest)| match record(index).filter(|_| flags.suites.is_empty()) {
            Some(record) => record.suite.clone(),
            None => suites.suite_of(&test.labels).map(str::to_owned),
        };
        let suites = tests.iter().enumerate().map(suite).collect();
        Ok(Self { tree, ctest, tests, suites, choice, history })
    }
}

/// The record of each listed test. A record's number tells tests of one name apart.
fn match_records<'a>(
    stage: &Stage,
    tree: &BuildTree,
    tests: &[ListedTest],
    records: &'a [Test],
) -> Vec<Option<&'a Test>> {
    let by_name = indices_by_name(tests.iter());
    let mut matched = vec![None; tests.len()];
    let mut unknown = Vec::new();
    for record in records {
        let Some(namesakes) = by_name.get(record.name.as_str()) else {
            unknown.push(&record.name);
            continue;
        };
        let exact = namesakes.iter().find(|index| Some(tests[**index].number) == record.number);
        for index in exact.map_or(&namesakes[..], std::slice::from_ref) {
            matched[*index] = Some(record);
        }
    }
    if let Some(first) = unknown.first() {
        let message = format!(
            "the stream names {} that this build tree does not have, such as `{first}`; list the tests again",
            text::counted(unknown.len(), "test")
        );
        stage.fail(Status::BAD_INPUT, Finding::error("unknown-test", message).for_test(*first).in_file(tree.dir()));
    }
    matched
}

pub fn indices_by_name<'a>(tests: impl Iterator<Item = &'a ListedTest>) -> HashMap<&'a str, Vec<usize>> {
    let mut by_name: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, test) in tests.enumerate() {
        by_name.entry(&test.name).or_default().push(index);
    }
    by_name
}

/// The filters that ctest has only in its newer releases, or keeps in a folder of its own.
fn named_by_flags(stage: &Stage, flags: &CtestArgs, tests: &[ListedTest], history: &History) -> Result<Vec<bool>> {
    let names_in = |path: &Path| -> Result<HashSet<String>> {
        let names = text::read_string(path, MAX_NAMES_BYTES)?;
        let lines = || names.split(['\n', '\r']).filter(|line| !line.trim().is_empty());
        let known: HashSet<&str> = tests.iter().map(|test| test.name.as_str()).collect();
        let is_unknown = |line: &&str| !known.contains(line) && !known.contains(line.trim()) && !line.starts_with('#');
        let unknown: Vec<&str> = lines().filter(is_unknown).collect();
        if let Some(first) = unknown.first() {
            let count = text::counted(unknown.len(), "test");
            let message = format!("it names {count} that this build tree does not have, such as `{first}`");
            stage.report(Finding::warning("unknown-name", message).in_file(path));
        }
        Ok(lines().flat_map(|line| [line, line.trim()]).map(str::to_owned).collect())
    };
    let wanted = flags.tests_from_file.as_deref().map(names_in).transpose()?;
    let unwanted = flags.exclude_from_file.as_deref().map(names_in).transpose()?.unwrap_or_default();
    let is_named = |test: &ListedTest| {
        wanted.as_ref().is_none_or(|names| names.contains(&test.name))
            && !unwanted.contains(&test.name)
            && (!flags.rerun_failed || history.has_failed(&test.name))
    };
    Ok(tests.iter().map(is_named).collect())
}

/// Adds the setup and cleanup tests that the chosen ones require, as ctest does after its filters.
fn add_fixtures(tests: &[ListedTest], allowed: &[bool], chosen: &mut [bool]) {
    let mut providers: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, test) in tests.iter().enumerate().filter(|(index, _)| allowed[*index]) {
        for fixture in test.fixtures_setup.iter().chain(&test.fixtures_cleanup) {
            providers.entry(fixture).or_default().push(index);
        }
    }
    let mut pending: Vec<usize> = (0..tests.len()).filter(|index| chosen[*index]).collect();
    while let Some(index) = pending.pop() {
        let Some(test) = Some(&tests[index]).filter(|test| !test.disabled) else { continue };
        for provider in test.fixtures_required.iter().filter_map(|name| providers.remove(name.as_str())).flatten() {
            if !std::mem::replace(&mut chosen[provider], true) {
                pending.push(provider);
            }
        }
    }
}

/// The numbers of the tests that ctest's own filters select, with the fixtures that it adds.
/// ctest only complains of a bad regex, so those are checked first. `-E` comes only along with
/// `-R`: alone, it drops tests before ctest numbers them.
fn numbers_selected_by(ctest: &Ctest, tree: &BuildTree, filters: &[impl AsRef<OsStr>]) -> Result<HashSet<usize>> {
    let arguments = ["-N".into()].into_iter().chain(filters.iter().map(|word| word.as_ref().to_owned()));
    let output = ctest.show(tree, arguments.collect())?;
    Ok(String::from_utf8_lossy(&output).lines().filter_map(listed_number).collect())
}

/// From `  Test  #7: name`.
fn listed_number(line: &str) -> Option<usize> {
    line.strip_prefix("  Test")?.trim_start().strip_prefix('#')?.split_once(':')?.0.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_test_lines_have_a_number() {
        let lines = ["Test project /b", "  Test  #7: a #8: b", "  Test #10: c (Disabled)", "Total Tests: 2"];
        assert_eq!(lines.map(listed_number), [None, Some(7), Some(10), None]);
    }
}
