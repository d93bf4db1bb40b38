//! The structure of a PTX module: its files, its functions and their statements.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

use super::tokens::{Token, unquoted};
use crate::runtime::TABLE;

/// Those of a kernel that decide how many registers it may use.
const LAUNCH_BOUNDS: [&str; 4] = [".maxntid", ".reqntid", ".maxnreg", ".minnctapersm"];

#[derive(Default)]
pub struct Syntax<'a> {
    pub files: BTreeMap<u32, Vec<u8>>,
    pub functions: Vec<Function<'a>>,
    /// Those of aliases and of the values of variables, which is how a vtable names its functions.
    pub global_words: HashSet<&'a str>,
    /// It was compiled with -G, and does not say what was inlined.
    pub is_debug: bool,
    /// The strings of its line table, which are the names of the functions that were inlined.
    pub inlined_names: HashSet<Vec<u8>>,
    /// Where declarations may start.
    pub header_end: Option<usize>,
    /// The name of the runtime's table, and its declaration from the state space on.
    pub table: Option<(&'a str, Range<usize>)>,
}

pub struct Function<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    pub has_launch_bounds: bool,
    /// With its braces.
    pub body: Range<usize>,
    pub statements: Vec<Statement<'a>>,
    /// All that its body has.
    pub words: HashSet<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

pub enum Statement<'a> {
    Location {
        position: Position,
        /// The function that was inlined, and where.
        inlined: Option<(&'a str, Position)>,
    },
    Label(&'a str),
    /// The labels of a jump table.
    Targets(Vec<&'a str>),
    Instruction(Instruction<'a>),
}

pub struct Instruction<'a> {
    /// Without its modifiers, as `bra` for `bra.uni`.
    pub operation: &'a str,
    pub modifiers: &'a str,
    pub last_operand: &'a str,
    /// The text before its name, as `@!%p `. It is empty if the instruction always runs.
    pub guard: Range<usize>,
    /// Where other code may go before it. Nothing may come between the steps of a call or of inline assembly.
    pub opening: Option<usize>,
}

struct Parser<'t, 'a>(&'t [Token<'a>]);

impl<'t, 'a> Parser<'t, 'a> {
    fn peek(&mut self) -> Option<Token<'a>> {
        while self.0.first()?.text == "\n" {
            self.0 = &self.0[1..];
        }
        self.0.first().copied()
    }

    fn take(&mut self, count: usize) -> &'t [Token<'a>] {
        let (taken, rest) = self.0.split_at(count.min(self.0.len()));
        self.0 = rest;
        taken
    }

    fn line(&mut self) -> &'t [Token<'a>] {
        self.take(self.0.iter().position(|token| token.text == "\n").unwrap_or(self.0.len()))
    }

    /// Up to and with the first token that is one of `ends`.
    fn through(&mut self, ends: &[&str]) -> Result<&'t [Token<'a>]> {
        let end = self.0.iter().position(|token| ends.contains(&token.text));
        Ok(self.take(end.with_context(|| format!("it ends before a `{}`", ends[0]))? + 1))
    }

    /// Up to and with the `;` that ends it, or the `{` or `=` that starts its content.
    fn declaration(&mut self) -> Result<&'t [Token<'a>]> {
        let all = self.0;
        // A kernel's pragma ends with a semicolon too.
        while matches!(self.through(&[";", "{", "="])?, [_, .., pragma, _, _] if pragma.text == ".pragma") {}
        Ok(&all[..all.len() - self.0.len()])
    }

    fn body(&mut self) -> Result<Vec<Statement<'a>>> {
        let mut statements = Vec::new();
        // Inline assembly may open a brace in one statement and close it in another.
        let (mut depth, mut own_depth, mut scope_start) = (0_usize, 0_usize, None);
        let mut after_previous = None;
        loop {
            let first = self.peek().context("a function has no end")?;
            match first.text {
                "}" if depth == 0 => {
                    self.take(1);
                    return Ok(statements);
                }
                "{" | "}" => {
                    let step = if self.take(1)[0].text == "{" { 1 } else { -1 };
                    depth = depth.saturating_add_signed(step);
                    if !first.is_inline_asm {
                        scope_start = Some(first.start).filter(|_| own_depth == 0).or(scope_start);
                        own_depth = own_depth.saturating_add_signed(step);
                    }
                }
                ";" => drop(self.take(1)),
                ".loc" => {
                    let line = self.line();
                    statements.push(location(line).context("a .loc has an unknown form")?);
                    if !first.is_inline_asm && own_depth == 0 {
                        after_previous = self.0.first().map(|line_end| line_end.range().end);
                    }
                }
                _ if self.0.get(1).is_some_and(|next| next.text == ":") => {
                    statements.push(Statement::Label(self.take(2)[0].text));
                    // A loop within inline assembly is entered once, from its start.
                    after_previous = after_previous.filter(|_| first.is_inline_asm);
                }
                ".branchtargets" => statements.push(Statement::Targets(texts(self.through(&[";"])?).collect())),
                directive if directive.starts_with('.') => drop(self.through(&[";"])?),
                _ => {
                    let opening = match (first.is_inline_asm, own_depth) {
                        (false, 0) => Some(first.start),
                        (false, _) => scope_start.take(),
                        (true, _) => after_previous,
                    };
                    after_previous = None;
                    statements.push(Statement::Instruction(instruction(self.through(&[";"])?, opening)?));
                }
            }
        }
    }
}

