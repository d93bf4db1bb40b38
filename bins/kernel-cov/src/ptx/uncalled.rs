//! The functions that no kernel can reach. They are kept only so that they can count as missed.
//!
//! Without separable compilation nvcc drops them, so they may hold what ptxas would refuse: instructions for a newer
//! GPU, or calls to functions that are defined nowhere, as some of Thrust's do.

use std::collections::HashMap;
use std::ops::Range;

use super::syntax::Syntax;

pub const EMPTY_BODY: &str = "{ trap; }";

/// The positions of their bodies.
pub fn bodies(syntax: &Syntax) -> Vec<Range<usize>> {
    let mut unreached: HashMap<_, _> = syntax.functions.iter().map(|function| (function.name, function)).collect();
    let kernels = syntax.functions.iter().filter(|function| function.is_kernel).map(|kernel| kernel.name);
    let mut pending = Vec::from_iter(kernels.chain(syntax.global_words.iter().copied()));
    while let Some(word) = pending.pop() {
        if let Some(function) = unreached.remove(word) {
            pending.extend(&function.words);
        }
    }
    unreached.values().map(|function| function.body.clone()).collect()
}
