//! Device profiles of HIP programs. The compilers and LLVM's profile runtime are real, and the GPU is a stand-in
//! that runs each kernel's twin on the CPU. The expected counts follow from the sources in `fixtures/hip`.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use test_support::{Outcome, Sandbox, numbers, tool};

use crate::project::{Figures, fixtures};

const COVERAGE: &str = "-fprofile-instr-generate -fcoverage-mapping";
const EXACT: &str = "-Xarch_device -mllvm=-offload-pgo-sampling=0";
const MERGE: &str = "cov-merge --root . profiles build";
const MERGED: &str = "2354395295237490511_0.profraw";
/// Each letter makes `build/main` launch one kernel or two.
const RUN_ALL: &str = "build/main s c n l o";

fn with_clang(release: u32) -> Sandbox {
    let (sandbox, hip) = (Sandbox::new(), fixtures().join("hip"));
    let (rocm, profiles) = (sandbox.path("rocm"), sandbox.path("profiles/%p.profraw"));
    let sandbox = (sandbox.with_path(rocm.join("bin")).with_env("LD_LIBRARY_PATH", rocm.join("lib")))
        .with_env("TWINS", rocm.join("lib/twins.so"))
        .with_env("LLVM_PROFILE_FILE", profiles)
        .with_env("HIP", hip)
        .with_env("CLANG", tool(&format!("toolchain-clang-{release}")))
        .with_env("TOOLS", tool("hip-linker"));
    sandbox.ok("$HIP/setup.sh $CLANG $TOOLS && cp $HIP/*.hip $HIP/shared.hpp . && mkdir build && twins *.hip");
    sandbox
}

/// A program of two sources, and its shared library. Earlier profiles go.
fn build(sandbox: &Sandbox, flags: &str) {
    sandbox.ok(&format!(
        "set -e; rm -rf profiles; hipcc --offload-arch=gfx942 {flags} -shared -fPIC library.hip -o build/libkernels.so
         hipcc --offload-arch=gfx942 {flags} main.hip other.hip -Lbuild -lkernels -Wl,-rpath,$PWD/build -o build/main"
    ));
}

fn built() -> Sandbox {
    let sandbox = with_clang(23);
    build(&sandbox, &format!("{COVERAGE} {EXACT}"));
    sandbox
}

fn device_lines(merged: &Outcome, suite: &str, path: &str) -> BTreeMap<u32, u64> {
    let device = merged.file_in(suite, path).get("device").map(numbers).unwrap_or_default();
    merged.lines_in(suite, path).into_iter().filter(|(line, _)| device.contains(&(*line).into())).collect()
}

fn in_a_row(first: u32, counts: &[u64]) -> BTreeMap<u32, u64> {
    (first..).zip(counts.iter().copied()).collect()
}

#[track_caller]
fn has_the_counts_of_all_kernels(merged: &Outcome) {
    let mut main = in_a_row(2, &[8, 8, 3, 5, 5, 8, 0, 8, 0, 0, 0, 2, 2]);
    main.extend(in_a_row(17, &[2, 0, 2]));
    assert_eq!(device_lines(merged, "all", "main.hip"), main);
    assert_eq!(device_lines(merged, "all", "library.hip"), in_a_row(1, &[32, 32, 1, 32]));
    assert_eq!(device_lines(merged, "all", "shared.hpp"), in_a_row(13, &[6, 6, 6, 3, 6]));
    assert_eq!(merged.lines("other.hip")[&6], 16);
    assert_eq!(merged.branches("main.hip")[..2], [(3, vec![3, 5]), (7, vec![0, 8])]);
    assert_eq!(merged.lines("shared.hpp")[&7], 1, "only the host's call of `both` is saved");
    assert_eq!(merged.file_in("all", "main.hip")["unmeasured"], "15-16");
    assert_eq!(merged.file_in("all", "shared.hpp")["unmeasured"], "1-5,18-20");
    assert_eq!(merged.line_numbers("shared.hpp"), Vec::from_iter((6..=11).chain(13..=17)));
    assert_eq!(merged.finding_codes(), [""; 0]);
}

