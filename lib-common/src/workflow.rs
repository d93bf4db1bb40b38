//! Findings as GitHub Actions annotations.

use std::env;
use std::path::Path;

use crate::records::{Finding, Severity};
use crate::terminal;

pub fn in_workflow() -> bool {
    env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

/// One workflow command with its newline, which the runner obeys on stdout and on stderr.
pub fn annotation(finding: &Finding) -> String {
    let level = match finding.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
    };
    let file = finding.file.as_deref().map(|file| format!("file={},", property(&in_workspace(file))));
    let line = finding.line.filter(|_| file.is_some()).map(|line| format!("line={line},"));
    let place = format!("{}{}", file.unwrap_or_default(), line.unwrap_or_default());
    format!("::{level} {place}title={}::{}\n", property(&finding.code), data(&finding.message))
}

/// GitHub shows an annotation beside the code only if its path is the repository's.
fn in_workspace(file: &str) -> String {
    let relative = env::var_os("GITHUB_WORKSPACE").filter(|workspace| !workspace.is_empty()).and_then(|workspace| {
        let resolved = || Some((Path::new(file).canonicalize().ok()?, Path::new(&workspace).canonicalize().ok()?));
        let below = |file: &Path, top: &Path| file.strip_prefix(top).ok().map(|rest| rest.display().to_string());
        below(Path::new(file), Path::new(&workspace)).or_else(|| resolved().and_then(|(file, top)| below(&file, &top)))
    });
    relative.unwrap_or_else(|| file.to_owned())
}

/// A command's message.
pub fn data(text: &str) -> String {
    terminal::inert(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A"))
}

/// The value of one of a command's properties.
pub fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_text_cannot_end_the_command() {
        let finding = Finding::warning("x", "50%\n::error::no").in_file("a,b::c.txt").at_line(3);
        assert_eq!(annotation(&finding), "::warning file=a%2Cb%3A%3Ac.txt,line=3,title=x::50%25%0A::error::no\n");
    }
}
