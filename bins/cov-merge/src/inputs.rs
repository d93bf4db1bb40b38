//! Finds the files that the operands name, and sorts them by what they hold.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use lib_common::codes;
use lib_common::ctest::Suite;
use lib_common::records::ALL_SUITE;
use lib_common::{cli, text, usage_error};

use crate::files::{InputFile, SuiteName, search, without_repeats};
use crate::problems::Problems;
use crate::raw::{Clue, RawInputs, Recognised};
use crate::settings::{GcovrInputs, Options};
use crate::streams::{StreamInput, is_stream};
use crate::{formats, paths};

const DOCUMENT_ENDINGS: [&str; 5] = [".info", ".lcov", ".xml", ".json", ".jsonl"];

pub struct Operand {
    pub suite: SuiteName,
    pub path: PathBuf,
}

impl Operand {
    /// A path that exists is never split at its `=`.
    pub fn parse(text: &OsStr) -> Result<Self> {
        let bytes = text.as_bytes();
        let equals = bytes.iter().position(|byte| *byte == b'=').filter(|at| !bytes[..*at].contains(&b'/'));
        let Some(equals) = equals.filter(|_| !Path::new(text).exists()) else {
            return Ok(Self { suite: None, path: text.into() });
        };
        let (suite, path) = (text::from_bytes(&bytes[..equals]), OsStr::from_bytes(&bytes[equals + 1..]));
        if suite != ALL_SUITE {
            Suite::check_name(&suite).map_err(usage_error)?;
        }
        if path.is_empty() {
            return Err(usage_error(format!("`{suite}=` needs an input after the `=`")));
        }
        Ok(Self { suite: (suite != ALL_SUITE).then(|| suite.into_owned()), path: path.into() })
    }

    pub fn is_stdin(&self) -> bool {
        cli::is_stdin(&self.path)
    }
}

/// A directory is what gcovr takes too, so its settings then add their inputs. They replace the root, as they do
/// gcovr's search of it. Beside a stream alone, they would mix an earlier run's data into this one's.
pub fn with_those_of_gcovr(mut operands: Vec<Operand>, options: &mut Options) -> Vec<Operand> {
    let dirs: BTreeSet<PathBuf> =
        operands.iter().filter(|it| it.path.is_dir()).map(|it| paths::real(&it.path)).collect();
    if dirs.is_empty() {
        return operands;
    }
    let Some((GcovrInputs { search_paths, tracefiles }, root)) = options.take_gcovr_inputs(&dirs) else {
        return operands;
    };
    // With reports to add up, gcovr searches nothing.
    let added = if tracefiles.is_empty() { search_paths } else { tracefiles };
    if !added.is_empty() {
        let replaced = operands.extract_if(.., |operand| operand.path.is_dir() && paths::real(&operand.path) == root);
        let suite = replaced.last().and_then(|operand| operand.suite);
        operands.extend(added.into_iter().map(|path| Operand { suite: suite.clone(), path }));
    }
    operands
}

enum Content {
    Raw(Recognised),
    Stream,
    Report,
    Unknown,
}

/// Keyed by real path, so that nothing is read twice for one suite.
pub struct Inputs {
    pub suites: BTreeSet<String>,
    pub raw: RawInputs,
    pub reports: BTreeSet<(InputFile, SuiteName)>,
    /// The operands brought raw data or reports, which belong to no test run.
    pub operands_have_data: bool,
    problems: Problems,
}

