//! The output of a test's attempts.

use serde_json::json;
use test_support::Sandbox;

use crate::{open, result, with, write_stream};

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn a_flaky_test_shows_its_whole_failed_attempt_and_says_when_only_the_end_is_left() {
    let sandbox = Sandbox::new();
    let script = "if [ -e tried ]; then echo fine; else touch tried; seq 100; exit 1; fi";
    sandbox.write("build/once.sh", script);
    sandbox.write("build/CTestTestfile.cmake", "add_test(once sh once.sh)\n");
    sandbox.ok("gpu-run build --retries 1 > run.jsonl");
    let lines = "all('.attempt[open] .log').map((it) => it.textContent.split('\\n').length)";
    let browser = open(&sandbox, 0, "view=tests&test=once");
    browser.expect("all('.attempt').map((it) => (it.open = true))", [true, true]);
    browser.expect(lines, [100, 1]);
    browser.shows(".notice", &[]);

    sandbox.ok("find build -name '*.log' -delete && report-render run.jsonl --html site");
    browser.visit(&sandbox.path("site/index.html"), "view=tests&test=once");
    browser.expect("all('.attempt').map((it) => (it.open = true))", [true, true]);
    browser.expect(lines, [30]);
    browser.expect("all('.notice').map((it) => it.textContent.includes('30 lines'))", [true]);
    browser.has_a_clean_console();
}

fn moved_between_gpus() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("first.log", "private words\nmemory fault\n");
    sandbox.write("last.log", "fine\n");
    let earlier = json!([{"status": "crashed", "seconds": 2, "gpus": [7], "log": "first.log"}]);
    let fields = json!({"flaky": true, "attempts": 2, "seconds": 1, "gpus": [6], "log": "last.log",
                        "log_tail": "memory fault", "earlier_attempts": earlier});
    write_stream(&sandbox, [with(result("one", "passed"), fields)]);
    sandbox
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn each_attempt_has_its_own_gpu_and_log() {
    let sandbox = moved_between_gpus();
    let browser = open(&sandbox, 0, "view=tests&test=one");
    assert!(sandbox.read("site/index.html").contains("failed on GPU 7"));
    let titles = ["Attempt 1 ✗ crashed on GPU 7 after 2.00 s", "Attempt 2 ✓ passed on GPU 6 after 1.00 s"];
    browser.shows(".attempt > summary", &titles);
    browser.shows(".log", &["private words memory fault"]);
    browser.shows("#tests tbody tr:first-child", &["↻ flaky one 7 → 6 1.00 s"]);
    browser.shows(".facts dt", &["Attempts"]);
    browser.click(".attempt > summary", "Attempt 2");
    browser.shows(".log", &["private words memory fault", "fine"]);
}

#[test]
fn an_untrusted_stream_cannot_name_an_earlier_attempts_log() {
    let sandbox = moved_between_gpus();
    sandbox.ok("report-render run.jsonl --html trusted && report-render run.jsonl --untrusted --html site");
    sandbox.ok("grep -rq 'private words' trusted && grep -rq 'memory fault' site");
    sandbox.run("grep -r 'private words' site").exits(1);
}
