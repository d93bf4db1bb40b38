//! Where sources use certain functions or keywords, directly or through the project's macros.

use std::collections::{HashMap, HashSet};

use lib_common::cpp::{Token, tokens};
use memchr::memmem;

use super::outline::braced;

/// These count wherever they stand: as a keyword, a member or a template.
const KEYWORDS: [&str; 6] = ["throw", "__LINE__", "__COUNTER__", "get_future", "Throws", "ThrowsMessage"];
/// As a default argument, each of these takes the line number of the caller.
const CALLER_LINE_WORDS: [&str; 2] = ["__builtin_LINE", "source_location"];

/// The macros that a project defines.
#[derive(Clone, Default)]
pub struct Macros {
    names: HashSet<String>,
    /// For each word, the macros whose replacement has it.
    users: HashMap<String, HashSet<String>>,
    /// Some function may take its caller's line number.
    pub passes_line_numbers: bool,
}

impl Macros {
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
            self.names.insert(name.text.to_owned());
            self.add_user(name.text, replacement.iter().filter(|token| token.is_word()));
        }
    }

    /// Adds the `-D` options of a line of a build's rules.
    pub fn add_options(&mut self, line: &str) {
        for option in line.replace(['"', '\'', '\\'], "").split(" -").filter_map(|option| option.strip_prefix('D')) {
            self.add(&format!("#define {}", option.replacen('=', " ", 1)));
        }
    }

    pub fn add_user<'t>(&mut self, name: &str, words: impl IntoIterator<Item = &'t Token<'t>>) {
        for word in words {
            self.users.entry(word.text.to_owned()).or_default().insert(name.to_owned());
        }
    }

    pub fn defines(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// Those of all replacements.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.users.keys().map(String::as_str)
    }

    /// The macros that expand to one of the words, in any number of steps.
    pub fn users_of<'a>(&'a self, words: impl IntoIterator<Item = &'a str>) -> HashSet<&'a str> {
        let (mut macros, mut pending) = (HashSet::new(), Vec::from_iter(words));
        while let Some(word) = pending.pop() {
            let users = self.users.get(word).into_iter().flatten().map(String::as_str);
            pending.extend(users.filter(|name| macros.insert(*name)));
        }
        macros
    }
}

/// Some functions or keywords, and the macros that expand to one of them.
pub struct Calls<'a> {
    functions: HashSet<&'a str>,
    macros: HashSet<&'a str>,
}

impl<'a> Calls<'a> {
    pub fn new(project: &'a Macros, functions: &[&'a str]) -> Self {
        Self { functions: functions.iter().copied().collect(), macros: project.users_of(functions.iter().copied()) }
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