impl Inputs {
    /// Also gives the streams, in the order to read them. They may name more raw data.
    pub fn find(operands: &[Operand], problems: &Problems) -> (Self, Vec<StreamInput>) {
        let (raw, problems) = (RawInputs::new(problems), problems.clone());
        let suites = operands.iter().filter_map(|operand| operand.suite.clone()).collect();
        let mut inputs = Self { suites, raw, reports: BTreeSet::new(), operands_have_data: false, problems };
        let (mut saved, mut repeated) = (BTreeSet::new(), BTreeSet::new());
        for Operand { suite, path } in operands.iter().filter(|operand| !operand.is_stdin()) {
            for path in inputs.expand(path) {
                for (content, file) in inputs.list(&path, suite) {
                    inputs.operands_have_data |= !matches!(content, Content::Stream);
                    match content {
                        Content::Raw(recognised) => inputs.raw.add_file(file, recognised, suite),
                        Content::Stream => repeated.extend(saved.replace((file, suite.clone())).map(|(file, _)| file)),
                        Content::Report | Content::Unknown => drop(inputs.reports.insert((file, suite.clone()))),
                    }
                }
            }
        }
        let stdin = operands.iter().find(|operand| operand.is_stdin());
        let mut streams = Vec::from_iter(stdin.map(|it| StreamInput { suite: it.suite.clone(), ..Default::default() }));
        for (file, suite) in without_repeats(saved) {
            streams.push(StreamInput { is_repeated: repeated.contains(&file), file: Some(file), suite });
        }
        (inputs, streams)
    }

    /// The paths that a glob matches, or the path itself.
    fn expand(&self, path: &Path) -> Vec<PathBuf> {
        let pattern = path.to_str().filter(|text| text.contains(['*', '?', '[']) && path.symlink_metadata().is_err());
        let Some(pattern) = pattern else { return vec![path.to_owned()] };
        search::glob(pattern)
            .inspect_err(|cause| self.problems.in_file(codes::MISSING_INPUT, path, cause))
            .unwrap_or_default()
    }

    /// A file, or the reports and streams in a directory. The raw data in a directory is added at once.
    fn list(&mut self, path: &Path, suite: &SuiteName) -> Vec<(Content, InputFile)> {
        if path.is_dir() {
            return self.search(&paths::real(path), suite);
        }
        match InputFile::named(path).and_then(|file| Ok((self.content(&file)?, file))) {
            Ok(found) => return vec![found],
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.problems.in_file(codes::MISSING_INPUT, path, "there is no such file or directory");
            }
            Err(error) => self.problems.in_file(codes::UNREADABLE_INPUT, path, format!("cannot read it: {error}")),
        }
        Vec::new()
    }

    /// Reports and streams count only in a directory with no raw data, from which they were probably made.
    fn search(&mut self, dir: &Path, suite: &SuiteName) -> Vec<(Content, InputFile)> {
        let found = self.raw.search(dir);
        if found.has_raw_data() {
            self.operands_have_data = true;
            self.raw.add_search(dir, found, suite);
            return Vec::new();
        }
        let mut documents = Vec::new();
        match found.builds.first() {
            Some(build) if build == dir => drop(self.raw.dirs.builds.insert(dir.to_owned())),
            Some(_) => {}
            None => documents.extend(found.others.into_iter().filter_map(|file| self.document(file))),
        }
        if documents.is_empty() {
            self.raw.dirs.without_data.insert(dir.to_owned());
        }
        documents
    }

    /// A report or a stream. A file that is named like one but is empty or unreadable is what a failed
    /// job or download leaves, and is kept for the reader to refuse.
    fn document(&self, file: InputFile) -> Option<(Content, InputFile)> {
        if let Ok(content @ (Content::Report | Content::Stream)) = self.content(&file) {
            return Some((content, file));
        }
        let name = file.path.to_string_lossy();
        let is_named_so = DOCUMENT_ENDINGS.iter().any(|end| name.strip_suffix(".gz").unwrap_or(&name).ends_with(end));
        (is_named_so && file.head().unwrap_or_default().is_empty()).then_some((Content::Unknown, file))
    }

    fn content(&self, file: &InputFile) -> io::Result<Content> {
        let head = file.head()?;
        Ok(if let Some(recognised) = self.raw.recognise(Clue::Head(&head)) {
            Content::Raw(recognised)
        } else if formats::is_report(&head) {
            Content::Report
        } else if is_stream(head.trim_ascii_start()) {
            Content::Stream
        } else {
            self.raw.recognise(Clue::Damaged(&file.path)).map_or(Content::Unknown, Content::Raw)
        })
    }
}
