//! The source lines that start with a label such as `case 1:`.
//!
//! PTX puts such a line in the block that falls into the label, so it would read as missed whenever it is reached by
//! a jump.

use std::collections::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LabelLine {
    Alone,
    WithCode,
}

/// By file and line.
pub type LabelLines = HashMap<(u32, u32), LabelLine>;

pub fn label_lines(source: &str) -> impl Iterator<Item = (u32, LabelLine)> {
    (1..).zip(source.lines()).filter_map(|(number, line)| Some((number, kind_of(line)?)))
}

fn kind_of(line: &str) -> Option<LabelLine> {
    // The colons of `A::b` end no label.
    let code = line.split("//").next()?.replace("::", "");
    let code = code.trim().trim_end_matches(['{', ' ']);
    let (label, _) = code.split_once(':')?;
    let is_name = label.chars().all(|character| character.is_alphanumeric() || character == '_');
    if (label.starts_with("case ") || is_name) && code.ends_with(':') && !code.contains(';') {
        return Some(LabelLine::Alone);
    }
    // Anything else may be the rest of a conditional expression.
    (label.starts_with("case ") || label == "default").then_some(LabelLine::WithCode)
}
