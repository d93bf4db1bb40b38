//! Values that a later release adds to an enumeration.

use serde_json::{Value, json};
use test_support::Sandbox;

fn with_records(records: &[Value]) -> Sandbox {
    let sandbox = Sandbox::new();
    let passed = json!({"type": "result", "name": "fine", "status": "passed"});
    sandbox.write("run.jsonl", String::from_iter([passed].iter().chain(records).map(|record| format!("{record}\n"))));
    sandbox
}

#[test]
fn an_unknown_status_is_a_failure_that_names_itself() {
    let sandbox = with_records(&[json!({"type": "result", "name": "odd", "status": "melted", "reason": "too hot"})]);
    let report = sandbox.run("report-render run.jsonl --junit junit.xml").exits(1).stdout;
    assert!(["1 of 2 tests failed", "odd", "melted", "too hot"].iter().all(|text| report.contains(text)), "{report}");
    assert!(sandbox.read("junit.xml").contains("<failure"));
    assert_eq!(sandbox.run("report-render run.jsonl --json").exits(1).records("result")[1]["status"], "melted");
}

#[test]
fn no_record_is_lost_and_none_passes_by_it() {
    for (record, status, shown) in [
        (json!({"type": "result", "name": "odd", "status": "failed", "gpu_fault": "new"}), 1, "odd"),
        (
            json!({"type": "result", "name": "b", "status": "passed", "earlier_attempts": [{"status": "new"}]}),
            0,
            "2 tests",
        ),
        (json!({"type": "gate", "suite": "odd", "metric": "new", "limit": 1, "verdict": "new"}), 1, "odd"),
        (json!({"type": "finding", "severity": "new", "code": "new", "message": "odd"}), 0, "odd"),
        (json!({"type": "finding", "severity": "new", "code": "new", "message": "odd", "status": 3}), 3, "odd"),
        (json!({"type": "patch-coverage", "lines": {"found": 4, "hit": 1}, "state": "new"}), 0, "25.0%"),
        (json!({"type": "end", "tool": "odd", "role": "new", "status": 1}), 1, "odd"),
    ] {
        let outcome = with_records(std::slice::from_ref(&record)).run("report-render run.jsonl").exits(status);
        assert!(outcome.stdout.contains(shown) && outcome.stderr.is_empty(), "{record}: {}", outcome.stdout);
    }
}

#[test]
fn a_value_of_the_wrong_type_is_still_a_bad_record() {
    let sandbox = with_records(&[json!({"type": "result", "name": "odd", "status": 7})]);
    assert_eq!(sandbox.run("report-render run.jsonl --json").exits(3).finding_codes(), ["bad-record"]);
}
