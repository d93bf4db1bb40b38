//! Changes within a function that only a test which runs the very line can notice.
//!
//! A declaration, a label or a moved brace changes the meaning of other lines, so this accepts a
//! short list of shapes and leaves all else to the whole function.

use lib_common::cpp::Token;

use super::same_text;

type Line<'a> = &'a [Token<'a>];

const JUMPS: [&str; 5] = ["return", "break", "continue", "throw", "delete"];
const STRUCTURE: [&str; 18] = [
    "{",
    "}",
    ";",
    "if",
    "else",
    "for",
    "while",
    "do",
    "switch",
    "case",
    "default",
    "goto",
    "try",
    "catch",
    "asm",
    "co_await",
    "co_yield",
    "static_assert",
];
/// After a name, each of these shows that the line declares nothing.
const USES: [&str; 19] =
    ["=", "(", "[", ".", "->", "++", "--", "<<", ">>", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="];
/// `assert` has code in some builds of a file and none in others.
const NO_NAMES: [&str; 2] = ["auto", "assert"];
/// Code with these is evaluated or compiled where its lines are not counted.
const UNCOUNTED: [&str; 6] = ["constexpr", "consteval", "static", "decltype", "__device__", "thread_local"];

/// Lines of the old body, one of which every affected test ran; `None` if that is not certain.
pub fn changed_lines(old: &[Token], new: &[Token]) -> Option<Vec<u32>> {
    let is_special =
        |token: &Token| token.is_directive() || UNCOUNTED.contains(&token.text) || token.text.ends_with("_LAMBDA");
    if old.iter().chain(new).any(is_special) {
        return None;
    }
    let (old, new) = (lines(old), lines(new));
    let is_same = |(a, b): &(&Line, &Line)| same_text(a, b);
    let start = old.iter().zip(&new).take_while(is_same).count();
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(is_same).count();
    let (removed, added) = (&old[start..old.len() - end], &new[start..new.len() - end]);
    let before = *old.get(start.checked_sub(1)?)?;

    if removed.len() == added.len() {
        let changed = (start..start + removed.len()).filter(|index| !same_text(old[*index], new[*index]));
        let confined = |index: usize| replaces(old[index - 1], old[index], new[index]).then_some(old[index][0].line);
        return changed.map(confined).collect();
    }
    if !ends_in(before, &[";", "{", "}"]) || !removed.iter().chain(added).all(|line| is_plain_statement(line)) {
        return None;
    }
    if !removed.is_empty() {
        return Some(removed.iter().map(|line| line[0].line).collect());
    }
    // New statements are reached only by way of the line before them, unless that one is conditional.
    let is_unconditional = || start >= 2 && ends_in(old[start - 2], &[";", "{", "}"]) && is_plain_statement(before);
    (is_unconditional() || (condition(before).is_some_and(|it| it.is_counted()) && ends_in(before, &["{"])))
        .then(|| vec![before[0].line])
}

fn lines<'a>(body: &'a [Token<'a>]) -> Vec<Line<'a>> {
    body.chunk_by(|a, b| a.line == b.line).collect()
}

fn ends_in(line: Line, texts: &[&str]) -> bool {
    line.last().is_some_and(|last| texts.contains(&last.text))
}

fn replaces(before: Line, old: Line, new: Line) -> bool {
    let is_label = ["case", "default"].contains(&before[0].text) && ends_in(before, &[":"]);
    if !is_label && !ends_in(before, &[";", "{", "}", "else"]) && condition(before).is_none() {
        return false;
    }
    match (condition(old), condition(new)) {
        (Some(was), Some(is)) => same_text(was.lead, is.lead) && same_text(was.tail, is.tail) && was.is_counted(),
        _ => is_plain_statement(old) && is_plain_statement(new),
    }
}

/// One whole statement that does something and declares nothing.
fn is_plain_statement(line: Line) -> bool {
    let [first, .., last] = line else { return false };
    let inner = &line[..line.len() - 1];
    if last.text != ";" || !is_expression(inner) {
        return false;
    }
    let name = inner.chunks(2).take_while(|pair| pair[0].is_word() && pair.get(1).is_some_and(|it| it.text == "::"));
    match &inner[2 * name.count()..] {
        _ if JUMPS.contains(&first.text) || ["++", "--", "*"].contains(&first.text) => true,
        // `type (*name)...` and `auto [a, b]` are declarations.
        [_, open, mark, ..] if open.text == "(" && ["*", "&"].contains(&mark.text) => false,
        [name, next, ..] => {
            name.is_word() && !name.is_macro() && !NO_NAMES.contains(&name.text) && USES.contains(&next.text)
        }
        _ => false,
    }
}

fn is_expression(tokens: Line) -> bool {
    let mut depth = 0;
    let stays_inside = tokens.iter().all(|token| {
        depth += i64::from(token.text == "(") - i64::from(token.text == ")");
        depth >= 0 && !STRUCTURE.contains(&token.text)
    });
    stays_inside && depth == 0
}

/// What surrounds the condition on a line such as `} else if (...) {`.
struct Condition<'a> {
    lead: Line<'a>,
    tail: Line<'a>,
}

impl Condition<'_> {
    /// With a constant, all the code of `} else if (...)` is the end of the block before it.
    fn is_counted(&self) -> bool {
        self.lead.len() == 1
    }
}

/// That of an `if` only: `while (true)` has code only for going round again.
fn condition(line: Line) -> Option<Condition> {
    let keyword = line.iter().position(|token| !["}", "else"].contains(&token.text))?;
    let (lead, rest) = line.split_at(keyword + 1);
    let (parenthesized, tail) = rest.split_at(rest.len() - usize::from(ends_in(rest, &["{"])));
    let [open, inner @ .., close] = parenthesized else { return None };
    let is_condition = line[keyword].text == "if" && open.text == "(" && close.text == ")";
    // `if (T x = ...)` would give the block a new name.
    (is_condition && is_expression(inner) && !inner.iter().any(|token| token.text == "="))
        .then_some(Condition { lead, tail })
}
