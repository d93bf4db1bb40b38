//! What the launcher makes of real compilations.

use serde_json::{Value, json};
use test_support::{Sandbox, numbers};

use crate::project::{SOURCES, assert_counts, build, copy, lines, record};
use crate::random;

const KERNEL: &str = "__global__ void fill(int *out) {\n    *out = 1;\n}\nint main() { fill<<<1, 1>>>(nullptr); }\n";

/// No GPU is visible, so the results are the same on a machine that has one.
fn sandbox(nvcc: &str) -> Sandbox {
    let sandbox = Sandbox::new().with_tool("toolchain-gcc-12").with_tool(nvcc).with_env("NVCC_CCBIN", "g++-12");
    sandbox.write("fill.cu", KERNEL);
    sandbox.with_env("CUDA_VISIBLE_DEVICES", "")
}

fn notes(sandbox: &Sandbox, object: &str) -> Value {
    serde_json::from_str(&sandbox.read(format!("{object}.kcno"))).unwrap()
}

/// ptxas accepts the counters for two architectures, and each line with a comment has one.
fn an_unmodified_project_builds(nvcc: &str, options: &str) {
    let sandbox = sandbox(nvcc).with_tool("cmake");
    let flags = "-Xcompiler=--coverage,-Wall,-Wextra,-Werror -Werror=all-warnings --threads=2";
    let built = build(
        &sandbox,
        &format!(
            "'-DCMAKE_CUDA_ARCHITECTURES=75;90' '-DCMAKE_CUDA_FLAGS={flags}' -DCMAKE_EXE_LINKER_FLAGS=--coverage \
             -DCMAKE_SHARED_LINKER_FLAGS=--coverage {options}"
        ),
    );
    assert!(!built.stdout.contains("warning"), "{}", built.stdout);
    assert_eq!(notes(&sandbox, "build/CMakeFiles/shapes.dir/shapes.cu.o")["modules"].as_array().unwrap().len(), 2);
    assert!(sandbox.ok("cmake --build build").stdout.contains("no work to do"));

    let unrun = sandbox.run("cov-merge build").exits(3);
    assert_eq!(unrun.finding_codes(), ["no-coverage"]);
    assert_counts(&sandbox, &unrun, |_| 0);
    let paths = Vec::from_iter(unrun.records("coverage").iter().map(|file| file["path"].clone()));
    assert_eq!(paths, SOURCES);
    assert_eq!(record(&unrun, "all", "shapes.cu").get("unmeasured"), None);
    let label = sandbox.read("shapes.cu").lines().position(|line| line.trim() == "case 1:").unwrap() as u64 + 1;
    assert!(!lines(&record(&unrun, "all", "shapes.cu")).contains_key(&label));

    // The launches fail, so the host's stubs run and the kernels do not.
    let ran = sandbox.run("gpu-run --gpus none --coverage=test build | cov-merge").exits(1);
    assert_eq!(ran.finding_codes(), [""; 0]);
    let shapes = record(&ran, "all", "shapes.cu");
    let (device, counts) = (numbers(&shapes["device"]), lines(&shapes));
    assert!(counts.values().any(|count| *count > 0));
    // The lambda's first and last lines are the host's too.
    assert!(device.iter().filter(|line| **line < 90).all(|line| counts[line] == 0), "{shapes}");
    assert_eq!(ran.records("coverage-total")[0]["device_lines"]["hit"], 0);
}

#[test]
#[ignore = "needs conda-forge's nvcc"]
fn nvcc_12_builds_an_unmodified_project() {
    an_unmodified_project_builds("nvcc-12", "'-DCMAKE_CUDA_COMPILER_LAUNCHER=kernel-cov;--hit-or-miss'");
}

#[test]
#[ignore = "needs conda-forge's nvcc"]
fn nvcc_13_builds_an_unmodified_project() {
    an_unmodified_project_builds("nvcc-13", "-DCMAKE_BUILD_TYPE=Release");
}

