//! Suites, label lists, severities and exemptions, from flags and from the config.

use crate::{SOUND, column, findings, project};

#[test]
fn flags_replace_the_configs_suites_which_replace_the_defaults() {
    let sandbox = project("t(a LABELS fast)\nt(b LABELS slow)");
    sandbox.run("ctest-label-verify build").exits(1);
    sandbox.write("rocm-ci.toml", "[suites]\nquick = ['fast']\nlong = ['slow']");
    assert_eq!(column(&sandbox.ok("ctest-label-verify build"), "suite"), ["quick", "long"]);
    assert_eq!(column(&sandbox.ok("ctest-label-verify build --suite one=fast,slow"), "suite"), ["one", "one"]);
    assert_eq!(column(&sandbox.ok("ctest-label-verify build --suite fast --suite slow"), "suite"), ["fast", "slow"]);
}

#[test]
fn a_project_without_a_partition_keeps_the_other_rules() {
    let sandbox = project("t(a)\nt(b DEPENDS gone)");
    let by_flag = sandbox.run("ctest-label-verify build --no-suites").exits(1);
    sandbox.write("rocm-ci.toml", "[suites]");
    for outcome in [by_flag, sandbox.run("ctest-label-verify build").exits(1)] {
        assert_eq!(findings(&outcome), ["error dangling-depends b"]);
        assert_eq!(column(&outcome, "suite"), ["-", "-"]);
    }
}

#[test]
fn labels_can_be_required_and_limited() {
    let sandbox = project(
        r#"t(a LABELS "tests\;fast\;topic-x")
t(b LABELS "samples\;slow\;rocdp")
t(c LABELS tests)"#,
    );
    let by_flags = sandbox.run("ctest-label-verify build --require-label fast,slow --allow-label 'rocpd,topic-*'");
    sandbox.write("rocm-ci.toml", "[labels]\nrequired = [['fast', 'slow']]\nallowed = ['rocpd', 'topic-*']");
    for outcome in [by_flags, sandbox.run("ctest-label-verify build")] {
        assert_eq!(findings(&outcome), ["error missing-label c", "error unknown-label b"]);
        outcome.exits(1).says("`rocdp` (did you mean `rocpd`?)").says("add one of `fast`, `slow`");
    }
}

#[test]
fn a_flag_beats_the_configs_severity() {
    let sandbox = project(&format!("{SOUND}t(bare)"));
    sandbox.write("rocm-ci.toml", "[labels.severity]\nunlabelled = 'warning'");
    assert_eq!(findings(&sandbox.ok("ctest-label-verify build")), ["warning unlabelled bare"]);
    assert_eq!(findings(&sandbox.ok("ctest-label-verify build --severity unlabelled=off")), [""; 0]);
    sandbox.run("ctest-label-verify build --severity unlabelled=error").exits(1);
}

#[test]
fn an_exemption_covers_one_rule_and_whole_names_and_is_reported_once_stale() {
    let sandbox = project(&format!("{SOUND}t(old DEPENDS gone)\nt(older)\nt(vendor-1)"));
    sandbox.write("rocm-ci.toml", "[labels.exempt]\nunlabelled = ['old', 'unit']");
    let outcome = sandbox.run("ctest-label-verify build --exempt 'unlabelled=vendor-*'").exits(1);
    assert_eq!(
        findings(&outcome),
        ["error dangling-depends old", "error unlabelled older", "warning unused-exemption"]
    );
    outcome.says("`unit` is exempt from unlabelled").says("2 exempted");
}

#[test]
fn wrong_settings_name_their_cure() {
    let sandbox = project(SOUND);
    for (flags, cure) in [
        ("--suite all=x", "reserved"),
        ("--suite ../x=y", "cannot name a suite"),
        ("--suite a=", "one or more labels"),
        ("--suite a=x --suite b=x", "is in both `a` and `b`"),
        ("--severity unlabeled=off", "did you mean `unlabelled`?"),
        ("--severity no-tests=off", "no rule is called `no-tests`"),
        ("--require-label ''", "needs labels"),
        ("other", "name one build folder"),
    ] {
        sandbox.run(&format!("ctest-label-verify build {flags}")).exits(2).says(cure);
    }
    for (config, cure) in [
        ("[suites]\nreport = ['x']", "rocm-ci.toml: [suites]: the suite name `report` is reserved"),
        (
            "[labels.severity]\nno_timeout = 'off'",
            "rocm-ci.toml:2: unknown value `no_timeout`; did you mean `no-timeout`?",
        ),
        ("[exclude.mi300]\ntests = '('", "rocm-ci.toml: exclude.mi300.tests: `(` is no CTest regular expression"),
        ("[exclude.mi300]\ntests = 3", "a text or a list of texts"),
    ] {
        sandbox.write("rocm-ci.toml", config);
        sandbox.run("ctest-label-verify build").exits(3).says(cure);
    }
}
