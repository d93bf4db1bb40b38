//! The command line.

use std::ffi::OsString;
use std::num::NonZeroU16;
use std::path::PathBuf;

use lib_common::cli::CommonArgs;
use lib_common::config::CoverageConfig;

use crate::compare::CompareArgs;
use crate::formats::FormatArgs;

const EXAMPLES: &str = "\
Examples:
  cov-merge build                                  the counters that lie in a build folder
  gpu-run --coverage build | cov-merge             each suite of a test run
  cov-merge cpp=build python=coverage.xml          two suites, in two formats
  cov-merge 'shards/*.jsonl.gz'                    the streams of several nodes
  cov-merge build --exclude 'tests/.*' | report-render --lcov out.info
  cov-merge build --explain src/queue.cpp          what fed a file, or why it is absent
  cov-merge build --diff pr.diff --fail-under-patch 80";

/// Reads, merges and judges coverage: GCC's and clang's counters with no gcov, other tools' reports, and saved streams.
#[derive(clap::Parser)]
#[command(name = "cov-merge", version, after_help = EXAMPLES)]
pub struct Cli {
    /// Folders, files or globs, each in a suite if it starts with `SUITE=`; `-`, or none, is the stream on stdin
    #[arg(value_name = "[SUITE=]INPUT", default_value = "-", hide_default_value = true)]
    pub inputs: Vec<OsString>,

    /// Turn off all markers and exclusions, but --filter and --exclude given here: gcov's own figures
    #[arg(long)]
    pub raw: bool,

    /// Say which inputs fed a source file, or why it is absent
    #[arg(long, value_name = "PATH")]
    pub explain: Vec<PathBuf>,

    /// Accept only some of the shards of a run, as in one step of a merge of many
    #[arg(long)]
    pub allow_missing_shards: bool,

    /// Use N threads [default: one per core]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroU16>,

    #[command(flatten)]
    pub settings: SettingArgs,

    #[command(flatten)]
    pub compare: CompareArgs,

    #[command(flatten)]
    pub formats: FormatArgs,

    #[command(flatten)]
    pub common: CommonArgs,
}

const FILES: &str = "Choosing files";
const COUNTING: &str = "Counting";

// The flags that are also keys of `[coverage]`.
#[derive(clap::Args)]
pub struct SettingArgs {
    /// Report a bad input as a warning, not with status 3
    #[arg(long)]
    warn_on_bad_input: bool,

    /// Treat a negative count as bad input, not as 0 with a warning
    #[arg(long)]
    strict_counts: bool,

    /// The folder that paths are relative to [default: the build's CMake source folder, else the working folder]
    #[arg(long, short, value_name = "DIR", help_heading = FILES)]
    root: Option<PathBuf>,

    /// Keep only files whose shown path starts with a match; one that begins with `/` sees the absolute path
    #[arg(long, short, value_name = "RE", help_heading = FILES)]
    filter: Vec<String>,

    /// Leave out the files that match, in the same way
    #[arg(long, short, value_name = "RE", help_heading = FILES)]
    exclude: Vec<String>,

    /// Leave out the objects in build folders that match
    #[arg(long, value_name = "RE", help_heading = FILES)]
    exclude_directory: Vec<String>,

    /// Read source paths under FROM as lying under TO, which may be relative to the root
    #[arg(long, value_name = "FROM=TO", help_heading = FILES)]
    map_path: Vec<String>,

    /// Read gcovr's selection and counting keys from FILE [default: gcovr.cfg in the root]
    #[arg(long, value_name = "FILE", help_heading = FILES)]
    gcovr_config: Option<PathBuf>,

    /// Read no gcovr settings
    #[arg(long, conflicts_with = "gcovr_config", help_heading = FILES)]
    no_gcovr_config: bool,

    /// Ignore LCOV_EXCL_* and GCOVR_EXCL_* comments
    #[arg(long, help_heading = COUNTING)]
    no_markers: bool,

    /// What comes before `_EXCL_` in a marker [default: [GL]COVR?]
    #[arg(long, value_name = "RE", help_heading = COUNTING)]
    exclude_pattern_prefix: Option<String>,

    /// Drop the branch that a call takes when it throws
    #[arg(long, help_heading = COUNTING)]
    exclude_throw_branches: bool,

    /// Drop that branch and the call's normal return, so that only the source's own decisions are left
    #[arg(long, help_heading = COUNTING)]
    exclude_call_branches: bool,

    /// Drop the branches of lines that hold only braces or a comment
    #[arg(long, help_heading = COUNTING)]
    exclude_unreachable_branches: bool,

    /// Drop lines that did not run and hold only a brace, `else` or a comment
    #[arg(long, help_heading = COUNTING)]
    exclude_noncode_lines: bool,

    /// Drop the line on which each function starts
    #[arg(long, help_heading = COUNTING)]
    exclude_function_lines: bool,

    /// Drop a function and its lines, by its whole name, mangled or not, or by /RE/
    #[arg(long, value_name = "NAME", help_heading = COUNTING)]
    exclude_function: Vec<String>,

    /// Drop the lines whose text starts with a match
    #[arg(long, value_name = "RE", help_heading = COUNTING)]
    exclude_lines_by_pattern: Vec<String>,

    /// Drop the branches of such lines
    #[arg(long, value_name = "RE", help_heading = COUNTING)]
    exclude_branches_by_pattern: Vec<String>,

    /// Keep the functions that the compiler made, such as static initialisers
    #[arg(long, help_heading = COUNTING)]
    include_internal_functions: bool,
}

impl From<SettingArgs> for CoverageConfig {
    fn from(flags: SettingArgs) -> Self {
        Self {
            root: flags.root,
            filter: flags.filter,
            exclude: flags.exclude,
            exclude_directory: flags.exclude_directory,
            map_path: flags.map_path,
            no_markers: flags.no_markers,
            exclude_pattern_prefix: flags.exclude_pattern_prefix,
            exclude_throw_branches: flags.exclude_throw_branches,
            exclude_call_branches: flags.exclude_call_branches,
            exclude_unreachable_branches: flags.exclude_unreachable_branches,
            exclude_noncode_lines: flags.exclude_noncode_lines,
            exclude_function_lines: flags.exclude_function_lines,
            exclude_function: flags.exclude_function,
            exclude_lines_by_pattern: flags.exclude_lines_by_pattern,
            exclude_branches_by_pattern: flags.exclude_branches_by_pattern,
            include_internal_functions: flags.include_internal_functions,
            gcovr_config: flags.gcovr_config,
            no_gcovr_config: flags.no_gcovr_config,
            warn_on_bad_input: flags.warn_on_bad_input,
            strict_counts: flags.strict_counts,
            ..Self::default()
        }
    }
}
