//! From broken rules to findings: exemptions, severities, and how much of it people get to see.

use std::collections::BTreeSet;
use std::env;
use std::io::{self, Write};

use lib_common::config::LabelRule;
use lib_common::records::{Finding, Severity};
use lib_common::{Stage, Status, text, workflow};

use crate::policy::{Policy, code};
use crate::rules::Breach;

/// A project that sets no timeouts has one warning per test, which would bury the errors.
const WARNINGS_SHOWN_PER_RULE: usize = 5;

#[derive(Default)]
pub struct Verdict {
    /// Warnings, then errors, which so end up nearest to the prompt; those of one rule are together.
    pub findings: Vec<Finding>,
    pub exempted: usize,
}

pub fn judge(mut breaches: Vec<Breach>, policy: &Policy) -> Verdict {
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
                let message = format!("`{entry}` is exempt from {} but does not break it; remove that", code(*rule));
                breaches.push(Breach::about(LabelRule::UnusedExemption, entry, message));
            }
        }
    }
    breaches.sort_by_key(|breach| (policy.severity(breach.rule) == Some(Severity::Error), breach.rule));
    let rated = |breach: Breach| {
        Some(Finding { severity: policy.severity(breach.rule)?, code: code(breach.rule), ..breach.finding })
    };
    Verdict { findings: breaches.into_iter().filter_map(rated).collect(), exempted }
}

/// The stream gets every finding, whatever stderr is spared.
pub fn report(stage: &Stage, findings: &[Finding], is_verbose: bool, is_quiet: bool) {
    for alike in findings.chunk_by(|a, b| a.code == b.code) {
        let is_error = alike[0].severity == Severity::Error;
        let limit = if is_error || is_verbose { alike.len() } else { WARNINGS_SHOWN_PER_RULE };
        let (shown, spared) = alike.split_at(limit.min(alike.len()));
        for finding in shown {
            stage.fail(if is_error { Status::CHECK_FAILED } else { Status::OK }, finding.clone());
            if is_error || !is_quiet {
                annotate(finding);
            }
        }
        if let Some(first) = spared.first() {
            let signed = |finding: &Finding| Finding { tool: Some(env!("CARGO_PKG_NAME").into()), ..finding.clone() };
            stage.emit_all(&spared.iter().map(signed).collect::<Vec<_>>());
            stage.note(format!(
                "{} [{}]; --verbose shows all",
                text::counted(spared.len(), "more warning"),
                first.code
            ));
        }
    }
}

/// The runner obeys stderr as well, and stdout may be the stream.
pub fn annotate(finding: &Finding) {
    if env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
        let _ = io::stderr().write_all(workflow::annotation(finding).as_bytes());
    }
}
