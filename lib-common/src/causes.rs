//! Telling whether two tests failed for one cause.

use std::sync::LazyLock;

use regex::Regex;

use crate::records::{TestResult, TestStatus};

const BARE_CAUSE_LINES: usize = 2;

/// What differs between two runs into one bug. Other numbers stay, since they are the values in assertions.
static INCIDENTAL: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        // Addresses. A value of 32 bits has at most 8 digits.
        r"0x[0-9a-fA-F]{9,}",
        // Processes and threads.
        r"==\d+==",
        r"\b(?i:pid|tid|lwp|process|thread)[ =:]+T?\d+",
        // GPUs, which differ by lease.
        r"\bGPU node-\d+|\bAgent handle: 0x[0-9a-f]+",
        // Times.
        r"\b\d{4}-\d\d-\d\d[T ]",
        r"\d\d:\d\d:\d\d(?:[.,]\d+)?",
        r"\b\d+(?:\.\d+)? ?(?:[mun]?s|sec|seconds)\b",
        // Temporary directories.
        r"\bpytest-\d+/|/tmp/tmp[\w.]+",
    ];
    Regex::new(&format!("(?-u:{})", patterns.join("|"))).expect("the patterns are valid")
});

/// Equal for tests that failed alike. With nothing but a status to go by, two failures may have nothing in common.
pub fn signature(result: &TestResult) -> Option<String> {
    let text = match (not_blank(&result.cause), not_blank(&result.log_tail)) {
        (Some(cause), tail) if has_bare_cause(result) => {
            let processes = not_blank(&result.processes).unwrap_or_default();
            let functions = processes.split_whitespace().filter(|word| !word.contains(|it: char| it.is_ascii_digit()));
            format!("{cause}\n{}\n{}", tail.unwrap_or_default(), functions.collect::<Vec<_>>().join(" "))
        }
        (Some(cause), _) => cause.to_owned(),
        (None, Some(tail)) => format!("{}\n{tail}", own_reason(result).unwrap_or_default()),
        (None, None) if result.attempts == 0 => own_reason(result)?.to_owned(),
        (None, None) => return None,
    };
    Some(INCIDENTAL.replace_all(&without_name(&text, &result.name), "\0").into_owned())
}

/// Whether the cause only names a signal or a time limit, which leaves the output to tell what happened.
pub fn has_bare_cause(result: &TestResult) -> bool {
    let (cause, tail) = (not_blank(&result.cause).unwrap_or_default(), result.log_tail.as_deref().unwrap_or(""));
    matches!(result.status, TestStatus::Crashed | TestStatus::Timeout)
        && cause.lines().count() <= BARE_CAUSE_LINES
        && !cause.lines().any(|line| !line.trim().is_empty() && tail.contains(line.trim()))
}

/// Without the end that says why `--affected-by` chose the test.
fn own_reason(result: &TestResult) -> Option<&str> {
    let reason = not_blank(&result.reason)?;
    let end = result.chosen_because.as_deref().and_then(|why| reason.strip_suffix(why));
    Some(end.unwrap_or(reason))
}

pub fn not_blank(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.trim().is_empty())
}

/// With a mark in place of a test's name, wherever that is no part of a longer word.
pub fn without_name(text: &str, name: &str) -> String {
    // A name such as `3` cannot be told from a value.
    if !name.contains(char::is_alphabetic) {
        return text.to_owned();
    }
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    let (mut marked, mut copied) = (String::new(), 0);
    for (start, _) in text.match_indices(name) {
        let end = start + name.len();
        if !text[..start].ends_with(is_word) && !text[end..].starts_with(is_word) {
            marked += &text[copied..start];
            marked.push('\0');
            copied = end;
        }
    }
    marked + &text[copied..]
}
