//! ctest's own options: the filters that select tests, and what is passed on to the run.

use std::env;
use std::ffi::OsString;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use lib_common::ctest::Pattern;
use lib_common::usage_error;

use super::seconds;
use crate::settings::CtestOptions;

/// ctest's options of two letters, which clap would take for a letter and its value.
const TWO_LETTERS: [(&str, &str); 4] = [
    ("-LE", "--label-exclude"),
    ("-FA", "--fixture-exclude-any"),
    ("-FS", "--fixture-exclude-setup"),
    ("-FC", "--fixture-exclude-cleanup"),
];

/// Options that come along when a ctest line is carried over, and that gpu-run has its own way to do.
const CARRIED_OVER: [&str; 6] = ["--test-dir", "--output-junit", "--output-log", "-O", "-N", "--show-only"];

/// What `--ctest-arg` cannot pass on, and what to do instead.
const REFUSED: [(&str, &str); 7] = [
    (
        "-R --tests-regex -E --exclude-regex -L --label-regex -LE --label-exclude -I --tests-information -U --union \
         -FA --fixture-exclude-any -FS --fixture-exclude-setup -FC --fixture-exclude-cleanup --tests-from-file \
         --exclude-from-file --rerun-failed -C --build-config -j --parallel --stop-on-failure --resource-spec-file \
         --preset --output-on-failure",
        "give it to gpu-run itself",
    ),
    ("--test-dir", "name the build tree as an operand"),
    ("--output-junit", "use report-render --junit"),
    ("-O --output-log", "each test gets a log in --output-dir"),
    ("-D --dashboard -M --test-model -T --test-action -S --script -SP --build-and-test", "use report-render --cdash"),
    ("-N --show-only --print-labels --version --help", "use ctest-label-verify or ctest itself"),
    ("-Q --quiet --progress --debug --max-width -W", "gpu-run reads ctest's output"),
];

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "ctest's options", about = None, long_about = None)]
pub struct CtestArgs {
    /// Take the build tree, environment, filters and limits from a CTest test preset
    #[arg(long, value_name = "NAME")]
    pub preset: Option<String>,

    /// The configuration of a multi-config build
    #[arg(short = 'C', long, value_name = "CONFIG")]
    pub build_config: Option<String>,

    /// Run tests whose name matches
    #[arg(short = 'R', long, value_name = "REGEX", allow_hyphen_values = true)]
    tests_regex: Option<String>,

    /// Leave out tests whose name matches
    #[arg(short = 'E', long, value_name = "REGEX", allow_hyphen_values = true)]
    exclude_regex: Option<String>,

    /// Run tests with a label that matches
    #[arg(short = 'L', long, value_name = "REGEX", allow_hyphen_values = true)]
    label_regex: Vec<String>,

    /// Leave out tests with a label that matches; also -LE
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    label_exclude: Vec<String>,

    /// Run tests by number
    #[arg(short = 'I', long, value_name = "START,END,STRIDE,...")]
    tests_information: Option<String>,

    /// Run what -I or -R selects, not what both do
    #[arg(short = 'U', long)]
    union: bool,

    /// Add no tests for the fixtures that match; also -FA
    #[arg(long, value_name = "REGEX")]
    fixture_exclude_any: Option<String>,

    /// Add no setup tests for the fixtures that match; also -FS
    #[arg(long, value_name = "REGEX")]
    fixture_exclude_setup: Option<String>,

    /// Add no cleanup tests for the fixtures that match; also -FC
    #[arg(long, value_name = "REGEX")]
    fixture_exclude_cleanup: Option<String>,

    /// Run the tests named in FILE, one on each line
    #[arg(long, value_name = "FILE")]
    pub tests_from_file: Option<PathBuf>,

    /// Leave out the tests named in FILE
    #[arg(long, value_name = "FILE")]
    pub exclude_from_file: Option<PathBuf>,

    /// Run the tests that failed when gpu-run last ran them
    #[arg(long)]
    pub rerun_failed: bool,

    /// The time limit of tests that have no TIMEOUT
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,

    /// The project's resources other than GPUs
    #[arg(long, value_name = "FILE")]
    resource_spec_file: Option<PathBuf>,

    /// Let ctest repeat tests: until-pass:N, until-fail:N or after-timeout:N
    #[arg(long, value_name = "MODE:N", value_parser = repeat)]
    repeat: Option<String>,

    /// Pass ARG on to ctest, as in --ctest-arg=--schedule-random
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    ctest_arg: Vec<String>,

    /// Print the whole log of each test that fails; also CTEST_OUTPUT_ON_FAILURE=1
    #[arg(long)]
    output_on_failure: bool,

    /// Print the tests' output as it comes
    #[arg(long, short = 'V', alias = "extra-verbose")]
    pub verbose: bool,

    /// Taken for the sake of habit: this is what gpu-run always does.
    #[arg(long, hide = true)]
    progress: bool,

    /// Likewise.
    #[arg(long, hide = true, value_parser = ["error"])]
    no_tests: Option<String>,
}

/// Spells out `-LE` and its kin. The values of other options and a command are left alone.
pub fn with_long_names(words: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let mut spelt: Vec<OsString> = Vec::new();
    let mut in_command = false;
    for word in words {
        in_command |= word == "--";
        let is_value =
            spelt.last().is_some_and(|last| ["--ctest-arg", "-R", "-E", "-L"].iter().any(|flag| last == flag));
        let long = TWO_LETTERS.iter().find(|(short, _)| word == *short && !in_command && !is_value);
        let flag = word.to_str().and_then(|word| word.split('=').next()).unwrap_or_default();
        if CARRIED_OVER.contains(&flag) && !in_command && !is_value {
            spelt.push("--ctest-arg".into());
        }
        spelt.push(long.map_or(word, |(_, long)| long.into()));
    }
    spelt
}

