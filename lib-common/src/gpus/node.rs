//! The facts about a node's system and its ROCm install.

use super::{RocmInstall, Sysroot};
use crate::records::Node;

pub fn describe_node(sysroot: &Sysroot, rocm: Option<&RocmInstall>) -> Node {
    let line = |path: &str| Some(sysroot.read_resolved(path)?.trim().to_owned()).filter(|line| !line.is_empty());
    let release = sysroot.read_resolved("/etc/os-release").or_else(|| sysroot.read_resolved("/usr/lib/os-release"));
    let pretty_name = |line: &str| Some(shlex::split(line.trim().strip_prefix("PRETTY_NAME=")?)?.join(" "));
    let own_hostname = || nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
    Node {
        hostname: line("/proc/sys/kernel/hostname").or_else(|| line("/etc/hostname")).unwrap_or_else(own_hostname),
        os: release.and_then(|release| release.lines().find_map(pretty_name)),
        kernel: line("/proc/sys/kernel/osrelease"),
        rocm_path: rocm.map(|rocm| rocm.path.display().to_string()),
        rocm_version: rocm.and_then(|rocm| rocm.version).map(|version| version.to_string()),
        rocm_version_text: rocm.and_then(|rocm| rocm.version_text.clone()),
        rocm_source: rocm.map(|rocm| rocm.source.to_owned()),
        llvm_lib_dirs: rocm.iter().flat_map(|rocm| &rocm.llvm_lib_dirs).map(|dir| dir.display().to_string()).collect(),
        ..Node::default()
    }
}
