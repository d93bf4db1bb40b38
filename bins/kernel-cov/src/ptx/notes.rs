//! Gives a counter to each block that has a line of the project, and notes which lines each counter stands for.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};
use lib_common::kernel_data::{DeviceFunction, LineCopy, ModuleFile};
use lib_common::text;

use super::blocks::{self, Block, Line};
use super::labels::{LabelLines, label_lines};
use super::syntax::{Function, Statement, Syntax};

#[derive(Default)]
pub struct Numbering {
    /// For each counter, where in the PTX its probe goes.
    pub openings: Vec<usize>,
    /// By their number in the PTX, and only those of the project.
    pub files: BTreeMap<u32, ModuleFile>,
    labels: LabelLines,
}

impl Numbering {
    pub fn add_file(&mut self, number: u32, path: &[u8]) {
        // A `#line` may name anything.
        let file = Some(Path::new(OsStr::from_bytes(path))).filter(|file| file.is_file());
        let source = file.and_then(|file| text::read(file).ok()).unwrap_or_default();
        self.labels.extend(label_lines(&source).map(|(line, kind)| ((number, line), kind)));
        self.files.insert(number, ModuleFile { path: text::from_bytes(path).into_owned(), ..ModuleFile::default() });
    }

    /// `mentions` says how often the module has each word.
    pub fn add_functions(&mut self, syntax: &Syntax, mentions: &HashMap<&str, usize>) -> Result<()> {
        let functions = &syntax.functions;
        let calls_may_exit = functions.iter().any(|function| !function.is_kernel && blocks::exits(function));
        let all_blocks =
            Vec::from_iter(functions.iter().map(|function| blocks::of(function, calls_may_exit, &self.labels)));
        let mut users: HashMap<(u32, u32), usize> = HashMap::new();
        for blocks in &all_blocks {
            let lines: HashSet<_> = own_lines(blocks).map(|line| (line.file, line.line)).collect();
            for line in lines {
                *users.entry(line).or_default() += 1;
            }
        }
        for (function, blocks) in functions.iter().zip(&all_blocks) {
            let was_inlined = if syntax.is_debug {
                head_of(function).is_some_and(|head| looks_inlined(head, blocks, &users))
            } else {
                syntax.inlined_names.contains(function.name.as_bytes())
            };
            // The compiler keeps a copy of a function that it has inlined everywhere.
            let is_spare = was_inlined && !function.is_kernel && mentions[function.name] == 1;
            self.add_function(function, blocks, is_spare).with_context(|| format!("in {}", function.name))?;
        }
        Ok(())
    }

    fn add_function(&mut self, function: &Function, blocks: &[Block], is_spare: bool) -> Result<()> {
        let head = head_of(function).filter(|head| self.files.contains_key(&head.file));
        let mut lines: BTreeMap<Line, LineCopy> = BTreeMap::new();
        let (mut entry, mut of_first_block) = (None, None);
        for (at, block) in blocks.iter().enumerate() {
            let is_counted = |line: &&Line| self.files.contains_key(&line.file);
            let own = Vec::from_iter(block.own.iter().filter(is_counted));
            let continued = block.continued.iter().find(is_counted).filter(|line| !own.contains(line));
            if own.is_empty() && continued.is_none() {
                continue;
            }
            let counter = match of_first_block {
                // The two blocks run equally often, and in a short kernel one probe less is much of the cost.
                Some(counter) if block.is_only_way_out => counter,
                _ => {
                    self.openings.push(block.opening.context("a block has no place for a counter")?);
                    self.openings.len() as u32 - 1
                }
            };
            if at == 0 {
                of_first_block = Some(counter);
            }
            entry = entry.or(Some(counter));
            for line in own {
                let counters = &mut lines.entry(*line).or_default().own;
                if counters.last() != Some(&counter) {
                    counters.push(counter);
                }
            }
            if let Some(line) = continued {
                lines.entry(*line).or_default().continued.push(counter);
            }
        }
        if let Some((head, counter)) = head.zip(entry) {
            let in_body = lines.keys().filter(|line| line.file == head.file && line.copy == 0);
            let end_line = in_body.map(|line| line.line).max().unwrap_or(head.line);
            let function =
                DeviceFunction { name: function.name.to_owned(), line: head.line, end_line, counter, is_spare };
            self.files.entry(head.file).or_default().functions.push(function);
            if is_spare {
                lines.remove(&head);
                // The inlined copies have no code for a last line that only returns a constant or a variable.
                let last = Line { line: end_line, ..head };
                if !blocks.iter().any(|block| block.working.contains(&last)) {
                    lines.remove(&last);
                }
            }
        }
        for (Line { file, line, .. }, copy) in lines {
            self.files.entry(file).or_default().lines.push(LineCopy { line, ..copy });
        }
        Ok(())
    }
}

/// Whether other functions have all of its lines. `users` says how many functions have each.
fn looks_inlined(head: Line, blocks: &[Block], users: &HashMap<(u32, u32), usize>) -> bool {
    let is_shared = |line: &Line| users[&(line.file, line.line)] > 1;
    own_lines(blocks).all(|line| *line == head || is_shared(line))
        && own_lines(blocks).any(|line| line.is_in_body_of(head) && is_shared(line))
}

fn own_lines(blocks: &[Block]) -> impl Iterator<Item = &Line> {
    blocks.iter().flat_map(|block| &block.own)
}

/// The line that declares it.
fn head_of(function: &Function) -> Option<Line> {
    match function.statements.first()? {
        Statement::Location { position, inlined: None } if position.line > 0 => {
            Some(Line { file: position.file, line: position.line, copy: 0 })
        }
        _ => None,
    }
}
