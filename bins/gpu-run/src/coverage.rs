//! Where each suite's or test's coverage data goes.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use lib_common::ctest::ListedTest;
use lib_common::records::CoverageData;

use crate::launcher::Grant;
use crate::planned_test::PlannedTest;
use crate::run_dir::plain_name;
use crate::settings::CoverageScope;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Suite(Option<String>),
    Test(usize),
}

pub struct CoverageDirs {
    scope: CoverageScope,
    root: PathBuf,
    build_dir: String,
    /// The directories that may still be written to.
    open: BTreeMap<Owner, CoverageData>,
}

impl CoverageDirs {
    pub fn new(scope: CoverageScope, run_dir: &Path, build_dir: &Path) -> Self {
        let build_dir = build_dir.display().to_string();
        Self { scope, root: run_dir.join("coverage"), build_dir, open: BTreeMap::new() }
    }

    /// Points a test's runtimes at its directory. Every attempt adds to the same data.
    pub fn assign(&mut self, test: &PlannedTest, attempt: u32, grant: &mut Grant) -> Result<()> {
        let (suite, test) = (test.suite.as_deref(), &test.listed);
        let (owner, name) = match self.scope {
            CoverageScope::Test => (Owner::Test(test.number), format!("test-{}", test.number)),
            CoverageScope::Suite => {
                (Owner::Suite(suite.map(str::to_owned)), plain_name(suite.unwrap_or("no-suite"), ""))
            }
        };
        if !self.open.contains_key(&owner) {
            let dir =
                self.make_dir(&name).with_context(|| format!("cannot make a folder in {}", self.root.display()))?;
            let scratch = self.scope == CoverageScope::Test;
            let data = CoverageData {
                suite: suite.map(str::to_owned),
                test: scratch.then(|| test.name.clone()),
                dir: dir.display().to_string(),
                build_dir: self.build_dir.clone(),
                scratch,
            };
            self.open.insert(owner.clone(), data);
        }
        let dir = &self.open[&owner].dir;
        let variables = [
            ("GCOV_PREFIX", format!("{dir}/{}", CoverageData::GCOV_FOLDER)),
            // Each program adds to one file of its own, under a lock.
            ("LLVM_PROFILE_FILE", format!("{dir}/{}/%m.profraw", CoverageData::LLVM_FOLDER)),
            // pytest-cov erases its file when it starts, so no two tests may have the same.
            ("COVERAGE_FILE", format!("{dir}/{}/.coverage.{}-{attempt}", CoverageData::PYTHON_FOLDER, test.number)),
        ];
        grant.set.extend(variables.map(|(name, value)| (name.to_owned(), value)));
        grant.unset.push("GCOV_PREFIX_STRIP".to_owned());
        if self.scope == CoverageScope::Test {
            grant.hold.push(Path::new(dir).join(CoverageData::SCRATCH_MARKER).into());
        }
        Ok(())
    }

    /// Two suites may have the same plain name.
    fn make_dir(&self, name: &str) -> std::io::Result<PathBuf> {
        let mut dir = self.root.join(name);
        while dir.exists() {
            dir.as_mut_os_string().push("+");
        }
        fs::create_dir_all(dir.join(CoverageData::PYTHON_FOLDER))?;
        if self.scope == CoverageScope::Test {
            File::create(dir.join(CoverageData::SCRATCH_MARKER))?;
        }
        Ok(dir)
    }

    /// A finished test's own directory, unless something that it started may yet write there.
    pub fn close_test(&mut self, test: &ListedTest) -> Option<CoverageData> {
        let owner = Owner::Test(test.number);
        let marker = File::open(Path::new(&self.open.get(&owner)?.dir).join(CoverageData::SCRATCH_MARKER)).ok()?;
        // A fixture's server may have closed the descriptor that it inherited.
        let is_complete = test.fixtures_setup.is_empty() && marker.try_lock().is_ok();
        if is_complete { self.open.remove(&owner) } else { None }
    }

    /// The other directories, once every process is gone.
    pub fn close(self) -> impl Iterator<Item = CoverageData> {
        self.open.into_values()
    }
}

/// Points a test's runtimes into `dir`, which nobody reads.
pub fn discard(dir: &Path, test: &PlannedTest, grant: &mut Grant) -> Result<()> {
    CoverageDirs::new(CoverageScope::Suite, dir, Path::new("")).assign(test, 1, grant)
}
