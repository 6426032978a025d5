//! A small Rust project with real dependencies, which are vendored outside it so that set-up needs no network.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use plori_testkit::model::ModelReply;
use plori_testkit::process::{scratch, stdout_of};
use serde_json::json;

use crate::Options;
use crate::fixtures::{Project, report};
use crate::samples::{medians, time_command};
use crate::stage::{Stage, let_cool, service};
use crate::table::{Row, Target};

const MANIFEST: &str = r#"[package]
name = "receipts"
edition = "2024"

[dependencies]
regex = "1"
serde = { version = "1", features = ["derive"] }
serde_json = "1"
"#;
const RIGHT: &str = "pub fn total(receipt: &Receipt) -> i64 { receipt.price + receipt.tax }";
const LIBRARY: &str = r#"
#[derive(serde::Deserialize)]
pub struct Receipt { pub code: String, pub price: i64, pub tax: i64 }

pub fn parse(text: &str) -> Option<Receipt> {
    let receipt: Receipt = serde_json::from_str(text).ok()?;
    regex::Regex::new("^[A-Z]{2}-[0-9]+$").ok()?.is_match(&receipt.code).then_some(receipt)
}

#[test]
fn adds_the_tax() {
    assert_eq!(total(&parse("{\"code\": \"AB-1\", \"price\": 10, \"tax\": 2}").unwrap()), 12);
}
"#;
const TEST: &str = "cargo test --lib adds_the_tax";

pub fn measure(options: &Options) -> Vec<Row> {
    let (vendor, target) = (scratch(), scratch());
    std::fs::set_permissions(&vendor, PermissionsExt::from_mode(0o755)).unwrap();
    let stage = Stage::of(service(options).env("PLORI_SANDBOX_MOUNTS", vendor.path()));
    let project = Project::new(stage.repository("receipts"));
    let local = &project.local;
    let write = |total: &str, round: usize| local.write("src/lib.rs", format!("{total}\n{LIBRARY}// Round {round}\n"));
    let shell = |script: &str| {
        let mut command = Command::new("sh");
        command.args(["-c", script]).current_dir(local.path()).env("CARGO_TARGET_DIR", target.path());
        command
    };
    write(RIGHT, 0).write("Cargo.toml", MANIFEST);
    // Plori's own build has put these crates in Cargo's cache.
    local.write(".cargo/config.toml", stdout_of(shell(r#"cargo vendor --offline "$0""#).arg(vendor.path())));
    project.push_main();
    let cold = time_command(&mut shell(TEST));

    let run = |command: &str| ModelReply::call("run", json!({"command": command}));
    stage.play([run(TEST), run(TEST), run(&format!("echo >>src/lib.rs && {TEST}"))]);
    let push = |round| {
        write(RIGHT, round);
        let_cool();
        let review = stage.review(&project.open_pull());
        [0, 1, 2].map(|turn| review.after_turn(turn, "1 passed"))
    };
    let [first, ..] = push(1);
    let [pushed, unchanged, edited] = medians((2..9).map(push));

    let wrong = RIGHT.replace('+', "-");
    stage.play([report("src/lib.rs", 1, &wrong, RIGHT, TEST)]);
    let prove = |round| {
        write(RIGHT, round);
        project.push_main();
        write(&wrong, round);
        let_cool();
        [stage.review(&project.open_pull()).proof()]
    };
    prove(9);
    let [proof] = medians((10..13).map(prove));

    let row = |title: &str, took| Row::new(title, took).against("cold build", cold);
    vec![
        row("One test, warm: after set-up", unchanged).target(Target::TimesFaster(30.0)),
        row("One test, warm: after an edit", edited).target(Target::TimesFaster(30.0)),
        row("One test, warm: a new push, waiting for its set-up", pushed),
        row("One test: the repository's first", first),
        row("A proof with that test, warm: four runs and two set-ups", proof),
    ]
}
