//! Projects whose tests take different paths, and what gcov says that each test runs.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::Value;
use test_support::{Sandbox, text};

use crate::Lines;

pub const TESTS: usize = 9;
const OBJECTS: usize = 3;
const FUNCTIONS: usize = 4;

const HEADER: &str = "static inline int fold(int x) {
    if (x % 3 == 0)
        return x / 3;
    return x + 1;
}
";

fn statement(random: &mut Rng, depth: u32) -> String {
    let (divisor, inner) = (random.u32(2..5), |random: &mut Rng| statement(random, depth - 1));
    match random.u32(if depth == 0 { 0..4 } else { 3..7 }) {
        0 => "x = fold(x);\n".to_owned(),
        1 => format!("if (x % {divisor} == 1) return x;\n"),
        2 => format!("while (x % {divisor}) x += x % 2 ? 1 : 5 - x % 7 / 3 * 2, x -= x % {divisor};\n"),
        3 => format!("x += {divisor};\n"),
        4 => format!("for (int i = x % {divisor}; i > 0; i--) {{\n{}}}\n", inner(random)),
        _ => format!("if (x % {divisor}) {{\n{}}} else {{\n{}}}\n", inner(random), inner(random)),
    }
}

/// A CMake project in `src`, whose program calls the functions that its arguments number. `$SHIFT` changes their input.
/// Its tests are in the suite `tests`, in `samples` or in none.
pub fn generated(seed: u64) -> Sandbox {
    let (sandbox, mut random) = (Sandbox::new().with_tool("cmake"), Rng::with_seed(seed));
    let mut names = Vec::new();
    for object in 0..OBJECTS {
        let mut source = "#include \"fold.h\"\n".to_owned();
        for _ in 0..FUNCTIONS {
            let name = format!("f{}", names.len());
            let body: String = (0..3).map(|_| statement(&mut random, 2)).collect();
            source += &format!("int {name}(int x) {{\n{body}return x;\n}}\n");
            names.push(name);
        }
        sandbox.write(format!("src/lib/part{object}.c"), source);
    }
    sandbox.write("src/lib/fold.h", HEADER);
    sandbox.write("src/lib/unlinked.c", "int unlinked(void) {\n    return 1;\n}\n");
    let main = format!(
        "#include <stdlib.h>\nint {}(int);\nint (*all[])(int) = {{{}}};\nint main(int argc, char** argv) {{
    int x = atoi(argv[1]);\n    if (getenv(\"SHIFT\"))\n        x += atoi(getenv(\"SHIFT\"));
    for (int i = 2; i < argc; i++)\n        all[atoi(argv[i])](x);\n    return 0;\n}}\n",
        names.join("(int), "),
        names.join(", ")
    );
    sandbox.write("src/main.c", main);

    let mut cmake = "cmake_minimum_required(VERSION 3.16)\nproject(parts C)\nenable_testing()\nfile(GLOB parts lib/*.c)
add_compile_options(${MEASURE})\nadd_link_options(${MEASURE})\nadd_library(parts STATIC ${parts})
add_executable(program main.c)\ntarget_link_libraries(program parts)\n"
        .to_owned();
    for test in 0..TESTS {
        let calls: Vec<String> = (0..3).map(|_| random.usize(..names.len()).to_string()).collect();
        let (input, label) = (random.u32(0..60), ["tests", "samples", "other"][test % 3]);
        cmake += &format!(
            "add_test(NAME case-{test} COMMAND program {input} {})
set_tests_properties(case-{test} PROPERTIES LABELS {label} TIMEOUT 600)\n",
            calls.join(" ")
        );
    }
    sandbox.write("src/CMakeLists.txt", cmake);
    sandbox
}

/// Builds `src` in `build`, both in `folder`. `flags` are a CMake list.
pub fn build(sandbox: &Sandbox, folder: &str, flags: &str) {
    sandbox.ok(&format!("cd {folder} && cmake -S src -B build '-DMEASURE={flags}' && cmake --build build"));
}

/// [`generated`] and built, with nodes of two GPU families in `mi300` and `mi200`.
pub fn built(seed: u64) -> Sandbox {
    let sandbox = generated(seed);
    build(&sandbox, ".", "--coverage");
    sandbox.gpu_node("mi300", 2);
    sandbox.gpu_node("mi200", 2);
    sandbox
        .ok("sed -i 's/90402/90010/; s/29857/29711/; /num_xcc/d' mi200/sys/class/kfd/kfd/topology/nodes/*/properties");
    sandbox
}

/// The lines that ran when plain ctest ran each test alone, after `variables`.
pub fn lines_by_gcov(sandbox: &Sandbox, variables: &str) -> BTreeMap<String, Lines> {
    let root = format!("{}/", sandbox.path("src").display());
    let of_test = |test: String| {
        let script = format!(
            "cd build && {variables} ctest -R '^{test}$' >&2 && gcov --json-format --stdout $(find . -name '*.gcda') &&
             find . -name '*.gcda' -delete"
        );
        let mut lines = Lines::new();
        for object in serde_json::Deserializer::from_str(&sandbox.ok(&script).stdout).into_iter::<Value>() {
            for file in object.unwrap()["files"].as_array().unwrap() {
                let Some(path) = text(&file["file"]).strip_prefix(&root).map(str::to_owned) else { continue };
                let ran = file["lines"].as_array().unwrap().iter().filter(|line| line["count"] != 0);
                lines.extend(ran.map(|line| (path.clone(), line["line_number"].as_u64().unwrap())));
            }
        }
        assert!(lines.len() > 5, "{test}: {lines:?}");
        (test, lines)
    };
    (0..TESTS).map(|test| of_test(format!("case-{test}"))).collect()
}

/// `work N` runs line N + 3 of `work.c`, for N from 0 to 2.
const WORK: &str = "int main(int argc, char** argv) {\n    switch (*argv[1]) {\n    case '0': return 0;
    case '1': return argc - 2;\n    case '2': return 2 - argc;\n    }\n    return 1;\n}\n";

/// A script that waits until at most `$1` tests have a scratch folder.
pub const AWAIT_FOLDERS: &str =
    "#!/bin/sh\nend=$(($(date +%s) + 120))\nuntil [ $(ls ${GCOV_PREFIX%/*/*} | wc -l) -le $1 ]; do
    [ $(date +%s) -lt $end ] || exit 99; sleep 0.05\ndone\n";

/// A test tree in `build`, with `work` and tests that run one after another. Each is a name and a shell script,
/// in which `folders` is [`AWAIT_FOLDERS`].
pub fn scripted(sandbox: Sandbox, tests: &[(impl AsRef<str>, impl AsRef<str>)]) -> Sandbox {
    sandbox.write_program("build/folders", AWAIT_FOLDERS);
    let (mut text, mut previous) = (String::new(), "none");
    for (name, script) in tests.iter().map(|(name, script)| (name.as_ref(), script.as_ref())) {
        text += &format!("add_test([=[{name}]=] /bin/sh -c [=[PATH=$PWD:$PATH; {script} ]=])\n");
        text += &format!("set_tests_properties([=[{name}]=] PROPERTIES LABELS tests DEPENDS [=[{previous}]=])\n");
        previous = name;
    }
    sandbox.write("build/CTestTestfile.cmake", text);
    sandbox.write("work.c", WORK);
    sandbox.ok("cd build && gcc --coverage -c ../work.c && gcc --coverage work.o -o work");
    let node = sandbox.gpu_node("node", 1);
    sandbox.with_tool("cmake").with_env("ROCM_CI_SYSROOT", node)
}
