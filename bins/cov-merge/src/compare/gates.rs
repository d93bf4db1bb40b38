//! Limits on coverage, and the verdict on each.

use std::collections::BTreeMap;
use std::str::FromStr;

use lib_common::codes;
use lib_common::config::{Config, Percent};
use lib_common::records::{ALL_SUITE, Finding, Gate, GateVerdict, PatchState, Tally};
use lib_common::{Stage, text};

use super::Given;
use super::baseline::Base;
use super::patch::Patch;
use crate::merged::Merged;

/// The difference of two percentages is inexact in its last digits, and a drop of exactly the limit has to pass.
const DROP_STEPS_PER_POINT: f64 = 1e9;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct GateArgs {
    /// Fail if less than PCT of the lines ran, in the suite `all` or in SUITE
    #[arg(long, value_name = "[SUITE=]PCT")]
    fail_under_line: Vec<Limit>,

    /// Fail if less than PCT of the branches were taken
    #[arg(long, value_name = "[SUITE=]PCT")]
    fail_under_branch: Vec<Limit>,

    /// Fail if less than PCT of the functions ran
    #[arg(long, value_name = "[SUITE=]PCT")]
    fail_under_function: Vec<Limit>,

    /// Fail if less than PCT of the lines that --diff adds or changes ran
    #[arg(long, value_name = "[SUITE=]PCT", requires = "diff")]
    fail_under_patch: Vec<Limit>,

    /// Fail if line coverage is more than POINTS below that of --base
    #[arg(long, value_name = "[SUITE=]POINTS", requires = "base")]
    max_drop: Vec<Limit>,

    /// Leave out the config's gates, as when merging one shard of a run
    #[arg(long)]
    no_config_gates: bool,
}

#[derive(Clone, Debug)]
struct Limit {
    suite: String,
    percent: Percent,
}

impl FromStr for Limit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (suite, percent) = text.rsplit_once('=').unwrap_or((ALL_SUITE, text));
        Ok(Self { suite: suite.to_owned(), percent: percent.parse()? })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Metric {
    Line,
    Branch,
    Function,
    Patch,
    Drop,
}

impl Metric {
    const ALL: [Self; 5] = [Self::Line, Self::Branch, Self::Function, Self::Patch, Self::Drop];

    fn name(self) -> &'static str {
        ["line", "branch", "function", "patch", "drop"][self as usize]
    }
}

/// Flags beat the config, gate by gate.
fn limits<'a>(args: &'a GateArgs, config: &'a Config) -> BTreeMap<(&'a str, Metric), f64> {
    let mut limits = BTreeMap::new();
    for (suite, it) in config.coverage.gates.iter().filter(|_| !args.no_config_gates) {
        let given =
            [it.fail_under_line, it.fail_under_branch, it.fail_under_function, it.fail_under_patch, it.max_drop];
        limits.extend(Metric::ALL.into_iter().zip(given).filter_map(|(metric, it)| Some(((&**suite, metric), it?.0))));
    }
    let flags = [
        &args.fail_under_line,
        &args.fail_under_branch,
        &args.fail_under_function,
        &args.fail_under_patch,
        &args.max_drop,
    ];
    for (metric, given) in Metric::ALL.into_iter().zip(flags) {
        limits.extend(given.iter().map(|limit| ((&*limit.suite, metric), limit.percent.0)));
    }
    limits
}

pub(super) struct Evidence<'a> {
    pub head: &'a Merged,
    pub patch: &'a Given<Patch>,
    pub base: &'a Given<Base>,
}

/// Why a gate has no figure.
enum Gap {
    /// Runs that are in order have such days: a warning.
    Natural(String),
    /// The gate would never judge anything until this is put right: an error.
    Fault(String),
}

