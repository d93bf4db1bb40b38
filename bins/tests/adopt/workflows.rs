//! The workflows and the action, run by `runner.py` on the demo project.

use serde_json::{Value, json};
use test_support::{Sandbox, programs, records, repository, tool};

use crate::services::{Services, WRITING_TOKEN, node_without_packages};

const SDK: &str = "projects/rocprofiler-sdk";
const COMPUTE: &str = "projects/rocprofiler-compute";

struct Hub {
    sandbox: Sandbox,
    services: Services,
}

impl Hub {
    /// A repository with the demo in `project`, and a release that holds the programs under test.
    fn new(project: &str) -> Self {
        let sandbox = Sandbox::new().with_tool("jq").with_tool("curl").with_tool("cmake").with_tool("python-adopt");
        let services = Services::start(&sandbox.path("site"));
        let sandbox = node_without_packages(sandbox, &services).with_env("APT_GIVES", "7.0.2");
        sandbox.demo(&format!("origin/{project}"));
        sandbox.ok(&format!(
            "release=site/OWNER/rocm-ci-tools/releases/download/v{version} && mkdir -p $release top/bin
             find '{programs}' -maxdepth 1 -type f -executable -exec ln -s -t top/bin {{}} +
             archive=$release/rocm-ci-tools-{version}-$(uname -m)-linux.tar.gz
             tar czf $archive top && sha256sum $archive >$archive.sha256 && git init -q origin",
            version = env!("CARGO_PKG_VERSION"),
            programs = programs().display(),
        ));
        Self { sandbox, services }
    }

    /// Runs `edit` in the repository and commits the result.
    fn commit(&self, edit: &str) -> String {
        let commit = "git add -A && git -c user.name=test -c user.email=test@example.invalid commit -qm edit";
        self.sandbox.ok(&format!("set -e; cd origin; {edit}; {commit} && git rev-parse HEAD")).stdout.trim().to_owned()
    }

    /// Each job's result. `context` is laid over that of a push of the last commit.
    fn run(&self, workflow: &str, context: Value) -> Value {
        let url = &self.services.server.url;
        let mut whole = json!({
            "origin": self.sandbox.path("origin"),
            "github": {
                "event_name": "push", "repository": "team/project", "ref_name": "main", "run_attempt": "1",
                "sha": self.sandbox.ok("git -C origin rev-parse HEAD").stdout.trim(),
                "server_url": url, "api_url": url, "token": WRITING_TOKEN,
            },
            "vars": {}, "secrets": {}, "inputs": {}, "env": {"CC": "gcc", "CXX": "g++"},
        });
        for (key, value) in context.as_object().into_iter().flatten() {
            match (value.as_object(), whole[key].as_object_mut()) {
                (Some(additions), Some(table)) => table.extend(additions.clone()),
                _ => whole[key] = value.clone(),
            }
        }
        self.sandbox.write("context.json", whole.to_string());
        // Without the programs in PATH: the action has to put them there.
        let outcome = self.sandbox.ok(&format!(
            "PATH=${{PATH#*:}} '{0}/python' '{1}/bins/tests/adopt/runner.py' \
             '{1}/scripts/workflows/{workflow}.yml' context.json store",
            tool("python-adopt").display(),
            repository().display(),
        ));
        eprintln!("{}", outcome.stderr);
        serde_json::from_str(&outcome.stdout).expect("the runner's one line")
    }

    fn artifact(&self, path: &str) -> String {
        self.sandbox.read(format!("store/artifacts/{path}"))
    }
}

fn pull_request(base: &str, token: &str) -> Value {
    let event = json!({"pull_request": {"number": 7, "base": {"sha": base}}});
    json!({"github": {"event_name": "pull_request", "event": event, "token": token}})
}

