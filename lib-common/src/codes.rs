//! Every finding code, with its severity and what to do about it. docs/findings.md is generated from this table.
//!
//! Codes are only ever added. `can_warn` marks an error that `--warn` may turn into a warning.

use crate::Status;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Code {
    pub name: &'static str,
    pub level: Level,
    pub can_warn: bool,
    /// What happened and what to do, in Markdown.
    pub advice: &'static str,
}

/// A warning, or an error and the exit status that it causes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Level {
    Warning,
    CheckFailed,
    Usage,
    BadInput,
    /// Its status depends on the case, and is given to [`crate::Stage::fail`].
    OtherError,
}

impl Code {
    pub fn named(name: &str) -> Option<Self> {
        all().find(|code| code.name == name)
    }

    pub fn status(self) -> Status {
        match self.level {
            Level::Warning => Status::OK,
            Level::CheckFailed => Status::CHECK_FAILED,
            Level::Usage => Status::USAGE,
            Level::BadInput | Level::OtherError => Status::BAD_INPUT,
        }
    }
}

pub fn all() -> impl Iterator<Item = Code> {
    SECTIONS.iter().flat_map(|(_, codes)| codes.iter().copied())
}

macro_rules! table {
    ($($title:literal { $($id:ident = $name:literal, $level:ident $(, $flag:ident)?: $advice:literal;)* })*) => {
        $($(pub const $id: Code = Code {
            name: $name,
            level: Level::$level,
            can_warn: table!(@is $($flag)?),
            advice: $advice,
        };)*)*

        /// The codes under the headings of the manual.
        pub const SECTIONS: &[(&str, &[Code])] = &[$(($title, &[$($id),*])),*];
    };
    (@is can_warn) => { true };
    (@is) => { false };
}

