//! What the views show while one suite is chosen.

use crate::browser::{DOWN, ESCAPE};
use crate::{open, sample};

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn figures_of_all_suites_say_so_and_lead_to_the_source_of_all() {
    let sandbox = sample();
    let browser = open(&sandbox, 1, "suite=samples");
    browser.shows(".card:last-child", &["Changed lines in all suites 50.0% 1 of 2"]);
    browser.click(".tabs a", "Changes");
    browser.shows(".banner > b", &["Changed lines in all suites"]);
    browser.click(".diff .line.good a", "7");
    browser.shows(".line:focus .hits", &["7"]);

    browser.visit(&sandbox.path("site/index.html"), "view=families&suite=samples");
    let lines = "1 test; 6 lines hit in all suites, 1 only here";
    browser.shows(".card", &[&format!("Family mi300 {lines}"), &format!("Family navi3 {lines}")]);
    browser.click("#family-lines li a", "19");
    browser.shows(".line:focus :is(.hits, .tag)", &["1", "only mi300"]);
    browser.click("#suite option", "samples");
    browser.shows(".line.current :is(.hits, .tag)", &["0"]);
    browser.has_a_clean_console();
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn a_suite_without_coverage_lists_no_function() {
    let sandbox = sample();
    sandbox.ok(r#"echo '{"type":"result","name":"lint","suite":"style","status":"passed"}' >> run.jsonl"#);
    let browser = open(&sandbox, 1, "view=functions&suite=style");
    browser.shows("main", &["The suite style has no coverage."]);
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn a_status_filter_ends_in_a_suite_without_that_status() {
    let sandbox = sample();
    let browser = open(&sandbox, 1, "view=tests");
    browser.click(".toolbar button", "failed");
    browser.click("#suite option", "tests");
    browser.shows("button.test", &["queue.wave"]);
    browser.click("#suite option", "samples");
    browser.shows("button.test", &["hello", "hello"]);
    browser.expect("location.hash.includes('status')", false);
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn the_suite_box_keeps_the_focus_until_a_key_leads_out() {
    let sandbox = sample();
    let browser = open(&sandbox, 1, "view=files&file=src/queue.cpp&line=6");
    browser.shows(".line:focus .hits", &["7"]);
    browser.evaluate("all('#suite')[0].focus()");
    for count in ["2", "5"] {
        browser.press(DOWN);
        browser.shows(".line.current .hits", &[count]);
        browser.expect("document.activeElement.id", "suite");
    }
    browser.press("n");
    browser.shows(".line:focus .number", &["8"]);
    for key in [ESCAPE, "1"] {
        browser.evaluate("all('#suite')[0].focus()");
        browser.press(key);
        browser.expect("all('main:focus-within').length", 1);
    }
    browser.shows(".tabs [aria-current]", &["Overview"]);
}
