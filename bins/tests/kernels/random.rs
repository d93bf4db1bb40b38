//! Random control flow, with the host's run of the same source as the oracle.

use test_support::{Outcome, Sandbox};

use crate::project::{copy, lines, record};

/// Writes `random.cu`, and gives how often each of its lines runs, from the first on.
pub fn write_source(sandbox: &Sandbox, seed: u32, functions: u32) -> Vec<u64> {
    copy(sandbox, "random/.");
    let host = sandbox.ok(&format!(
        "python3 generate.py {seed} {functions} >random.cu && g++ -w -x c++ random.cu -o on_host && ./on_host"
    ));
    host.stdout.lines().map(|count| count.parse().unwrap()).collect()
}

/// No count may be too high. A few are too low, since nvcc removes code whose result is not used.
#[track_caller]
pub fn assert_counts_follow(truth: &[u64], sandbox: &Sandbox, merged: &Outcome, adjusted: impl Fn(u64) -> u64) {
    let (source, counts) = (sandbox.read("random.cu"), lines(&record(merged, "all", "random.cu")));
    let (mut missed, mut equal, mut too_low) = (0, 0, Vec::new());
    for ((number, text), runs) in (1..).zip(source.lines()).zip(truth) {
        let is_marked = !text.starts_with('#') && (text.contains("RAN") || text.contains("VALUE"));
        let Some(&count) = counts.get(&number).filter(|_| is_marked) else { continue };
        assert!(count <= *runs, "line {number} ran {runs} times, not {count}: {text}");
        if adjusted(count) < adjusted(*runs) {
            too_low.push(number);
        } else {
            equal += 1;
            missed += usize::from(count == 0);
        }
    }
    assert!(missed > 200 && equal > missed + 200 && too_low.len() * 200 < equal, "{equal}, {missed}, {too_low:?}");
}