impl CtestArgs {
    pub fn resolve(&self) -> Result<CtestOptions> {
        Ok(CtestOptions {
            filters: self.filters()?,
            names: self
                .tests_regex
                .as_deref()
                .filter(|_| self.picks_names() && !self.union)
                .map(Pattern::new)
                .transpose()?,
            hidden: self.hidden()?,
            arguments: self.passed_on()?,
            resource_file: self.resource_spec_file.as_deref().map(std::path::absolute).transpose()?,
            timeout: self.timeout.map(|limit| limit.as_secs_f64()),
            may_change_timeout: self.ctest_arg.iter().any(|word| word.to_lowercase().contains("timeout")),
            repeats_timeouts: self.repeat.as_ref().is_some_and(|mode| mode.starts_with("after-timeout")),
        })
    }

    pub fn picks_names(&self) -> bool {
        self.tests_regex.as_ref().is_some_and(|pattern| !pattern.is_empty())
    }

    pub fn shows_failed_logs(&self) -> bool {
        let is_off = |value: &str| ["", "0", "OFF", "NO", "N", "FALSE"].contains(&value.to_uppercase().as_str());
        self.output_on_failure || env::var("CTEST_OUTPUT_ON_FAILURE").is_ok_and(|value| !is_off(&value))
    }

    /// Those that bear on a verdict, with their values.
    pub fn for_rerun(&self) -> Result<Vec<(&'static str, Option<String>)>> {
        let resource_file = self.resource_spec_file.as_deref().map(std::path::absolute).transpose()?;
        Ok(vec![
            ("--preset", self.preset.clone()),
            ("--timeout", self.timeout.map(|limit| limit.as_secs_f64().to_string())),
            ("--repeat", self.repeat.clone()),
            ("--resource-spec-file", resource_file.map(|path| path.display().to_string())),
        ])
    }

    /// ctest only warns of a bad pattern, so they are checked here. An empty one is no filter.
    fn filters(&self) -> Result<Vec<String>> {
        let patterns = [
            ("-R", self.tests_regex.as_slice()),
            ("-E", self.exclude_regex.as_slice()),
            ("-L", &self.label_regex),
            ("-LE", &self.label_exclude),
            ("-FA", self.fixture_exclude_any.as_slice()),
            ("-FS", self.fixture_exclude_setup.as_slice()),
            ("-FC", self.fixture_exclude_cleanup.as_slice()),
        ];
        let mut words = Vec::new();
        for (flag, patterns) in patterns {
            for pattern in patterns.iter().filter(|pattern| !pattern.is_empty()) {
                Pattern::new(pattern).map_err(|error| usage_error(format!("{flag}: {error:#}")))?;
                words.extend([flag.to_owned(), pattern.clone()]);
            }
        }
        if self.hidden()?.is_some() {
            words.extend(["-R", ".*"].map(String::from));
        }
        if let Some(numbers) = self.tests_information.as_ref().filter(|numbers| !numbers.is_empty()) {
            // ctest also takes a file, and runs in another directory.
            let file = std::path::absolute(numbers).ok().filter(|path| path.is_file());
            if file.is_none() && !numbers.chars().all(|character| character.is_ascii_digit() || character == ',') {
                return Err(usage_error(format!("-I: `{numbers}` is neither a file nor numbers with commas between")));
            }
            words.extend(["-I".to_owned(), file.map_or_else(|| numbers.clone(), |path| path.display().to_string())]);
        }
        if self.union {
            // Some releases take the next word for its value.
            words.extend(["-U", "ON"].map(String::from));
        }
        Ok(words)
    }

    /// Given -E without -R, ctest forgets those tests altogether: no fixture brings them back, and
    /// the others change their numbers. So it gets a -R too, and these names are dropped afterwards.
    fn hidden(&self) -> Result<Option<Pattern>> {
        let is_alone = !self.picks_names();
        self.exclude_regex.as_deref().filter(|pattern| is_alone && !pattern.is_empty()).map(Pattern::new).transpose()
    }

    fn passed_on(&self) -> Result<Vec<String>> {
        for word in &self.ctest_arg {
            let flag = word.split('=').next().unwrap_or_default();
            let joined_value = |refused: &str| refused.len() == 2 && flag.starts_with(refused);
            let is_among = |flags: &str| flags.split(' ').any(|refused| refused == flag || joined_value(refused));
            if let Some((_, fix)) = REFUSED.iter().find(|(flags, _)| is_among(flags)) {
                return Err(usage_error(format!("ctest's {word} cannot be passed on; {fix}")));
            }
        }
        let repeat = self.repeat.iter().flat_map(|mode| ["--repeat".to_owned(), mode.clone()]);
        Ok(repeat.chain(self.ctest_arg.iter().cloned()).collect())
    }

    /// Whether ctest itself may start a test again.
    pub fn repeats(&self) -> bool {
        self.repeat.is_some() || self.ctest_arg.iter().any(|word| word.starts_with("--repeat"))
    }

    pub fn repeats_passes(&self) -> bool {
        self.repeat.iter().chain(&self.ctest_arg).any(|word| word.contains("until-fail"))
    }
}

fn repeat(text: &str) -> Result<String> {
    let is_known = |(mode, count): (&str, &str)| {
        ["until-pass", "until-fail", "after-timeout"].contains(&mode) && count.parse::<NonZeroU16>().is_ok()
    };
    let fix = "write until-pass:N, until-fail:N or after-timeout:N, with N from 1 to 65535";
    ensure!(text.split_once(':').is_some_and(is_known), fix);
    Ok(text.to_owned())
}
