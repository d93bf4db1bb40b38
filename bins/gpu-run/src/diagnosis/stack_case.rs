//! The Catch2 or doctest case that a sanitizer stopped. Neither gets to name it, but the stack leads to its source.

use std::path::Path;
use std::sync::LazyLock;

use lib_common::records::{Case, CaseStatus};
use lib_common::text;
use regex::Regex;

use super::excerpt::pattern;
use super::framework::case;

static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    let names = "DOCTEST_ANON_(?:FUNC|CLASS)_|CATCH2_INTERNAL_TEST_|C_A_T_C_H_+T_E_S_T_";
    pattern(&format!(r"^ *#[0-9]+ .*(?:{names})[^ ]* (/.+?):([0-9]+)"))
});
static DEFINITION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\b(\w*TEST_CASE\w*|SCENARIO\w*)\s*\([^")]*"((?:[^"\\]|\\.)*)""#));

/// The place in the first frame that is a case.
#[derive(Default)]
pub struct StackCase(Option<(String, usize)>);

impl StackCase {
    pub fn take(&mut self, line: &str) {
        if self.0.is_none()
            && line.trim_start().starts_with('#')
            && let Some(found) = FRAME.captures(line)
        {
            self.0 = found[2].parse().ok().map(|number| (found[1].to_owned(), number));
        }
    }

    pub fn find(self) -> Option<Case> {
        let (file, line) = self.0.filter(|(file, _)| Path::new(file).is_file())?;
        let source = text::read_string(Path::new(&file), text::MAX_SETTINGS_BYTES).ok()?;
        let above: String = source.split_inclusive('\n').take(line).collect();
        let found = DEFINITION.captures_iter(&above).last()?;
        let prefix = if found[1].starts_with("SCENARIO") { "Scenario: " } else { "" };
        Some(case(&format!("{prefix}{}", found[2].replace("\\\"", "\"")), CaseStatus::Crashed))
    }
}
