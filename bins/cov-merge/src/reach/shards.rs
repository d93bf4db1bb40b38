//! A merge of shards needs every one of them once, whereas a node's own merge has only its own.

use lib_common::records::{Finding, Run, Severity};
use lib_common::{Stage, Status, shards};

/// The runs in the streams that were shards.
#[derive(Debug, Default)]
pub struct Shards {
    runs: Vec<Run>,
    /// Stdin, which comes first, is over.
    reads_files: bool,
    /// The file being read was named more than once, though it is read once.
    is_repeated: bool,
    /// Some shard comes from a file or an earlier merge, so this is not its node's pipe.
    were_saved: bool,
}

impl Shards {
    pub fn start_file(&mut self, is_repeated: bool) {
        (self.reads_files, self.is_repeated) = (true, is_repeated);
    }

    pub fn add_run(&mut self, run: &Run) {
        if run.shard.is_some() {
            self.were_saved |= self.reads_files;
            self.runs.extend(std::iter::repeat_n(run.clone(), 1 + usize::from(self.is_repeated)));
        }
    }

    /// A merge writes its figures after the runs that they came from.
    pub fn note_figures(&mut self) {
        self.were_saved |= !self.reads_files && !self.runs.is_empty();
    }

    /// `earlier` are the findings in the streams.
    pub fn judge(&self, stage: &Stage, allows_missing: bool, earlier: &[Finding]) {
        let runs: Vec<&Run> = self.runs.iter().collect();
        let allows_missing = allows_missing || !self.were_saved && shards::is_one_part(&runs);
        for mut finding in shards::check(&runs) {
            match finding.severity {
                Severity::Error if allows_missing && finding.code == shards::MISSING => {}
                Severity::Error if finding.code == shards::MISSING => {
                    finding.message += ", or pass --allow-missing-shards if a later merge adds the rest";
                    stage.fail(Status::BAD_INPUT, finding);
                }
                Severity::Error => stage.fail(Status::BAD_INPUT, finding),
                Severity::Warning if earlier.iter().any(|other| other.message == finding.message) => {}
                Severity::Warning => stage.report(finding),
            }
        }
    }
}