fn texts<'a>(tokens: &[Token<'a>]) -> impl Iterator<Item = &'a str> {
    tokens.iter().map(|token| token.text).filter(|text| *text != "\n")
}

fn instruction<'a>(tokens: &[Token<'a>], opening: Option<usize>) -> Result<Instruction<'a>> {
    let words = Vec::from_iter(texts(tokens));
    let unguarded = match &words[..] {
        ["@", "!", _, rest @ ..] | ["@", _, rest @ ..] | rest => rest,
    };
    let [name, ..] = unguarded else { bail!("a guard has no instruction") };
    ensure!(name.starts_with(|first: char| first.is_ascii_lowercase()), "`{name}` is not an instruction");
    let (operation, modifiers) = name.split_once('.').unwrap_or((name, ""));
    let starts = Vec::from_iter(tokens.iter().filter(|token| token.text != "\n").map(|token| token.start));
    Ok(Instruction {
        operation,
        modifiers,
        last_operand: words[words.len().saturating_sub(2)],
        guard: starts[0]..starts[words.len() - unguarded.len()],
        opening,
    })
}

fn location<'a>(tokens: &[Token<'a>]) -> Option<Statement<'a>> {
    let words = Vec::from_iter(texts(tokens));
    let position = |at: usize| {
        let number = |offset: usize| words.get(at + offset)?.parse().ok();
        Some(Position { file: number(0)?, line: number(1)?, column: number(2)? })
    };
    let after = |keyword: &str| words.iter().position(|word| *word == keyword).map(|at| at + 1);
    let inlined = match after("inlined_at") {
        Some(at) => Some((*words.get(after("function_name")?)?, position(at)?)),
        None => None,
    };
    Some(Statement::Location { position: position(1)?, inlined })
}

/// The first word outside parentheses that is no directive.
fn declared_name<'a>(header: &[Token<'a>]) -> Option<&'a str> {
    let mut depth = 0;
    texts(header).find(|text| {
        depth += i32::from(*text == "(") - i32::from(*text == ")");
        depth == 0 && *text != ")" && !text.starts_with('.')
    })
}

pub fn parse<'a>(tokens: &[Token<'a>]) -> Result<Syntax<'a>> {
    let (mut parser, mut syntax) = (Parser(tokens), Syntax::default());
    while let Some(first) = parser.peek() {
        match first.text {
            ".version" | ".target" => syntax.is_debug |= texts(parser.line()).any(|text| text == "debug"),
            ".address_size" => {
                let [_, bits] = parser.line() else { bail!("its .address_size has an unknown form") };
                ensure!(bits.text == "64", "only 64-bit addresses are supported");
                syntax.header_end = Some(bits.range().end);
            }
            ".file" => {
                let [_, number, name, ..] = parser.line() else { bail!("a .file has an unknown form") };
                syntax.files.insert(number.text.parse().context("a .file has no number")?, unquoted(name.text));
            }
            ".section" => {
                let section = parser.through(&["}"])?;
                if texts(section).nth(1) == Some(".debug_str") {
                    let bytes = Vec::from_iter(texts(section).filter_map(|text| text.parse::<u8>().ok()));
                    syntax.inlined_names.extend(bytes.split(|byte| *byte == 0).map(Vec::from));
                }
            }
            "{" | "}" | "=" => bail!("unexpected `{}`", first.text),
            _ => {
                let header = parser.declaration()?;
                let (has, last) = (|word| texts(header).any(|text| text == word), header[header.len() - 1]);
                if last.text == "=" {
                    syntax.global_words.extend(texts(parser.through(&[";"])?));
                } else if last.text == "{" {
                    ensure!(has(".entry") || has(".func"), "`{}` starts a block that is not a function", first.text);
                    let (rest, statements) = (parser.0, parser.body()?);
                    let body = &rest[..rest.len() - parser.0.len()];
                    syntax.functions.push(Function {
                        name: declared_name(header).context("a function has no name")?,
                        is_kernel: has(".entry"),
                        has_launch_bounds: LAUNCH_BOUNDS.into_iter().any(has),
                        body: last.start..body[body.len() - 1].range().end,
                        statements,
                        words: texts(body).collect(),
                    });
                } else if first.text == ".alias" {
                    syntax.global_words.extend(texts(header));
                } else if let Some(name) = texts(header).find(|text| text.contains(TABLE))
                    && let Some(space) = header.iter().find(|token| token.text == ".global")
                {
                    syntax.table = Some((name, space.start..last.range().end));
                }
            }
        }
    }
    Ok(syntax)
}
