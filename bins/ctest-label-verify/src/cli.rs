//! The command line.

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use lib_common::cli::{CommonArgs, is_stdin};
use lib_common::config::{LabelRule, RuleLevel};
use lib_common::ctest::Suite;
use lib_common::{text, usage_error};

const EXAMPLES: &str = "\
Examples:
  ctest-label-verify build
  ctest-label-verify build --suite unit=unittests --suite system=integration-tests,samples
  ctest-label-verify build --no-suites --severity no-timeout=error --exempt 'no-timeout=soak-*'
  rocm-detect | ctest-label-verify - build | gpu-run

Rules that are errors by default: unlabelled, label-overlap, missing-label, unknown-label,
  duplicate-name, dangling-depends, missing-fixture.
Rules that are warnings by default: dependency-cycle, disabled-dependency, empty-suite,
  total-exclusion, unused-exclusion, unused-exemption, pinned-gpu, not-built, no-timeout.

Exit status: 0 if there are no errors, 1 if a rule failed, 2 for wrong usage, 3 if there are
  no tests or the build directory or the config is invalid.";

/// List a CMake build's tests, assign each to a suite, and check their labels and dependencies
#[derive(clap::Parser)]
#[command(name = "ctest-label-verify", version, after_help = EXAMPLES)]
#[command(override_usage = "ctest-label-verify [OPTIONS] [-] [BUILD_DIR]")]
pub struct Cli {
    /// The build directory; add `-` to read a stream from stdin first and pass it on
    ///
    /// With no operand, it reads stdin and uses the build directory of the `test` records there, or else the current
    /// directory.
    ///
    /// The tests are listed by the ctest that `ROCM_CI_CTEST` names, else the one in `PATH`, else the one beside the
    /// build's cmake. It must be 3.16 or newer, and finish within 30 minutes. The build directory is not modified,
    /// except by the project's own test files: `DISCOVERY_MODE PRE_TEST` saves its list whenever ctest reads it.
    #[arg(value_name = "BUILD_DIR")]
    pub operands: Vec<PathBuf>,

    /// The configuration to list, such as Release; required for a multi-config build
    #[arg(short = 'C', long, value_name = "CONFIG")]
    pub build_config: Option<String>,

    /// Define a suite by its labels, instead of the default or configured suites
    ///
    /// May be repeated. `NAME` alone means `NAME=NAME`. A name has up to 100 letters, digits and `_.+-`, and cannot
    /// start with one of `.+-`. `all` and `report` are reserved. A label can belong to only one suite.
    #[arg(long = "suite", value_name = "NAME=LABEL,...")]
    pub suites: Vec<Suite>,

    /// Don't require each test to be in a suite
    #[arg(long, conflicts_with = "suites")]
    pub no_suites: bool,

    /// Require every test to have one of these labels; repeat the option to require several
    #[arg(long, value_name = "LABEL,...")]
    pub require_label: Vec<String>,

    /// Allow only these labels, plus the suite labels and required labels; `*` is a wildcard
    #[arg(long, value_name = "LABEL,...", value_delimiter = ',')]
    pub allow_label: Vec<String>,

    /// Make a rule an `error` or a `warning`, or turn it `off`
    #[arg(long, value_name = "RULE=LEVEL", value_parser = severity, value_delimiter = ',')]
    pub severity: Vec<(LabelRule, RuleLevel)>,

    /// Exempt a test, suite or GPU family from a rule; `*` is a wildcard
    ///
    /// May be repeated, and adds to the exemptions in the config.
    #[arg(long, value_name = "RULE=NAME", value_parser = rule_and_value)]
    pub exempt: Vec<(LabelRule, String)>,

    /// Apply the exclusions for this GPU family, instead of those for the GPUs on stdin
    #[arg(long = "family", value_name = "FAMILY", value_delimiter = ',')]
    pub families: Vec<String>,

    /// Show every warning, error and label
    ///
    /// By default it shows 5 warnings per rule, groups similar errors, and lists the 30 most common labels. The stream
    /// always has every finding.
    #[arg(long, short)]
    pub verbose: bool,

    #[command(flatten)]
    pub common: CommonArgs,
}

impl Cli {
    pub fn build_dir(&self) -> Result<Option<PathBuf>> {
        let mut folders = self.operands.iter().filter(|operand| !is_stdin(operand));
        match (folders.next(), folders.next()) {
            (Some(first), Some(second)) => Err(usage_error(format!(
                "expected one build directory, but got {} and {}",
                first.display(),
                second.display()
            ))),
            (folder, _) => Ok(folder.cloned()),
        }
    }
}

fn rule_and_value(text: &str) -> Result<(LabelRule, String), String> {
    let (name, value) = text.split_once('=').ok_or("expected RULE=VALUE")?;
    let rule = LabelRule::from_str(name.trim(), true).map_err(|_| {
        let codes: Vec<&str> = LabelRule::value_variants().iter().map(|rule| rule.code().name).collect();
        let choices = format!("the rules are: {}", codes.join(", "));
        format!("unknown rule `{name}`; {}", text::did_you_mean(name, codes, &choices))
    })?;
    Ok((rule, value.to_owned()))
}

fn severity(text: &str) -> Result<(LabelRule, RuleLevel), String> {
    let (rule, level) = rule_and_value(text)?;
    let level = RuleLevel::from_str(level.trim(), true).map_err(|_| "the level must be error, warning or off")?;
    Ok((rule, level))
}
