//! From each code object's summed counters to the figures of its sources. What was not saved is unmeasured.

use std::sync::Arc;

use anyhow::Result;
use lib_common::codes;
use lib_common::ranges::Ranges;
use lib_common::threads::lock;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::device::DeviceCode;
use super::figures::{Figures, Side, damaged, reported, sources_of, wanted};
use super::programs::{Measured, Programs};
use crate::collector::Collector;
use crate::files::SuiteName;
use crate::llvm::{self, CodeObject, Counters, Damage, FileCounts, FunctionSums, NameHash, Program};
use crate::raw::Trace;
use crate::sources::Source;

const NO_SAMPLING_FLAGS: &str = "-Xarch_device -mllvm=-offload-pgo-sampling=0 -frecord-command-line";
const HOW_TO_SAVE: &str = "if it launched kernels, link libclang_rt.profile_rocm before libclang_rt.profile, and make \
                           sure that the program can find libamdhip64.so";

/// A process that launches no kernel leaves no device profile, and neither does one that cannot save it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Silence {
    /// The program has a device profile, or did not run.
    None,
    OfThisProgram,
    OfAllPrograms,
}

/// One code object's functions, by file.
struct Divided {
    measured: Vec<FileCounts>,
    /// With the placeholders. Only their spans mean anything.
    others: Vec<FileCounts>,
}

/// Placeholders never count: most stand for `__host__ __device__` functions that only the host calls.
fn count(
    object: &CodeObject,
    sums: &FunctionSums,
    is_wanted: &[bool],
    is_saved: impl Fn(NameHash) -> bool + Sync,
) -> Result<Divided, Damage> {
    let (layout, values) = sums.flattened();
    let part = |is_measured: bool| {
        let is_chosen = |name, is_placeholder: bool| is_measured == (!is_placeholder && is_saved(name));
        let counters = Counters { layout: &layout, values: if is_measured { &values } else { &[] } };
        let counts = llvm::count_some(&object.mapping, counters, is_wanted, is_chosen)?;
        if counts.mismatches > 0 { Err(Damage("a GPU function does not match its counters")) } else { Ok(counts.files) }
    };
    let (mut measured, others) = (part(true)?, part(false)?);
    // The body of a lambda would take the count of the kernel around it.
    for file in &mut measured {
        let own = FxHashSet::from_iter(file.functions.iter().map(|function| (function.line, function.end_line)));
        let functions = others.iter().filter(|other| other.file == file.file).flat_map(|other| &other.functions);
        let spans = functions.map(|function| (function.line, function.end_line)).filter(|span| !own.contains(span));
        let bodies = Ranges::from_spans(spans.map(|(first, last)| (first + 1, last)));
        file.lines.retain(|(line, _)| !bodies.contains(*line));
    }
    Ok(Divided { measured, others })
}

/// Adds the lines that one device profile ran.
pub fn trace(program: &Program, object: &CodeObject, sums: &FunctionSums, collector: &Collector, trace: &mut Trace) {
    if !sums.has_run() {
        return;
    }
    let sources = sources_of(&object.mapping, program, collector);
    let is_wanted = Vec::from_iter(sources.iter().map(|source| !source.is_foreign));
    let counted = reported(count(object, sums, &is_wanted, |name| sums.has(name)).map_err(damaged), program, collector);
    trace.has_gaps |= counted.is_none();
    for file in counted.into_iter().flat_map(|counted| counted.measured) {
        let lines = Vec::from_iter(file.lines.iter().filter(|(_, count)| *count != 0).map(|(line, _)| *line));
        if !lines.is_empty() {
            trace.hits.push((sources[file.file].clone(), lines));
        }
    }
}

