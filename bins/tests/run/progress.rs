//! What a CI log and a terminal show while tests run.

use nix::sys::signal::Signal;
use serde_json::json;
use test_support::{records, text};

use crate::support::{Background, at_terminal, node, project, results, until_holds};

#[test]
fn a_ci_log_names_finished_and_running_tests_and_a_killed_run_names_the_hung_one() {
    let sandbox = node(2);
    project(&sandbox, &[("quick", "true", ""), ("hung", "echo '::error::so far'; sleep 600", "")]);
    let mut run = Background::start(&sandbox, "run", "gpu-run build -V --progress-interval 0.3");
    until_holds(&sandbox, "run.err", " quick [1/2]\n");
    until_holds(&sandbox, "run.err", "gpu-run: hung | ::error::so far\n");
    let log = until_holds(&sandbox, "run.err", "gpu-run: running ");
    assert!(log.lines().any(|line| line.starts_with("gpu-run: passed ") && line.contains(" GPU ")), "{log}");
    until_holds(&sandbox, "run.err", " hung\n");
    run.signal(Signal::SIGKILL);
    run.wait();

    let starts = records(&sandbox.read("run.out"), "start");
    let hung = starts.iter().find(|start| start["name"] == "hung").unwrap();
    assert!(hung["attempt"] == 1 && hung["gpus"].as_array().unwrap().len() == 1 && hung["started"].is_number());
    assert!(sandbox.run("report-render run.out").exits(3).stdout.contains("hung"));
}

#[test]
fn output_on_failure_prints_whole_logs_of_failures_only() {
    let sandbox = node(1);
    project(&sandbox, &[("good", "echo fine", ""), ("bad", "seq 5000; false", "")]);
    for command in ["gpu-run build --output-on-failure", "CTEST_OUTPUT_ON_FAILURE=1 gpu-run build"] {
        let log = sandbox.run(command).exits(1).stderr;
        assert!((1..=5000).all(|number| log.contains(&format!("| {number}\n"))) && !log.contains("fine"), "{log}");
    }
    assert!(!sandbox.run("gpu-run build").exits(1).stderr.contains("| 2500\n"));
    let verbose = sandbox.run("gpu-run build -V --retries 1").exits(1).says("good | fine\n").stderr;
    assert_eq!(verbose.matches("bad | 2500\n").count(), 2);
}

#[test]
fn a_cause_is_shown_once() {
    let sandbox = node(1);
    let script = "echo 'error: no agent'; false";
    project(&sandbox, &[("first", script, ""), ("second", script, ""), ("other", "echo 'error: full'; false", "")]);
    let log = sandbox.run("gpu-run build").exits(1).says("the same cause as first").stderr;
    assert_eq!((log.matches("no agent").count(), log.matches("error: full").count()), (1, 1));
    for command in ["gpu-run build", "gpu-run build >run.jsonl", "gpu-run build | report-render"] {
        let screen = at_terminal(&sandbox, command, &[]).exits(1).stdout;
        assert_eq!((screen.matches("no agent").count(), screen.matches("error: full").count()), (1, 1), "{screen}");
    }
}

#[test]
fn a_flaky_test_keeps_the_cause_and_the_log_of_its_failure() {
    let sandbox = node(1);
    project(&sandbox, &[("flaky", "test -e tried || { touch tried; echo 'error: cold'; false; }", "")]);
    let run = sandbox.ok("gpu-run build --retries 1").says("| error: cold").says("flaky@attempt-1.log");
    let result = &results(&run.stdout)["flaky"];
    assert_eq!(result["cause"], "error: cold");
    assert_eq!(sandbox.read(text(&result["earlier_attempts"][0]["log"])), "error: cold\n");
    assert_eq!(json!(Vec::from_iter(run.records("start").iter().map(|start| &start["attempt"]))), json!([1, 2]));
}
