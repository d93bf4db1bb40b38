//! GCC's and clang's notes (`.gcno`) and counters (`.gcda`), read without gcov.
//!
//! [`Notes`] are read once. Any number of [`Counters`] can then be read against them, and
//! [`Counts::solve`] turns each set into the figures that the compiler's own gcov would print.

mod counters;
mod layout;
mod line_count;
mod notes;
mod records;
mod solve;

pub use counters::Counters;
pub use layout::FileNotes;
pub use notes::{Notes, Scope, Wanted};
pub use records::{Kind, stamp};
pub use solve::Counts;

/// Why a file could not be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The code of the finding.
    pub code: &'static str,
    pub message: String,
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self { code: lib_common::codes::UNREADABLE_INPUT.name, message: format!("cannot read it: {error}") }
    }
}

/// A position in one of the flat tables of [`Notes`], half the size of a `Range<usize>`.
#[derive(Clone, Copy, Debug, Default)]
struct Span {
    start: u32,
    end: u32,
}

impl Span {
    /// An input of at most 4 GiB gives fewer than 2^32 entries.
    fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}
