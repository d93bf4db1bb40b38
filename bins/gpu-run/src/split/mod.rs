//! `split`: one test program's cases, spread over GPUs and shards. To ctest, each part is a test.

mod dealing;
pub mod frameworks;
mod listing;
pub mod tally;

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use anyhow::{Result, ensure};
use lib_common::config::{GpuCount, Split};
use lib_common::ctest::ListedTest;
use lib_common::records::Finding;
use lib_common::{Stage, codes};

pub use self::listing::Lister;
use crate::dependencies::Lookup;
use crate::part::{CaseList, Framework, Part};
use crate::planned_test::{PlannedTest, Selection};
use crate::settings::Settings;

/// Replaces each test that is to be split by its slices. `None` if one cannot be, which has been reported.
pub fn into_slices(
    stage: &Stage,
    settings: &Settings,
    families: &[String],
    tests: Vec<PlannedTest>,
    shards: usize,
    mut case_times: HashMap<String, BTreeMap<String, u64>>,
) -> Option<Vec<PlannedTest>> {
    let rules =
        Vec::from_iter(settings.rules.iter().filter(|it| it.config.split.is_some() && it.config.holds_on(families)));
    if rules.is_empty() || settings.is_serial || settings.wrapper.is_some() {
        return Some(tests);
    }
    let by_name = Lookup::by_name(tests.iter().map(|test| &test.listed).enumerate());
    let (mut sliced, mut is_refused) = (Vec::new(), false);
    for test in &tests {
        let runs = matches!(test.selection, Selection::Run { .. }) && !test.listed.disabled && test.exclusion.is_none();
        let asked = rules.iter().find(|rule| runs && rule.matches(&test.listed)).and_then(|rule| rule.config.split);
        let slice_count = match asked {
            Some(Split::Everywhere) => shards,
            Some(Split::Parts(count)) => count,
            _ => {
                sliced.push(test.clone());
                continue;
            }
        };
        let framework = match framework_of(&test.listed, by_name.get(&test.listed.name).len()) {
            Ok(framework) => framework,
            Err(error) => {
                stage.report(refusal(&test.listed, &error));
                is_refused = true;
                continue;
            }
        };
        let times = Rc::new(case_times.remove(&test.listed.name).unwrap_or_default());
        for slice in 0..slice_count {
            let part = Part {
                framework,
                slices: vec![slice],
                slice_count,
                fills_node: asked == Some(Split::Everywhere),
                times: Rc::clone(&times),
                number: 1,
                count: 1,
                list: Rc::default(),
                cases: Vec::new(),
                log_name: String::new(),
            };
            sliced.push(share_of(test, 1.0 / slice_count as f64, part));
        }
    }
    (!is_refused).then_some(sliced)
}

fn framework_of(test: &ListedTest, namesakes: usize) -> Result<Framework> {
    ensure!(namesakes == 1, "another test has the same name");
    ensure!(test.fixtures_setup.is_empty() && test.fixtures_cleanup.is_empty(), "it sets up or cleans up a fixture");
    ensure!(
        !test.may_pass_despite_its_status(),
        "WILL_FAIL and PASS_REGULAR_EXPRESSION apply only to the whole program"
    );
    let is_serial = test.property("RUN_SERIAL") == Some(&true.into());
    ensure!(
        !is_serial && test.property("RESOURCE_LOCK").is_none(),
        "RUN_SERIAL or RESOURCE_LOCK would stop its parts from running in parallel"
    );
    frameworks::identify(test)
}

fn refusal(test: &ListedTest, error: &anyhow::Error) -> Finding {
    codes::CANNOT_SPLIT.finding(format!("cannot split `{}`: {error:#}", test.name)).for_test(&test.name)
}

/// A copy of `test` that takes `share` of its time.
fn share_of(test: &PlannedTest, share: f64, part: Part) -> PlannedTest {
    let [baseline_seconds, last_seconds] = [test.baseline_seconds, test.last_seconds].map(|it| Some(it? * share));
    PlannedTest { baseline_seconds, last_seconds, part: Some(part), ..test.clone() }
}