#[test]
#[ignore = "needs curl and jq"]
fn a_pull_request_is_compared_with_the_baseline_that_a_push_saved() {
    let hub = Hub::new(SDK);
    let config = repository().join("scripts/configs/rocprofiler-sdk.toml");
    let base = hub.commit(&format!("cp '{}' {SDK}/rocm-ci.toml", config.display()));
    assert_eq!(hub.run("pr-coverage", json!({"vars": {"CDASH_URL": hub.services.cdash_url()}}))["coverage"], "success");
    assert!(hub.services.upload_kinds().contains(&"Coverage.xml".to_owned()));
    assert!(hub.services.comments().is_empty());

    let head = hub.commit(&format!("printf 'int unused() {{\\n  return 1;\\n}}\\n' >>{SDK}/src/summary.cpp"));
    assert_eq!(hub.run("pr-coverage", pull_request(&base, "read-only"))["coverage"], "success");
    let stream = hub.artifact("code-coverage-details/run.jsonl");
    assert_eq!(records(&stream, "baseline")[0]["commit"], base);
    assert_eq!(records(&stream, "patch-coverage")[0]["lines"]["hit"], 0);
    assert_eq!(records(&stream, "patch-file")[0]["path"], "src/summary.cpp");
    assert!(records(&stream, "result").iter().all(|result| result["attempts"] == 1));
    for suite in ["all", "tests", "samples"] {
        assert!(hub.artifact(&format!("code-coverage-details/{suite}.xml")).contains("src/summary.cpp"));
    }

    // That was a fork's token, so the comment is left to the second workflow.
    assert!(hub.services.comments().is_empty());
    hub.sandbox.write("site/repos/team/project/pulls", json!([{"number": 7, "head": {"sha": head}}]).to_string());
    let fork = json!({"full_name": "fork/project", "owner": {"login": "fork"}});
    let finished =
        json!({"id": 1, "event": "pull_request", "head_sha": head, "head_branch": "a&b", "head_repository": fork});
    let context = json!({"github": {"event_name": "workflow_run", "event": {"workflow_run": finished}}});
    assert_eq!(hub.run("fork-comment", context)["comment"], "success");
    assert!(hub.services.comments()[0].contains(&base[..7]), "{:?}", hub.services.comments());

    hub.commit(&format!("sed -i 's/999.0 us/wrong/' {SDK}/tests/unit_tests.cpp"));
    assert_eq!(hub.run("pr-coverage", pull_request(&base, WRITING_TOKEN))["coverage"], "failure");
    let comments = hub.services.comments();
    assert!(comments.len() == 1 && comments[0].contains("unit-summary-format"), "{comments:?}");
}

#[test]
#[ignore = "needs curl and jq"]
fn a_label_fault_or_failed_build_stops_the_job_before_any_test_and_reaches_the_comment() {
    let hub = Hub::new(SDK);
    let base = hub.commit(&format!(
        "printf '%s\\n' 'project(p NONE)' 'enable_testing()' 'add_test(stray touch \"{}\")' >{SDK}/CMakeLists.txt",
        hub.sandbox.path("ran").display()
    ));
    assert_eq!(hub.run("pr-coverage", json!({}))["coverage"], "failure");
    assert_eq!(
        hub.sandbox.ok("ls store/job-*/workspace/projects/*/build/CTestTestfile.cmake").stdout.lines().count(),
        1
    );
    assert!(!hub.sandbox.path("ran").exists() && !hub.sandbox.path("store/caches").exists());

    for (edit, cause) in [("# nothing", "stray"), ("no_such_command()", "configure stage failed")] {
        hub.commit(&format!("echo '{edit}' >>{SDK}/CMakeLists.txt"));
        assert_eq!(hub.run("pr-coverage", pull_request(&base, WRITING_TOKEN))["coverage"], "failure");
        let comments = hub.services.comments();
        assert!(comments.len() == 1 && comments[0].contains(cause), "{comments:?}");
        assert!(hub.artifact("code-coverage-details/run.jsonl").contains(cause));
    }
}

