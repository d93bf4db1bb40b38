//! Changed files that the build itself copies or runs. The map shows neither under the file's path.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use aho_corasick::AhoCorasick;
use lib_common::languages::FileKind;

use super::build_files::{BuildFiles, file_name, read};
use super::symbols::Symbols;

pub struct Original<'a> {
    pub path: &'a str,
    /// Text by which a copy is recognized, from before and after the change.
    pub samples: [&'a str; 2],
    /// The names of the sources that it is compiled as part of.
    pub compiled_in: Vec<&'a str>,
}

/// Says how the build uses one of the files, other than by compiling it.
pub fn find(build: &BuildFiles, root: &Path, originals: &[Original]) -> Option<String> {
    let by_name: HashMap<&str, &str> = originals.iter().map(|file| (file_name(file.path), file.path)).collect();
    let inputs: BTreeSet<String> = build.rules.iter().flat_map(|rules| inputs_of_generators(rules)).collect();
    if let Some(path) = inputs.iter().find_map(|name| by_name.get(name.as_str())) {
        return Some(format!("{path} is an input of CMake or of a custom command, which may copy it"));
    }
    let is_python = |path: &str| FileKind::of(path) == FileKind::Python;
    if let Some(file) = originals.iter().find(|file| is_python(file.path))
        && let Some(script) = inputs.iter().find(|name| is_python(name))
    {
        return Some(format!("{} may be imported by {script}, which the build uses", file.path));
    }
    // A custom command also waits for the libraries of its target, which it does not run.
    for program in
        inputs.iter().filter(|name| !name.contains(".so")).filter_map(|it| build.executables.get(it)).flatten()
    {
        let linked = Symbols::of(program).map(|symbols| symbols.sources).unwrap_or_default();
        if let Some(file) = originals.iter().find(|file| file.compiled_in.iter().any(|name| linked.contains(*name))) {
            return Some(format!("{} is part of {}, which the build may run", file.path, build.shown(program)));
        }
    }

    let samples = originals.iter().flat_map(|file| file.samples.map(|sample| (sample, file.path)));
    let (samples, owners): (Vec<&str>, Vec<&str>) = samples.filter(|(sample, _)| !sample.is_empty()).unzip();
    let Ok(searcher) = AhoCorasick::new(samples) else {
        return Some("the change is too large to look for copies of its files".to_owned());
    };
    for source in &build.sources {
        let text = read(source).unwrap_or_default().replace("\r\n", "\n");
        // Downloaded dependencies often have files of the same name.
        let is_dependency = source.starts_with(build.top.join("_deps"));
        let namesake = source.file_name().and_then(|name| by_name.get(name.to_str()?)).filter(|_| !is_dependency);
        let quoted = searcher.find_overlapping_iter(&text).map(|found| &owners[found.pattern()]);
        let is_other = |path: &&&str| root.join(path).canonicalize().ok().as_ref() != Some(source);
        if let Some(path) = namesake.into_iter().chain(quoted).find(is_other) {
            return Some(format!("{path} may be copied to {} in the build", build.shown(source)));
        }
    }
    None
}

/// The names of the files that CMake reads when it configures, and of those that custom commands make files with.
fn inputs_of_generators(rules: &Path) -> Vec<String> {
    let text = read(rules).unwrap_or_default();
    if rules.ends_with("Makefile.cmake") {
        return text.lines().map(|line| file_name(line.trim().trim_matches('"')).to_owned()).collect();
    }
    let (mut names, mut makes_file) = (Vec::new(), false);
    for mut line in text.lines().filter(|line| !line.starts_with('#')) {
        // An indented line belongs to the rule above it.
        if !line.starts_with([' ', '\t']) {
            let (output, inputs) = line.split_once(':').unwrap_or_default();
            let is_custom = if rules.ends_with("build.make") {
                !inputs.ends_with("/link.txt")
            } else {
                inputs.starts_with(" CUSTOM_COMMAND") || inputs.starts_with(" RERUN_CMAKE")
            };
            // Objects, and targets such as `format` that make nothing, are named under CMakeFiles.
            makes_file = is_custom && !output.is_empty() && !output.contains("CMakeFiles/");
            line = inputs;
        }
        if makes_file {
            let line = line.replace("$ ", "\0").replace("\\ ", "\0");
            names.extend(line.split([' ', '\t', '"']).map(|word| file_name(word).replace('\0', " ")));
        }
    }
    names
}
