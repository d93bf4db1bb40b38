//! Repeated findings, gathered so that each is shown once.

use std::collections::{HashMap, HashSet};

use lib_common::records::Finding;

/// A code with more wordings than this is one check that fired for many things.
const MAX_WORDINGS: usize = 3;

/// In the order of their first findings. No group is empty.
pub fn groups(findings: &[Finding]) -> Vec<Vec<&Finding>> {
    let mut wordings: HashMap<_, HashSet<String>> = HashMap::new();
    for finding in findings {
        wordings.entry((finding.severity as u8, &finding.code)).or_default().insert(wording(finding));
    }
    let (mut groups, mut positions) = (Vec::new(), HashMap::new());
    for finding in findings {
        let kind = (finding.severity as u8, &finding.code);
        let wording = (wordings[&kind].len() <= MAX_WORDINGS).then(|| wording(finding));
        let position = *positions.entry((kind, wording)).or_insert(groups.len());
        if position == groups.len() {
            groups.push(Vec::new());
        }
        groups[position].push(finding);
    }
    groups
}

/// The message without its numbers and the names that it quotes.
fn wording(finding: &Finding) -> String {
    finding.message.split('`').step_by(2).flat_map(str::chars).filter(|it| !it.is_ascii_digit()).collect()
}
