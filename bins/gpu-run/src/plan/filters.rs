//! The filters on a build tree's tests: ctest's own, the `test` records, and files of names.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use lib_common::ctest::{BuildTree, Ctest, ListedTest};
use lib_common::records::Test;
use lib_common::{Stage, codes, text};

use crate::dependencies::Lookup;
use crate::planned_test::{PlannedTest, Selection};
use crate::settings::CtestOptions;

/// The record of each listed test. A record's number tells tests of one name apart.
pub fn match_records<'a>(
    stage: &Stage,
    tree: &BuildTree,
    tests: &[ListedTest],
    records: &'a [Test],
) -> Vec<Option<&'a Test>> {
    let by_name = Lookup::by_name(tests.iter().enumerate());
    let mut matched = vec![None; tests.len()];
    let mut unknown = Vec::new();
    for record in records {
        let namesakes = by_name.get(&record.name);
        if namesakes.is_empty() {
            unknown.push(&record.name);
        }
        let exact = namesakes.iter().find(|index| Some(tests[**index].number) == record.number);
        for index in exact.map_or(namesakes, std::slice::from_ref) {
            matched[*index] = Some(record);
        }
    }
    if let Some(first) = unknown.first() {
        let message = format!(
            "the stream names {} that this build tree does not have, such as `{first}`; list the tests again",
            text::counted(unknown.len(), "test")
        );
        stage.report(codes::UNKNOWN_TEST.finding(message).for_test(*first).in_file(tree.dir()));
    }
    matched
}

/// Reads a file of test names, which ctest itself can do only in its newer releases.
pub fn names_in(stage: &Stage, path: &Path, tests: &[ListedTest]) -> Result<HashSet<String>> {
    let names = text::read(path)?;
    let lines = || names.split(['\n', '\r']).filter(|line| !line.trim().is_empty());
    let known: HashSet<&str> = tests.iter().map(|test| test.name.as_str()).collect();
    let is_unknown = |line: &&str| !known.contains(line) && !known.contains(line.trim()) && !line.starts_with('#');
    let unknown: Vec<&str> = lines().filter(is_unknown).collect();
    if let Some(first) = unknown.first() {
        let count = text::counted(unknown.len(), "test");
        let message = format!("it names {count} that this build tree does not have, such as `{first}`");
        stage.report(codes::UNKNOWN_NAME.finding(message).in_file(path));
    }
    Ok(lines().flat_map(|line| [line, line.trim()]).map(str::to_owned).collect())
}

/// Adds the setup and cleanup tests that the selected ones require, as ctest does after its filters.
pub fn add_fixtures(tests: &mut [PlannedTest], allowed: &HashSet<usize>) {
    let mut providers: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, test) in tests.iter().enumerate().filter(|(_, test)| allowed.contains(&test.listed.number)) {
        for fixture in test.listed.fixtures_setup.iter().chain(&test.listed.fixtures_cleanup) {
            providers.entry(fixture.clone()).or_default().push(index);
        }
    }
    let mut pending: Vec<usize> = (0..tests.len()).filter(|index| tests[*index].is_candidate()).collect();
    while let Some(index) = pending.pop() {
        let test = &mut tests[index];
        test.selection = Selection::Run { reason: None };
        if !test.listed.disabled {
            pending.extend(test.listed.fixtures_required.iter().filter_map(|name| providers.remove(name)).flatten());
        }
    }
}

/// The numbers of the tests that ctest's own filters select, with the fixtures that it adds.
pub fn allowed_by_ctest(
    ctest: &Ctest,
    tree: &BuildTree,
    options: &CtestOptions,
    tests: &[ListedTest],
) -> Result<HashSet<usize>> {
    let is_hidden = |test: &ListedTest| options.hidden.as_ref().is_some_and(|pattern| pattern.is_match(&test.name));
    let visible = tests.iter().filter(|test| !is_hidden(test)).map(|test| test.number);
    if options.filters.is_empty() {
        return Ok(visible.collect());
    }
    let arguments = ["-N".into()].into_iter().chain(options.filters.iter().map(OsString::from));
    let output = ctest.show(tree, arguments.collect())?;
    let selected: HashSet<usize> = text::from_bytes(&output).lines().filter_map(listed_number).collect();
    Ok(visible.filter(|number| selected.contains(number)).collect())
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
