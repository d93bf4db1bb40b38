//! A gate passes only on whole, comparable data.

use serde_json::json;
use test_support::Sandbox;

use crate::project::{AS_RELEASED, RUN, assert_unproven, measured, verdicts};
use crate::{only, report, repository};

const ONLY_COVERAGE: &str = r#"jq -c 'select(.type | startswith("coverage"))'"#;

#[test]
fn no_gate_passes_with_a_gap_on_either_side_however_the_stream_was_saved() {
    let sandbox = measured();
    sandbox.write("change.diff", "--- a/src/library.c\n+++ b/src/library.c\n@@ -2 +2 @@\n-old\n+new\n");
    let gates = "--fail-under-line 0 --fail-under-branch 0 --fail-under-function 0 --fail-under-patch 0 \
                 --max-drop 100 --diff change.diff --base base.jsonl --allow-missing-shards --own-status";
    assert_eq!(verdicts(&sandbox.ok(&format!("cov-merge base.jsonl {gates}"))), ["passed"; 5]);
    for (gap, command) in [
        ("missing-shards", format!("{RUN} --shard 1/3 | cov-merge")),
        ("unfinished-run", format!("bash -c 'STOP=$$ exec {RUN} --jobs 1' | cov-merge")),
        ("unfinished-run", format!("{RUN} -R nothing | cov-merge - base.jsonl")),
        ("tests-not-run", format!("mv README.md .away; {RUN} | cov-merge; mv .away README.md")),
        ("counters-lost", format!("CRASH=1 {RUN} | cov-merge")),
        ("bad-input", "cov-merge base.jsonl absent.info".to_owned()),
        ("bad-input", "cov-merge base.jsonl absent.info --warn-on-bad-input".to_owned()),
    ] {
        sandbox.run(&format!("({command}) >saved.jsonl"));
        let again = "cov-merge --allow-missing-shards";
        for filter in ["cat", AS_RELEASED, ONLY_COVERAGE, &format!("{AS_RELEASED} | {again} | {again}")] {
            sandbox.run(&format!("({filter}) <saved.jsonl >side.jsonl"));
            let as_head = sandbox.ok(&format!("cov-merge side.jsonl {gates}"));
            assert!(only(&as_head, "coverage-origin")["gaps"].as_array().unwrap().contains(&json!(gap)), "{command}");
            assert_eq!(verdicts(&as_head), ["skipped"; 5], "{command} | {filter}");
            assert_unproven(sandbox.run("cov-merge base.jsonl --base side.jsonl --max-drop 100"));
        }
    }
    let cut_off = sandbox.run(&format!("head -n -1 base.jsonl | cov-merge {gates}")).exits(3);
    assert_eq!(verdicts(&cut_off), ["skipped"; 5]);
    assert_eq!(verdicts(&sandbox.run(&format!("CRASH=1 {RUN} | cov-merge --fail-under-line 99")).exits(1)), ["failed"]);
}

#[test]
fn shards_are_whole_once_all_are_merged_in_any_grouping() {
    let sandbox = measured();
    sandbox.ok(&format!("for k in 1 2 3; do {RUN} --shard $k/3 | cov-merge --fail-under-line 1 >$k.jsonl; done"));
    let whole = sandbox.ok("cov-merge ?.jsonl --fail-under-line 1");
    assert_eq!((verdicts(&whole), whole.finding_codes()), (vec!["passed".to_owned()], vec![]));
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..4 {
        let mut shards = [1, 2, 3];
        random.shuffle(&mut shards);
        let ([a, b, c], filter) = (shards, random.choice(["cat", AS_RELEASED]).unwrap());
        sandbox.ok(&format!("cov-merge {a}.jsonl {b}.jsonl --allow-missing-shards | {filter} >two.jsonl"));
        assert_unproven(sandbox.run("cov-merge base.jsonl --base two.jsonl --max-drop 0"));
        sandbox.ok(&format!("cov-merge two.jsonl {c}.jsonl >all.jsonl"));
        assert_eq!(verdicts(&sandbox.ok("cov-merge all.jsonl --base all.jsonl --max-drop 0")), ["passed"]);
    }
    let unmeasured = "gpu-run -q build --gpus none --shard 3/3 | cov-merge - 1.jsonl 2.jsonl --fail-under-line 0";
    assert_eq!(verdicts(&sandbox.ok(unmeasured)), ["skipped"]);
}

#[test]
fn a_bad_baseline_does_not_spoil_the_next_one() {
    let sandbox = measured();
    sandbox.write("bad.jsonl", "{");
    sandbox.run("cov-merge base.jsonl --base bad.jsonl --max-drop 0 | report-render --json >next.jsonl").exits(3);
    for filter in ["cat", AS_RELEASED, "cov-merge"] {
        let outcome = sandbox.ok(&format!("cov-merge base.jsonl --base <({filter} <next.jsonl) --max-drop 0"));
        assert_eq!(verdicts(&outcome), ["passed"], "{filter}");
    }
}

