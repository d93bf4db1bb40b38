//! Finding ctest, and asking it about a build tree without writing to that tree.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{BuildTree, Listing};
use crate::text;
use crate::{files, process};

const PROGRAM_VARIABLE: &str = "ROCM_CI_CTEST";
const CUSTOM_FILES: [&str; 2] = ["CTestCustom.cmake", "CTestCustom.ctest"];
/// ctest's time grows with the square of the number of tests: 100,000 take a few minutes.
const TIME_LIMIT: Duration = Duration::from_secs(1800);
const MESSAGE_LINES: usize = 30;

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

    /// Every test of the tree, in ctest's order. There may be none.
    pub fn list(&self, tree: &BuildTree) -> Result<Listing> {
        let output = self.show(tree, vec!["--show-only=json-v1".into()])?;
        Listing::parse(&text::from_bytes(&output)).with_context(|| {
            format!("cannot read the listing of {} by {}", tree.dir().display(), self.program.display())
        })
    }

    /// What ctest prints for `arguments`, which must only list tests.
    ///
    /// Even a listing overwrites LastTest.log, so ctest runs in a scratch folder that leads to the tree.
    pub fn show(&self, tree: &BuildTree, mut arguments: Vec<OsString>) -> Result<Vec<u8>> {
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
        let complaint = text::from_bytes(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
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
