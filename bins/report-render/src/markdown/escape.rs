//! Users' text in GitHub's Markdown.
//!
//! A backslash does not stop GitHub from making a mention of `@name` or a link of `#1`. Only code does.

use lib_common::terminal::inert;

use crate::phrases::shortened;

const MAX_NAME_CHARS: usize = 300;
const MAX_PROSE_CHARS: usize = 1000;

/// A name or a path as a code span.
pub fn code(text: &str) -> String {
    let text = inert(&shortened(text, MAX_NAME_CHARS));
    let fence = "`".repeat(longest_backtick_run(&text) + 1);
    let pad = if text.is_empty() || text.starts_with(['`', ' ']) || text.ends_with(['`', ' ']) { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// A sentence, for any place but the start of a line. Each word that Markdown could act on becomes code.
pub fn prose(text: &str) -> String {
    let text = shortened(text, MAX_PROSE_CHARS);
    let parts: Vec<&str> = text.split('`').collect();
    // Two code spans that touch would merge their fences, so only tidy quoting is kept as such.
    let is_tidy = parts.len() % 2 == 1
        && parts.iter().enumerate().all(|(position, part)| {
            let is_first_or_last = position == 0 || position == parts.len() - 1;
            !part.is_empty() || is_first_or_last
        })
        && parts.iter().step_by(2).enumerate().all(|(position, part)| {
            let mut words = part.split(char::is_whitespace);
            (position == 0 || words.clone().next().is_some_and(is_plain))
                && (position == parts.len() / 2 || words.next_back().is_some_and(is_plain))
        });
    if !is_tidy {
        return words(&text);
    }
    parts.iter().enumerate().map(|(position, part)| if position % 2 == 1 { code(part) } else { words(part) }).collect()
}

fn words(text: &str) -> String {
    let word = |word: &str| if is_plain(word) { word.to_owned() } else { code(word) };
    text.split(char::is_whitespace).map(word).collect::<Vec<_>>().join(" ")
}

fn is_plain(word: &str) -> bool {
    let is_harmless = |character: char| character.is_alphanumeric() || ",.;'\"()%/-+=?…".contains(character);
    let lower = word.to_lowercase();
    let names_issue = lower.split("gh-").skip(1).any(|rest| rest.starts_with(|it: char| it.is_ascii_digit()));
    let becomes_link = names_issue || lower.contains("www.");
    word.strip_suffix(':').unwrap_or(word).chars().all(is_harmless) && !becomes_link
}

/// A name inside raw HTML, such as a `<summary>`, where Markdown is not read.
pub fn html_code(text: &str) -> String {
    let text = inert(&shortened(text, MAX_NAME_CHARS));
    format!("<code>{}</code>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}

/// A log as a fenced block that nothing in it can close.
pub fn block(text: &str) -> String {
    let text = lib_common::terminal::inert_lines(text);
    let fence = "`".repeat(longest_backtick_run(&text).max(2) + 1);
    format!("{fence}text\n{text}\n{fence}\n")
}

/// A table's row, of cells that are Markdown already.
pub fn row<C: AsRef<str>>(cells: impl IntoIterator<Item = C>) -> String {
    let cells: String = cells.into_iter().map(|cell| format!("| {} ", cell.as_ref().replace('|', "\\|"))).collect();
    cells + "|\n"
}

/// A table's first two lines. A title that begins with `>` makes its column right-aligned.
pub fn header<T: AsRef<str>>(titles: &[T]) -> String {
    let rule = |title: &T| if title.as_ref().starts_with('>') { "--:" } else { "---" };
    row(titles.iter().map(|title| title.as_ref().trim_start_matches('>'))) + &row(titles.iter().map(rule))
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}
