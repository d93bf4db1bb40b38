//! The map says of each test what gcov says, and changes no figure.

use std::collections::BTreeMap;

use test_support::{Sandbox, figures};

use crate::project::{build, generated, lines_by_gcov, scripted};
use crate::{Lines, lines_by_test};

#[test]
fn each_test_has_the_lines_of_gcov_and_the_figures_are_those_of_suites() {
    for (seed, level) in [(1, "-O0"), (2, "-O2"), (3, "-Og")] {
        let sandbox = generated(seed);
        build(&sandbox, ".", &format!("--coverage;{level}"));
        let expected = lines_by_gcov(&sandbox, "");
        for flags in ["", "--exclude 'lib/part1.c|main.c'"] {
            let run = |grain| sandbox.ok(&format!("gpu-run build --coverage={grain} | cov-merge {flags}"));
            let (by_test, by_suite) = (run("test"), run("suite"));
            assert_eq!(lines_by_test(&by_test.stdout), expected, "seed {seed} {flags}");
            assert_eq!(figures(&by_test.stdout), figures(&by_suite.stdout), "seed {seed} {flags}");
            assert_eq!(by_test.records("coverage-total").len(), 3);
            assert_eq!(by_test.finding_codes(), by_suite.finding_codes());
            assert!(by_test.records("coverage-data").is_empty() && by_suite.records("test-map").is_empty());
        }
    }
}

#[test]
fn one_command_names_the_tests_that_run_a_line() {
    let sandbox = generated(4);
    build(&sandbox, ".", "--coverage");
    let by_gcov = lines_by_gcov(&sandbox, "");
    sandbox.ok("gpu-run build --coverage=test | cov-merge | gzip >run.jsonl.gz");
    let all: Lines = by_gcov.values().flatten().cloned().collect();
    for place in fastrand::Rng::with_seed(4).choose_multiple(&all, 12) {
        let expected = by_gcov.iter().filter(|(_, lines)| lines.contains(place)).map(|(test, _)| format!("{test}\n"));
        let answer = sandbox.ok(&format!("report-render run.jsonl.gz --tests-for {}:{}", place.0, place.1));
        assert_eq!(answer.stdout, expected.collect::<String>(), "{place:?}");
    }
    assert_eq!(sandbox.ok("report-render run.jsonl.gz --tests-for unlinked.c:2").says("no test ran it").stdout, "");
}

/// Of each test, the `case` lines of `work.c`.
fn cases(stream: &str) -> BTreeMap<String, Vec<u64>> {
    let of_cases = |lines: Lines| lines.into_iter().map(|(_, line)| line).filter(|line| *line > 2).collect();
    lines_by_test(stream).into_iter().map(|(test, lines)| (test, of_cases(lines))).collect()
}

fn named<const N: usize>(pairs: [(&str, u64); N]) -> BTreeMap<String, Vec<u64>> {
    pairs.map(|(test, line)| (test.to_owned(), vec![line])).into()
}

#[test]
fn notes_are_read_once() {
    let tests = [("first", "work 0"), ("späte \"<b>\"", "folders 1 && echo spoiled >work.gcno && work 1")];
    let outcome = scripted(Sandbox::new(), &tests).ok("gpu-run build --coverage=test | cov-merge");
    assert_eq!(cases(&outcome.stdout), named([("first", 3), (tests[1].0, 4)]));
    assert_eq!(outcome.records("coverage-total")[0]["lines"]["hit"], 4);
}

#[test]
fn objects_that_tests_compile_or_delete_count_as_they_do_for_suites() {
    let compile = "cp ../work.c ../late.c && gcc --coverage -c ../late.c && rm old.gcno";
    let sandbox = scripted(Sandbox::new(), &[("first", "work 0"), ("compile", &format!("folders 1 && {compile}"))]);
    let run = |grain| {
        let prepare = "rm -f build/late.*; cp work.c old.c; (cd build; gcc --coverage -c ../old.c)";
        sandbox.ok(&format!("{prepare}; gpu-run build --coverage={grain} | cov-merge"))
    };
    let by_test = run("test");
    assert_eq!(figures(&by_test.stdout), figures(&run("suite").stdout));
    assert_eq!(by_test.records("coverage")[0]["path"], "late.c");
}

#[test]
fn an_object_that_a_test_compiles_again_keeps_all_its_counts() {
    let again = "folders 1 && gcc --coverage -frandom-seed=1 -c ../work.c && gcc --coverage work.o -o work && work 1";
    let sandbox = scripted(Sandbox::new(), &[("first", "work 0"), ("again", again), ("last", "work 2")]);
    let outcome = sandbox.ok("gpu-run build --coverage=test | cov-merge");
    assert_eq!(cases(&outcome.stdout), named([("first", 3), ("again", 4), ("last", 5)]));
    assert_eq!(outcome.records("coverage")[0]["lines"][0], serde_json::json!([1, 3]));
}

#[test]
fn a_test_with_damaged_counters_gets_no_map_rather_than_half_of_one() {
    let spoil = "work 1 && other 1 && truncate -s 30 $(find $GCOV_PREFIX -name work.gcda)";
    let sandbox = scripted(Sandbox::new(), &[("sound", "work 0"), ("a", spoil), ("b", spoil), ("idle", "true")]);
    sandbox.ok("cp work.c other.c && cd build && gcc --coverage ../other.c -o other");
    let outcome = sandbox.run("gpu-run build --coverage=test | cov-merge").exits(3);
    assert_eq!(outcome.finding_codes(), ["bad-counters"]);
    assert_eq!(cases(&outcome.stdout), named([("sound", 3)]));
}

#[test]
fn a_map_of_more_tests_than_a_word_has_bits_stays_short() {
    let tests: Vec<_> = (0..130).map(|test| (format!("case-{test}"), format!("work {}", test / 64))).collect();
    let outcome = scripted(Sandbox::new(), &tests).ok("gpu-run build --coverage=test | cov-merge");
    let groups = [("1-2", "0-129"), ("3", "0-63"), ("4", "64-127"), ("5", "128-129")];
    let groups = groups.map(|(lines, tests)| serde_json::json!({"lines": lines, "tests": tests}));
    assert_eq!(outcome.records("test-map")[0]["groups"], serde_json::json!(groups));
    assert_eq!(outcome.records("test-index")[0]["tests"][100], "case-100");
}
