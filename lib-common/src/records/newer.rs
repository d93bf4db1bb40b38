//! Reading a value that a later release has added to an enumeration. The record is kept, with a stand-in value.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{CaseStatus, GateVerdict, GpuFault, LeaseState, PatchState, Role, Severity, TestResult, TestStatus};

pub trait Enumeration: DeserializeOwned {
    /// Chosen so that an unknown value never counts as a pass.
    const UNKNOWN: Self;
}

macro_rules! stand_ins {
    ($($type:ty = $value:expr,)*) => {
        $(impl Enumeration for $type {
            const UNKNOWN: Self = $value;
        })*
    };
}

stand_ins! {
    TestStatus = Self::Failed,
    CaseStatus = Self::Failed,
    GateVerdict = Self::Failed,
    PatchState = Self::Measured,
    LeaseState = Self::Held,
    // Whether a finding fails the run is in its `status`.
    Severity = Self::Warning,
    Option<GpuFault> = None,
    Option<GateVerdict> = None,
    Option<Role> = Some(Role::Other),
}

pub fn read<'de, D: Deserializer<'de>, E: Enumeration>(deserializer: D) -> Result<E, D::Error> {
    let value = Value::deserialize(deserializer)?;
    E::deserialize(&value).or_else(|error| if value.is_string() { Ok(E::UNKNOWN) } else { Err(Error::custom(error)) })
}

/// Puts an unknown status in the result's reason, so that the failure explains itself.
pub fn explain_status(result: &mut TestResult, json: &str) {
    if result.status == TestStatus::Failed
        && let Ok(fields) = serde_json::from_str::<Value>(json)
        && let Some(status) = fields["status"].as_str()
        && status != result.status.name()
    {
        let reason = result.reason.take().map(|reason| format!("; {reason}")).unwrap_or_default();
        result.reason = Some(format!("this release does not know the status `{status}`{reason}"));
    }
}
