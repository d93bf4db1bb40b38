//! The patch gate needs coverage of the changed text.

use test_support::Sandbox;

use crate::project::{AS_RELEASED, RUN, assert_unproven, measured, measured_with, verdicts};

/// The new function takes the line numbers of one that ran.
const EDIT: &str = r"sed -i '1i int added(int n) {\n    return n;\n}' src/library.c";

fn assert_a_rebuild_is_needed(sandbox: &Sandbox) {
    // The pause is for file systems with a coarse clock.
    sandbox.ok(&format!("sleep 0.05; {EDIT}; git commit -qam second"));
    let gate = "--diff HEAD~ --fail-under-patch 100";
    for merge in ["--coverage | cov-merge", "--coverage=test | cov-merge", "--coverage | cov-merge | cov-merge"] {
        assert_unproven(sandbox.run(&format!("gpu-run -q build --gpus none {merge} {gate}")));
    }
    sandbox.ok("cmake --build build");
    assert_eq!(verdicts(&sandbox.run(&format!("{RUN} | cov-merge {gate}")).exits(1)), ["failed"]);
    assert_eq!(verdicts(&sandbox.ok(&format!("{RUN} | cov-merge --diff HEAD~ --fail-under-patch 0"))), ["passed"]);
}

#[test]
fn a_build_from_before_the_change_proves_nothing() {
    assert_a_rebuild_is_needed(&measured());
}

#[test]
#[ignore = "needs Debian's clang"]
fn a_clang_build_from_before_the_change_proves_nothing() {
    test_support::tool("toolchain-clang-14");
    let flags = "-DCMAKE_C_COMPILER=clang-14 '-DCMAKE_C_FLAGS=-fprofile-instr-generate -fcoverage-mapping'";
    assert_a_rebuild_is_needed(&measured_with(flags));
}

#[test]
fn a_stream_from_before_the_change_proves_nothing_however_the_diff_is_given() {
    let sandbox = measured();
    sandbox.ok(&format!("{RUN} >raw.jsonl; sleep 0.05; {EDIT}; git diff >change.diff"));
    let gate = |merge: &str| sandbox.run(&format!("{merge} --fail-under-patch 0"));
    assert_unproven(gate("cov-merge base.jsonl --diff HEAD"));
    assert_unproven(gate("cov-merge raw.jsonl --diff HEAD"));
    assert_unproven(gate("cov-merge base.jsonl | cov-merge --diff change.diff"));
    sandbox.ok(&format!("cmake --build build && {RUN} | cov-merge >new.jsonl"));
    assert_unproven(gate("cov-merge base.jsonl new.jsonl --diff HEAD"));
    sandbox.ok("git commit -qam second");
    assert_unproven(gate("cov-merge base.jsonl --diff HEAD~..HEAD"));

    sandbox.ok("git checkout -q HEAD~");
    assert_eq!(verdicts(&gate("cov-merge new.jsonl --diff change.diff").exits(0)), ["passed"]);
}

#[test]
fn a_new_checkout_of_the_same_text_is_no_change() {
    let sandbox = measured();
    sandbox.ok(&format!(
        "{EDIT}; git commit -qam second; cmake --build build
         for k in 1 2; do {RUN} --shard $k/2 | tee raw-$k | cov-merge | tee merged-$k | {AS_RELEASED} >old-$k; done
         sleep 0.05; git ls-files | xargs rm; git -c core.autocrlf=true checkout -q .; git config core.autocrlf true"
    ));
    for merge in ["cov-merge merged-?", "cov-merge raw-?", "cov-merge old-1 merged-2", &format!("{RUN} | cov-merge")] {
        let outcome = sandbox.ok(&format!("{merge} --diff HEAD~ --fail-under-patch 0"));
        assert_eq!(verdicts(&outcome), ["passed"], "{merge}");
    }
}