#[test]
#[ignore = "needs clang from conda-forge and lld from Debian"]
fn kernels_have_exact_counts_in_plain_and_compressed_bundles() {
    let sandbox = with_clang(23);
    for (version, flags) in [(None, ""), (Some(2), "--offload-compress -O2"), (Some(3), "--offload-compress")] {
        let bundler = sandbox.path("rocm/bin/clang-offload-bundler");
        std::fs::remove_file(&bundler).unwrap();
        let choice = version.map(|it| format!("COMPRESSED_BUNDLE_FORMAT_VERSION={it}")).unwrap_or_default();
        sandbox.write_program(bundler, format!("#!/bin/sh\n{choice} exec $TOOLS/clang-offload-bundler \"$@\"\n"));
        build(&sandbox, &format!("{COVERAGE} {EXACT} {flags}"));
        sandbox.ok("objcopy --dump-section .hip_fatbin=section build/main copy && rm copy");
        let start = version.map_or(*b"__CLA", |version| [b'C', b'C', b'O', b'B', version]);
        assert!(std::fs::read(sandbox.path("section")).unwrap().starts_with(&start), "{version:?}");

        let merged = sandbox.ok(&format!("{RUN_ALL} && {MERGE}"));
        has_the_counts_of_all_kernels(&merged);
        assert_eq!(merged.total("all")["device_lines"], json!({"found": 29, "hit": 24}));
        assert_eq!(sandbox.ok(&format!("{MERGE} | cov-merge")).figures(), merged.figures());
    }
}

#[test]
#[ignore = "needs clang from conda-forge and lld from Debian"]
fn each_architecture_counts_with_its_own_mapping() {
    let sandbox = with_clang(23);
    build(&sandbox, &format!("{COVERAGE} {EXACT} --offload-arch=gfx90a"));
    let merged = sandbox.ok(&format!("{RUN_ALL} && {MERGE}"));
    has_the_counts_of_all_kernels(&merged);
    assert_eq!(merged.lines("other.hip")[&4], 0);
    let lines = sandbox.ok(&format!("GPU=gfx90a:xnack- build/main o o && {MERGE}")).lines("other.hip");
    assert_eq!([lines[&2], lines[&4], lines[&6]], [48, 32, 16]);
}

#[test]
#[ignore = "needs clang from conda-forge and lld from Debian"]
fn sources_that_are_linked_into_one_code_object_keep_their_counts() {
    let sandbox = with_clang(23);
    sandbox.ok(&format!("hipcc --offload-arch=gfx942 {COVERAGE} {EXACT} -fgpu-rdc --hip-link *.hip -o build/main"));
    has_the_counts_of_all_kernels(&sandbox.ok(&format!("{RUN_ALL} && {MERGE}")));
}

#[test]
#[ignore = "needs clang from conda-forge and lld from Debian"]
fn device_functions_count_only_if_no_process_lost_their_counts() {
    let sandbox = built();
    let merged = sandbox.ok(&format!("UNTRACKED=1 build/main s n && {MERGE}"));
    let mut expected = in_a_row(1, &[3, 3, 0, 3, 3, 6, 6, 6]);
    expected.extend(in_a_row(13, &[0; 8]));
    assert_eq!(device_lines(&merged, "all", "shared.hpp"), expected);
    assert_eq!(merged.lines("main.hip")[&15], 0);

    let merged = sandbox.ok(&format!("build/main s && {MERGE}"));
    assert_eq!(merged.file_in("all", "shared.hpp")["unmeasured"], "1-5,18-20");
    assert_eq!(merged.lines("main.hip")[&2], 16);
}

