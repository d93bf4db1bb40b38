//! Ways in which a test runs changed code that its map does not show. Plain ctest says which tests must be chosen.

use test_support::{Sandbox, tool};

use crate::project::{COMMIT, affected, edit};
use crate::{by_test, ran};

const GENERATORS: [&str; 2] = ["-G Ninja", "-G 'Unix Makefiles'"];
const SOURCE_BASED: &str = "-fprofile-instr-generate -fcoverage-mapping";
const CRASH: &str = "*(volatile int*)0 = 0;";
const HEADER: &str = "static inline int twice(int n) {\n    return n * 2;\n}\n";
const LIBRARY: &str = "int twice(int n) {\n    return n * 2;\n}\n";

/// A test `unit`, which runs `twice` and still passes after the change, and a test `idle`, which does not run it.
const UNIT: &str = "int main(int argc, char** argv) {\n    return argc > 1 && twice(2) != 4;\n}\n";
const UNIT_TESTS: &str = "add_test(NAME unit COMMAND unit twice)\nadd_test(NAME idle COMMAND unit)";

struct Project(Sandbox);

impl Project {
    fn new(cmake: &str, files: &[(&str, &str)]) -> Self {
        let sandbox = Sandbox::new().with_tool("cmake").with_tool("ninja").with_env("GIT_CONFIG_GLOBAL", "/dev/null");
        let language = if files.iter().any(|(name, _)| name.ends_with(".cpp")) { "CXX" } else { "C" };
        let head = format!("cmake_minimum_required(VERSION 3.16)\nproject(p {language})\nenable_testing()");
        sandbox.write("src/CMakeLists.txt", format!("{head}\n{cmake}\n"));
        for (name, text) in files {
            sandbox.write(format!("src/{name}"), text);
        }
        Self(sandbox)
    }

    /// With `twice` in `lib.c`, and the tests `unit` and `idle`.
    fn with_library(cmake: &str, files: &[(&str, &str)]) -> Self {
        let cmake = format!("add_library(lib STATIC lib.c)\nlink_libraries(lib)\nadd_executable(unit unit.c)\n{cmake}");
        let unit = format!("int twice(int);\n{UNIT}");
        Self::new(&format!("{cmake}\n{UNIT_TESTS}"), &[&[("lib.c", LIBRARY), ("unit.c", &unit)], files].concat())
    }

    fn with_clang(self) -> Self {
        let toolchain = tool("toolchain-clang-14");
        Self(self.0.with_env("CC", toolchain.join("cc")).with_env("CXX", toolchain.join("c++")))
    }

    fn measured(self, flags: &str, options: &str) -> Self {
        self.0.ok(&format!(
            "git init -q src && {COMMIT} && CFLAGS='{flags}' CXXFLAGS='{flags}' cmake -S src -B build {options} && \
             cmake --build build && gpu-run build --coverage=test | cov-merge >base.jsonl"
        ));
        self
    }

    /// The tests that run for an edit. It must break some, and all those must be among them.
    #[track_caller]
    fn chosen_for(&self, file: &str, old: &str, new: &str) -> Vec<String> {
        edit(&self.0, file, old, new);
        self.0.ok("cmake build && cmake --build build --clean-first");
        self.0.run("cd build && ctest").exits(8);
        let failed = self.0.read("build/Testing/Temporary/LastTestsFailed.log");
        let stream = affected(&self.0).exits(1).stdout;
        for line in failed.lines() {
            assert_eq!(by_test(&stream, "status")[line.split_once(':').unwrap().1], "failed", "{line}");
        }
        ran(&stream)
    }
}

#[test]
fn a_function_that_has_other_lines_in_a_second_build_runs_the_tests_of_both() {
    let cmake = "foreach(v 0 1)\nadd_executable(t${v} t.c)\ntarget_compile_definitions(t${v} PRIVATE ODD=${v})\n\
                 add_test(NAME t${v} COMMAND t${v} f)\nendforeach()\nadd_test(NAME idle COMMAND t0)";
    let source = "int f(int n) {\n    if (ODD && n % 2 == 0)\n        n++;\n    return n;\n}\n\
                  int main(int argc, char** argv) {\n    return argc > 1 && f(2) != 2 + ODD;\n}\n";
    let project = Project::new(cmake, &[("t.c", source)]).measured("--coverage", "");
    assert_eq!(project.chosen_for("t.c", "ODD && ", ""), ["t0", "t1"]);
}

