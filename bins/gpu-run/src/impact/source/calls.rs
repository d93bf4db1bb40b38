//! Where sources use certain functions or keywords, directly or through the project's macros.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use lib_common::cpp::{Token, tokens};
use lib_common::languages::FileKind;
use memchr::memmem;

use super::outline::braced;
use crate::impact::build_files::read;

/// These count wherever they stand: as a keyword, a member or a template.
const KEYWORDS: [&str; 5] = ["throw", "__LINE__", "get_future", "Throws", "ThrowsMessage"];
/// As a default argument, each of these takes the line number of the caller.
const CALLER_LINE_WORDS: [&str; 2] = ["__builtin_LINE", "source_location"];

/// The macros that a project defines.
#[derive(Default)]
pub struct Macros {
    /// For each word, the macros whose replacement has it.
    users: HashMap<String, HashSet<String>>,
    /// Some function may take its caller's line number.
    pub passes_line_numbers: bool,
}

impl Macros {
    /// Those of every C and C++ file below `root` that git does not ignore.
    pub fn under(root: &Path) -> Self {
        let mut macros = Self::default();
        for entry in ignore::Walk::new(root).flatten() {
            let kind = FileKind::of(entry.file_name().to_str().unwrap_or_default());
            if matches!(kind, FileKind::Source | FileKind::Header) {
                macros.add(&read(entry.path()).unwrap_or_default());
            }
        }
        macros
    }

    pub fn add(&mut self, text: &str) {
        self.passes_line_numbers |= CALLER_LINE_WORDS.iter().any(|word| text.contains(word));
        for start in memmem::find_iter(text.as_bytes(), "define") {
            if !text[..start].trim_end_matches([' ', '\t']).ends_with('#') {
                continue;
            }
            let rest = &text[start + "define".len()..];
            let mut line_ends = rest.match_indices('\n').map(|(end, _)| end);
            let end = line_ends.find(|end| !rest[..*end].trim_end_matches('\r').ends_with('\\')).unwrap_or(rest.len());
            // `#` would begin a directive, which is one token.
            let definition = rest[..end].replace('#', " ");
            let tokens = tokens(&definition);
            let Some((name, replacement)) = tokens.split_first() else { continue };
            for word in replacement.iter().filter(|token| token.is_word()) {
                self.users.entry(word.text.to_owned()).or_default().insert(name.text.to_owned());
            }
        }
    }
}

/// Some functions or keywords, and the macros that expand to one of them.
pub struct Calls<'a> {
    functions: HashSet<&'a str>,
    macros: HashSet<&'a str>,
}

impl<'a> Calls<'a> {
    pub fn new(project: &'a Macros, functions: &[&'a str]) -> Self {
        let (mut macros, mut pending) = (HashSet::new(), functions.to_vec());
        while let Some(word) = pending.pop() {
            let users = project.users.get(word).into_iter().flatten().map(String::as_str);
            pending.extend(users.filter(|name| macros.insert(*name)));
        }
        Self { functions: functions.iter().copied().collect(), macros }
    }

    /// The first and the last line of each use. Compilers may count a call on any line of its statement.
    pub fn statements<'t>(&'t self, tokens: &'t [Token]) -> impl Iterator<Item = (u32, u32)> + 't {
        let mut next = 0;
        std::iter::from_fn(move || {
            let start = (next..tokens.len()).find(|position| self.is_use(tokens, *position))?;
            let rest = &tokens[start..];
            if rest[0].text == "catch" {
                next = start + 1;
                return Some(handler_lines(rest));
            }
            let end = rest.iter().position(|token| token.text == ";" || token.text == "}").unwrap_or(rest.len() - 1);
            next = start + end + 1;
            Some((rest[0].line, rest[end].line))
        })
    }

    fn is_use(&self, tokens: &[Token], position: usize) -> bool {
        let word = tokens[position].text;
        if !self.functions.contains(word) {
            return self.macros.contains(word);
        }
        let is_member = position > 0 && [".", "->"].contains(&tokens[position - 1].text);
        KEYWORDS.contains(&word) || !is_member && tokens.get(position + 1).is_some_and(|next| next.text == "(")
    }
}

/// Leaves out the line of the `catch` if it can, since that often ends the `try` too.
fn handler_lines(from_catch: &[Token]) -> (u32, u32) {
    let brace = from_catch.iter().position(|token| token.text == "{").unwrap_or_default();
    let first = from_catch[0].line;
    let last = braced(&from_catch[brace..]).and_then(<[Token]>::last).map_or(u32::MAX, |token| token.line);
    (last.min(first.saturating_add(1)), last)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_are_found_through_macros_but_not_in_members_strings_or_comments() {
        let mut macros = Macros::default();
        macros.add("#  define RUN(x) \\\r\n do { puts(#x); system(x); } while (0)\n#define twice RUN(a); RUN(b)\n");
        macros.add("#define NAME \"system\"\n#define LOOP LOOP\n#define");
        let text = "a.system(1);\nint system;\n// system()\nputs(NAME); LOOP;\nstd::system(\n\"x\");\nf();\ntwice;";
        let found: Vec<_> = Calls::new(&macros, &["system"]).statements(&tokens(text)).collect();
        assert_eq!(found, [(5, 6), (8, 8)]);
    }
}