#[test]
#[ignore = "needs clang from conda-forge and lld from Debian"]
fn kernels_that_never_ran_are_missed_only_if_their_counts_could_have_been_saved() {
    let merged = built().ok(&format!("build/main && {MERGE}"));
    assert_eq!(merged.total("all")["device_lines"], json!({"found": 29, "hit": 0}));
    assert_eq!(merged.file_in("all", "shared.hpp")["unmeasured"], "1-5,18-20");
    assert_eq!(merged.finding_codes(), ["kernels-undercounted"; 2]);
    merged.says("no device profile at all");
}

#[test]
#[ignore = "needs clang from conda-forge and lld from Debian"]
fn a_program_that_saves_nothing_is_named_even_if_others_save_their_counts() {
    let sandbox = built();
    sandbox
        .write("mute.hip", "__global__ void mute(int thread) {\n    thread = 1;\n}\nint main() { LAUNCH(mute, 4); }\n");
    let hipcc = format!("hipcc --offload-arch=gfx942 {COVERAGE} {EXACT} mute.hip -o build/mute");
    sandbox.ok(&format!("twins main.hip other.hip library.hip mute.hip -Wl,-z,muldefs && {hipcc} && {RUN_ALL}"));
    assert_eq!(sandbox.ok(MERGE).finding_codes(), [""; 0], "a program that never ran has nothing to save");

    let plain_runtime = "$($CLANG/cc -print-resource-dir)/lib/linux/libclang_rt.profile-$(uname -m).a";
    sandbox.ok(&format!("{hipcc} -u __llvm_profile_runtime -Wl,{plain_runtime} && build/mute"));
    let merged = sandbox.ok(MERGE).says("build/mute").says("link libclang_rt.profile_rocm before");
    assert_eq!(merged.finding_codes(), ["no-device-profile"]);

    let merged = sandbox.ok(&format!("rm -r profiles; {hipcc} && build/mute && {RUN_ALL} && {MERGE}"));
    assert_eq!((merged.lines("mute.hip")[&2], merged.finding_codes().len()), (4, 0));
}

#[test]
#[ignore = "needs clang from conda-forge and Debian"]
fn clang_22_saves_nothing_so_its_kernels_are_unmeasured() {
    let sandbox = with_clang(22);
    build(&sandbox, COVERAGE);
    let merged = sandbox.ok(&format!("build/main && {MERGE}"));
    assert_eq!(merged.total("all").get("device_lines"), None);
    assert_eq!(merged.file_in("all", "main.hip")["unmeasured"], "2-19");
    assert_eq!(merged.file_in("all", "shared.hpp")["unmeasured"], "1-5,13-20");
    assert_eq!(merged.finding_codes(), ["kernels-unmeasured"; 2]);
    merged.says("before clang 23");
}

#[test]
#[ignore = "needs clang from conda-forge and lld from Debian"]
fn sampling_and_a_file_name_that_loses_counts_are_reported() {
    let sandbox = with_clang(23);
    build(&sandbox, COVERAGE);
    let merged = sandbox.ok(&format!("build/main s && {MERGE}")).says("count only some blocks").says(EXACT);
    assert_eq!(merged.finding_codes(), ["kernels-undercounted"]);

    // No symbol is left to tell by.
    let stripped = format!("{COVERAGE} {EXACT} -Xoffload-linker --strip-all");
    build(&sandbox, &stripped);
    sandbox.ok(&format!("build/main s && {MERGE}")).says("may count");
    build(&sandbox, &format!("{stripped} -frecord-command-line"));
    has_the_counts_of_all_kernels(&sandbox.ok(&format!("{RUN_ALL} && {MERGE}")));

    // A real %m would make LLVM overwrite the host's file in some runs, so this is the name that it stands for.
    let merged = sandbox.ok(&format!("rm -r profiles; LLVM_PROFILE_FILE=profiles/{MERGED} build/main s && {MERGE}"));
    assert_eq!(merged.says("%p instead of %m").finding_codes(), ["kernels-undercounted"]);
    let merged = sandbox.run(&format!("cp profiles/gfx*.1.* profiles/{MERGED} && {MERGE}")).exits(3);
    assert_eq!(merged.reports("bad-report").says("overwrote the host's").lines("main.hip")[&2], 8);
}

