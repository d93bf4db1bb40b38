//! The end of a test's output.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};

use lib_common::records::TestResult;
use lib_common::{secrets, text};

/// More is read than shown, so that a token is whole when it is masked.
const MARGIN_BYTES: usize = 4096;

pub struct LogTail {
    /// Without colour codes and tokens. Other control characters are still there.
    pub text: String,
    /// Earlier output was left out.
    pub is_cut: bool,
}

/// At most `max_lines` and `max_bytes` from the end of the log, or of the stream's copy where the log is gone.
pub fn tail(result: &TestResult, max_lines: usize, max_bytes: usize) -> Option<LogTail> {
    // The copy is this run's for certain, whereas a later run may have replaced the file.
    let copy = result.log_tail.as_deref().filter(|copy| !copy.trim().is_empty());
    let file = result.log.as_deref().and_then(|path| read_end(path, max_bytes + MARGIN_BYTES));
    let (whole, mut is_cut) = match (file, copy) {
        (Some(file), Some(copy)) if secrets::masked(plain(&file.0)).contains(plain(copy).trim()) => file,
        (_, Some(copy)) => (copy.to_owned(), false),
        (file, None) => file?,
    };
    let whole = secrets::masked(plain(&whole));
    let mut text = whole.trim_end();
    let by_lines = text.rmatch_indices('\n').nth(max_lines.saturating_sub(1)).map_or(0, |(at, _)| at + 1);
    let start = by_lines.max(text.ceil_char_boundary(text.len().saturating_sub(max_bytes)));
    is_cut |= start > 0;
    text = &text[start..];
    (!text.is_empty()).then(|| LogTail { text: text.to_owned(), is_cut })
}

fn plain(text: &str) -> String {
    console::strip_ansi_codes(text).replace("\r\n", "\n")
}

/// The stream names the path, so only a regular file called `*.log` is read.
fn read_end(path: &str, max_bytes: usize) -> Option<(String, bool)> {
    let real = fs::canonicalize(path).ok().filter(|real| real.extension().is_some_and(|it| it == "log"))?;
    let length = fs::metadata(&real).ok().filter(fs::Metadata::is_file)?.len();
    let start = length.saturating_sub(max_bytes as u64);
    let mut file = File::open(real).ok()?;
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(start)).ok()?;
    file.take(length - start).read_to_end(&mut bytes).ok()?;
    Some((text::from_bytes(&bytes).into_owned(), start > 0))
}