#[test]
fn a_copy_of_a_changed_file_runs_everything() {
    let strip = "COMMAND sed s/inline// ${CMAKE_SOURCE_DIR}/api.h >copy.h DEPENDS api.h";
    for (making, name, generators) in [
        ("configure_file(api.h copy.h COPYONLY)", "copy.h", &GENERATORS[..1]),
        ("file(COPY api.h DESTINATION .)", "api.h", &GENERATORS[..1]),
        (
            "file(READ api.h text)\nfile(WRITE ${CMAKE_BINARY_DIR}/all.h \"// All.\\n${text}\")",
            "all.h",
            &GENERATORS[..1],
        ),
        ("configure_file(api.h copy.txt COPYONLY)", "copy.txt", &GENERATORS),
        (&format!("add_custom_command(OUTPUT copy.h {strip})"), "copy.h", &GENERATORS),
    ] {
        for generator in generators {
            let cmake = format!(
                "{making}\nadd_executable(unit unit.c)\nadd_executable(user user.c ${{CMAKE_BINARY_DIR}}/{name})\n\
                 target_include_directories(user PRIVATE ${{CMAKE_BINARY_DIR}})\n\
                 add_test(NAME user COMMAND user)\n{UNIT_TESTS}"
            );
            let unit = format!("#include \"api.h\"\n{UNIT}");
            let user = format!("#include <{name}>\nint main(void) {{\n    return twice(3) != 6;\n}}\n");
            let project = Project::new(&cmake, &[("api.h", HEADER), ("unit.c", &unit), ("user.c", &user)]);
            // `file(COPY)` goes by the time of the file, to the second.
            project.0.ok("touch -d yesterday src/api.h");
            let chosen = project.measured("--coverage", generator).chosen_for("api.h", "n * 2", "n + 2");
            assert_eq!(chosen, ["idle", "unit", "user"], "{making} {generator}");
        }
    }
}

#[test]
fn code_of_a_generator_runs_everything() {
    let cmake = "add_executable(gen gen.c)\nadd_custom_command(OUTPUT six.h COMMAND gen >six.h DEPENDS gen)\n\
                 add_executable(user user.c six.h)\ntarget_include_directories(user PRIVATE ${CMAKE_BINARY_DIR})\n\
                 add_test(NAME user COMMAND user)";
    let generator = "#include <stdio.h>\nint twice(int);\nint main(void) {\n    printf(\"%d\\n\", twice(3));\n}\n";
    let user = "int six =\n#include <six.h>\n;\nint main(void) {\n    return six != 6;\n}\n";
    for options in GENERATORS {
        let project = Project::with_library(cmake, &[("gen.c", generator), ("user.c", user)]);
        let chosen = project.measured("--coverage", options).chosen_for("lib.c", "n * 2", "n + 2");
        assert_eq!(chosen, ["idle", "unit", "user"], "{options}");
    }
}

#[test]
fn a_target_that_only_lists_the_sources_or_runs_the_tests_widens_nothing() {
    let cmake = "add_custom_target(format COMMAND true ${CMAKE_SOURCE_DIR}/lib.c DEPENDS lib.c)\n\
                 add_custom_target(check COMMAND unit DEPENDS unit)\n\
                 add_custom_command(TARGET unit POST_BUILD COMMAND unit BYPRODUCTS list.txt)";
    for options in GENERATORS {
        let project = Project::with_library(cmake, &[]).measured("--coverage", options);
        assert_eq!(project.chosen_for("lib.c", "n * 2", "n * 3"), ["unit"], "{options}");
    }
}

/// `main` of a program that runs `twice`, and then does `ending` if the result is right.
fn program(before: &str, ending: &str) -> String {
    format!(
        "#define _GNU_SOURCE\n#include <stdlib.h>\n#include <sys/wait.h>\n#include <unistd.h>\n#include \"ends.h\"\n\
         int twice(int);\nint main(int argc, char** argv) {{\n    {before}\n    if (twice(3) != 6)\n        return 1;\n\
         \x20   {ending}\n    return 0;\n}}\n"
    )
}

