//! LCOV tracefiles, in the plain 1.x form that every reader knows.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::{self, Write};
use std::iter;
use std::path::Path;

use lib_common::records::{Coverage, Tally};
use rayon::prelude::*;

use crate::model::{FileCoverage, Suite};

/// Bounds the memory for text that waits its turn to be written.
const FILES_PER_BATCH: usize = 256;

/// A record claims any number of anonymous branches in a few bytes, and each takes a line here.
const MAX_BRANCHES_PER_LINE: u32 = 1 << 16;

/// Paths are made absolute with `root`, if there is one.
pub fn write(out: &mut dyn Write, suite: &Suite, root: Option<&str>) -> io::Result<()> {
    let name = suite.name.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
    let root = Path::new(root.unwrap_or(""));
    for batch in suite.files.chunks(FILES_PER_BATCH) {
        // genhtml 2 refuses a section without lines.
        let measured = batch.par_iter().filter(|file| file.record.lines.iter().any(|(line, _)| *line > 0));
        for section in measured.map(|file| section(file, &name, root)).collect::<Vec<_>>() {
            out.write_all(&section?)?;
        }
    }
    Ok(())
}

/// Each pair of totals is counted from the lines above it, so the two cannot disagree.
fn section(file: &FileCoverage, test_name: &str, root: &Path) -> io::Result<Vec<u8>> {
    let mut out = Vec::new();
    writeln!(out, "TN:{test_name}\nSF:{}", one_line(&root.join(file.path()).to_string_lossy()))?;
    write_functions(&mut out, &file.record)?;
    write_branches(&mut out, file)?;
    let lines = file.record.lines.iter().filter(|(line, _)| *line > 0);
    lines.clone().try_for_each(|(line, count)| writeln!(out, "DA:{line},{count}"))?;
    let tally = Tally::of_counts(lines.map(|(_, count)| *count));
    writeln!(out, "LF:{}\nLH:{}\nend_of_record", tally.found, tally.hit)?;
    Ok(out)
}

fn write_functions(out: &mut Vec<u8>, record: &Coverage) -> io::Result<()> {
    let mut names = HashSet::with_capacity(record.functions.len());
    let mut counts = Vec::new();
    for function in record.functions.iter().filter(|function| function.line > 0) {
        let mut name = one_line(&function.name);
        // The format keys on the name alone. Demanglers take this suffix for a clone's.
        if !names.insert(function.name.as_str()) {
            name = format!("{name}.{}", function.line).into();
        }
        writeln!(out, "FN:{},{name}", function.line)?;
        counts.push((function.count, name));
    }
    counts.iter().try_for_each(|(count, name)| writeln!(out, "FNDA:{count},{name}"))?;
    let tally = Tally::of_counts(counts.iter().map(|(count, _)| *count));
    writeln!(out, "FNF:{}\nFNH:{}", tally.found, tally.hit)
}

fn write_branches(out: &mut Vec<u8>, file: &FileCoverage) -> io::Result<()> {
    let mut tally = Tally::default();
    for shapes in branch_shapes(&file.record).chunk_by(|a, b| a.0 == b.0) {
        let line = shapes[0].0;
        let Some(line_count) = file.count(line).filter(|_| line > 0) else { continue };
        for (block, (_, counts)) in shapes.iter().enumerate() {
            let taken = Tally::of_counts(counts.iter().copied());
            for (branch, count) in counts.iter().enumerate() {
                // `-` says that the line was never reached; genhtml refuses it on a line that ran.
                if line_count == 0 && taken.hit == 0 {
                    writeln!(out, "BRDA:{line},{block},{branch},-")?;
                } else {
                    writeln!(out, "BRDA:{line},{block},{branch},{count}")?;
                }
            }
            tally = tally + taken;
        }
    }
    writeln!(out, "BRF:{}\nBRH:{}", tally.found, tally.hit)
}

/// The record's branches. Of anonymous ones only the number taken is known, so the first stand for them.
fn branch_shapes(record: &Coverage) -> Cow<'_, [(u32, Vec<u64>)]> {
    let mut shapes = Cow::from(&record.branches);
    for &(line, found, hit) in &record.anonymous_branches {
        let (shapes, found) = (shapes.to_mut(), found.min(MAX_BRANCHES_PER_LINE) as usize);
        let first = shapes.partition_point(|shape| shape.0 < line);
        let same = shapes[first..].iter().take_while(|it| it.0 == line).position(|it| it.1.len() == found);
        if same.is_none() {
            shapes.insert(first, (line, iter::repeat_n(0, found).collect()));
        }
        let counts = &mut shapes[first + same.unwrap_or(0)].1;
        let lacking = (hit as usize).saturating_sub(counts.iter().filter(|count| **count > 0).count());
        counts.iter_mut().filter(|count| **count == 0).take(lacking).for_each(|count| *count = 1);
    }
    shapes
}

/// The format has no escapes, and a line break would start a record.
fn one_line(text: &str) -> Cow<'_, str> {
    // Without an early exit this compiles to vector code, and names are most of a C++ tracefile.
    if text.bytes().fold(false, |found, byte| found | (byte < b' ')) {
        text.replace(|character| character < ' ', "\u{FFFD}").into()
    } else {
        text.into()
    }
}
