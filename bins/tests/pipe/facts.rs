//! Later stages decide by typed fields, and make the same decisions on a stream of the first release.

use test_support::Sandbox;

/// Each filter leaves a stream that must lead to the same decisions.
const FILTERS: [&str; 3] = [
    ".",
    r#"select(.type != "finding" or .severity == "error") | if .tool then .tool += "-wrapper" else . end"#,
    // As the first release wrote it.
    r#"del(.role, .has_unlisted_gpus, .masks_cancel, .has_negative_counts, .gate, .annotated)
       | if .type == "finding" then del(.status) else . end"#,
];

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("build/CTestTestfile.cmake", "add_test(t true)\n");
    sandbox.write("a.info", "SF:a.c\nDA:1,1\nDA:2,0\nend_of_record\n");
    sandbox.gpu_node("node", 2);
    sandbox.ok("mkdir cpu");
    sandbox
}

fn each_filter(check: impl Fn(Sandbox)) {
    for filter in FILTERS {
        check(project().with_env("FILTER", filter));
    }
}

#[test]
fn an_unfit_node_starts_no_test() {
    each_filter(|sandbox| {
        let pipe = r#"rocm-detect --sysroot node --require 'gpus>=3' | jq -c "$FILTER" | gpu-run - build"#;
        assert!(sandbox.run(pipe).exits(1).records("result").is_empty());
    });
}

#[test]
fn a_listing_with_no_test_left_selects_none() {
    each_filter(|sandbox| {
        let pipe =
            r#"ctest-label-verify build --no-suites | jq -c "select(.type != \"test\") | $FILTER" | gpu-run - build"#;
        assert!(sandbox.run(pipe).exits(3).records("result").is_empty());
    });
}

#[test]
fn a_node_whose_gpus_cannot_be_listed_is_no_cpu_node() {
    each_filter(|sandbox| {
        sandbox.ok("for file in node/sys/class/kfd/kfd/topology/nodes/*/properties; do echo '?' >$file; done");
        let pipe = r#"rocm-detect --sysroot node | jq -c "$FILTER" | gpu-run - build --sysroot cpu"#;
        assert!(sandbox.run(pipe).exits(3).records("result").is_empty());
    });
}

#[test]
fn slurms_double_mask_is_repaired() {
    each_filter(|sandbox| {
        let pipe = r#"export SLURM_JOB_ID=1 ROCR_VISIBLE_DEVICES=1 CUDA_VISIBLE_DEVICES=1 ROCM_CI_SYSROOT=node
                      rocm-detect | jq -c "$FILTER" | gpu-run - build"#;
        assert_eq!(sandbox.ok(pipe).records("result")[0]["gpus"][0], 1);
    });
}

#[test]
fn a_failed_gate_is_shown_once() {
    each_filter(|sandbox| {
        let report = sandbox.run(r#"cov-merge a.info --fail-under-line 90 | jq -c "$FILTER" | report-render"#).exits(1);
        assert!(
            report.stdout.contains("1 coverage gate failed") && !report.stdout.contains("error"),
            "{}",
            report.stdout
        );
    });
}

#[test]
fn a_tool_that_broke_down_makes_the_run_incomplete_without_its_end_record() {
    each_filter(|sandbox| {
        let pipe =
            r#"cov-merge a.info - </dev/null | jq -c "select(.type != \"begin\" and .type != \"end\") | $FILTER""#;
        sandbox.ok(&format!("{pipe} >run.jsonl"));
        sandbox.run("report-render run.jsonl").exits(3);
    });
}

#[test]
fn label_errors_are_annotated_once() {
    each_filter(|sandbox| {
        let pipe = r#"export GITHUB_ACTIONS=true; ctest-label-verify build | jq -c "$FILTER" | report-render --github"#;
        let outcome = sandbox.run(pipe).exits(1);
        assert_eq!((outcome.stdout + &outcome.stderr).matches("title=unlabelled").count(), 1);
    });
}

#[test]
fn negative_counts_stay_known_through_later_merges() {
    each_filter(|sandbox| {
        sandbox.write("negative.info", "SF:a.c\nDA:1,1\nDA:2,-4\nend_of_record\n");
        let merged = sandbox.ok(r#"cov-merge negative.info | jq -c "$FILTER" | cov-merge"#);
        assert_eq!(merged.records("coverage-origin")[0]["has_negative_counts"], true);
    });
}
