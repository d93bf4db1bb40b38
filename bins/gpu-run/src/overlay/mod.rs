//! The scratch directory in which ctest runs the project's unmodified tests through the launcher.

pub mod resources;

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use lib_common::ctest::{BuildTree, ListedTest, bracketed};
use lib_common::{files, text};

use crate::launcher;

const HOOKS: &str = include_str!("hooks.cmake");
const CUSTOM_FILES: [&str; 2] = ["CTestCustom.cmake", "CTestCustom.ctest"];
const SETTINGS_FILES: [&str; 2] = ["CTestConfiguration.ini", "DartConfiguration.tcl"];
/// The others are for dashboards, and BuildDirectory would lead ctest out of the overlay.
const SETTINGS_KEPT: [&str; 2] = ["TimeOut:", "TestLoad:"];

pub const BEFORE_TESTS: &str = "CTEST_CUSTOM_PRE_TEST";
pub const AFTER_TESTS: &str = "CTEST_CUSTOM_POST_TEST";

/// A test of the overlay, whose number there is its position plus one.
pub struct Entry<'a> {
    pub test: &'a ListedTest,
    pub gpus: resources::Share,
    /// ctest starts the costliest first.
    pub cost: Option<f64>,
}

pub struct Overlay<'a> {
    pub tree: &'a BuildTree,
    pub launcher: &'a Path,
    /// In the order of the listing.
    pub entries: Vec<Entry<'a>>,
    pub has_resources: bool,
    /// Which of the project's commands around the tests this start of ctest runs.
    pub custom_commands: Option<&'static str>,
}

impl Overlay<'_> {
    pub fn write(&self, dir: &Path) -> Result<()> {
        files::write(&dir.join("CTestTestfile.cmake"), self.test_file(dir))?;
        if let Some(custom) = first_file(self.tree, CUSTOM_FILES) {
            files::write(&dir.join(CUSTOM_FILES[0]), self.custom_file(&custom))?;
        }
        if let Some(path) = first_file(self.tree, SETTINGS_FILES) {
            let settings = text::read(&path)?;
            let kept = settings.lines().filter(|line| SETTINGS_KEPT.iter().any(|key| line.starts_with(key)));
            files::write(&dir.join(SETTINGS_FILES[1]), kept.flat_map(|line| [line, "\n"]).collect::<String>())?;
        }
        Ok(())
    }

    fn test_file(&self, dir: &Path) -> Vec<u8> {
        let mut script = Script(HOOKS.into());
        script.set("gpu_run_dir", dir);
        script.set("gpu_run_program", self.launcher);
        script.set("gpu_run_flag", launcher::FLAG);
        script.set("gpu_run_hidden", launcher::HIDDEN_PREFIX);
        script.set("gpu_run_loader_prefixes", launcher::LOADER_PREFIXES.join(";"));
        script.set("gpu_run_watched", launcher::LOADER_PREFIXES.join("|") + "|GENERATED_RESOURCE_SPEC_FILE");
        script.set("gpu_run_has_resources", self.has_resources.to_string());
        if let Some(custom) = first_file(self.tree, CUSTOM_FILES) {
            script.call("gpu_run_read_ignored(", custom);
        }
        // Properties go to every test of a name so far, and resource groups add up. So tests of
        // one name get theirs once, with the last, and enough for the largest.
        let mut by_name: HashMap<&str, (usize, resources::Share)> = HashMap::new();
        for entry in &self.entries {
            let (last, largest) = by_name.entry(&entry.test.name).or_default();
            (*last, *largest) = (entry.test.number, entry.gpus.max(*largest));
        }
        for (entry, number) in self.entries.iter().zip(1..) {
            let listed = entry.test.number;
            script.set(&format!("gpu_run_number_{listed}"), format!("{number}"));
            let (last, largest) = by_name[entry.test.name.as_str()];
            let groups = largest.groups().map(|groups| format!("RESOURCE_GROUPS;{groups}"));
            let properties: Vec<String> =
                groups.into_iter().chain(entry.cost.map(|cost| format!("COST;{cost}"))).collect();
            if last == listed && !properties.is_empty() {
                script.set(&format!("gpu_run_properties_{listed}"), properties.join(";"));
            }
        }
        script.call("subdirs(", self.tree.dir());
        script.0
    }

    fn custom_file(&self, original: &Path) -> Vec<u8> {
        let mut script = Script::default();
        script.call("include(", original);
        script.set("gpu_run_tree", self.tree.dir());
        let unset = format!("unset({BEFORE_TESTS})\nunset({AFTER_TESTS})\n");
        // They expect to start in the build tree.
        let commands = self.custom_commands.map(|variable| {
            format!(
                r#"foreach(command IN LISTS {variable})
  list(APPEND gpu_run_commands "env -C \"${{gpu_run_tree}}\" ${{command}}")
endforeach()
{unset}set({variable} ${{gpu_run_commands}})
"#
            )
        });
        [script.0, commands.unwrap_or(unset).into_bytes()].concat()
    }
}

/// Whether the project has commands for ctest to run after the last test.
pub fn has_closing_commands(tree: &BuildTree) -> bool {
    let custom = first_file(tree, CUSTOM_FILES).and_then(|path| text::read(&path).ok());
    custom.is_some_and(|script| script.contains(AFTER_TESTS))
}

fn first_file(tree: &BuildTree, names: [&str; 2]) -> Option<PathBuf> {
    names.iter().map(|name| tree.dir().join(name)).find(|path| path.is_file())
}

#[derive(Default)]
struct Script(Vec<u8>);

impl Script {
    fn set(&mut self, variable: &str, value: impl AsRef<std::ffi::OsStr>) {
        self.call(&format!("set({variable} "), value);
    }

    fn call(&mut self, head: &str, last_argument: impl AsRef<std::ffi::OsStr>) {
        self.0.extend([head.as_bytes(), &bracketed(last_argument.as_ref().as_bytes()), b")\n"].concat());
    }
}
