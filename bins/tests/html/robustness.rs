//! The page in a browser, with awkward text, odd files and a large run.

use serde_json::json;
use test_support::Sandbox;

use crate::browser::Browser;
use crate::{coverage, write_stream};

const MARKUP: &str = "</script><!--<img src=x onerror=\"window.ran=1\">&amp;'\"#%&=";

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn markup_and_control_bytes_stay_text_in_every_view() {
    let sandbox = Sandbox::new().with_env("MARKUP", MARKUP);
    let (text, path) = (MARKUP, format!("__proto__/{MARKUP}.cpp"));
    sandbox.write(&path, format!("int a; // {text}\nint b = '\x07'; /* \u{202e} */\n"));
    let on_family = |family: &str| {
        [
            json!({"type": "node", "hostname": text, "os": text, "rocm_version": text}),
            json!({"type": "gpu", "index": 0, "product": text, "families": [text], "pci": text}),
            json!({"type": "run", "hostname": text, "family": family}),
            json!({"type": "result", "name": text, "suite": text, "status": "failed", "attempts": 1, "started": 1,
                   "seconds": 1, "reason": text, "labels": [text], "log_tail": format!("{text}\0")}),
            json!({"type": "family-coverage", "family": family, "path": path, "hit": "1", "only": "1"}),
        ]
    };
    let others = [
        json!({"type": "coverage-origin", "commit": text}),
        json!({"type": "coverage", "suite": text, "path": path, "lines": [[1, 1], [2, 0]],
               "functions": [{"name": text, "line": 1, "count": 1}]}),
        json!({"type": "test-index", "id": "a", "tests": [text]}),
        json!({"type": "test-map", "index": "a", "path": path, "groups": [{"lines": "1", "tests": "0"}]}),
        json!({"type": "patch-file", "path": path, "old_path": text, "covered": "1",
               "hunks": [{"old_start": 1, "new_start": 1, "lines": [format!("+{text}")]}]}),
        json!({"type": "baseline", "file": text, "found": false}),
        json!({"type": "gate", "suite": text, "metric": text, "limit": 1, "verdict": "skipped", "reason": text}),
        json!({"type": "finding", "severity": "warning", "code": text, "message": text, "file": text}),
    ];
    write_stream(&sandbox, on_family(text).into_iter().chain(on_family("constructor")).chain(others));
    sandbox.run(r#"report-render run.jsonl --html site --title "$MARKUP""#).exits(1);

    let browser = Browser::open(&sandbox.path("site/index.html"));
    let is_only_text = || {
        browser.shows(".loading", &[]);
        browser.expect(&format!("all('main')[0].textContent.includes({})", json!(text)), true);
        browser.expect("[all('img').length, window.ran ?? null]", json!([0, null]));
    };
    browser.click("#suite option", text);
    for view in ["Functions", "Changes", "Tests", "Timeline", "Families", "Nodes", "Overview"] {
        browser.click(".tabs a", view);
        browser.shows(".tabs [aria-current]", &[view]);
        is_only_text();
    }
    browser.shows(".failure[open] .log", &[&format!("{text}␀")]);
    browser.click("td a", ".cpp");
    browser.shows("[data-line='2'] code", &["int b = '␇'; /* [U+202E] */"]);
    browser.click("[data-line='1']", "");
    is_only_text();
    browser.click(".line-tests a", text);
    browser.shows("button.test", &[text, text]);
    browser.has_a_clean_console();

    browser.devtools("Emulation.setScriptExecutionDisabled", json!({"value": true}));
    browser.visit(&sandbox.path("site/index.html"), "");
    is_only_text();
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn sources_read_alike_however_they_were_saved() {
    let sandbox = Sandbox::new();
    let utf16 = Vec::from_iter("\u{feff}// café\r\nrun();\r\n".encode_utf16().flat_map(u16::to_le_bytes));
    let saved: [(&str, &[u8]); 5] = [
        ("latin1.c", b"// caf\xe9\nrun();\n"),
        ("crlf.c", "\u{feff}// café\r\nrun();\r\n".as_bytes()),
        ("cr.c", "// café\rrun();\r".as_bytes()),
        ("unended.c", "// café\nrun();".as_bytes()),
        ("utf16.c", &utf16),
    ];
    for (name, bytes) in saved {
        sandbox.write(name, bytes);
    }
    sandbox.write("shorter.c", "run();\n");
    let files = saved.iter().map(|(name, _)| *name).chain(["shorter.c"]).map(|name| coverage("all", name, 1, 2));
    write_stream(&sandbox, files.chain([json!({"type": "coverage-origin", "partial": true})]));
    sandbox.ok("report-render run.jsonl --html site");

    let page = sandbox.path("site/index.html");
    let browser = Browser::open(&page);
    browser.shows(".banner > b", &["! Note", "✓ Passed"]);
    browser.shows(".card", &["Lines 50.0% at least 6 of 12"]);
    for (name, _) in saved {
        browser.visit(&page, &format!("view=files&file={name}"));
        browser.shows("[data-line]", &["1 ✓ 1 // café", "2 ✗ 0 run();"]);
    }
    browser.visit(&page, "view=files&file=shorter.c");
    browser.shows(".banner > b", &["! Note", "! Changed"]);
    browser.has_a_clean_console();
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn a_large_run_builds_and_loads_only_what_is_looked_at() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(1);
    // Sixteenths round differently in Rust and JavaScript unless care is taken.
    let mut file = |number: u32| {
        let found = if number < 17 { 16 } else { random.u32(1..50) };
        let hit = if number < 17 { number } else { random.u32(..=found) };
        coverage("all", &format!("src/{:02}/{number:04}.c", number / 100), hit, found)
    };
    let files = Vec::from_iter((0..3000).map(&mut file).chain([coverage("all", "tall.c", 29_999, 30_000)]));
    sandbox.write("tall.c", "run();\n".repeat(30_000));
    let tests = (0..10_000).map(|number| {
        json!({"type": "result", "name": format!("case{number}"), "status": "passed", "flaky": number == 5000,
               "started": number, "seconds": 1, "gpus": [0]})
    });
    write_stream(&sandbox, files.into_iter().chain(tests));
    sandbox.ok("report-render run.jsonl --html site");

    let page = sandbox.path("site/index.html");
    let browser = Browser::open(&page);
    browser.visit(&page, "view=files&flat=1");
    browser.expect("[all('#tree tbody tr').length, all('script[src]').length]", json!([200, 0]));
    let shown = browser.evaluate(
        "all('#tree tr:has(.node)').map((row) => [row.cells[0].textContent, row.querySelector('b').textContent])",
    );
    let html = sandbox.read("site/index.html");
    for row in shown.as_array().unwrap() {
        let plain = format!("<td>{}</td><td>{} (", row[0].as_str().unwrap(), row[1].as_str().unwrap());
        assert!(html.contains(&plain), "{plain}");
    }
    browser.expect("(scrollTo(0, 1e6), all('#tree tbody tr').length > 200)", true);

    browser.visit(&page, "view=files&file=tall.c");
    browser.shows(".figures b", &["99.9%"]);
    browser.shows(".loading", &[]);
    browser.press("n");
    browser.shows(".line:focus", &["30000 ✗ 0 run();"]);
    let on_screen =
        "((box) => box.top > 0 && box.bottom <= innerHeight)(document.activeElement.getBoundingClientRect())";
    browser.expect(
        &format!("[{on_screen}, all('.line').length < 11000, all('script[src]').length]"),
        json!([true, true, 1]),
    );

    browser.click(".tabs a", "Tests");
    browser.expect("all('button.test').length", 200);
    browser.press("/case9999");
    browser.shows("button.test", &["case9999"]);

    browser.click(".tabs a", "Timeline");
    browser.expect(
        "all('a.bar').map((bar) => bar.title).filter((title) => title.includes('flaky'))",
        ["case5000: flaky, 1.00 s"],
    );
    browser.expect("all('.bar').length < 300", true);
    browser.expect("all('.bar').reduce((sum, bar) => sum + (parseInt(bar.title) || 1), 0)", 10_000);
    browser.has_a_clean_console();
}
