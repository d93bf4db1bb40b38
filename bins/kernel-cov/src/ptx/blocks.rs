//! Cuts a function into basic blocks, and finds the source lines of each.

use std::collections::{HashMap, HashSet};

use super::labels::{LabelLine, LabelLines};
use super::syntax::{Function, Instruction, Position, Statement};

const JUMPS: [&str; 5] = ["bra", "brx", "ret", "exit", "trap"];
const WAYS_OUT: [&str; 4] = ["ret", "exit", "trap", "call"];

/// A line in the function itself, which is copy 0, or in one of the inlined calls within it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Line {
    pub file: u32,
    pub line: u32,
    pub copy: u32,
}

impl Line {
    /// With -G no copy is marked, but an inlined function is nearly always defined earlier or in another file.
    pub fn is_in_body_of(&self, head: Self) -> bool {
        self.copy == 0 && self.file == head.file && self.line >= head.line
    }
}

#[derive(Debug, Default)]
pub struct Block {
    /// Where its counter can go.
    pub opening: Option<usize>,
    pub own: Vec<Line>,
    /// PTX gives a line only where it changes, so a block may go on with that of the blocks that lead to it.
    pub continued: Option<Line>,
    /// The lines with an instruction that is more than glue.
    pub working: Vec<Line>,
    /// Every thread that enters the function ends here, once.
    pub is_only_way_out: bool,
    /// It has nothing but a jump over other code.
    is_only_jump: bool,
}

/// Tells apart the inlined calls of one function, even two in one statement.
#[derive(Default)]
struct Copies<'a> {
    by_call: HashMap<(&'a str, Position), u32>,
    count: u32,
    /// The position that was given last, if no instruction has followed.
    announced: Option<Position>,
    head: Option<Line>,
    /// How many locations of the function's own body there have been.
    steps: u32,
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

    /// Also tells apart the copies that -G does not mark, by the function's own lines between them.
    fn guess(&mut self, line: Line) -> u32 {
        let is_own = line.is_in_body_of(*self.head.get_or_insert(line));
        self.steps += u32::from(is_own);
        if is_own || line.copy > 0 { line.copy } else { self.steps }
    }
}

/// The first is the function's entry. With `calls_may_exit`, a block also ends at a call.
pub fn of(function: &Function, calls_may_exit: bool, labels: &LabelLines) -> Vec<Block> {
    let (targets, has_one_way_out) = (jump_targets(function), has_one_way_out(function));
    let mut cutter = Cutter { may_continue: true, falls_through: true, ..Cutter::default() };
    for (at, statement) in function.statements.iter().enumerate() {
        match statement {
            Statement::Location { position, inlined } => cutter.add_location(*position, *inlined, labels),
            Statement::Label(label) if targets.contains(label) => cutter.add_target(label, labels),
            Statement::Instruction(jump) if jump.operation == "bra" && !targets.contains(jump.last_operand) => {
                cutter.add_instruction(jump);
            }
            Statement::Instruction(instruction) => {
                let Instruction { operation, last_operand, guard, .. } = instruction;
                let (is_jump, is_first) = (JUMPS.contains(operation), !cutter.has_code);
                cutter.add_instruction(instruction);
                (cutter.has_code, cutter.falls_through) = (true, !guard.is_empty() || !is_jump);
                if *operation == "bra" {
                    cutter.arrivals.entry(last_operand).or_default().push(cutter.current);
                    cutter.jumps_to_next = is_label(function.statements.get(at + 1), last_operand);
                    cutter.block.is_only_jump = is_first && guard.is_empty() && !cutter.jumps_to_next;
                }
                if is_jump || calls_may_exit && *operation == "call" {
                    cutter.block.is_only_way_out = has_one_way_out && *operation == "ret" && guard.is_empty();
                    cutter.end_block();
                }
            }
            Statement::Label(_) | Statement::Targets(_) => {}
        }
    }
    cutter.end_block();
    drop_borrowed_lines(&mut cutter.blocks);
    cutter.blocks
}

