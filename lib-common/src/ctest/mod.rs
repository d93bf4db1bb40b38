//! What CTest knows about a build tree, and how its tests fall into suites and exclusions.

mod cache;
mod exact;
mod exclusions;
mod listing;
mod pattern;
mod program;
mod suites;
mod tree;

pub use cache::CmakeCache;
pub use exact::exact_pattern;
pub use exclusions::{Exclusion, Exclusions, Subject, families_of};
pub use listing::{ListedTest, Listing, Place, Property, Resource};
pub use pattern::Pattern;
pub use program::{Ctest, bracketed};
pub use suites::{Suite, Suites};
pub use tree::BuildTree;
