//! Findings that say the same of many tests, as one.

use std::collections::HashMap;

use crate::causes::without_name;
use crate::lists::grouped;
use crate::records::Finding;

/// Up to this many tests with one complaint keep their own details and fixes.
const MAX_KEPT_APART: usize = 3;

/// In the order of their first findings. In a group of several, each has a `test`.
pub fn finding_groups<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Vec<&'a Finding>> {
    let general = |finding: &Finding| Some(without_name(&finding.message, finding.test.as_ref()?));
    let findings: Vec<_> = findings.into_iter().map(|finding| (finding, general(finding))).collect();
    let mut counts = HashMap::new();
    for (finding, message) in &findings {
        *counts.entry((&finding.code, message.as_deref().map(complaint))).or_insert(0) += 1;
    }

    let groups = grouped(&findings, |(finding, message)| {
        let message = message.as_deref()?;
        let is_common = counts[&(&finding.code, Some(complaint(message)))] > MAX_KEPT_APART;
        Some((finding.severity, &finding.code, if is_common { complaint(message) } else { message }))
    });
    groups.iter().map(|group| group.iter().map(|(finding, _)| *finding).collect()).collect()
}

/// A message's first clause. Details and the fix follow it.
fn complaint(message: &str) -> &str {
    let end = [": ", "; ", "\n"].into_iter().filter_map(|separator| message.find(separator)).min();
    &message[..end.unwrap_or(message.len())]
}
