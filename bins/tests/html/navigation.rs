//! Back, the keyboard, links and clicks.

use serde_json::json;
use test_support::Sandbox;

use crate::browser::{ENTER, TAB};
use crate::{coverage, open, result, sample, with, write_stream};

/// 25 new files of 300 functions each, in which lines 299 and 300 never ran.
fn large_change() -> Sandbox {
    let sandbox = Sandbox::new();
    let records = (0..25).flat_map(|number| {
        let path = format!("f{number:02}.c");
        sandbox.write(&path, "run();\n".repeat(300));
        let functions = (1..=300).map(|line| json!({"name": format!("f{number}_{line}"), "line": line, "count": 1}));
        let hunks = json!([{"old_start": 1, "new_start": 1, "lines": vec!["+run();"; 300]}]);
        [
            with(coverage("all", &path, 298, 300), json!({"functions": Vec::from_iter(functions)})),
            json!({"type": "patch-file", "path": path, "covered": "1-298", "missed": "299-300", "hunks": hunks}),
        ]
    });
    write_stream(&sandbox, records);
    sandbox
}

const FOCUS: &str = "[document.activeElement.hash, Math.round(document.activeElement.getBoundingClientRect().top)]";

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn keys_reach_every_missed_changed_line_and_back_returns_to_it() {
    let sandbox = large_change();
    let browser = open(&sandbox, 0, "view=changes");
    browser.press("n");
    browser.expect("document.activeElement.hash", "#view=files&file=f00.c&line=299");
    browser.press(TAB);
    browser.expect("document.activeElement.hash", "#view=files&file=f00.c&line=300");
    // The last file starts closed.
    browser.press("p");
    browser.expect("document.activeElement.hash", "#view=files&file=f24.c&line=299");
    browser.shows(".loading", &[]);
    let place = browser.evaluate(FOCUS);
    browser.press(ENTER);
    browser.shows(".line:focus .number", &["299"]);
    browser.press("c");
    browser.shows(".line:focus .number", &["300"]);
    browser.back();
    browser.expect(FOCUS, place);
    browser.expect("all('details.panel').at(-1).open", true);
    browser.has_a_clean_console();
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn back_returns_to_a_function_far_down_the_list() {
    let sandbox = large_change();
    let browser = open(&sandbox, 0, "view=functions");
    browser.expect("(scrollTo(0, 1e6), all('#functions a').length > 400)", true);
    browser.evaluate("(all('#functions a')[350].scrollIntoView({block: 'center'}), all('#functions a')[350].focus())");
    let place = browser.evaluate(FOCUS);
    browser.press(ENTER);
    browser.shows(".line:focus .number", &["51"]);
    browser.back();
    browser.expect(FOCUS, place);
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn a_list_keeps_growing_for_a_reader_who_never_leaves_its_end() {
    let sandbox = large_change();
    let browser = open(&sandbox, 0, "view=functions");
    browser.evaluate(
        "(new MutationObserver(() => scrollTo(0, 1e6)).observe(document.body, {childList: true, subtree: true}), \
          scrollTo(0, 1e6))",
    );
    browser.expect("all('#functions a').length > 1000", true);
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn the_last_show_more_passes_the_focus_to_the_first_new_row() {
    let sandbox = Sandbox::new();
    write_stream(&sandbox, (0..52).map(|number| result(&format!("t{number:02}"), "failed")));
    let browser = open(&sandbox, 1, "");
    browser.evaluate("all('button.more')[0].focus()");
    browser.press(ENTER);
    browser.shows(":focus .who", &["t50"]);
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn a_breadcrumb_shows_only_its_directory() {
    let sandbox = Sandbox::new();
    write_stream(&sandbox, [coverage("all", "src/a.c", 1, 2), coverage("all", "external/fmt/src/b.c", 0, 8)]);
    let browser = open(&sandbox, 0, "view=files&file=src/a.c");
    browser.click(".crumbs a", "src/");
    browser.shows("#tree tr:has(.total)", &["Total of those shown 1 50.0%1 / 2"]);
    browser.click(".toolbar button", "Only in src/");
    browser.shows("#tree a.node", &["b.c", "a.c"]);
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn a_line_number_answers_after_a_double_click_in_the_source() {
    let sandbox = sample();
    let browser = open(&sandbox, 1, "view=files&file=src/queue.cpp");
    browser.shows("[data-line='9'] .keyword", &["return"]);
    browser.double_click("[data-line='9'] .keyword");
    browser.expect("String(getSelection()).trim()", "return");
    browser.click("[data-line='19'] .number", "");
    browser.expect("all('.line-detail').map((it) => it.ariaLabel)", ["Line 19"]);
}
