//! How googletest, Catch2 and pytest list their cases, and are told to run only some.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use lib_common::ctest::ListedTest;
use lib_common::{files, text};
use regex::regex;

use crate::coverage::program_of;
use crate::diagnosis::naming::{Library, has_googletest};
use crate::diagnosis::pytest_plugin::{self, Task};
use crate::part::{CaseList, Framework, Part};

/// Linux takes 128 KiB in one argument.
const MAX_FILTER_BYTES: usize = 100_000;

/// What a program is given beyond its own arguments and variables.
#[derive(Default)]
pub struct Additions {
    pub arguments: Vec<String>,
    /// For the pytest plugin.
    pub task: Task,
}

/// A test's command line, with the variables that it gets.
pub struct Invocation<'a> {
    pub command: &'a [String],
    pub variables: &'a BTreeMap<String, String>,
}

pub fn identify(test: &ListedTest) -> Result<Framework> {
    let command = test.command.as_deref().context("its program does not exist; build it first")?;
    if pytest_plugin::can_load(command) {
        return Ok(Framework::Pytest);
    }
    ensure!(!regex!(r"(?:^|/)mpi(?:run|exec)$").is_match(&command[0]), "each MPI rank would run every case");
    let program = program_of(command, &test.working_directory).unwrap_or_else(|| command[0].clone().into());
    let framework = match Library::in_program(&program) {
        Some(Library::Catch2v2) => Framework::Catch2v2,
        Some(Library::Catch2v3) => Framework::Catch2v3,
        _ if has_googletest(&program) => return Ok(Framework::Googletest),
        _ => bail!(
            "{} is not a googletest program, a Catch2 program or pytest; the test must run one of those directly, not \
             through a script",
            program.display()
        ),
    };
    let arguments = command.iter().skip_while(|word| test.working_directory.join(word) != program).skip(1);
    for word in arguments {
        let option = regex!(r"^(?:-[rof]|--(?:reporter|out|input-file|shard-count))(?:$|[=:])");
        ensure!(
            !option.is_match(word),
            "gpu-run must control Catch2's output and case selection; remove `{word}` from the command"
        );
        ensure!(
            word.starts_with('-') || !regex!(r"[^\\],").is_match(word),
            "Catch2 cannot select a subset of the comma-separated filter `{word}`; define a test for each alternative"
        );
    }
    Ok(framework)
}

