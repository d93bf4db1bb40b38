//! Kernel coverage on a real NVIDIA GPU, with the machine's own nvcc, cmake, ninja and pytest.
//!
//!     cargo test --test nvidia_gpu
#![allow(clippy::unwrap_used)]

mod project;
mod random;

use serde_json::json;
use test_support::{Sandbox, numbers};

use self::project::{assert_counts, build, copy, lines, record};

const HOST_FLAGS: &str = "-DCMAKE_CUDA_FLAGS=-Xcompiler=--coverage -DCMAKE_EXE_LINKER_FLAGS=--coverage \
                          -DCMAKE_SHARED_LINKER_FLAGS=--coverage";
const NATIVE: &str = "-DCMAKE_CUDA_ARCHITECTURES=native";

#[test]
fn counts_are_threads_per_suite_and_per_test() {
    let sandbox = Sandbox::on_real_gpus();
    build(&sandbox, &format!("{NATIVE} {HOST_FLAGS}"));
    for scope in ["suite", "test"] {
        let merged = sandbox.ok(&format!("ctest-label-verify build | gpu-run --coverage={scope} | cov-merge"));
        assert_eq!(merged.finding_codes(), [""; 0]);
        assert_counts(&sandbox, &merged, |count| count);
        let shapes = record(&merged, "all", "shapes.cu");
        assert_eq!(json!([shapes["host_only"], shapes["unmeasured"]]), json!(["9", null]));
        let helpers = record(&merged, "all", "helpers.cuh");
        assert!(lines(&helpers).values().all(|count| *count > 0), "{helpers}");
        assert!(helpers["functions"].as_array().unwrap().iter().all(|it| it["count"] != 0), "{helpers}");
        let in_library = |suite| lines(&record(&merged, suite, "shared.cu"))[&2];
        assert_eq!([in_library("tests"), in_library("samples")], [0, 3_000_000]);
        let has_map = merged.records("test-map").iter().any(|map| map["path"] == "helpers.cuh");
        assert_eq!(has_map, scope == "test");
    }
}

#[test]
fn counts_are_the_same_from_ptx_that_the_driver_compiles_and_add_up_under_plain_ctest() {
    let sandbox = Sandbox::on_real_gpus();
    build(&sandbox, &format!("'-DCMAKE_CUDA_ARCHITECTURES=75-real;80-virtual' {HOST_FLAGS}"));
    let merged = sandbox.ok("(cd build && ctest && ctest) >&2 && cov-merge build");
    assert_eq!(merged.finding_codes(), [""; 0]);
    assert_counts(&sandbox, &merged, |count| 2 * count);
}

#[test]
fn hit_or_miss_and_debug_builds_hit_the_same_lines() {
    for options in ["'-DCMAKE_CUDA_COMPILER_LAUNCHER=kernel-cov;--hit-or-miss'", "-DCMAKE_CUDA_FLAGS=-G"] {
        let sandbox = Sandbox::on_real_gpus();
        build(&sandbox, &format!("{NATIVE} {options}"));
        let merged = sandbox.ok("gpu-run --coverage build | cov-merge");
        let (shapes, mut compared) = (record(&merged, "all", "shapes.cu"), 0);
        let counts = lines(&shapes);
        for (line, count) in project::expected(&sandbox, "shapes.cu") {
            if numbers(&shapes["device"]).contains(&line) {
                // Line 9 is the host's, which is not measured here.
                assert_eq!(counts[&line] > 0, count > 0 && line != 9, "line {line} with {options}");
                compared += 1;
            }
        }
        assert!(compared > 30);
    }
}

