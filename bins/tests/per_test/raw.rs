//! clang's source-based profiles and coverage.py's data, with their own tools as the oracles.

use serde_json::Value;
use test_support::{Sandbox, figures};

use crate::project::{AWAIT_FOLDERS, TESTS, build, generated, scripted};
use crate::{Lines, lines_by_test};

/// On one thread, tests are read four at a time.
const MERGE: &str = "cov-merge --jobs 1";

const MODULE: &str = "import sys


def sign(x: int) -> int:
    if x < 0:
        return -1
    if x > 0:
        return 1
    return 0


def unused() -> None:
    print()


sign(int(sys.argv[1]))
";

#[test]
fn python_tests_are_mapped_beside_compiled_ones_and_their_data_goes_during_the_run() {
    let inputs = [-1, 1, 1, -1, 0];
    let script = |input: i32| {
        let wait = if input == 0 { "folders 1" } else { "work 0" };
        format!("{wait} && coverage run --branch ../sign.py {input}")
    };
    let tests: Vec<_> = inputs.iter().enumerate().map(|(at, input)| (format!("case-{at}"), script(*input))).collect();
    let sandbox = scripted(Sandbox::new().with_tool("coverage-py"), &tests);
    sandbox.write("sign.py", MODULE);
    let by_test = sandbox.ok(&format!("mkdir tmp; gpu-run build --coverage=test | TMPDIR=$PWD/tmp {MERGE}"));
    assert_eq!(sandbox.ok("find tmp build/Testing/gpu-run/latest/coverage/ -mindepth 1").stdout, "");
    let by_suite = sandbox.ok("gpu-run build --coverage | cov-merge");
    assert_eq!(figures(&by_test.stdout), figures(&by_suite.stdout));

    let map = lines_by_test(&by_test.stdout);
    for at in [0, 1, 4] {
        let own = sandbox.ok(&format!("coverage run sign.py {} && coverage json -q -o -", inputs[at])).stdout;
        let own = &serde_json::from_str::<Value>(&own).unwrap()["files"]["sign.py"]["executed_lines"];
        let (python, compiled): (Vec<_>, Vec<_>) = map[&tests[at].0].iter().partition(|(path, _)| path == "sign.py");
        assert_eq!(&Value::from_iter(python.iter().map(|(_, line)| *line)), own);
        assert_eq!(compiled.is_empty(), at == 4);
    }
}

#[test]
fn python_data_that_cannot_be_summed_or_read_is_not_lost_in_silence() {
    let tests = [
        ("branches", "coverage run --branch ../sign.py 1"),
        ("lines", "coverage run ../sign.py -1"),
        ("damaged", "work 0 && echo 'SQLite format 3, cut off' >$COVERAGE_FILE"),
    ];
    let sandbox = scripted(Sandbox::new().with_tool("coverage-py"), &tests);
    sandbox.write("sign.py", MODULE);
    let outcome = sandbox.run("gpu-run build --coverage=test | cov-merge").exits(3);
    assert_eq!(outcome.finding_codes(), ["bad-report"]);
    assert_eq!(Vec::from_iter(lines_by_test(&outcome.stdout).into_keys()), ["branches", "lines"]);
    let lines = outcome.records("coverage")[0]["lines"].to_string();
    assert!(lines.contains("[6,1]") && lines.contains("[8,1]"), "{lines}");
}

/// The lines that llvm-cov says a test ran.
fn lines_by_llvm(sandbox: &Sandbox, release: u32, test: &str) -> Lines {
    let export = sandbox.ok(&format!(
        "cd build && LLVM_PROFILE_FILE=../own.profraw ctest -R '^{test}$' >&2 &&
         llvm-profdata-{release} merge ../own.profraw -o ../own.profdata &&
         llvm-cov-{release} export -format=lcov -instr-profile ../own.profdata program"
    ));
    let (root, mut path, mut lines) = (format!("SF:{}/", sandbox.path("src").display()), "", Lines::new());
    for row in export.stdout.lines() {
        path = row.strip_prefix(&root).unwrap_or(path);
        let counted = row.strip_prefix("DA:").and_then(|row| row.split_once(',')).filter(|(_, count)| *count != "0");
        lines.extend(counted.map(|(line, _)| (path.to_owned(), line.parse().unwrap())));
    }
    lines
}

#[test]
#[ignore = "needs Debian's clang and LLVM"]
fn clangs_source_based_profiles_give_the_lines_of_llvm_cov_and_the_figures_of_suites() {
    for release in [14, 22] {
        let sandbox = generated(release.into()).with_tool(&format!("toolchain-clang-{release}")).with_env("CC", "cc");
        let more = "add_executable(idle idle.c)\ntarget_link_libraries(idle parts)\nadd_test(last ../folders 2)\n";
        sandbox.write_program("folders", AWAIT_FOLDERS);
        sandbox.write("src/idle.c", "int f0(int);\nint main(void) {\n    return f0(1);\n}\n");
        sandbox.write("src/CMakeLists.txt", sandbox.read("src/CMakeLists.txt") + more);
        build(&sandbox, ".", "-fprofile-instr-generate;-fcoverage-mapping");
        let by_test = sandbox.ok(&format!("gpu-run build --coverage=test | {MERGE}"));
        let by_suite = sandbox.ok("gpu-run build --coverage -E last | cov-merge");
        assert_eq!(figures(&by_test.stdout), figures(&by_suite.stdout), "clang {release}");
        assert_eq!(by_test.finding_codes(), by_suite.finding_codes());
        let map = lines_by_test(&by_test.stdout);
        assert_eq!(map.len(), TESTS);
        for (test, lines) in map {
            assert_eq!(lines, lines_by_llvm(&sandbox, release, &test), "clang {release}, {test}");
        }
    }
}
