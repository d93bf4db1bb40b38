//! The sentences that several formats share. They hold users' text, so each format escapes them.

use std::collections::BTreeMap;

use lib_common::records::{CoverageChange, Finding, Gate, Severity, Tally, TestResult, TestStatus};
use lib_common::text::counted;

use crate::clock;
use crate::model::{Machine, Outcome, Patch, Report, Suite, TestRun};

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

/// The first few findings of each code, since one check can fire for every test. The last of them counts the rest.
pub fn findings_in_brief<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<(&'a Finding, String)> {
    const PER_CODE: usize = 3;
    let mut groups: BTreeMap<_, Vec<&Finding>> = BTreeMap::new();
    findings.for_each(|finding| groups.entry((finding.severity, &finding.code)).or_default().push(finding));
    let mut brief = Vec::new();
    for group in groups.values() {
        brief.extend(group.iter().take(PER_CODE).map(|it| (*it, it.text())));
        if let Some((_, text)) = brief.last_mut().filter(|_| group.len() > PER_CODE) {
            *text = format!("{} (and {} more like it)", shortened(text, 900), group.len() - PER_CODE);
        }
    }
    brief
}

/// A result's status, with a pass on a retry told apart.
pub fn status(result: &TestResult) -> &'static str {
    if result.flaky && result.status == TestStatus::Passed { "flaky" } else { result.status.name() }
}

/// Why a test has its status, as far as that is known.
pub fn reason(result: &TestResult) -> Option<String> {
    let code = result.exit_code.filter(|_| result.status != TestStatus::Passed);
    result.reason.clone().or(code.map(|code| format!("exit status {code}")))
}

/// How a test went, such as `1.20 s, 2 attempts, GPU 0, on node3, gfx942: exit status 1`.
pub fn circumstances(report: &Report, run: &TestRun, result: &TestResult) -> String {
    let gpus: Vec<String> = result.gpus.iter().map(u32::to_string).collect();
    let place = run.place();
    let facts = [
        (result.attempts > 0 || result.seconds > 0.0).then(|| clock::duration(result.seconds)),
        (result.attempts > 1).then(|| counted(result.attempts, "attempt")),
        (!gpus.is_empty()).then(|| format!("GPU {}", gpus.join("+"))),
        (report.runs.len() > 1 && !place.is_empty()).then(|| format!("on {place}")),
    ];
    let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(", ");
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
        let mut text = "Partial run: tests that the change cannot affect were left out".to_owned();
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

/// The commits that were compared, or that there was no baseline.
pub fn baseline(report: &Report) -> Option<String> {
    let baseline = report.baseline.as_ref()?;
    let short = |commit: &String| commit.chars().take(10).collect::<String>();
    let compared = match (baseline.commit.as_ref().map(short), report.origin.commit.as_ref().map(short)) {
        _ if !baseline.found => format!("There is no baseline at `{}`, so no change is shown.", baseline.file),
        _ if report.is_partial() => "A partial run is not compared with the baseline's totals.".to_owned(),
        (Some(base), Some(head)) => format!("Changes are in points, from commit {base} to {head}."),
        (Some(base), None) => format!("Changes are in points, since commit {base}."),
        (None, _) => format!("Changes are in points, against `{}`.", baseline.file),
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
        let errors = report.findings.iter().filter(|it| it.severity == Severity::Error).map(Finding::text);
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
