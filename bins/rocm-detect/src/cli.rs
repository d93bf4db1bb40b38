//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use lib_common::cli::CommonArgs;
use lib_common::gpus::SysrootArgs;

use crate::field::Field;
use crate::require::Requirement;

const MAX_TIMEOUT_SECONDS: f64 = 86_400.0;

const EXAMPLES: &str = "\
Examples:
  rocm-detect                                        what is on this node?
  rocm-detect --require 'gpus>=2' --require family=mi325 --require 'rocm>=7.0.2'
  rocm-detect --print gfx                            the architectures, one per line
  eval \"$(rocm-detect --env)\"                        put ROCm in this shell
  rocm-detect --env --github                         or in the job's later steps
  rocm-detect --check-libs build/bin                 an ldd that fails
  rocm-detect --project rocprofiler-systems --print target:transpose
  rocm-detect --snapshot node && rocm-detect --sysroot node
  rocm-detect | ctest-label-verify - build | gpu-run";

/// Describe a node's GPUs, ROCm install and tools, and fail early on a wrong node
#[derive(clap::Parser)]
#[command(name = "rocm-detect", version, after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("exports").multiple(true).conflicts_with_all(["print", "json"]))]
pub struct Cli {
    #[command(flatten)]
    pub sysroot: SysrootArgs,

    /// Take the GPUs from a saved output of rocminfo
    #[arg(long, value_name = "FILE", conflicts_with = "snapshot")]
    pub rocminfo: Option<PathBuf>,

    /// Exit 1 unless EXPR holds: 'gpus>=2', gfx=gfx942, family=mi325, product=MI300X, vendor=amd,
    /// 'vram>=64G', pc-sampling=stochastic, 'rocm>=7.0.2', tool=mpiexec, 'tool=cmake>=3.21'
    #[arg(long, value_name = "EXPR")]
    pub require: Vec<Requirement>,

    /// Print one answer: gfx, family, families, product, gpu-count, rocm-path, rocm-version,
    /// tool:NAME; of a project: layout, library-path, dir:NAME, executable:NAME, target:NAME
    #[arg(long, value_name = "FIELD", conflicts_with = "json")]
    pub print: Option<Field>,

    /// Print shell exports: ROCM_PATH, PATH, LD_LIBRARY_PATH, CMAKE_PREFIX_PATH, GPU_TARGETS, CC
    #[arg(long, group = "exports")]
    pub env: bool,

    /// Append the exports to the files GITHUB_ENV and GITHUB_PATH instead
    #[arg(long, requires = "exports")]
    pub github: bool,

    /// Run each tool to learn its version; the table on a terminal always does
    #[arg(long)]
    pub versions: bool,

    /// Exit 1 if a shared library is missing for PATH: a file, a folder or a program's name
    #[arg(long, value_name = "PATH", num_args = 1..)]
    pub check_libs: Vec<PathBuf>,

    /// Save the files that were read in the new folder DIR, which --sysroot replays
    #[arg(long, value_name = "DIR")]
    pub snapshot: Option<PathBuf>,

    /// How long a device or a program may take to answer
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    pub timeout: Duration,

    /// Find a project's build or install by a project file, or the built-in rocprofiler-systems
    #[arg(long, value_name = "FILE", help_heading = "Projects")]
    pub project: Option<PathBuf>,

    /// Use the project's build tree in DIR, whatever its variables say
    #[arg(long, value_name = "DIR", conflicts_with = "install_dir", help_heading = "Projects")]
    pub build_dir: Option<PathBuf>,

    /// Use the project's install in DIR, whatever its variables say
    #[arg(long, value_name = "DIR", help_heading = "Projects")]
    pub install_dir: Option<PathBuf>,

    /// Look up one of the project's test programs; exit 1 if it is missing
    #[arg(long, value_name = "NAME", help_heading = "Projects")]
    pub target: Vec<String>,

    /// As --env, with one of the project's named sets of variables on top
    #[arg(long, value_name = "NAME", group = "exports", help_heading = "Projects")]
    pub env_set: Vec<String>,

    #[command(flatten)]
    pub common: CommonArgs,
}

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds| *seconds > 0.0 && *seconds <= MAX_TIMEOUT_SECONDS);
    seconds.map(Duration::from_secs_f64).ok_or(format!("give a number above 0 and at most {MAX_TIMEOUT_SECONDS}"))
}
