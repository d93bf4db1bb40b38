//! The limits in gcovr's settings.

use serde_json::{Value, json};
use test_support::Sandbox;

use crate::project::assert_unproven;
use crate::report;

fn half_covered() -> Sandbox {
    let sandbox = Sandbox::new();
    let extras = "FN:1,f\nFN:2,g\nFNDA:1,f\nBRDA:1,0,0,1\nBRDA:1,0,1,0\nend_of";
    sandbox.write("a.info", report(&[("a.c", "hm")]).replace("end_of", extras));
    sandbox
}

#[track_caller]
fn gates(sandbox: &Sandbox, flags: &str, status: i32) -> Value {
    let outcome = sandbox.run(&format!("cov-merge a.info {flags}")).exits(status);
    outcome.records("gate").iter().map(|gate| json!([gate["metric"], gate["limit"], gate["verdict"]])).collect()
}

#[test]
fn they_apply_from_each_of_its_files() {
    let limits = "fail-under-line = 90\nfail-under-branch = 50.0\nfail-under-function = ";
    for (file, text) in [
        ("gcovr.cfg", format!("{limits}51%\n")),
        ("gcovr.toml", format!("{limits}51\n")),
        ("pyproject.toml", format!("[tool.gcovr]\n{limits}'51%'\n")),
    ] {
        let sandbox = half_covered();
        sandbox.write(file, text);
        let expected = json!([["line", 90.0, "failed"], ["branch", 50.0, "passed"], ["function", 51.0, "failed"]]);
        assert_eq!(gates(&sandbox, "", 1), expected, "{file}");
    }
}

#[test]
fn flags_and_the_config_beat_them_and_a_lone_shard_skips_them() {
    let sandbox = half_covered();
    sandbox.write("gcovr.cfg", "fail-under-line = 90\nfail-under-branch = 0\n");
    sandbox.write("shard.jsonl", json!({"type": "run", "shard": {"index": 1, "count": 2}}).to_string());
    assert_eq!(gates(&sandbox, "--fail-under-line 10", 0), json!([["line", 10.0, "passed"]]));
    for flags in ["--no-config-gates", "--no-gcovr-config"] {
        assert_eq!(gates(&sandbox, flags, 0), json!([]), "{flags}");
    }
    assert_eq!(gates(&sandbox, "- <shard.jsonl", 0), json!([["line", 90.0, "skipped"]]));
    sandbox.write("rocm-ci.toml", "[coverage.gates.all]\nfail-under-line = 20\n");
    assert_eq!(gates(&sandbox, "", 0), json!([["line", 20.0, "passed"]]));
}

#[test]
fn one_that_cannot_be_judged_or_read_is_an_error() {
    let sandbox = half_covered();
    sandbox.write("gcovr.cfg", "fail-under-decision = 40\n");
    assert_unproven(sandbox.run("cov-merge a.info"));
    sandbox.write("gcovr.cfg", "fail-under-line = most\n");
    assert_eq!(sandbox.run("cov-merge a.info").exits(3).finding_codes(), ["bad-gcovr-config"]);
}
