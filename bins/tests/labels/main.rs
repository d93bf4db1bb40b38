//! ctest-label-verify on real CMake projects, with real ctest.
#![allow(clippy::unwrap_used)]

mod exclusions;
mod output;
mod policy;
mod rules;
mod trees;

use test_support::{Outcome, Sandbox};

/// Lines 1 to 7 of every project; `t(NAME PROPERTY VALUE...)` adds a test with a timeout.
const PREAMBLE: &str = "cmake_minimum_required(VERSION 3.16)
project(sample NONE)
enable_testing()
function(t name)
  add_test(NAME ${name} COMMAND true)
  set_tests_properties(${name} PROPERTIES TIMEOUT 9 ${ARGN})
endfunction()
";

/// One test in each default suite, on lines 8 and 9.
const SOUND: &str = "t(unit LABELS unittests)\nt(sample LABELS samples)\n";

fn sandbox() -> Sandbox {
    Sandbox::new().with_tool("cmake")
}

fn configure(sandbox: Sandbox, tests: &str) -> Sandbox {
    sandbox.write("src/CMakeLists.txt", format!("{PREAMBLE}{tests}"));
    sandbox.ok("cmake -S src -B build");
    sandbox
}

fn project(tests: &str) -> Sandbox {
    configure(sandbox(), tests)
}

/// Each finding as `severity code test`, sorted.
fn findings(outcome: &Outcome) -> Vec<String> {
    let describe = |finding: &serde_json::Value| {
        let words = ["severity", "code", "test"].map(|field| finding[field].as_str());
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    };
    let mut findings: Vec<String> = outcome.records("finding").iter().map(describe).collect();
    findings.sort();
    findings
}

/// One field of every `test` record, with `-` for none.
fn column(outcome: &Outcome, field: &str) -> Vec<String> {
    outcome.records("test").iter().map(|test| test[field].as_str().unwrap_or("-").to_owned()).collect()
}
