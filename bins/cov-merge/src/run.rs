//! One run of the tool: gather, fold, finish, write, judge.

use std::io;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use lib_common::config::Config;
use lib_common::records::{ALL_SUITE, Finding, Severity};
use lib_common::stream::Entry;
use lib_common::{Stage, Status, diff, stream, terminal};
use nix::fcntl::{FcntlArg, fcntl};

use crate::cli::Cli;
use crate::finish::{self, Plan};
use crate::inputs::{self, Inputs, Object, Operand, Streams};
use crate::merged::Merged;
use crate::paths;
use crate::problems::Problems;
use crate::reach::{self, Live, Pending};
use crate::session::Session;
use crate::settings::Settings;
use crate::{compare, explain, fold, table};

/// What there was to work on.
#[derive(Clone, Copy)]
struct Evidence {
    has_notes: bool,
    has_counters: bool,
    /// Some input was not a stream.
    is_fresh: bool,
    /// Some input held finished figures: a report or a stream.
    has_figures: bool,
}

pub fn run(cli: &Cli, stage: &Stage, config: &Config) -> Result<()> {
    let settings = Settings::resolve(cli, config)?;
    let mut operands: Vec<Operand> = cli.inputs.iter().map(|input| Operand::parse(input)).collect::<Result<_>>()?;
    if operands.is_empty() {
        operands.push(Operand { suite: None, path: "-".into() });
    }
    if let Some(jobs) = cli.jobs {
        rayon::ThreadPoolBuilder::new()
            .num_threads(jobs.get().into())
            .build_global()
            .context("cannot start threads")?;
    }

    let problems = Problems::default();
    let (mut inputs, mut streams) =
        (Inputs::default(), Streams::new(!settings.maps.is_empty() || !settings.explain.is_empty()));
    operands.iter().for_each(|operand| inputs.add_operand(operand, &problems));
    let mut live = Live::new(settings, (&cli.formats, config), &inputs, &problems);
    let stream_is_broken = read_streams(stage, &operands, &mut inputs, &mut streams, &mut live, &problems);
    let (session, objects, mut tests) = live.finish(&mut inputs, &streams);

    let progress = stage.progress((objects.len() + inputs.reports.len()) as u64);
    let evidence = fold_all(&session, objects, &mut tests, &mut inputs, &mut streams, (cli, config), &progress);
    let visits = tests.finish(&problems);
    progress.finish_and_clear();
    let origin = finish::origin(&session, &streams, evidence.is_fresh);
    let reads_sources =
        evidence.is_fresh || diff::head_commit(session.root()).is_none_or(|own| origin.commit == Some(own));
    let merged = finish::finish(
        &session,
        Plan { origin, suites: &inputs.suites, lower_bounds: &streams.lower_bounds, reads_sources },
    );

    inputs.warn_of_idle_folders(&problems);
    warn_of_unused_settings(&session, &merged, evidence);
    report(stage, &session, &streams.findings);
    streams.shards.judge(stage, cli.allow_missing_shards, &streams.findings);
    write(stage, &session, &merged);
    reach::write(stage, &session, &merged, std::mem::take(&mut streams.reach), &visits);
    if !stream_is_broken {
        judge_emptiness(stage, &session, &merged, &streams, evidence);
    }
    let outcome =
        compare::run(&cli.compare, config, stage, &merged, &|path| load_reference(path, &session, (cli, config)));
    // The process is about to end, which frees a large merge far sooner than dropping it would.
    std::mem::forget(merged);
    outcome
}

