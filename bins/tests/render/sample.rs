//! Streams for the tests to render.

use serde_json::{Value, json};
use test_support::Sandbox;

/// Text that each format has to keep as text.
pub const AWKWARD: &str =
    "<b>a|b</b> `x` @octocat #1 *c* &amp; ]]> \"q\" [l](//h) ::error::e ##[error]f \u{1b}\u{0}\u{7}\nz";

pub const SOURCE: &str = "int sign(int x) {\n  if (x < 0)\n    return -1;\n  // done\n  return 1;\n}\n";

pub fn stream(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

pub fn result(name: &str, status: &str) -> Value {
    json!({"type": "result", "name": name, "suite": "tests", "status": status, "attempts": 1, "seconds": 1.5})
}

pub fn case(test: &str, name: &str, status: &str) -> Value {
    json!({"type": "case", "test": test, "name": name, "status": status, "seconds": 0.25})
}

pub fn with(mut record: Value, fields: Value) -> Value {
    record.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    record
}

/// [`SOURCE`] after two calls with a positive number: 3 of 4 lines and 1 of 2 branches.
pub fn coverage(suite: &str, path: &str) -> Value {
    json!({
        "type": "coverage", "suite": suite, "path": path,
        "lines": [[1, 2], [2, 2], [3, 0], [5, 2]],
        "branches": [[2, [0, 2]]],
        "functions": [{"name": "_Z4signi", "line": 1, "count": 2}],
    })
}

pub fn failed_gate() -> Value {
    json!({"type": "gate", "suite": "all", "metric": "line", "limit": 80.0, "value": 75.0, "verdict": "failed"})
}

/// A sandbox with src/sign.cpp, and a run.jsonl of one passed test, that file's coverage and `more`.
pub fn project(more: impl IntoIterator<Item = Value>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("src/sign.cpp", SOURCE);
    let start = [
        json!({"type": "run", "hostname": "node1", "started": 1_700_000_000.0, "family": "mi300"}),
        result("signs", "passed"),
        json!({"type": "coverage-origin", "root": sandbox.root(), "commit": "c0ffee", "repository_prefix": "sub/"}),
        coverage("all", "src/sign.cpp"),
        coverage("tests", "src/sign.cpp"),
    ];
    sandbox.write("run.jsonl", stream(start.into_iter().chain(more)));
    sandbox
}

/// A [`project`] with [`AWKWARD`] wherever users' text can be.
pub fn awkward_project() -> Sandbox {
    let log = format!("```\n</details>\n::stop-commands::x\n{AWKWARD}");
    let failed =
        json!({"suite": AWKWARD, "reason": AWKWARD, "log_tail": log, "labels": [AWKWARD], "command": [AWKWARD]});
    let functions = json!({"functions": [{"name": AWKWARD, "line": 1, "count": 2}], "unmeasured": "4"});
    project([
        json!({"type": "node", "hostname": AWKWARD, "os": AWKWARD, "rocm_version": AWKWARD}),
        json!({"type": "gpu", "product": AWKWARD}),
        json!({"type": "run", "hostname": AWKWARD, "family": AWKWARD}),
        with(result(AWKWARD, "failed"), failed),
        with(result(&format!("::{AWKWARD}"), "skipped"), json!({"reason": AWKWARD})),
        json!({"type": "finding", "severity": "warning", "code": AWKWARD, "message": AWKWARD, "file": AWKWARD}),
        with(coverage("all", AWKWARD), functions),
        coverage(AWKWARD, AWKWARD),
        with(failed_gate(), json!({"suite": AWKWARD, "metric": AWKWARD})),
        json!({"type": "baseline", "file": AWKWARD, "found": false}),
        json!({"type": "patch-file", "path": AWKWARD, "missed": "3"}),
        json!({"type": "family-coverage", "family": AWKWARD, "path": AWKWARD, "hit": "1", "only": "1"}),
    ])
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// Runs Python with the packages of `report-readers`, and returns what it prints.
#[track_caller]
pub fn python(sandbox: &Sandbox, program: &str) -> String {
    sandbox.write("check.py", program);
    sandbox.ok(&format!("'{}/python' check.py", test_support::tool("report-readers").display())).stdout
}
