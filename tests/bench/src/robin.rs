//! Runs the user's copy of the Robin Action against the local GitHub and a scripted model.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use nix::sys::signal::SIGKILL;
use plori_testkit::github::{Level, Permissions, Pull};
use plori_testkit::job::WorkflowRun;
use plori_testkit::model::{ModelReply, ScriptedModel};
use plori_testkit::process::{scratch, spawn_tied};
use serde_json::json;

use crate::samples::time;

pub struct Review {
    pub took: Duration,
    pub model_bytes: usize,
}

pub fn review(checkout: &Path, pull: &Pull, action: &str) -> Review {
    let answer = json!({"summary": "No issues.", "high": [], "medium": [], "low": [], "suggestions": []});
    let model = ScriptedModel::sequence([ModelReply::text(answer.to_string()).as_json()]);
    let (run, folder) = (WorkflowRun::on_pull(pull, action), scratch());
    let event = folder.path().join("event");
    std::fs::write(&event, run.payload().to_string()).unwrap();
    let token = pull.repository().job_token(Permissions { contents: Level::Read, pull_requests: Level::Write });

    let mut command = Command::new("node");
    command.arg(checkout.join("dist/index.js")).current_dir(&folder).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.envs(run.context_env()).env("GITHUB_EVENT_PATH", event).envs([
        ("INPUT_GITHUB-TOKEN", token.as_str()),
        ("INPUT_LLM-BASE-URL", &model.base_url()),
        ("INPUT_MODEL", ScriptedModel::NAME),
        ("INPUT_REVIEW-INSTRUCTIONS-FILE", ".github/code-reviewer.md"),
        ("INPUT_REVIEW-ON-SYNCHRONIZE", "true"),
    ]);
    let took = time(|| {
        let output = spawn_tied(command, SIGKILL).wait_with_output().unwrap();
        assert!(output.status.success(), "Robin failed: {output:?}");
    });
    let calls = model.calls();
    assert!(calls.len() == 1 && calls[0].prompt().contains("apply_rule_"), "Robin did not review the diff once");
    Review { took, model_bytes: calls[0].raw.len() }
}