#[test]
#[ignore = "needs curl and jq"]
fn the_nightly_run_submits_python_coverage_and_a_failed_test_turns_it_red() {
    let hub = Hub::new(COMPUTE);
    hub.sandbox.write("site/amdgpu-install/7.0.2/ubuntu/jammy/amdgpu-install_7.0.2.70002-1_all.deb", "package");
    hub.sandbox.write_program("stand-ins/mpiexec", "#!/bin/sh\necho 'mpiexec 4.1.0'\n");
    hub.sandbox.write(format!("origin/{COMPUTE}/analysis.py"), "def double(x):\n    return 2 * x\n");
    hub.sandbox
        .write(format!("origin/{COMPUTE}/check.py"), "import analysis\ndef test(): assert analysis.double(2) == 4\n");
    let additions = format!(
        "set(CMAKE_INSTALL_PREFIX ${{CMAKE_BINARY_DIR}}/prefix)\n\
         add_test(NAME python COMMAND {0}/pytest --cov=analysis check.py WORKING_DIRECTORY ${{CMAKE_SOURCE_DIR}})\n\
         add_test(NAME generate_coverage_report COMMAND {0}/coverage xml WORKING_DIRECTORY ${{CMAKE_SOURCE_DIR}})\n",
        tool("python-adopt").display()
    );
    hub.sandbox.write("additions", additions);
    hub.commit(&format!("cat ../additions >>{COMPUTE}/CMakeLists.txt"));
    let system = r#"[{"os-release": "22.04", "gpu": "mi300", "arch": "gfx94X", "runner": "rack-4"}]"#;
    let context = json!({"inputs": {"runner_matrix": system}, "vars": {"CDASH_URL": hub.services.cdash_url()}});

    assert_eq!(hub.run("nightly-coverage", context.clone())["coverage"], "success");
    let coverage = hub.services.uploads().into_iter().find(|(kind, _)| kind == "Coverage.xml").expect("an upload").1;
    for text in ["analysis.py", "summary.cpp", "Name=\"rack-4\"", "-Nightly", "main-ubuntu-22.04-mi300"] {
        assert!(coverage.contains(text), "{text} in {coverage}");
    }
    assert!(!hub.sandbox.path("store/artifacts").exists());

    hub.commit(&format!("sed -i 's/2 \\* x/3 * x/' {COMPUTE}/analysis.py"));
    assert_eq!(hub.run("nightly-coverage", context)["coverage"], "failure");
    hub.sandbox.ok("grep -r --include '*.log' 'assert 6 == 4' store/artifacts/test-logs-mi300-22.04");

    // The usual matrix begins with an MI355X, which this node is not.
    let uploads = hub.services.uploads().len();
    assert_eq!(hub.run("nightly-coverage", json!({})), json!({"matrix": "success", "coverage": "failure"}));
    assert_eq!(hub.services.uploads().len(), uploads);
}

#[test]
#[ignore = "needs curl and jq"]
fn a_bad_matrix_or_archive_stops_the_run() {
    let hub = Hub::new(COMPUTE);
    hub.commit("true");
    let stopped = json!({"matrix": "failure", "coverage": "skipped"});
    let spaced = r#"[{"os-release": "22.04", "gpu": "mi 300", "arch": "gfx94X", "runner": "a"}]"#;
    for matrix in ["[", "[]", "{}", "[1]", r#"[{"gpu": "mi300"}]"#, spaced, "'; true; '"] {
        assert_eq!(hub.run("nightly-coverage", json!({"inputs": {"runner_matrix": matrix}})), stopped, "{matrix}");
    }
    hub.sandbox.ok("sha256sum context.json | tee site/OWNER/*/*/*/*/*.sha256");
    assert_eq!(hub.run("nightly-coverage", json!({})), stopped);
}