/// From sm_100 on, nvcc has another device compiler, which gives locations by other rules.
#[test]
#[ignore = "needs conda-forge's nvcc"]
fn the_counters_of_random_code_count_what_runs() {
    let builds = [("nvcc-12", "sm_80"), ("nvcc-13", "sm_90"), ("nvcc-13", "sm_100"), ("nvcc-13", "sm_120 -G")];
    for (seed, (nvcc, architecture)) in (1..).zip(builds) {
        let sandbox = sandbox(nvcc);
        let truth = random::write_source(&sandbox, seed, 150);
        let merged = sandbox.ok(&format!(
            "kernel-cov nvcc -w -arch={architecture} -Xptxas -O0 -c random.cu --keep &&
             python3 interpret.py random.ptx random.o.kcno >random.o.kcda && cov-merge random.o.kcda --root ."
        ));
        // With -G, the inlined copies of a line do not add up.
        let most = if architecture.ends_with("-G") { 1 } else { u64::MAX };
        random::assert_counts_follow(&truth, &sandbox, &merged, |count| count.min(most));
    }
}

#[test]
#[ignore = "needs conda-forge's nvcc"]
fn every_launch_passes_the_runtime_and_a_process_that_dies_is_reported() {
    for nvcc in ["nvcc-12", "nvcc-13"] {
        let sandbox = sandbox(nvcc);
        copy(&sandbox, "endings/.");
        sandbox.ok("kernel-cov nvcc -G endings.cu reset.cpp -o endings
            objdump -dC endings | grep -A80 '^[0-9a-f]* <__device_stub__Z7countedl' | grep 'call.*PopCall.*dim3'");
        let whole =
            sandbox.run("./endings child-exec && ./endings child-exit && ./endings exit-in-thread && cov-merge .");
        assert_eq!(whole.finding_codes(), ["no-coverage"]);
        assert_eq!(lines(&record(&whole, "all", "endings.cu"))[&16], 0);

        let lost = sandbox.run("./endings _exit; cov-merge .").reports("counters-lost").says("_exit");
        assert_eq!(record(&lost, "all", "endings.cu")["unmeasured"], "14-17,19-22");
        sandbox.ok("KERNEL_COV_DIR=missing ./endings return").says("kernel-cov: cannot write missing/");
    }
}

#[test]
#[ignore = "needs conda-forge's nvcc"]
fn what_cannot_have_counters_is_built_without_and_is_unmeasured() {
    let sandbox = sandbox("nvcc-13");
    // Only an optimiser removes the call.
    let needs_optimiser = "__device__ int undefined();\n__device__ bool never() { return false; }\n";
    sandbox.write(
        "dead.cu",
        KERNEL
            .replace("*out = 1;", "*out = never() ? undefined() : 1;")
            .replace("__global__", &format!("{} __global__", needs_optimiser.replace('\n', " "))),
    );
    for (arguments, source, cause) in [
        ("-dc -dlto -arch=sm_80", "fill.cu", "device LTO"),
        ("-dc -gencode arch=compute_80,code=sm_80 -gencode arch=compute_80,code=lto_80", "fill.cu", "device LTO"),
        ("-ptx", "fill.cu", "loads itself"),
        ("-c", "dead.cu", "with counters, nvcc fails"),
    ] {
        sandbox
            .ok(&format!("rm -rf out; mkdir out; kernel-cov nvcc {arguments} {source} -o out/made; test -s out/made"))
            .says(cause);
        let merged = sandbox.run("cov-merge out --root .").reports("kernels-unmeasured").says(cause);
        let file = record(&merged, "all", source);
        assert_eq!(json!([file["lines"], file["unmeasured"]]), json!([[], "1-3"]), "{arguments}");
    }
}

#[test]
#[ignore = "needs conda-forge's nvcc"]
fn a_function_that_nothing_calls_is_missed_even_if_it_uses_an_undefined_one() {
    let uncalled =
        "__device__ int undefined();\n__device__ void uncalled() {\n    printf(\"%p\", malloc(undefined()));\n}\n";
    for nvcc in ["nvcc-12", "nvcc-13"] {
        let sandbox = sandbox(nvcc);
        sandbox.write("fill.cu", format!("#include <cstdio>\n{uncalled}{KERNEL}"));
        assert_eq!(sandbox.ok("kernel-cov nvcc fill.cu -o fill").stderr, "");
        assert_eq!(lines(&record(&sandbox.run("cov-merge ."), "all", "fill.cu"))[&4], 0);
        sandbox.run("sed -i 's/.out = 1/uncalled()/' fill.cu && kernel-cov nvcc fill.cu").exits(255).says("undefined");
    }
}

const AWKWARD: &str = r#"__device__ __forceinline__ int tripled(int value) { return 3 * value; }
__device__ int uncalled(int value) { return tripled(value) + 1; }
__device__ int for_newer_gpus(int value) { asm("redux.sync.add.s32 %0, %0, -1;" : "+r"(value)); return value; }
__global__ void spin(int *out) {
    *out = tripled(*out);
    asm volatile("{ .reg .pred p; .reg .u32 v; L: ld.volatile.u32 v, [%0]; setp.eq.u32 p, v, 0; @p bra L; }" ::"l"(out));
}
"#;

#[test]
#[ignore = "needs conda-forge's nvcc"]
fn uncalled_one_line_functions_and_loops_in_assembly_are_measured() {
    for nvcc in ["nvcc-12", "nvcc-13"] {
        let sandbox = sandbox(nvcc);
        sandbox.write("awkward.cu", AWKWARD);
        assert_eq!(sandbox.ok("kernel-cov nvcc -arch=sm_75 -c awkward.cu").stderr, "");
        assert_eq!(record(&sandbox.run("cov-merge ."), "all", "awkward.cu")["device"], "1-7");
    }
}

const SHARING_LINES: &str = "__device__ __forceinline__ int later(int value);
__device__ int with_lambda(int value) {
    auto twice = [](int other) { return 2 * other; };
    if (value > 3)
        return -1;
    return twice(value) + later(value);
}
template <int N> __device__ int scaled(int value) {
    if (value > N)
        return 0;
    return value * N;
}
template __device__ int scaled<2>(int);
__device__ __forceinline__ int later(int value) { return value * 3; }
__global__ void kernel(int *out) { *out = scaled<3>(later(*out)); }
";

#[test]
#[ignore = "needs conda-forge's nvcc"]
fn an_uncalled_function_is_missed_even_if_it_shares_lines_with_others() {
    let sandbox = sandbox("nvcc-13");
    sandbox.write("sharing.cu", SHARING_LINES);
    for (flags, functions) in [("", 5), ("-rdc=true", 5), ("-arch=sm_100", 5), ("-G -rdc=true", 4)] {
        sandbox.ok(&format!("kernel-cov nvcc -std=c++17 {flags} -c sharing.cu"));
        let file = record(&sandbox.run("cov-merge . --raw"), "all", "sharing.cu");
        assert!([2, 4, 5, 6, 10].iter().all(|line| lines(&file).contains_key(line)), "{flags}: {file}");
        assert!(file["functions"].as_array().unwrap().len() >= functions, "{flags}: {file}");
    }
}

#[test]
#[ignore = "needs conda-forge's nvcc"]
fn a_program_that_uses_thrust_is_measured() {
    for nvcc in ["nvcc-12", "nvcc-13"] {
        let sandbox = sandbox(nvcc);
        copy(&sandbox, "results.cu");
        assert_eq!(sandbox.ok("kernel-cov nvcc -std=c++17 -arch=sm_90 -c results.cu").stderr, "");
        assert_eq!(notes(&sandbox, "results.o")["modules"].as_array().unwrap().len(), 1);
    }
}

#[test]
#[ignore = "needs conda-forge's nvcc"]
fn a_dry_run_that_fails_is_not_taken_for_a_command_without_kernels() {
    let sandbox = sandbox("nvcc-12").with_env("NVCC_APPEND_FLAGS", "--threads=2");
    let targets = "-gencode arch=compute_75,code=sm_75 -gencode arch=compute_80,code=sm_80";
    sandbox.ok(&format!("kernel-cov nvcc {targets} -c fill.cu -o fill.o")).says("nvcc --dryrun fails");
    assert_eq!(record(&sandbox.run("cov-merge ."), "all", "fill.cu")["unmeasured"], "1-3");
}

#[test]
#[ignore = "needs conda-forge's nvcc"]
fn the_compilers_errors_and_other_jobs_are_left_alone() {
    let sandbox = sandbox("nvcc-13");
    sandbox.write("wrong.cu", "__global__ void wrong() { undeclared = 1; }\n");
    for arguments in ["-c wrong.cu", "-c missing.cu", "--no-such-option", "--version", "-c fill.cu -o missing/fill.o"] {
        let (plain, launched) =
            (sandbox.run(&format!("nvcc {arguments}")), sandbox.run(&format!("kernel-cov nvcc {arguments}")));
        let first_lines = |text: &str| text.lines().next().map(|line| line.replace(char::is_numeric, ""));
        assert_eq!((launched.status, launched.stdout), (plain.status, plain.stdout), "{arguments}");
        assert_eq!(launched.stderr.lines().count(), plain.stderr.lines().count(), "{}", launched.stderr);
        assert!(!first_lines(&launched.stderr).unwrap_or_default().contains("kernel-cov"));
    }
    sandbox.ok("kernel-cov nvcc -M fill.cu | grep -c cuda_runtime.h; ! ls *.kc*");
    sandbox.run("kernel-cov nvcc -c fill.cu wrong.cu").exits(2).says("several object files");
}

#[test]
#[ignore = "needs conda-forge's nvcc"]
fn odd_paths_work_and_notes_do_not_outlive_their_object() {
    let sandbox = sandbox("nvcc-13");
    let dir = "é x,y=z%s";
    sandbox.ok(&format!("mkdir '{dir}' && cp fill.cu '{dir}' && cd '{dir}' && kernel-cov nvcc fill.cu && ./a.out"));
    assert_eq!(record(&sandbox.run("cov-merge . --root ."), "all", &format!("{dir}/fill.cu"))["device"], "1-3");

    sandbox.ok(&format!("cd '{dir}' && strip a.out && rm a.out.kcda"));
    assert_eq!(record(&sandbox.run("cov-merge . --root ."), "all", &format!("{dir}/fill.cu"))["device"], "1-3");

    sandbox.ok(&format!("cd '{dir}' && kernel-cov --exclude . nvcc fill.cu && ! ls a.out.kcda"));
    assert_eq!(notes(&sandbox, &format!("{dir}/a.out"))["modules"], json!([]));

    sandbox.ok("kernel-cov nvcc -c fill.cu && nvcc -c fill.cu");
    let merged = sandbox.run("cov-merge fill.o.kcno --root .").says("built again without kernel-cov");
    assert!(merged.records("coverage").is_empty());
}

#[test]
#[ignore = "needs conda-forge's nvcc"]
fn flags_from_the_environment_reach_the_compiler_as_they_are() {
    for nvcc in ["nvcc-12", "nvcc-13"] {
        let sandbox =
            sandbox(nvcc).with_env("NVCC_PREPEND_FLAGS", " -DA=1 -DB=2").with_env("NVCC_APPEND_FLAGS", "-DC=3");
        sandbox.write("fill.cu", format!("{KERNEL}static_assert(A + B == C, \"\");\n"));
        assert_eq!(sandbox.ok("kernel-cov nvcc -c fill.cu").stderr, "");
        assert_eq!(notes(&sandbox, "fill.o")["modules"].as_array().unwrap().len(), 1);
    }
}

#[test]
#[ignore = "needs conda-forge's nvcc"]
fn a_command_that_cannot_be_repeated_runs_once() {
    let sandbox = sandbox("nvcc-13");
    for source in ["-", "/dev/stdin"] {
        sandbox.run(&format!("echo 'int x = ;' | kernel-cov nvcc -x cu -c {source} -o x.o")).exits(2).says("expected");
    }
    sandbox.ok("kernel-cov nvcc -x cu -c - -o x.o <fill.cu; nm x.o | grep -q fill").says("read only once");

    sandbox.write("fails.cu", "#include <stdlib.h>\nint main() { return !system(\"echo ran >>log\"); }\n");
    sandbox.run("kernel-cov nvcc --run fails.cu").exits(1);
    assert_eq!(sandbox.read("log"), "ran\n");
}

#[test]
#[ignore = "needs conda-forge's nvcc"]
fn a_dry_run_changes_no_file_and_a_missing_exclusion_is_named() {
    let sandbox = sandbox("nvcc-13");
    sandbox.ok("kernel-cov --exclude third_party nvcc fill.cu && ./a.out").says("third_party excludes nothing");
    sandbox.ok("cksum a.out* >before && kernel-cov nvcc --dryrun fill.cu && cksum a.out* | cmp - before");
}

#[test]
#[ignore = "needs conda-forge's nvcc"]
fn the_notes_of_an_archive_lie_beside_it() {
    for nvcc in ["nvcc-12", "nvcc-13"] {
        let sandbox = sandbox(nvcc);
        sandbox.ok("echo '__global__ void other() {}' >other.cu && kernel-cov nvcc -lib fill.cu other.cu");
        assert_eq!(notes(&sandbox, "a.a")["modules"].as_array().unwrap().len(), 2);
    }
}

#[test]
#[ignore = "needs conda-forge's nvcc"]
fn the_barriers_of_cooperative_groups_are_inlined() {
    for nvcc in ["nvcc-12", "nvcc-13"] {
        let sandbox = sandbox(nvcc);
        let kernel = "__global__ void wait() { cooperative_groups::this_thread_block().sync(); }";
        sandbox.write("barriers.cu", format!("#include <cooperative_groups.h>\n{kernel}\n"));
        assert_eq!(sandbox.ok("kernel-cov nvcc -dc --keep barriers.cu").stderr, "");
        let ptx = sandbox.read("barriers.ptx");
        assert_eq!((ptx.matches("barrier.sync").count(), ptx.contains("__barrier_sync")), (1, false));
    }
}

#[test]
#[ignore = "needs conda-forge's nvcc"]
fn ptxas_accepts_the_wait_before_each_kind_of_barrier() {
    for (nvcc, architecture) in [("nvcc-12", "sm_60"), ("nvcc-12", "sm_90"), ("nvcc-13", "sm_90")] {
        let sandbox = sandbox(nvcc);
        copy(&sandbox, "barriers.cu");
        assert_eq!(sandbox.ok(&format!("kernel-cov nvcc -arch={architecture} -dc --keep barriers.cu")).stderr, "");
        let ptx = sandbox.read("barriers.ptx");
        let barriers = ["barrier.sync", "barrier.red", "barrier.cluster"].map(|name| ptx.matches(name).count());
        assert!(barriers[0] > 0 && barriers[1] > 0, "{barriers:?}");
        assert_eq!(ptx.matches("bar.warp.sync").count(), barriers.iter().sum::<usize>());
    }
}

#[test]
#[ignore = "needs conda-forge's nvcc"]
fn a_program_that_takes_the_address_of_a_barrier_still_links() {
    let sandbox = sandbox("nvcc-13");
    let source = "__global__ void wait(int id) {
        void (*all)(unsigned) = __barrier_sync, (*some)(unsigned, unsigned) = __barrier_sync_count;
        all(id), some(id, 32);
    }";
    sandbox.write("pointers.cu", source);
    assert_eq!(sandbox.ok("kernel-cov nvcc -dc pointers.cu && nvcc -dlink pointers.o -o linked.o").stderr, "");
}

#[test]
fn another_compiler_or_none_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", "int a;\n");
    sandbox.run("kernel-cov gcc -c a.c").exits(2).says("gcc is not nvcc");
    sandbox.run("kernel-cov no-such-nvcc -c a.cu").exits(3).says("cannot run no-such-nvcc");
    sandbox.run("kernel-cov").exits(2).says("CMAKE_CUDA_COMPILER_LAUNCHER");
}
