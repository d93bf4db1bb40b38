//! A changed file's whole text before and after, from its diff and whichever side is on disk.

use std::path::Path;

use lib_common::diff::{FileDiff, comparable_text};
use lib_common::records::Hunk;
use lib_common::text;

/// The old text and the new. `None` if the file cannot be read, or is neither side of the diff.
pub fn read(path: &Path, diff: &FileDiff) -> Option<(String, String)> {
    let bytes = text::read_bytes(path, text::MAX_FILE_BYTES).ok()?;
    let on_disk = comparable_text(&bytes);
    let lines: Vec<&str> = on_disk.lines().collect();
    if let Some(old) = other_side(&lines, &diff.hunks, '+', |hunk| hunk.new_start) {
        return Some((old, lines.join("\n")));
    }
    Some((lines.join("\n"), other_side(&lines, &diff.hunks, '-', |hunk| hunk.old_start)?))
}

/// `mark` begins the hunks' lines that only the side at hand has.
fn other_side(lines: &[&str], hunks: &[Hunk], mark: char, start: fn(&Hunk) -> u32) -> Option<String> {
    fn bare(line: &str) -> &str {
        line.trim_start_matches('\u{FEFF}').trim_end_matches('\r')
    }
    let (mut other, mut next): (Vec<&str>, usize) = (Vec::new(), 0);
    for hunk in hunks {
        let first = (start(hunk) as usize).checked_sub(1)?;
        other.extend(lines.get(next..first)?);
        next = first;
        for line in &hunk.lines {
            let text = bare(line.get(1..)?);
            if line.starts_with([' ', mark]) {
                lines.get(next).filter(|on_disk| bare(on_disk) == text)?;
                next += 1;
            }
            if !line.starts_with(mark) {
                other.push(text);
            }
        }
    }
    other.extend(lines.get(next..)?);
    Some(other.join("\n"))
}
