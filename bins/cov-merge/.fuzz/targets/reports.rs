//! Every report format: no panic, and whatever is read keeps to the stated limits.
#![no_main]

use cov_merge::formats;
use cov_merge::report::{MAX_BRANCHES_PER_LINE, MAX_LINE};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    formats::is_report(bytes);
    let Ok(report) = formats::read_report(&mut &*bytes) else { return };
    formats::totals_mismatch(&report);
    let is_line = |line: &u32| (1..=MAX_LINE).contains(line);
    for file in &report.files {
        assert!(file.lines.iter().all(|(line, count)| is_line(line) && i64::try_from(*count).is_ok()));
        assert!(file.branches.iter().all(|(line, all)| is_line(line) && all.len() <= MAX_BRANCHES_PER_LINE as usize));
        assert!(file.anonymous_branches.iter().all(|(line, found, hit)| is_line(line) && hit <= found));
        assert!(file.functions.iter().all(|function| function.line <= MAX_LINE));
    }
});
