//! `--env`: the environment variables that a job needs to use ROCm and a project.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use lib_common::codes;
use lib_common::lists::unique;
use lib_common::records::Project;
use lib_common::{Stage, files};

use crate::field::named;
use crate::machine::Machine;
use crate::programs;

/// C++ drivers and their C drivers. The first that a name contains wins, and `clang++` contains `g++`.
const COMPILERS: [(&str, &str); 10] = [
    ("clang++", "clang"),
    ("g++", "gcc"),
    ("nvc++", "nvc"),
    ("c++", "cc"),
    ("mpicxx", "mpicc"),
    ("icpx", "icx"),
    ("icpc", "icc"),
    ("hipcc", "hipcc"),
    ("crayCC", "craycc"),
    ("CC", "cc"),
];

#[derive(Default)]
pub struct Exports {
    variables: Vec<(String, OsString)>,
    /// What goes before the rest of `PATH`, which GitHub wants in a file of its own.
    path_front: Vec<PathBuf>,
}

pub fn collect(stage: &Stage, machine: &Machine, project: Option<&Project>, sets: &[String]) -> Result<Exports> {
    let mut exports = Exports::default();
    let (mut programs, mut libraries, mut prefixes) = (Vec::new(), Vec::new(), Vec::new());
    programs.extend(project.and_then(|project| project.dirs.get("bin")).map(PathBuf::from));
    // A distribution's ROCm is already on the default paths. /usr first would hide the user's own tools, and
    // with ROCM_PATH=/usr Debian's clang looks for the device library in the wrong place.
    if let Some(rocm) = machine.rocm.as_ref().filter(|rocm| rocm.path != machine.sysroot.locate("/usr")) {
        exports.set("ROCM_PATH", &rocm.path);
        programs.extend(rocm.bin_dirs.iter().chain(&rocm.llvm_bin_dirs).cloned());
        libraries.extend(rocm.lib_dirs.iter().chain(&rocm.llvm_lib_dirs).cloned());
        prefixes.push(rocm.path.clone());
    }
    exports.prepend("PATH", &programs)?;
    exports.path_front = programs;
    match project.filter(|project| !project.library_path.is_empty()) {
        Some(project) => exports.set("LD_LIBRARY_PATH", project.library_path.join(":")),
        None => exports.prepend("LD_LIBRARY_PATH", &libraries)?,
    }
    exports.prepend("CMAKE_PREFIX_PATH", &prefixes)?;
    let architectures = machine.architectures();
    if !architectures.is_empty() {
        exports.set("GPU_TARGETS", architectures.join(";"));
    }
    if let Some(compiler) = matching_c_compiler(stage, machine) {
        exports.set("CC", compiler);
    }
    if let Some(project) = project {
        for set in sets {
            named("environment set", set, &project.environments)?
                .iter()
                .for_each(|(name, value)| exports.set(name, value));
        }
    }
    Ok(exports)
}