table! {
    "Every tool" {
        EMPTY_INPUT = "empty-input", BadInput:
            "The input is empty. Check the errors of the command that should have written it.";
        STREAM_CUT_OFF = "stream-cut-off", BadInput:
            "A `begin` record has no matching `end`, so a tool died or the file is incomplete. Run that tool again.";
        BAD_RECORD = "bad-record", BadInput:
            "A line is not a valid record, or a field has the wrong type. The other lines are still read. Check any \
             filter in the pipe; `jq` needs `-c`.";
        UNREAD_STREAM = "unread-stream", Usage, can_warn:
            "A stream was piped in, but the command names other inputs and not `-`, so nothing reads it. Add `-`, or \
             use `</dev/null` to ignore it. A tool waits up to 2 s for another program's first output to detect this. \
             If a script or a `{ ...; }` group shares stdin, the error is only sent down the pipe when that shell \
             exits, so only later stages fail.";
        FATAL = "fatal", BadInput:
            "The tool could not continue. It still passes on the stream from stdin. Fix the problem that the message \
             describes.";
        UNFINISHED = "unfinished", BadInput:
            "The report is a placeholder, because its run is still going or was stopped. Wait for the run, or start it \
             again.";
        USAGE = "usage", Usage: "The options conflict with each other or with the input. See `--help`.";
    }
    "GPU discovery, in rocm-detect and gpu-run" {
        KFD_MISSING = "kfd-missing", Warning:
            "`/dev/kfd` is not available. Start the container with the `--device` options shown in the message.";
        RENDER_NODE_MISSING = "render-node-missing", Warning:
            "A GPU's render node in `/dev/dri` is not available. Start the container with the `--device` option shown \
             in the message.";
        GPU_DENIED = "gpu-denied", Warning:
            "The job is not allowed to use a GPU. Start the container with the `--device` option shown in the message, \
             or change an NVIDIA GPU's compute mode.";
        DEVICE_PERMISSION = "device-permission", Warning:
            "The user has no permission to open the GPU devices. Join the group shown in the message, or start the \
             container with `--group-add`.";
        DEVICE_ERROR = "device-error", Warning:
            "The driver refused to open a device. Look for amdgpu errors in `dmesg`.";
        DEVICE_HUNG = "device-hung", Warning: "A device did not respond in time. Look for amdgpu errors in `dmesg`.";
        DRIVER_NOT_LOADED = "driver-not-loaded", Warning:
            "rocminfo found no driver. If the node has an AMD GPU, run `sudo modprobe amdgpu`.";
        GPU_WITHOUT_DRIVER = "gpu-without-driver", Warning:
            "There are AMD accelerators on the PCI bus, but the driver lists no GPU. VGA cards are not checked. Load \
             or update the amdgpu driver.";
        TOPOLOGY_GARBLED = "topology-garbled", Warning:
            "A KFD topology file is damaged, so either no GPU is usable or a memory size is unknown. Reload the \
             driver, or take the snapshot again.";
        TOPOLOGY_UNREADABLE = "topology-unreadable", Warning:
            "A KFD topology file is not readable. Give the job read access to `/sys/class/kfd`.";
        GFX_UNKNOWN = "gfx-unknown", Warning:
            "The kernel is too old to report a GPU's architecture. Update the amdgpu driver.";
        MASKS_CANCEL = "masks-cancel", Warning:
            "Two visibility masks contain the same numbers, as Slurm may set them, and so hide GPUs that they were \
             meant to show. Unset `HIP_VISIBLE_DEVICES` or `CUDA_VISIBLE_DEVICES`.";
        MASK_HIDES_ALL = "mask-hides-all", Warning: "A visibility mask hides every GPU. Unset or correct it.";
        MASK_CUT_SHORT = "mask-cut-short", Warning:
            "A visibility mask has a bad entry, and the runtime ignores everything from there on. Correct that entry.";
        MASK_INVALID = "mask-invalid", Warning:
            "A visibility mask makes the runtime fail, or has a `MIG-` entry, which is not supported. Correct it.";
        GFX_OVERRIDE_INVALID = "gfx-override-invalid", Warning:
            "`HSA_OVERRIDE_GFX_VERSION` is malformed. Write it as three numbers, such as `11.0.0`.";
        GFX_OVERRIDE_UNKNOWN = "gfx-override-unknown", Warning:
            "`HSA_OVERRIDE_GFX_VERSION` names an architecture that does not exist. Correct or unset it.";
        ROCMINFO_FAILED = "rocminfo-failed", Warning: "`rocminfo` failed or timed out. Run it by hand to see why.";
        NVIDIA_SMI_FAILED = "nvidia-smi-failed", Warning:
            "`nvidia-smi` failed or timed out. Run it by hand, and look for NVRM errors in `dmesg`.";
        MIXED_VENDORS = "mixed-vendors", Warning:
            "The node has both AMD and NVIDIA GPUs, and the AMD ones are used. Set `HIP_PLATFORM` to `amd` or `nvidia` \
             to choose. This includes an integrated AMD GPU beside an NVIDIA card.";
        MIG_ENABLED = "mig-enabled", Warning:
            "A GPU is partitioned with MIG. It counts as one GPU, and a program gets only one of its instances. Turn \
             MIG off to test on the whole GPU.";
    }
    "rocm-detect" {
        ROCM_PATH_WRONG = "rocm-path-wrong", BadInput:
            "`ROCM_PATH` does not point to a ROCm install. Correct or unset it.";
        REQUIREMENT_NOT_MET = "requirement-not-met", CheckFailed:
            "The node does not meet a `--require` expression. Run on another node, or relax the requirement.";
        REQUIREMENT_PARTLY_MET = "requirement-partly-met", Warning:
            "Only some of the visible GPUs meet a requirement, but tests would run on the others too. Hide those with \
             a visibility mask.";
        TOOL_VERSION_UNKNOWN = "tool-version-unknown", Warning:
            "A program failed or timed out when asked for its version. Run it by hand.";
        COMPILER_MISMATCH = "compiler-mismatch", Warning:
            "`CC` does not match `CXX`, or no matching C compiler was found. Set both to the same compiler.";
        BINARY_UNREADABLE = "binary-unreadable", BadInput:
            "A `--check-libs` path is missing, damaged or not an ELF file. Correct the path, or rebuild.";
        LIBRARY_MISSING = "library-missing", CheckFailed:
            "The loader cannot find a shared library. Install it, or add its directory to `LD_LIBRARY_PATH`.";
        LIBRARY_BROKEN = "library-broken", CheckFailed: "A shared library is damaged. Reinstall it.";
        LIBRARY_VERSION_MISSING = "library-version-missing", CheckFailed:
            "A shared library lacks a required symbol version. Use a newer library, or rebuild on this node.";
        PROJECT_AMBIGUOUS = "project-ambiguous", Warning:
            "Environment variables point to both a build and an install of the project, and the build is used. \
             Unset one of them.";
        PROJECT_BUILD_MISSING = "project-build-missing", Warning:
            "The environment variable for the project's build does not point to one, so rocm-detect looks for an \
             install instead. Correct or unset it.";
        EXECUTABLE_OUTSIDE_PROJECT = "executable-outside-project", Warning:
            "One of the project's programs was found outside the project, so it may be a different version. Build or \
             install it.";
        EXECUTABLE_MISSING = "executable-missing", CheckFailed:
            "One of the project's programs is missing. Build or install it.";
        TARGET_MISSING = "target-missing", CheckFailed:
            "A test program requested with `--target` is missing. Build it.";
    }
    "ctest-label-verify" {
        NO_TESTS = "no-tests", BadInput:
            "The build has no tests, or only placeholders for tests that are not discovered yet. Configure it with \
             testing enabled, and build it. This is not a rule, so `--severity` cannot change it.";
        UNLABELLED = "unlabelled", CheckFailed, can_warn:
            "A test is not in any suite. Add one of a suite's labels to it, or pass `--no-suites`.";
        LABEL_OVERLAP = "label-overlap", CheckFailed, can_warn:
            "A test is in more than one suite. Remove a label, or change the suites.";
        MISSING_LABEL = "missing-label", CheckFailed, can_warn: "A test lacks a required label. Add it.";
        UNKNOWN_LABEL = "unknown-label", CheckFailed, can_warn:
            "A test has a label that is not allowed. Correct it, or allow it with `--allow-label`.";
        DUPLICATE_NAME = "duplicate-name", CheckFailed, can_warn:
            "Two tests share a name, so ctest mixes up their properties. Rename one.";
        DANGLING_DEPENDS = "dangling-depends", CheckFailed, can_warn:
            "`DEPENDS` names a test that does not exist. ctest ignores this, so the test fails only in parallel runs. \
             Correct the name, or add an `after` for the test in the config.";
        MISSING_FIXTURE = "missing-fixture", CheckFailed, can_warn:
            "No test sets up a fixture named in `FIXTURES_REQUIRED`. Correct the name, or add a setup test. A fixture \
             with only a cleanup test is accepted, unless an unused setup has a similar name.";
        DEPENDENCY_CYCLE = "dependency-cycle", Warning:
            "Tests wait for each other through `DEPENDS` or fixtures. Remove one of the dependencies.";
        DISABLED_DEPENDENCY = "disabled-dependency", Warning:
            "An enabled test depends on a disabled one, and will run without it. Enable or disable both.";
        EMPTY_SUITE = "empty-suite", Warning:
            "A suite has no enabled tests. Correct its labels, or exempt the suite by name.";
        TOTAL_EXCLUSION = "total-exclusion", Warning:
            "An exclusion matches every test, often because of a stray `|`. Correct it, or exempt the GPU family by \
             name.";
        UNUSED_EXCLUSION = "unused-exclusion", Warning:
            "An exclusion matches no test. Remove it, or exempt the GPU family by name.";
        UNUSED_EXEMPTION = "unused-exemption", Warning: "An exemption is not needed. Remove it.";
        PINNED_GPU = "pinned-gpu", Warning:
            "An enabled test sets `ROCR_VISIBLE_DEVICES`, `HIP_VISIBLE_DEVICES`, `CUDA_VISIBLE_DEVICES` or \
             `GPU_DEVICE_ORDINAL` in its environment or command. Remove that, and let gpu-run choose the GPU.";
        NOT_BUILT = "not-built", Warning: "ctest cannot find an enabled test's program. Build it.";
        NO_TIMEOUT = "no-timeout", Warning:
            "An enabled test has no `TIMEOUT` property, or a `TIMEOUT` of 0. Set one. With `include(CTest)`, \
             `DART_TESTING_TIMEOUT` covers tests without the property, so only 0 is reported.";
        UNUSED_AFTER = "unused-after", Warning:
            "A rule with `after` matches no test. Correct or remove it. It takes its severity and exemptions from \
             `unused-exclusion`; exempt the rule by its `name`, or by its `label` if it has no name.";
        UNKNOWN_AFTER = "unknown-after", BadInput:
            "`after` in the config names a test that does not exist. gpu-run reports this too, and starts no tests. \
             Correct the name.";
        AFTER_CYCLE = "after-cycle", BadInput:
            "`after` in the config makes tests wait for each other. gpu-run reports this too, and starts no tests. \
             Remove one of the dependencies.";
    }
    "gpu-run" {
        NOT_STARTED = "not-started", OtherError:
            "No test was started, because the stream is damaged or an earlier tool in the pipe failed. The exit status \
             is that tool's. Fix its errors first.";
        NOTHING_SELECTED = "nothing-selected", BadInput:
            "Every test is filtered out, disabled or excluded. Check the filters.";
        UNKNOWN_TEST = "unknown-test", BadInput:
            "A `test` record names a test that is not in the build directory. List the tests again.";
        UNLISTED_TEST = "unlisted-test", BadInput:
            "During the run ctest had a test that it did not list beforehand, or had its tests in another order, so \
             the run is incomplete. Make sure that test discovery produces the same list every time.";
        UNLAUNCHED_TEST = "unlaunched-test", BadInput:
            "ctest reported a result for a test that gpu-run did not launch, or a listed test disappeared. The test \
             had no GPU lease, log or coverage, and is `not-run`. Define it with `add_test` or `discover_tests`.";
        LISTING_OF_OTHER_BUILD = "listing-of-other-build", BadInput, can_warn:
            "The `test` records come from another build directory, configuration or an outdated listing, so some tests \
             may not run. List the same build that you run. The selected tests still run.";
        NO_GPU_SELECTED = "no-gpu-selected", BadInput:
            "A filter removed all of the node's `gpu` records. Change the filter, or pass `--gpus none`.";
        RESULTS_IGNORED = "results-ignored", Warning:
            "The input contains `result` records, which do not select tests. Pipe in `test` records, or use `--replay` \
             or `--rerun-failed`.";
        INHERITED_SHARDING = "inherited-sharding", BadInput, can_warn:
            "An environment variable such as `GTEST_TOTAL_SHARDS` would make each test program skip some of its cases, \
             so no test starts. Unset it.";
        LEASE_TIMEOUT = "lease-timeout", BadInput:
            "The GPUs did not become free in time. `gpu-run --status` shows who holds them.";
        NO_HEALTHY_GPU = "no-healthy-gpu", BadInput:
            "Every GPU failed its health check. Reset the GPUs or reboot the node.";
        BAD_COMMAND = "bad-command", OtherError:
            "The command is not executable (status 126) or was not found (status 127). Check its path and permissions.";
        INTERRUPTED = "interrupted", OtherError:
            "A signal stopped the run. The exit status is 128 plus the signal's number.";
        TIME_LIMIT = "time-limit", CheckFailed:
            "The run reached `--time-limit` before every test had finished. Look for a test that hangs, or raise the \
             limit.";
        SANITIZER_REPORT = "sanitizer-report", Warning:
            "A sanitizer or valgrind reported an error in a test that did not fail. Fix the error in its report.";
        NO_CASES = "no-cases", Warning:
            "A test program passed without running any test case, or a JUnit file has no tests. Check the program's \
             filter.";
        HIDDEN_FAILURE = "hidden-failure", Warning:
            "A test passed, but one of its cases failed or did not finish. Look for a script that discards the exit \
             status, or for a call to `exit(0)`. Tests with `WILL_FAIL` or `PASS_REGULAR_EXPRESSION` are not checked.";
        NODE_DIFFERS = "node-differs", Warning:
            "The run being replayed was on another node or commit. If the failure does not reproduce, that difference \
             may be why.";
        NO_GPU = "no-gpu", Warning:
            "The node has no GPU, so the tests ran on the CPU. Pass `--gpus none` if that is intended.";
        ALL_SKIPPED = "all-skipped", Warning: "Every test skipped itself. Their logs say why.";
        FLAKY_TEST = "flaky-test", Warning:
            "A test passed only on a retry, or an earlier attempt failed in a way that no known failure covers. Read \
             the logs of its earlier attempts.";
        CANNOT_SPLIT = "cannot-split", BadInput:
            "A test cannot be split as the config asks, so no test starts. The message says why. Exempt the test with \
             an earlier rule that has `split = false`.";
        SPLIT_INCOMPLETE = "split-incomplete", CheckFailed:
            "The parts of a split test did not run each listed case exactly once. report-render also checks this \
             across shards. Look for a call to `exit(0)`, or a list of cases that changes between runs.";
        KNOWN_FAILURE_PASSED = "known-failure-passed", Warning:
            "A test or case marked `expect = \"fail\"` passed. Remove the rule, or change it to `\"flaky\"`. Catch2 \
             and doctest name passing cases only under `--all-cases`, so with them the case's name may also be wrong.";
        UNUSED_EXPECT = "unused-expect", Warning:
            "A rule with `expect` for this node's GPU family matches no test in the build, or all its tests ran and \
             none has the `case`. Filters do not cause this. Correct or remove the rule.";
        GPU_HANG = "gpu-hang", Warning: "The runtime reported a GPU hang in a test's output. Read its log and `dmesg`.";
        GPU_MEMORY_FAULT = "gpu-memory-fault", Warning:
            "The runtime reported a GPU memory fault in a test's output. Look for an invalid memory access in its \
             kernels.";
        GPU_ECC_ERROR = "gpu-ecc-error", Warning:
            "The runtime reported an ECC error in a test's output. Have the GPU checked.";
        GPU_UNHEALTHY = "gpu-unhealthy", Warning:
            "A GPU failed its health check or disappeared from the node, so no more tests run on it. Reset it.";
        LEASE_LEFT = "lease-left", Warning:
            "A test could use a GPU outside its lease, because it changed its visibility masks or the GPUs were \
             renumbered. Make it keep the masks that it inherits. If a wrapper sets them from resource ids, use \
             `resource-ids = \"node\"`.";
        LEASE_LOST = "lease-lost", Warning:
            "A lock file was deleted and could not be restored, so two jobs may be sharing the GPU. Keep cleanup jobs \
             out of the lock directory.";
        SLOTS_NOT_GPUS = "slots-not-gpus", Warning:
            "A test asks for `gpus:N`, which means N slots on one GPU. For N GPUs, write `N,gpus:1`, or set `gpus` in \
             a `[[run.tests]]` rule. This is not reported if the resource file has that many slots, or if N is 100 or \
             more.";
        GPU_UNCHECKED = "gpu-unchecked", Warning:
            "A GPU is due for a health check, but there is no command to check it with. Set `--health-command`.";
        COUNTERS_LOST = "counters-lost", Warning:
            "A test's coverage data is missing, because the test crashed or timed out, could not write the data, or \
             wrote it somewhere else. The message says which. A process with a cleared environment writes to the \
             default place; run with `-j 1` to find out which test started it.";
        UNKNOWN_NAME = "unknown-name", Warning:
            "A line in `--tests-from-file` or `--exclude-from-file` does not name a test. Correct or remove it.";
        UNKNOWN_FAMILY = "unknown-family", Warning:
            "`[run.env.FAMILY]` or a rule's `families` names an unknown GPU family. Correct the name.";
        PROCESS_STUCK = "process-stuck", Warning:
            "A process was still running 20 s after SIGKILL, so its GPUs stay leased. Look for driver errors in \
             `dmesg`.";
        NO_TEST_MAP = "no-test-map", Warning:
            "`--affected-by` runs every test, because the baseline has no usable per-test coverage. Record the \
             baseline with `gpu-run --coverage=test | cov-merge`.";
        BASE_INCOMPLETE = "base-incomplete", Warning:
            "`--affected-by` runs every test, because a tool in the baseline's run ended with status 3 or a signal. \
             Record the baseline again.";
        EMPTY_CHANGE = "empty-change", Warning:
            "`--affected-by` runs every test, because the diff is empty. Check that the command that wrote it \
             succeeded.";
        BASE_OF_OTHER_COMMIT = "base-of-other-commit", Warning:
            "`--affected-by` runs every test, because it cannot tell what changed since the baseline. The baseline \
             mixes several commits, its commit is not in this clone, or its commit is not an ancestor and there are \
             local changes. Fetch the commit, or record the baseline again.";
        BASE_OF_OTHER_FAMILY = "base-of-other-family", Warning:
            "`--affected-by` runs every test, because the baseline did not run on this GPU family, where tests may run \
             different code. Record a baseline on this family.";
    }
    "cov-merge: inputs" {
        MISSING_INPUT = "missing-input", BadInput:
            "An input or a run's coverage directory does not exist, or files were deleted from that directory. Correct \
             the path, or run the tests again.";
        UNREADABLE_INPUT = "unreadable-input", BadInput:
            "An input cannot be read. Check its permissions and file type.";
        BAD_NOTES = "bad-notes", BadInput: "A `.gcno` file is empty, truncated or damaged. Rebuild.";
        BAD_COUNTERS = "bad-counters", BadInput:
            "A `.gcda` file is empty, truncated or damaged, so its object counts at 0%. Delete it and run the tests \
             again.";
        STALE_COUNTERS = "stale-counters", BadInput:
            "An object was recompiled after the tests ran, so it counts at 0%. Run the tests again.";
        ORPHAN_COUNTERS = "orphan-counters", BadInput:
            "A `.gcda` file has no matching `.gcno`, or a `.kcda` no matching `.kcno`. Pass the build directory as \
             well. This is only a warning for the `.gcda` of a program that a test ran from outside the build.";
        UNKNOWN_COMPILER = "unknown-compiler", BadInput:
            "A `.gcno` or `.gcda` file has an unsupported format version. Upgrade rocm-ci-tools, or run that \
             compiler's gcov and merge its JSON output.";
        BAD_REPORT = "bad-report", BadInput:
            "A report or profile is damaged, outdated, too large or has only totals, or the tool needed to read it is \
             missing. The other inputs are still merged. Regenerate the file, or install the tool.";
        SLOW_PATTERN = "slow-pattern", BadInput:
            "A regular expression backtracks too much, so it was not applied everywhere. Simplify it.";
        BAD_GCOVR_CONFIG = "bad-gcovr-config", BadInput: "gcovr's settings cannot be read. Correct the file.";
        NO_COVERAGE = "no-coverage", BadInput:
            "No executable line was found, no line ran, or report-render has no coverage for `--lcov` or \
             `--cobertura`. Check the build's coverage flags and your filters. If an earlier tool failed, its status \
             is kept. This is only a warning for a shard, a partial run, or another tool's report at 0%.";
        MISSING_SHARD = "missing-shard", BadInput:
            "A shard is missing, or the shards divided the tests differently. Pass every shard's stream, or use \
             `--allow-missing-shards`.";
        STALE_SHARD = "stale-shard", BadInput:
            "The shards ran on different commits, or with different uncommitted edits to C, C++, HIP, CUDA, Python, \
             CMake or `.sh` files. Delete the old streams, and run those shards again.";
        REPEATED_SHARD = "repeated-shard", BadInput:
            "A stream was passed twice, or one shard ran more often than the others. Pass one stream for each shard.";
        ROOT_TOO_NARROW = "root-too-narrow", BadInput:
            "The root was taken from the first test's build, but a later build has sources outside it. Pass `--root`.";
        NEGATIVE_COUNT = "negative-count", Warning:
            "A count was negative and was treated as 0. Build threaded code with `-fprofile-update=atomic`.";
        LEFTOVER_OBJECT = "leftover-object", Warning:
            "An object that never ran was ignored, because its source was renamed or deleted. Clean the build \
             directory.";
        EMPTY_FOLDER = "empty-folder", Warning: "An input directory contains no coverage data. Correct the path.";
        UNMATCHED_PATTERN = "unmatched-pattern", Warning:
            "A file pattern or a `--map-path` matched nothing. Correct or remove it.";
        MISSING_SOURCE = "missing-source", Warning:
            "A source file cannot be found, so either its exclusion markers have no effect or the file is ignored. Use \
             `--root` or `--map-path`.";
        STALE_SOURCE = "stale-source", Warning:
            "A measured source file was modified after it was compiled, so the results may be those of older code. \
             Rebuild, and run the tests again.";
        BAD_MARKER = "bad-marker", Warning:
            "An exclusion marker is unpaired or misspelled, and has no effect. Correct it.";
        AMBIGUOUS_PATH = "ambiguous-path", Warning:
            "A relative path matches several source files. Keep each report in the directory of its package, or use \
             `--map-path`.";
        AMBIGUOUS_COUNTERS = "ambiguous-counters", Warning:
            "A `.gcda` file matches several `.gcno` files. Pass only the build directory that it belongs to.";
        MIXED_COMMITS = "mixed-commits", Warning:
            "The inputs were measured on different commits. Merge only runs of the same commit.";
        MIXED_SHARDS = "mixed-shards", Warning:
            "The shards ran on different GPU families, so no family ran every test. Run all shards on one family.";
        UNUSED_GCOVR_KEY = "unused-gcovr-key", Warning:
            "Some gcovr settings have no effect in cov-merge. Check that you do not rely on them.";
        SCRATCH_KEPT = "scratch-kept", Warning:
            "gpu-run's temporary coverage directory could not be deleted. Delete it by hand.";
        EMPTY_REPORT = "empty-report", Warning: "A report lists no lines. Check the command that wrote it.";
        REPORT_ENTRIES_IGNORED = "report-entries-ignored", Warning:
            "An LCOV file has records for line 0, or only totals for some files. Check the command that wrote it.";
        REPORT_TOTALS_DIFFER = "report-totals-differ", Warning:
            "A report's totals do not match its lines, and the lines are used. This is reported under \
             `--check-report-totals`, and for JSON from an older coverage.py, which lists docstrings as lines. Upgrade \
             the tool that wrote it.";
        EMPTY_COUNTERS = "empty-counters", Warning:
            "A profile or data file is empty, because its program crashed or was killed. Fix that test.";
        AMBIGUOUS_PROFILE = "ambiguous-profile", Warning:
            "Programs without a build ID have the same functions, so a profile counts for each. Link with \
             `-Wl,--build-id`.";
        KERNELS_UNMEASURED = "kernels-unmeasured", Warning:
            "Some GPU code was built for coverage but cannot be measured, so it counts as neither hit nor missed. The \
             message says why.";
        KERNELS_UNDERCOUNTED = "kernels-undercounted", Warning:
            "Some counts for AMD GPU code were not recorded or were lost, as happens with sampling, so lines that ran \
             may show as missed, and no gate passes. The message gives the fix.";
        NO_DEVICE_PROFILE = "no-device-profile", Warning:
            "A HIP program ran but left no device profile, while others did. That is normal if it launches no kernels. \
             Otherwise its kernels wrongly show as missed, and the message gives the fix.";
        PROFILE_MISMATCH = "profile-mismatch", Warning:
            "Some functions were ignored, because their counts in the profile do not match the program. Rebuild, and \
             run the tests again.";
        NO_MAPPING = "no-mapping", Warning:
            "A program is instrumented by clang but has no coverage mapping, so its code is ignored. Build it with \
             `-fcoverage-mapping`, and keep an unstripped copy.";
        NAMESAKE_FUNCTIONS = "namesake-functions", Warning:
            "Two source files in one program have the same file name and each has a static function of the same name. \
             clang counts the two as one. Rename a file or a function.";
        PYTHON_SOURCE_UNREAD = "python-source-unread", Warning:
            "coverage.py could not find or parse some source files, so they are ignored. Run cov-merge where the \
             sources are available.";
    }
    "cov-merge: diffs, baselines and gates" {
        BAD_DIFF = "bad-diff", BadInput:
            "The diff is damaged, or is neither a file nor a git revision. Regenerate the diff, or fetch the revision.";
        BAD_BASELINE = "bad-baseline", BadInput: "The baseline exists but cannot be read. Save it again.";
        GATE_FAILED = "gate-failed", CheckFailed: "Coverage is below a threshold. Add tests, or change the threshold.";
        GATE_WITHOUT_DATA = "gate-without-data", BadInput:
            "A gate has nothing to check: its suite does not exist or has nothing to count, the diff or baseline is \
             unreadable, or their paths do not match the coverage. Correct the gate, or supply its data.";
        GATE_UNPROVEN = "gate-unproven", BadInput, can_warn:
            "The data cannot show that a gate is met: the baseline is incomplete or not comparable, changed code has \
             no up-to-date coverage, or the threshold is on something that only gcovr measures. Supply the data that \
             the message asks for. With `--warn`, the gate is skipped instead.";
        GATE_SKIPPED = "gate-skipped", Warning:
            "A gate could not be checked in this run, and the message says why. Use `--deny gate-skipped` if every \
             gate must be checked.";
        DIFF_PATHS_UNMATCHED = "diff-paths-unmatched", Warning:
            "The paths in the diff do not match those in the coverage. Use `--root`, `--map-path` or `--diff-prefix`.";
        DIFF_WITHOUT_LINES = "diff-without-lines", Warning:
            "git treats a changed source file as binary, perhaps because of `.gitattributes`. Pass the output of `git \
             diff --text`.";
        REMOVED_FILE_MEASURED = "removed-file-measured", Warning:
            "The diff deletes or renames a file that still has coverage. Clean the build directory.";
        BASELINE_MISSING = "baseline-missing", Warning: "The baseline does not exist. Save one from the target branch.";
        BASELINE_EMPTY = "baseline-empty", Warning:
            "The baseline contains no coverage. Save the output of cov-merge as the baseline.";
        BASELINE_OTHER_KERNELS = "baseline-other-kernels", Warning:
            "Some GPU code was measured in only one of the baseline and this run, so their figures count different \
             lines. Build both in the same way, or save a new baseline.";
        BASELINE_OTHER_FILTERS = "baseline-other-filters", Warning:
            "The baseline excludes files that this run counts, so the change in coverage is misleading. Use the same \
             file filters for both.";
        BASELINE_OTHER_COMMIT = "baseline-other-commit", Warning:
            "The diff does not start at the baseline's commit, so the comparison includes other people's changes. Use \
             the baseline of the commit that the diff starts at.";
        BASELINE_PARTIAL = "baseline-partial", Warning:
            "The baseline's run skipped tests or is incomplete. Save a full run as the baseline.";
        BASELINE_PATHS_UNMATCHED = "baseline-paths-unmatched", Warning:
            "The baseline has no file in common with this run, so only the totals are compared. Use `--map-path` to \
             make the paths match.";
    }
    "report-render" {
        NOTHING_TO_REPORT = "nothing-to-report", BadInput:
            "No test ran and no line was measured. Check the commands and filters before report-render.";
        COVERAGE_NOT_MERGED = "coverage-not-merged", BadInput:
            "A file or a total appears twice in a suite, or the suite `all` is missing. Pipe the streams through \
             cov-merge first.";
        BAD_JUNIT = "bad-junit", BadInput:
            "A JUnit XML file is damaged or truncated, or its totals claim tests or failures that it does not list. \
             The tests before the damage are still reported. Run the tests again, or download the file again.";
        UNKNOWN_SUITE = "unknown-suite", BadInput:
            "`--suite` names a suite that is not in the stream. Correct the name.";
        NO_RESULTS = "no-results", BadInput: "The stream has no test results for `--junit`. Use a stream from gpu-run.";
        OUTPUT_FAILED = "output-failed", BadInput:
            "A file could not be written. Check its directory and the free disk space.";
        QUERY_FAILED = "query-failed", BadInput:
            "`--source` or `--tests-for` could not be answered. Check the path and the line numbers.";
        STALE_TOTAL = "stale-total", Warning:
            "A total does not match the `coverage` records, as happens after filtering, so it was recomputed from \
             them. Pipe the filtered stream through cov-merge.";
        COUNTERS_NOT_READ = "counters-not-read", Warning:
            "The tests wrote coverage data, but nothing read it. Put cov-merge before report-render.";
        BAD_TEST_MAP = "bad-test-map", Warning:
            "A `test-map` record does not match its `test-index`, so some tests may be missing. Keep or drop both \
             kinds of record together.";
        COMMENT_FAILED = "comment-failed", BadInput, can_warn:
            "The pull request comment could not be posted. The job summary is still written. Check the token and \
             GitHub's response.";
        COMMENT_FORBIDDEN = "comment-forbidden", Warning:
            "There is no token, or GitHub refused it, as it does for a fork. The report is only in the job summary. \
             Grant the workflow `pull-requests: write`.";
        COMMENT_REPEATED = "comment-repeated", Warning:
            "A GitHub App's token posted a new comment instead of updating the old one. Pass `--comment-author`.";
        NO_STEP_SUMMARY = "no-step-summary", Warning:
            "`GITHUB_STEP_SUMMARY` is not set and no comment was posted. Use `--github` inside a workflow.";
        CDASH_UPLOAD_FAILED = "cdash-upload-failed", BadInput, can_warn:
            "The upload to CDash failed. The files are still on disk. Check the URL, the token and the server.";
        CDASH_UPLOAD_DEFERRED = "cdash-upload-deferred", Warning:
            "CDash is in maintenance, and will process the files when its database is back. Look for the build then.";
        CDASH_TESTS_LEFT_OUT = "cdash-tests-left-out", Warning:
            "There are more tests than one CDash build can hold. Send each shard or GPU family under its own build \
             name.";
        CDASH_TOKEN_EXPOSED = "cdash-token-exposed", Warning:
            "The CDash token is sent over plain HTTP. Use an `https` URL.";
    }
}
