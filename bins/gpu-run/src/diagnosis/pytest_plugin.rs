//! The pytest plugin that names every case, which pytest's own output does only under `-v`.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::Result;
use lib_common::files;
use lib_common::records::{Case, CaseStatus};
use serde_json::json;

use super::excerpt::Excerpt;
use super::framework::Reading;
use super::pytest::TEARDOWN_FAILED;

const MODULE: &str = "rocm_ci_cases";

/// What the plugin does for a split test. Each is a JSON file of names.
#[derive(Default)]
pub struct Task {
    /// Gets the cases that were collected.
    pub list: Option<PathBuf>,
    /// Has the cases that are not to run.
    pub leave_out: Option<PathBuf>,
}

/// Whether the command is pytest itself. Behind a script, `PYTHONPATH` might be replaced, and pytest would then fail
/// for want of the plugin.
pub fn can_load(command: &[String]) -> bool {
    let Some(program) = command.first().and_then(|path| Path::new(path).file_name()?.to_str()) else { return false };
    if program.starts_with("python") {
        let mut words = command[1..].iter().map(String::as_str).skip_while(|word| ["-u", "-B", "-s"].contains(word));
        return words.next() == Some("-m") && words.next() == Some("pytest");
    }
    let runs_python = || {
        let mut first_line = String::new();
        File::open(&command[0]).and_then(|file| BufReader::new(file).read_line(&mut first_line)).ok()?;
        // Any word after the interpreter is an option such as -I, which ignores PYTHONPATH.
        Some(first_line.split_whitespace().last()?.rsplit('/').next()?.starts_with("python"))
    };
    ["pytest", "pytest-3", "py.test"].contains(&program) && runs_python() == Some(true)
}

/// The variables that load the plugin from `dir` and make it write to `output`. `of_test` are the test's own.
pub fn variables(
    dir: &Path,
    output: &Path,
    task: &Task,
    of_test: &BTreeMap<String, String>,
) -> Result<BTreeMap<String, String>> {
    let source = dir.join(format!("{MODULE}.py"));
    if !source.exists() {
        fs::create_dir_all(dir)?;
        files::write(&source, include_str!("rocm_ci_cases.py"))?;
    }
    let (mut variables, mut restore) = (BTreeMap::new(), BTreeMap::new());
    for (name, separator, addition) in [("PYTHONPATH", ':', &*dir.to_string_lossy()), ("PYTEST_PLUGINS", ',', MODULE)] {
        let own = of_test.get(name);
        let joined = own.filter(|own| !own.is_empty()).map(|own| format!("{own}{separator}{addition}"));
        variables.insert(name.to_owned(), joined.unwrap_or_else(|| addition.to_owned()));
        restore.insert(name, own);
    }
    let [list, leave_out] = [&task.list, &task.leave_out].map(|path| path.as_deref().map(Path::to_string_lossy));
    let settings =
        json!({"output": output.to_string_lossy(), "restore": restore, "list": list, "leave_out": leave_out});
    variables.insert("ROCM_CI_PYTEST".to_owned(), settings.to_string());
    Ok(variables)
}

/// Each case as it was last recorded. A line that is cut off or damaged is passed over.
pub fn read(output: impl BufRead) -> Reading {
    let (mut cases, mut positions, mut trouble) = (Vec::new(), HashMap::new(), None);
    for line in output.split(b'\n').map_while(Result::ok) {
        if line.starts_with(br#"{"teardown_failed""#) {
            trouble = Some(TEARDOWN_FAILED);
            continue;
        }
        let Ok(mut case) = serde_json::from_slice::<Case>(&line) else { continue };
        if case.status == CaseStatus::Passed {
            (case.file, case.line) = (None, None);
        }
        if let Some(message) = &mut case.message {
            let mut excerpt = Excerpt::default();
            for line in lib_common::secrets::masked(&message).lines() {
                excerpt.push(line);
            }
            *message = excerpt.text();
        }
        let position = *positions.entry(case.name.clone()).or_insert(cases.len());
        if position == cases.len() {
            cases.push(case);
        } else {
            cases[position] = case;
        }
    }
    Reading { cases, trouble, ..Reading::default() }
}
