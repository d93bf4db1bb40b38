//! The first release wrote some facts only as tool names, finding codes and messages. They are derived here, on
//! reading, and nowhere else.

use super::{CoverageGap, End, Finding, GateVerdict, Role, Severity, TestResult, WithRole};
use crate::{Status, codes};

pub fn role_of(tool: &str) -> Option<Role> {
    match tool {
        "rocm-detect" => Some(Role::CheckNode),
        "ctest-label-verify" => Some(Role::ListTests),
        "gpu-run" => Some(Role::RunTests),
        "cov-merge" => Some(Role::MergeCoverage),
        _ => None,
    }
}

/// The code of a finding from the first release. Later ones all have a `status`.
pub fn code_of(finding: &Finding) -> Option<codes::Code> {
    if finding.status.is_some() { None } else { codes::Code::named(&finding.code) }
}

/// Whether the first release wrote this `end` record.
pub fn wrote_end(json: &str) -> bool {
    serde_json::from_str::<WithRole<End>>(json).is_ok_and(|end| end.role.is_none())
}

/// The gap that a merge of the first release reported with this finding.
pub fn gap_of(finding: &Finding) -> Option<CoverageGap> {
    match code_of(finding)? {
        codes::ORPHAN_COUNTERS if finding.message.contains("from outside the build") => None,
        codes::MISSING_INPUT
        | codes::UNREADABLE_INPUT
        | codes::BAD_NOTES
        | codes::BAD_COUNTERS
        | codes::STALE_COUNTERS
        | codes::ORPHAN_COUNTERS
        | codes::UNKNOWN_COMPILER
        | codes::BAD_REPORT
        | codes::BAD_RECORD
        | codes::BAD_GCOVR_CONFIG
        | codes::ROOT_TOO_NARROW
        | codes::EMPTY_INPUT
        | codes::EMPTY_FOLDER
        | codes::EMPTY_REPORT => Some(CoverageGap::BadInput),
        codes::EMPTY_COUNTERS => Some(CoverageGap::CountersLost),
        codes::MIXED_COMMITS => Some(CoverageGap::MixedCommits),
        _ => None,
    }
}

/// Whether a finding of the first release gave its merge status 3 although every input was read.
pub fn is_about_whole_inputs(finding: &Finding) -> bool {
    matches!(
        code_of(finding),
        Some(codes::BAD_DIFF | codes::BAD_BASELINE | codes::GATE_WITHOUT_DATA | codes::MISSING_SHARD)
    )
}

pub fn upgrade_finding(finding: &mut Finding) {
    let Some(code) = code_of(finding) else { return };
    finding.annotated = finding.tool.as_deref().and_then(role_of) == Some(Role::ListTests);
    match code {
        codes::GATE_FAILED => finding.gate = Some(GateVerdict::Failed),
        codes::GATE_SKIPPED => finding.gate = Some(GateVerdict::Skipped),
        _ if finding.severity == Severity::Warning => {}
        codes::USAGE => finding.status = Some(Status::USAGE),
        codes::FATAL | codes::BAD_RECORD | codes::EMPTY_INPUT | codes::STREAM_CUT_OFF => {
            finding.status = Some(Status::BAD_INPUT);
        }
        _ => {}
    }
}

pub fn upgrade_result(result: &mut TestResult) {
    if result.chosen_because.is_none()
        && let Some((_, why)) = result.reason.as_deref().and_then(|reason| reason.split_once("chosen because "))
    {
        result.chosen_because = Some(why.to_owned());
    }
}
