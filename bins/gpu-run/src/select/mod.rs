//! Which of a build's tests this run takes: those that a change can affect, and this shard's share.

mod affected;
mod base;
mod change;
mod graph;
mod impact;
mod objects;
mod optimization;
mod paths;
mod shard;
mod sides;
mod source;

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use lib_common::Stage;
use lib_common::config::Config;
use lib_common::ctest::{BuildTree, ListedTest};
use lib_common::records::Shard;
use lib_common::text::counted;

use self::base::Base;
use self::graph::Graph;
use self::shard::ShardSpec;

const UNAFFECTED: &str = "the change cannot affect it";

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Choosing tests", about = None, long_about = None)]
pub struct SelectArgs {
    /// The saved stream of an earlier run: its times order and split the tests
    #[arg(long, value_name = "STREAM")]
    pub base: Option<PathBuf>,

    /// Run only the tests that this diff file, or the change since this git revision, can affect
    #[arg(long, value_name = "DIFF", requires = "base")]
    pub affected_by: Option<PathBuf>,

    /// Run the Kth of N parts of about equal time, K from 1
    #[arg(long, value_name = "K/N")]
    pub shard: Option<ShardSpec>,

    /// The shards use one build folder at once, so never split a fixture or a RESOURCE_LOCK
    #[arg(long, requires = "shard")]
    pub shared_build: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    Run {
        reason: Option<String>,
    },
    /// It is reported as `excluded`.
    Excluded {
        reason: String,
    },
    /// It is filtered out or another shard's, and is not reported.
    Elsewhere,
    /// A fixture that runs here too, though another shard reports it and keeps its counters.
    Borrowed,
}

#[derive(Clone, Debug, Default)]
pub struct Choice {
    /// One for each listed test.
    pub fates: Vec<Fate>,
    pub shard: Option<Shard>,
    pub partial: bool,
    pub seconds_saved: Option<f64>,
    /// There are tests to run, though other shards may have them all or the change affect none.
    pub may_be_empty: bool,
    /// The times in the base, by name.
    pub seconds: HashMap<String, f64>,
}

/// What there is to choose from. The slices have one entry for each test.
#[derive(Clone, Copy)]
pub struct Offer<'a> {
    pub tree: &'a BuildTree,
    pub tests: &'a [ListedTest],
    /// It passes ctest's filters.
    pub candidates: &'a [bool],
    /// This node's family leaves it out. That has no say in the split, which all nodes must share.
    pub excluded: &'a [bool],
    /// Those of this node's GPUs.
    pub families: &'a [String],
}

pub fn choose(stage: &Stage, args: &SelectArgs, config: &Config, offer: Offer) -> Result<Choice> {
    let Offer { tests, candidates, excluded, .. } = offer;
    let base = args.base.as_deref().map(|path| Base::read(path, args.affected_by.is_some())).transpose()?;
    let base = base.unwrap_or_default();
    let graph = Graph::new(tests, candidates);
    let by_filters = |is_candidate: &bool| if *is_candidate { Fate::Run { reason: None } } else { Fate::Elsewhere };
    let mut choice = Choice { fates: candidates.iter().map(by_filters).collect(), ..Choice::default() };

    if let Some(change) = &args.affected_by {
        let reasons = affected::reasons(stage, config, offer, &base, change, &graph)?;
        for (index, reason) in reasons.into_iter().enumerate() {
            if candidates[index] && !tests[index].disabled {
                choice.fates[index] = match reason {
                    Some(_) => Fate::Run { reason },
                    None => Fate::Excluded { reason: UNAFFECTED.to_owned() },
                };
            }
        }
    }
    if let Some(spec) = args.shard {
        let plan = shard::Plan::new(tests, &graph, &choice.fates, &base.seconds, spec.count, args.shared_build);
        plan.narrow(&mut choice.fates, spec.index);
        choice.shard = Some(Shard { index: spec.index, count: spec.count, plan: plan.digest(tests) });
        stage.note(shard_note(spec, &choice.fates, candidates));
    }
    if args.affected_by.is_some() {
        let live = tests.iter().zip(&choice.fates).zip(excluded).filter(|((test, _), out)| !test.disabled && !**out);
        let saving = Saving::of(live.map(|((test, fate), _)| (fate, base.seconds.get(&test.name).copied())));
        (choice.partial, choice.seconds_saved) = (saving.skipped > 0, Some(saving.seconds_skipped));
        stage.note(saving.note());
    }
    let has_work = (0..tests.len()).any(|test| candidates[test] && !excluded[test] && !tests[test].disabled);
    let may_be_empty = has_work && (args.shard.is_some() || args.affected_by.is_some());
    Ok(Choice { seconds: base.seconds, may_be_empty, ..choice })
}

fn shard_note(spec: ShardSpec, fates: &[Fate], candidates: &[bool]) -> String {
    let borrowed = fates.iter().filter(|fate| **fate == Fate::Borrowed).count();
    let own = fates.iter().filter(|fate| **fate != Fate::Elsewhere).count() - borrowed;
    let all = counted(candidates.iter().filter(|is_candidate| **is_candidate).count(), "test");
    let shared =
        if borrowed == 0 { String::new() } else { format!(", and {}", counted(borrowed, "shared fixture test")) };
    format!("shard {}/{} has {own} of {all}{shared}", spec.index, spec.count)
}

#[derive(Default)]
struct Saving {
    run: usize,
    skipped: usize,
    seconds_run: f64,
    seconds_skipped: f64,
}

impl Saving {
    fn of<'a>(tests: impl Iterator<Item = (&'a Fate, Option<f64>)>) -> Self {
        let mut saving = Self::default();
        for (fate, seconds) in tests {
            let (count, sum) = match fate {
                Fate::Run { .. } => (&mut saving.run, &mut saving.seconds_run),
                Fate::Excluded { .. } => (&mut saving.skipped, &mut saving.seconds_skipped),
                Fate::Elsewhere | Fate::Borrowed => continue,
            };
            *count += 1;
            *sum += seconds.unwrap_or(0.0);
        }
        saving
    }

    fn note(&self) -> String {
        let whole = self.seconds_run + self.seconds_skipped;
        let share = if whole > 0.0 { (100.0 * self.seconds_skipped / whole).floor() } else { 0.0 };
        format!(
            "running {} of {} for this change, which saves {:.1} s of the base's {whole:.1} s ({share}%)",
            self.run,
            counted(self.run + self.skipped, "test"),
            self.seconds_skipped
        )
    }
}