/// Says whether one of them was empty or damaged, which has then been reported.
fn read_streams(
    stage: &Stage,
    operands: &[Operand],
    inputs: &mut Inputs,
    streams: &mut Streams,
    live: &mut Live,
    problems: &Problems,
) -> bool {
    let mut is_broken = false;
    let mut note = |outcome: Result<lib_common::Intake>| match outcome {
        Ok(intake) => is_broken |= intake.broken,
        Err(error) => problems.add(Finding::error("unreadable-input", format!("{error:#}"))),
    };
    let mut take = |entry: &Entry, inputs: &mut Inputs, streams: &mut Streams| {
        streams.take(entry, inputs, problems).inspect(|_| live.take(inputs, streams))
    };
    if let Some(operand) = operands.iter().find(|operand| operand.is_stdin()) {
        streams.start("stdin", &operand.suite);
        note(stage.read_stdin(|entry| take(entry, inputs, streams)));
    }
    for (file, suite) in inputs::without_repeats(std::mem::take(&mut inputs.saved_streams)) {
        let name = paths::for_people(&file.path).display().to_string();
        streams.start(&name, &suite);
        streams.shards.start_file(inputs.repeated_streams.contains(&file));
        let input = file.open().with_context(|| format!("cannot read {name}"));
        note(input.and_then(|input| stage.read(&name, input, |entry| take(entry, inputs, streams))));
    }
    streams.settle();
    is_broken
}

fn fold_all(
    session: &Session,
    objects: Vec<Object>,
    tests: &mut Pending,
    inputs: &mut Inputs,
    streams: &mut Streams,
    (cli, config): (&Cli, &Config),
    progress: &ProgressBar,
) -> Evidence {
    let reports = inputs::without_repeats(std::mem::take(&mut inputs.reports));
    let evidence = Evidence {
        has_notes: !objects.is_empty(),
        has_counters: tests.has_counters()
            || !inputs.raw.is_empty()
            || objects.iter().flat_map(|object| object.counters.values()).any(|files| !files.is_empty()),
        is_fresh: !objects.is_empty() || !reports.is_empty() || !inputs.raw.is_empty(),
        has_figures: !reports.is_empty() || !streams.files.is_empty(),
    };
    fold::streams(session, streams);
    fold::objects(session, tests.fold(session, objects, progress), progress);
    fold::reports(session, &reports, &cli.formats, progress);
    fold::raw_data(session, inputs, &cli.formats, config);
    session.report_clamped();
    evidence
}

/// Reads a baseline under the root and the selection of `head`. Nothing is passed on, and any fault is an `Err`.
fn load_reference(path: &Path, head: &Session, options: (&Cli, &Config)) -> Result<Merged> {
    let problems = Problems::default();
    let (mut inputs, mut streams) = (Inputs::default(), Streams::new(!head.settings.maps.is_empty()));
    inputs.add_operand(&Operand { suite: None, path: path.to_owned() }, &problems);
    for (file, _) in std::mem::take(&mut inputs.saved_streams) {
        let name = paths::for_people(&file.path).display().to_string();
        streams.start(&name, &None);
        stream::read_reference(&name, file.open()?, |entry| {
            streams.take(entry, &mut inputs, &problems)?;
            streams.arrival.take().inspect(|it| inputs.add_run_data(&it.data, &it.suite, &problems));
            Ok(())
        })?;
    }
    streams.settle();
    let objects = inputs.objects.pair(&problems);
    let settings = Settings { explain: Vec::new(), strict_counts: false, ..head.settings.clone() };
    let session = Session::at(head.sources.root.clone(), settings, &problems);
    let evidence = fold_all(
        &session,
        objects,
        &mut Pending::default(),
        &mut inputs,
        &mut streams,
        options,
        &ProgressBar::hidden(),
    );
    if let Some(error) = problems.take().into_iter().find(|finding| finding.severity == Severity::Error) {
        bail!(error.text());
    }
    ensure!(
        evidence.is_fresh || evidence.has_figures || !streams.origins.is_empty(),
        "{} holds no coverage",
        path.display()
    );
    let mut origin = streams.origins.first().cloned().unwrap_or_default();
    origin.partial = streams.partial;
    // A saved stream has had the markers of its own commit applied, and today's lie on other lines.
    Ok(finish::finish(
        &session,
        Plan { origin, suites: &inputs.suites, lower_bounds: &streams.lower_bounds, reads_sources: evidence.is_fresh },
    ))
}

