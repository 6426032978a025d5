//! `plori review` and `plori runner`, run as a user or the Action runs them.

mod checkouts;
mod manual;
mod output;
mod runner;
mod running;

use std::path::Path;
use std::process::Command;

use plori_testkit::model::ScriptedModel;
use plori_testkit::process::scratch;
use plori_testkit::repo::TestRepo;
use serde_json::{Value, json};
use tempfile::TempDir;

const PLORI: &str = env!("CARGO_BIN_EXE_plori");
const RIGHT: &str = "# Sums two prices.\necho $(($1 + $2))\n";
const WRONG: &str = "# Sums two prices.\necho $(($1 - $2))\n";

/// A repository whose `main` has a working script, with a model and an empty home folder.
struct Desk {
    repo: TestRepo,
    model: ScriptedModel,
    home: TempDir,
}

struct Outcome {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Desk {
    fn new(model: ScriptedModel) -> Self {
        let repo = TestRepo::new();
        repo.write("shop/total.sh", RIGHT).commit("Add the total");
        Self { repo, model, home: scratch() }
    }

    /// On a branch that breaks the script.
    fn with_bug(model: ScriptedModel) -> Self {
        let desk = Self::new(model);
        desk.repo.branch("topic").write("shop/total.sh", WRONG).commit("Give a discount");
        desk
    }

    fn plori(&self, folder: &Path, subcommand: &str) -> Command {
        let mut command = Command::new(PLORI);
        command.arg(subcommand).current_dir(folder).envs(self.model.env());
        command.envs([("XDG_CACHE_HOME", self.home.path()), ("RUNNER_TEMP", self.home.path())]);
        command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_CONFIG_GLOBAL", "/dev/null")]);
        command
    }

    fn review(&self, arguments: &[&str]) -> Outcome {
        self.review_in(self.repo.path(), arguments)
    }

    fn review_in(&self, folder: &Path, arguments: &[&str]) -> Outcome {
        outcome(self.plori(folder, "review").args(arguments))
    }

    /// The files that a review in `folder` covers.
    fn reviewed(&self, folder: &Path, arguments: &[&str]) -> Value {
        self.review_in(folder, &[arguments, &["--format", "json"]].concat()).json(0)["coverage"]["reviewed"].take()
    }

    fn last_prompt(&self) -> String {
        self.model.calls().pop().expect("the model was asked").prompt()
    }
}

fn outcome(command: &mut Command) -> Outcome {
    command.output().unwrap().into()
}

impl From<std::process::Output> for Outcome {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Outcome {
    #[track_caller]
    fn says(&self, code: i32, words: &str) -> &Self {
        let all = format!("{}\n{}", self.stdout, self.stderr);
        assert!(
            self.code == Some(code) && all.contains(words),
            "{:?}, expected {code} and {words:?}\n{all}",
            self.code
        );
        self
    }

    #[track_caller]
    fn json(&self, code: i32) -> Value {
        serde_json::from_str(&self.says(code, "").stdout).unwrap()
    }
}

/// The bug in `WRONG`, without a reproducer.
fn traced_finding() -> Value {
    json!({
        "path": "shop/total.sh", "line": 2, "quote": "echo $(($1 - $2))", "severity": "high", "confidence": "high",
        "title": "The total subtracts", "body": "Prices 2 and 3 give -1.", "suggestion": "echo $(($1 + $2))",
    })
}

fn proven_finding() -> Value {
    let mut finding = traced_finding();
    let check = "total=$(sh shop/total.sh 2 3)\necho \"got $total\"\ntest $total = 5\n";
    finding["repro"] = json!({"command": "sh check.sh", "files": [{"path": "check.sh", "content": check}]});
    finding
}
