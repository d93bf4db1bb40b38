//! With `--raw`, every line, branch and function equals what the compiler's own gcov says.

use std::path::Path;

use serde_json::Value;
use test_support::{Sandbox, tool};

use crate::project::{CHOICE, Figures, fixtures};

const LEVELS: [&str; 3] = ["-O0", "-Og", "-O2"];

/// Asserts that nothing differs, and says how much was compared.
#[track_caller]
fn compare(sandbox: &Sandbox, gcov: &str, build: impl AsRef<Path>) -> Value {
    let (script, build) = (fixtures().join("against_gcov.py"), build.as_ref().display());
    let outcome = sandbox.ok(&format!(
        "cov-merge --raw --root / {build} >raw.jsonl && python3 {} {gcov} {build} raw.jsonl",
        script.display()
    ));
    let verdict: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert!(verdict["different"] == 0, "{build}: {verdict:#}");
    verdict
}

fn compile_and_run(sandbox: &Sandbox, folder: &str, compiler: &str, sources: &str) {
    sandbox.ok(&format!(
        "mkdir {folder} && cd {folder} && {compiler} --coverage -c {sources} && {compiler} --coverage *.o -lm -pthread -o program && ./program"
    ));
}

fn awkward_code_is_exact(sandbox: &Sandbox, [cc, cxx, gcov]: [&str; 3]) {
    let fixtures = fixtures().display().to_string();
    for level in LEVELS {
        compile_and_run(sandbox, &format!("c{level}"), &format!("{cc} {level}"), &format!("{fixtures}/flow.c"));
        let verdict = compare(sandbox, gcov, format!("c{level}"));
        assert!(verdict["lines"].as_u64() > Some(20) && verdict["branches"].as_u64() > Some(8), "{verdict}");

        let cxx = format!("{cxx} {level} -static-libstdc++");
        compile_and_run(sandbox, &format!("cxx{level}"), &cxx, &format!("{fixtures}/shapes*.cpp"));
        assert!(compare(sandbox, gcov, format!("cxx{level}"))["lines"].as_u64() > Some(40));
    }
}

#[test]
fn the_machines_own_gcc_is_exact() {
    awkward_code_is_exact(&Sandbox::new(), ["gcc", "g++", "gcov"]);
}

/// stb's headers are linked in, since conda-forge's compilers must not see the rest of /usr/include.
fn real_c_is_exact(sandbox: &Sandbox) {
    sandbox.ok(&format!("mkdir include && ln -s {}/include/stb include/", tool("real-sources").display()));
    for level in LEVELS {
        let compiler = format!("cc {level} -I{}", sandbox.path("include").display());
        compile_and_run(sandbox, &format!("stb{level}"), &compiler, &fixtures().join("images.c").display().to_string());
        let verdict = compare(sandbox, "gcov", format!("stb{level}"));
        assert!(verdict["lines"].as_u64() > Some(2000) && verdict["branches"].as_u64() > Some(800), "{verdict}");
    }
}

macro_rules! toolchains {
    ($($test:ident: $name:literal;)*) => {$(
        #[test]
        #[ignore = "needs this compiler and stb, from Debian or conda-forge"]
        fn $test() {
            let sandbox = Sandbox::new().with_tool(concat!("toolchain-", $name));
            awkward_code_is_exact(&sandbox, ["cc", "c++", "gcov"]);
            real_c_is_exact(&sandbox);
        }
    )*};
}

toolchains! {
    gcc_8_is_exact: "gcc-8";
    gcc_9_is_exact: "gcc-9";
    gcc_10_is_exact: "gcc-10";
    gcc_11_is_exact: "gcc-11";
    gcc_12_is_exact: "gcc-12";
    gcc_13_is_exact: "gcc-13";
    gcc_14_is_exact: "gcc-14";
    gcc_15_is_exact: "gcc-15";
    gcc_16_is_exact: "gcc-16";
    clang_14_is_exact: "clang-14";
    clang_19_is_exact: "clang-19";
    clang_22_is_exact: "clang-22";
}