#[test]
fn a_test_of_which_one_process_wrote_no_counters_runs() {
    let child = "int status;\n    if (fork())\n        return wait(&status) < 0 || status;";
    let programs = "add_executable(app app.c)\nadd_executable(bare app.c)\ntarget_link_options(bare PRIVATE -s)";
    let early = "if (argc > 1)\n        return 0;";
    for (command, before, ending) in [
        ("app $<TARGET_FILE:unit>", "", "execvpe(argv[1], argv + 1, environ);"),
        ("app", early, "execvpe(argv[0], (char*[]){argv[0], \"again\", 0}, environ);"),
        ("app", child, "_exit(0);"),
        ("app", "if (argc == 1)\n        return !!RUN(\"./app child\");", "LEAVE;"),
        ("sh -c \"./app first && ./app\"", early, "LEAVE;"),
        ("sh -c \"./app first && ./app | grep right\"", early, "write(1, \"right\", 5); abort();"),
        ("sh -c \"./app first && ./app; test $? = 139\"", early, CRASH),
        ("sh -c \"./unit; ./app | grep right\"", "", &format!("write(1, \"right\", 5); {CRASH}")),
        ("sh -c \"./unit; ./bare | grep right\"", "", &format!("write(1, \"right\", 5); {CRASH}")),
        ("sh ${CMAKE_SOURCE_DIR}/outer.sh", early, ""),
    ] {
        let cmake = format!("{programs}\nadd_test(NAME lossy COMMAND {command})");
        let files = [
            ("app.c", &*program(before, ending)),
            ("ends.h", "#define LEAVE _exit(0)\n#define RUN(command) system(command)\n"),
            ("outer.sh", "./app first && sh \"$(dirname \"$0\")/inner.sh\"\n"),
            ("inner.sh", "env -i ./app\n"),
        ];
        let project = Project::with_library(&cmake, &files).measured("--coverage", "-G Ninja");
        assert_eq!(project.chosen_for("lib.c", "n * 2", "n + 2"), ["lossy", "unit"], "{command} {ending}");
    }
}

#[test]
fn a_script_whose_programs_all_wrote_their_counters_is_left_out() {
    let cmake =
        "add_test(NAME quiet COMMAND sh -c \"./unit && ./unit\")\nadd_test(NAME busy COMMAND sh -c \"./unit x\")";
    let project = Project::with_library(cmake, &[]).measured("--coverage", "");
    assert_eq!(project.chosen_for("lib.c", "n * 2", "n * 3"), ["busy", "unit"]);
}

#[test]
fn a_source_that_is_included_in_an_optimized_build_runs_everything() {
    let cmake = "add_executable(whole whole.c)\nadd_test(NAME whole COMMAND whole)";
    let whole = "#include \"lib.c\"\nint main(void) {\n    return twice(3) != 6;\n}\n";
    let project = Project::with_library(cmake, &[("whole.c", whole)]).measured("--coverage -O2", "");
    assert_eq!(project.chosen_for("lib.c", "n * 2", "n + 2"), ["idle", "unit", "whole"]);
}

#[test]
fn layout_that_a_macro_turns_into_a_value_is_a_change() {
    let cmake = "add_executable(t t.c lib.c)\nadd_test(NAME t COMMAND t x)\nadd_test(NAME idle COMMAND t)";
    let library = "#include \"macros.h\"\nint f(void) {\n    return sizeof NAME(a+b) + HERE;\n}\n";
    let files = [
        ("macros.h", "#define NAME(x) #x\n#define LINE __LINE__\n#define HERE LINE\n"),
        ("lib.c", library),
        ("t.c", "int f(void);\nint main(int argc, char** argv) {\n    return argc > 1 && f() != 7;\n}\n"),
    ];
    let project = Project::new(cmake, &files).measured("--coverage", "");
    assert_eq!(project.chosen_for("lib.c", "a+b", "a + b"), ["t"]);
    project.0.write("src/lib.c", library);
    assert_eq!(project.chosen_for("lib.c", "int f", "// A comment.\nint f"), ["t"]);
}

#[test]
fn a_changed_module_runs_every_test_whose_python_may_be_unmeasured() {
    let cmake = r#"add_executable(app app.c)
set(run python -m coverage run)
set(here ${CMAKE_SOURCE_DIR})
add_test(NAME unit COMMAND ${run} ${here}/unit.py)
add_test(NAME other COMMAND ${run} ${here}/other.py)
add_test(NAME native COMMAND app)
add_test(NAME pipe COMMAND sh -c "./app && python ${here}/check.py")
add_test(NAME shell COMMAND app "python ${here}/check.py")
add_test(NAME child COMMAND ${run} ${here}/parent.py ${here}/check.py)
add_test(NAME narrow COMMAND ${run} --omit=*/reader.py ${here}/check.py)"#;
    let app = "#include <stdlib.h>\nint main(int argc, char** argv) {\n    if (argc > 1)\n\
               return !!system(argv[1]);\n    return 0;\n}\n";
    let files = [
        ("app.c", app),
        ("reader.py", "def twice(n):\n    return n * 2\n"),
        ("unit.py", "import reader\nassert reader.twice(2) == 4\n"),
        ("other.py", "assert 1 + 1 == 2\n"),
        ("check.py", "import reader\nassert reader.twice(3) == 6\n"),
        ("parent.py", "import subprocess, sys\nsubprocess.run(['python', sys.argv[1]], check=True)\n"),
    ];
    let sandbox = Project::new(cmake, &files).0.with_tool("coverage-py").with_env("PYTHONDONTWRITEBYTECODE", "1");
    let chosen = Project(sandbox).measured("--coverage", "").chosen_for("reader.py", "n * 2", "n + 2");
    assert_eq!(chosen, ["child", "narrow", "pipe", "shell", "unit"]);
}

