//! Has a test's framework write the names of its cases to a file, where its output would not have them all.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::Result;
use lib_common::ctest::ListedTest;

use super::Context;
use crate::diagnosis::Recorded;
use crate::diagnosis::naming::{self, Library};
use crate::diagnosis::pytest_plugin::{self, Task};
use crate::launcher::Grant;
use crate::part::Part;
use crate::split::frameworks::Invocation;

pub enum CaseFile {
    Pytest(PathBuf),
    Catch2(PathBuf),
}

impl CaseFile {
    /// `variables` are the test's, and `mark` is unique in the run. `share` is a part, and the cases that it is to run.
    pub fn request(
        context: &Context,
        test: &ListedTest,
        mark: &str,
        variables: &BTreeMap<String, String>,
        share: Option<(&Part, &[String])>,
        grant: &mut Grant,
    ) -> Result<Option<Self>> {
        let Some(command @ [program, arguments @ ..]) = test.command.as_deref() else { return Ok(None) };
        let scratch = context.supervisor.scratch();
        let output = scratch.join(format!("cases-{mark}"));
        let mut task = Task::default();
        if let Some((part, cases)) = share {
            let command = &[command, &context.settings.preset.test_arguments].concat();
            let additions =
                Invocation { command, variables }.to_run(part, cases, &scratch.join(format!("chosen-{mark}")))?;
            grant.arguments.extend(additions.arguments);
            task = additions.task;
        }
        if pytest_plugin::can_load(command) {
            grant.set.extend(pytest_plugin::variables(&scratch.join("python"), &output, &task, variables)?);
            return Ok(Some(Self::Pytest(output)));
        }
        if !context.settings.names_all_cases || share.is_some() || test.is_judged_by_output() {
            return Ok(None);
        }
        let mut libraries = context.libraries.borrow_mut();
        let library = *libraries.entry(program.clone()).or_insert_with(|| Library::in_program(Path::new(program)));
        grant.arguments.extend(library.into_iter().flat_map(|library| library.arguments(arguments, &output)));
        Ok((library == Some(Library::Catch2v3)).then_some(Self::Catch2(output)))
    }

    pub fn read(self) -> Recorded {
        let (Self::Pytest(path) | Self::Catch2(path)) = &self;
        let Ok(file) = File::open(path).map(BufReader::new) else { return Recorded::default() };
        let _ = fs::remove_file(path);
        match self {
            Self::Pytest(_) => Recorded { pytest: pytest_plugin::read(file), ..Recorded::default() },
            Self::Catch2(_) => Recorded { catch2: naming::read(file), ..Recorded::default() },
        }
    }
}