impl Exports {
    fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.variables.retain(|(known, _)| known != name);
        self.variables.push((name.to_owned(), value.as_ref().to_owned()));
    }

    /// Drops repeats, so that a second run changes nothing, and empty elements, which mean the working directory.
    fn prepend(&mut self, name: &str, folders: &[PathBuf]) -> Result<()> {
        if !folders.is_empty() {
            let inherited = env::var_os(name).unwrap_or_default();
            let all = folders.iter().cloned().chain(env::split_paths(&inherited));
            let joined = env::join_paths(unique(all.filter(|folder| folder != Path::new(""))));
            self.set(name, joined.with_context(|| format!("cannot add {folders:?} to {name}; rename the directory"))?);
        }
        Ok(())
    }

    pub fn shell(&self) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        for (name, value) in &self.variables {
            let quoted = shlex::bytes::try_quote(value.as_bytes()).with_context(|| format!("cannot export {name}"))?;
            text.extend([b"export ", name.as_bytes(), b"=", &quoted, b"\n"].concat());
        }
        Ok(text)
    }

    pub fn append_to_github(&self) -> Result<()> {
        let file = |name: &str| {
            let path = env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
            path.with_context(|| format!("{name} is not set; --github works only in a step of a GitHub workflow"))
        };
        let (env_file, path_file) = (file("GITHUB_ENV")?, file("GITHUB_PATH")?);
        let has_line_break = |bytes: &[u8]| bytes.contains(&b'\n') || bytes.contains(&b'\r');
        // The runner puts each line before the ones above it.
        let mut folders = Vec::new();
        for folder in self.path_front.iter().rev() {
            let bytes = folder.as_os_str().as_bytes();
            ensure!(!has_line_break(bytes), "cannot add {folder:?} to GITHUB_PATH; rename the directory");
            folders.extend([bytes, b"\n"].concat());
        }
        let mut variables = Vec::new();
        for (name, value) in self.variables.iter().filter(|(name, _)| name != "PATH") {
            if has_line_break(value.as_bytes()) {
                let mut end = "END_OF_VALUE".to_owned();
                while value.to_string_lossy().contains(&end) {
                    end.push('_');
                }
                variables.extend(
                    [format!("{name}<<{end}\n").as_bytes(), value.as_bytes(), format!("\n{end}\n").as_bytes()].concat(),
                );
            } else {
                variables.extend([name.as_bytes(), b"=", value.as_bytes(), b"\n"].concat());
            }
        }
        files::append(&env_file, variables)?;
        files::append(&path_file, folders)
    }
}

/// What `CC` should be, if `CXX` is set and `CC` is not.
fn matching_c_compiler(stage: &Stage, machine: &Machine) -> Option<String> {
    let variable = |name: &str| env::var(name).ok().filter(|value| !value.trim().is_empty());
    let cxx = variable("CXX")?;
    let warn = |message: String| stage.report(codes::COMPILER_MISMATCH.finding(message));
    match (c_compiler_for(&cxx), variable("CC")) {
        (Some(matching), None) => {
            if !matching.contains(' ') && programs::locate(machine, &matching).is_none() {
                warn(format!("{matching}, the C compiler for CXX={cxx}, is not installed; install it, or set CC"));
            }
            return Some(matching);
        }
        (Some(matching), Some(own)) => {
            let real = |name: &str| programs::locate(machine, name)?.canonicalize().ok();
            if own != matching && (real(&own).is_none() || real(&own) != real(&matching)) {
                warn(format!("CC={own} does not match CXX={cxx}; unset CC to use {matching}"));
            }
        }
        (None, None) => warn(format!("cannot tell which C compiler matches CXX={cxx}; set CC")),
        (None, Some(_)) => {}
    }
    None
}

/// Keeps a launcher, a directory, a target prefix and a version suffix. Drops the options, which are for C++.
fn c_compiler_for(cxx: &str) -> Option<String> {
    let command = cxx.split(" -").next()?.trim();
    let (before, name) = command.split_at(command.rfind(['/', ' ']).map_or(0, |separator| separator + 1));
    let (plus, plain) = COMPILERS.iter().find(|(plus, _)| name.contains(plus))?;
    Some(format!("{before}{}", name.replacen(plus, plain, 1)))
}

#[cfg(test)]
mod tests {
    use super::c_compiler_for;

    #[test]
    fn each_cxx_has_its_c_compiler() {
        for (cxx, cc) in [
            ("g++-12", Some("gcc-12")),
            ("clang++-15", Some("clang-15")),
            ("c++", Some("cc")),
            ("/opt/g++ builds/bin/amdclang++", Some("/opt/g++ builds/bin/amdclang")),
            ("x86_64-linux-gnu-g++-11", Some("x86_64-linux-gnu-gcc-11")),
            ("ccache g++ -std=c++17", Some("ccache gcc")),
            ("mpic++", Some("mpicc")),
            ("hipcc", Some("hipcc")),
            ("/opt/c++/bin/wrapper", None),
        ] {
            assert_eq!(c_compiler_for(cxx).as_deref(), cc, "{cxx}");
        }
    }
}
