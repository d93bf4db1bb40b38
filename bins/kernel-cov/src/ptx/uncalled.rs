//! Lets the functions that nothing calls be compiled, so that they can count as missed.
//!
//! Without separable compilation nvcc drops them, so they may use functions that are defined nowhere, as some of
//! Thrust's do. ptxas would refuse that.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::syntax::Syntax;

/// The edits that define each external function that no kernel can reach.
pub fn stand_ins(syntax: &Syntax) -> Vec<(Range<usize>, String)> {
    let reached = reached(syntax);
    let mut edits = Vec::new();
    for function in syntax.external_functions.iter().filter(|function| !reached.contains(function.name)) {
        edits.push((function.linkage.clone(), String::new()));
        edits.push((function.semicolon.clone(), "{ trap; }".to_owned()));
    }
    edits
}

/// Every word of the kernels and of the global declarations, and of the functions that those lead to.
fn reached<'a>(syntax: &Syntax<'a>) -> HashSet<&'a str> {
    let by_name: HashMap<_, _> = syntax.functions.iter().map(|function| (function.name, function)).collect();
    let kernels = syntax.functions.iter().filter(|function| function.is_kernel).map(|kernel| kernel.name);
    let mut pending = Vec::from_iter(kernels.chain(syntax.global_words.iter().copied()));
    let mut reached = HashSet::new();
    while let Some(word) = pending.pop() {
        if reached.insert(word)
            && let Some(function) = by_name.get(word)
        {
            pending.extend(&function.words);
        }
    }
    reached
}
