//! Markdown, as GitHub's own parser reads it.

use serde_json::json;

use crate::sample::{AWKWARD, assert_has, awkward_project, case, coverage, failed_gate, project, python, result, with};

/// Prints each kind of element, and then the text that is outside code.
const RENDER: &str = r#"
import cmarkgfm, html.parser
from cmarkgfm.cmark import Options

class Reader(html.parser.HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.open: list[str] = []
        self.tags: set[str] = set()
        self.prose = ""

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.open.append(tag)
        self.tags.add(tag)

    def handle_endtag(self, tag: str) -> None:
        assert self.open.pop() == tag

    def handle_data(self, data: str) -> None:
        self.prose += "" if "code" in self.open else data

reader = Reader()
reader.feed(cmarkgfm.github_flavored_markdown_to_html(open("r.md").read(), options=Options.CMARK_OPT_UNSAFE))
assert not reader.open
print(*sorted(reader.tags))
print(reader.prose)
"#;

const OUR_ELEMENTS: &str = "code details h2 h3 li p pre strong summary table tbody td th thead tr ul";

#[track_caller]
fn assert_only_ours(rendered: &str) {
    let (elements, prose) = rendered.split_once('\n').unwrap();
    assert!(elements.split(' ').all(|element| OUR_ELEMENTS.split(' ').any(|ours| ours == element)), "{elements}");
    assert!(!prose.contains(['@', '#', '`', '|', '<', '*', '\\', '$']) && !prose.contains("GH-1"), "{prose}");
}

#[test]
fn the_verdict_comes_first_and_the_rest_in_order_of_urgency() {
    let totals = |hit| json!({"lines": {"found": 4, "hit": hit}});
    let change = json!({"type": "coverage-change", "suite": "all", "base": totals(4), "head": totals(3)});
    let sandbox = project([
        with(result("bad", "failed"), json!({"log_tail": "expected 4", "exit_code": 7})),
        with(result("shaky", "passed"), json!({"flaky": true, "attempts": 2, "log_tail": "lost a race"})),
        json!({"type": "finding", "severity": "warning", "code": "slow", "message": "set `TIMEOUT` for it"}),
        json!({"type": "baseline", "file": "base.jsonl", "found": true, "commit": "ba5e"}),
        with(change.clone(), json!({"path": "src/sign.cpp", "lost": "3"})),
        change,
        json!({"type": "coverage-change", "suite": "samples", "base": totals(4)}),
        failed_gate(),
        json!({"type": "patch-coverage", "lines": {"found": 4, "hit": 1}}),
        json!({"type": "patch-file", "path": "src/a b.cpp", "covered": "1", "missed": "3,7-8"}),
    ]);
    let markdown = sandbox.run("GITHUB_REPOSITORY=o/r report-render run.jsonl --markdown -").exits(1).stdout;
    assert!(markdown.starts_with("## ❌ Failed: Tests and coverage\n"), "{markdown}");
    let in_order = [
        "**Gate failed**: line coverage of `all` is 75.0% and must be at least 80%",
        "exit status 7",
        "expected 4",
        "lost a race",
        "`slow`: set `TIMEOUT` for it",
        "| `all` | 75.0% (3/4) | -25.00 |",
        "from commit ba5e to c0ffee",
        "not in this run: `samples`",
        "25.0%, 1 of 4 changed lines covered",
        "[7-8](https://github.com/o/r/blob/c0ffee/sub/src/a%20b.cpp#L7-L8)",
        "lost coverage",
        "<summary>Files in",
        "<!-- code-coverage-comment-identifier -->",
    ];
    assert_has(&markdown, &in_order);
    assert!(in_order.map(|part| markdown.find(part)).is_sorted(), "{markdown}");
}

#[test]
fn the_reasons_for_no_patch_coverage_are_told_apart() {
    for (state, says) in [
        ("empty-diff", "is empty"),
        ("no-executable-lines", "no executable line"),
        ("no-path-matched", "no file in the diff"),
    ] {
        let sandbox = project([json!({"type": "patch-coverage", "lines": {"found": 0, "hit": 0}, "state": state})]);
        assert_has(&sandbox.ok("report-render run.jsonl --markdown -").stdout, &[says]);
    }
}

#[test]
fn a_long_report_drops_whole_rows_says_how_many_and_keeps_the_marker() {
    let files = (0..1500).map(|number| coverage("all", &format!("src/ünïcode/file{number}.cpp")));
    let log = json!({"log_tail": "€".repeat(9000)});
    let failures = (0..3000).map(|number| {
        with(result(&format!("case{number}"), "failed"), if number < 20 { log.clone() } else { json!({}) })
    });
    let sandbox = project(files.chain(failures));
    sandbox.run("report-render run.jsonl --markdown r.md").exits(1);
    let markdown = sandbox.read("r.md");
    assert!((60_000..=65_536).contains(&markdown.len()), "{}", markdown.len());
    assert!(markdown.ends_with("<!-- code-coverage-comment-identifier -->\n"));
    let (tests, files) = (
        markdown.matches(" failed (").count() + markdown.matches(" failed</summary>").count(),
        markdown.matches(".cpp` |").count(),
    );
    assert_has(
        &markdown,
        &[
            &format!("_{} tests left out", 3000 - tests),
            &format!("_{} files left out", 1501 - files),
            "| `all` | 75.0%",
        ],
    );
    assert!(python(&sandbox, RENDER).starts_with("code details em h2"));
}

#[test]
fn one_check_that_fires_for_every_test_does_not_hide_the_others() {
    let warning = |code, number| json!({"type": "finding", "severity": "warning", "code": code, "message": format!("test {number}")});
    let sandbox = project((0..500).map(|number| warning("no-timeout", number)).chain([warning("rare", 0)]));
    let shown = sandbox.ok("report-render run.jsonl --markdown r.md").stdout;
    for text in [&shown, sandbox.read("r.md").split("<details>").next().unwrap()] {
        assert_has(text, &["(and 497 more like it)", "rare"]);
    }
}

#[test]
fn users_text_stays_text() {
    let sandbox = awkward_project();
    sandbox.run("report-render run.jsonl --markdown r.md --title '@all <hr> #2'").exits(1);
    assert_only_ours(&python(&sandbox, RENDER));
    for line in sandbox.read("r.md").lines() {
        assert!(
            !line.trim_start().starts_with("::") && !line.contains("##[") && !line.contains(char::is_control),
            "{line}"
        );
    }
}

#[test]
fn random_punctuation_stays_text() {
    let pieces = [
        "`", "``", "|", "\\", " ", " ", "\n", "*", "_", "<i>", "@a", "#1", "[", "](x)", "!", "a", "www.a.b", "~", "$",
        ":", "-", "&lt;", "GH-1",
    ];
    let mut random = fastrand::Rng::with_seed(3);
    let mut text = || (0..random.usize(0..9)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
    let records = (0..900).map(|number| match number % 3 {
        0 => json!({"type": "finding", "severity": "warning", "code": text(), "message": text()}),
        1 => with(result(&text(), "skipped"), json!({"reason": text()})),
        _ => with(result(&text(), "failed"), json!({"reason": text(), "log_tail": text()})),
    });
    let sandbox = project(records);
    sandbox.run("report-render run.jsonl --markdown r.md").exits(1);
    assert_only_ours(&python(&sandbox, RENDER));
}

#[test]
fn causes_cases_and_commands_stay_text() {
    let text = format!("```\n</details>\n{AWKWARD}");
    let why = json!({"cause": text, "processes": text, "rerun": text});
    let sandbox = project([
        with(case("a", &text, "failed"), json!({"message": format!("{text}!"), "file": text})),
        with(result("a", "failed"), why.clone()),
        with(result(&format!("b{text}"), "failed"), why),
    ]);
    sandbox.run("report-render run.jsonl --markdown r.md").exits(1);
    assert_only_ours(&python(&sandbox, RENDER));
}

#[test]
fn the_folder_has_each_suite_and_no_name_leads_out_of_it() {
    let names = ["../escape", "/abs", "..", "report", "a/b", "a_b", "Tests", "", &"é".repeat(300)];
    let sandbox = project(names.map(|name| coverage(name, "src/sign.cpp")));
    sandbox.ok("mkdir deep && report-render run.jsonl --dir deep/out");
    assert_eq!(sandbox.ok("ls -A deep; ls deep/out/*.xml | wc -l; ls deep/out/*.md | wc -l").stdout, "out\n11\n12\n");
    assert_has(&sandbox.read("deep/out/report.md"), &["Tests and coverage"]);
    assert_has(
        &sandbox.read("deep/out/a_b.md"),
        &["Coverage of `a_b`", "| `src/sign.cpp` | 75.0% (3/4) | 50.0% | 100.0% | 3 |"],
    );
}

#[test]
fn the_config_gives_defaults_that_flags_beat() {
    let sandbox = project([]);
    sandbox.write("rocm-ci.toml", "[report]\ntitle = 'Nightly'\nsource-url = 'https://git.example/p/-/blob/main/'\n");
    let link = "(https://git.example/p/-/blob/main/src/sign.cpp)";
    assert_has(&sandbox.ok("report-render run.jsonl --markdown -").stdout, &["Passed: Nightly", link]);
    assert_has(&sandbox.ok("report-render run.jsonl --markdown - --title Other").stdout, &["Passed: Other"]);
}