fn real_cxx_is_exact(toolchain: &str, level: &str) {
    let sandbox = Sandbox::new().with_tool(toolchain);
    let top = tool("real-sources").join("src/googletest/googletest").display().to_string();
    let sources = format!("{top}/src/gtest-all.cc {top}/src/gtest_main.cc {top}/samples/sample3_unittest.cc");
    compile_and_run(&sandbox, "build", &format!("c++ {level} -static-libstdc++ -I{top} -I{top}/include"), &sources);
    assert!(compare(&sandbox, "gcov", "build")["lines"].as_u64() > Some(4000));
    a_root_changes_no_figure(&sandbox, "build", &top);
}

/// Functions outside the root are skipped unread, but for those into which the root's code was inlined.
fn a_root_changes_no_figure(sandbox: &Sandbox, build: &str, root: &str) {
    let figures = |flags: &str, start: &str| {
        let mut files = sandbox.ok(&format!("cov-merge --raw {flags} {build}")).records("coverage");
        files.retain_mut(|file| file["path"].take().as_str().unwrap().starts_with(start));
        files
    };
    let under_root = figures(&format!("--root {root}"), "");
    assert!(under_root.len() > 10 && under_root == figures("--root /", &root[1..]));
}

#[test]
#[ignore = "needs Debian's googletest and gcc-12"]
fn googletests_library_is_exact_when_optimised() {
    real_cxx_is_exact("toolchain-gcc-12", "-Og");
    real_cxx_is_exact("toolchain-gcc-12", "-O2");
}

#[test]
#[ignore = "needs Debian's googletest and clang"]
fn googletests_library_is_exact_with_clang() {
    real_cxx_is_exact("toolchain-clang-22", "-O0");
    real_cxx_is_exact("toolchain-clang-22", "-O2");
}

#[test]
#[ignore = "needs Debian's googletest and compilers from conda-forge"]
fn googletests_library_is_exact_with_the_oldest_and_the_newest_gcc() {
    real_cxx_is_exact("toolchain-gcc-8", "-O0");
    real_cxx_is_exact("toolchain-gcc-16", "-O2");
}

#[test]
#[ignore = "builds googletest's own tests with Debian's gcc-11"]
fn googletests_own_test_build_is_exact() {
    let verdict = compare(&Sandbox::new(), "gcov-11", tool("googletest-build"));
    assert!(verdict["lines"].as_u64() > Some(30_000), "{verdict}");
}

#[test]
#[ignore = "needs compilers from Debian and conda-forge"]
fn each_file_is_read_by_its_own_version_in_one_run() {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", CHOICE);
    let names = ["gcc-8", "gcc-11", "gcc-16", "clang-14", "clang-22"];
    for name in names {
        let extra = if name == "gcc-16" { "-fcondition-coverage -fpath-coverage" } else { "" };
        compile_and_run(
            &sandbox,
            name,
            &format!("{}/cc {extra}", tool(&format!("toolchain-{name}")).display()),
            "../main.c",
        );
    }
    let merged = sandbox.ok("cov-merge .");
    assert_eq!(merged.paths(), ["main.c"]);
    assert_eq!([2, 3, 4].map(|line| merged.lines("main.c")[&line]), [5, 0, 5]);
}

#[test]
#[ignore = "needs Debian's clang"]
fn notes_from_a_big_endian_target_are_read() {
    let sandbox = Sandbox::new().with_tool("toolchain-clang-14");
    sandbox.write("main.c", CHOICE);
    sandbox.ok("mkdir big little && cc --coverage -c main.c -o little/main.o && cc --target=s390x-linux-gnu --coverage -c main.c -o big/main.o");
    assert!(sandbox.read("big/main.gcno").starts_with("gcno"));
    assert_eq!(
        sandbox.run("cov-merge big").file_in("all", "main.c"),
        sandbox.run("cov-merge little").file_in("all", "main.c")
    );
}
