//! The stream: no panic, and every record that is read can be written and read again.
#![no_main]

use std::hint::black_box;

use cov_merge::model::FileCoverage;
use lib_common::records::*;
use lib_common::stream::{self, Entry};

fn survives_rewriting<R: Record>(entry: &Entry) {
    let Ok(Some(record)) = entry.get::<R>() else { return };
    let mut written = Vec::new();
    stream::write_record(&mut written, &record).expect("a Vec takes every write");
    stream::read_reference("rewritten", &written[..], |again| again.parse::<R>().map(drop))
        .expect("it was read before");
}

macro_rules! checks {
    ($($record:ty),*) => { [$(survives_rewriting::<$record>),*] };
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut sum = FileCoverage::default();
    let _ = stream::read_reference("fuzz.jsonl", bytes, |entry| {
        let of_tests: [fn(&Entry); 7] = checks![Finding, Node, Gpu, Test, Run, TestResult, CoverageData];
        let of_coverage: [fn(&Entry); 6] =
            checks![CoverageOrigin, Coverage, CoverageTotal, TestIndex, TestMap, FamilyCoverage];
        let of_comparing: [fn(&Entry); 5] = checks![PatchCoverage, PatchFile, Baseline, CoverageChange, Gate];
        of_tests.iter().chain(&of_coverage).chain(&of_comparing).for_each(|check| check(entry));
        if let Ok(Some(file)) = entry.get::<Coverage>() {
            black_box(file.totals());
            sum.add_record(&file);
        }
        Ok(())
    });
    let totals = sum.into_record().totals();
    assert!([totals.lines, totals.branches, totals.functions].iter().all(|tally| tally.hit <= tally.found));
});
