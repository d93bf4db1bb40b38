//! clang's source-based coverage, read without LLVM's tools.
//!
//! A program holds a [`Mapping`] from counters to regions of source, and each run writes a [`Profile`] of the
//! counters. [`count`] turns the two into the figures that llvm-cov would print.

mod bytes;
mod code_object;
mod count;
mod function;
mod function_sums;
mod lines;
mod mapping;
mod names;
mod namesakes;
mod profile;
mod program;
mod search;

pub use code_object::CodeObject;
pub use count::{Counts, FileCounts, FunctionCount, count, count_some, files_that_ran};
pub use function_sums::FunctionSums;
pub use mapping::{FileName, Mapping};
pub use names::{Name, NameHash, find_names, plain_name};
pub use namesakes::files_with_namesakes;
pub use profile::{Counters, Layout, Profile, RAW_MAGIC};
pub use program::{Program, Section};
pub use search::Search;

/// What is wrong with a profile or a mapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damage(pub &'static str);

impl std::fmt::Display for Damage {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.0)
    }
}

impl std::error::Error for Damage {}
