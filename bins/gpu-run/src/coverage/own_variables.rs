//! Tests that set a coverage variable themselves.
//!
//! gpu-run replaces such a variable, unless it cannot or a test reads the files. Then it copies them afterward.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::LazyLock;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use lib_common::ctest::ListedTest;
use lib_common::text;
use regex::Regex;
use walkdir::{DirEntry, WalkDir};

use super::runtimes::Runtime;
use crate::dependencies::Lookup;
use crate::planned_test::property_value;
use crate::run_dir::is_run_dir;

const SCRIPT_ENDINGS: [&str; 4] = [".sh", ".bash", ".py", ".cmake"];
const MAX_SCRIPT_BYTES: u64 = 1 << 20;
/// A device profile has the GPU's architecture in front of the name of the host's.
const DEVICE_PREFIX: &str = "gfx";

/// An assignment in a shell, in `env` or in CMake, with its value if that is plain text.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    let name = "(GCOV_PREFIX|LLVM_PROFILE_FILE|COVERAGE_FILE|KERNEL_COV_DIR)";
    let pattern = &format!(r#"(?:\b{name}=|\(\s*ENV\{{{name}\}}\s+)(?:["']?([^\s"';$`)]+)(?:[\s"';)]|$))?"#);
    Regex::new(pattern).expect("the pattern is valid")
});

/// A variable whose value stays the test's own.
pub struct Kept {
    pub runtime: Runtime,
    /// From the test's working directory. `None` if a script computes it.
    place: Option<PathBuf>,
    /// Another test writes there too.
    is_shared: bool,
    /// A file that was there before is added to rather than replaced.
    accumulates: bool,
}

/// By the test's number.
pub fn kept(tests: &[&ListedTest]) -> BTreeMap<usize, Vec<Kept>> {
    let mut scripts = BTreeMap::new();
    let dependents = Lookup::new(tests.iter().copied().enumerate(), |test| &test.depends);
    let mut kept: BTreeMap<usize, Vec<Kept>> = BTreeMap::new();
    let mut users: BTreeMap<PathBuf, usize> = BTreeMap::new();
    for test in tests {
        let texts = texts_of(test, &mut scripts);
        for runtime in Runtime::ALL {
            let mut assignments = texts.iter().flat_map(|text| ASSIGNMENT.captures_iter(text));
            let value = if let Some(found) = assignments
                .find(|found| found.get(1).or(found.get(2)).is_some_and(|name| name.as_str() == runtime.variable()))
            {
                found.get(3).map(|value| value.as_str())
            } else if let Some(value) = property_value(test, runtime.variable()) {
                let later = dependents.get(&test.name).iter().map(|index| tests[*index]);
                let mut readers = texts.iter().cloned().chain(later.flat_map(|it| texts_of(it, &mut scripts)));
                if !readers.any(|text| mentions(&text, runtime, value)) {
                    continue;
                }
                Some(value)
            } else {
                continue;
            };
            let accumulates = match runtime {
                Runtime::Gcov | Runtime::Kernels => true,
                Runtime::Llvm => value.is_some_and(|value| {
                    value.contains("%c") || PLACEHOLDER.find_iter(value).any(|it| it.as_str().ends_with('m'))
                }),
                Runtime::Python => texts.iter().any(|text| text.contains("append") || text.contains(" -a ")),
            };
            // Searching all of `/` would take too long.
            let place = value.filter(|value| *value != "/").map(|value| test.working_directory.join(value));
            if let Some(place) = &place {
                *users.entry(place.clone()).or_default() += 1;
            }
            kept.entry(test.number).or_default().push(Kept { runtime, place, is_shared: false, accumulates });
        }
    }
    for kept in kept.values_mut().flatten() {
        kept.is_shared = kept.place.as_ref().is_some_and(|place| users[place] > 1);
    }
    kept
}

