//! The path that a test's source file has in the repository, without which GitHub cannot place an annotation.

use std::path::{Path, PathBuf};

use lib_common::diff::repository_prefix;
use lib_common::files::normalize;
use lib_common::records::TestResult;

use crate::model::{Report, TestRun};
use crate::variables::variable;

/// `file` is as the test printed it. `None` if it is outside the repository, such as a system header.
pub fn in_repository(report: &Report, run: &TestRun, result: &TestResult, file: &str) -> Option<String> {
    let source_dir = run.run.source_dir.as_deref().unwrap_or("");
    let here = report.sources.root();
    let file = if Path::new(file).is_absolute() {
        normalize(Path::new(file))
    } else {
        // Compilers give paths from the build directory, and pytest from the test's or the project's.
        let dirs = [result.directory.as_deref().unwrap_or(""), &run.run.build_dir, source_dir].map(Path::new);
        let below = |dir: &Path| dir.is_absolute().then(|| normalize(&dir.join(file)));
        let found = dirs.into_iter().chain([here]).filter_map(below).find(|path| path.is_file());
        let likely = if file.starts_with("../") { dirs[1] } else { dirs[2] };
        found.or_else(|| below(likely)).or_else(|| below(here))?
    };
    let (source_dir, no_prefix) = (Path::new(source_dir), || Some(String::new()));
    let workspace = PathBuf::from(variable("GITHUB_WORKSPACE").unwrap_or_default());
    let known_dirs = [
        (Path::new(&report.origin.root), report.origin.repository_prefix.clone()),
        (source_dir, repository_prefix(source_dir)),
        (here, repository_prefix(here)),
        (&workspace, no_prefix()),
        // The tests ran on another machine, or in a container.
        (source_dir, no_prefix()),
        (here, no_prefix()),
    ];
    known_dirs.into_iter().find_map(|(dir, prefix)| from_top(&file, dir, Path::new(&prefix?)))
}

/// `prefix` is the path of `dir` in the repository.
fn from_top(file: &Path, dir: &Path, prefix: &Path) -> Option<String> {
    if !dir.is_absolute() || dir.parent().is_none() {
        return None;
    }
    // The file may be beside `dir`, as in a repository of several projects.
    let (dir, prefix) = match dir.ancestors().nth(prefix.components().count()) {
        Some(top) if dir.ends_with(prefix) => (top, Path::new("")),
        _ => (dir, prefix),
    };
    let below = |file: &Path, dir: &Path| Some(prefix.join(file.strip_prefix(dir).ok()?).display().to_string());
    below(file, dir).or_else(|| below(&file.canonicalize().ok()?, &dir.canonicalize().ok()?))
}
