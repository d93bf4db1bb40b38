//! The card and the badge.

use std::fs;

use serde_json::{Value, json};
use test_support::Sandbox;

use crate::browser::Browser;
use crate::{coverage, result, sample, write_stream};

#[test]
fn the_card_describes_its_suite_and_needs_no_other_program() {
    let sandbox = sample();
    sandbox.run(r#"env -i "$(command -v report-render)" run.jsonl --png card.png --suite samples --dir out"#).exits(1);
    let card = fs::read(sandbox.path("card.png")).unwrap();
    assert!(card.starts_with(b"\x89PNG") && card == fs::read(sandbox.path("out/samples.png")).unwrap());
    for (file, text) in [
        ("card.png", "Failed: 1 of 7 tests failed"),
        ("card.png", "Tests 2 (1 passed); Lines 33.3% (5 of 15)"),
        ("out/all.png", "Tests 7 (1 failed, 5 passed); Lines 63.2% (12 of 19)"),
    ] {
        assert!(sandbox.read(file).contains(text), "{file} lacks {text}");
    }
}

#[test]
fn the_card_has_a_bounded_size_whatever_the_names() {
    let sandbox = Sandbox::new();
    let name = |number: u32| format!("{number}\0\x1b語😀{}", "x".repeat(5000));
    write_stream(&sandbox, (0..40).flat_map(|it| [result(&name(it), "crashed"), coverage("all", &name(it), 0, 1)]));
    sandbox.run("report-render run.jsonl --png card.png").exits(1);
    let card = fs::read(sandbox.path("card.png")).unwrap();
    let size = [16, 20].map(|at| u32::from_be_bytes(card[at..at + 4].try_into().unwrap()));
    assert!(size[0] == 1640 && size[1] < 1500, "{size:?}");
}

#[test]
fn the_badge_is_green_only_for_a_whole_run_that_passed() {
    let [green, amber, red, grey] = ["#1f883d", "#9a6700", "#cf222e", "#6e7781"];
    let lines = |hit, found| coverage("all", "a.c", hit, found);
    let begun = json!({"type": "begin", "tool": "gpu-run", "format": 1});
    let cases: [(Vec<Value>, &str, &str); 9] = [
        (vec![lines(9, 10)], "coverage: 90.0%", green),
        (vec![lines(2999, 3000)], "coverage: 99.9%", green),
        (vec![lines(3, 4)], "coverage: 75.0%", amber),
        (vec![lines(2, 3)], "coverage: 66.7%", red),
        (vec![lines(1, 1), result("a", "failed")], "coverage: 100.0% (failed)", red),
        (vec![begun, lines(1, 1)], "coverage: 100.0% (incomplete)", red),
        (vec![lines(1, 1), json!({"type": "coverage-origin", "partial": true})], "coverage: 100.0% (partial)", grey),
        (vec![result("a", "passed")], "tests: 1 passed", green),
        (vec![result("a", "passed"), result("b", "timeout")], "tests: 1 failed, 1 passed", red),
    ];
    let sandbox = Sandbox::new();
    for (records, title, colour) in cases {
        write_stream(&sandbox, records);
        sandbox.run("report-render run.jsonl --badge badge.svg");
        let badge = sandbox.read("badge.svg");
        assert!(badge.contains(&format!("<title>{title}</title>")) && badge.contains(colour), "{title}: {badge:.400}");
        assert!(!badge.contains("<text"), "text would need a font");
    }
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn a_browser_draws_the_card_and_the_badge_with_their_letters() {
    let sandbox = sample();
    sandbox.run("report-render run.jsonl --png card.png --badge badge.svg").exits(1);
    // A page may not read the pixels of another file, so the images are put in it.
    sandbox.ok(r#"echo "<link rel=icon href=data:,><img src='data:image/png;base64,$(base64 -w0 card.png)'>
        <img src='data:image/svg+xml;base64,$(base64 -w0 badge.svg)'>" > both.html"#);
    let browser = Browser::open(&sandbox.path("both.html"));
    let pixels = |image: usize, area: &str, test: &str| {
        let script = format!(
            "(() => {{ const context = new OffscreenCanvas(2000, 2000).getContext('2d');
             context.drawImage(all('img')[{image}], 0, 0);
             return context.getImageData({area}).data.filter((green, at) => at % 4 === 1 && {test}).length; }})()"
        );
        browser.evaluate(&script).as_u64().unwrap()
    };
    assert!((1000..6000).contains(&pixels(0, "40, 40, 400, 50", "green < 80")), "the card's title");
    assert!((100..600).contains(&pixels(1, "68, 2, 70, 16", "green > 160")), "the badge's figure");
    browser.has_a_clean_console();
}
