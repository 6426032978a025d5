//! What an operator, or a maintainer setting up a repository, does with the binary and the scripts in deploy/.

mod backup;
mod corporate_network;
mod deployment;
mod doctor;
mod init;
mod managed_postgres;
mod release;
mod robin;
mod rotation;
mod serve;
mod settings;

use std::path::{Path, PathBuf};
use std::process::Command;

use plori_testkit::api::Api;
use plori_testkit::service::{Service, ServiceBuilder};

const PLORI: &str = env!("CARGO_BIN_EXE_plori");

fn service() -> ServiceBuilder {
    Service::builder(PLORI)
}

fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

struct Finished {
    code: Option<i32>,
    /// Standard output, then standard error.
    text: String,
}

fn run(command: &mut Command) -> Finished {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    Finished {
        code: output.status.code(),
        text: String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
    }
}

impl Finished {
    #[track_caller]
    fn expect(self, code: i32, phrases: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.text);
        assert_says(&self.text, phrases);
        self
    }
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "expected {phrase:?} in:\n{text}");
    }
}

/// The status that the API gives a request with this key.
fn status_with_key(service: &Service, key: &str) -> u16 {
    Api::new(service.url()).get("/v1/agents", Some(key)).status
}

fn new_key(service: &Service) -> String {
    service.admin(&["key", "create", "--account", "acme"])
}

fn write_program(path: &Path, script: &str) {
    // Through another process: a file that this one has open for writing cannot be run by a test in another thread.
    let write = r#"printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod 755 "$0""#;
    run(Command::new("sh").args(["-c", write]).arg(path).arg(script)).expect(0, &[]);
}
