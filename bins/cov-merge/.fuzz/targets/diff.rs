//! Unified diffs: no panic, and a line that is mapped across one maps back.
#![no_main]

use lib_common::diff::Diff;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(diff) = Diff::parse("fuzz.diff", bytes) else { return };
    for file in diff.seen_from("projects/sdk/").files {
        let (map, added, removed) = (file.line_map(), file.added_lines(), file.removed_lines());
        let edits = file.edits();
        let marked =
            |mark| file.hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| line.starts_with(mark)).count();
        assert_eq!(edits.iter().flat_map(|edit| edit.added()).count(), marked('+'));
        assert_eq!(edits.iter().flat_map(|edit| edit.removed()).count(), marked('-'));
        // Where hunks were left out, as by `diff -B`, the two sides differ between edits and no line maps back for sure.
        let (mut old_end, mut new_end, mut is_whole) = (1, 1, true);
        for edit in &edits {
            is_whole &= edit.old.start - old_end == edit.new.start - new_end;
            (old_end, new_end) = (edit.old.end, edit.new.end);
        }
        for line in edits.iter().flat_map(|edit| [edit.old.start.max(2) - 1, edit.old.start, edit.old.end]) {
            let moved = map.new_line(line);
            assert_eq!(moved.is_none(), removed.contains(line));
            let maps_back = moved.is_none_or(|moved| !added.contains(moved) && map.old_line(moved) == Some(line));
            assert!(maps_back || !is_whole);
        }
    }
});
