//! What the reader of one test framework's output provides.

use lib_common::records::{Case, CaseCounts, CaseStatus};

pub trait Framework {
    /// A line without its ending and its colours. It may be any program's.
    fn take(&mut self, line: &str);

    fn finish(self: Box<Self>) -> Reading;
}

#[derive(Default)]
pub struct Reading {
    pub cases: Vec<Case>,
    /// The sum of the summaries, which also count the cases that are not named.
    pub totals: Option<CaseCounts>,
}

impl Reading {
    pub fn add_total(&mut self, status: CaseStatus, count: &str) {
        let totals = self.totals.get_or_insert_default();
        let total = match status {
            CaseStatus::Passed => &mut totals.passed,
            CaseStatus::Skipped => &mut totals.skipped,
            _ => &mut totals.failed,
        };
        *total = total.saturating_add(count.parse().unwrap_or(0));
    }

    /// `None` if nothing shows that the framework ran.
    pub fn counts(&self) -> Option<CaseCounts> {
        if self.cases.is_empty() {
            return self.totals;
        }
        let (mut named, totals) = (CaseCounts::default(), self.totals.unwrap_or_default());
        for case in &self.cases {
            named.add(case.status);
        }
        Some(CaseCounts {
            passed: named.passed.max(totals.passed),
            failed: named.failed.max(totals.failed),
            skipped: named.skipped.max(totals.skipped),
        })
    }
}

pub fn case(name: &str, status: CaseStatus) -> Case {
    Case { name: name.trim().to_owned(), status, ..Case::default() }
}
