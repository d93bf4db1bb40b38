//! From broken rules to findings: exemptions, severities, and how much of it people get to see.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use lib_common::config::LabelRule;
use lib_common::finding_groups::finding_groups;
use lib_common::records::{Finding, Severity};
use lib_common::workflow::{self, in_workflow};
use lib_common::{Stage, text};

use crate::policy::Policy;
use crate::rules::Breach;

/// A project that sets no timeouts has one warning per test, which would bury the errors.
const WARNINGS_SHOWN_PER_RULE: usize = 5;
/// More errors than this that differ only in their test are shown as one.
const ERRORS_KEPT_APART: usize = 3;

#[derive(Default)]
pub struct Verdict {
    /// Grouped by rule. Errors come last, so that they end up nearest to the prompt.
    pub findings: Vec<Finding>,
    pub exempted: usize,
}

pub fn judge(stage: &Stage, mut breaches: Vec<Breach>, policy: &Policy) -> Verdict {
    let mut used = BTreeSet::new();
    let mut exempted = 0;
    breaches.retain(|breach| {
        let names = policy.exempt.get(&breach.rule).into_iter();
        let entries: Vec<&str> = names.flat_map(|names| names.matching(&breach.subject)).collect();
        used.extend(entries.iter().map(|entry| (breach.rule, *entry)));
        exempted += usize::from(!entries.is_empty());
        entries.is_empty()
    });
    let tolerated = policy.exempt.get(&LabelRule::UnusedExemption);
    for (rule, names) in policy.exempt.iter().filter(|(rule, _)| **rule != LabelRule::UnusedExemption) {
        for entry in names.entries().filter(|entry| !used.contains(&(*rule, *entry))) {
            if tolerated.is_none_or(|names| names.matching(entry).next().is_none()) {
                let message =
                    format!("`{entry}` is exempt from {} but passes that rule; remove the exemption", rule.code().name);
                breaches.push(Breach::about(LabelRule::UnusedExemption, entry, message));
            }
        }
    }
    breaches.sort_by_key(|breach| breach.rule);
    let mut findings = Vec::new();
    for breach in breaches {
        if let Some(status) = policy.status(breach.rule) {
            findings.push(stage.rated(Finding { annotated: in_workflow(), ..breach.finding.with_status(status) }));
        }
    }
    findings.sort_by_key(|finding| finding.severity == Severity::Error);
    Verdict { findings, exempted }
}

/// The stream gets every finding, even those that are not shown on stderr.
pub fn report(stage: &Stage, findings: &[Finding], is_verbose: bool, is_quiet: bool) {
    for of_rule in findings.chunk_by(|a, b| a.code == b.code) {
        let is_error = of_rule[0].severity == Severity::Error;
        if is_verbose {
            of_rule.iter().for_each(|finding| report_one(stage, finding.clone(), is_quiet && !is_error));
        } else if is_error {
            finding_groups(of_rule).iter().for_each(|group| report_alike(stage, group));
        } else {
            let (shown, spared) = of_rule.split_at(WARNINGS_SHOWN_PER_RULE.min(of_rule.len()));
            shown.iter().for_each(|finding| report_one(stage, finding.clone(), is_quiet));
            spare(stage, &Vec::from_iter(spared), "more warning");
        }
    }
}

/// An error is shown separately if it has its own fix, such as a suggested label.
fn report_alike(stage: &Stage, group: &[&Finding]) {
    let mut by_fix: BTreeMap<&str, Vec<&Finding>> = BTreeMap::new();
    for finding in group {
        let fix = finding.message.rsplit("; ").next().unwrap_or_default();
        by_fix.entry(fix).or_default().push(finding);
    }
    for alike in by_fix.values() {
        let (shown, spared) = alike.split_at(if alike.len() > ERRORS_KEPT_APART { 1 } else { alike.len() });
        shown.iter().for_each(|finding| report_one(stage, (*finding).clone(), false));
        spare(stage, spared, "more error");
    }
}

fn spare(stage: &Stage, findings: &[&Finding], noun: &str) {
    if let Some(first) = findings.first() {
        stage.emit_all(findings.iter().copied());
        stage.note(format!("{} [{}]; --verbose shows all", text::counted(findings.len(), noun), first.code));
    }
}

pub fn report_one(stage: &Stage, finding: Finding, is_quiet: bool) {
    stage.report(Finding { annotated: in_workflow(), ..finding.clone() });
    if in_workflow() && !is_quiet {
        // The runner obeys stderr as well, and stdout may be the stream.
        let _ = io::stderr().write_all(workflow::annotation(&finding).as_bytes());
    }
}
