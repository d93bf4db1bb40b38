//! docs/findings.md ends with the table of codes, which this test generates.

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs};

use clap::ValueEnum;
use lib_common::codes::{self, Code, Level};
use lib_common::config::LabelRule;

const MARK: &str =
    "<!-- Generated from lib-common/src/codes.rs by: UPDATE_DOCS=1 cargo test --test findings_page -->\n";

fn row(code: &Code) -> String {
    let severity = match code.level {
        Level::Warning => "warning".to_owned(),
        Level::OtherError => "error".to_owned(),
        _ => format!("error, status {}", code.status().0),
    };
    let can_warn = if code.can_warn { "; allows `--warn`" } else { "" };
    format!("| `{}` | {severity}{can_warn} | {} |\n", code.name, code.advice.replace('|', "\\|"))
}

#[test]
fn the_page_lists_every_code() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/findings.md");
    let committed = fs::read_to_string(&path).unwrap();
    let mut page = committed.split_once(MARK).unwrap().0.to_owned() + MARK;
    for (title, codes) in codes::SECTIONS {
        page += &format!("\n## {title}\n\n| Code | Severity | What happened, and what to do |\n|---|---|---|\n");
        page.extend(codes.iter().map(row));
    }
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == page, "run: UPDATE_DOCS=1 cargo test --test findings_page");
}

#[test]
fn no_name_is_there_twice() {
    let names: BTreeSet<&str> = codes::all().map(|code| code.name).collect();
    assert_eq!(names.len(), codes::all().count());
}

#[test]
fn each_label_rule_has_a_code_of_its_own() {
    let names: BTreeSet<&str> = LabelRule::value_variants().iter().map(|rule| rule.code().name).collect();
    assert_eq!(names.len(), LabelRule::value_variants().len());
}
