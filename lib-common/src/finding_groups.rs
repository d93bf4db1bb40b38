//! Findings that say the same of many tests, as one.

use std::collections::HashMap;

use crate::causes::without_name;
use crate::records::Finding;

/// Up to this many tests with one complaint keep their own details and fixes.
const MAX_KEPT_APART: usize = 3;

pub struct FindingGroup<'a> {
    pub first: &'a Finding,
    /// Each has a `test`.
    pub others: Vec<&'a Finding>,
}

impl<'a> FindingGroup<'a> {
    pub fn members(&self) -> Vec<&'a Finding> {
        [&[self.first][..], &self.others].concat()
    }
}

/// In the order of their first findings.
pub fn finding_groups<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<FindingGroup<'a>> {
    let general = |finding: &Finding| Some(without_name(&finding.message, finding.test.as_ref()?));
    let findings: Vec<_> = findings.into_iter().map(|finding| (finding, general(finding))).collect();
    let mut counts = HashMap::new();
    for (finding, message) in &findings {
        *counts.entry((&finding.code, message.as_deref().map(complaint))).or_insert(0) += 1;
    }

    let (mut groups, mut positions) = (Vec::<FindingGroup>::new(), HashMap::new());
    for (finding, message) in &findings {
        let mut position = groups.len();
        if let Some(message) = message {
            let is_common = counts[&(&finding.code, Some(complaint(message)))] > MAX_KEPT_APART;
            let key = (finding.severity, &finding.code, if is_common { complaint(message) } else { message });
            position = *positions.entry(key).or_insert(position);
        }
        match groups.get_mut(position) {
            Some(group) => group.others.push(finding),
            None => groups.push(FindingGroup { first: finding, others: Vec::new() }),
        }
    }
    groups
}

/// A message's first clause. Details and the fix follow it.
fn complaint(message: &str) -> &str {
    let end = [": ", "; ", "\n"].into_iter().filter_map(|separator| message.find(separator)).min();
    &message[..end.unwrap_or(message.len())]
}
