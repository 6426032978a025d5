//! Keeps the reference in docs/command-line.md equal to the program's own help.

use std::process::Command;

use plori_testkit::process::stdout_of;

use crate::PLORI;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/command-line.md");
const START: &str = "## Reference\n";

/// The entries under one heading of a command's help, each with its description.
fn entries(help: &str, heading: &str) -> Vec<(String, String)> {
    let section =
        help.split_once(&format!("\n{heading}:\n")).map_or("", |(_, rest)| rest.split("\n\n").next().unwrap());
    // A long name pushes its description onto the next line.
    let section = section.replace(&format!("\n{:10}", ""), "  ");
    let entry = |line: &str| {
        let (name, description) = line.trim().split_once("  ").unwrap_or((line.trim(), ""));
        (name.to_owned(), description.trim().replace("=]", "]").replace('|', r"\|"))
    };
    section.lines().map(entry).filter(|(name, _)| name != "help" && !name.ends_with("--help")).collect()
}

fn rows(path: &[String], inherited: &[(String, String)], table: &mut String) {
    let help = stdout_of(Command::new(PLORI).args(path).arg("-h").env_clear().env("COLUMNS", "1000"));
    let own = [entries(&help, "Arguments"), entries(&help, "Options")].concat();
    for (name, description) in own.iter().filter(|entry| !path.is_empty() && !inherited.contains(entry)) {
        *table += &format!("| &emsp;`{}` | {description} |\n", name.replace('|', r"\|"));
    }
    for (name, description) in entries(&help, "Commands") {
        let path = [path, &[name]].concat();
        *table += &format!("| **`plori {}`** | {description} |\n", path.join(" "));
        rows(&path, &own, table);
    }
}

#[test]
fn the_reference_lists_every_command_and_option() {
    let mut table = String::from("\n| Command or option | Meaning |\n| --- | --- |\n");
    rows(&[], &[], &mut table);
    assert!(table.contains("`plori admin key create`") && table.contains("`--base <REV>` | The branch"), "{table}");
    let page = std::fs::read_to_string(PAGE).unwrap();
    let (prose, listed) = page.split_once(START).unwrap();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(PAGE, format!("{prose}{START}{table}")).unwrap();
    }
    assert!(listed == table, "docs/command-line.md is out of date. Run this test with UPDATE_DOCS=1.");
}
