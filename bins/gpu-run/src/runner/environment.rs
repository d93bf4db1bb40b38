//! The `environment` of a result.

use std::collections::BTreeMap;
use std::env;
use std::sync::LazyLock;

use lib_common::ctest::ListedTest;
use lib_common::secrets;

use crate::host;
use crate::launcher::{Grant, Request};
use crate::lease::nested;

static INHERITED: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| host::variables_as_text(env::vars_os()));

/// The variables that the test will have.
pub fn of_test(request: &Request, grant: &Grant) -> BTreeMap<String, String> {
    let own = request.variables.iter().map(|(name, value)| (name.into(), value.into()));
    host::variables_as_text(grant.applied_to(own))
}

/// Those that differ from gpu-run's own, and those that are set to the value that they had anyway.
pub fn recorded(
    variables: &BTreeMap<String, String>,
    test: &ListedTest,
    grant: &Grant,
) -> BTreeMap<String, Option<String>> {
    let names = variables.keys().chain(INHERITED.keys());
    let changed = names.filter(|name| variables.get(*name) != INHERITED.get(*name));
    let names = changed.chain(grant.set.keys()).map(String::as_str).chain(test.assignments().map(|(name, _)| name));
    let values: BTreeMap<&str, Option<&String>> =
        names.filter(|name| *name != nested::VARIABLE).map(|name| (name, variables.get(name))).collect();
    secrets::learn(values.iter().filter_map(|(name, value)| Some((name, (*value)?))));
    values.into_iter().map(|(name, value)| (name.to_owned(), value.map(secrets::masked))).collect()
}
