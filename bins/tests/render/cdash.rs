//! `--cdash`, beside the files of real ctest and against a stand-in for CDash on loopback.

use serde_json::json;
use test_support::{Sandbox, outside_data};

use crate::sample::{assert_has, awkward_project, coverage, project, result, with};
use test_support::server::{Request, Server, reply};

const ACCEPTED: &str =
    "<cdash version=\"4\">\n <status>OK</status>\n <message></message>\n <buildId>42</buildId>\n</cdash>";

fn upload(server: &Server, flags: &str) -> String {
    format!("report-render run.jsonl --cdash-url '{}/cdash/submit.php?project=P' {flags}", server.url)
}

fn file_name(request: &Request) -> &str {
    request.query("FileName").unwrap().rsplit("___").next().unwrap()
}

/// Lets ctest configure and build a project for a dashboard, and returns the folder of its files.
fn start_dashboard(sandbox: &Sandbox) -> String {
    sandbox.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.16)\nproject(p NONE)\ninclude(CTest)\n");
    sandbox.ok("cmake -S . -B build -DSITE=lab '-DBUILDNAME=gcc debug' && cd build && ctest -M Experimental --group Latest -T Start -T Configure -T Build");
    format!("build/Testing/{}", sandbox.read("build/Testing/TAG").lines().next().unwrap())
}

#[test]
fn our_files_join_ctests_build_and_are_sent_as_ctest_sends_its_own() {
    let sandbox = project([]).with_tool("cmake");
    let folder = start_dashboard(&sandbox);
    let (theirs, ours) = (Server::start(|_| reply(200, ACCEPTED)), Server::start(|_| reply(200, ACCEPTED)));
    sandbox.ok(&format!("CDASH_TOKEN=abcdef123 {}", upload(&ours, "--cdash build"))).says("/cdash/build/42");
    let requests = ours.requests();
    let names = ["Configure.xml", "Build.xml", "Test.xml", "Coverage.xml", "CoverageLog-0.xml", "Done.xml"];
    assert_eq!(requests.iter().map(file_name).collect::<Vec<_>>(), names);
    assert!(requests.iter().all(|it| it.method == "PUT" && it.headers["authorization"] == "Bearer abcdef123"));
    assert_has(&requests[5].body, &["<buildId>42</buildId>"]);
    assert_has(
        &sandbox.read(format!("{folder}/Test.xml")),
        &["BuildName=\"gcc debug\"", "-Latest\" Name=\"lab\"", "OSName=\"Linux\""],
    );

    let script = format!(
        "set(CTEST_SITE lab)\nset(CTEST_BUILD_NAME \"gcc debug\")\nset(CTEST_SOURCE_DIRECTORY .)\nset(CTEST_BINARY_DIRECTORY build)\n\
         ctest_start(APPEND)\nctest_submit(SUBMIT_URL {}/cdash/submit.php?project=P)\n",
        theirs.url
    );
    sandbox.write("submit.cmake", script);
    sandbox.ok("no_proxy=127.0.0.1 ctest -S submit.cmake");
    let by_ctest = theirs.requests();
    for request in &requests[..5] {
        let same = by_ctest.iter().find(|it| file_name(it) == file_name(request)).expect(&request.url);
        for key in ["project", "FileName", "build", "site", "stamp", "MD5"] {
            assert_eq!(request.query(key), same.query(key));
        }
        assert_eq!((&request.body, &request.headers["content-type"]), (&same.body, &same.headers["content-type"]));
    }
}

#[test]
fn names_from_flags_reach_every_file_that_is_sent() {
    let sandbox = project([]).with_tool("cmake");
    let folder = start_dashboard(&sandbox);
    let server = Server::start(|_| reply(200, ACCEPTED));
    sandbox.ok(&upload(
        &server,
        &format!("--cdash {folder} --cdash-build-name 'o/r&7' --cdash-site s --cdash-group Pulls"),
    ));
    for request in &server.requests()[..5] {
        assert_has(&request.body, &["<Site BuildName=\"o/r&amp;7\"", "-Pulls\" Name=\"s\""]);
        assert_has(&request.url, &["FileName=s___o_r%267___", "&build=o%2Fr%267&site=s&"]);
    }
    assert_has(&server.requests()[0].body, &["<Configure>"]);
}

