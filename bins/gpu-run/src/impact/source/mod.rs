//! Which functions a change to C or C++ code alters.
//!
//! Only a test that enters a function can notice a change to its body. All else in a file (types,
//! globals, macros, signatures) acts without a line of it being run, so it must stay the same.

pub mod calls;
mod outline;
#[cfg(test)]
mod tests;

use lib_common::cpp::{Token, tokens};

use self::calls::{Calls, Macros};
use self::outline::{Function, Outline};
use crate::baseline::MeasuredFile;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Changes {
    /// The first and the last line of each changed function in the old file, ascending.
    pub functions: Vec<(u32, u32)>,
    /// Functions use their own line numbers, and those moved.
    pub moves_line_numbers: bool,
}

/// What takes a line number from the place where it is used.
pub struct LineNumbers<'a> {
    uses: Calls<'a>,
    any_call_may: bool,
}

impl<'a> LineNumbers<'a> {
    pub fn new(macros: &'a Macros) -> Self {
        Self { uses: Calls::new(macros, &["__LINE__"]), any_call_may: macros.passes_line_numbers }
    }

    fn move_between(&self, old: &[Token], new: &[Token]) -> bool {
        !self.uses.statements(old).eq(self.uses.statements(new))
    }
}

/// An `Err` says why any test may be affected, going on from the file's name.
pub fn compare(old: &str, new: &str, measured: &MeasuredFile, line_numbers: &LineNumbers) -> Result<Changes, String> {
    let (old_tokens, new_tokens) = (tokens(old), tokens(new));
    let (Some(old), Some(new)) = (Outline::of(&old_tokens), Outline::of(&new_tokens)) else {
        return Err("has braces that do not pair up, so its functions cannot be told apart".into());
    };
    if !spelling(&old.skeleton).eq(spelling(&new.skeleton)) || old.functions.len() != new.functions.len() {
        let same = spelling(&old.skeleton).zip(spelling(&new.skeleton)).take_while(|(old, new)| old == new).count();
        let line = new.skeleton.get(same).or(new.skeleton.last()).map_or(1, |token| token.line);
        return Err(format!("changed outside a function body near line {line}: a macro, a global or a declaration"));
    }
    if line_numbers.move_between(&old.skeleton, &new.skeleton) {
        return Err("uses line numbers outside a function body, and they moved".into());
    }
    let (mut changes, offloads) = (Changes::default(), old.offloads_functions());
    for (before, after) in old.functions.iter().zip(&new.functions) {
        if spelling(before.body).eq(spelling(after.body)) {
            let has_moved = before.body.iter().zip(after.body).any(|(old, new)| old.line != new.line);
            changes.moves_line_numbers |=
                has_moved && (line_numbers.any_call_may || line_numbers.move_between(before.body, after.body));
        } else if let Some(what) = why_unproven(before, offloads, measured) {
            return Err(format!("changed in the function at line {}, {what}", after.first_line()));
        } else {
            changes.functions.push((before.first_own_line(), before.last_line()));
        }
    }
    Ok(changes)
}

/// The text of a file's longest function, which a copy keeps even if it drops the includes. Else all of the file.
pub fn sample(text: &str) -> &str {
    let tokens = tokens(text);
    let functions = Outline::of(&tokens).map(|outline| outline.functions).unwrap_or_default();
    let start_of = |token: &Token| token.text.as_ptr().addr() - text.as_ptr().addr();
    let texts = functions.iter().map(|it| &text[start_of(&it.head[0])..=start_of(&it.body[it.body.len() - 1])]);
    texts.max_by_key(|function| function.len()).unwrap_or(text)
}

/// Each token's text, and whether a blank comes before it within parentheses, where a macro may turn it into a string.
fn spelling<'a>(tokens: &'a [Token]) -> impl Iterator<Item = (&'a str, bool)> {
    let (mut depth, mut previous_end) = (0, std::ptr::null());
    tokens.iter().map(move |token| {
        let bytes = token.text.as_bytes().as_ptr_range();
        let is_spaced = depth > 0 && bytes.start != previous_end;
        depth += i64::from(token.text == "(") - i64::from(token.text == ")");
        previous_end = bytes.end;
        (token.text, is_spaced)
    })
}

/// Why the baseline's counts may miss a test that uses this function.
fn why_unproven(function: &Function, file_offloads: bool, measured: &MeasuredFile) -> Option<&'static str> {
    let (first, brace, last) = (function.first_line(), function.body[0].line, function.last_line());
    if function.is_gpu_code() || file_offloads || measured.gpu_lines.contains(brace) {
        return Some("which may run on a GPU, where lines are not counted");
    }
    if function.may_run_at_compile_time() {
        return Some("which the compiler may run");
    }
    if function.is_always_inlined() {
        return Some("whose inlined code may go uncounted");
    }
    let has_lines = |from: u32| (from..=last).any(|line| measured.lines.contains(line));
    // For clang's --coverage a function ends on its last line with code, not on its closing brace.
    let ends_here = |end: u32| end == last || end < last && !has_lines(end + 1);
    let mut starting_here = measured.functions.range((first, None)..=(brace, Some(u32::MAX)));
    if !has_lines(function.first_own_line()) || !starting_here.any(|(_, end)| end.is_none_or(ends_here)) {
        return Some("which the base did not measure at that place (it is unused or excluded, or the base is stale)");
    }
    None
}