#[test]
#[ignore = "needs clang from conda-forge and lld from Debian"]
fn a_device_profile_that_fits_no_code_or_has_been_merged_is_named() {
    let sandbox = built();
    sandbox.ok(
        "build/main s && mkdir old && mv profiles/gfx* old && sed -i 's/thread > 100/thread \\&\\& thread/' main.hip",
    );
    build(&sandbox, &format!("{COVERAGE} {EXACT}"));
    let merged = sandbox.run(&format!("build/main && {MERGE} old")).exits(3).says("no GPU code in the build matches");
    let errors = Vec::from_iter(merged.records("finding").into_iter().filter(|it| it["code"] == "bad-report"));
    assert!(errors.iter().all(|error| error["file"].as_str().unwrap().starts_with("old/gfx942")), "{errors:?}");
    assert_eq!(errors.len(), 3);
    assert_eq!([merged.lines("main.hip")[&2], merged.lines("shared.hpp")[&7]], [0, 1]);

    // A newer release's, which is left to LLVM's tools.
    let newer = "for file in old/*; do printf '\\x0c' | dd of=$file bs=1 seek=8 conv=notrunc; done";
    sandbox.ok("rm old/* && build/main s && mv profiles/gfx* old");
    sandbox.run(&format!("{newer}; {MERGE} old --llvm-dir $TOOLS")).exits(3).says("it is a device profile");

    sandbox.write("text", "_Z4bothi\n24\n1\n5\n");
    let merge =
        "$TOOLS/llvm-profdata merge text -o all.profdata; cov-merge --root . all.profdata build --llvm-dir $TOOLS";
    assert_eq!(sandbox.ok(merge).says(".profraw files").finding_codes(), ["kernels-unmeasured"]);

    // With no build ID, it is the kernel's control flow that gives it away.
    sandbox.ok("sed -i s/--build-id/--build-id=none/ rocm/bin/hipcc");
    build(&sandbox, &format!("{COVERAGE} {EXACT}"));
    sandbox.ok("build/main s l && mv profiles/gfx* . && cp $HIP/main.hip .");
    build(&sandbox, &format!("{COVERAGE} {EXACT}"));
    let merged = sandbox.run(&format!("build/main && {MERGE} gfx*")).exits(3);
    assert_eq!(merged.finding_codes(), ["bad-report"]);
    assert_eq!([merged.lines("main.hip")[&2], merged.lines("library.hip")[&1]], [0, 32]);
}

#[test]
#[ignore = "needs clang from conda-forge and lld from Debian"]
fn a_damaged_bundle_is_named_and_the_rest_still_counts() {
    let sandbox = with_clang(23);
    let plain: &[usize] = &[0, 24, 48, 4096, 4096 + 40];
    for (flags, magic, places) in
        [("", "__CLANG_OFFLOAD_BUNDLE__", plain), ("--offload-compress", "CCOB", &[4, 8, 16, 32])]
    {
        build(&sandbox, &format!("{COVERAGE} {EXACT} {flags}"));
        sandbox.ok("build/main s");
        let sound = std::fs::read(sandbox.path("build/libkernels.so")).unwrap();
        let start = (0..sound.len()).step_by(4096).find(|at| sound[*at..].starts_with(magic.as_bytes())).unwrap();
        for place in places {
            let mut damaged = sound.clone();
            damaged[start + place..][..8].fill(0x7f);
            sandbox.write("build/libkernels.so", damaged);
            let merged = sandbox.run(&format!("ulimit -v 2000000; {MERGE} --jobs 2")).exits(3);
            let merged = merged.says("libkernels.so").reports("bad-report").says("GPU code");
            assert_eq!(merged.lines("main.hip")[&2], 8, "{flags} {place}");
            assert_eq!(merged.file_in("all", "library.hip")["unmeasured"], "1-4", "{flags} {place}");
        }
    }
}

