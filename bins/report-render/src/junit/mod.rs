//! JUnit XML, read and written.

mod read;
mod testcase;
mod write;

pub use self::read::{Converted, Damage, to_stream};
pub(crate) use self::write::write;

/// Begins the comment by which we know our own files.
const SIGNATURE: &str = " Written by rocm-ci-tools";
/// The class of tests that are in no suite.
const NO_SUITE: &str = "other";
/// The property of a `testsuite` that holds the cases of one test. Its value is the test's name.
const TEST_PROPERTY: &str = "rocm-ci-test";
