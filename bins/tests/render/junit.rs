//! JUnit XML, as junitparser reads it.

use serde_json::json;

use crate::sample::{assert_has, awkward_project, case, project, python, result, with};

const READ: &str = r#"
import junitparser
suites = junitparser.JUnitXml.fromfile("j.xml")
stated = (suites.tests, suites.failures, suites.errors, suites.skipped)
suites.update_statistics()
assert stated == (suites.tests, suites.failures, suites.errors, suites.skipped)
for suite in suites:
    for case in suite:
        print(ascii(case.name), *[child.tag for child in case._elem])
"#;

#[test]
fn a_test_that_did_not_run_is_no_pass_and_a_retry_shows() {
    let statuses = ["failed", "crashed", "timeout", "skipped", "disabled", "not-run", "excluded"];
    let retried = [
        with(
            result("shaky", "passed"),
            json!({"flaky": true, "attempts": 2, "earlier_attempts": [{"status": "timeout"}]}),
        ),
        with(result("signs", "failed"), json!({"attempts": 3, "log_tail": "expected 4"})),
    ];
    let sandbox = project(statuses.map(|status| result(status, status)).into_iter().chain(retried));
    sandbox.run("report-render run.jsonl --junit j.xml").exits(1);
    let expected = "'crashed' failure\n'disabled' skipped\n'excluded' skipped\n'failed' failure\n'not-run' error\n\
        'shaky' flakyFailure\n'signs'\n'signs (2)' failure rerunFailure rerunFailure\n'skipped' skipped\n'timeout' failure\n";
    assert_eq!(python(&sandbox, READ), expected);
    assert_has(&sandbox.read("j.xml"), &["attempt 1: timeout", ">expected 4</failure>"]);
}

#[test]
fn users_text_stays_text() {
    let sandbox = awkward_project();
    sandbox.run("report-render run.jsonl --junit j.xml").exits(1);
    let name = r#"'<b>a|b</b> `x` @octocat #1 *c* &amp; ]]> "q" [l](//h) ::error::e ##[error]f \\u{1b}\\u{0}\\u{7}\nz' failure"#;
    assert_has(&python(&sandbox, READ), &[name]);
}

#[test]
fn cases_replace_their_test_unless_they_hide_its_verdict() {
    let sandbox = project([
        case("both", "good", "passed"),
        with(case("both", "bad", "failed"), json!({"message": "got 3"})),
        case("both", "bad", "skipped"),
        with(result("both", "failed"), json!({"cause": "the cause"})),
        case("leaks", "good", "passed"),
        result("leaks", "failed"),
        case("slow", "bad", "failed"),
        result("slow", "timeout"),
        case("will-fail", "bad", "failed"),
        result("will-fail", "passed"),
    ]);
    sandbox.run("report-render run.jsonl --junit j.xml").exits(1);
    assert_eq!(python(&sandbox, READ), "'both' failure\n'leaks' failure\n'signs'\n'slow' failure\n'will-fail'\n");
    sandbox.run("report-render run.jsonl --junit j.xml --junit-cases").exits(1);
    let expected = "'signs'\n'good'\n'bad' failure system-out\n'bad (2)' skipped\n'good'\n'leaks' failure\n\
        'bad' failure\n'slow' failure\n'bad' skipped\n'will-fail'\n";
    assert_eq!(python(&sandbox, READ), expected);
    assert_has(&sandbox.read("j.xml"), &["message=\"got 3\"", "the cause", "classname=\"tests.both\""]);
}
