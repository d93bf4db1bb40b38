//! The first release wrote some facts only as tool names, finding codes and messages. They are derived here, on
//! reading, and nowhere else.

use super::{Finding, GateVerdict, Role, Severity, TestResult};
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
