//! How each format explains a failure.

use serde_json::{Value, json};
use test_support::Sandbox;

use crate::sample::{AWKWARD, assert_has, case, failed_gate, project, result, stream, with};

const EVERY_OUTPUT: &str = "report-render run.jsonl --markdown r.md --junit j.xml --cdash cdash";
const ANNOTATE: &str = "report-render run.jsonl --github --no-comment --quiet";

/// The summary, the Markdown, the annotations, JUnit and CDash.
fn reports(sandbox: &Sandbox, status: i32) -> [String; 5] {
    let summary = sandbox.run(EVERY_OUTPUT).exits(status).stdout;
    let annotations = sandbox.run(ANNOTATE).exits(status).stdout;
    [summary, sandbox.read("r.md"), annotations, sandbox.read("j.xml"), sandbox.read("cdash/Test.xml")]
}

fn failed(name: &str, fields: Value) -> Value {
    with(result(name, "failed"), fields)
}

fn errors(annotations: &str) -> Vec<&str> {
    annotations.lines().filter(|line| line.starts_with("::error ")).collect()
}

#[test]
fn every_report_has_the_cause_the_failed_cases_the_processes_and_the_command() {
    let sandbox = project([
        case("math", "Math.Adds", "passed"),
        with(case("math", "Math.Halves", "failed"), json!({"message": "got 3\nwanted 4", "file": "m.cpp", "line": 7})),
        with(case("math", "Math.Sorts", "failed"), json!({"message": "not in order"})),
        failed("math", json!({"cause": "m.cpp:7\n  got 3\n  wanted 4", "log_tail": "noise", "rerun": "again math"})),
        with(
            result("hangs", "timeout"),
            json!({"cause": "the limit is 9 s", "log_tail": "last words", "processes": "41 hangs\n#0 spin_forever"}),
        ),
    ]);
    let reports = reports(&sandbox, 1);
    for text in &reports {
        assert_has(text, &["wanted 4", "Math.Halves", "Math.Sorts", "not in order", "again math"]);
        assert_has(text, &["the limit is 9 s", "last words", "spin_forever"]);
        assert!(!text.contains("Math.Adds"), "{text}");
    }
    for text in &reports[..3] {
        assert!(!text.contains("noise") && text.matches("wanted 4").count() == 1, "{text}");
    }
}

#[test]
fn an_older_stream_shows_the_end_of_the_log_and_gets_a_command() {
    let sandbox =
        project([json!({"type": "run", "build_dir": "/b"}), failed("old", json!({"log_tail": "last words"}))]);
    for text in reports(&sandbox, 1) {
        assert_has(&text, &["last words", "gpu-run /b -R '^old$'"]);
    }
}

#[test]
fn one_cause_is_shown_once_whatever_its_addresses_pids_and_times() {
    let overflow = |number: u32| {
        let cause = format!(
            "2026-01-{:02} 10:00:{number:02}.5 =={}==ERROR: overflow at 0x6020000000{number:02x} thread T{number}\n\
             in /build/t{number}, pid {number} ({number} ms)",
            number % 28 + 1,
            number + 900
        );
        failed(&format!("t{number}"), json!({"cause": cause}))
    };
    let unbuilt =
        |number| with(result(&format!("u{number}"), "not-run"), json!({"attempts": 0, "reason": "no device"}));
    let skipped = |number| with(result(&format!("s{number}"), "skipped"), json!({"reason": "needs two GPUs"}));
    let sandbox = project((0..40).map(overflow).chain((0..95).map(unbuilt)).chain((0..95).map(skipped)));
    let reports = reports(&sandbox, 1);
    for text in &reports[..3] {
        assert_eq!((text.matches("overflow at").count(), text.matches("no device").count()), (1, 1), "{text}");
        assert_has(text, &["40 tests", "95 tests"]);
    }
    assert!(reports[1].len() < 4000 && reports[1].matches("needs two GPUs").count() == 1, "{}", reports[1]);
    assert_eq!(reports[3].matches("<failure ").count(), 40);
}

#[test]
fn different_causes_stay_apart() {
    let crashed = |name, tail| with(result(name, "crashed"), json!({"cause": "SIGSEGV", "log_tail": tail}));
    let sandbox = project([
        failed("a", json!({"cause": "got 3"})),
        failed("b", json!({"cause": "got 4"})),
        failed("c", json!({"cause": "got 0xdeadbeef"})),
        failed("d", json!({"cause": "got 0xdeadbee0"})),
        failed("e", json!({"exit_code": 1})),
        failed("f", json!({"exit_code": 1})),
        crashed("g", "loading"),
        crashed("h", "saving"),
    ]);
    assert_eq!(errors(&sandbox.run(ANNOTATE).exits(1).stdout).len(), 8);
}

#[test]
fn a_test_that_started_and_has_no_result_was_killed() {
    let start = |name, attempt| json!({"type": "start", "name": name, "attempt": attempt, "gpus": [3], "log": "t.log"});
    let records = [
        start("done", 1),
        start("stuck", 1),
        result("done", "passed"),
        start("stuck", 2),
        json!({"type": "run"}),
        result("stuck", "passed"),
    ];
    let sandbox = project(records);
    sandbox.write("t.log", "last words\n");
    let whole = sandbox.read("run.jsonl");
    let cut_off = format!("{}{whole}{{\"type\":\"res", stream([json!({"type": "begin", "tool": "gpu-run"})]));
    for (text, status) in [(whole, 1), (cut_off, 3)] {
        sandbox.write("run.jsonl", text);
        let reports = reports(&sandbox, status);
        for text in &reports {
            assert_has(text, &["stuck", "when the run was killed", "last words"]);
        }
        assert_has(&reports[0], &["stuck (2 attempts, GPU 3", "1 of 4 tests failed"]);
    }
    assert!(!sandbox.run("report-render run.jsonl --untrusted").stdout.contains("last words"));
}

