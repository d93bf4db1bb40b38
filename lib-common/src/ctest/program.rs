//! Finding ctest, and asking it about a build tree without writing to that tree.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fmt};

use anyhow::{Context, Result, ensure};

use super::{BuildTree, Listing};
use crate::{files, process};

const PROGRAM_VARIABLE: &str = "ROCM_CI_CTEST";
const CUSTOM_FILES: [&str; 2] = ["CTestCustom.cmake", "CTestCustom.ctest"];
/// ctest's time grows with the square of the number of tests: 100,000 take a few minutes.
const TIME_LIMIT: Duration = Duration::from_secs(1800);
const MESSAGE_LINES: usize = 30;

/// Major, minor and patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32, pub u32);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

#[derive(Clone, Debug)]
pub struct Ctest {
    program: PathBuf,
}

impl Ctest {
    /// `ROCM_CI_CTEST`, else the ctest in `PATH`, else the one that came with the build's cmake.
    pub fn find(tree: &BuildTree) -> Result<Self> {
        let program = match env::var_os(PROGRAM_VARIABLE).filter(|named| !named.is_empty()) {
            Some(named) => process::which(&named)
                .with_context(|| format!("{PROGRAM_VARIABLE} names {}, which is no program", named.display()))?,
            None => process::which("ctest")
                .or_else(|| process::which(tree.cache_value("CMAKE_CTEST_COMMAND")?))
                .with_context(|| format!("cannot find ctest; install CMake, or name it in {PROGRAM_VARIABLE}"))?,
        };
        Ok(Self { program: std::path::absolute(program)? })
    }

    /// An absolute path.
    pub fn program(&self) -> &Path {
        &self.program
    }

    /// Starts ctest, so keep the answer.
    pub fn version(&self) -> Result<Version> {
        let output = process::capture("ctest", &duct::cmd!(&self.program, "--version"), TIME_LIMIT)?;
        let text = String::from_utf8_lossy(&output.stdout);
        parse_version(&text)
            .with_context(|| format!("`{} --version` gave no version: {}", self.program.display(), text.trim()))
    }

    /// Every test of the tree, in ctest's order. There may be none.
    pub fn list(&self, tree: &BuildTree) -> Result<Listing> {
        let output = self.show(tree, vec!["--show-only=json-v1".into()])?;
        Listing::parse(&String::from_utf8_lossy(&output)).with_context(|| {
            format!("cannot read the listing of {} by {}", tree.dir().display(), self.program.display())
        })
    }

    /// The numbers of the tests that ctest's own filters select, with the fixtures that it adds.
    /// ctest only complains of a bad regex, so check those with [`super::Pattern`] first. Give
    /// `-E` only along with `-R`: alone, it drops tests before ctest numbers them.
    pub fn numbers_selected_by<S: AsRef<OsStr>>(&self, tree: &BuildTree, filters: &[S]) -> Result<Vec<usize>> {
        let arguments = ["-N".into()].into_iter().chain(filters.iter().map(|word| word.as_ref().to_owned()));
        let output = self.show(tree, arguments.collect())?;
        let mut numbers: Vec<usize> = String::from_utf8_lossy(&output).lines().filter_map(listed_number).collect();
        numbers.sort_unstable();
        numbers.dedup();
        Ok(numbers)
    }

    /// Even a listing overwrites LastTest.log, so ctest runs in a scratch folder that leads to the tree.
    fn show(&self, tree: &BuildTree, mut arguments: Vec<OsString>) -> Result<Vec<u8>> {
        let scratch = tempfile::Builder::new()
            .prefix("rocm-ci-listing-")
            .tempdir()
            .with_context(|| format!("cannot make a folder in {}; set TMPDIR", env::temp_dir().display()))?;
        files::write(&scratch.path().join("CTestTestfile.cmake"), call("subdirs", tree.dir()))?;
        // It can hide tests, which shifts their numbers. Its hooks are for real runs only.
        if let Some(custom) = CUSTOM_FILES.iter().map(|name| tree.dir().join(name)).find(|path| path.is_file()) {
            let no_hooks = b"unset(CTEST_CUSTOM_PRE_TEST)\nunset(CTEST_CUSTOM_POST_TEST)\n";
            files::write(&scratch.path().join(CUSTOM_FILES[0]), [&call("include", &custom)[..], no_hooks].concat())?;
        }
        if let Some(config) = tree.config() {
            arguments.extend(["-C".into(), config.into()]);
        }
        let command = duct::cmd(&self.program, arguments).dir(scratch.path());
        let output = process::capture("ctest", &command, TIME_LIMIT)?;
        let complaint = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
        // Some releases report an error in an included file, list the other tests and exit 0.
        let has_failed = !output.status.success() || complaint.lines().any(|line| line.starts_with("CMake Error"));
        ensure!(
            !has_failed,
            "ctest cannot list the tests of {} ({}). It says:\n{}",
            tree.dir().display(),
            output.status,
            complaint.lines().filter(|line| !line.trim().is_empty()).take(MESSAGE_LINES).collect::<Vec<_>>().join("\n")
        );
        Ok(output.stdout)
    }
}

fn call(command: &str, path: &Path) -> Vec<u8> {
    [command.as_bytes(), b"(", &bracketed(path.as_os_str().as_bytes()), b")\n"].concat()
}

/// Any bytes as one CMake argument, in which nothing is expanded.
pub fn bracketed(text: &[u8]) -> Vec<u8> {
    let longest_run = text.split(|byte| *byte != b'=').map(<[u8]>::len).max().unwrap_or(0);
    let level = "=".repeat(longest_run + 1);
    // CMake drops a newline that follows the opening bracket.
    let guard = if text.starts_with(b"\n") { "\n" } else { "" };
    [format!("[{level}[{guard}").as_bytes(), text, format!("]{level}]").as_bytes()].concat()
}

/// From `ctest version 3.25.1` or `ctest3 version 4.0.0-rc1`.
fn parse_version(text: &str) -> Option<Version> {
    let (_, rest) = text.split_once(" version ")?;
    let mut numbers = rest.split(|character: char| !character.is_ascii_digit()).map(|part| part.parse().ok());
    Some(Version(numbers.next()??, numbers.next()??, numbers.next().flatten().unwrap_or(0)))
}

/// From `  Test  #7: name`.
fn listed_number(line: &str) -> Option<usize> {
    line.strip_prefix("  Test")?.trim_start().strip_prefix('#')?.split_once(':')?.0.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_with_any_suffix() {
        assert_eq!(parse_version("ctest version 3.16.3\n\nCMake suite"), Some(Version(3, 16, 3)));
        assert_eq!(parse_version("ctest3 version 4.0.0-rc1\n"), Some(Version(4, 0, 0)));
        assert_eq!(parse_version("usage"), None);
    }

    #[test]
    fn only_test_lines_have_a_number() {
        let lines = ["Test project /b", "  Test  #7: a #8: b", "  Test #10: c (Disabled)", "Total Tests: 2"];
        assert_eq!(lines.map(listed_number), [None, Some(7), Some(10), None]);
    }
}
