//! Gathers what `ctest -T Test` would send to a dashboard, so that a saved stream can be submitted later.

mod attachments;
mod output;
mod system;
mod tags;

use std::collections::BTreeSet;
use std::path::Path;

use lib_common::ctest::{BuildTree, ListedTest};
use lib_common::records::{Attachment, Measurement, TestResult, TestStatus};
use serde_json::Value;

pub use self::output::Output;
pub use self::system::system;

/// How the reason for not starting a test begins, and ctest's completion status for it.
const NOT_STARTED: [(&str, &str); 5] = [
    ("Failed test dependencies", "Fixture dependency failed"),
    ("Unable to find required file", "Required Files Missing"),
    ("Test not available", "Missing Configuration"),
    ("Failed to change working directory", "Failed to change working directory"),
    ("cannot find the program", "Unable to find executable"),
];

/// The project's `CTEST_LABELS_FOR_SUBPROJECTS`.
pub fn subprojects(tree: &BuildTree) -> Vec<String> {
    let labels: BTreeSet<&str> = tree.setting("LabelsForSubprojects").unwrap_or_default().split(';').collect();
    labels.into_iter().filter(|label| !label.is_empty()).map(str::to_owned).collect()
}

/// Adds what the test's properties ask for to its final result. It comes before a fixture's cleanup can remove a file.
pub fn complete(result: &mut TestResult, test: &ListedTest, build_dir: &Path) {
    if result.status == TestStatus::NotRun {
        let reason = result.reason.as_deref().unwrap_or_default();
        let known = NOT_STARTED.iter().find(|(words, _)| reason.contains(words));
        result.completion = known.map(|(_, completion)| (*completion).to_owned());
    }
    result.processors = test.property("PROCESSORS").and_then(Value::as_u64).and_then(|count| count.try_into().ok());
    for entry in test.property("MEASUREMENT").and_then(Value::as_array).into_iter().flatten() {
        let [name, value] = ["measurement", "value"].map(|key| entry[key].as_str().unwrap_or_default().to_owned());
        result.measurements.push(Measurement { name, kind: "text/string".to_owned(), value });
    }
    let mut paths = test.list_property("ATTACHED_FILES");
    if result.status != TestStatus::Passed {
        paths.extend(test.list_property("ATTACHED_FILES_ON_FAIL"));
    }
    let attachment = |path| Attachment { path, kind: Attachment::FILE.to_owned(), ..Attachment::default() };
    result.attachments.extend(paths.into_iter().map(attachment));
    attachments::read_all(&mut result.attachments, build_dir, &test.working_directory);
}
