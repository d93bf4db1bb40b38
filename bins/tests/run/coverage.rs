//! Counters are kept apart, fresh and complete.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use test_support::{Sandbox, records, text};

use crate::support::{node, project, results};

/// `work N` runs line N of these, and `work 5` crashes.
const PROGRAM: &str = "#include <stdlib.h>
int main(int, char** argv) { volatile int line = atoi(argv[1]); switch (line) {
case 3: line++; break;
case 4: line--; break;
case 5: abort();
} return 0; }
";

fn instrumented(compile: &str) -> Sandbox {
    let sandbox = node(2);
    sandbox.write("work.cpp", PROGRAM);
    sandbox.ok(&format!("mkdir build && cd build && {compile} $TOP/work.cpp -o work"));
    project(
        &sandbox,
        &[("a", "./work 3", "LABELS tests"), ("b", "./work 3", "LABELS tests"), ("c", "./work 4", "LABELS samples")],
    );
    sandbox
}

/// Each suite's counts of lines 3 and 4.
fn counts(stream: &str) -> BTreeMap<String, [Value; 2]> {
    let count = |file: &Value, line: u32| {
        file["lines"].as_array().unwrap().iter().find(|pair| pair[0] == line).unwrap()[1].clone()
    };
    records(stream, "coverage").iter().map(|file| (text(&file["suite"]), [count(file, 3), count(file, 4)])).collect()
}

fn assert_usual_counts(stream: &str) {
    assert_eq!(json!(counts(stream)), json!({"all": [2, 1], "samples": [0, 1], "tests": [2, 0]}));
}

#[test]
fn suites_are_apart_and_nothing_stale_leaks_in() {
    let sandbox = instrumented("g++ --coverage");
    sandbox.ok("build/work 3 && build/work 4");
    for flags in
        ["--coverage", "--coverage", "--coverage=test", "--coverage --output-dir out", "--coverage --output-dir out"]
    {
        assert_usual_counts(&sandbox.ok(&format!("GCOV_PREFIX_STRIP=2 gpu-run build {flags} | cov-merge")).stdout);
    }
    let in_the_tree = counts(&sandbox.ok("cov-merge build").stdout);
    assert_eq!(json!(in_the_tree), json!({"all": [1, 1]}));
}

#[test]
fn saved_streams_of_runs_at_the_same_time_can_be_merged_later() {
    let sandbox = instrumented("g++ --coverage");
    sandbox
        .ok("gpu-run build --coverage > one & gpu-run build --coverage > two && wait $! && gpu-run build --coverage");
    for saved in ["one", "two"] {
        assert_usual_counts(&sandbox.ok(&format!("cov-merge < {saved}")).stdout);
    }
}

#[test]
fn a_test_that_died_before_writing_is_reported() {
    let sandbox = instrumented("g++ --coverage");
    project(&sandbox, &[("crash", "exec ./work 5", ""), ("failure", "./work 3; false", "")]);
    let outcome = sandbox.run("gpu-run build --coverage").exits(1).says("`crash` died before it could write");
    assert_eq!(outcome.finding_codes(), ["counters-lost"]);
    let lost = ["crash", "failure"].map(|name| results(&outcome.stdout)[name]["counters_lost"].clone());
    assert_eq!(lost, [json!(true), Value::Null]);
}

#[test]
fn each_tests_counters_are_handed_over_and_deleted_while_the_run_goes_on() {
    let sandbox = instrumented("g++ --coverage");
    let alone = "./work 4; await sh -c 'test $(ls $GCOV_PREFIX/../.. | wc -l) = 1'";
    project(&sandbox, &[("a", "./work 3", ""), ("b", "./work 3", ""), ("last", alone, "DEPENDS [[a;b]]")]);
    let stream = sandbox.ok("gpu-run build --coverage=test | tee raw | cov-merge").stdout;
    assert_eq!(json!(counts(&stream)), json!({"all": [2, 1]}));
    assert!(records(&sandbox.read("raw"), "coverage-data").iter().all(|data| data["scratch"] == true));
    assert_eq!(sandbox.ok("ls build/Testing/gpu-run/latest/coverage").stdout, "");
}

#[test]
fn retries_and_children_that_outlive_their_test_count_alike_per_suite_and_per_test() {
    let sandbox = instrumented("g++ --coverage");
    let server = "(await test -e go && ./work 4 && touch served) >/dev/null 2>&1 &";
    let user = "touch go; await test -e served; ./work 3; ! mkdir tried";
    project(&sandbox, &[("server", server, ""), ("user", user, "DEPENDS server")]);
    for grain in ["suite", "test"] {
        let script =
            format!("rm -rf build/{{go,served,tried}}; gpu-run build --retries 1 --coverage={grain} | cov-merge");
        assert_eq!(json!(counts(&sandbox.ok(&script).stdout)), json!({"all": [2, 1]}), "{grain}");
    }
}

#[test]
#[ignore = "needs Debian's clang"]
fn clangs_source_based_counters_are_kept_apart() {
    test_support::tool("toolchain-clang-14");
    let sandbox = instrumented("clang++-14 -fprofile-instr-generate -fcoverage-mapping");
    for grain in ["suite", "test"] {
        assert_usual_counts(&sandbox.ok(&format!("gpu-run build --coverage={grain} | cov-merge")).stdout);
    }
}

#[test]
fn a_pytest_cov_project_ends_with_the_totals_of_coverage_py() {
    let sandbox = node(2).with_tool("pytest");
    sandbox.write(
        "src/sign.py",
        "def sign(x: int) -> int:\n    if x < 0:\n        return -1\n    if x > 0:\n        return 1\n    return 0\n",
    );
    sandbox.write("src/unused.py", "VALUE = 1\n");
    sandbox.write("test_sign.py", "from sign import sign\ndef test_up() -> None: assert sign(2) == 1\ndef test_down() -> None: assert sign(-2) == -1\n");
    let pytest = |case: &str| format!("cd $TOP && PYTHONPATH=src pytest --cov=src --cov-append --cov-branch -k {case}");
    project(&sandbox, &[("up", &pytest("up"), "LABELS tests"), ("down", &pytest("down"), "LABELS samples")]);
    let report = sandbox.ok("(cd build && ctest >&2) && coverage json -q -o -").stdout;
    let expected = &serde_json::from_str::<Value>(&report).unwrap()["totals"];
    let totals = sandbox.ok("gpu-run build --coverage | cov-merge").records("coverage-total");
    let of = |suite: &str| totals.iter().find(|total| total["suite"] == suite).unwrap();
    assert_eq!(of("all")["lines"], json!({"found": expected["num_statements"], "hit": expected["covered_lines"]}));
    assert_eq!(of("all")["branches"], json!({"found": expected["num_branches"], "hit": expected["covered_branches"]}));
    assert_eq!([&of("tests")["lines"]["hit"], &of("samples")["lines"]["hit"]], [4, 3]);
}
