//! The codes of warnings and reasons, which scripts rely on.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use regex_lite::Regex;

const MANUAL: &str = include_str!("../../docs/stat.md");

/// The first argument of each `Wording::new` and `Wording::brief` at or below `path`.
fn codes_in(path: &Path) -> Vec<String> {
    if let Ok(entries) = fs::read_dir(path) {
        return entries.flat_map(|entry| codes_in(&entry.unwrap().path())).collect();
    }
    let source = fs::read_to_string(path).unwrap();
    let product = source.split("#[cfg(test)]").next().unwrap();
    let call = Regex::new(r#"Wording::(?:new|brief)\(\s*(?:"([a-z0-9_]+)")?"#).unwrap();
    let complaint = format!("in {}, give each code as a literal in snake_case", path.display());
    let codes = call.captures_iter(product).map(|found| found.get(1).expect(&complaint).as_str());
    codes.map(String::from).collect()
}

fn codes() -> Vec<String> {
    codes_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"))
}

#[test]
fn no_two_messages_share_a_code() {
    let mut seen = BTreeSet::new();
    for code in codes() {
        assert!(seen.insert(code.clone()), "`{code}` is used twice: give the newer one its own");
    }
}

#[test]
fn the_manual_lists_every_code_and_no_other() {
    let section = MANUAL.split("\n## ").find(|section| section.starts_with("Codes")).unwrap();
    let rows = section.lines().filter(|line| line.starts_with("| `"));
    let first_cells = rows.filter_map(|row| row.split('|').nth(1));
    let listed = first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    let listed: BTreeSet<String> = listed.map(String::from).collect();
    let used: BTreeSet<String> = codes().into_iter().collect();
    let mut edits = String::new();
    for code in used.difference(&listed) {
        edits += &format!("\nadd a row: | `{code}` | What it means |");
    }
    for code in listed.difference(&used) {
        edits += &format!("\nremove `{code}`, which no message has");
    }
    assert!(edits.is_empty(), "in docs/stat.md, under \"Codes\":{edits}");
}
