//! The cases of a test.

use serde_json::{Value, json};
use test_support::Sandbox;

use crate::{open, result, with, write_stream};

fn case(name: &str, status: &str) -> Value {
    json!({"type": "case", "test": "unit", "name": name, "status": status, "seconds": 0.001})
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn failed_cases_are_shown_and_the_others_are_loaded_only_to_be_listed_and_searched() {
    let sandbox = Sandbox::new();
    sandbox.write("sum_test.cpp", "EXPECT_EQ(1, 2);\n");
    let last = [
        with(case("Sum.Wrong", "failed"), json!({"message": "1 is not 2", "file": "sum_test.cpp", "line": 1})),
        case("Sum.Crash", "crashed"),
        with(case("Sum.Later", "skipped"), json!({"message": "needs two GPUs"})),
        result("unit", "crashed"),
    ];
    write_stream(&sandbox, (0..45_000).map(|number| case(&format!("Many.N{number}"), "passed")).chain(last));
    let browser = open(&sandbox, 1, "");
    assert!(!sandbox.read("site/index.html").contains("Many.N"));
    browser.shows(".why", &["Sum.Wrong and 1 more: 1 is not 2"]);
    browser.shows(".failed-cases :is(b, a, pre)", &["Sum.Wrong", "sum_test.cpp:1", "1 is not 2", "Sum.Crash"]);
    browser.expect("all('script[src]').length", 1);

    browser.click(".cases summary", "2 of 45,003 failed, 1 skipped");
    browser.shows(".cases [role=status]", &["45,003 cases"]);
    browser.expect("all('.cases tbody tr').length", 25);
    browser.click(".cases .toolbar button", "skipped");
    browser.shows(".cases tbody tr", &["– skipped Sum.Laterneeds two GPUs 1 ms"]);
    browser.click(".cases .toolbar button", "skipped");
    browser.click(".cases input", "");
    browser.press("n44999");
    browser.shows(".cases .case", &["Many.N44999"]);
    // There is no coverage, and so no Files view.
    browser.click(".failed-cases a", "sum_test.cpp:1");
    browser.shows(".line:focus", &["1 EXPECT_EQ(1, 2);"]);
    browser.has_a_clean_console();
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn a_passed_test_lists_its_cases_and_counts_need_no_case_records() {
    let sandbox = Sandbox::new();
    let counted = with(result("counted", "passed"), json!({"cases": {"passed": 7}}));
    write_stream(&sandbox, [case("<b>One</b>", "passed"), result("unit", "passed"), counted]);
    let browser = open(&sandbox, 0, "view=tests");
    browser.shows("#tests tbody tr", &["✓ passed counted 7 passed 0 ms", "✓ passed unit 1 passed 0 ms"]);
    browser.click("button.test", "unit");
    browser.click(".cases summary", "");
    browser.shows(".cases .case", &["<b>One</b>"]);
    browser.has_a_clean_console();
}
