//! What people read at a terminal or in a job's log.

mod failures;
mod query;
mod source;
mod summary;

pub use self::query::{LineQuery, tests_for};
pub use self::source::annotated;
pub use self::summary::summary;