pub fn add_all(programs: &Programs, figures: &Figures) {
    let all = || programs.all.iter().flat_map(|measured| &measured.device_code);
    // Code objects share the functions of headers, so one that loses their counts spoils those of all.
    let are_callees_saved =
        all().any(|code| lock(&code.saved).has_callees) && !all().any(|code| lock(&code.saved).has_lost_callees);
    let has_profile = |code: &DeviceCode| !lock(&code.saved).sums.is_empty();
    let silence_without_profile = if all().any(has_profile) { Silence::OfThisProgram } else { Silence::OfAllPrograms };
    programs.all.par_iter().for_each(|Measured { program, sums, device_code, .. }| {
        let (suites, has_run) = {
            let sums = lock(sums);
            (Vec::from_iter(sums.keys().cloned()), sums.values().any(|values| !values.is_empty()))
        };
        let silence =
            if has_run && !device_code.iter().any(has_profile) { silence_without_profile } else { Silence::None };
        device_code.par_iter().for_each(|code| {
            let sources = sources_of(&code.object.mapping, program, figures.collector);
            if sources.iter().any(|source| source.is_counted()) {
                warn(program, code, silence, figures.collector);
            }
            for suite in &suites {
                reported(add(program, code, &sources, suite, are_callees_saved, figures), program, figures.collector);
            }
        });
    });
}

fn add(
    program: &Program,
    DeviceCode { object, saved }: &DeviceCode,
    sources: &[Arc<Source>],
    suite: &SuiteName,
    are_callees_saved: bool,
    figures: &Figures,
) -> Result<()> {
    let (sums, is_known) = {
        let saved = lock(saved);
        (saved.sums.get(suite).cloned().unwrap_or_default(), object.can_be_saved && !saved.is_ambiguous)
    };
    let is_saved = |name| is_known && (are_callees_saved || object.kernels.contains(&name));
    let Divided { measured, others } = count(object, &sums, &wanted(sources), is_saved).map_err(damaged)?;
    for file in others.iter().filter(|file| sources[file.file].is_counted()) {
        let counted = measured.iter().find(|it| it.file == file.file).map_or(&[][..], |it| &it.lines);
        let placeholders = figures.placeholders_of(&sources[file.file], suite);
        for function in file.functions.iter().filter(|function| !function.is_placeholder) {
            let shares_first_line = counted.binary_search_by_key(&function.line, |(line, _)| *line).is_ok();
            lock(&placeholders)
                .add_unsaved((function.line, function.end_line), function.line + u32::from(shares_first_line));
        }
    }
    figures.find_names(&measured, || Ok(object.names.clone()))?;
    figures.add_files(program, measured, sources, suite, Side::Device);
    Ok(())
}

fn warn(program: &Program, DeviceCode { object, saved }: &DeviceCode, silence: Silence, collector: &Collector) {
    let warn = |code, message: &str| collector.problems.in_file(code, &program.path, message);
    let saved = lock(saved);
    if !object.can_be_saved {
        let message = "its GPU code is instrumented, but the counts are not saved before clang 23; build it with clang \
                       23, or put -Xarch_host before each coverage flag";
        warn(codes::KERNELS_UNMEASURED, message);
    } else if saved.is_ambiguous {
        let message = "two sources have GPU functions with the same names, so a device profile matches both and \
                       neither is counted; rename one of their kernels";
        warn(codes::KERNELS_UNMEASURED, message);
    } else if silence == Silence::OfAllPrograms && !object.kernels.is_empty() {
        warn(codes::KERNELS_UNDERCOUNTED, &format!("it ran, but there is no device profile at all; {HOW_TO_SAVE}"));
    } else if silence == Silence::OfThisProgram && !object.kernels.is_empty() {
        let message = format!("it ran but left no device profile, so its kernels count as not launched; {HOW_TO_SAVE}");
        warn(codes::NO_DEVICE_PROFILE, &message);
    } else if object.may_sample && saved.sums.values().any(FunctionSums::has_run) {
        let message = format!(
            "its kernels may count only some blocks of each launch (clang's default), so lines that ran can show as \
             missed; build it with {NO_SAMPLING_FLAGS}"
        );
        warn(codes::KERNELS_UNDERCOUNTED, &message);
    }
}
