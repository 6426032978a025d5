use std::io::Write;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::Signal;
use plori_testkit::github::{GitHub, Permissions, Pull, Visibility};
use plori_testkit::model::{ModelReply, ScriptedModel};
use plori_testkit::process::signal;
use serde_json::{Value, json};

use crate::{Desk, Outcome, traced_finding};

/// A pull request in a private repository.
struct Runner {
    desk: Desk,
    github: GitHub,
    pull: Pull,
    token: String,
}

impl Runner {
    fn new(model: ScriptedModel) -> Self {
        let (desk, github) = (Desk::with_bug(model), GitHub::start());
        let repository = github.create_repository("octo/shop", Visibility::Private);
        repository.push(desk.repo.path(), "main", "main");
        let (pull, token) = (repository.open_pull(desk.repo.path(), "topic"), repository.job_token(Permissions::AGENT));
        Self { desk, github, pull, token }
    }

    fn push(&self) {
        self.desk.repo.commit("Push");
        self.pull.push(self.desk.repo.path(), "topic");
    }

    fn order(&self, earlier: &Value) -> Value {
        let review = json!({
            "repository": "octo/shop", "pull_number": self.pull.number(), "trigger": "synchronize",
            "base_sha": self.pull.base_sha(), "head_sha": self.pull.head_sha(),
        });
        let state = &earlier["result"]["publication"]["state"];
        json!({"review": review, "github_server_url": self.github.url(), "earlier_state": state})
    }

    fn command(&self) -> Command {
        let mut command = self.desk.plori(self.desk.home.path(), "runner");
        command.env("GITHUB_TOKEN", &self.token).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn run(&self, order: &Value) -> Outcome {
        finish(start(&mut self.command(), order))
    }
}

fn start(command: &mut Command, order: &Value) -> Child {
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(order.to_string().as_bytes()).unwrap();
    child
}

fn finish(child: Child) -> Outcome {
    child.wait_with_output().unwrap().into()
}

/// Reports the bug on the first request only.
fn finding_once(finding: Value) -> ScriptedModel {
    ScriptedModel::start(move |call| match call.index {
        _ if call.is_judge() => ModelReply::confirm(),
        0 => ModelReply::review(json!([finding])),
        _ => ModelReply::review(json!([])),
    })
}

#[test]
fn signed_state_makes_the_next_push_incremental_and_carries_a_dismissal() {
    let runner = Runner::new(finding_once(traced_finding()));
    let review = runner.run(&runner.order(&Value::Null));
    let first = review.json(0);
    assert_eq!((&first["status"], &first["usage"]["requests"]), (&json!("completed"), &json!(2)));
    assert_eq!(first["ledger"][1]["phase"], "judge");
    assert!(!review.stdout.contains(&runner.token) && !review.stderr.contains(&runner.token));
    assert_eq!(std::fs::read_dir(runner.desk.home.path()).unwrap().count(), 0);

    runner.desk.repo.write("other.txt", "unrelated\n");
    runner.push();
    let second = runner.run(&runner.order(&first)).json(0);
    assert!(runner.desk.last_prompt().contains("unrelated") && !runner.desk.last_prompt().contains("Sums two prices"));
    let finding = &second["result"]["findings"][0];
    assert_eq!((&finding["id"], &finding["state"]), (&first["result"]["findings"][0]["id"], &json!("open")));

    let mut dismiss = runner.order(&second);
    (dismiss["review"]["command"], dismiss["review"]["finding_id"]) = ("dismiss".into(), finding["id"].clone());
    let third = runner.run(&runner.order(&runner.run(&dismiss).json(0))).json(0);
    assert_eq!((&third["result"]["findings"][0]["state"], runner.desk.model.count()), (&json!("dismissed"), 3));
}

#[test]
fn state_that_is_altered_or_from_elsewhere_gives_a_full_review() {
    let runner = Runner::new(ScriptedModel::clean());
    let order = runner.order(&runner.run(&runner.order(&Value::Null)).json(0));
    let requests = |order: &Value, key: &str| {
        finish(start(runner.command().env("LLM_API_KEY", key), order)).json(0)["usage"]["requests"].take()
    };
    assert_eq!(requests(&order, ScriptedModel::KEY), 0);

    let other = runner.github.create_repository("octo/other", Visibility::Public);
    other.push(runner.desk.repo.path(), "topic", "main");
    let state = order["earlier_state"].as_str().unwrap();
    let swapped = format!("{}{}{}", &state[..9], if &state[9..10] == "A" { "B" } else { "A" }, &state[10..]);
    for (pointer, value) in [
        ("/earlier_state", json!(swapped)),
        ("/earlier_state", json!(state[..state.len() - 4])),
        ("/review/pull_number", json!(99)),
        ("/review/repository", json!("octo/other")),
    ] {
        let mut changed = order.clone();
        *changed.pointer_mut(pointer).unwrap() = value;
        assert_eq!(requests(&changed, ScriptedModel::KEY), 1, "{pointer}");
    }
    // The stand-in refuses other keys, which it can do only if it is asked.
    for key in ["another-key", ""] {
        let outcome = finish(start(runner.command().env("LLM_API_KEY", key), &order));
        assert!(outcome.stderr.contains("full review"), "{}", outcome.stderr);
    }
}

#[test]
fn state_that_would_be_too_large_keeps_its_findings_and_asks_for_a_full_review() {
    let runner = Runner::new(finding_once(traced_finding()));
    for number in 0..1500 {
        runner.desk.repo.write(format!("many/{}", uuid::Uuid::new_v4()), format!("{number}\n"));
    }
    runner.push();
    let first = runner.run(&runner.order(&Value::Null)).json(0);
    assert!(first["result"]["publication"]["state"].as_str().unwrap().len() <= 32_000);
    let second = runner.run(&runner.order(&first)).json(0);
    assert_eq!((&second["result"]["findings"][0]["state"], &second["usage"]["requests"]), (&json!("open"), &json!(1)));
}

#[test]
fn a_failure_is_a_poll_with_its_cause() {
    let runner = Runner::new(ScriptedModel::sequence([ModelReply::error(401, "no")]));
    let order = runner.order(&Value::Null);
    for (pointer, value, cause, words) in [
        ("/earlier_state", Value::Null, "model_error", "401"),
        ("/review/head_sha", json!("1".repeat(40)), "commit_gone", "1111111"),
        ("/review/head_sha", json!("main"), "invalid_request", "review.head_sha"),
        ("/review/repository", json!("octo/../other"), "invalid_request", "owner/name"),
        ("/github_server_url", json!("file:///srv"), "invalid_request", "github_server_url"),
    ] {
        let mut changed = order.clone();
        *changed.pointer_mut(pointer).unwrap() = value;
        let poll = runner.run(&changed).json(2);
        assert_eq!((&poll["status"], &poll["cause"]), (&json!("failed"), &json!(cause)));
        assert!(poll["message"].as_str().unwrap().contains(words), "{poll}");
        assert_eq!(poll["usage"]["requests"], u8::from(cause == "model_error"));
    }
}

#[test]
fn a_cancelled_job_says_so_and_leaves_no_files() {
    let runner = Runner::new(ScriptedModel::sequence([ModelReply::stall()]));
    let child = start(&mut runner.command(), &runner.order(&Value::Null));
    runner.desk.model.wait_for_calls(1);
    signal(child.id(), Signal::SIGTERM);
    assert_eq!(finish(child).json(143)["status"], "cancelled");
    assert_eq!(std::fs::read_dir(runner.desk.home.path()).unwrap().count(), 0);
}