#[test]
fn however_a_program_ends_its_counts_are_saved_or_reported_as_lost() {
    let sandbox = Sandbox::on_real_gpus();
    copy(&sandbox, "endings/.");
    sandbox.ok("mkdir out plugin && kernel-cov nvcc -arch=native endings.cu reset.cpp -o out/endings && cc loader.c -o loader
        kernel-cov nvcc -arch=native -shared -Xcompiler -fPIC endings.cu reset.cpp -o out/plugin.so && mv out/plugin.so .
        mv out/plugin.so.* plugin");
    let line = sandbox.read("endings.cu").lines().position(|line| line.contains("is looked at")).unwrap() as u64 + 1;
    let mut wrong = Vec::new();
    for (how, loss) in [
        ("return", None),
        ("pointer", None),
        ("exit-in-thread", None),
        ("reset", None),
        ("child-exec", None),
        ("child-exit", None),
        ("still-running", None),
        ("destructor", None),
        ("own-context", None),
        ("unloaded", None),
        ("pointer-exit-in-thread", Some("CUDA had shut down")),
        ("reset-in-cpp", Some("context was destroyed")),
        ("reset-in-cpp-and-go-on", Some("context was destroyed")),
        ("abort", Some("crashed")),
        ("_exit", Some("_exit")),
        ("child-_exit", Some("_exit")),
        ("fault", Some("cudaErrorIllegalAddress")),
        ("fault-and-reset", Some("cudaErrorIllegalAddress")),
        ("assert", Some("cudaErrorAssert")),
        ("endless", Some("still running")),
    ] {
        let (command, notes) =
            if how == "unloaded" { ("./loader".to_owned(), "plugin") } else { (format!("out/endings {how}"), "out") };
        let ran = sandbox.run(&format!("mkdir {how} && KERNEL_COV_DIR={how} timeout 30 {command}; exit $?"));
        let merged = sandbox.run(&format!("cov-merge {how} {notes} --root ."));
        let count = lines(&record(&merged, "all", "endings.cu")).get(&line).copied();
        let is_right = match loss {
            None => count == Some(8) && merged.stderr.is_empty(),
            Some(cause) => count.is_none() && merged.stderr.contains(cause) && merged.stdout.contains("counters-lost"),
        };
        if !is_right || ran.status != if how == "abort" { 134 } else { 0 } {
            wrong.push(format!("{how}: status {}, count {count:?}; {} {}", ran.status, ran.stderr, merged.stderr));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_parts_of_a_split_test_share_the_gpu_and_count_as_the_whole_does() {
    let sandbox = Sandbox::on_real_gpus();
    copy(&sandbox, "endings/.");
    sandbox.ok("kernel-cov nvcc -arch=native endings.cu reset.cpp -o endings");
    sandbox.write(
        "test_kernels.py",
        "import subprocess, pytest\n@pytest.mark.parametrize('case', range(12))\n\
         def test_launch(case): subprocess.run(['./endings', 'still-running'], check=True)\n",
    );
    for (split, parts) in [("false", 0), ("4", 4)] {
        sandbox.write("rocm-ci.toml", format!("[[run.tests]]\nsplit = {split}\n"));
        let merged = sandbox.ok("gpu-run --slots-per-gpu 4 --coverage --as-test k -- python3 -m pytest -v | cov-merge");
        assert_eq!(merged.finding_codes(), [""; 0], "{}", merged.stderr);
        let result = &merged.records("result")[0];
        assert_eq!((result["parts"].as_array().map_or(0, Vec::len), &result["cases"]["passed"]), (parts, &json!(12)));
        assert_eq!(lines(&record(&merged, "all", "endings.cu"))[&16], 12 * 8);
    }
}

#[test]
fn a_program_computes_the_same_bits_with_counters() {
    let sandbox = Sandbox::on_real_gpus();
    copy(&sandbox, "results.cu");
    let printed = |launcher: &str| {
        let ran = sandbox.ok(&format!("{launcher} nvcc -std=c++17 -arch=native results.cu -o results && ./results"));
        assert_eq!((ran.stdout.lines().count(), ran.stderr.as_str()), (3, ""));
        ran.stdout
    };
    let plain = printed("");
    assert_eq!([printed("kernel-cov --hit-or-miss"), printed("kernel-cov")], [plain.clone(), plain]);
    assert!(lines(&record(&sandbox.ok("cov-merge ."), "all", "results.cu")).values().all(|count| *count >= 1024));
}

#[test]
fn no_thread_of_a_split_warp_gets_ahead_at_a_barrier() {
    let sandbox = Sandbox::on_real_gpus();
    copy(&sandbox, "barriers.cu");
    for nvcc in ["nvcc", "nvcc -rdc=true", "nvcc -G", "--hit-or-miss nvcc -rdc=true"] {
        let ran =
            sandbox.ok(&format!("kernel-cov {nvcc} -arch=native barriers.cu -o barriers && timeout 20 ./barriers"));
        assert_eq!((ran.stdout, ran.stderr), ("0\n".repeat(6), String::new()), "{nvcc}");
    }
}

#[test]
fn random_code_counts_as_it_does_on_the_host() {
    let sandbox = Sandbox::on_real_gpus();
    let truth = random::write_source(&sandbox, 5, 150);
    let merged = sandbox.ok("kernel-cov nvcc -w -arch=native random.cu -o on_gpu && ./on_gpu && cov-merge .");
    random::assert_counts_follow(&truth, &sandbox, &merged, |count| count);
}
