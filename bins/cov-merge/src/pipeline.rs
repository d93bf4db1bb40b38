//! The phases in their order, for the run and for its baseline.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use indicatif::ProgressBar;
use lib_common::Stage;
use lib_common::records::Severity;

use crate::attribution::{self, Tracer};
use crate::collector::Collector;
use crate::files::Deleter;
use crate::inputs::{Inputs, Operand};
use crate::merge::{Outcome, Purpose, merge};
use crate::merged::Merged;
use crate::output;
use crate::problems::Problems;
use crate::settings::Options;
use crate::streams::Streams;

/// Merges the operands and writes the result.
pub fn run(stage: &Stage, options: &Options, operands: &[Operand]) -> Result<Outcome> {
    let problems = Problems::default();
    let (mut inputs, stream_inputs) = Inputs::find(operands, &problems);
    let mut tracer = Tracer::new(options, &problems);
    let Streams { coverage, maps, history, hints, dirs, idle_builds } =
        Streams::read(&stream_inputs, Some(stage), options.needs_provenance(), &problems, &mut |dir, hints| {
            if dir.test.is_some() {
                tracer.trace(dir, &mut inputs.raw, hints);
            } else {
                inputs.raw.add_data_dir(dir, false);
            }
        })?;
    for build in idle_builds {
        inputs.raw.add_idle_build(build);
    }
    let has_other_data = inputs.operands_have_data || !coverage.files.is_empty();
    tracer.trace_families(&dirs, has_other_data, &mut inputs.raw, &hints);

    let progress = stage.progress(0);
    let outcome = tracer.merge(inputs, coverage, &hints, &progress);
    Deleter::new(&problems).delete_remaining(&dirs);
    progress.finish_and_clear();

    output::report_problems(stage, &outcome, &history, &problems);
    output::write(stage, &outcome);
    attribution::write(stage, &outcome, maps, &tracer.lines, &dirs);
    output::check_not_empty(stage, &outcome, &history);
    Ok(outcome)
}

/// Merges a baseline with the settings of `head`. Nothing is passed on or deleted, and any error is an `Err`.
pub fn baseline(path: &Path, head: &Outcome) -> Result<Merged> {
    let problems = Problems::default();
    let (mut inputs, stream_inputs) = Inputs::find(&[Operand { suite: None, path: path.to_owned() }], &problems);
    let Streams { coverage, .. } =
        Streams::read(&stream_inputs, None, head.merged.settings.needs_provenance(), &problems, &mut |dir, _| {
            inputs.raw.add_data_dir(dir, false);
        })?;
    let has_origin = !coverage.origins.is_empty();
    let mut collector = Collector::new(head.merged.settings.clone(), head.sources.aliases().clone(), &problems);
    collector.sources.are_of_baseline = true;
    let Outcome { merged, evidence, .. } =
        merge(inputs, coverage, Purpose::Baseline, &ProgressBar::hidden(), |_| collector);
    if let Some(error) = problems.take().into_iter().find(|finding| finding.severity == Severity::Error) {
        bail!(error.text());
    }
    ensure!(evidence.is_fresh || evidence.has_figures || has_origin, "{} contains no coverage", path.display());
    Ok(merged)
}
