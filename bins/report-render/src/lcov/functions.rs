//! The function records of a tracefile.
//!
//! The 1.x form has no end lines, so genhtml 2 takes a function to reach to the next one, and stops if the
//! lines there contradict its count. A lambda that never ran, in a function that did, is the usual case.

use std::borrow::Cow;
use std::io::{self, Write};

use lib_common::cpp::demangle;
use lib_common::records::{Coverage, Function, Tally};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{one_line, push_numbers};

/// genhtml 2 spares a function whose name has this, in a file with one of these endings.
const LAMBDA_SIGN: &str = "{lambda(";
const C_ENDINGS: &[&str] = &["c", "h", "i", "C", "H", "I", "icc", "cpp", "cc", "cxx", "hh", "hpp", "hxx"];

/// Returns how many functions had to be left out.
pub fn write(out: &mut Vec<u8>, record: &Coverage) -> io::Result<usize> {
    let (named, left_out) = acceptable(record);
    for (function, name) in &named {
        push_named(out, "FN:", function.line.into(), name);
    }
    for (function, name) in &named {
        push_named(out, "FNDA:", function.count, name);
    }
    let tally = Tally::of_counts(named.iter().map(|(function, _)| function.count));
    writeln!(out, "FNF:{}\nFNH:{}", tally.found, tally.hit)?;
    Ok(left_out)
}

fn push_named(out: &mut Vec<u8>, key: &str, number: u64, name: &str) {
    push_numbers(out, key, &[number]);
    out.push(b',');
    out.extend_from_slice(name.as_bytes());
    out.push(b'\n');
}

/// It works backwards, because a function that is spared or left out lengthens the one before it.
fn acceptable(record: &Coverage) -> (Vec<(&Function, Cow<'_, str>)>, usize) {
    let is_c = record.path.rsplit_once('.').is_some_and(|(_, ending)| C_ENDINGS.contains(&ending));
    let (mut named, mut left_out, mut end) = (Vec::with_capacity(record.functions.len()), 0, record.lines.len());
    for copies in record.functions_by_place().collect::<Vec<_>>().into_iter().rev() {
        let start = record.lines.partition_point(|(line, _)| *line < copies[0].line);
        let agrees = copies.iter().any(|it| it.count > 0) == record.lines[start..end].iter().any(|it| it.1 > 0);
        let is_spared = |name: &str| is_c && name.contains(LAMBDA_SIGN);
        if copies[0].line == 0 {
            left_out += 1;
        } else if agrees && start < record.lines.len() {
            named.extend(copies.iter().rev().map(|copy| (copy, one_line(&copy.name))));
            if !copies.iter().all(|copy| is_spared(&copy.name)) {
                end = start;
            }
        } else if copies.iter().all(|copy| is_spared(&demangle(&copy.name))) {
            named.extend(copies.iter().rev().map(|copy| (copy, one_line(&demangle(&copy.name)).into_owned().into())));
        } else {
            left_out += 1;
        }
    }
    named.reverse();
    tell_apart(&mut named);
    (named, left_out)
}

/// The format keys on the name alone. Demanglers take the suffix for a clone's.
fn tell_apart(named: &mut [(&Function, Cow<'_, str>)]) {
    let mut seen = FxHashSet::with_capacity_and_hasher(named.len(), FxBuildHasher);
    let repeats: Vec<usize> = (0..named.len()).filter(|position| !seen.insert(&*named[*position].1)).collect();
    for position in repeats {
        let (function, name) = &mut named[position];
        *name = format!("{name}.{}", function.line).into();
    }
}