#[test]
#[ignore = "needs curl, wget and jq"]
fn the_action_downloads_with_wget_where_an_image_has_no_curl() {
    let mut hub = Hub::new(".");
    hub.sandbox = hub.sandbox.with_tool("wget");
    hub.sandbox.ok("mkdir few && for it in bash dirname mkdir sha256sum head tar gzip touch uname; do
        ln -s $(command -v $it) few; done");
    let install = format!(
        "env PATH=$PWD/few RUNNER_TEMP=$PWD GITHUB_PATH=paths GITHUB_SERVER_URL={} \
         ACTION_REPOSITORY=OWNER/rocm-ci-tools ACTION_REF=v{} bash '{}/scripts/action/install.sh' >&2",
        hub.services.server.url,
        env!("CARGO_PKG_VERSION"),
        repository().display(),
    );
    hub.sandbox.run(&install).exits(3).says("neither curl nor wget");
    hub.sandbox.ok(&format!("ln -s $(command -v wget) few && {install}"));
    assert!(hub.sandbox.read("paths").contains("rocm-ci-tools/bin"));
}

#[test]
#[ignore = "needs curl and jq"]
fn an_external_rocm_build_checks_its_installed_programs() {
    let mut hub = Hub::new(".");
    hub.sandbox = hub.sandbox.with_env("APT_GIVES", "4.3.0-52");
    hub.sandbox.write("site/rocm/rocm.gpg.key", "key");
    hub.sandbox.write_program("origin/scripts/test-install.sh", "#!/bin/sh\ntracestat record \"$PREFIX/smoke\"\n");
    hub.sandbox.write_program("origin/scripts/test-find-package.sh", "#!/bin/sh\ntest -x \"$2/bin/tracestat\"\n");
    hub.commit("true");
    hub.sandbox.ok("mkdir -p prefix/lib && cc -shared -x c /dev/null -o prefix/lib/libfine.so");
    let context = json!({"env": {"PREFIX": hub.sandbox.path("prefix")}});

    assert_eq!(hub.run("external-rocm", context.clone())["build"], "success");
    assert!(hub.sandbox.read("node/etc/apt/sources.list.d/rocm.list").contains("/rocm/apt/4.3 ubuntu main"));
    assert!(hub.sandbox.read("prefix/smoke").contains("gemm"));
    assert_eq!(records(&hub.artifact("rocm-4.3-g++/.codecov/run.jsonl"), "result").len(), 14);

    hub.sandbox.ok("cc -shared -x c /dev/null -o libgone.so && echo 'int main() {}' |
        cc -x c - -o prefix/bin/broken -Wl,--no-as-needed -L. -lgone && rm libgone.so prefix/smoke");
    assert_eq!(hub.run("external-rocm", context)["build"], "failure");
    assert!(!hub.sandbox.path("prefix/smoke").exists());
}

#[test]
#[ignore = "needs curl and jq"]
fn a_matrix_of_shards_is_reported_as_one_run() {
    let hub = Hub::new(".");
    let base = hub.commit("true");
    hub.commit("sed -i 's/char text.32./char text[40]/; s/return text;/return {text};/' src/summary.cpp");
    let mut context = pull_request(&base, WRITING_TOKEN);
    context["whole_matrix"] = true.into();
    assert_eq!(hub.run("sharded", context.clone()), json!({"shard": "success", "report": "success"}));
    let merged = hub.sandbox.ok("cov-merge store/artifacts/shard-*/shard.jsonl");
    assert_eq!((merged.records("run").len(), merged.records("result").len()), (2, 14));
    assert_eq!(hub.services.comments().len(), 1);

    hub.sandbox.ok("rm -r store/artifacts");
    context["whole_matrix"] = false.into();
    assert_eq!(hub.run("sharded", context.clone()), json!({"shard": "success", "report": "failure"}));

    // Whole streams of one family must not hide another family that left none.
    hub.sandbox.write("store/artifacts/shard-mi300-1/shard.jsonl", &merged.stdout);
    hub.commit("echo 'no_such_command()' >>CMakeLists.txt");
    assert_eq!(hub.run("sharded", context), json!({"shard": "failure", "report": "failure"}));
    assert!(hub.services.comments()[0].contains("a job of the matrix failed"), "{:?}", hub.services.comments());
}