/// A test's command line, the scripts in it, and the files that it requires or attaches.
fn texts_of(test: &ListedTest, scripts: &mut BTreeMap<PathBuf, Rc<str>>) -> Vec<Rc<str>> {
    let command = test.command.as_deref().unwrap_or_default();
    let files = ["REQUIRED_FILES", "ATTACHED_FILES"].map(|name| test.list_property(name).join(" "));
    let mut texts = vec![format!("{} {}", command.join(" "), files.join(" ")).into()];
    for word in command.iter().filter(|word| SCRIPT_ENDINGS.iter().any(|ending| word.ends_with(ending))) {
        let read = |path: &PathBuf| path.is_file().then(|| text::read_string(path, MAX_SCRIPT_BYTES).ok()).flatten();
        let entry = scripts.entry(test.working_directory.join(word));
        texts.push(entry.or_insert_with_key(|path| read(path).unwrap_or_default().into()).clone());
    }
    texts
}

fn mentions(text: &str, runtime: Runtime, value: &str) -> bool {
    let name = Path::new(value).file_name().and_then(|name| name.to_str()).unwrap_or(value);
    let mut words = text.split(|character: char| character.is_whitespace() || "/\"';=".contains(character));
    // Python's data has no extension, and `.coverage` is part of many names.
    let names_data = runtime != Runtime::Python && text.contains(runtime.extension());
    names_data || text.contains(runtime.variable()) || words.any(|word| word == name)
}

/// LLVM's placeholders, such as `%p` and `%4m`.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new("(?:%[0-9]?[a-z])+").expect("the pattern is valid"));

/// When each file was last written.
pub type Snapshot = BTreeMap<PathBuf, SystemTime>;

impl Kept {
    pub fn snapshot(&self) -> Snapshot {
        let Some(place) = &self.place else { return Snapshot::new() };
        let escaped = glob::Pattern::escape(&place.to_string_lossy());
        let matching = |pattern: &str| glob::glob(pattern).into_iter().flatten().flatten();
        let files: Vec<PathBuf> = match self.runtime {
            Runtime::Gcov => {
                let all = WalkDir::new(place).into_iter().filter_entry(|entry| !is_run_dir(entry)).flatten();
                all.map(DirEntry::into_path).filter(|path| path.extension() == Some("gcda".as_ref())).collect()
            }
            Runtime::Llvm => {
                let of_host = PLACEHOLDER.replace_all(&escaped, "*");
                let (dir, name) = of_host.rsplit_once('/').unwrap_or((".", &of_host));
                matching(&of_host).chain(matching(&format!("{dir}/{DEVICE_PREFIX}*.{name}"))).collect()
            }
            Runtime::Kernels => matching(&format!("{escaped}/*.kcda")).collect(),
            Runtime::Python => matching(&escaped).chain(matching(&format!("{escaped}.*.*"))).collect(),
        };
        files.into_iter().filter_map(|path| Some((path.clone(), path.metadata().ok()?.modified().ok()?))).collect()
    }

    /// Copies what was written since `before` into `dir`. An `Err` says what the test does wrong.
    pub fn copy_new_files(&self, before: &Snapshot, dir: &Path) -> Result<()> {
        let name = self.runtime.variable();
        let written = self.snapshot().into_iter().filter(|(path, time)| before.get(path) != Some(time));
        for (number, (path, _)) in written.enumerate() {
            ensure!(
                !self.is_shared,
                "sets {name} to the same path as another test; use a different path for each, or let gpu-run set it"
            );
            ensure!(
                !self.accumulates || !before.contains_key(&path),
                "sets {name}, and {} also contains coverage data from an earlier run; delete that file before the run",
                path.display()
            );
            let copy = match self.runtime {
                Runtime::Gcov => dir.join(self.place.iter().find_map(|it| path.strip_prefix(it).ok()).unwrap_or(&path)),
                // Its name says which GPU ran it.
                Runtime::Llvm => match path.file_name().map(OsStr::to_string_lossy) {
                    Some(name) if name.starts_with(DEVICE_PREFIX) => {
                        dir.join(format!("{number}/{}.profraw", name.trim_end_matches(".profraw")))
                    }
                    _ => dir.join(format!("{number}.profraw")),
                },
                Runtime::Kernels => dir.join(format!("{number}{}", self.runtime.extension())),
                Runtime::Python => dir.join(format!(".coverage.{number}")),
            };
            fs::create_dir_all(copy.parent().unwrap_or(dir))
                .and_then(|()| fs::copy(&path, &copy))
                .with_context(|| format!("wrote {}, which cannot be copied", path.display()))?;
        }
        Ok(())
    }
}
