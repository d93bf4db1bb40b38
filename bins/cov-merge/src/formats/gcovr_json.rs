//! What `gcovr --json` writes, from gcovr 4 on. Entries that gcovr excluded stay out.

use anyhow::Result;
use lib_common::records::Function;
use serde::Deserialize;

use super::gcov_json;
use super::numbers::{Count, Line, line_number};
use crate::report::Report;

#[derive(Deserialize)]
struct FunctionEntry {
    name: Option<String>,
    demangled_name: Option<String>,
    #[serde(default)]
    lineno: Line,
    execution_count: Option<Count>,
    /// Its start and its end, each `line:column`.
    pos: Option<(String, String)>,
    #[serde(default, rename = "gcovr/excluded")]
    excluded: bool,
}

pub fn read(text: &str) -> Result<Report> {
    gcov_json::read_with("gcovr JSON", text, |function: FunctionEntry, file| {
        // gcovr makes up a function with no count for lines that it finds outside any.
        let (Some(Count(written)), false) = (function.execution_count, function.excluded) else { return };
        let Line(line) = function.lineno;
        let end_line = function.pos.and_then(|(_, end)| line_number(end.split(':').next()?.as_bytes()).ok());
        let name = function.name.or(function.demangled_name).unwrap_or_default();
        let count = file.count(line, written);
        file.functions.push(Function { name, line, end_line, count });
    })
}
