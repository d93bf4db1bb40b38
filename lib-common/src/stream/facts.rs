//! What earlier stages did and found, as far as a later stage decides by it.

use anyhow::Result;

use super::Entry;
use crate::records::{Begin, CoverageOrigin, End, Finding, Node, Record, Role, WithRole, format_1};
use crate::{Status, codes, gpus};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Facts {
    /// The highest status of the tools that checked the node.
    pub node_status: Status,
    pub has_unlisted_gpus: bool,
    pub masks_cancel: bool,
    /// A tool listed the tests, so a stream without `test` records selects none.
    pub has_listing: bool,
    pub run_ended: bool,
    pub merge_ended: bool,
    pub has_negative_counts: bool,
}

impl Facts {
    pub fn take(&mut self, entry: &Entry) -> Result<()> {
        match entry.kind() {
            Begin::TYPE => self.has_listing |= entry.parse::<WithRole<Begin>>()?.role == Some(Role::ListTests),
            End::TYPE => {
                let end: WithRole<End> = entry.parse()?;
                match end.role {
                    Some(Role::CheckNode) => self.node_status = self.node_status.max(end.record.status),
                    Some(Role::RunTests) => self.run_ended = true,
                    Some(Role::MergeCoverage) => self.merge_ended = true,
                    _ => {}
                }
            }
            Node::TYPE => {
                let node: Node = entry.parse()?;
                self.has_unlisted_gpus |= node.has_unlisted_gpus;
                self.masks_cancel |= node.masks_cancel;
            }
            CoverageOrigin::TYPE => self.has_negative_counts |= entry.parse::<CoverageOrigin>()?.has_negative_counts,
            Finding::TYPE => {
                if let Some(code) = format_1::code_of(&entry.parse()?) {
                    self.has_unlisted_gpus |= gpus::SIGNS_OF_GPUS.contains(&code);
                    self.masks_cancel |= code == codes::MASKS_CANCEL;
                    self.has_negative_counts |= code == codes::NEGATIVE_COUNT;
                }
            }
            _ => {}
        }
        Ok(())
    }
}
