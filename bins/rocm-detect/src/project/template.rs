//! The `{placeholders}` of a project file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use lib_common::lists::unique;

use crate::field::unknown;
use crate::machine::{Machine, spelled};

#[derive(Clone)]
pub struct Placeholders(BTreeMap<String, Vec<String>>);

impl Placeholders {
    pub fn of(machine: &Machine) -> Self {
        let rocm = || machine.rocm.iter();
        let values = [
            ("rocm", rocm().map(|rocm| spelled(&rocm.path)).collect()),
            ("rocm-lib", rocm().flat_map(|rocm| &rocm.lib_dirs).map(spelled).collect()),
            ("rocm-llvm-lib", rocm().flat_map(|rocm| &rocm.llvm_lib_dirs).map(spelled).collect()),
            ("tmp", vec![variable("TMPDIR").unwrap_or_else(|| "/tmp".to_owned())]),
            ("user", vec![user_name()]),
        ];
        Self(values.into_iter().map(|(name, values)| (name.to_owned(), values)).collect())
    }

    pub fn define(&mut self, name: &str, values: impl IntoIterator<Item = String>) {
        self.0.insert(name.to_owned(), values.into_iter().collect());
    }

    /// One text. A placeholder with several values joins them with `:`.
    pub fn text(&self, template: &str) -> Result<String> {
        let expanded = self.expand(template, |values, _| vec![values.join(":")])?;
        Ok(expanded.concat())
    }

    /// A path for each value of each placeholder, and none if one has no value. `{env:NAME}` is
    /// split at `:`. Relative paths start at `base`.
    pub fn paths(&self, templates: &[String], base: &Path) -> Result<Vec<PathBuf>> {
        let split = |values: Vec<String>, is_variable| match is_variable {
            true => values.concat().split(':').filter(|part| !part.is_empty()).map(str::to_owned).collect(),
            false => values,
        };
        let mut paths = Vec::new();
        for template in templates {
            // A user's relative PATH entry is relative to the working directory, not to the project.
            let base = if template.starts_with("{env:") { Path::new(".") } else { base };
            for path in self.expand(template, split)? {
                paths.push(std::path::absolute(base.join(path))?.components().collect());
            }
        }
        Ok(unique(paths))
    }

    fn expand(&self, template: &str, shape: impl Fn(Vec<String>, bool) -> Vec<String>) -> Result<Vec<String>> {
        let mut texts = vec![String::new()];
        let mut rest = template;
        while !rest.is_empty() {
            let (values, after) = if let Some(after) = rest.strip_prefix("{{") {
                (vec!["{".to_owned()], after)
            } else if let Some(inside) = rest.strip_prefix('{') {
                let (name, after) = inside
                    .split_once('}')
                    .with_context(|| format!("{template:?} has an unclosed {{; write {{{{ for a literal {{"))?;
                let values = match name.strip_prefix("env:") {
                    Some(name) => shape(Vec::from_iter(variable(name)), true),
                    None => shape(self.values(name).with_context(|| format!("in {template:?}"))?, false),
                };
                (values, after)
            } else {
                let (plain, after) = rest.split_at(rest.find('{').unwrap_or(rest.len()));
                (vec![plain.to_owned()], after)
            };
            texts = texts.iter().flat_map(|text| values.iter().map(move |value| format!("{text}{value}"))).collect();
            rest = after;
        }
        Ok(texts)
    }

    fn values(&self, name: &str) -> Result<Vec<String>> {
        self.0.get(name).cloned().with_context(|| unknown("placeholder", name, self.0.keys().map(String::as_str)))
    }
}

pub fn variable(name: &str) -> Option<String> {
    env::var_os(name).filter(|value| !value.is_empty()).map(spelled)
}

/// A container's user often has no name, so fall back to the user id.
fn user_name() -> String {
    let id = nix::unistd::getuid().to_string();
    let from_passwd = || {
        let users = fs::read_to_string("/etc/passwd").ok()?;
        Some(users.lines().find(|line| line.split(':').nth(2) == Some(&id))?.split(':').next()?.to_owned())
    };
    variable("LOGNAME").or_else(|| variable("USER")).or_else(from_passwd).unwrap_or(id)
}
