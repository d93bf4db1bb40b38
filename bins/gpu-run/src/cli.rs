//! The command line.

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{OsStringValueParser, TypedValueParser};
use lib_common::cli::CommonArgs;
use lib_common::config::GpuCount;
use lib_common::ctest::Suite;
use lib_common::gpus::SysrootArgs;

use crate::counters::Grain;
use crate::ctest_args::CtestArgs;
use crate::select::SelectArgs;

const EXAMPLES: &str = "\
Examples:
  gpu-run build                          Run every test, each on a GPU of its own
  gpu-run build -L samples --retries 2   ctest's filters work; a pass on a retry is flaky
  gpu-run build --coverage > run.jsonl   Keep each suite's counters, for cov-merge
  gpu-run --gpus 2 -- ./benchmark        Lease two GPUs for one command
  ls cases/* | xargs -P 8 -n 1 gpu-run -- ./solver
  gpu-run --status                       Who holds which GPU, and who waits

  rocm-detect | ctest-label-verify - build | gpu-run --coverage | cov-merge | report-render";

/// Run a CMake project's tests, or one command, on leased GPUs
#[derive(Debug, clap::Parser)]
#[command(name = "gpu-run", version, after_help = EXAMPLES, args_override_self = true, disable_version_flag = true)]
pub struct Arguments {
    /// The build tree, and `-` for `gpu` and `test` records on stdin [default: -]
    #[arg(value_name = "BUILD_DIR")]
    pub operands: Vec<PathBuf>,

    /// Run this instead of tests, with its own stdin, stdout and exit status
    #[arg(last = true, value_name = "COMMAND", conflicts_with_all = FOR_TESTS_ONLY)]
    pub command: Vec<OsString>,

    /// Show who holds which GPU and who waits, and run nothing
    #[arg(long, conflicts_with_all = ["operands", "command"])]
    pub status: bool,

    /// Keep coverage counters apart for each suite, or for each test
    #[arg(long, value_name = "PER", num_args = 0..=1, require_equals = true, default_missing_value = "suite")]
    pub coverage: Option<Grain>,

    /// Make this run's folder of logs and counters in DIR [default: BUILD_DIR/Testing/gpu-run]
    #[arg(long, value_name = "DIR")]
    pub output_dir: Option<PathBuf>,

    /// Run at most N tests at once [default: what the GPUs allow; 1 on the CPU]
    #[arg(long, short, visible_alias = "parallel", value_name = "N")]
    pub jobs: Option<NonZeroU32>,

    /// Try a failed test up to N more times; one that then passes is flaky
    #[arg(long, value_name = "N")]
    pub retries: Option<u32>,

    /// Start no more tests once one has failed
    #[arg(long)]
    pub stop_on_failure: bool,

    /// A suite and its labels, when no `test` records give the suites
    #[arg(long = "suite", value_name = "NAME=LABEL,...")]
    pub suites: Vec<Suite>,

    /// Seconds between asking processes to end and killing them [default: 5]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub grace_period: Option<Duration>,

    // -V is ctest's: carried over from a ctest line, it must not succeed without running a test.
    /// Print version
    #[arg(long, action = clap::ArgAction::Version)]
    version: (),

    #[command(flatten)]
    pub select: SelectArgs,

    /// Lease exactly N GPUs, `all` or `none` [default: those that are free; 1 for a command]
    #[arg(long, value_name = "N", help_heading = "GPUs")]
    pub gpus: Option<GpuCount>,

    /// Let N tests share each GPU [default: 1]
    #[arg(long, value_name = "N", help_heading = "GPUs")]
    pub slots_per_gpu: Option<NonZeroU32>,

    /// The folder of leases that all jobs on the node share [default: /tmp/rocm-ci-locks]
    #[arg(long, value_name = "DIR", env = "ROCM_CI_LOCK_DIR", help_heading = "GPUs")]
    #[arg(value_parser = OsStringValueParser::new().map(PathBuf::from))]
    pub lock_dir: Option<PathBuf>,

    /// Give up after waiting this long for GPUs [default: never]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "GPUs")]
    pub lease_timeout: Option<Duration>,

    /// Check a GPU after N hangs or timeouts in a row on it [default: 3]
    #[arg(long, value_name = "N", help_heading = "GPUs")]
    pub health_after: Option<NonZeroU32>,

    /// The shell command that succeeds on a sound GPU [default: rocminfo or nvidia-smi]
    #[arg(long, value_name = "COMMAND", help_heading = "GPUs")]
    pub health_command: Option<String>,

    #[command(flatten, next_help_heading = "GPUs")]
    pub sysroot: SysrootArgs,

    #[command(flatten)]
    pub ctest: CtestArgs,

    #[command(flatten)]
    pub common: CommonArgs,
}

const FOR_TESTS_ONLY: [&str; 10] = [
    "operands",
    "coverage",
    "output_dir",
    "jobs",
    "retries",
    "stop_on_failure",
    "suites",
    "slots_per_gpu",
    "SelectArgs",
    "CtestArgs",
];

fn seconds(text: &str) -> anyhow::Result<Duration> {
    crate::settings::seconds(text.parse()?)
}