impl Invocation<'_> {
    /// The last value of an option, given as `--name=VALUE` or `--name VALUE`.
    fn option(&self, names: &[&str]) -> Option<&str> {
        self.command.iter().enumerate().rev().find_map(|(position, word)| match word.split_once('=') {
            Some((name, value)) => names.contains(&name).then_some(value),
            None => self.command.get(position + 1).filter(|_| names.contains(&word.as_str())).map(String::as_str),
        })
    }

    /// From the command line, else from the environment. A bare flag is `1`.
    fn gtest_flag(&self, name: &str) -> Option<&str> {
        let (flag, variable) = (format!("--gtest_{name}"), format!("GTEST_{}", name.to_uppercase()));
        let given = self.command.iter().rev().find_map(|word| match word.strip_prefix(&flag)? {
            "" => Some("1"),
            rest => rest.strip_prefix('='),
        });
        let in_command = || self.command.iter().rev().find_map(|word| word.strip_prefix(&variable)?.strip_prefix('='));
        given.or_else(in_command).or(self.variables.get(&variable).map(String::as_str))
    }

    fn is_gtest_flag_on(&self, name: &str) -> bool {
        self.gtest_flag(name).is_some_and(|value| !value.starts_with(['0', 'f', 'F']))
    }

    /// Arguments that send what the program writes to other places, which `rename` makes of its own.
    fn redirections(&self, framework: Framework, rename: impl Fn(&str) -> String) -> Vec<String> {
        match framework {
            Framework::Googletest => {
                let Some(output) = self.gtest_flag("output").filter(|it| !it.is_empty()) else { return Vec::new() };
                let (format, path) = output.split_once(':').unwrap_or((output, ""));
                let program = self.command[0].rsplit('/').next().unwrap_or_default();
                let path = match path {
                    "" => format!("test_detail.{format}"),
                    dir if dir.ends_with('/') => format!("{dir}{program}.{format}"),
                    file => file.to_owned(),
                };
                vec![format!("--gtest_output={format}:{}", rename(&path))]
            }
            Framework::Pytest => [&["--junitxml", "--junit-xml"][..], &["--basetemp"]]
                .into_iter()
                .filter_map(|names| Some(format!("{}={}", names[0], rename(self.option(names)?))))
                .collect(),
            Framework::Catch2v2 | Framework::Catch2v3 => Vec::new(),
        }
    }

    /// What makes the program list its cases. It may write in the directory `scratch`.
    pub fn to_list(&self, framework: Framework, scratch: &Path) -> Result<Additions> {
        let elsewhere = |path: &str| scratch.join(format!("own-{}", path.replace('/', "_"))).display().to_string();
        let mut additions = Additions { arguments: self.redirections(framework, elsewhere), ..Additions::default() };
        let arguments: &[&str] = match framework {
            Framework::Googletest => {
                ensure!(
                    self.gtest_flag("repeat").is_none_or(|it| it == "1"),
                    "--gtest_repeat runs each case several times; use --repeat"
                );
                ensure!(
                    self.gtest_flag("flagfile").is_none(),
                    "gpu-run cannot see the filter in its --gtest_flagfile; use --gtest_filter instead"
                );
                ensure!(
                    self.gtest_flag("total_shards").is_none_or(|it| it == "1"),
                    "GTEST_TOTAL_SHARDS already splits it; unset that variable"
                );
                &["--gtest_list_tests"]
            }
            Framework::Catch2v2 => &["--list-test-names-only"],
            Framework::Catch2v3 => {
                // On its stdout, whatever the program prints as it starts would read as names.
                additions.arguments.push(format!("--out={}", scratch.join("list").display()));
                &["--list-tests", "--verbosity=quiet"]
            }
            Framework::Pytest => {
                additions.task.list = Some(scratch.join("list"));
                &["--collect-only", "-q"]
            }
        };
        additions.arguments.extend(arguments.iter().map(ToString::to_string));
        Ok(additions)
    }

    /// From what the program has printed, or has written in `scratch`.
    pub fn read_list(&self, framework: Framework, status: u8, output: &str, scratch: &Path) -> Result<CaseList> {
        let mut list = CaseList::default();
        match framework {
            Framework::Pytest => {
                // Its status may be that of a coverage limit, which no listing meets.
                let written = text::read(&scratch.join("list")).ok().context("pytest could not collect its cases")?;
                list = serde_json::from_str(&written)?;
            }
            Framework::Googletest => {
                list.names = googletest_names(output, self.is_gtest_flag_on("also_run_disabled_tests"))
            }
            Framework::Catch2v2 | Framework::Catch2v3 => {
                let unquoted = |line: &str| match line.strip_prefix("\"#").and_then(|rest| rest.strip_suffix('"')) {
                    Some(rest) => format!("#{rest}"),
                    None => line.to_owned(),
                };
                let written = text::read(&scratch.join("list")).unwrap_or_default();
                let output = if framework == Framework::Catch2v3 { &written } else { output };
                list.names = output.lines().map(str::trim).filter(|line| !line.is_empty()).map(unquoted).collect();
            }
        }
        // Catch2 2 exits with the number of its cases.
        let is_count = framework == Framework::Catch2v2
            && [list.names.len().min(255), list.names.len() % 256].contains(&status.into());
        ensure!(
            status == 0 || is_count || framework == Framework::Pytest,
            "it exited with status {status} when asked to list its cases"
        );
        ensure!(!list.names.is_empty(), "it lists no cases; check its filter");
        let is_catch2 = matches!(framework, Framework::Catch2v2 | Framework::Catch2v3);
        let mut seen = HashSet::new();
        for name in &list.names {
            let is_new = seen.insert(match framework {
                Framework::Googletest => googletest_pattern(name),
                Framework::Catch2v2 | Framework::Catch2v3 => name.to_lowercase(),
                Framework::Pytest => name.clone(),
            });
            ensure!(is_new, "its framework cannot tell two cases named `{name}` apart; rename one");
            let is_pattern = name.starts_with('*') || name.ends_with('*') || name.starts_with("exclude:");
            ensure!(!is_catch2 || !is_pattern, "Catch2 treats the name `{name}` as a pattern; rename that case");
        }
        Ok(list)
    }

    /// What makes a part run `cases`. It may write `file`.
    ///
    /// Where it can, the first part runs all but the others' cases, so that a case which was not listed shows up.
    pub fn to_run(&self, part: &Part, cases: &[String], file: &Path) -> Result<Additions> {
        let numbered =
            |path: &str| match path.rsplit_once('.').filter(|(stem, end)| !stem.is_empty() && !end.contains('/')) {
                Some((stem, extension)) => format!("{stem}.part-{}.{extension}", part.number),
                None => format!("{}.part-{}", path.trim_end_matches('/'), part.number),
            };
        let (mut arguments, mut task) = (self.redirections(part.framework, numbered), Task::default());
        let own: HashSet<&String> = cases.iter().collect();
        let others = part.list.names.iter().filter(|name| !own.contains(name));
        match part.framework {
            Framework::Googletest => {
                let pattern = |name: &String| googletest_pattern(name);
                let filter = if part.number == 1 {
                    let given =
                        self.gtest_flag("filter").or(self.variables.get("TESTBRIDGE_TEST_ONLY").map(String::as_str));
                    let (wanted, unwanted) = given.map_or(("", ""), |it| it.split_once('-').unwrap_or((it, "")));
                    let unwanted = Vec::from_iter([unwanted.to_owned()].into_iter().chain(others.map(pattern)));
                    format!("{wanted}-{}", unwanted.join(":"))
                } else {
                    Vec::from_iter(cases.iter().map(pattern)).join(":")
                };
                let mut flag = format!("--gtest_filter={filter}");
                if flag.len() > MAX_FILTER_BYTES {
                    files::write(file, flag)?;
                    flag = format!("--gtest_flagfile={}", file.display());
                }
                arguments.push(flag);
                arguments.extend(self.is_gtest_flag_on("brief").then(|| "--gtest_brief=0".to_owned()));
            }
            Framework::Catch2v2 | Framework::Catch2v3 => {
                let line = |name: &String| format!("\"{}\"\n", regex!(r#"[\\,"\[\]~]"#).replace_all(name, r"\$0"));
                files::write(file, String::from_iter(cases.iter().map(line)))?;
                // With their durations it names the cases that pass.
                arguments.extend(["--input-file".to_owned(), file.display().to_string(), "--durations=yes".to_owned()]);
            }
            Framework::Pytest => {
                files::write(file, serde_json::to_vec(&Vec::from_iter(others))?)?;
                task.leave_out = Some(file.to_owned());
                // Workers would not load the plugin, and the parts take their place.
                arguments.extend(part.list.has_workers.then(|| "-n0".to_owned()));
            }
        }
        Ok(Additions { arguments, task })
    }
}

/// A filter has no escapes.
fn googletest_pattern(name: &str) -> String {
    name.replace(['-', ':', '*'], "?")
}

/// The list has a line for each suite, and an indented one for each case. It includes those that are disabled.
fn googletest_names(output: &str, runs_disabled: bool) -> Vec<String> {
    let (mut names, mut suite) = (Vec::new(), None);
    let is_disabled = |name: &str| name.starts_with("DISABLED_") || name.contains("/DISABLED_");
    for line in output.lines() {
        let (line, comment) = line.split_once("  # ").unwrap_or((line, ""));
        // A type's name may have spaces, and so has a sentence that the program prints.
        if regex!(r"^\S+\.$").is_match(line) || comment.starts_with("TypeParam = ") {
            suite = Some(line);
        } else if let Some((suite, case)) =
            suite.zip(line.strip_prefix("  ").filter(|it| regex!(r"^\S+$").is_match(it)))
            && (runs_disabled || !(is_disabled(suite) || is_disabled(case)))
        {
            names.push(format!("{suite}{case}"));
        }
    }
    names
}
