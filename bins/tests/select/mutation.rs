//! A short run of the mutation proof in scripts/bench.

use test_support::{Sandbox, repository, tool};

#[test]
#[ignore = "needs Debian's source of Jansson"]
fn every_test_that_a_seeded_change_to_jansson_breaks_is_chosen() {
    let sandbox = Sandbox::new().with_tool("cmake").with_tool("ninja");
    let sandbox = sandbox.with_env("SOURCE", tool("jansson-source")).with_env("SCRIPTS", repository().join("scripts"));
    let outcome = sandbox.ok(
        r#"python3 "$SCRIPTS/bench/mutate.py" Jansson "$SOURCE" --files 'src/*.[ch]' --changes 6 --seed 2 -- \
           -DCMAKE_C_FLAGS=--coverage -DJANSSON_BUILD_DOCS=OFF -DJANSSON_BUILD_SHARED_LIBS=ON \
           -DCMAKE_LINK_DEPENDS_NO_SHARED=ON"#,
    );
    let cells: Vec<u32> = outcome.stdout.split('|').filter_map(|cell| cell.trim().parse().ok()).collect();
    let [_tests, changes, breaking, _failures, missed, widened] = cells[..] else { panic!("{}", outcome.stdout) };
    assert!(changes == 6 && breaking > 0 && missed == 0 && widened < changes, "{}", outcome.stdout);
}
