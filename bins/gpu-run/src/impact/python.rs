//! Which tests ran all their Python under coverage.py, with a changed module in its scope.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use lib_common::ctest::ListedTest;
use lib_common::languages::FileKind;

use super::build_files::{file_name, read};
use super::map::{Map, Reasons};
use super::scripts::{named_files, script_text};

/// coverage.py does not follow other processes, nor code that is run from a string.
const ESCAPES: [&str; 13] = [
    "from os import",
    "subprocess",
    "multiprocessing",
    "ProcessPool",
    "os.system",
    "popen",
    "os.exec",
    "spawn",
    "fork",
    "exec(",
    "settrace",
    "no_cover",
    "sys.executable",
];
/// The options of coverage.py and pytest-cov that decide which files are measured.
const SCOPE_OPTIONS: [&str; 5] = ["--source", "--include", "--omit", "--rcfile", "--cov"];

/// A working directory, which has its own config, and the options and variables that override that.
type Scope<'a> = (&'a Path, Vec<&'a str>);

pub struct PythonTests<'a> {
    /// Those with Python in the map.
    measured: Reasons<'a>,
    escaping: Reasons<'a>,
    /// Under each of these, some test recorded every changed module.
    good_scopes: HashSet<Scope<'a>>,
    script_escapes: HashMap<PathBuf, bool>,
}

impl<'a> PythonTests<'a> {
    pub fn new(map: &'a Map<'a>, paths: &[&str], root: &Path, changed: &[&str], tests: &[&'a ListedTest]) -> Self {
        let (mut measured, mut escaping) = (Reasons::new(map), Reasons::new(map));
        for path in paths.iter().filter(|path| FileKind::of(path) == FileKind::Python) {
            measured.add_file(path, "");
            if read(&root.join(path)).is_none_or(|text| escapes(&text)) {
                escaping.add_file(path, "");
            }
        }
        let mut by_scope: HashMap<Scope, Vec<&str>> = HashMap::new();
        for test in tests {
            by_scope.entry(scope_of(test)).or_default().push(&test.name);
        }
        by_scope.retain(|_, names| changed.iter().all(|path| names.iter().any(|name| map.ran_file(name, path))));
        Self { measured, escaping, good_scopes: by_scope.into_keys().collect(), script_escapes: HashMap::new() }
    }

    /// Whether the map would show it if this test had imported a changed module.
    pub fn is_fully_measured(&mut self, test: &'a ListedTest) -> bool {
        let program = test.command.iter().flatten().next().map_or("", |path| file_name(path));
        let is_python = ["python", "pytest", "coverage"].iter().any(|name| program.starts_with(name));
        // The test's own file may be outside the scope, and so not in the map.
        let scripts: Vec<PathBuf> = named_files(test).filter(|path| path.extension() == Some("py".as_ref())).collect();
        is_python
            && self.measured.reason(&test.name).is_some()
            && self.escaping.reason(&test.name).is_none()
            && self.good_scopes.contains(&scope_of(test))
            && !scripts.is_empty()
            && !scripts.into_iter().any(|script| {
                let script = self.script_escapes.entry(script);
                *script.or_insert_with_key(|path| script_text(path).is_none_or(|text| escapes(&text)))
            })
    }
}

fn escapes(text: &str) -> bool {
    ESCAPES.iter().any(|word| text.contains(word))
}

fn scope_of(test: &ListedTest) -> Scope<'_> {
    let is_option = |word: &str| SCOPE_OPTIONS.iter().any(|option| word.starts_with(option));
    let command = test.command.as_deref().unwrap_or_default();
    let mut settings = Vec::new();
    for (previous, word) in command.iter().zip(command.iter().skip(1)) {
        if is_option(word) || is_option(previous) && !previous.contains('=') {
            settings.push(word.as_str());
        }
    }
    let variables = test.environment.iter().chain(&test.environment_modification);
    settings
        .extend(variables.map(String::as_str).filter(|it| it.starts_with("COVERAGE_") || it.starts_with("PYTEST_")));
    (&test.working_directory, settings)
}
