//! ctest's resource allocation, by which it hands out the leased GPUs.
//!
//! Each test gets groups of a type of gpu-run's own. The launcher takes those out of what the test
//! sees, and renumbers the GPUs in the project's own groups from 0, as the masks do.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use lib_common::ctest::ListedTest;
use lib_common::text;
use regex::Regex;
use serde_json::{Map, Value, json};

use crate::launcher::RESOURCE_PREFIX;

const OWN_KIND: &str = "gpu_run";
const UNLIMITED_SLOTS: u32 = 1 << 30;

pub type ResourceKinds = Map<String, Value>;

/// `gpus` by convention, or an architecture, as rocPRIM and its kin have it.
pub fn is_gpu_kind(kind: &str) -> bool {
    matches!(kind, "gpus" | "gpu") || kind.starts_with("gfx")
}

/// What a test takes: so many slots on each of so many GPUs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Share {
    pub gpus: usize,
    pub slots: usize,
}

impl Share {
    pub(super) fn groups(self) -> Option<String> {
        (self.gpus > 0).then(|| format!("{},{OWN_KIND}:{}", self.gpus, self.slots))
    }
}

/// The resource types that the project's own file declares.
pub fn of_project(path: &Path) -> Result<ResourceKinds> {
    // ctest's parser takes comments and trailing commas.
    let without = |pattern: &str, text: &str| Regex::new(pattern).map(|it| it.replace_all(text, "$1$2").into_owned());
    let strict = without(r#"("(?:[^"\\]|\\.)*")|//.*|(?s:/\*.*?\*/)"#, &text::read(path)?)?;
    let strict = without(r#"("(?:[^"\\]|\\.)*")|,\s*([\]}])"#, &strict)?;
    let fault = || format!("{} is no CTest resource file", path.display());
    let document: Value = serde_json::from_str(&strict).with_context(fault)?;
    let kinds = document["local"][0].as_object().with_context(|| format!("{}: it has no `local` list", fault()))?;
    // ctest would blame the copy that it is given.
    for (kind, resources) in kinds {
        for resource in resources.as_array().into_iter().flatten() {
            let rule = "needs an `id` of a-z, 0-9 and _ in quotes, and `slots` is a whole number";
            ensure!(is_resource(resource), "{}: {resource} in `{kind}` {rule}", fault());
        }
    }
    Ok(kinds.clone())
}

fn is_resource(resource: &Value) -> bool {
    let is_id = |id: &str| !id.is_empty() && id.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    let is_count = |slots: &Value| slots.is_null() || slots.as_f64().is_some_and(|it| it >= 0.0 && it.fract() == 0.0);
    resource["id"].as_str().is_some_and(is_id) && is_count(&resource["slots"])
}

/// The resource file in which the GPUs at `positions` have `slots` each.
pub fn specification<'a>(
    positions: &[usize],
    slots: usize,
    project: Option<&ResourceKinds>,
    tests: impl Iterator<Item = &'a ListedTest>,
) -> String {
    let mut kinds = project.cloned().unwrap_or_default();
    // Without a file ctest ignores a project's groups, so they must not hold a test back here.
    for resource in tests.flat_map(|test| test.resource_groups.iter().flatten()) {
        if project.is_none() || is_gpu_kind(&resource.kind) {
            kinds.insert(resource.kind.clone(), json!([{"id": "0", "slots": UNLIMITED_SLOTS}]));
        }
    }
    let gpus = positions.iter().map(|position| json!({"id": position.to_string(), "slots": slots}));
    kinds.insert(OWN_KIND.to_owned(), gpus.collect());
    json!({"version": {"major": 1, "minor": 0}, "local": [kinds]}).to_string()
}

#[derive(Debug, Default, PartialEq)]
pub struct Allocation {
    /// Positions among the run's GPUs, ascending.
    pub gpus: Vec<usize>,
    /// What the test sees of its own groups.
    pub variables: BTreeMap<String, String>,
}

/// Reads the variables that ctest has set for a test that needs `count` GPUs.
pub fn allocation(given: &BTreeMap<String, String>, count: usize) -> Allocation {
    let value = |suffix: String| given.get(&format!("{RESOURCE_PREFIX}{suffix}")).map(String::as_str);
    let mut found = Allocation::default();
    let (mut groups, mut gpu_requests) = (0, 0);
    for (group, kinds) in (0..).map_while(|group| Some((group, value(format!("{group}"))?))) {
        let resources = |kind: &str| value(format!("{group}_{}", kind.to_uppercase())).unwrap_or_default();
        if kinds == OWN_KIND {
            let id = resources(OWN_KIND).strip_prefix("id:").and_then(|rest| rest.split(',').next());
            found.gpus.extend(id.and_then(|id| id.parse::<usize>().ok()));
            continue;
        }
        found.variables.insert(format!("{RESOURCE_PREFIX}{groups}"), kinds.to_owned());
        for kind in kinds.split_terminator(',') {
            let renumbered = resources(kind).split(';').map(|resource| match resource.split_once(',') {
                Some((_, slots)) if is_gpu_kind(kind) => {
                    gpu_requests += 1;
                    format!("id:{},{slots}", (gpu_requests - 1) % count.max(1))
                }
                _ => resource.to_owned(),
            });
            let name = format!("{RESOURCE_PREFIX}{groups}_{}", kind.to_uppercase());
            found.variables.insert(name, renumbered.collect::<Vec<_>>().join(";"));
        }
        groups += 1;
    }
    found.variables.insert(format!("{RESOURCE_PREFIX}COUNT"), groups.to_string());
    found.gpus.sort_unstable();
    found.gpus.truncate(count);
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variables(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
        pairs.iter().map(|(name, value)| (format!("{RESOURCE_PREFIX}{name}"), (*value).to_owned())).collect()
    }

    #[test]
    fn a_test_sees_only_its_own_groups_with_gpus_counted_from_zero() {
        let given = variables(&[
            ("COUNT", "4"),
            ("0", "gpu_run"),
            ("0_GPU_RUN", "id:5,slots:1"),
            ("1", "gpu_run"),
            ("1_GPU_RUN", "id:2,slots:1"),
            ("2", "gpus,ports"),
            ("2_GPUS", "id:0,slots:50"),
            ("2_PORTS", "id:b,slots:1"),
            ("3", "gpus"),
            ("3_GPUS", "id:0,slots:1"),
        ]);
        let seen = variables(&[
            ("COUNT", "2"),
            ("0", "gpus,ports"),
            ("0_GPUS", "id:0,slots:50"),
            ("0_PORTS", "id:b,slots:1"),
            ("1", "gpus"),
            ("1_GPUS", "id:1,slots:1"),
        ]);
        assert_eq!(allocation(&given, 2), Allocation { gpus: vec![2, 5], variables: seen });
    }
}