/// What is known so far, on the way through a function.
#[derive(Default)]
struct Cutter<'a> {
    blocks: Vec<Block>,
    block: Block,
    /// The block has an instruction, and one that is not a needless jump.
    has_instruction: bool,
    has_code: bool,
    copies: Copies<'a>,
    last_location: Option<(Position, Option<(&'a str, Position)>)>,
    /// The lines that were given since the last instruction.
    named: Vec<Line>,
    current: Option<Line>,
    is_at_line_0: bool,
    /// An instruction at the current location has been more than glue.
    has_worked: bool,
    /// The current line becomes the block's own once it does more than glue.
    is_own_if_working: bool,
    /// The positions in this block and in earlier ones, each with its copy.
    positions: Vec<(Position, u32)>,
    earlier_positions: HashSet<(Position, u32)>,
    /// The lines that the jumps to each label have come from.
    arrivals: HashMap<&'a str, Vec<Option<Line>>>,
    /// Every way into the block comes from the current line.
    may_continue: bool,
    falls_through: bool,
    jumps_to_next: bool,
}

impl<'a> Cutter<'a> {
    fn add_location(&mut self, position: Position, inlined: Option<(&'a str, Position)>, labels: &LabelLines) {
        let line = self.copies.line(position, inlined);
        // Code with no line of its own gets the location before it. The compiler repeats that one after a line 0, there
        // without its inlined call, and from sm_100 on where paths join, even if they do not come from it.
        let is_after_line_0 = std::mem::replace(&mut self.is_at_line_0, line.line == 0);
        let is_repeat = self.last_location.is_some_and(|(last, last_inlined)| {
            last == position && (last_inlined == inlined || is_after_line_0 && inlined.is_none())
        });
        if self.is_at_line_0 || is_repeat {
            return;
        }
        self.last_location = Some((position, inlined));
        self.current = Some(line).filter(|line| labels.get(&(line.file, line.line)) != Some(&LabelLine::Alone));
        (self.may_continue, self.has_worked) = (true, false);
        // The glue where all of a function's returns join has the position of the last one.
        let copy = self.copies.guess(line);
        self.is_own_if_working = self.earlier_positions.contains(&(position, copy));
        if !self.is_own_if_working {
            self.named.extend(self.current);
            self.positions.push((position, copy));
        }
    }

    fn add_target(&mut self, label: &str, labels: &LabelLines) {
        if self.has_instruction || self.blocks.is_empty() {
            self.end_block();
        }
        let from = self.arrivals.remove(label).unwrap_or_default();
        self.may_continue = (self.falls_through || !from.is_empty()) && from.iter().all(|line| *line == self.current);
        let has_label = self.current.is_some_and(|line| labels.contains_key(&(line.file, line.line)));
        self.is_own_if_working = has_label && self.jumps_to_next && !self.has_worked;
        self.falls_through = true;
    }

    fn add_instruction(&mut self, instruction: &Instruction) {
        let block = &mut self.block;
        block.opening = block.opening.or(instruction.opening);
        block.own.append(&mut self.named);
        (self.copies.announced, self.has_instruction, self.jumps_to_next) = (None, true, false);
        if self.is_at_line_0 || is_glue(instruction) {
            return;
        }
        if block.opening.is_some() {
            if std::mem::take(&mut self.is_own_if_working) {
                block.own.extend(self.current);
            } else if self.may_continue && block.own.is_empty() {
                block.continued = self.current;
            }
        }
        block.working.extend(self.current.filter(|line| block.working.last() != Some(line)));
        self.has_worked = true;
    }

    fn end_block(&mut self) {
        let (block, positions) = (std::mem::take(&mut self.block), std::mem::take(&mut self.positions));
        if !block.is_only_jump {
            self.earlier_positions.extend(positions);
        }
        self.blocks.push(block);
        (self.has_instruction, self.has_code, self.is_own_if_working) = (false, false, false);
    }
}

/// The compiler makes these where paths join, with no line of their own.
fn is_glue(instruction: &Instruction) -> bool {
    ["mov", "bra", "ret"].contains(&instruction.operation) || instruction.modifiers.starts_with("param")
}

/// When all of a branch's code is folded away, its jump may get the line of any other statement.
fn drop_borrowed_lines(blocks: &mut [Block]) {
    let with_code: HashSet<Line> =
        blocks.iter().filter(|block| !block.is_only_jump).flat_map(|block| block.own.iter().copied()).collect();
    for block in blocks.iter_mut().filter(|block| block.is_only_jump) {
        block.own.retain(|line| !with_code.contains(line));
    }
}

fn is_label(statement: Option<&Statement>, name: &str) -> bool {
    matches!(statement, Some(Statement::Label(label)) if *label == name)
}

/// Unoptimized code is full of jumps to the very next statement. Those alone need no new block, which saves a counter.
fn jump_targets<'a>(function: &Function<'a>) -> HashSet<&'a str> {
    let mut targets = HashSet::new();
    for (at, statement) in function.statements.iter().enumerate() {
        match statement {
            Statement::Instruction(jump) if is_label(function.statements.get(at + 1), jump.last_operand) => {}
            Statement::Instruction(jump) if jump.operation == "bra" => drop(targets.insert(jump.last_operand)),
            Statement::Targets(labels) => targets.extend(labels),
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