/// The config's patterns have done their work on a stream already, so only flags are doubted there.
fn warn_of_unused_settings(session: &Session, merged: &Merged, evidence: Evidence) {
    let sources = session.sources.all();
    let Some(example) = sources.iter().min_by_key(|source| source.is_foreign) else { return };
    let settings = &session.settings;
    let patterns = settings.selection.unmatched(|suite| merged.total(suite).is_some());
    let patterns = patterns.iter().map(|pattern| (&pattern.name, pattern.is_flag));
    let maps = settings.maps.iter().filter(|map| !map.was_used()).map(|map| (&map.name, map.is_flag));
    for (name, _) in patterns.chain(maps).filter(|(_, is_flag)| *is_flag || evidence.is_fresh) {
        let message = format!("{name} matched nothing; it has to fit the start of a path such as {}", example.path);
        session.problems.add(Finding::warning("unmatched-pattern", message));
    }
}

fn report(stage: &Stage, session: &Session, earlier: &[Finding]) {
    for finding in session.problems.take() {
        let is_same = |other: &Finding| *other == Finding { tool: other.tool.clone(), ..finding.clone() };
        match finding.severity {
            Severity::Warning if earlier.iter().any(is_same) => {}
            Severity::Error if !session.settings.warn_on_bad_input => stage.fail(Status::BAD_INPUT, finding),
            _ => stage.report(Finding { severity: Severity::Warning, ..finding }),
        }
    }
}

fn write(stage: &Stage, session: &Session, merged: &Merged) {
    // A wider pipe lets writing go on while the reader parses a long record. Stdout may be no pipe.
    let _ = fcntl(io::stdout(), FcntlArg::F_SETPIPE_SZ(1 << 20));
    stage.emit(&merged.origin);
    stage.emit_all(&merged.files);
    stage.emit_all(&merged.totals);
    let explanations: String =
        session.settings.explain.iter().map(|asked| explain::explain(session, merged, asked)).collect();
    if explanations.is_empty() {
        if stage.shows_tables() && !merged.files.is_empty() {
            stage.print(table::render(session, merged));
        }
    } else if stage.is_streaming() {
        stage.note(explanations);
    } else {
        stage.print(terminal::inert_lines(&explanations) + "\n");
    }
}

fn judge_emptiness(stage: &Stage, session: &Session, merged: &Merged, streams: &Streams, evidence: Evidence) {
    let lines = merged.total(ALL_SUITE).map(|total| total.lines).unwrap_or_default();
    if lines.hit > 0 {
        return;
    }
    let left_out = table::left_out(session, merged).filter(|_| lines.found == 0);
    let cause = match left_out {
        Some(what) => format!("no line is left to count. Left out: {what}; see --root, --map-path and --explain PATH"),
        None if lines.found > 0 && evidence.has_notes && !evidence.has_counters => {
            "no code ran: there are notes (.gcno) but no counters (.gcda); run the tests and let them exit normally, \
             or pipe in the stream of gpu-run --coverage, which keeps its counters apart"
                .to_owned()
        }
        None if lines.found > 0 => format!("none of the {} lines ran", lines.found),
        None if streams.ran_without_coverage => "the tests left no counters; run gpu-run with --coverage".to_owned(),
        None => "the inputs hold no coverage; build with --coverage and run the tests, or name a report".to_owned(),
    };
    if streams.may_be_empty || lines.found > 0 && evidence.has_figures {
        // A shard or a change may well have no test, and a report of code that never ran is still a true report.
        stage.report(Finding::warning("no-coverage", cause));
    } else if stage.status() == Status::OK {
        stage.fail(Status::BAD_INPUT, Finding::error("no-coverage", cause));
    } else {
        // What failed before is the likely cause, and its status says more.
        stage.report(Finding::error("no-coverage", cause));
    }
}
