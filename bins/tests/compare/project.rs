//! A real project with four tests, committed and built, and its whole run in `base.jsonl`.

use test_support::{Outcome, Sandbox, text};

use crate::repository;

pub const RUN: &str = "gpu-run -q build --gpus none --coverage";

/// A filter that leaves a stream as the first release wrote it.
pub const AS_RELEASED: &str = r#"jq -c 'del(.role, .gaps, .excluded_files, .lists_all_excluded_files, .line_settings)
    | if .type == "finding" then del(.status) elif .type == "run" then del(.commit) else . end'"#;

const MAIN: &str = r#"#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
int twice(int);
int main(int argc, char** argv) {
    if (*argv[1] == '2' && getenv("CRASH"))
        abort();
    if (*argv[1] == '2' && getenv("STOP"))
        return kill(atoi(getenv("STOP")), SIGTERM) + pause();
    if (*argv[1] == '3')
        return twice(0);
    return 0;
}
"#;
const LIBRARY: &str = "int twice(int n) {\n    return 2 * n;\n}\nint untested(int n) {\n    return n + 1;\n}\n";
const CMAKE: &str = "cmake_minimum_required(VERSION 3.16)\nproject(p C)\nenable_testing()
add_executable(program src/main.c src/library.c)\nforeach(n 1 2 3 4)\n  add_test(NAME t${n} COMMAND program ${n})
  set_tests_properties(t${n} PROPERTIES LABELS tests TIMEOUT 600)\nendforeach()
set_tests_properties(t4 PROPERTIES REQUIRED_FILES ${CMAKE_SOURCE_DIR}/README.md)\n";

pub fn measured_with(cmake_flags: &str) -> Sandbox {
    let sandbox = repository().with_tool("cmake");
    sandbox.write("src/main.c", MAIN);
    sandbox.write("src/library.c", LIBRARY);
    sandbox.write("CMakeLists.txt", CMAKE);
    sandbox.write("README.md", "Read me\n");
    sandbox.write(".gitignore", "build\n.*\n");
    sandbox.ok(&format!(
        "git add . && git commit -qm first && cmake -S . -B build {cmake_flags} && cmake --build build &&
         {RUN}=test | cov-merge >base.jsonl"
    ));
    sandbox
}

pub fn measured() -> Sandbox {
    measured_with("-DCMAKE_C_FLAGS=--coverage")
}

pub fn verdicts(outcome: &Outcome) -> Vec<String> {
    outcome.records("gate").iter().map(|gate| text(&gate["verdict"])).collect()
}

#[track_caller]
pub fn assert_unproven(outcome: Outcome) {
    let outcome = outcome.exits(3);
    assert_eq!(verdicts(&outcome), ["failed"], "{}", outcome.stderr);
    assert!(outcome.finding_codes().contains(&"gate-unproven".to_owned()), "{}", outcome.stderr);
}
