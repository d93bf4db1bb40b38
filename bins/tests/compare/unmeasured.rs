//! The patch gate judges the untested code that it exists for.

use crate::only;
use crate::project::{RUN, assert_unproven, measured, measured_with, verdicts};

const CHANGE_UNTESTED: &str = "sed -i 's/n + 1/n + 2/' src/library.c && cmake --build build";
const GATE: &str = "--diff HEAD --fail-under-patch";

/// The stream of a partial run that had no test to run.
const IDLE_RUN: &str = r#"jq -c 'select(.type == "run") | .partial = true' base.jsonl"#;

#[test]
fn a_partial_run_with_no_test_fails_on_changed_code_that_nothing_runs() {
    let sandbox = measured();
    sandbox.ok(&format!("{CHANGE_UNTESTED} && {IDLE_RUN} >raw.jsonl"));
    for merge in ["cov-merge raw.jsonl", "cov-merge <raw.jsonl | cov-merge"] {
        for limit in ["80", "tests=80"] {
            let gate = only(&sandbox.run(&format!("{merge} {GATE} {limit}")).exits(1), "gate");
            assert_eq!((gate["verdict"].as_str(), gate["value"].as_f64()), (Some("failed"), Some(0.0)));
        }
    }
    sandbox.run(&format!("{RUN} --base base.jsonl --affected-by HEAD | cov-merge {GATE} 80")).exits(1);
    sandbox.ok("git checkout src && cmake --build build && echo more >>README.md");
    assert_eq!(verdicts(&sandbox.ok(&format!("cov-merge raw.jsonl {GATE} 80"))), ["skipped"]);
}

#[test]
#[ignore = "needs clang and LLVM's tools"]
fn llvm_has_no_figures_without_a_test_so_changed_code_is_an_error() {
    let sandbox =
        measured_with("-DCMAKE_C_COMPILER=clang '-DCMAKE_C_FLAGS=-fprofile-instr-generate -fcoverage-mapping'");
    sandbox.ok(&format!("{CHANGE_UNTESTED} && {IDLE_RUN} >raw.jsonl"));
    for base in ["", "--base base.jsonl"] {
        assert_unproven(sandbox.run(&format!("cov-merge raw.jsonl {base} {GATE} 80")));
    }
}

#[test]
fn changed_code_that_was_never_compiled_does_not_pass_beside_covered_code() {
    let sandbox = measured();
    sandbox.ok(&format!("sed -i 's/2 . n/n + n/' src/library.c && cmake --build build && {RUN} >raw.jsonl"));
    let function = "int fresh(int n) {\n    return n;\n}\n";
    let with = |path: &str, text: &str, flags: &str| {
        sandbox.write(path, text);
        let script = format!("git add -N {path}; cov-merge raw.jsonl | cov-merge {GATE} 80 {flags}");
        let outcome = sandbox.run(&script);
        sandbox.ok(&format!("git rm -qf {path}"));
        outcome
    };
    assert_unproven(with("src/fresh.c", function, ""));
    for (path, text, flags, verdict) in [
        ("src/fresh.c", function, "--exclude src/fresh", "passed"),
        ("src/table.c", "// f() { x; }\nint f(int);\nint table[] = {\n    1,\n};\n", "", "passed"),
        ("src/unused.h", function, "", "passed"),
        ("src/tool.py", "print(1)\n", "", "passed"),
        ("tests/plain.c", function, "", "skipped"),
    ] {
        assert_eq!(verdicts(&with(path, text, flags).exits(0)), [verdict], "{path}");
    }
    let excluded_earlier = format!("cov-merge raw.jsonl --exclude src/library | cov-merge {GATE} 80");
    assert_eq!(verdicts(&sandbox.ok(&excluded_earlier)), ["skipped"]);
}

#[test]
fn coverage_of_another_commit_or_a_diff_without_lines_proves_nothing() {
    let sandbox = measured();
    sandbox.ok(&format!("{RUN} >raw.jsonl && sed -i 's/2 . n/n + n/' src/library.c && git commit -qam second"));
    for stream in ["base.jsonl", "raw.jsonl"] {
        assert_unproven(sandbox.run(&format!("cov-merge {stream} --diff HEAD~1 --fail-under-patch 80")));
    }
    sandbox.ok("git reset -q HEAD~1 && echo '*.c -diff' >.gitattributes");
    assert_unproven(sandbox.run(&format!("cov-merge base.jsonl {GATE} 80")));
}
