//! `--all-cases`: the arguments that make Catch2 and doctest name the cases that pass.
//!
//! They are not added unasked, because a program with a `main` of its own may refuse them.

use std::fs::File;
use std::io::BufRead;
use std::path::Path;

use lib_common::records::{Case, CaseStatus};
use lib_common::text;
use memchr::memmem;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, ReadCache};

use super::framework::case;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Library {
    Catch2v2,
    Catch2v3,
    Doctest,
}

impl Library {
    /// By the words of its banner, or the name of its shared library.
    pub fn in_program(path: &Path) -> Option<Self> {
        let cache = &ReadCache::new(File::open(path).ok()?);
        let header = FileHeader64::<Endianness>::parse(cache).ok()?;
        let endian = header.endian().ok()?;
        let sections = header.sections(endian, cache).ok()?;
        let section = |name: &[u8]| sections.section_by_name(endian, name)?.1.data(endian, cache).ok();
        if section(b".dynstr").is_some_and(|names| memmem::find(names, b"libCatch2").is_some()) {
            return Some(Self::Catch2v3);
        }
        let strings = section(b".rodata")?;
        [(" is a Catch v", Self::Catch2v2), (" is a Catch2 v", Self::Catch2v3), ("doctest version is ", Self::Doctest)]
            .into_iter()
            .find_map(|(words, library)| memmem::find(strings, words.as_bytes()).map(|_| library))
    }

    /// None if the test's `own` arguments say what to print. Catch2 3 writes the names to `output`.
    pub fn arguments(self, own: &[String], output: &Path) -> Vec<String> {
        let options = ["-r", "-d", "-D", "--reporter", "--dt-r", "--dt-d", "--duration", "--min-duration"];
        if own.iter().any(|word| options.iter().any(|option| word.starts_with(option))) {
            return Vec::new();
        }
        match self {
            Self::Catch2v2 => vec!["--durations=yes".to_owned()],
            Self::Catch2v3 => {
                vec!["--reporter=console".to_owned(), format!("--reporter=automake::out={}", output.display())]
            }
            Self::Doctest => vec!["--dt-duration=true".to_owned()],
        }
    }
}

/// The cases that passed, from Catch2's automake reporter. The console has the others, with their messages.
pub fn read(output: impl BufRead) -> Vec<Case> {
    let passed = |line: Vec<u8>| {
        let name = line.strip_prefix(b":test-result: PASS ")?;
        Some(case(&text::from_bytes(name), CaseStatus::Passed))
    };
    output.split(b'\n').map_while(Result::ok).filter_map(passed).collect()
}