#[test]
#[ignore = "needs clang from conda-forge and lld from Debian"]
fn kernels_of_one_name_are_told_apart_by_their_programs_or_are_unmeasured() {
    let sandbox = with_clang(23);
    let kernel = "__global__ void same(int thread) {\n    thread = 1;\n}\n";
    for name in ["a", "b"] {
        sandbox.write(format!("{name}.hip"), format!("{kernel}int main() {{ LAUNCH(same, 4); }}\n"));
        sandbox.write(format!("local_{name}.hip"), format!("static {kernel}void {name}() {{ LAUNCH(same, 4); }}\n"));
    }
    let hipcc = format!("hipcc --offload-arch=gfx942 {COVERAGE} {EXACT}");
    sandbox.ok(&format!("twins a.hip && {hipcc} a.hip -o build/a && {hipcc} b.hip -o build/b && build/b"));
    let merged = sandbox.ok(MERGE);
    assert_eq!([merged.lines("a.hip")[&2], merged.lines("b.hip")[&2]], [0, 4]);

    // Only a function that is not static can be found among the twins.
    sandbox.write("twin.hip", format!("void same(int) asm(\"_ZL4samei\");\n{kernel}"));
    sandbox.write("start.hip", "void b();\nint main() { b(); }\n");
    sandbox.ok(&format!("rm -r profiles build/*; twins twin.hip && {hipcc} start.hip local_b.hip -o build/one"));
    assert_eq!(sandbox.ok(&format!("build/one && {MERGE}")).lines("local_b.hip")[&2], 4);
    sandbox.ok(&format!("rm -r profiles; {hipcc} start.hip local_?.hip -o build/one"));
    let merged = sandbox.ok(&format!("build/one && {MERGE}")).reports("kernels-unmeasured").says("rename");
    for path in ["local_a.hip", "local_b.hip"] {
        assert_eq!(merged.file_in("all", path)["unmeasured"], "1-3");
    }
}

#[test]
#[ignore = "needs clang from conda-forge and lld from Debian"]
fn a_library_of_nothing_but_kernels_counts() {
    let sandbox = with_clang(23);
    sandbox.write("only.hip", "__global__ void only(int thread) {\n    thread = 1;\n}\n");
    sandbox.write("start.hip", "__global__ void only(int);\nint main() { LAUNCH(only, 4); }\n");
    let hipcc = format!("hipcc --offload-arch=gfx942 {COVERAGE} {EXACT}");
    let merged = sandbox.ok(&format!(
        "set -e; twins only.hip; {hipcc} -shared -fPIC only.hip -o build/libonly.so
         {hipcc} start.hip -Lbuild -lonly -Wl,-rpath,$PWD/build -o build/start; build/start; {MERGE}"
    ));
    assert_eq!(sandbox.ok("readelf -SW build/libonly.so | grep -c __llvm_covmap || true").stdout, "0\n");
    assert_eq!(merged.lines("only.hip"), in_a_row(1, &[4, 4, 4]));
    assert_eq!(merged.finding_codes(), [""; 0]);
}

const FORKS: &str = r#"__global__ void forked(int thread) {
    thread = 1;
}
extern "C" { int fork(); int wait(int*); void __llvm_profile_set_filename(const char*); }
int main(int count, char**) {
    for (int child = 0; child < 2; ++child, wait(nullptr))
        if (fork() == 0) {
#ifdef __HIP__
            if (count > 1) __llvm_profile_set_filename("profiles/child-%p.profraw");
#endif
            LAUNCH(forked, 4);
            break;
        }
}
"#;

#[test]
#[ignore = "needs clang from conda-forge and lld from Debian"]
fn forked_children_that_overwrite_each_others_counts_are_reported() {
    let sandbox = with_clang(23);
    sandbox.write("forks.hip", FORKS);
    sandbox.ok(&format!("twins forks.hip && hipcc --offload-arch=gfx942 {COVERAGE} {EXACT} forks.hip -o build/forks"));
    let merged = sandbox.ok(&format!("build/forks && {MERGE}")).reports("kernels-undercounted").says("forked");
    assert_eq!((merged.lines("forks.hip")[&2], merged.finding_codes().len()), (4, 1));
    let merged = sandbox.ok(&format!("rm -r profiles; build/forks renamed && {MERGE}"));
    assert_eq!((merged.lines("forks.hip")[&2], merged.finding_codes().len()), (8, 0));
}