fn is_same_test(one: &PlannedTest, other: &PlannedTest) -> bool {
    one.listed.number == other.listed.number
}

/// For after sharding: each test once again, with the slices that are left to this node.
pub fn join_slices(tests: Vec<PlannedTest>) -> Vec<PlannedTest> {
    let mut joined: Vec<PlannedTest> = Vec::new();
    for test in tests.into_iter().filter(|test| test.part.is_none() || test.selection != Selection::Omitted) {
        match joined.last_mut().filter(|last| is_same_test(last, &test)) {
            Some(PlannedTest { part: Some(part), baseline_seconds, last_seconds, .. }) => {
                part.slices.extend(test.part.into_iter().flat_map(|it| it.slices));
                *baseline_seconds = baseline_seconds.zip(test.baseline_seconds).map(|(sum, more)| sum + more);
                *last_seconds = last_seconds.zip(test.last_seconds).map(|(sum, more)| sum + more);
            }
            _ => joined.push(test),
        }
    }
    joined
}

/// Replaces each split test by its parts, so that the run leases GPUs for them all.
pub fn into_parts(settings: &Settings, gpu_limit: usize, tests: Vec<PlannedTest>) -> Vec<PlannedTest> {
    let mut parts = Vec::new();
    for test in tests {
        let Some(whole) = &test.part else {
            parts.push(test);
            continue;
        };
        let at_once = match test.gpus {
            GpuCount::All => 1,
            GpuCount::Exactly(0) => settings.jobs.unwrap_or(gpu_limit),
            GpuCount::Exactly(1) => gpu_limit * settings.slots_per_gpu,
            GpuCount::Exactly(gpus) => gpu_limit / gpus,
        };
        let at_once = at_once.min(settings.jobs.unwrap_or(usize::MAX)).max(1);
        let count = if whole.fills_node { at_once } else { whole.slices.len() };
        for number in 1..=count {
            let part = Part { number, count, log_name: test.log_name.clone(), ..whole.clone() };
            let log_name = format!("{}@part-{number}", test.log_name);
            parts.push(PlannedTest { log_name, ..share_of(&test, 1.0 / count as f64, part) });
        }
    }
    parts
}

/// Gives each part its cases, and drops those that get none. `false` if no test may start, which has been reported.
pub fn deal_cases(stage: &Stage, lister: Lister, tests: &mut Vec<PlannedTest>) -> bool {
    let split = Vec::from_iter(tests.iter().filter(|test| test.part.is_some() && test.part_number() == 1));
    if split.is_empty() {
        return true;
    }
    let Some(answers) = lister.list(&split) else { return false };
    let mut lists: HashMap<usize, Rc<CaseList>> = HashMap::new();
    for (test, answer) in split.iter().zip(answers) {
        match answer {
            Ok(list) => drop(lists.insert(test.listed.number, list.into())),
            Err(error) => stage.report(refusal(&test.listed, &error)),
        }
    }
    if lists.len() < split.len() {
        return false;
    }
    for parts in tests.chunk_by_mut(is_same_test) {
        let Some((first, list)) = parts[0].part.as_ref().zip(lists.get(&parts[0].listed.number)) else { continue };
        let hands = dealing::deal(first, &list.names);
        let (count, total) = (hands.len(), hands.iter().map(|hand| hand.weight).sum::<u64>());
        let parts_planned = parts.len() as f64;
        for (test, hand) in parts.iter_mut().zip(hands) {
            let share = parts_planned * hand.weight as f64 / total as f64;
            test.baseline_seconds = test.baseline_seconds.map(|seconds| seconds * share);
            if let Some(part) = &mut test.part {
                (part.cases, part.count, part.list) = (hand.cases, count, Rc::clone(list));
            }
        }
    }
    tests.retain(|test| test.part.as_ref().is_none_or(|part| !part.cases.is_empty()));
    true
}
