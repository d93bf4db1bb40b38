//! What users saved with the first release still opens. The files in `format-1` are never rewritten.
//!
//! The stream is the demo's: two shards on each of two made-up nodes, merged with a diff, a baseline and gates.

use serde_json::{Value, json};
use test_support::{Sandbox, records, repository};

fn saved() -> Sandbox {
    let sandbox = Sandbox::new().with_env("SAVED", repository().join("bins/tests/pipe/format-1"));
    sandbox.demo(".");
    sandbox.ok(r#"rm rocm-ci.toml; cp "$SAVED/run.jsonl.gz" .; gzip -dk run.jsonl.gz"#);
    sandbox
}

/// Later releases may add fields, but not drop or change one.
fn holds(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| holds(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn the_stream_is_reported_whole() {
    let sandbox = saved();
    let outcome = sandbox.ok("report-render run.jsonl.gz --dir out --junit junit.xml");
    assert_eq!(outcome.stderr, "");
    for text in ["26 passed, 2 skipped", "(136/145)", "(134/230)", "(21/22)", "Patch coverage: 100.0%", "MI210"] {
        assert!(outcome.stdout.contains(text), "{text} in {}", outcome.stdout);
    }
    assert_eq!(outcome.stdout.matches("Gate passed").count(), 2);
    assert!(sandbox.ok("report-render run.jsonl.gz --tests-for src/summary.cpp").stdout.contains("sample-summary"));
}

#[test]
fn the_stream_merges_to_itself_and_serves_as_a_baseline() {
    let sandbox = saved();
    let merged = sandbox.ok("cov-merge run.jsonl.gz --base run.jsonl.gz --max-drop 0");
    let old = sandbox.read("run.jsonl");
    for kind in "node gpu test run result coverage coverage-total test-index test-map family-coverage".split(' ') {
        let old = records(&old, kind);
        assert!(!old.is_empty() && holds(&json!(merged.records(kind)), &json!(old)), "{kind}");
    }
    assert_eq!(merged.records("gate")[0]["verdict"], "passed");
}

#[test]
fn the_stream_fits_the_schema() {
    let check = "import json, jsonschema, sys
validator = jsonschema.Draft202012Validator(json.load(sys.stdin))
print(sum(not validator.is_valid(json.loads(line)) for line in open(sys.argv[1])))";
    let sandbox = saved().with_tool("python-adopt").with_env("CHECK", check);
    let misfits = |file| sandbox.ok(&format!(r#"cov-merge --generate schema | python -c "$CHECK" {file}"#)).stdout;
    assert_eq!(misfits("run.jsonl"), "0\n");
    sandbox.write("wrong.jsonl", r#"{"type":"result","name":7,"status":"passed"}"#);
    assert_eq!(misfits("wrong.jsonl"), "1\n");
}

#[test]
fn the_config_is_read() {
    let sandbox = saved();
    sandbox.ok(r#"cp "$SAVED/rocm-ci.toml" .; touch gcovr.cfg"#);
    let gates = sandbox.ok("cov-merge run.jsonl.gz | tee again.jsonl").records("gate");
    assert_eq!(gates.len(), 5);
    assert!(sandbox.ok("report-render again.jsonl --markdown -").stdout.contains("Profiler CI"));
}
