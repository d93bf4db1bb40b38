//! What the records of a stream show to be missing from its coverage. Shards are checked in [`crate::shards`].

use std::collections::BTreeSet;

use anyhow::Result;

use super::Entry;
use crate::Status;
use crate::records::{Begin, CoverageGap, End, Finding, Record, Role, Run, TestResult, TestStatus, WithRole, format_1};

#[derive(Default)]
pub struct Gaps {
    pub found: BTreeSet<CoverageGap>,
    /// Each of these holds from the last `begin` record on.
    has_run: bool,
    merge_ended: bool,
    status_is_explained: bool,
}

impl Gaps {
    pub fn take(&mut self, entry: &Entry) -> Result<()> {
        match entry.kind() {
            Begin::TYPE => (self.has_run, self.merge_ended, self.status_is_explained) = (false, false, false),
            Run::TYPE => self.has_run = true,
            TestResult::TYPE => {
                let result: TestResult = entry.parse()?;
                self.has_run = true;
                if result.status == TestStatus::NotRun {
                    self.found.insert(CoverageGap::TestsNotRun);
                } else if result.counters_lost {
                    self.found.insert(CoverageGap::CountersLost);
                }
            }
            Finding::TYPE => {
                let finding: Finding = entry.parse()?;
                self.found.extend(format_1::gap_of(&finding));
                self.status_is_explained |= format_1::is_about_whole_inputs(&finding);
            }
            End::TYPE => {
                let WithRole::<End> { record: End { status, .. }, role } = entry.parse()?;
                let broke_down = status > Status::CHECK_FAILED;
                let is_unfinished = match role {
                    Some(Role::RunTests) => broke_down || status != Status::OK && !self.has_run,
                    // A merge lists its gaps in `coverage-origin`. Its status may be that of a bad diff or
                    // baseline, and must not spoil the next baseline in turn.
                    Some(Role::MergeCoverage) => {
                        broke_down && !self.status_is_explained && format_1::wrote_end(entry.json())
                    }
                    _ => broke_down && !self.merge_ended,
                };
                if is_unfinished {
                    self.found.insert(CoverageGap::UnfinishedRun);
                }
                self.merge_ended |= role == Some(Role::MergeCoverage);
            }
            _ => {}
        }
        Ok(())
    }
}