pub(super) fn judge(args: &GateArgs, config: &Config, stage: &Stage, evidence: &Evidence) -> Vec<Gate> {
    let mut gates = Vec::new();
    for ((suite, metric), limit) in limits(args, config) {
        let mut gate = Gate { suite: suite.to_owned(), metric: metric.name().to_owned(), limit, ..Gate::default() };
        let outcome = evidence.figure(suite, metric).and_then(|value| {
            gate.value = Some(value);
            let holds = if metric == Metric::Drop { value <= limit } else { value >= limit };
            evidence.doubt(metric, holds).map_or(Ok(holds), |doubt| Err(Gap::Natural(doubt.to_owned())))
        });
        let title = format!("the {} gate of the suite {suite}", gate.metric);
        match outcome {
            Ok(true) => gate.verdict = GateVerdict::Passed,
            Ok(false) => {
                stage.report(Finding { gate: Some(GateVerdict::Failed), ..codes::GATE_FAILED.finding(gate.text()) })
            }
            Err(Gap::Natural(reason)) => {
                let finding = codes::GATE_SKIPPED.finding(format!("{title} was not judged: {reason}"));
                stage.report(Finding { gate: Some(GateVerdict::Skipped), ..finding });
                (gate.verdict, gate.reason) = (GateVerdict::Skipped, Some(reason));
            }
            Err(Gap::Fault(reason)) => {
                let message = format!("{title} cannot be judged: {reason}");
                stage.report(codes::GATE_WITHOUT_DATA.finding(message));
                gate.reason = Some(reason);
            }
        }
        gates.push(gate);
    }
    gates
}

impl Evidence<'_> {
    fn figure(&self, suite: &str, metric: Metric) -> Result<f64, Gap> {
        let skipped_tests = || Gap::Natural("the run was partial, and no test of this suite left coverage".to_owned());
        let Some(total) = self.head.total(suite) else {
            let known = || self.head.totals.iter().map(|total| total.suite.as_str());
            return Err(match text::nearest(suite, known()) {
                Some(meant) => Gap::Fault(format!("no such suite was measured; did you mean {meant}?")),
                None if self.head.origin.partial => skipped_tests(),
                None => {
                    Gap::Fault(format!("no such suite was measured, only {}", known().collect::<Vec<_>>().join(", ")))
                }
            });
        };
        let percent = |tally: Tally, what: &str| {
            tally.percent().ok_or_else(|| match self.head.origin.partial && total.lines.found == 0 {
                true => skipped_tests(),
                false => Gap::Fault(format!("the coverage has no {what}; measure them, or remove the gate")),
            })
        };
        match metric {
            Metric::Line => percent(total.lines, "lines"),
            Metric::Branch => percent(total.branches, "branches"),
            Metric::Function => percent(total.functions, "functions"),
            Metric::Patch => self.patch_figure(suite),
            Metric::Drop => {
                let drop = self.base_figure(suite)? - percent(total.lines, "lines")?;
                Ok((drop * DROP_STEPS_PER_POINT).round() / DROP_STEPS_PER_POINT)
            }
        }
    }

    fn patch_figure(&self, suite: &str) -> Result<f64, Gap> {
        let patch = match self.patch {
            Given::Read(patch) => patch,
            Given::Unreadable => return Err(Gap::Fault("the diff could not be read".to_owned())),
            Given::NotAsked | Given::Missing => return Err(Gap::Natural("no --diff was given".to_owned())),
        };
        patch.lines_in(self.head.suite(suite)).percent().ok_or_else(|| match patch.total.state {
            _ if patch.paths_disagree => Gap::Fault("the diff's paths do not match the coverage's".to_owned()),
            PatchState::Measured => Gap::Natural("this suite measures none of the changed lines".to_owned()),
            PatchState::NoPathMatched => Gap::Natural(format!(
                "none of the changed source files is measured, such as {}",
                patch.total.unmeasured_files.first().map_or("", String::as_str)
            )),
            PatchState::EmptyDiff | PatchState::NoExecutableLines => Gap::Natural(patch.total.text()),
        })
    }

    fn base_figure(&self, suite: &str) -> Result<f64, Gap> {
        let reason = match self.base {
            Given::Read(base) => match base.merged.total(suite).and_then(|total| total.lines.percent()) {
                Some(percent) => return Ok(percent),
                None => "the baseline does not have this suite",
            },
            Given::Unreadable => return Err(Gap::Fault("the baseline could not be read".to_owned())),
            Given::Missing => "there is no baseline",
            Given::NotAsked => "no --base was given",
        };
        Err(Gap::Natural(reason.to_owned()))
    }

    /// A partial run's figures are lower bounds, so they can pass a gate but not fail it. Every test that
    /// a change can affect did run, so the patch gate holds. A partial baseline errs the other way.
    fn doubt(&self, metric: Metric, holds: bool) -> Option<&'static str> {
        let base_is_partial = self.base.read().is_some_and(|base| base.merged.origin.partial);
        match metric {
            Metric::Patch => None,
            _ if !holds && self.head.origin.partial => Some("the run was partial, so its coverage is a lower bound"),
            Metric::Drop if holds && base_is_partial => Some("the baseline's run was partial, which may hide a drop"),
            _ => None,
        }
    }
}
