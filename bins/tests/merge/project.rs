//! Small projects to compile, and short ways to read cov-merge's records.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;
use test_support::{Outcome, Sandbox, repository};

/// Line 3 runs when there is an argument, and line 4 when there is none.
pub const CHOICE: &str =
    "int main(int count, char** words) {\n  if (count > 1)\n    return words[0] == 0;\n  return 0;\n}\n";

pub fn fixtures() -> PathBuf {
    repository().join("bins/tests/merge/fixtures")
}

/// A sandbox with these files, in which `script` has run.
pub fn project(files: &[(&str, &str)], script: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    for (path, text) in files {
        sandbox.write(path, text);
    }
    sandbox.ok(&format!("set -e; {script}"));
    sandbox
}

/// `src/main.c` holds [`CHOICE`], and `build/main` has run once with no argument.
pub fn choice() -> Sandbox {
    project(
        &[("src/main.c", CHOICE)],
        "mkdir build; gcc --coverage -c src/main.c -o build/main.o; gcc --coverage build/main.o -o build/main; build/main",
    )
}

/// A CMake project in `folder` with [`CHOICE`] and a library that never runs, built in `folder/build`.
pub fn cmake_project(sandbox: &Sandbox, folder: &str) {
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(choice C)\nadd_executable(main src/main.c)\nadd_library(idle src/idle.c)\n";
    sandbox.write(format!("{folder}/CMakeLists.txt"), lists);
    sandbox.write(format!("{folder}/src/main.c"), CHOICE);
    sandbox.write(format!("{folder}/src/idle.c"), "int idle(void) {\n  return 1;\n}\n");
    sandbox.ok(&format!(
        "cd {folder} && cmake -B build -DCMAKE_C_FLAGS=--coverage -DCMAKE_C_COMPILER_WORKS=1 && cmake --build build"
    ));
}

pub trait Figures {
    fn paths_in(&self, suite: &str) -> Vec<String>;
    fn file_in(&self, suite: &str, path: &str) -> Value;
    fn total(&self, suite: &str) -> Value;
    /// The `coverage` and `coverage-total` records.
    fn figures(&self) -> Vec<Value>;

    fn paths(&self) -> Vec<String> {
        self.paths_in("all")
    }

    fn lines_in(&self, suite: &str, path: &str) -> BTreeMap<u32, u64> {
        serde_json::from_value::<Vec<(u32, u64)>>(self.file_in(suite, path)["lines"].take())
            .unwrap()
            .into_iter()
            .collect()
    }

    fn lines(&self, path: &str) -> BTreeMap<u32, u64> {
        self.lines_in("all", path)
    }

    fn line_numbers(&self, path: &str) -> Vec<u32> {
        self.lines(path).into_keys().collect()
    }

    fn branches(&self, path: &str) -> Vec<(u32, Vec<u64>)> {
        serde_json::from_value(self.file_in("all", path)["branches"].take()).unwrap()
    }

    fn function_names(&self, path: &str) -> Vec<String> {
        let file = self.file_in("all", path);
        file["functions"]
            .as_array()
            .unwrap()
            .iter()
            .map(|function| function["name"].as_str().unwrap().to_owned())
            .collect()
    }
}

impl Figures for Outcome {
    fn paths_in(&self, suite: &str) -> Vec<String> {
        let files = self.records("coverage").into_iter().filter(|file| file["suite"] == suite);
        files.map(|file| file["path"].as_str().unwrap().to_owned()).collect()
    }

    fn file_in(&self, suite: &str, path: &str) -> Value {
        let found = self.records("coverage").into_iter().find(|file| file["suite"] == suite && file["path"] == path);
        found.unwrap_or_else(|| panic!("{suite} has no {path}, but {:?}\n{}", self.paths_in(suite), self.stderr))
    }

    fn total(&self, suite: &str) -> Value {
        self.records("coverage-total").into_iter().find(|total| total["suite"] == suite).unwrap()
    }

    fn figures(&self) -> Vec<Value> {
        [self.records("coverage"), self.records("coverage-total")].concat()
    }
}
