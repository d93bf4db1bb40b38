//! Looks through folders. Links to folders are not followed.

use std::path::{Path, PathBuf};

use lib_common::records::CoverageData;
use walkdir::{DirEntry, WalkDir};

use super::file::{Content, InputFile, kind_by_name};
use crate::formats;
use crate::gcov::Kind;
use crate::paths::Build;
use crate::problems::Problems;

const DOCUMENT_ENDINGS: [&str; 5] = [".info", ".lcov", ".xml", ".json", ".jsonl"];

/// Real paths, sorted.
#[derive(Debug, Default)]
pub struct Found {
    pub notes: Vec<PathBuf>,
    pub counters: Vec<PathBuf>,
    pub raw: Vec<PathBuf>,
    pub others: Vec<PathBuf>,
    /// CMake build folders, but none within another.
    pub builds: Vec<PathBuf>,
}

/// CMake's compiler probes are no part of a project, and gpu-run's folders hold the counters of other runs.
fn is_skipped(folder: &DirEntry) -> bool {
    let name = folder.file_name().as_encoded_bytes();
    let is_probe = name.starts_with(b"CompilerId") || name == b"CMakeTmp" || name == b"CMakeScratch";
    is_probe || name == b".git" || folder.path().join(CoverageData::RUN_MARKER).exists()
}

fn is_raw_data(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // A report may be called `.coverage.xml`, while an empty data file is for its reader to judge.
    let is_data =
        || InputFile::at(path.to_owned()).head().is_ok_and(|head| head.is_empty() || formats::is_raw_data(&head));
    formats::is_raw_data_name(&name) && (!name.starts_with(".coverage.") || is_data())
}

pub fn folder(top: &Path, problems: &Problems) -> Found {
    let mut found = Found::default();
    let entered = |entry: &DirEntry| entry.depth() == 0 || !entry.file_type().is_dir() || !is_skipped(entry);
    for entry in WalkDir::new(top).into_iter().filter_entry(entered) {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                // Tests that are still running delete their own folders.
                if let Some(cause) = error.io_error().filter(|cause| cause.kind() != std::io::ErrorKind::NotFound) {
                    problems.bad_input(
                        "unreadable-input",
                        error.path().unwrap_or(top),
                        format!("cannot search it: {cause}"),
                    );
                }
                continue;
            }
        };
        let (is_link, is_file) = (entry.path_is_symlink(), entry.file_type().is_file());
        if !(is_file || is_link && entry.path().is_file()) {
            continue;
        }
        if entry.file_name() == Build::CACHE_FILE {
            found.builds.extend(entry.path().parent().map(Path::to_owned));
        }
        let list = match kind_by_name(entry.path()) {
            Some(Kind::Notes) => &mut found.notes,
            Some(Kind::Counters) => &mut found.counters,
            None if is_raw_data(entry.path()) => &mut found.raw,
            None => &mut found.others,
        };
        let target = is_link.then(|| entry.path().canonicalize().ok()).flatten();
        list.push(target.unwrap_or_else(|| entry.into_path()));
    }
    for list in [&mut found.notes, &mut found.counters, &mut found.raw, &mut found.builds] {
        list.sort();
    }
    found.builds.dedup_by(|inner, outer| inner.starts_with(outer));
    found
}

/// The reports and streams among some files. One that is named like them but is empty or unreadable is
/// what a failed job or download leaves, and is kept for the reader to refuse.
pub fn documents(paths: Vec<PathBuf>) -> Vec<(Content, InputFile)> {
    let is_wreck = |file: &InputFile| {
        let name = file.path.to_string_lossy();
        let name = name.strip_suffix(".gz").unwrap_or(&name);
        DOCUMENT_ENDINGS.iter().any(|ending| name.ends_with(ending)) && !file.head().is_ok_and(|head| !head.is_empty())
    };
    let classified = |file: InputFile| match file.content() {
        Ok(content @ (Content::Report | Content::Stream)) => Some((content, file)),
        _ => is_wreck(&file).then_some((Content::Unknown, file)),
    };
    paths.into_iter().map(InputFile::at).filter_map(classified).collect()
}

/// The `glob` crate's own walk would follow links to folders under `**`, without end if one leads upwards.
pub fn glob(text: &str) -> Result<Vec<PathBuf>, String> {
    let whole: PathBuf = Path::new(text).components().collect();
    let is_plain = |part: &std::path::Component| !part.as_os_str().to_string_lossy().contains(['*', '?', '[']);
    let start: PathBuf = whole.components().take_while(is_plain).collect();
    let rest = whole.strip_prefix(&start).unwrap_or(&whole);
    let pattern =
        glob::Pattern::new(&rest.to_string_lossy()).map_err(|error| format!("it is no valid glob: {}", error.msg))?;
    let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
    let start = if start.as_os_str().is_empty() { ".".into() } else { start };
    let walk = match rest.iter().any(|part| part == "**") {
        true => WalkDir::new(&start),
        false => WalkDir::new(&start).max_depth(rest.iter().count()).follow_links(true),
    };
    let fits = |path: &PathBuf| path.strip_prefix(&start).is_ok_and(|below| pattern.matches_path_with(below, options));
    let paths: Vec<_> =
        walk.min_depth(1).sort_by_file_name().into_iter().flatten().map(DirEntry::into_path).filter(fits).collect();
    if paths.is_empty() { Err("no file matches this glob".to_owned()) } else { Ok(paths) }
}
