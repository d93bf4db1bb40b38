//! Runs on several GPU families, merged.

use std::collections::BTreeMap;

use test_support::{numbers, records, text};

use crate::Lines;
use crate::project::{built, lines_by_gcov};

/// One field of the `family-coverage` records, by family.
fn by_family(stream: &str, field: &str) -> BTreeMap<String, Lines> {
    let mut families: BTreeMap<String, Lines> = BTreeMap::new();
    for record in records(stream, "family-coverage") {
        let lines = numbers(&record[field]).into_iter().map(|line| (text(&record["path"]), line));
        families.entry(text(&record["family"])).or_default().extend(lines);
    }
    families
}

#[test]
fn the_lines_that_only_one_family_reaches_are_those_of_gcov() {
    let sandbox = built(8);
    let ran = |variables| lines_by_gcov(&sandbox, variables).into_values().flatten().collect::<Lines>();
    let (newer, older) = (ran(""), ran("SHIFT=1"));
    let expected = |newer, older| BTreeMap::from([("mi300".to_owned(), newer), ("mi200".to_owned(), older)]);
    let only = expected(&newer - &older, &older - &newer);
    assert!(only.values().all(|lines| !lines.is_empty()));

    for grain in ["suite", "test"] {
        let run = format!("gpu-run build --coverage={grain} --sysroot");
        for merge in [
            format!("{run} mi300 | cov-merge >a; SHIFT=1 {run} mi200 | cov-merge >b; cov-merge a b"),
            format!("({run} mi300; SHIFT=1 {run} mi200) | cov-merge"),
            format!("SHIFT=1 {run} mi200 | cov-merge - a"),
        ] {
            let stream = sandbox.ok(&merge).stdout;
            assert_eq!(by_family(&stream, "hit"), expected(newer.clone(), older.clone()), "{merge}");
            assert_eq!(by_family(&stream, "only"), only, "{merge}");
        }
        assert!(by_family(&sandbox.read("a"), "only")["mi300"].is_empty());
    }
}

#[test]
fn the_reports_have_a_table_of_test_by_family_and_each_familys_own_lines() {
    let sandbox = built(8);
    sandbox.ok(r#"echo 'add_test(picky sh -c "test -z $SHIFT")' >>build/CTestTestfile.cmake
        gpu-run build --coverage --sysroot mi300 | cov-merge >a
        SHIFT=1 gpu-run build --coverage --sysroot mi200 | cov-merge >b; true"#);
    let summary = sandbox.run("cov-merge a b | report-render --markdown report.md").exits(1).stdout;
    for report in [summary, sandbox.read("report.md")] {
        let row = |words: &[&str]| {
            let in_order =
                |row: &str| words.iter().try_fold(row, |rest, word| Some(rest.split_once(word)?.1)).is_some();
            assert!(report.lines().any(in_order), "no row has {words:?}:\n{report}");
        };
        row(&["mi200", "mi300"]);
        row(&["picky", "failed", "passed"]);
        row(&["mi200", "main.c", "7"]);
    }
}
