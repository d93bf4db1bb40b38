//! From broken rules to findings: exemptions, severities, and how much of it people get to see.

use std::collections::BTreeSet;
use std::io::{self, Write};

use lib_common::config::LabelRule;
use lib_common::records::{Finding, Severity};
use lib_common::workflow::{self, in_workflow};
use lib_common::{Stage, text};

use crate::policy::Policy;
use crate::rules::Breach;

/// A project that sets no timeouts has one warning per test, which would bury the errors.
const WARNINGS_SHOWN_PER_RULE: usize = 5;

#[derive(Default)]
pub struct Verdict {
    /// Warnings, then errors, which so end up nearest to the prompt; those of one rule are together.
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
                    format!("`{entry}` is exempt from {} but does not break it; remove that", rule.code().name);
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

/// The stream gets every finding, whatever stderr is spared.
pub fn report(stage: &Stage, findings: &[Finding], is_verbose: bool, is_quiet: bool) {
    for alike in findings.chunk_by(|a, b| a.code == b.code) {
        let is_error = alike[0].severity == Severity::Error;
        let limit = if is_error || is_verbose { alike.len() } else { WARNINGS_SHOWN_PER_RULE };
        let (shown, spared) = alike.split_at(limit.min(alike.len()));
        for finding in shown {
            report_one(stage, finding.clone(), is_quiet && !is_error);
        }
        if let Some(first) = spared.first() {
            stage.emit_all(spared);
            stage.note(format!(
                "{} [{}]; --verbose shows all",
                text::counted(spared.len(), "more warning"),
                first.code
            ));
        }
    }
}

pub fn report_one(stage: &Stage, finding: Finding, is_quiet: bool) {
    stage.report(Finding { annotated: in_workflow(), ..finding.clone() });
    if in_workflow() && !is_quiet {
        // The runner obeys stderr as well, and stdout may be the stream.
        let _ = io::stderr().write_all(workflow::annotation(&finding).as_bytes());
    }
}
