//! How far a change to C or C++ code reaches.
//!
//! Only a test that enters a function can notice a change to its body. All else in a file (types,
//! globals, macros, signatures) acts without a line of it being run, so it must stay the same.

mod outline;
mod statements;
#[cfg(test)]
mod tests;

use lib_common::cpp::{Token, tokens};

use self::outline::{Function, Outline};
use crate::baseline::MeasuredFile;

const LINE_NUMBER_WORDS: [&str; 3] = ["__LINE__", "__builtin_LINE", "source_location"];

/// Lines of the old file: a test that ran none of them cannot notice the change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Line(u32),
    Function {
        first: u32,
        last: u32,
    },
    /// The file uses its own line numbers, and they moved.
    LineNumbers,
}

/// An `Err` says why any test may be affected, going on from the file's name.
pub fn compare(old: &str, new: &str, measured: &MeasuredFile) -> Result<Vec<Reach>, String> {
    let (old_tokens, new_tokens) = (tokens(old), tokens(new));
    let (Some(old), Some(new)) = (Outline::of(&old_tokens), Outline::of(&new_tokens)) else {
        return Err("has braces that do not pair up, so its functions cannot be told apart".into());
    };
    if !same_text(&old.skeleton, &new.skeleton) || old.functions.len() != new.functions.len() {
        let same = old.skeleton.iter().zip(&new.skeleton).take_while(|(old, new)| old.text == new.text).count();
        let line = new.skeleton.get(same).or(new.skeleton.last()).map_or(1, |token| token.line);
        return Err(format!("changed outside a function body near line {line}: a macro, a global or a declaration"));
    }
    let mut reaches = Vec::new();
    for (before, after) in old.functions.iter().zip(&new.functions).filter(|(a, b)| !same_text(a.body, b.body)) {
        if let Some(what) = unvouched(before, &old, measured) {
            return Err(format!("changed in the function at line {}, {what}", after.first_line()));
        }
        let lines = statements::changed_lines(before.body, after.body).filter(|lines| {
            counts_each_line(before, measured) && lines.iter().all(|line| measured.lines.contains(*line))
        });
        match lines {
            Some(lines) => reaches.extend(lines.into_iter().map(Reach::Line)),
            None => reaches.push(Reach::Function { first: before.first_own_line(), last: before.last_line() }),
        }
    }
    if !line_number_uses(&old_tokens).eq(line_number_uses(&new_tokens)) {
        reaches.push(Reach::LineNumbers);
    }
    Ok(reaches)
}

fn same_text(a: &[Token], b: &[Token]) -> bool {
    a.iter().map(|token| token.text).eq(b.iter().map(|token| token.text))
}

/// Why the baseline's counts may miss a test that uses this function.
fn unvouched(function: &Function, file: &Outline, measured: &MeasuredFile) -> Option<&'static str> {
    let head_lines = function.first_line()..=function.body[0].line;
    if function.is_gpu_code() || file.offloads_functions() || measured.gpu_lines.contains(*head_lines.end()) {
        return Some("which may run on a GPU, where lines are not counted");
    }
    if function.may_run_at_compile_time() {
        return Some("which the compiler may run");
    }
    let is_this = |(first, last): &(u32, Option<u32>)| {
        head_lines.contains(first) && last.is_none_or(|last| last == function.last_line())
    };
    let has_lines = (function.first_own_line()..=function.last_line()).any(|line| measured.lines.contains(line));
    (!has_lines || !measured.functions.keys().any(is_this))
        .then_some("which the base did not measure at that place (it is unused or excluded, or the base is stale)")
}

/// One instantiation of a template may fold away a line that another counts, and a lambda needs
/// no mark to run on a GPU.
fn counts_each_line(function: &Function, measured: &MeasuredFile) -> bool {
    let (first, last) = (function.first_line(), function.last_line());
    let within = measured.functions.range((first, None)..=(last, Some(u32::MAX)));
    within.map(|(_, copies)| copies.len()).sum::<usize>() == 1
        && !(first..=last).any(|line| measured.gpu_lines.contains(line))
}

/// Where the file's line numbers are used; a macro of the file's own may use them on any line.
fn line_number_uses<'a>(tokens: &'a [Token]) -> impl Iterator<Item = u32> + 'a {
    let uses = |token: &Token| LINE_NUMBER_WORDS.iter().any(|word| token.text.contains(word));
    let is_indirect =
        tokens.iter().any(|token| uses(token) && (token.is_directive() || token.text == "source_location"));
    tokens.iter().filter(move |token| is_indirect || uses(token)).map(|token| token.line)
}