#[test]
fn an_annotation_is_at_the_failing_line_of_the_repository() {
    let sandbox = Sandbox::new();
    sandbox.write("repo/.git/HEAD", "");
    sandbox.write("repo/sub/tests/test_a.py", "");
    let root = sandbox.root().display();
    let at =
        |name, file: &str| failed(name, json!({"cause": name.to_uppercase(), "cause_file": file, "cause_line": 7}));
    let records = [
        json!({"type": "run", "source_dir": format!("{root}/repo/sub"), "build_dir": format!("{root}/repo/build")}),
        at("a", &format!("{root}/repo/sub/x/../a.cpp")),
        at("b", "../common/b.cpp"),
        with(at("c", "test_a.py"), json!({"directory": format!("{root}/repo/sub/tests")})),
        at("d", "/usr/include/vector"),
        json!({"type": "run", "source_dir": "/in/a/container"}),
        at("e", "/in/a/container/src/e.cpp"),
    ];
    sandbox.write("run.jsonl", stream(records));
    let shown = sandbox.run(&format!("GITHUB_WORKSPACE=$PWD {ANNOTATE}")).exits(1).stdout;
    let places: Vec<_> = errors(&shown).iter().map(|line| line[8..].split("title=").next().unwrap()).collect();
    let files = ["sub/a.cpp", "common/b.cpp", "sub/tests/test_a.py", "", "src/e.cpp"];
    assert_eq!(places, files.map(|file| if file.is_empty() { String::new() } else { format!("file={file},line=7,") }));
}

#[test]
fn each_failed_case_is_annotated_but_crowds_out_no_other_test() {
    let at = |line: u32| with(case("many", &format!("c{line}"), "failed"), json!({"file": "m.cpp", "line": line}));
    let tests = [failed("many", json!({"cause": "x".repeat(9000)})), result("other", "failed"), failed_gate()];
    let shown = project((1..=30).map(at).chain(tests)).run(ANNOTATE).exits(1).stdout;
    assert_eq!(errors(&shown).len(), 10);
    assert_has(&shown, &["file=sub/m.cpp,line=1,", "line=7,", "title=other failed", "gate failed", "23 more"]);
    assert!(shown.lines().all(|line| line.len() < 4096));
}

#[test]
fn a_complaint_about_every_test_is_shown_once() {
    let sandbox = Sandbox::new().with_tool("cmake");
    let tests = "foreach(n RANGE 1 116)\nadd_test(t${n} true)\nmath(EXPR kind \"${n} % 7\")\n\
        set_tests_properties(t${n} PROPERTIES TIMEOUT 5 LABELS kind${kind})\nendforeach()";
    sandbox.write(
        "CMakeLists.txt",
        format!("cmake_minimum_required(VERSION 3.16)\nproject(p NONE)\nenable_testing()\n{tests}"),
    );
    sandbox.run("cmake -S . -B build && ctest-label-verify build >run.jsonl").exits(1);
    sandbox.write("run.jsonl", sandbox.read("run.jsonl") + &stream([result("t1", "passed")]));
    for text in reports(&sandbox, 1) {
        assert!(text.matches("is in no suite").count() == 1 && text.contains("116 like this"), "{text}");
    }
}

#[test]
fn a_few_findings_keep_their_own_fixes() {
    let finding = |test: &str, fix: &str| {
        let message = format!("test `{test}` is odd; {fix}");
        json!({"type": "finding", "severity": "warning", "code": "odd", "test": test, "message": message})
    };
    let sandbox = project([finding("a", "rename it"), finding("b", "label it"), finding("c", "label it")]);
    let shown = sandbox.ok("report-render run.jsonl").stdout;
    assert_has(&shown, &["rename it [odd]", "label it (2 like this in all; also `c`)"]);
}

#[test]
fn a_partial_run_shows_no_fall_in_a_gate() {
    let gate = with(failed_gate(), json!({"metric": "drop", "limit": 1.0, "value": 2.49, "verdict": "skipped"}));
    for (is_partial, shows_fall) in [(true, false), (false, true)] {
        let sandbox = project([json!({"type": "run", "partial": is_partial}), gate.clone()]);
        for text in [sandbox.ok("report-render run.jsonl --markdown r.md").stdout, sandbox.read("r.md")] {
            assert!(text.contains("Gate skipped") && text.contains("2.49") == shows_fall, "{text}");
        }
    }
}

#[test]
fn a_cause_and_its_cases_cannot_drive_the_terminal_or_the_runner() {
    let text = format!("::stop-commands::x\n{AWKWARD}");
    let sandbox = project([
        with(case("a", &text, "failed"), json!({"message": format!("{text}!"), "file": text})),
        failed("a", json!({"cause": text, "processes": text, "rerun": text, "cause_file": text})),
        failed(&text, json!({"cause": text})),
    ]);
    let [summary, _, annotations, ..] = reports(&sandbox, 1);
    assert!(annotations.lines().all(|line| line.starts_with("::error ")), "{annotations}");
    assert!(summary.lines().all(|line| !line.trim_start().starts_with("::")), "{summary}");
    let all = summary + &annotations;
    assert!(!all.contains("##[") && !all.contains(|it: char| it.is_control() && it != '\n'), "{all}");
}
