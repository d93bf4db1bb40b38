//! The demo, from its map to the reports and a pull request.

use std::collections::BTreeMap;

use test_support::{Sandbox, text};

use crate::browser::Browser;
use crate::lines_by_test;

/// With its map in `base.jsonl`.
fn measured_demo() -> Sandbox {
    let sandbox = Sandbox::new().with_tool("cmake").with_env("GIT_CONFIG_GLOBAL", "/dev/null");
    sandbox.demo(".");
    sandbox.ok("git init -q && git add . && git -c user.name=test -c user.email= commit -qm demo &&
         cmake -S . -B build -DTRACESTAT_KERNEL=OFF && cmake --build build -j 2 &&
         gpu-run build --coverage=test | cov-merge --fail-under-line 85 >base.jsonl");
    sandbox
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn a_click_on_a_line_shows_the_tests_that_ran_it() {
    let sandbox = measured_demo();
    sandbox.ok("report-render base.jsonl --html html");
    let (page, by_test) = (sandbox.path("html/index.html"), lines_by_test(&sandbox.read("base.jsonl")));
    let browser = Browser::open(&page);
    let mut lines_by_tests = BTreeMap::new();
    for place in by_test.values().flatten().filter(|(path, _)| path == "src/histogram.cpp") {
        let tests = by_test.iter().filter(|(_, lines)| lines.contains(place)).map(|(test, _)| test.as_str());
        lines_by_tests.entry(Vec::from_iter(tests)).or_insert(place.1);
    }
    assert!(lines_by_tests.len() > 1);
    for (tests, line) in lines_by_tests {
        browser.visit(&page, &format!("view=files&file=src/histogram.cpp&line={line}"));
        browser.click(&format!("[data-line='{line}']"), "");
        browser.expect("all('.line-tests li').map((it) => it.textContent).sort()", tests);
    }
    browser.has_a_clean_console();
}

#[test]
fn a_partial_run_says_so_and_blames_nothing_on_the_tests_that_it_left_out() {
    let sandbox = measured_demo();
    let source = sandbox.read("src/histogram.cpp");
    let (old, new) = ("seen >= share * total", "share * total <= seen");
    let line = source.lines().position(|line| line.contains(old)).unwrap() + 1;
    sandbox.write("src/histogram.cpp", source.replace(old, new));
    let report =
        sandbox.ok("cmake --build build >&2 && gpu-run build --coverage=test --base base.jsonl --affected-by HEAD |
         cov-merge --base base.jsonl --diff HEAD --fail-under-line 85 --max-drop 0 --fail-under-patch 100 |
         tee head.jsonl | report-render --markdown report.md");

    for report in [&report.stdout, &sandbox.read("report.md")] {
        assert!(report.contains("Partial run"), "{report}");
    }
    let chosen = sandbox.ok(&format!("report-render base.jsonl --tests-for src/histogram.cpp:{line}")).stdout;
    let ran = lines_by_test(&sandbox.read("head.jsonl"));
    assert!(!chosen.is_empty() && chosen.lines().all(|test| ran.contains_key(test)), "{chosen}");
    assert!(ran.len() < lines_by_test(&sandbox.read("base.jsonl")).len());

    let merged_again = sandbox.ok("cov-merge head.jsonl --base base.jsonl --diff HEAD \
         --fail-under-line 85 --max-drop 0 --fail-under-patch 100");
    for stream in [sandbox.read("head.jsonl"), merged_again.stdout] {
        let gates = test_support::records(&stream, "gate");
        let verdicts = gates.iter().map(|gate| format!("{} {}", text(&gate["metric"]), text(&gate["verdict"])));
        assert_eq!(Vec::from_iter(verdicts), ["line skipped", "patch passed", "drop skipped"]);
        assert!(test_support::records(&stream, "coverage-change").is_empty());
    }
}
