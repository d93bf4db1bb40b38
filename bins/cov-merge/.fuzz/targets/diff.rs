//! Unified diffs: no panic, and each line that is marked as added is new.
#![no_main]

use cov_merge::compare::edits::Edits;
use lib_common::diff::Diff;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(diff) = Diff::parse("fuzz.diff", bytes) else { return };
    for file in diff.seen_from("projects/sdk/").files {
        let edits = Edits::of(&file);
        let added = edits.added_lines();
        let marked = file.hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| line.starts_with('+'));
        assert_eq!(added.len(), marked.count() as u64);
        assert!(added.iter().all(|line| edits.old_line(line).is_none()));
        let after = added.spans().iter().filter_map(|(_, last)| last.checked_add(1));
        assert!(after.map(|line| edits.old_line(line)).all(|old| old.is_some()));
    }
});
