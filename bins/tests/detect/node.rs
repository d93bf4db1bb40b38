//! Made-up nodes, and ways to look at what rocm-detect says of them.

use serde_json::Value;
use test_support::{Outcome, Sandbox};

pub const NODES: &str = "node/sys/class/kfd/kfd/topology/nodes";

/// A sandbox whose sysroot `node` has `count` MI300X GPUs, as topology nodes from 1 up.
pub fn with_gpus(count: u32) -> Sandbox {
    let sandbox = Sandbox::new();
    let root = sandbox.gpu_node("node", count);
    sandbox.with_env("ROCM_CI_SYSROOT", root).with_env("VIRTUAL_ENV", "").with_env("CONDA_PREFIX", "")
}

pub fn set_properties(sandbox: &Sandbox, node: u32, changes: &[(&str, u64)]) {
    let file = format!("{NODES}/{node}/properties");
    let is_changed = |line: &&str| changes.iter().any(|(key, _)| line.split(' ').next() == Some(key));
    let old = sandbox.read(&file);
    let kept = old.lines().filter(|line| !is_changed(line)).map(|line| format!("{line}\n"));
    sandbox.write(file, kept.chain(changes.iter().map(|(key, value)| format!("{key} {value}\n"))).collect::<String>());
}

/// Makes a ROCm install at `root` and returns its full path.
pub fn install_rocm(sandbox: &Sandbox, root: &str, version: &str) -> String {
    sandbox.write(format!("{root}/.info/version"), format!("{version}\n"));
    for folder in ["bin", "lib", "llvm/bin", "llvm/lib"] {
        std::fs::create_dir_all(sandbox.path(root).join(folder)).unwrap();
    }
    spelled(sandbox, root)
}

pub fn spelled(sandbox: &Sandbox, relative: &str) -> String {
    sandbox.path(relative).display().to_string()
}

/// One field of every GPU, as an array.
pub fn column(outcome: &Outcome, field: &str) -> Value {
    outcome.records("gpu").iter().map(|gpu| gpu[field].clone()).collect()
}

/// The `index` of each visible GPU, in HIP's order.
pub fn hip_order(outcome: &Outcome) -> Value {
    let mut gpus = outcome.records("gpu");
    gpus.retain(|gpu| !gpu["hip_index"].is_null());
    gpus.sort_by_key(|gpu| gpu["hip_index"].as_u64());
    assert!(gpus.iter().enumerate().all(|(position, gpu)| gpu["hip_index"] == position), "{gpus:?}");
    gpus.iter().map(|gpu| gpu["index"].clone()).collect()
}
