//! No output file outlives the run that wrote it.

use test_support::Sandbox;

const OUTPUTS: &str = "--dir out/dir --html out/html --markdown out/r.md --junit out/j.xml --lcov out/c.info \
                       --cobertura out/c.xml --badge out/b.svg --png out/p.png --cdash out/cdash";

/// After a green run, whose files are copied to `green`.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new().with_tool("cmake");
    sandbox.write("in.info", "SF:a.c\nDA:1,1\nend_of_record\n");
    sandbox.write("a.c", "int a;\n");
    sandbox.write("build/CTestTestfile.cmake", "add_test(fine true)\n");
    sandbox.ok("gpu-run build --gpus none | tee tests.jsonl | cov-merge - unit=in.info >run.jsonl");
    sandbox.ok(&format!("report-render run.jsonl {OUTPUTS} && cp -r out green"));
    sandbox
}

/// The files that are still as the green run left them.
fn unchanged(sandbox: &Sandbox) -> Vec<String> {
    let listing = sandbox.ok("cd out; find . -type f -exec cmp -s {} ../green/{} ';' -print | sort").stdout;
    listing.lines().map(str::to_owned).collect()
}

fn assert_says_incomplete(sandbox: &Sandbox) {
    for file in ["out/r.md", "out/dir/report.md", "out/j.xml", "out/html/index.html", "out/dir/all.html"] {
        assert!(sandbox.read(file).contains("Incomplete"), "{file}");
    }
}

/// Sends the signal once the reports have been replaced, while stdin is still open.
fn stop_with(sandbox: &Sandbox, signal: &str, status: i32) {
    let script = format!(
        "mkfifo pipe; set -m; env --default-signal report-render {OUTPUTS} <>pipe & \
         while [ -e out/cdash/Test.xml ]; do sleep 0.02; done; kill -{signal} $!; wait $!"
    );
    sandbox.run(&script).exits(status);
}

#[test]
fn a_failure_before_any_test_replaces_every_file() {
    for (setup, flags, status) in [
        ("echo '[run]\nretrys = 1' >rocm-ci.toml", "", 3),
        ("true", "--root gone", 3),
        ("true", "--deny no-such-code", 3),
        ("export SOURCE_DATE_EPOCH=soon", "", 3),
    ] {
        let sandbox = sandbox();
        sandbox.run(&format!("{setup}; gpu-run nowhere | report-render {OUTPUTS} {flags}")).exits(status);
        assert_eq!(unchanged(&sandbox), [""; 0], "{setup} {flags}");
        assert_says_incomplete(&sandbox);
    }
}

#[test]
fn a_bad_config_is_named_in_the_report() {
    let sandbox = sandbox();
    sandbox.write("rocm-ci.toml", "[run]\nretrys = 1\n");
    sandbox.run(&format!("report-render run.jsonl {OUTPUTS}")).exits(3);
    assert!(sandbox.read("out/r.md").contains("retrys") && sandbox.read("out/j.xml").contains("retrys"));
}

#[test]
fn a_run_without_coverage_leaves_none() {
    let sandbox = sandbox();
    sandbox.run(&format!("report-render tests.jsonl {OUTPUTS}")).exits(3);
    assert_eq!([sandbox.read("out/c.info"), sandbox.read("out/c.xml")], ["", ""]);
    assert!(!sandbox.path("out/dir/all.xml").exists() && !sandbox.path("out/dir/unit.md").exists());
}

#[test]
fn a_signal_leaves_nothing_of_the_last_run() {
    for (signal, status) in [("INT", 130), ("TERM", 143), ("HUP", 129)] {
        let sandbox = sandbox();
        stop_with(&sandbox, signal, status);
        assert_eq!(unchanged(&sandbox), [""; 0], "{signal}");
        assert_says_incomplete(&sandbox);
    }
}

#[test]
fn even_sigkill_leaves_no_verdict() {
    let sandbox = sandbox();
    stop_with(&sandbox, "KILL", 137);
    assert_eq!(unchanged(&sandbox), ["./c.info", "./c.xml", "./dir/all.xml", "./dir/unit.xml"]);
    assert_says_incomplete(&sandbox);
}

#[test]
fn the_last_coverage_file_can_be_the_baseline_of_the_pipe_that_replaces_it() {
    let sandbox = sandbox();
    let late =
        "while [ -e out/cdash/Test.xml ]; do sleep 0.02; done; cov-merge run.jsonl --base out/dir/all.xml --max-drop 0";
    let outcome = sandbox.ok(&format!("{{ {late}; }} | report-render --json {OUTPUTS}"));
    assert_eq!(outcome.records("gate")[0]["verdict"], "passed");
}

#[test]
fn a_killed_writers_temporary_file_goes_but_a_live_ones_stays() {
    let sandbox = sandbox();
    for name in [".rocm-ci-Dead00", ".rocm-ci-Live00", ".rocm-ci-notes.txt"] {
        sandbox.write(format!("out/{name}"), "text");
    }
    sandbox.ok("flock out/.rocm-ci-Live00 report-render run.jsonl --lcov out/c.info");
    assert_eq!(sandbox.ok("cd out; echo .rocm-ci-*").stdout, ".rocm-ci-Live00 .rocm-ci-notes.txt\n");
}
