//! ctest's resource allocation, by which it hands out the leased GPUs.
//!
//! Each class of GPUs is a resource type of gpu-run's own, and each test gets groups of those. The launcher
//! takes them out of what the test sees, and puts the test's GPUs into the project's own groups.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use lib_common::ctest::ListedTest;
use lib_common::records::Gpu;
use lib_common::text;
use regex::regex;
use serde_json::{Map, Value, json};

use crate::launcher::RESOURCE_PREFIX;
use crate::requests::{self, GpuKinds};

/// The number of a class follows.
const OWN_KIND: &str = "gpu_run_";
const UNLIMITED_SLOTS: u32 = 1 << 30;

pub type ResourceKinds = Map<String, Value>;

/// What a test takes: so many slots on one GPU of each of these classes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Share {
    pub classes: Vec<usize>,
    pub slots: usize,
}

impl Share {
    /// One that ctest cannot give, so that it does not run the test.
    pub fn impossible(gpus: usize) -> Self {
        Self { classes: vec![0; gpus], slots: UNLIMITED_SLOTS as usize }
    }

    pub(super) fn size(&self) -> (usize, usize) {
        (self.classes.len(), self.slots)
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = String> {
        self.classes.chunk_by(usize::eq).map(|same| format!("{},{OWN_KIND}{}:{}", same.len(), same[0], self.slots))
    }
}

/// The resource types that the project's own file declares.
pub fn of_project(path: &Path) -> Result<ResourceKinds> {
    // ctest's parser takes comments and trailing commas.
    let text = text::read(path)?;
    let uncommented = regex!(r#"("(?:[^"\\]|\\.)*")|//.*|(?s:/\*.*?\*/)"#).replace_all(&text, "$1");
    let strict = regex!(r#"("(?:[^"\\]|\\.)*")|,\s*([\]}])"#).replace_all(&uncommented, "$1$2");
    let fault = || format!("{} is not a valid CTest resource file", path.display());
    let document: Value = serde_json::from_str(&strict).with_context(fault)?;
    let kinds = document["local"][0].as_object().with_context(|| format!("{}: it has no `local` list", fault()))?;
    // ctest would blame the copy that it is given.
    for (kind, resources) in kinds {
        for resource in resources.as_array().into_iter().flatten() {
            let rule = "needs a quoted `id` made of a-z, 0-9 and _, and its `slots` must be a whole number";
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

/// The resource file in which each class has the GPUs at these positions, with `slots` each.
pub fn specification<'a>(
    classes: &[Vec<usize>],
    slots: usize,
    project: Option<&ResourceKinds>,
    gpu_kinds: &GpuKinds,
    tests: impl Iterator<Item = &'a ListedTest>,
) -> String {
    let mut kinds = project.cloned().unwrap_or_default();
    // Without a file ctest ignores a project's groups, so they must not hold a test back here.
    for resource in tests.flat_map(|test| test.resource_groups.iter().flatten()) {
        if project.is_none() || gpu_kinds.contains(&resource.kind) {
            kinds.insert(resource.kind.clone(), json!([{"id": "0", "slots": UNLIMITED_SLOTS}]));
        }
    }
    for (class, positions) in classes.iter().enumerate() {
        let gpus = positions.iter().map(|position| json!({"id": position.to_string(), "slots": slots}));
        kinds.insert(format!("{OWN_KIND}{class}"), gpus.collect());
    }
    json!({"version": {"major": 1, "minor": 0}, "local": [kinds]}).to_string()
}

/// The variables in which ctest has told a launcher its resources.
pub struct Allocation<'a>(pub &'a BTreeMap<String, String>);

impl Allocation<'_> {
    /// Each group's number and its list of types.
    fn groups(&self) -> impl Iterator<Item = (usize, &str)> {
        (0..).map_while(|group| Some((group, self.0.get(&format!("{RESOURCE_PREFIX}{group}"))?.as_str())))
    }

    fn resources(&self, group: usize, kind: &str) -> &str {
        self.0.get(&variable(group, kind)).map_or("", String::as_str)
    }

    /// Positions among the run's GPUs, ascending.
    pub fn gpus(&self) -> Vec<usize> {
        let position = |(group, kind)| self.resources(group, kind).strip_prefix("id:")?.split(',').next()?.parse().ok();
        let own = self.groups().filter(|(_, kinds)| kinds.starts_with(OWN_KIND));
        let mut positions: Vec<usize> = own.filter_map(position).collect();
        positions.sort_unstable();
        positions
    }

    /// What a test sees of its own groups, if it has `gpus` and knows them by `ids`.
    pub fn for_test(&self, gpu_kinds: &GpuKinds, gpus: &[&Gpu], ids: &[u32]) -> BTreeMap<String, String> {
        let groups: Vec<_> = self.groups().filter(|(_, kinds)| !kinds.starts_with(OWN_KIND)).collect();
        let mut variables = BTreeMap::from([(format!("{RESOURCE_PREFIX}COUNT"), groups.len().to_string())]);
        let (mut kinds_requested, mut places) = (Vec::new(), Vec::new());
        for (number, (group, kinds)) in groups.into_iter().enumerate() {
            variables.insert(format!("{RESOURCE_PREFIX}{number}"), kinds.to_owned());
            for kind in kinds.split_terminator(',') {
                if !gpu_kinds.contains(kind) {
                    variables.insert(variable(number, kind), self.resources(group, kind).to_owned());
                    continue;
                }
                for (_, slots) in self.resources(group, kind).split(';').filter_map(|it| it.split_once(',')) {
                    kinds_requested.push(kind);
                    places.push((variable(number, kind), slots));
                }
            }
        }
        for ((name, slots), gpu) in places.into_iter().zip(requests::assign(&kinds_requested, gpus)) {
            let resource = format!("id:{},{slots}", ids.get(gpu).unwrap_or(&0));
            variables.entry(name).and_modify(|list| *list += &format!(";{resource}")).or_insert(resource);
        }
        variables
    }
}

fn variable(group: usize, kind: &str) -> String {
    format!("{RESOURCE_PREFIX}{group}_{}", kind.to_uppercase())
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
            ("0", "gpu_run_0"),
            ("0_GPU_RUN_0", "id:5,slots:1"),
            ("1", "gpu_run_0"),
            ("1_GPU_RUN_0", "id:2,slots:1"),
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
        let (allocation, gpu) = (Allocation(&given), Gpu::default());
        assert_eq!(allocation.gpus(), [2, 5]);
        assert_eq!(allocation.for_test(&GpuKinds::default(), &[&gpu, &gpu], &[0, 1]), seen);
    }
}
