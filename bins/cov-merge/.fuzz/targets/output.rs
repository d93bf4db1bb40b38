//! A test's output and its framework's files: no panic, counts that cover the cases, and a cause of bounded size.
#![no_main]

use gpu_run::diagnosis::{OutputReader, Recorded, naming, pytest_plugin};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut reader = OutputReader::new(&["^ERROR".to_owned()]);
    for line in bytes.split_inclusive(|byte| *byte == b'\n') {
        reader.take(line);
    }
    let diagnosis = reader.finish(None, Recorded { pytest: pytest_plugin::read(bytes), catch2: naming::read(bytes) });
    assert!(diagnosis.counts.unwrap_or_default().total() >= diagnosis.cases.len() as u64);
    assert!(diagnosis.cause.len() < 200_000);
});