#[test]
fn a_module_that_the_build_may_import_runs_everything() {
    let cmake = r#"add_custom_command(OUTPUT six.h COMMAND python ${CMAKE_SOURCE_DIR}/gen.py >six.h)
add_executable(user user.c six.h)
target_include_directories(user PRIVATE ${CMAKE_BINARY_DIR})
add_test(NAME user COMMAND user)
add_test(NAME unit COMMAND python -m coverage run ${CMAKE_SOURCE_DIR}/unit.py)"#;
    let files = [
        ("user.c", "int six =\n#include <six.h>\n;\nint main(void) {\n    return six != 6;\n}\n"),
        ("helper.py", "def twice(n):\n    return n * 2\n"),
        ("unit.py", "import helper\nassert helper.twice(2) == 4\n"),
        ("gen.py", "import helper\nprint(helper.twice(3))\n"),
    ];
    let sandbox = Project::new(cmake, &files).0.with_tool("coverage-py").with_env("PYTHONDONTWRITEBYTECODE", "1");
    assert_eq!(Project(sandbox).measured("--coverage", "").chosen_for("helper.py", "n * 2", "n + 2"), ["unit", "user"]);
}

#[test]
#[ignore = "needs Debian's clang"]
fn clang_narrows_to_the_function_as_gcc_does() {
    let library = format!("{LIBRARY}int other(void) {{\n    return 0;\n}}\n");
    let cmake = "add_executable(other other.c)\nadd_test(NAME other COMMAND other)";
    let files = [("lib.c", &*library), ("other.c", "int other(void);\nint main(void) {\n    return other();\n}\n")];
    for flags in ["--coverage", SOURCE_BASED, &format!("{SOURCE_BASED} -O2")] {
        let project = Project::with_library(cmake, &files).with_clang().measured(flags, "");
        assert_eq!(project.chosen_for("lib.c", "n * 2", "n * 3"), ["unit"], "{flags}");
    }
}

#[test]
#[ignore = "needs Debian's clang"]
fn a_function_that_a_test_leaves_by_an_exception_or_exit_counts_as_run() {
    let source = r#"#include <cstdlib>
void check(int n) {
    if (n == 1) throw n;
    if (n == 2)
        std::exit(0);
}
int f(int n) {
    check(n - 1);
    if (n > 5)
        return 1;
    return 2;
}
int main(int argc, char**) {
    try {
        check(0);
        if (argc > 1)
            return f(argc) * (argc < 4);
    } catch (int) {
    }
    return 0;
}
"#;
    let cmake = "add_executable(t t.cpp)\nadd_test(NAME idle COMMAND t)\nadd_test(NAME throws COMMAND t 2)\n\
                 add_test(NAME exits COMMAND t 2 3)\nadd_test(NAME returns COMMAND t 2 3 4)";
    let new = || Project::new(cmake, &[("t.cpp", source)]);
    for (project, flags) in
        [(new(), "--coverage"), (new().with_clang(), "--coverage"), (new().with_clang(), SOURCE_BASED)]
    {
        let chosen = project.measured(flags, "").chosen_for("t.cpp", "n - 1", "n + 1");
        assert_eq!(chosen, ["exits", "returns", "throws"], "{flags}");
    }
}

#[test]
#[ignore = "needs Debian's libgtest-dev"]
fn a_death_test_runs_whatever_its_name_and_other_cases_of_its_program_do_not() {
    tool("gtest-library");
    let cmake = "find_package(GTest REQUIRED)\nadd_executable(t t.cpp lib.cpp)\n\
                 target_link_libraries(t GTest::GTest GTest::Main)\ninclude(GoogleTest)\ngtest_discover_tests(t)";
    let tests = "#include <gtest/gtest.h>\nint twice(int);\nTEST(Twice, Works) {\n    EXPECT_EQ(twice(2), 4);\n}\n\
                 TEST(Twice, Dies) {\n    EXPECT_EXIT(_exit(twice(3)), testing::ExitedWithCode(6), \"\");\n}\n\
                 TEST(Other, Works) {\n    EXPECT_EQ(1, 1);\n}\n";
    let project = Project::new(cmake, &[("lib.cpp", LIBRARY), ("t.cpp", tests)]).measured("--coverage", "");
    assert_eq!(project.chosen_for("lib.cpp", "n * 2", "n + 2"), ["Twice.Dies", "Twice.Works"]);
}
