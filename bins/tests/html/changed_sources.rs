//! Sources that changed after the run.

use serde_json::json;
use test_support::Sandbox;

use crate::browser::Browser;
use crate::{coverage, open, with, write_stream};

const COMMIT: &str = "git -c user.name=a -c user.email=a@example.com commit -qm change";

/// Renders the stream from `root`, and waits for the banners above the source of a.c.
#[track_caller]
fn banners(browser: &Browser, sandbox: &Sandbox, root: &str, labels: &[&str]) {
    sandbox.ok(&format!("report-render run.jsonl --root {root} --html site"));
    browser.visit(&sandbox.path("site/index.html"), "view=files&file=a.c");
    browser.shows("[data-line='1'] .number", &["1"]);
    browser.shows(".banner > b", labels);
}

/// A run of 2020, on sources that were saved before it.
fn measure(sandbox: &Sandbox) {
    let commit = sandbox.run("cd project && git rev-parse HEAD").stdout;
    sandbox.ok("touch -d 2019-01-01 project/*");
    let records = [
        json!({"type": "run", "started": 1_600_000_000}),
        json!({"type": "coverage-origin", "root": sandbox.path("project"), "commit": commit.lines().next()}),
        coverage("all", "a.c", 1, 2),
    ];
    write_stream(sandbox, records);
}

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("project/a.c", "one();\ntwo();\n");
    sandbox.write("project/CMakeLists.txt", "");
    sandbox
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn git_tells_a_source_that_grew_from_a_fresh_checkout() {
    let sandbox = project();
    sandbox.ok(&format!("cd project && git init -q && git add . && {COMMIT}"));
    measure(&sandbox);
    let browser = open(&sandbox, 0, "");
    banners(&browser, &sandbox, "project", &[]);
    sandbox.ok("git clone -q project fresh && sed -i '1i zero();' project/a.c");
    banners(&browser, &sandbox, "fresh", &[]);
    banners(&browser, &sandbox, "project", &["! Changed"]);
    sandbox.ok(&format!("cd project && {COMMIT} -a && git clone -q --depth 1 file://$PWD ../shallow"));
    banners(&browser, &sandbox, "project", &["! Changed"]);
    banners(&browser, &sandbox, "shallow", &["! May have changed"]);

    // An edit from before the run was measured, committed or not.
    sandbox.ok("sed -i '1i first();' project/a.c");
    measure(&sandbox);
    banners(&browser, &sandbox, "project", &[]);
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn without_git_the_time_or_the_functions_tell() {
    let sandbox = project();
    measure(&sandbox);
    let browser = open(&sandbox, 0, "");
    sandbox.ok("cp -r project copy && sed -i '1i zero();' project/a.c");
    banners(&browser, &sandbox, "copy", &[]);
    banners(&browser, &sandbox, "project", &["! May have changed"]);

    let function = json!({"functions": [{"name": "one", "line": 1, "count": 1}]});
    write_stream(&sandbox, [with(coverage("all", "a.c", 1, 2), function)]);
    banners(&browser, &sandbox, "copy", &[]);
    sandbox.ok("sed -i '1i // A licence' copy/a.c");
    banners(&browser, &sandbox, "copy", &["! Changed"]);
}
