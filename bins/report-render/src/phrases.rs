//! The sentences that several formats share. They hold users' text, so each format escapes them.

use std::collections::BTreeMap;

use lib_common::finding_groups::finding_groups;
use lib_common::records::{CoverageChange, Finding, Gate, Severity, Tally, TestResult, TestStatus};
use lib_common::text::counted;

use crate::clock;
use crate::model::{FailureGroup, Machine, Outcome, Patch, Report, Suite, TestRun};

/// `87.5% (7/8)`, or `-` for nothing.
pub fn tally(tally: Tally) -> String {
    if tally.found == 0 { "-".to_owned() } else { format!("{} ({}/{})", tally.percent_text(), tally.hit, tally.found) }
}

/// Such as `66.66`, for programs. It is rounded down, so that no comparison can pass by rounding.
pub fn percent_number(tally: Tally) -> Option<String> {
    let hundredths = (u128::from(tally.hit) * 10_000).checked_div(tally.found.into())?;
    Some(format!("{}.{:02}", hundredths / 100, hundredths % 100))
}

pub fn branches(suite: &Suite) -> String {
    format!("{}{}", if suite.branches_lower_bound { "at least " } else { "" }, tally(suite.totals.branches))
}

/// A suite's change in line coverage, in points.
pub fn suite_change(report: &Report, suite: &Suite) -> Option<String> {
    report.change(&suite.name, None).map(CoverageChange::text)
}

pub fn patch(patch: &Patch) -> String {
    let measured = patch.total.text();
    let gpu_lines: u64 = patch.files.iter().map(|file| file.unmeasured.len()).sum();
    let files = patch.total.unmeasured_files.len();
    let unmeasured = [
        (gpu_lines > 0).then(|| format!("{} of GPU code", counted(gpu_lines, "changed line"))),
        (files > 0).then(|| counted(files, "changed source file")),
    ];
    match unmeasured.into_iter().flatten().collect::<Vec<_>>().join(" and ") {
        none if none.is_empty() => measured,
        unmeasured => format!("{measured}; not measured: {unmeasured}"),
    }
}

/// The first few groups of each code, since one check can fire for every file. The last of them counts the rest.
pub fn findings_in_brief<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<(&'a Finding, String)> {
    const PER_CODE: usize = 3;
    let mut by_code: BTreeMap<_, Vec<Vec<&Finding>>> = BTreeMap::new();
    for group in finding_groups(findings) {
        by_code.entry((group[0].severity, &group[0].code)).or_default().push(group);
    }
    let mut brief = Vec::new();
    for groups in by_code.values() {
        brief.extend(groups.iter().take(PER_CODE).map(|group| (group[0], finding(group))));
        let more: usize = groups.iter().skip(PER_CODE).map(Vec::len).sum();
        if let Some((_, text)) = brief.last_mut().filter(|_| more > 0) {
            *text = format!("{} (and {more} more like it)", shortened(text, 900));
        }
    }
    brief
}

/// The first finding's text, and which other tests have one like it.
pub fn finding(group: &[&Finding]) -> String {
    const MAX_NAMES: usize = 5;
    if group.len() == 1 {
        return group[0].text();
    }
    let names = group[1..].iter().map(|it| format!("`{}`", shortened(it.test.as_deref().unwrap_or(""), 50)));
    let (text, total) = (shortened(&group[0].text(), 550), group.len());
    format!("{text} ({total} like this in all; also {})", listed(names, MAX_NAMES))
}

/// Such as `95 tests have this cause; also b, c and 92 more`.
pub fn same_cause(report: &Report, group: &FailureGroup, max_names: usize) -> String {
    let names = group.members[1..].iter().map(|(run, result)| match run.place() {
        place if report.runs.len() > 1 && !place.is_empty() => format!("{} (on {place})", result.name),
        _ => result.name.clone(),
    });
    format!("{} tests have this cause; also {}", group.members.len(), listed(names, max_names))
}

/// Such as `a, b and 3 more`.
pub fn listed(names: impl ExactSizeIterator<Item = String>, max_names: usize) -> String {
    let more = names.len().saturating_sub(max_names);
    let shown = names.take(max_names).collect::<Vec<_>>().join(", ");
    if more > 0 { format!("{shown} and {more} more") } else { shown }
}

/// A result's status, with a known failure and a pass on a retry told apart.
pub fn status(result: &TestResult) -> &'static str {
    match result.status {
        _ if result.is_known_failure() => "known-failure",
        TestStatus::Passed if result.flaky => "flaky",
        status => status.name(),
    }
}

/// How a test with a known failure went this time, such as `failed in A.b, A.c, on node3`.
pub fn known_outcome(report: &Report, run: &TestRun, result: &TestResult) -> String {
    const MAX_NAMES: usize = 5;
    let mut text = if result.flaky { "passed on a retry" } else { result.status.name() }.to_owned();
    let cases = Vec::from_iter(run.failed_cases(result).map(|case| shortened(&case.name, 100)));
    if !cases.is_empty() {
        text += &format!(" in {}", listed(cases.into_iter(), MAX_NAMES));
    }
    match run.place() {
        place if report.runs.len() > 1 && !place.is_empty() => format!("{text}, on {place}"),
        _ => text,
    }
}

