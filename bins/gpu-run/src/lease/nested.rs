//! A gpu-run inside a gpu-run. It leases among its parent's GPUs, in a lock directory of that
//! parent's own, so that it never waits for the parent and siblings still get a GPU each.

use std::env;
use std::path::{Path, PathBuf};

use lib_common::records::Gpu;

pub const VARIABLE: &str = "ROCM_CI_LEASE";

#[derive(Clone, Debug)]
pub struct Parent {
    pub lock_dir: PathBuf,
    names: Vec<String>,
}

impl Parent {
    /// `None` also when the parent has ended, which removes the directory above its lock directory.
    pub fn from_environment() -> Option<Self> {
        let value = env::var(VARIABLE).ok()?;
        let (names, lock_dir) = value.split_once('@')?;
        let names = names.split_terminator(',').map(str::to_owned).collect();
        Path::new(lock_dir).parent()?.is_dir().then(|| Self { lock_dir: lock_dir.into(), names })
    }

    pub fn holds(&self, gpu: &Gpu) -> bool {
        self.names.contains(&super::name_of(gpu))
    }

    pub fn holds_nothing(&self) -> bool {
        self.names.is_empty()
    }
}

/// The value of [`VARIABLE`] for a process that is given `gpus`. The first child makes `lock_dir`.
pub fn describe(gpus: &[&Gpu], lock_dir: &Path) -> String {
    let names: Vec<String> = gpus.iter().map(|gpu| super::name_of(gpu)).collect();
    format!("{}@{}", names.join(","), lock_dir.display())
}
