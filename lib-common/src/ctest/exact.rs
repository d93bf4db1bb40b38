//! Selecting one test by its name.

/// A CTest regular expression that matches only this name.
pub fn exact_pattern(name: &str) -> String {
    let mut pattern = "^".to_owned();
    for character in name.chars() {
        match character {
            // In a shell, brackets need plainer quoting than a backslash does.
            '$' | '.' | '(' | ')' | '|' | '*' | '+' | '?' => pattern.extend(['[', character, ']']),
            '\\' | '^' | '[' | ']' => pattern.extend(['\\', character]),
            _ => pattern.push(character),
        }
    }
    pattern + "$"
}
