//! What a changed file's path alone says.

use std::path::Path;

use anyhow::{Context, Result};
use glob::{MatchOptions, Pattern};
use lib_common::config::AffectedConfig;

const SOURCE_EXTENSIONS: [&str; 7] = ["c", "cc", "cpp", "cxx", "c++", "cu", "hip"];
const HEADER_EXTENSIONS: [&str; 11] = ["h", "hh", "hpp", "hxx", "h++", "cuh", "inl", "inc", "ipp", "tcc", "tpp"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Cmake,
    /// C, C++, HIP or CUDA that is compiled by itself.
    Source,
    Header,
    Python,
    Other,
}

impl Kind {
    pub fn of(path: &str) -> Self {
        let name = path.rsplit('/').next().unwrap_or_default().to_lowercase();
        match name.rsplit_once('.').map_or("", |(_, extension)| extension) {
            _ if ["cmakelists.txt", "cmakepresets.json"].contains(&&*name) || name.contains(".cmake") => Self::Cmake,
            extension if SOURCE_EXTENSIONS.contains(&extension) => Self::Source,
            extension if HEADER_EXTENSIONS.contains(&extension) => Self::Header,
            "py" => Self::Python,
            _ => Self::Other,
        }
    }
}

pub struct PathRules {
    pub harmless: Globs,
    pub affects_all: Globs,
}

impl PathRules {
    pub fn new(config: &AffectedConfig) -> Result<Self> {
        Ok(Self { harmless: Globs::new(&config.harmless.0)?, affects_all: Globs::new(&config.affects_all.0)? })
    }
}

/// As in .gitignore: a glob with no slash before its end matches at any depth, and a folder stands
/// for all that is in it.
pub struct Globs(Vec<(Pattern, bool)>);

impl Globs {
    fn new(globs: &[String]) -> Result<Self> {
        let compile = |glob: &String| {
            let trimmed = glob.trim_end_matches('/');
            let pattern = Pattern::new(trimmed.trim_start_matches("./").trim_start_matches('/'));
            Ok((pattern.with_context(|| format!("`{glob}` is no glob"))?, trimmed.contains('/')))
        };
        globs.iter().map(compile).collect::<Result<_>>().map(Self)
    }

    pub fn matches(&self, path: &str) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        Path::new(path).ancestors().any(|part| {
            self.0.iter().any(|(pattern, is_anchored)| {
                let subject = if *is_anchored { Some(part.as_os_str()) } else { part.file_name() };
                subject.is_some_and(|subject| pattern.matches_with(&subject.to_string_lossy(), options))
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_work_as_in_gitignore() {
        let globs = Globs::new(&["*.md", "docs/", "/LICENSE", "tools/*.sh", "../other/**"].map(String::from)).unwrap();
        for path in ["README.md", "a/b.md", "docs/a/b.png", "a/docs/b", "LICENSE", "tools/a.sh", "../other/a/b.c"] {
            assert!(globs.matches(path), "{path}");
        }
        for path in ["a.mdx", "docsy/a", "a/LICENSE", "tools/a/b.sh", "a/tools/b.sh", "../third/a.c"] {
            assert!(!globs.matches(path), "{path}");
        }
    }
}
