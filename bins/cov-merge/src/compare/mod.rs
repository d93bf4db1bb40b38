//! Compares coverage with a diff, a baseline and thresholds.

mod baseline;
mod bodies;
mod doubts;
pub mod edits;
mod gates;
mod kernels;
mod moves;
mod patch;
mod summary;

use std::path::{Path, PathBuf};

use anyhow::Result;
use lib_common::cli::is_stdin;
use lib_common::codes;
use lib_common::config::Config;
use lib_common::diff::{Diff, Project, head_commit};
use lib_common::{Stage, usage_error};

use self::baseline::Base;
use self::gates::{Evidence, GateArgs};
use self::patch::Patch;
use crate::merged::Merged;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "Comparing")]
pub struct CompareArgs {
    /// Report patch coverage for a git revision such as origin/main, or for a diff file (`-` is stdin)
    ///
    /// A revision is compared from its merge base with HEAD to the working tree; `A...B` and `A..B` mean what they do
    /// to `git diff`. Untracked files count only after `git add -N`. git refuses a checkout that another user owns
    /// unless `safe.directory` lists it. That setting also works through GIT_CONFIG_COUNT here, although git before
    /// 2.38 ignores it there.
    ///
    /// A file must be a single unified diff from git or `diff -ruN`, up to 512 MiB. It may be gzipped, be colored or
    /// use CRLF, and needs no checkout. A patch series that changes a file twice, a merge commit's combined diff and a
    /// truncated diff are errors.
    #[arg(long, value_name = "FILE|REVISION")]
    diff: Option<PathBuf>,

    /// Where the root is inside the repository that the diff file was made in, such as projects/sdk
    ///
    /// In a monorepo, the paths in a diff start at the top of the repository, while coverage paths start at the root.
    /// You need this option only if the difference cannot be worked out from the checkout or the stream. The output of
    /// `git diff --relative` is recognized without it.
    #[arg(long, value_name = "PATH", requires = "diff")]
    diff_prefix: Option<String>,

    /// Compare with a baseline: a saved stream or a coverage report from an earlier run
    ///
    /// The baseline is read with this run's root, filters and --map-path. A report has only the suite `all`. A missing
    /// or empty file is a warning, because a cache may be cold; a damaged one is an error.
    ///
    /// Renamed files and moved lines are followed through --diff. Without --diff, or if it starts at a different
    /// commit, cov-merge runs `git diff` against the baseline's commit. If that fails too, lines that lost coverage are
    /// listed only for files whose executable lines have not moved.
    #[arg(long, value_name = "STREAM_OR_REPORT")]
    base: Option<PathBuf>,

    #[command(flatten)]
    gates: GateArgs,
}

/// What became of a diff or a baseline.
enum Given<T> {
    NotAsked,
    /// There is none, which is no failure.
    Missing,
    /// It could not be read, and that has been reported.
    Unreadable,
    Read(T),
}

impl<T> Given<T> {
    fn read(&self) -> Option<&T> {
        if let Self::Read(value) = self { Some(value) } else { None }
    }

    fn map<'a, U>(&'a self, change: impl FnOnce(&'a T) -> U) -> Given<U> {
        match self {
            Self::NotAsked => Given::NotAsked,
            Self::Missing => Given::Missing,
            Self::Unreadable => Given::Unreadable,
            Self::Read(value) => Given::Read(change(value)),
        }
    }
}

/// `load` reads a saved stream or a report with this run's paths and selection.
pub fn run(
    args: &CompareArgs,
    config: &Config,
    stage: &Stage,
    head: &Merged,
    load: &dyn Fn(&Path) -> Result<Merged>,
) -> Result<()> {
    let diff = read_diff(args, stage, head)?;
    let is_range = args.diff.as_ref().is_some_and(|source| source.to_string_lossy().contains(".."));
    let ends_at_working_tree = !is_range && diff.read().is_some_and(|diff| diff.base_commit.is_some());
    let commit = if ends_at_working_tree { head_commit(head.root()) } else { None };
    let patch = diff.map(|diff| Patch::measure(diff, head, commit));
    if let Some(patch) = patch.read() {
        patch.findings.iter().cloned().for_each(|finding| stage.report(finding));
        stage.emit_all(&patch.files);
        stage.emit(&patch.total);
    }

    let base = args.base.as_deref().map_or(Given::NotAsked, |path| Base::read(path, stage, head, diff.read(), load));
    let changes = base.read().map(|base| base.changes(head)).unwrap_or_default();
    stage.emit_all(&changes);
    if stage.shows_tables() {
        stage.print(patch.read().map(summary::patch).unwrap_or_default());
        stage.print(base.read().map(|base| summary::changes(base, head, &changes)).unwrap_or_default());
    }

    let gates = gates::judge(&args.gates, config, stage, &Evidence { head, patch: &patch, base: &base });
    stage.emit_all(&gates);
    if stage.shows_tables() {
        stage.print(summary::passed_gates(&gates));
    }
    Ok(())
}

fn read_diff(args: &CompareArgs, stage: &Stage, head: &Merged) -> Result<Given<Diff>> {
    let Some(mut source) = args.diff.as_deref() else { return Ok(Given::NotAsked) };
    if is_stdin(source) {
        if stage.has_read_stdin() {
            return Err(usage_error("cannot read both the stream and the diff from stdin; use --diff <(git diff ...)"));
        }
        source = Path::new("/dev/stdin");
    }
    let diff = match &args.diff_prefix {
        Some(prefix) if source.exists() => Diff::read(source).map(|diff| diff.seen_from(prefix)),
        _ => load_diff(source, head),
    };
    Ok(diff.map(Given::Read).unwrap_or_else(|error| {
        stage.report(codes::BAD_DIFF.finding(format!("{error:#}")));
        Given::Unreadable
    }))
}

fn load_diff(source: &Path, head: &Merged) -> Result<Diff> {
    let knows = |path: &str| head.has_file(path);
    let repository_prefix = head.origin.repository_prefix.as_deref();
    Diff::load(source, Project { root: head.root(), repository_prefix, knows: &knows })
}

/// A diff's path as coverage spells it: one that leads out of the root becomes absolute.
fn shown_path(mut path: &str, root: &str) -> String {
    let mut folder = Path::new(root);
    if !path.starts_with("../") {
        return Path::new(path).strip_prefix(root).map_or(path.into(), Path::to_string_lossy).into_owned();
    }
    while let Some(rest) = path.strip_prefix("../") {
        (folder, path) = (folder.parent().unwrap_or(folder), rest);
    }
    folder.join(path).to_string_lossy().into_owned()
}

/// The difference of two percentages is inexact in its last digits, and a drop of exactly the limit has to pass.
fn drop_in_points(before: f64, now: f64) -> f64 {
    const STEPS_PER_POINT: f64 = 1e9;
    ((before - now) * STEPS_PER_POINT).round() / STEPS_PER_POINT
}

fn short(commit: &str) -> &str {
    commit.get(..10).unwrap_or(commit)
}