/// Why a test has its status, as far as that is known.
pub fn reason(result: &TestResult) -> Option<String> {
    let code = result.exit_code.filter(|_| result.status != TestStatus::Passed);
    result.reason.clone().or(code.map(|code| format!("exit status {code}")))
}

/// Where a test ran and for how long, such as `1.20 s, 2 attempts, GPU 0, on node3, gfx942`.
pub fn facts(report: &Report, run: &TestRun, result: &TestResult) -> String {
    let gpus: Vec<String> = result.gpus.iter().map(u32::to_string).collect();
    let place = run.place();
    let facts = [
        (result.seconds > 0.0).then(|| clock::duration(result.seconds)),
        (result.attempts > 1).then(|| counted(result.attempts, "attempt")),
        (result.parts.len() > 1).then(|| counted(result.parts.len(), "part")),
        (!gpus.is_empty()).then(|| format!("GPU {}", gpus.join("+"))),
        (report.runs.len() > 1 && !place.is_empty()).then(|| format!("on {place}")),
    ];
    facts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// Its [`facts`] and its [`reason`], such as `1.20 s, GPU 0: exit status 1`.
pub fn circumstances(report: &Report, run: &TestRun, result: &TestResult) -> String {
    let facts = facts(report, run, result);
    match reason(result) {
        Some(reason) if facts.is_empty() => reason,
        Some(reason) => format!("{facts}: {reason}"),
        None => facts,
    }
}

/// Such as `8 x MI300X (gfx942)`.
pub fn gpus(machine: &Machine) -> String {
    let mut kinds: BTreeMap<String, usize> = BTreeMap::new();
    for gpu in &machine.gpus {
        let kind = match (&gpu.product, &gpu.gfx) {
            (Some(product), Some(gfx)) => format!("{product} ({gfx})"),
            (product, gfx) => product.as_ref().or(gfx.as_ref()).unwrap_or(&gpu.vendor).clone(),
        };
        *kinds.entry(kind).or_default() += 1;
    }
    let kinds: Vec<String> = kinds.iter().map(|(kind, count)| format!("{count} x {kind}")).collect();
    if kinds.is_empty() { "none".to_owned() } else { kinds.join(", ") }
}

/// What a reader must know before trusting the figures.
pub fn caveats(report: &Report) -> Vec<String> {
    let mut caveats = Vec::new();
    if report.is_partial() {
        let counts = report.test_counts();
        let mut text = "Partial run: tests that the change cannot affect were not run".to_owned();
        if counts.excluded > 0 {
            text += &format!(" ({} of {})", counts.excluded, counts.total);
        }
        let (saved, share) = report.time_saved();
        if saved > 0.0 {
            text += &format!(", which saved {} ({share}% of the test time)", clock::duration(saved));
        }
        text += if report.suites.is_empty() { "." } else { ". Coverage figures are lower bounds." };
        caveats.push(text);
    }
    if let Some(part) = report.part_of_run() {
        caveats.push(format!("This is {part}; the other shards' tests are not in this report."));
    }
    caveats
}

/// The most that splitting a test would save in any run.
pub fn idle(report: &Report) -> Option<String> {
    Some(report.idle.iter().max_by(|a, b| a.seconds_to_save.total_cmp(&b.seconds_to_save))?.text())
}

/// The commits that were compared, or that there was no baseline.
pub fn baseline(report: &Report) -> Option<String> {
    let baseline = report.baseline.as_ref()?;
    let short = |commit: &String| commit.chars().take(10).collect::<String>();
    let compared = match (baseline.commit.as_ref().map(short), report.origin.commit.as_ref().map(short)) {
        _ if !baseline.found => format!("There is no baseline at `{}`, so no change is shown.", baseline.file),
        _ if report.is_partial() => "A partial run is not compared with the baseline's totals.".to_owned(),
        (Some(base), Some(head)) => format!("Changes are in percentage points, from commit {base} to {head}."),
        (Some(base), None) => format!("Changes are in percentage points, since commit {base}."),
        (None, _) => format!("Changes are in percentage points, against `{}`.", baseline.file),
    };
    let gone = report.changes().iter().filter(|change| change.path.is_none() && change.head.is_none());
    Some(match Vec::from_iter(gone.map(|change| format!("`{}`", change.suite))).join(", ") {
        none if none.is_empty() => compared,
        gone => format!("{compared} Measured in the baseline and not in this run: {gone}."),
    })
}

/// For formats that know only tests: one that fails if the run is bad although its tests do not show it.
pub fn verdict_as_run(report: &Report) -> Option<TestRun> {
    let outcome = report.verdict.outcome;
    (outcome == Outcome::Incomplete || (outcome == Outcome::Failed && report.test_counts().failed == 0)).then(|| {
        let gates = report.failed_gates().map(Gate::text);
        let errors = finding_groups(report.findings.iter().filter(|it| it.severity == Severity::Error));
        let errors = errors.iter().map(|group| finding(group));
        let result = TestResult {
            name: "rocm-ci-verdict".to_owned(),
            suite: Some("rocm-ci".to_owned()),
            status: TestStatus::Failed,
            log_tail: Some(gates.chain(errors).collect::<Vec<_>>().join("\n")),
            reason: Some(report.verdict.text()),
            ..TestResult::default()
        };
        TestRun { results: vec![result], ..TestRun::default() }
    })
}

/// The start of a text that may be of any length.
pub fn shortened(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
