//! Which test and which GPU family ran which line, and merges of shards.
#![allow(clippy::unwrap_used)]

#[path = "../html/browser.rs"]
#[allow(dead_code)]
mod browser;
mod demo;
mod families;
mod map;
mod project;
mod raw;
mod remerging;
mod scratch;
mod shards;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use test_support::{numbers, of_kinds, records, text};

/// Paths and lines.
type Lines = BTreeSet<(String, u64)>;

/// The lines of each test, as a stream's map has them.
fn lines_by_test(stream: &str) -> BTreeMap<String, Lines> {
    let [index] = &records(stream, "test-index")[..] else { panic!("not one `test-index`:\n{stream}") };
    let mut by_test: BTreeMap<String, Lines> = BTreeMap::new();
    for map in records(stream, "test-map") {
        assert_eq!(map["index"], index["id"]);
        for group in map["groups"].as_array().unwrap() {
            for test in numbers(&group["tests"]) {
                let lines = numbers(&group["lines"]).into_iter().map(|line| (text(&map["path"]), line));
                by_test.entry(text(&index["tests"][test as usize])).or_default().extend(lines);
            }
        }
    }
    by_test
}

/// Every count, the map and the families' lines.
#[track_caller]
fn everything(stream: &str) -> Vec<Value> {
    of_kinds(stream, &["coverage", "coverage-total", "test-index", "test-map", "family-coverage"])
}
