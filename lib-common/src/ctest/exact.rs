//! Selecting one test by its name.

/// A CTest regular expression that matches only this name.
pub fn exact_pattern(name: &str) -> String {
    let mut pattern = "^".to_owned();
    for character in name.chars() {
        if r"\^$.[]()|*+?".contains(character) {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    pattern + "$"
}
