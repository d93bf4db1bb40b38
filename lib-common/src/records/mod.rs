//! The records of the stream, free of I/O. Their doc comments become the JSON Schema.
//!
//! Saved streams outlive releases: add fields with a default, and never rename or remove one.

mod comparison;
mod coverage;
mod frame;
mod node;
mod reach;
mod result;
mod test;

use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use comparison::{
    Baseline, CoverageChange, Gate, GateVerdict, Hunk, PatchCoverage, PatchFile, PatchState, points_text,
};
pub use coverage::{Coverage, CoverageOrigin, CoverageTotal, Function, Tally, Totals};
pub use frame::{Begin, End, Finding, Severity};
pub use node::{Gpu, Linkage, Node, Program, Project};
pub use reach::{FamilyCoverage, LineGroup, TestIndex, TestMap};
pub use result::{Attempt, CoverageData, GpuFault, Lease, LeaseState, Run, Shard, TestResult, TestStatus};
pub use test::Test;

pub(crate) const FORMAT: u64 = 1;

/// The suite that is the sum of everything.
pub const ALL_SUITE: &str = "all";

pub trait Record: Serialize + DeserializeOwned + JsonSchema {
    const TYPE: &'static str;
}

macro_rules! records {
    ($($record:ty = $name:literal,)*) => {
        $(impl Record for $record {
            const TYPE: &'static str = $name;
        })*

        fn rules(generator: &mut SchemaGenerator) -> Vec<Value> {
            vec![$(json!({
                "if": {"properties": {"type": {"const": $name}}},
                "then": generator.subschema_for::<$record>(),
            })),*]
        }
    };
}

records! {
    Begin = "begin",
    End = "end",
    Finding = "finding",
    Node = "node",
    Gpu = "gpu",
    Program = "program",
    Project = "project",
    Linkage = "linkage",
    Test = "test",
    Run = "run",
    TestResult = "result",
    CoverageData = "coverage-data",
    Lease = "lease",
    CoverageOrigin = "coverage-origin",
    Coverage = "coverage",
    CoverageTotal = "coverage-total",
    PatchCoverage = "patch-coverage",
    PatchFile = "patch-file",
    Baseline = "baseline",
    CoverageChange = "coverage-change",
    Gate = "gate",
    TestIndex = "test-index",
    TestMap = "test-map",
    FamilyCoverage = "family-coverage",
}

/// The JSON Schema of one line of the stream. Unknown types and fields are valid.
pub(crate) fn schema() -> Value {
    let mut generator = SchemaGenerator::default();
    let rules = rules(&mut generator);
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": format!("One record of a rocm-ci-tools stream, format {FORMAT}"),
        "type": "object",
        "required": ["type"],
        "properties": {"type": {"type": "string"}},
        "allOf": rules,
        "$defs": generator.take_definitions(true),
    })
}