#[test]
fn statuses_and_lines_are_in_cdashs_terms() {
    let statuses = ["timeout", "disabled", "not-run", "excluded"];
    let sandbox = project(statuses.map(|it| result(it, it)).into_iter().chain([coverage("all", "gone.c")]));
    sandbox.run("report-render run.jsonl --cdash out").exits(1);
    let tests = sandbox.read("out/Test.xml").replace('\n', "");
    assert_has(&tests, &[r#"BuildName="Linux-mi300" BuildStamp="20231114-2213-Experimental" Name="node1""#]);
    assert_has(
        &tests,
        &[r#""failed"><Name>timeout"#, r#""notrun"><Name>not-run"#, r#""notrun"><Name>disabled"#, "<Value>Disabled"],
    );
    assert!(!tests.contains("excluded"));
    assert_has(
        &sandbox.read("out/Coverage.xml"),
        &["FullPath=\"./src/sign.cpp\"", "<LOC>8</LOC><PercentCoverage>75.00<"],
    );
    let lines = [
        r#"<Line Number="1" Count="2" BranchesTested="1" BranchesUntested="1">  if (x &lt; 0)</Line>"#,
        r#"<Line Number="3" Count="-1">  // done</Line>"#,
        r#"<Line Number="4" Count="2"></Line>"#,
    ];
    assert_has(&sandbox.read("out/CoverageLog-0.xml"), &lines);
}

#[test]
fn files_of_an_earlier_run_are_removed_only_if_they_are_ours() {
    let sandbox = project((0..150).map(|number| coverage("all", &format!("{number}.c"))));
    sandbox.write("out/CoverageLog-7.xml", "<Site Generator=\"ctest-3.25\">");
    assert_has(&sandbox.ok("report-render run.jsonl -q --cdash out; ls out").stdout, &["CoverageLog-1.xml"]);
    let listed = sandbox.ok("report-render run.jsonl -q --suite tests --cdash out; LC_ALL=C ls out").stdout;
    assert_eq!(listed, "Coverage.xml\nCoverageLog-0.xml\nCoverageLog-7.xml\nTest.xml\n");
}

#[test]
fn a_reply_without_a_build_id_is_a_failure_but_not_a_failed_test() {
    for (answer, says) in [
        (reply(200, "<cdash><status>OK</status><message>Database is unavailable.</message></cdash>"), "no build id"),
        (reply(200, "<cdash><status>ERROR</status><message>Checksum failed</message></cdash>"), "Checksum failed"),
        (reply(200, "<html>Sign in</html>"), "not CDash's reply"),
        (reply(403, r#"{"status": 1, "description": "Invalid Token"}"#), "(Invalid Token); set CDASH_TOKEN"),
        (reply(404, "{}"), "project=NAME"),
    ] {
        let server = Server::start(move |_| answer.clone());
        let shown =
            project([]).run(&upload(&server, "--cdash out")).exits(3).says(says).says("cdash-upload-failed").stdout;
        assert_has(&shown, &["Tests: 1 passed", "Incomplete: the upload to CDash failed"]);
        assert_eq!(server.methods(), ["PUT"]);
    }
}

#[test]
fn a_passing_server_error_is_retried_and_failed_tests_are_still_sent() {
    let mut first = Some(reply(500, "oops"));
    let server = Server::start(move |_| first.take().unwrap_or_else(|| reply(200, ACCEPTED)));
    project([result("bad", "failed")]).run(&upload(&server, "--cdash out")).exits(1).says("uploaded to CDash");
    assert_eq!(server.requests().iter().map(file_name).take(2).collect::<Vec<_>>(), ["Test.xml"; 2]);
}

#[test]
#[ignore = "needs CDash's schemas in ../shared/data"]
fn every_file_that_is_sent_is_valid_against_its_schema() {
    let sandbox =
        awkward_project().with_tool("cmake").with_tool("xmllint").with_env("XSD", outside_data("schemas/cdash"));
    let huge = with(coverage("all", "huge.c"), json!({"lines": [[1, u64::MAX], [u32::MAX, 1]]}));
    sandbox.write("run.jsonl", format!("{}{huge}\n", sandbox.read("run.jsonl")));
    sandbox.write("src/sign.cpp", b"caf\xE9 ]]> \x00\x1B\n");
    start_dashboard(&sandbox);
    let server = Server::start(|_| reply(200, ACCEPTED));
    sandbox.run(&upload(&server, "--cdash build --cdash-site '<&>'")).exits(1);
    assert_eq!(server.requests().len(), 6);
    for request in server.requests() {
        sandbox.write("sent.xml", &request.body);
        let schema = file_name(&request).split(['-', '.']).next().unwrap();
        sandbox.ok(&format!("xmllint --noout --schema \"$XSD/{schema}.xsd\" sent.xml"));
    }
}