/// gpu-run may have something to say about this machine's GPUs.
fn merge_findings(piped: &Outcome) -> Vec<Value> {
    piped.records("finding").into_iter().filter(|finding| finding["tool"] == "cov-merge").collect()
}

const TESTS: &str = r#"
add_test(twice sh -c "./main s && ./main s")
add_test(library sh -c "./main l")
add_test(own sh -c "LLVM_PROFILE_FILE=own.profraw ./main c")
set_tests_properties(twice PROPERTIES LABELS unit)
set_tests_properties(library own PROPERTIES LABELS integration)
"#;

#[test]
#[ignore = "needs clang from conda-forge and lld from Debian"]
fn gpu_run_keeps_the_counts_of_every_process_by_suite_and_by_test() {
    let sandbox = built();
    sandbox.write("build/CTestTestfile.cmake", TESTS);
    sandbox.write("rocm-ci.toml", "[suites]\nunit = [\"unit\"]\nintegration = [\"integration\"]\n");
    let by_suite = sandbox.ok("gpu-run build --coverage | cov-merge --root .");
    let counts = |suite| {
        [("main.hip", 2), ("library.hip", 1), ("shared.hpp", 13)]
            .map(|(path, line)| by_suite.lines_in(suite, path)[&line])
    };
    assert_eq!(["unit", "integration", "all"].map(counts), [[16, 0, 0], [0, 32, 4], [16, 32, 4]]);
    assert_eq!(merge_findings(&by_suite), [""; 0]);

    let by_test = sandbox.ok("gpu-run build --coverage=test | cov-merge --root .");
    assert_eq!(by_test.figures(), by_suite.figures());
    let names = by_test.records("test-index")[0]["tests"].clone();
    let tests_of = |path: &str, line: u64| {
        let map = by_test.records("test-map").into_iter().find(|map| map["path"] == path).unwrap();
        let groups = map["groups"].as_array().unwrap().iter().filter(|group| numbers(&group["lines"]).contains(&line));
        Vec::from_iter(groups.flat_map(|group| numbers(&group["tests"])).map(|at| names[at as usize].clone()))
    };
    assert_eq!(
        [tests_of("main.hip", 4), tests_of("library.hip", 3), tests_of("shared.hpp", 16)],
        [["twice"], ["library"], ["own"]]
    );
    assert_eq!(tests_of("main.hip", 8), [""; 0]);

    sandbox.write("build/quit.hip", "extern \"C\" void _exit(int);\nint main() { _exit(0); }\n");
    sandbox.write("build/CTestTestfile.cmake", "add_test(quit ./quit)");
    sandbox.ok(&format!("rm rocm-ci.toml; hipcc --offload-arch=gfx942 {COVERAGE} build/quit.hip -o build/quit"));
    assert_eq!(sandbox.ok("gpu-run build --coverage").records("result")[0]["counters_lost"], true);
}

#[test]
#[ignore = "needs clang from conda-forge and lld from Debian"]
fn processes_share_one_file_if_only_the_host_is_instrumented() {
    let sandbox = with_clang(23);
    build(&sandbox, "-Xarch_host -fprofile-instr-generate -Xarch_host -fcoverage-mapping --offload-compress");
    sandbox.write("build/CTestTestfile.cmake", "add_test(thrice sh -c \"./main && ./main && ./main\")");
    let merged = sandbox.ok("gpu-run build --coverage | cov-merge --root .");
    assert_eq!(sandbox.ok("find build/Testing/gpu-run/latest/ -name '*.profraw' | wc -l").stdout, "2\n");
    assert_eq!(merged.lines("main.hip")[&22], 3);
    assert_eq!(merged.file_in("all", "main.hip")["unmeasured"], "2-19");
    assert_eq!(merge_findings(&merged), [""; 0]);
}

