//! Tracks a split test's cases across the attempts at its parts, and combines them into one result.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use lib_common::parts;
use lib_common::records::{self, Attempt, Case, CaseCounts, CaseStatus, Finding, TestResult, TestStatus};
use lib_common::text::counted;

use crate::diagnosis::Diagnosis;
use crate::part::{Framework, Part};

/// Catch2 3 ends with this if it has skipped every case, which a part may do by chance.
const CATCH2_ALL_SKIPPED: i32 = 4;
const PARTS_IN_CAUSE: usize = 3;

/// What one attempt at a part amounts to.
#[derive(Default)]
pub struct Check {
    /// How its cases differ from those that it was given.
    pub fault: Option<String>,
    /// It seemed to pass.
    pub was_hidden: bool,
    /// Its failed cases are all that another attempt has to run.
    pub has_sound_passes: bool,
}

/// Compares an attempt's cases with the `due` ones, and fails it if they differ.
pub fn check(part: &Part, due: &[String], result: &mut TestResult, diagnosis: &Diagnosis) -> Check {
    let (cases, only_cases_failed) = (&diagnosis.cases, diagnosis.beyond_cases.is_none());
    let has_only_skipped = !cases.is_empty() && cases.iter().all(|case| case.status == CaseStatus::Skipped);
    let is_plain = result.reason.is_none() && result.exit_code.is_none_or(|code| code == CATCH2_ALL_SKIPPED);
    if part.framework == Framework::Catch2v3 && has_only_skipped && result.status == TestStatus::Failed && is_plain {
        (result.status, result.cause) = (TestStatus::Skipped, None);
    }
    // `SKIP_REGULAR_EXPRESSION` would skip the whole test, but the other parts would now make it pass.
    let failed_case =
        cases.iter().find(|case| case.status.is_failure()).map(|case| format!("case {} failed", case.name));
    if result.status == TestStatus::Skipped
        && let Some(failure) = failed_case.as_deref().or(diagnosis.unnamed_failure)
    {
        (result.status, result.reason) = (TestStatus::Failed, Some(format!("a part skipped itself, but {failure}")));
    }
    let unfinished = cases.iter().find(|case| case.status == CaseStatus::Crashed);
    let fault = match (result.status, unfinished) {
        (TestStatus::Passed, Some(case)) => Some(format!("the program ended in the middle of case {}", case.name)),
        (TestStatus::Passed, None) => difference(due, cases).or_else(|| {
            let total = result.cases.unwrap_or_default().total();
            (total != due.len() as u64)
                .then(|| format!("a part reported {total} cases, but was assigned {}", due.len()))
        }),
        // Once a case has failed, Catch2 names as failed those that it counts as expected to.
        (TestStatus::Failed, None) => difference(due, cases),
        // It has failed for a better reason, or has skipped itself.
        _ => None,
    };
    let was_hidden = fault.is_some() && result.status == TestStatus::Passed;
    if let Some(fault) = &fault {
        result.status = TestStatus::Failed;
        result.reason = Some(result.reason.iter().fold(fault.clone(), |fault, reason| format!("{reason}; {fault}")));
    }
    let has_sound_passes = only_cases_failed && fault.is_none() && !result.counters_lost && result.gpu_fault.is_none();
    Check { fault, was_hidden, has_sound_passes }
}

fn difference(due: &[String], cases: &[Case]) -> Option<String> {
    let mut times: HashMap<&str, usize> = due.iter().map(|name| (name.as_str(), 0)).collect();
    for case in cases {
        match times.get_mut(case.name.as_str()) {
            Some(0) => _ = times.insert(&case.name, 1),
            Some(_) => return Some(format!("case {} ran more than once", case.name)),
            None => return Some(format!("case {} ran in a part that it was not assigned to", case.name)),
        }
    }
    let missing = Vec::from_iter(due.iter().filter(|name| times[name.as_str()] == 0));
    missing.first().map(|first| format!("{} did not run, such as {first}", counted(missing.len(), "listed case")))
}

#[derive(Default)]
struct Account {
    /// Those that no later attempt runs again.
    settled: Vec<Case>,
    /// The others of the last attempt.
    open: Vec<Case>,
    /// The cases of the next attempt, if not all.
    due: Option<Vec<String>>,
    hidden_fault: Option<String>,
    verdict: Option<TestResult>,
}

/// The accounts of one test's parts, by their numbers.
#[derive(Default)]
pub struct Tally(BTreeMap<usize, Account>);

pub struct Whole {
    pub result: TestResult,
    pub cases: Vec<Case>,
    pub finding: Option<Finding>,
}

impl Tally {
    /// The cases that the part's next attempt has to run.
    pub fn due(&self, part: &Part) -> Vec<String> {
        self.0.get(&part.number).and_then(|account| account.due.clone()).unwrap_or_else(|| part.cases.clone())
    }

