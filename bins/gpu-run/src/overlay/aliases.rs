//! The names by which ctest knows the tests of an overlay: a digest of the real name, then the hooks' mark.

use std::collections::HashMap;

use lib_common::ctest::ListedTest;
use md5::{Digest, Md5};

pub const DIGEST_CHARS: usize = 32;

pub fn digest(test: &ListedTest) -> String {
    format!("{:032x}", u128::from_be_bytes(Md5::digest(&test.raw_name).into()))
}

pub struct Aliases {
    mark: String,
    /// By digest.
    names: HashMap<String, String>,
}

impl Aliases {
    pub fn new<'a>(tests: impl Iterator<Item = &'a ListedTest>, mark: &str) -> Self {
        Self { mark: mark.to_owned(), names: tests.map(|test| (digest(test), test.name.clone())).collect() }
    }

    pub fn name_of(&self, digest: &str) -> Option<&String> {
        self.names.get(digest)
    }

    /// Puts the real names back into ctest's words.
    pub fn replace_in(&self, text: &str) -> String {
        let restore = |piece: &str| {
            let before_mark = piece.strip_suffix(&self.mark)?;
            let (head, digest) = before_mark.split_at_checked(before_mark.len().checked_sub(DIGEST_CHARS)?)?;
            Some(format!("{head}{}", self.name_of(digest)?))
        };
        text.split_inclusive(&self.mark).map(|piece| restore(piece).unwrap_or_else(|| piece.to_owned())).collect()
    }
}
