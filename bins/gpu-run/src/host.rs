//! Who and where this process is, and when.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::time::{SystemTime, UNIX_EPOCH};

use nix::unistd::{gethostname, getuid};

pub fn name() -> String {
    gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

/// Looking the name up would load the host's NSS modules, which a static build cannot.
pub fn user() -> String {
    env::var("USER").ok().filter(|name| !name.is_empty()).unwrap_or_else(|| format!("uid {}", getuid()))
}

/// An environment with whatever is not UTF-8 replaced.
pub fn variables_as_text(variables: impl IntoIterator<Item = (OsString, OsString)>) -> BTreeMap<String, String> {
    variables.into_iter().map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into())).collect()
}

/// Seconds since 1970, to the millisecond.
pub fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as f64 / 1000.0
}
