//! Cuts a function into basic blocks, and finds the source lines of each.

use std::collections::{HashMap, HashSet};

use super::syntax::{Function, Instruction, Position, Statement};

const JUMPS: [&str; 5] = ["bra", "brx", "ret", "exit", "trap"];
const WAYS_OUT: [&str; 4] = ["ret", "exit", "trap", "call"];
/// The compiler makes these where paths join, with no line of their own.
const GLUE: [&str; 3] = ["mov", "bra", "ret"];

/// A line in the function itself, which is copy 0, or in one of the inlined calls within it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    pub file: u32,
    pub line: u32,
    pub copy: u32,
}

#[derive(Debug, Default)]
pub struct Block {
    /// Where its counter can go.
    pub opening: Option<usize>,
    pub own: Vec<Line>,
    /// PTX gives a line only where it changes, so a block may go on with that of the blocks that lead to it.
    pub continued: Option<Line>,
    /// Every thread that enters the function ends here, once.
    pub is_only_way_out: bool,
}

/// By file and line, those that hold only a label such as `case 1:`. PTX puts such a line in the block that falls
/// into the label, so it would read as missed whenever it is reached by a jump.
pub type LabelLines = HashSet<(u32, u32)>;

pub fn label_lines(source: &str) -> impl Iterator<Item = u32> {
    let is_label = |line: &str| {
        let code = line.split("//").next().unwrap_or_default().trim().trim_end_matches(['{', ' ']);
        let is_name = |name: &str| name.chars().all(|character| character.is_alphanumeric() || character == '_');
        code.strip_suffix(':').is_some_and(|label| label.starts_with("case ") && !label.contains(';') || is_name(label))
    };
    source.lines().zip(1..).filter(move |(line, _)| is_label(line)).map(|(_, number)| number)
}

/// Tells apart the inlined calls of one function, even two in one statement.
#[derive(Default)]
struct Copies<'a> {
    by_call: HashMap<(&'a str, Position), u32>,
    count: u32,
    /// The position that was given last, if no instruction has followed.
    announced: Option<Position>,
}

impl<'a> Copies<'a> {
    fn line(&mut self, position: Position, inlined: Option<(&'a str, Position)>) -> Line {
        let copy = inlined.map_or(0, |call| {
            // The compiler gives the position of a call just before its first instruction, and at no later one.
            if self.announced == Some(call.1) || !self.by_call.contains_key(&call) {
                self.count += 1;
                self.by_call.insert(call, self.count);
            }
            self.by_call[&call]
        });
        self.announced = Some(position);
        Line { file: position.file, line: position.line, copy }
    }
}

/// The first is the function's entry. With `calls_may_exit`, a block also ends at a call.
pub fn of(function: &Function, calls_may_exit: bool, labels: &LabelLines) -> Vec<Block> {
    let (targets, has_one_way_out) = (jump_targets(function), has_one_way_out(function));
    let (mut blocks, mut block, mut copies) = (Vec::new(), Block::default(), Copies::default());
    let (mut named, mut current) = (Vec::new(), None);
    // The lines that the jumps to each label have come from so far.
    let mut arrivals: HashMap<&str, Vec<Option<Line>>> = HashMap::new();
    let (mut may_continue, mut falls_through, mut is_empty) = (true, true, true);
    for statement in &function.statements {
        match statement {
            Statement::Location { position, inlined } => {
                let is_code = |line: &Line| line.line > 0 && !labels.contains(&(line.file, line.line));
                current = Some(copies.line(*position, *inlined)).filter(is_code);
                named.extend(current);
                may_continue = true;
            }
            Statement::Label(label) if targets.contains(label) => {
                if !is_empty || blocks.is_empty() {
                    blocks.push(std::mem::take(&mut block));
                }
                let from = arrivals.remove(label).unwrap_or_default();
                may_continue = (falls_through || !from.is_empty()) && from.iter().all(|line| *line == current);
                (falls_through, is_empty) = (true, true);
            }
            Statement::Instruction(jump) if jump.operation == "bra" && !targets.contains(jump.last_operand) => {
                block.opening = block.opening.or(jump.opening);
                block.own.append(&mut named);
                (copies.announced, is_empty) = (None, false);
            }
            Statement::Instruction(Instruction { operation, last_operand, guard, opening, .. }) => {
                let is_predicated = !guard.is_empty();
                block.opening = block.opening.or(*opening);
                block.own.append(&mut named);
                if block.own.is_empty() && block.opening.is_some() && may_continue && !GLUE.contains(operation) {
                    block.continued = current;
                }
                if *operation == "bra" {
                    arrivals.entry(last_operand).or_default().push(current);
                }
                let is_jump = JUMPS.contains(operation);
                (copies.announced, falls_through) = (None, is_predicated || !is_jump);
                is_empty = is_jump || calls_may_exit && *operation == "call";
                if is_empty {
                    block.is_only_way_out = has_one_way_out && *operation == "ret" && !is_predicated;
                    blocks.push(std::mem::take(&mut block));
                }
            }
            Statement::Label(_) | Statement::Targets(_) => {}
        }
    }
    blocks.push(block);
    blocks
}

/// Unoptimized code is full of jumps to the very next statement. Those alone need no new block, which saves a counter.
fn jump_targets<'a>(function: &Function<'a>) -> HashSet<&'a str> {
    let mut targets = HashSet::new();
    for (at, statement) in function.statements.iter().enumerate() {
        match (statement, function.statements.get(at + 1)) {
            (Statement::Instruction(jump), Some(Statement::Label(next))) if jump.last_operand == *next => {}
            (Statement::Instruction(jump), _) if jump.operation == "bra" => drop(targets.insert(jump.last_operand)),
            (Statement::Targets(labels), _) => targets.extend(labels),
            _ => {}
        }
    }
    targets
}

/// A call counts as a way out, since a function of another object may end the thread.
fn has_one_way_out(function: &Function) -> bool {
    let leaves = |it: &&Statement| matches!(it, Statement::Instruction(it) if WAYS_OUT.contains(&it.operation));
    function.statements.iter().filter(leaves).count() == 1
}

/// Whether a thread can end inside it, without returning.
pub fn exits(function: &Function) -> bool {
    function.statements.iter().any(|it| matches!(it, Statement::Instruction(it) if it.operation == "exit"))
}