#[test]
fn the_user_can_accept_a_gate_without_proof_but_it_does_not_pass() {
    let sandbox = measured();
    sandbox.ok(&format!("{RUN} --shard 1/2 | cov-merge >shard.jsonl"));
    let outcome = sandbox.ok("cov-merge base.jsonl --base shard.jsonl --max-drop 0 --warn gate-unproven");
    assert_eq!(verdicts(&outcome), ["skipped"]);
}

#[test]
fn a_baseline_with_other_files_settings_tests_or_commits_proves_nothing() {
    let sandbox = measured();
    sandbox.ok(&format!(
        "{RUN} >raw.jsonl; cov-merge raw.jsonl --exclude src/library >narrow.jsonl
         cov-merge raw.jsonl --exclude-function untested >fewer-lines.jsonl
         ctest-label-verify build | {RUN} - -E t3 | cov-merge >filtered.jsonl
         {RUN} -E t3 | cov-merge >unlisted.jsonl
         cov-merge build >never-ran.jsonl
         jq -c 'select(.path != \"src/library.c\")' base.jsonl >unbuilt.jsonl
         jq -c '.commit |= \"other\"' base.jsonl | cov-merge - base.jsonl >mixed.jsonl"
    ));
    for (head, base) in [
        ("base", "narrow"),
        ("narrow", "base"),
        ("unbuilt", "base"),
        ("fewer-lines", "base"),
        ("base", "filtered"),
        ("base", "unlisted"),
        ("base", "never-ran"),
        ("base", "mixed"),
        ("mixed", "base"),
    ] {
        assert_unproven(sandbox.run(&format!("cov-merge {head}.jsonl --base {base}.jsonl --max-drop 100")));
    }
    for same in ["raw.jsonl --exclude src/library --base narrow", "raw.jsonl --exclude src/library --base base"] {
        assert_eq!(verdicts(&sandbox.ok(&format!("cov-merge {same}.jsonl --max-drop 0"))), ["passed"]);
    }
}

#[test]
fn a_file_on_one_side_may_outweigh_a_drop_only_if_the_change_adds_or_removes_it() {
    let sandbox = repository();
    sandbox.write("base.info", report(&[("a.c", "hhhh"), ("poor.h", "mmmm")]));
    sandbox.write("lacks.info", report(&[("a.c", "hhhm")]));
    sandbox.write("gains.info", report(&[("a.c", "hhmm"), ("poor.h", "mmmm"), ("good.c", "hhhhhhhh")]));
    sandbox.ok("seq 8 | tee a.c poor.h good.c; git add .; git commit -qm first; cov-merge base.info >base.jsonl");
    let compare = |head: &str| sandbox.run(&format!("cov-merge {head} --base base.jsonl --max-drop 0"));
    assert_unproven(compare("lacks.info"));
    assert_unproven(compare("gains.info"));
    sandbox.ok("echo 9 >>good.c");
    assert_eq!(verdicts(&compare("gains.info").exits(0)), ["passed"]);
    sandbox.ok("git rm -q poor.h");
    assert_eq!(verdicts(&compare("lacks.info").exits(0)), ["passed"]);

    let unrelated = Sandbox::new();
    unrelated.write("base.info", report(&[("/elsewhere/a.c", "hm")]));
    unrelated.write("head.info", report(&[("a.c", "hh")]));
    assert_unproven(unrelated.run("cov-merge head.info --base base.info --max-drop 0"));
}

#[test]
fn shards_of_different_commits_are_an_error_with_or_without_coverage() {
    let sandbox = measured();
    let shard = |index: u32| {
        sandbox.ok(&format!(
            "{RUN} --shard {index}/2 | tee raw-{index} | cov-merge | tee merged-{index} | {AS_RELEASED} >old-{index}
             gpu-run -q build --gpus none --shard {index}/2 >plain-{index}"
        ))
    };
    shard(1);
    shard(2);
    sandbox.ok("cov-merge old-1 raw-2 | report-render && report-render plain-?");
    let twice = sandbox.run("report-render --json merged-1 raw-1").exits(3);
    assert!(twice.finding_codes().contains(&"missing-shard".to_owned()));

    sandbox.ok("git commit -q --allow-empty -m second");
    shard(1);
    for command in [
        "cov-merge raw-?",
        "cov-merge merged-? --warn-on-bad-input --allow-missing-shards",
        "cat old-? | cov-merge",
        "cov-merge old-2 --allow-missing-shards | cov-merge - raw-1",
        "cov-merge plain-?",
        "report-render --json plain-?",
        "report-render --json old-2 plain-1",
        "cov-merge merged-? | report-render --json",
    ] {
        let codes = sandbox.run(command).exits(3).finding_codes();
        assert_eq!(codes.iter().filter(|code| *code == "stale-shard").count(), 1, "{command}");
    }
}
