//! A `.gcno` file followed by its `.gcda` file, read and solved.
#![no_main]

use std::hint::black_box;

use cov_merge::gcov::{Counters, Counts, Notes, Scope, Wanted};
use cov_merge::model::Throws;
use cov_merge::report::MAX_LINE;

/// Wants every source, under a rule for throws that its name picks.
#[derive(Default)]
struct Everything(Vec<Vec<u8>>);

impl Scope for Everything {
    fn source(&mut self, name: &[u8], _folder: Option<&[u8]>) -> Option<Wanted> {
        let id = self.0.iter().position(|known| known == name).unwrap_or_else(|| {
            self.0.push(name.to_vec());
            self.0.len() - 1
        });
        (!name.starts_with(b"/")).then(|| Wanted {
            id: id as u32,
            throws: [Throws::Keep, Throws::Drop, Throws::DropWithReturn][name.len() % 3],
            lines_without_throws: [3].into_iter().collect(),
            excluded_targets: [5].into_iter().collect(),
        })
    }

    fn keeps_function(&mut self, _source: u32, name: &[u8]) -> bool {
        !name.starts_with(b"__")
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut gcno, mut gcda) = bytes.split_at(bytes.windows(4).position(|word| word == b"adcg").unwrap_or(bytes.len()));
    let (mut notes, mut counters, mut counts) = <(Notes, Counters, Counts)>::default();
    if notes.read(&mut gcno, &mut Everything::default()).is_err() {
        return;
    }
    // Counters that cannot be read leave zeros, and the program goes on with those.
    let _ = counters.read(&mut gcda, &notes);
    counts.solve(&notes, &counters);
    for file in notes.files() {
        assert!(counts.lines(&notes, file).all(|(line, _)| (1..=MAX_LINE).contains(&line)));
        black_box(counts.branches(&notes, file).flat_map(|(_, branches)| branches).max());
        black_box(counts.functions(&notes, file).map(|function| function.count).max());
    }
});
