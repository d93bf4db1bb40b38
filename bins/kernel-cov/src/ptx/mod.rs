//! Adds counters to PTX, the assembly that nvcc compiles device code to.

mod barriers;
mod blocks;
mod labels;
mod notes;
mod probes;
mod syntax;
#[cfg(test)]
mod tests;
mod tokens;
mod uncalled;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use lib_common::kernel_data::{MAX_COUNTERS, Module};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use self::notes::Numbering;
use self::probes::Counters;

/// Parts of the paths of the host compiler's and the system's headers.
const SYSTEM_DIRS: [&str; 3] = ["/include/c++/", "/lib/gcc/", "/sysroot/usr/include/"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    pub is_hit_or_miss: bool,
    pub excluded_dirs: Vec<PathBuf>,
    /// Counters and unoptimized code take registers, and with too many a large block of threads cannot start.
    pub max_registers: Option<u8>,
    /// nvcc was told to keep the functions that it would drop.
    pub keeps_uncalled_functions: bool,
}

impl Options {
    fn counts(&self, file: &Path) -> bool {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let file = real(file);
        !file.starts_with("/usr/include")
            && !SYSTEM_DIRS.iter().any(|dir| file.to_string_lossy().contains(dir))
            && !self.excluded_dirs.iter().any(|dir| file.starts_with(real(dir)))
    }
}

/// The PTX with its counters, and what they stand for.
pub fn instrument(ptx: &str, options: &Options) -> Result<(String, Module)> {
    let tokens = tokens::tokens(ptx)?;
    let syntax = syntax::parse(&tokens)?;
    let mut mentions: HashMap<&str, usize> = HashMap::new();
    for token in &tokens {
        *mentions.entry(token.text).or_default() += 1;
    }
    let mut numbering = Numbering::default();
    for (number, name) in syntax.files.iter().filter(|(_, name)| options.counts(OsStr::from_bytes(name).as_ref())) {
        numbering.add_file(*number, name);
    }
    numbering.add_functions(&syntax, &mentions)?;
    ensure!(numbering.openings.len() <= MAX_COUNTERS as usize, "it has more than {MAX_COUNTERS} blocks");
    ensure!(!syntax.files.is_empty() || syntax.functions.iter().all(|it| !it.is_kernel), "its kernels have no lines");

    let files = Vec::from_iter(numbering.files.into_values().filter(|file| !file.lines.is_empty()));
    // Counters mean something else with other options, so those are part of the ID.
    let id = xxh3_64_with_seed(
        ptx.as_bytes(),
        xxh3_64_with_seed(&serde_json::to_vec(&files)?, options.is_hit_or_miss.into()),
    );
    let module = Module { id, counters: numbering.openings.len() as u32, files };

    let mut edits: Vec<(Range<usize>, String)> = Vec::new();
    let mut insert = |at: usize, text: String| edits.push((at..at, text));
    if let Some(most) = options.max_registers {
        for kernel in syntax.functions.iter().filter(|function| function.is_kernel && !function.has_launch_bounds) {
            insert(kernel.body.start, format!(".maxnreg {most}\n"));
        }
    }
    if module.counters > 0 {
        let counters = Counters::new(id, module.counters, options.is_hit_or_miss);
        insert(syntax.header_end.context("it has no .address_size")?, counters.declaration());
        for (opening, counter) in numbering.openings.iter().zip(0..) {
            insert(*opening, counters.probe(counter));
        }
        let (table, declaration) = syntax.table.clone().context("the table that finds the counters is missing")?;
        edits.push((declaration, counters.table(table)));
    }
    let waits = syntax.functions.iter().flat_map(|function| barriers::warp_waits(ptx, function));
    edits.extend(waits.map(|(at, wait)| (at..at, wait)));
    if options.keeps_uncalled_functions {
        edits.extend(uncalled::bodies(&syntax).into_iter().map(|body| (body, uncalled::EMPTY_BODY.to_owned())));
    }
    Ok((edited(ptx, edits), module))
}

/// An edit within the range of another is dropped.
fn edited(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(range, _)| range.start);
    let (mut result, mut done) = (String::new(), 0);
    for (range, replacement) in edits {
        if range.start >= done {
            result.extend([&text[done..range.start], &replacement]);
            done = range.end;
        }
    }
    result + &text[done..]
}
