//! JUnit XML: no panic, and whatever is read is a stream whose records follow a `run`.
#![no_main]

use lib_common::records::{Case, Run, TestResult};
use lib_common::{stream, text};
use report_render::junit;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let converted = junit::to_stream(&text::from_bytes(bytes));
    if converted.stream.is_empty() {
        assert!(converted.damage.is_some());
        return;
    }
    let mut has_run = false;
    let read = stream::read_reference("converted", &converted.stream[..], |entry| {
        has_run |= entry.get::<Run>()?.is_some();
        assert!(has_run);
        entry.get::<Case>()?;
        entry.get::<TestResult>().map(drop)
    });
    read.expect("the stream is valid");
});