    pub fn add_attempt(&mut self, part: &Part, status: TestStatus, cases: Vec<Case>, check: Check) {
        let account = self.0.entry(part.number).or_default();
        account.hidden_fault = check.fault.filter(|_| check.was_hidden);
        account.open = cases;
        if check.has_sound_passes && status == TestStatus::Failed {
            account.settled.extend(account.open.extract_if(.., |case| !case.status.is_failure()));
            account.due = Some(account.open.iter().map(|case| case.name.clone()).collect());
        }
    }

    /// Takes a part's verdict, and gives the test's once it has them all. `shard` is the run's.
    pub fn add_verdict(
        &mut self,
        part: &Part,
        shard: Option<u32>,
        mut result: TestResult,
        logs: &Path,
    ) -> Option<Whole> {
        let account = self.0.entry(part.number).or_default();
        let mut counts = CaseCounts::default();
        for case in account.settled.iter().chain(&account.open) {
            counts.add(case.status);
        }
        let TestResult { status, started, seconds, .. } = result;
        let (gpus, log, known) = (result.gpus.clone(), result.log.clone(), result.is_known_failure());
        result.parts = vec![records::Part {
            number: part.number as u32,
            shard,
            cases: part.cases.len() as u64,
            last: Attempt { status, started, seconds, gpus, log, known },
            earlier_attempts: result.earlier_attempts.clone(),
        }];
        (result.cases, result.listed_cases) = (Some(counts), Some(part.list.names.len() as u64));
        account.verdict = Some(result);
        let is_complete = self.0.values().filter(|account| account.verdict.is_some()).count() == part.count;
        if is_complete { std::mem::take(self).join(part, logs) } else { None }
    }

    fn join(self, part: &Part, logs: &Path) -> Option<Whole> {
        let (mut verdicts, mut cases, mut fault) = (Vec::new(), Vec::new(), None);
        for account in self.0.into_values() {
            verdicts.extend(account.verdict);
            cases.extend(account.settled.into_iter().chain(account.open));
            fault = fault.or(account.hidden_fault);
        }
        let positions: HashMap<&String, usize> = part.list.names.iter().zip(0..).collect();
        cases.sort_by_key(|case| positions.get(&case.name).copied());
        let gpus = Vec::from_iter(BTreeSet::from_iter(verdicts.iter().flat_map(|it| it.gpus.clone())));
        let unleased_gpus =
            Vec::from_iter(BTreeSet::from_iter(verdicts.iter().flat_map(|it| it.unleased_gpus.clone())));
        let started = verdicts.iter().filter_map(|it| it.started).reduce(f64::min);
        let ended = verdicts.iter().filter_map(|it| Some(it.started? + it.seconds)).reduce(f64::max);

        verdicts.sort_by_key(|verdict| std::cmp::Reverse(parts::badness(verdict)));
        let cause = joint_cause(&verdicts);
        let mut verdicts = verdicts.into_iter();
        let mut result = TestResult { gpus, unleased_gpus, started, cause, ..verdicts.next()? };
        let leader = result.parts[0].number;
        for verdict in verdicts {
            parts::add(&mut result, verdict);
        }
        result.seconds = started.zip(ended).map_or(0.0, |(start, end)| ((end - start) * 1e3).round() / 1e3);
        let log = logs.join(format!("{}.log", part.log_name));
        if result.log.is_some() && write_log(&log, &result.parts, leader).is_ok() {
            result.log = Some(log.display().to_string());
        }
        let due = result.parts.iter().map(|part| part.cases).sum();
        let finding =
            fault.map(|fault| parts::incomplete(&result.name, &fault)).or_else(|| parts::check_count(&mut result, due));
        Some(Whole { result, cases, finding })
    }
}

/// That of the worst part, which comes first, and those of the next that fail the run for another.
fn joint_cause(verdicts: &[TestResult]) -> Option<String> {
    let mut seen = HashSet::new();
    let telling = verdicts.iter().enumerate().filter(|(position, verdict)| *position == 0 || verdict.fails_run());
    let mut causes =
        telling.filter_map(|(_, verdict)| verdict.cause.clone()).filter(|cause| seen.insert(cause.clone()));
    let mut shown = Vec::from_iter(causes.by_ref().take(PARTS_IN_CAUSE));
    let more = causes.count();
    if more > 0 {
        shown.push(format!("and {} failed", counted(more, "more part")));
    }
    (!shown.is_empty()).then(|| shown.join("\n"))
}

/// The part that explains the verdict comes last, since reports show the end of a log.
fn write_log(path: &Path, parts: &[records::Part], leader: u32) -> io::Result<()> {
    let mut whole = File::create(path)?;
    let (last, first): (Vec<_>, Vec<_>) = parts.iter().partition(|part| part.number == leader);
    for part in first.into_iter().chain(last) {
        writeln!(whole, "==== part {} of {}: {} ====", part.number, parts.len(), part.last.status.name())?;
        if let Some(log) = &part.last.log {
            io::copy(&mut File::open(log)?, &mut whole)?;
        }
    }
    Ok(())
}
