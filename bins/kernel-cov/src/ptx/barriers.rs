//! Works around a fault in the barriers that the threads of a warp may reach separately, as those of cooperative groups.
//!
//! If a warp has split and passes the same such barrier twice in a row, one part can pass the second time without the
//! other. That gives wrong results or a hang on an H100, with ptxas 12.6, 13.0 and 13.2. Unoptimized code meets the
//! fault far more often, since a warp stays split after some of its threads call a function with an atomic operation.

use super::syntax::{Function, Instruction, Statement};

/// A barrier waits for the whole warp anyway. Every part of the warp must get here, which it does unless it reaches
/// the barrier in an object that we did not compile.
const WAIT_FOR_WARP: &str = "bar.warp.sync 0xffffffff; ";

/// What to insert into `ptx`, and where.
pub fn warp_waits<'a>(ptx: &'a str, function: &'a Function) -> impl Iterator<Item = (usize, String)> {
    function.statements.iter().filter_map(move |statement| match statement {
        Statement::Instruction(barrier) if is_unaligned_barrier(barrier) => {
            Some((barrier.guard.start, format!("{}{WAIT_FOR_WARP}", &ptx[barrier.guard.clone()])))
        }
        _ => None,
    })
}

/// `bar`, which `__syncthreads` uses, is always aligned.
fn is_unaligned_barrier(instruction: &Instruction) -> bool {
    instruction.operation == "barrier" && !instruction.modifiers.split('.').any(|modifier| modifier == "aligned")
}
