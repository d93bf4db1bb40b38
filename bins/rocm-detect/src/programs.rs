//! The node's build and test tools, and their versions.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use lib_common::Stage;
use lib_common::codes;
use lib_common::lists::unique;
use lib_common::process::{capture, is_executable, which};
use lib_common::records::Program;
use lib_common::text;

use crate::machine::{Machine, spelled};

pub const USUAL: [&str; 15] = [
    "cmake",
    "ctest",
    "cc",
    "c++",
    "gcc",
    "g++",
    "clang",
    "clang++",
    "amdclang++",
    "hipcc",
    "nvcc",
    "gcov",
    "python3",
    "git",
    "mpiexec",
];

/// Each program is `wanted` by its name, with whether to run it for its version. A name may come more than once.
pub fn find(stage: &Stage, machine: &Machine, wanted: &[(&str, bool)], limit: Duration) -> Vec<Program> {
    let names = unique(wanted.iter().map(|(name, _)| *name));
    // A sysroot's programs belong to another machine, or to a stranger's bug report.
    let may_run = |path: &&PathBuf| machine.sysroot.root().is_none_or(|root| !path.starts_with(root));
    let paths: Vec<Option<PathBuf>> = names.iter().map(|name| locate(machine, name)).collect();
    thread::scope(|scope| {
        let start = |(name, path): (&&str, &Option<PathBuf>)| {
            let path = path.as_ref().filter(|_| wanted.contains(&(name, true))).filter(may_run)?.clone();
            Some(scope.spawn(move || version_of(&path, limit)))
        };
        let probes: Vec<_> = names.iter().zip(&paths).map(start).collect();
        let warn = |error: &anyhow::Error| stage.report(codes::TOOL_VERSION_UNKNOWN.finding(format!("{error:#}")));
        (names.iter().zip(&paths).zip(probes))
            .map(|((name, path), probe)| Program {
                name: (*name).to_owned(),
                path: path.as_ref().map(spelled),
                real_path: path.as_ref().and_then(|path| path.canonicalize().ok()).map(spelled),
                version: probe.and_then(|probe| probe.join().ok()?.inspect_err(warn).ok()),
            })
            .collect()
    })
}

/// In `PATH`, then in the ROCm install. `cc` and `c++` are the compilers that `CC` and `CXX` name.
pub fn locate(machine: &Machine, name: &str) -> Option<PathBuf> {
    let find = |name: &str| {
        let folders = machine.rocm.iter().flat_map(|rocm| rocm.bin_dirs.iter().chain(&rocm.llvm_bin_dirs));
        which(name).or_else(|| folders.map(|folder| folder.join(name)).find(|path| is_executable(path)))
    };
    let compiler = |variable: &str| match env::var(variable).ok().filter(|command| !command.trim().is_empty()) {
        Some(command) => find(&command).or_else(|| {
            // The compiler is the last word before the options, as in `ccache g++ -m64`.
            find(command.split_whitespace().take_while(|word| !word.starts_with('-')).last()?)
        }),
        None => find(name),
    };
    let path = match name {
        "cc" => compiler("CC"),
        "c++" => compiler("CXX"),
        "mpiexec" => find(name).or_else(|| find("mpirun")),
        _ => find(name),
    };
    std::path::absolute(path?).ok()
}

fn version_of(program: &Path, limit: Duration) -> Result<String> {
    let name = format!("{} --version", program.display());
    let output = capture(&name, &duct::cmd!(program, "--version").env("LC_ALL", "C"), limit)?;
    let text = text::from_bytes(&[output.stdout, output.stderr].concat()).into_owned();
    let said = text.trim().lines().next().unwrap_or_default();
    ensure!(output.status.success(), "{name} failed ({}) with the output {said:?}", output.status);
    version_in(&text).with_context(|| format!("{name} printed no version number, only {said:?}"))
}

/// The first word that starts as a dotted number. Parentheses hold the packager's, so they come last.
fn version_in(text: &str) -> Option<String> {
    let dotted = |word: &str| {
        let word = word.trim_start_matches(['v', 'V', '(']);
        let number = word.split(|character: char| !character.is_ascii_digit() && character != '.').next()?;
        let number = number.trim_end_matches('.');
        (number.contains('.') && number.split('.').all(|part| !part.is_empty())).then(|| number.to_owned())
    };
    let outside = text.split('(').map(|part| part.rsplit(')').next().unwrap_or(part));
    outside.chain([text]).flat_map(str::split_whitespace).find_map(dotted)
}

#[cfg(test)]
mod tests {
    use super::version_in;

    #[test]
    fn versions_are_found_in_what_tools_print() {
        for (text, version) in [
            ("cmake version 3.25.1\n\nCMake suite maintained", Some("3.25.1")),
            ("g++ (Ubuntu 11.4.0-1ubuntu1~22.04) 11.4.0\n", Some("11.4.0")),
            ("gcc (GCC) 8.5.0 20210514 (Red Hat 8.5.0-22)", Some("8.5.0")),
            ("x86_64-linux-gnu-gcov-12 (crosstool-NG 1.25.0) 12.2.0", Some("12.2.0")),
            ("AMD clang version 19.0.0git (roc-6.4.1 25184)", Some("19.0.0")),
            ("HIP version: 6.2.41133-dd7f95766\n", Some("6.2.41133")),
            ("Copyright (c) 2005-2025 NVIDIA\nCuda compilation tools, release 13.0, V13.0.88", Some("13.0")),
            ("HYDRA build details:\n    Version:       4.0.2\n", Some("4.0.2")),
            ("tool (v1.2)", Some("1.2")),
            ("usage: tool [FILE]...", None),
        ] {
            assert_eq!(version_in(text).as_deref(), version, "{text}");
        }
    }
}
