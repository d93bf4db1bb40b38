//! `scripts/ci/install-rocm.sh`, against a repository on loopback.

use test_support::{Sandbox, repository};

use crate::services::{Services, node_without_packages};

fn sandbox() -> Sandbox {
    Sandbox::new().with_path(repository().join("scripts/ci"))
}

#[test]
fn the_address_keeps_the_patch_number() {
    for (version, expected) in [
        ("6.4.1", "/6.4.1/ubuntu/noble/amdgpu-install_6.4.60401-1_all.deb"),
        ("6.4", "/6.4/ubuntu/noble/amdgpu-install_6.4.60400-1_all.deb"),
        ("7.0.0", "/7.0/ubuntu/noble/amdgpu-install_7.0.70000-1_all.deb"),
        ("7.0.2", "/7.0.2/ubuntu/noble/amdgpu-install_7.0.2.70002-1_all.deb"),
        ("7.2.4", "/7.2.4/ubuntu/noble/amdgpu-install_7.2.4.70204-1_all.deb"),
        ("4.5", "/rocm/apt/4.5 ubuntu main"),
        ("5.7.1", "/rocm/apt/5.7.1 noble main"),
    ] {
        let sandbox = sandbox();
        let plan = sandbox.ok(&format!("install-rocm.sh --dry-run --sysroot node --codename=noble {version}")).stdout;
        assert!(plan.contains(expected), "{plan}");
        assert!(!sandbox.path("node").exists());
    }
}

#[test]
fn what_it_cannot_do_exactly_is_refused() {
    for version in ["7", "7.0.2.1", "v7.0", "'7.0; true'", ""] {
        sandbox().run(&format!("install-rocm.sh --dry-run --codename noble {version}")).exits(2).says("version");
    }
    sandbox().run("install-rocm.sh --dry-run --codename noble 7.10").exits(3).says("--installer");
    sandbox().run("install-rocm.sh --dry-run --sysroot . 7.0").exits(3).says("--codename");
}

#[test]
#[ignore = "needs curl"]
fn the_version_that_arrives_is_checked() {
    let sandbox = sandbox().with_tool("curl");
    let services = Services::start(&sandbox.path("site"));
    let sandbox = node_without_packages(sandbox, &services);
    sandbox.run("APT_GIVES=7.0.2 install-rocm.sh 7.0.2").exits(3).says("404");
    sandbox.write("site/amdgpu-install/7.0.2/ubuntu/jammy/amdgpu-install_7.0.2.70002-1_all.deb", "package");
    sandbox.ok("APT_GIVES=7.0.2-56 install-rocm.sh 7.0.2 rocm-dev amd-smi-lib");
    assert!(sandbox.read("packages.log").ends_with("apt-get --yes install rocm-dev amd-smi-lib\n"));
    for other in ["7.0.0", "7.0.21"] {
        sandbox.run(&format!("APT_GIVES={other} install-rocm.sh 7.0.2")).exits(1).says(&format!("holds {other}"));
    }
}
