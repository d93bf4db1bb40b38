//! Cycles in a directed graph, found without recursion: a chain of tests can be very long.

const NAMES_SHOWN: usize = 10;

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    NotYet,
    OnPathAt(usize),
    Done,
}

/// Cycles that share no node, each in the order of its edges; none only if the graph has none.
pub fn find(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut visits = vec![Visit::NotYet; edges.len()];
    let mut cycles = Vec::new();
    for root in 0..edges.len() {
        if visits[root] != Visit::NotYet {
            continue;
        }
        visits[root] = Visit::OnPathAt(0);
        let mut path = vec![(root, edges[root].iter())];
        // A cycle that began above this depth would run through one that was already found.
        let mut free_from = 0;
        while let Some((node, targets)) = path.last_mut() {
            let Some(&target) = targets.next() else {
                visits[*node] = Visit::Done;
                path.pop();
                free_from = free_from.min(path.len());
                continue;
            };
            match visits[target] {
                Visit::NotYet => {
                    visits[target] = Visit::OnPathAt(path.len());
                    path.push((target, edges[target].iter()));
                }
                Visit::OnPathAt(depth) if depth >= free_from => {
                    cycles.push(path[depth..].iter().map(|(node, _)| *node).collect());
                    free_from = path.len();
                }
                Visit::OnPathAt(_) | Visit::Done => {}
            }
        }
    }
    cycles
}

/// Such as `a -> b -> a`, with the end of a long cycle left out.
pub fn text<'a>(members: &[usize], name: impl Fn(usize) -> &'a str) -> String {
    let names: Vec<&str> = members.iter().take(NAMES_SHOWN).map(|member| name(*member)).collect();
    format!("{}{} -> {}", names.join(" -> "), if members.len() > NAMES_SHOWN { " -> ..." } else { "" }, names[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn can_be_ordered(edges: &[Vec<usize>]) -> bool {
        let mut is_placed = vec![false; edges.len()];
        for _ in edges {
            for (node, targets) in edges.iter().enumerate() {
                is_placed[node] = targets.iter().all(|target| is_placed[*target]);
            }
        }
        !is_placed.contains(&false)
    }

    #[test]
    fn finds_real_cycles_exactly_when_no_order_exists() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let size = random.usize(1..9);
            let edges: Vec<Vec<usize>> =
                (0..size).map(|_| (0..random.usize(0..3)).map(|_| random.usize(0..size)).collect()).collect();
            let cycles = find(&edges);
            assert_eq!(cycles.is_empty(), can_be_ordered(&edges), "{edges:?}");
            let mut is_taken = vec![false; size];
            for cycle in &cycles {
                for (node, next) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
                    assert!(edges[*node].contains(next) && !std::mem::replace(&mut is_taken[*node], true), "{edges:?}");
                }
            }
        }
    }

    #[test]
    fn a_long_ring_needs_no_stack() {
        let edges: Vec<Vec<usize>> = (0..200_000).map(|node| vec![(node + 1) % 200_000]).collect();
        assert_eq!(find(&edges).iter().map(Vec::len).collect::<Vec<_>>(), [200_000]);
    }
}
