//! No stream or report holds the value of a secret variable.

use serde_json::json;
use test_support::Sandbox;

fn failed(name: &str, output: &str) -> String {
    format!("{}\n", json!({"type": "result", "name": name, "status": "failed", "log_tail": output}))
}

#[test]
fn any_secret_is_masked_in_any_field_of_any_record() {
    let mut random = fastrand::Rng::with_seed(13);
    let names = ["GITHUB_TOKEN", "db_password", "PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "MY_API_KEY", "ClientSecret"];
    let pieces = ["\"", "\\", "/", "é", "<", "&", "'", "$", " ", "x", "(", "*", "\t"];
    for name in names {
        let middle: String = (0..6).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let secret = format!("Qz7{middle}Jx9");
        let sandbox = Sandbox::new().with_env(name, &secret);
        let unknown = json!({"type": "later", "deep": [{&secret: format!("a{secret}b")}], "number": 1.5});
        let escaped = unknown.to_string().replace('Q', "\\u0051");
        sandbox.write("in.jsonl", format!("{}{escaped}\n", failed(&format!("t/{secret}"), &secret)));
        let outcome = sandbox.run("report-render in.jsonl --json --dir out --junit out/j.xml --cdash out").exits(1);
        assert_eq!(outcome.records("later"), [json!({"type": "later", "deep": [{"***": "a***b"}], "number": 1.5})]);
        assert_eq!(outcome.records("result")[0]["name"], "t/***");
        sandbox.run("grep -r Jx9 out").exits(1);
    }
}

#[test]
fn a_secret_that_pytest_has_shortened_is_masked() {
    let sandbox = Sandbox::new().with_env("A_TOKEN", "ghp_Abcdefghijklmnopqrstuvwxyz0123456789");
    sandbox.write("in.jsonl", failed("a", "assert 'ghp_Abcdefgh...xyz0123456789' == 'x...y'"));
    let result = &sandbox.run("report-render in.jsonl --json").exits(1).records("result")[0];
    assert_eq!(result["log_tail"], "assert '***' == 'x...y'");
}

#[test]
fn switches_limits_and_paths_are_no_secrets() {
    let output = "1 false 100000 Enabled /usr/bin";
    let mut sandbox = Sandbox::new();
    for (number, value) in output.split(' ').enumerate() {
        sandbox = sandbox.with_env(&format!("TOKEN_{number}"), value);
    }
    sandbox.write("in.jsonl", failed("a", output));
    assert_eq!(sandbox.run("report-render in.jsonl --json").exits(1).records("result")[0]["log_tail"], output);
}

#[test]
fn a_password_that_is_a_plain_word_breaks_no_name_and_no_status() {
    let sandbox = Sandbox::new().with_env("DB_PASSWORD", "postgres").with_env("OTHER_PASSWORD", "failed");
    sandbox.write("in.jsonl", failed("postgres.connect", "login with postgres failed"));
    let result = &sandbox.run("report-render in.jsonl --json").exits(1).records("result")[0];
    assert_eq!(
        [&result["name"], &result["status"], &result["log_tail"]],
        ["postgres.connect", "failed", "login with *** ***"]
    );
}

#[test]
fn a_tools_own_messages_are_masked() {
    let outcome = Sandbox::new().with_env("A_TOKEN", "Qz7-Jx9").run("cov-merge Qz7-Jx9.info").exits(3);
    assert!(!outcome.stdout.contains("Jx9") && !outcome.stderr.contains("Jx9"));
    assert_eq!(outcome.records("finding")[0]["file"], "***.info");
}

#[test]
fn what_a_test_prints_or_sets_is_masked_in_its_log_and_in_the_saved_stream() {
    let sandbox = Sandbox::new().with_tool("cmake").with_env("CI_TOKEN", "first-line-Jx9\nsecond-Jx9");
    sandbox.write(
        "build/CTestTestfile.cmake",
        r#"add_test(named-second-Jx9 env IN_COMMAND_SECRET=Jx9-command sh -c [[env; echo $DB_PASSWORD $A_TOKEN; seq 99; false]])
           set_tests_properties(named-second-Jx9 PROPERTIES TIMEOUT 60 ENVIRONMENT DB_PASSWORD=Jx9-property
                                ENVIRONMENT_MODIFICATION A_TOKEN=set:Jx9-changed)"#,
    );
    let outcome = sandbox
        .run("ctest-label-verify --no-suites build | gpu-run --gpus none | tee run.jsonl; exit ${PIPESTATUS[1]}");
    let outcome = outcome.exits(1);
    assert_eq!(outcome.records("result")[0]["status"], "failed");
    assert!(!outcome.stdout.contains("Jx9") && !outcome.stderr.contains("Jx9"), "{}", outcome.stdout);
    sandbox.run("env -u CI_TOKEN report-render run.jsonl --dir out --junit out/j.xml").exits(1);
    assert!(sandbox.read("out/j.xml").contains("DB_PASSWORD=***"));
    sandbox.run("grep -r Jx9 out build/Testing/gpu-run/latest/logs").exits(1);
}

#[test]
fn what_a_preset_or_a_script_within_a_command_sets_is_masked() {
    let sandbox = Sandbox::new().with_tool("cmake");
    let scripts = [
        "true",
        "export A_TOKEN=Jx9-exported; true",
        "A_TOKEN=Jx9-first B_TOKEN='two Jx9 words' printenv A_TOKEN B_TOKEN",
        r#"true&&A_TOKEN="quote\"Jx9" B_TOKEN=escaped\ Jx9 printenv A_TOKEN B_TOKEN"#,
        r#"sh -c "A_TOKEN=\"nested Jx9\" printenv A_TOKEN"; sh -c 'export B_TOKEN=Jx9-inner' 'name'"#,
        "echo -DA_SECRET=Jx9-cmake --export=ALL,A_TOKEN=Jx9-slurm",
        "echo --token-kind=Visible; A_TOKEN=$VISIBLE",
    ];
    let test = |(number, script)| format!("add_test(t{number} sh -c [[{script}; env | grep _TOKEN; false]])\n");
    sandbox.write("build/CTestTestfile.cmake", scripts.iter().enumerate().map(test).collect::<String>());
    let presets = json!({
        "version": 3,
        "configurePresets": [{"name": "c", "binaryDir": "build", "environment": {"C_TOKEN": "Jx9-configure"}}],
        "testPresets": [{"name": "p", "configurePreset": "c", "environment": {"P_TOKEN": "Jx9-${presetName}-test"}}],
    });
    sandbox.write("CMakePresets.json", presets.to_string());
    let outcome = sandbox.run("gpu-run --preset p --gpus none").exits(1).says("P_TOKEN=***");
    assert!(!outcome.stdout.contains("Jx9") && !outcome.stderr.contains("Jx9"), "{}", outcome.stdout);
    assert!(outcome.stdout.contains(scripts[6]));
    sandbox.run("grep -r Jx9 build/Testing/gpu-run/latest/logs").exits(1);
}
