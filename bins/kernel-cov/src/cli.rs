//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use lib_common::cli::Generated;

use crate::ptx::Options;

const EXAMPLES: &str = "\
Examples:
  cmake -S . -B build -DCMAKE_CUDA_COMPILER_LAUNCHER=kernel-cov && cmake --build build
  gpu-run build --coverage | cov-merge | report-render --html site

  cmake -S . -B build '-DCMAKE_CUDA_COMPILER_LAUNCHER=kernel-cov;--hit-or-miss'

  kernel-cov nvcc saxpy.cu -o saxpy && ./saxpy && cov-merge .";

/// Compile CUDA code with nvcc so that it counts how many GPU threads run each line
///
/// Beside each object file it writes OBJECT.kcno, which maps counters to lines, and OBJECT.kcov.h, the code that saves
/// them. When the program exits or resets its device, it adds its counts to OBJECT.kcda, or to a file in the directory
/// KERNEL_COV_DIR if that is set. cov-merge reads both files. The exit status is the compiler's.
///
/// Each command must write a single object file, library or program. Compiler caches such as ccache are bypassed.
///
/// Some code cannot be instrumented: device LTO, -ptx, -cubin and -fatbin modules, a source on stdin, --run, PTX that
/// kernel-cov does not understand, and code that compiles only when it is optimized. It is compiled as usual, with a
/// warning, and reported as unmeasured.
#[derive(Debug, clap::Parser)]
#[command(name = "kernel-cov", version, after_help = EXAMPLES, arg_required_else_help = true)]
pub struct Cli {
    /// Record only whether each line ran, which is faster
    ///
    /// A line's count is then 0 or 1 for each object file.
    #[arg(long)]
    hit_or_miss: bool,

    /// Do not instrument the sources under DIR, such as a template library
    ///
    /// With CMake, use an absolute path. CUDA's headers and system headers are never instrumented.
    #[arg(long, value_name = "DIR")]
    exclude: Vec<PathBuf>,

    /// Limit each kernel to N registers; 0 means no limit
    ///
    /// Counters use registers, and with more than 64 a block of 1,024 threads cannot start. Kernels with launch bounds
    /// or -maxrregcount keep their own limit. With separable compilation, use 0 if the link fails because an object
    /// that kernel-cov did not compile uses more registers.
    #[arg(long, value_name = "N", default_value_t = 64)]
    max_registers: u8,

    /// Print a man page, shell completions or the stream's JSON Schema
    #[arg(long, value_name = "KIND")]
    pub generate: Option<Generated>,

    /// nvcc and its arguments
    #[arg(value_name = "COMMAND", trailing_var_arg = true, required_unless_present = "generate")]
    pub command: Vec<OsString>,
}

impl Cli {
    pub fn options(&self) -> Options {
        Options {
            is_hit_or_miss: self.hit_or_miss,
            excluded_dirs: self.exclude.clone(),
            max_registers: Some(self.max_registers).filter(|most| *most > 0),
            ..Options::default()
        }
    }
}
