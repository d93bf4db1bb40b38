//! The CMake module.

use test_support::repository;

use crate::node::{set_properties, with_gpus};

#[test]
fn a_project_gets_the_architecture_list() {
    let sandbox = with_gpus(3).with_tool("cmake").with_env("MODULES", repository().join("scripts/cmake"));
    set_properties(&sandbox, 2, &[("gfx_target_version", 90010)]);
    sandbox.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.16)\nproject(p NONE)\ninclude($ENV{MODULES}/RocmDetect.cmake)\n\
         rocm_detect_gfx_architectures(architectures ECHO ${OPTIONS})\nlist(LENGTH architectures count)\n\
         message(STATUS \"count: ${count}\")\n",
    );
    let configure =
        |variables: &str, options: &str| sandbox.run(&format!("{variables} cmake -S . -B build '-DOPTIONS={options}'"));
    assert!(configure("", "REQUIRED").exits(0).stdout.contains("architectures: gfx942;gfx90a\n-- count: 2"));
    let hidden = "ROCR_VISIBLE_DEVICES=";
    assert!(configure(hidden, "").exits(0).stdout.contains("count: 0"));
    assert!(configure(hidden, "DEFAULT;gfx950").exits(0).stdout.contains("architectures: gfx950\n"));
    configure(hidden, "REQUIRED").exits(1).says("found no gfx");
    configure("ROCM_PATH=typo", "DEFAULT;gfx950").exits(1).says("rocm-path-wrong");
}