const PROJECT: &str = "cmake_minimum_required(VERSION 3.16)
project(kernels C CXX)
foreach(language C CXX)
    set(CMAKE_${language}_STANDARD_LIBRARIES \"-Wl,--allow-shlib-undefined -L${CMAKE_SOURCE_DIR}/rocm/lib -lamdhip64\")
endforeach()
set_source_files_properties(main.hip other.hip library.hip PROPERTIES LANGUAGE CXX COMPILE_OPTIONS -xhip)
add_library(kernels SHARED library.hip)
add_executable(main main.hip other.hip)
target_link_libraries(main kernels)

add_library(archive STATIC library.hip)
add_library(between STATIC between.cpp)
target_link_libraries(between PRIVATE archive)
install(TARGETS archive between EXPORT installed)
install(EXPORT installed DESTINATION lib)
# GCC cannot link with the sysroot of conda's clang.
unset(CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
foreach(language C CXX)
    add_executable(by_${language} start.c)
    target_link_libraries(by_${language} between)
    set_target_properties(by_${language} PROPERTIES LINKER_LANGUAGE ${language})
endforeach()
add_executable(host_only empty.cpp)
";

/// The stand-in links its device library itself, so this names a resource directory that seems to have one.
/// Links go to plain clang, since the stand-in's hipcc would add the library that saves device counts.
const WRAPPER: &str = r#"#!/bin/sh
[ "$1" = -print-resource-dir ] && exec echo "${0%/*}"
[ "$1" = --version ] && echo 'HIP version: 7.15'
case "$*" in *-xhip*) exec hipcc --offload-arch=gfx942 "$@" ;; esac
exec $CLANG/c++ "$@"
"#;

#[test]
#[ignore = "needs clang from conda-forge and lld from Debian"]
fn coverage_cmake_counts_the_kernels_if_clang_has_both_libraries() {
    let sandbox = with_clang(23).with_tool("cmake-4.4").with_tool("ninja").with_env("CC", "gcc");
    sandbox.write("CMakeLists.txt", PROJECT);
    sandbox.write("between.cpp", "void from_library();\nextern \"C\" void between() { from_library(); }\n");
    sandbox.write("start.c", "void between(void);\nint main(void) { between(); }\n");
    sandbox.write("empty.cpp", "int main() {}\n");
    sandbox.write_program("resources/c++", WRAPPER);
    let configure = "cov-merge --cmake-file >build/c.cmake &&
        CXX=$PWD/resources/c++ cmake -B build -G Ninja -DCMAKE_PROJECT_INCLUDE=$PWD/build/c.cmake >&2";
    for (lacking, library) in [("profile for amdgcn", "profile-amdgcn"), ("profile_rocm", "profile_rocm-x86_64")] {
        sandbox.ok(configure).says("CXX kernels are not measured").says(&format!("has no libclang_rt.{lacking}"));
        sandbox.write(format!("resources/lib/linux/libclang_rt.{library}.a"), "");
    }
    sandbox.ok(configure).says("CXX kernels are measured by clang");
    // The build directory holds GCC's data too, and has to be searched for clang's programs all the same.
    sandbox.ok(&format!("cmake --build build && test -f build/CMakeFiles/by_C.dir/start.c.gcno && {RUN_ALL}"));
    has_the_counts_of_all_kernels(&sandbox.ok(MERGE));

    let merged = sandbox.ok(&format!("rm -r profiles; build/by_C && build/by_CXX && build/host_only && {MERGE}"));
    assert_eq!((merged.lines("library.hip")[&1], merged.lines("empty.cpp")[&1]), (64, 1));
    assert_eq!(merged.finding_codes(), [""; 0]);
    sandbox.ok("nm build/by_C | grep -q hipLaunchKernel && ! nm build/host_only | grep hipLaunchKernel");
    sandbox.ok("cmake --install build --prefix installed && ! grep -r profile_rocm installed/lib/*.cmake");
}
