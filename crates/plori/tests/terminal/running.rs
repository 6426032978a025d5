//! The sandbox, the cache, the live line and Ctrl-C.

use std::fs;
use std::process::{Command, Stdio};

use nix::sys::signal::Signal;
use plori_testkit::model::{ModelReply, ScriptedModel};
use plori_testkit::process::signal;
use plori_testkit::wait::until;
use serde_json::json;

use crate::{Desk, Outcome, PLORI, outcome, proven_finding};

/// A model that runs one command and then finds nothing.
fn running(command: &str) -> ScriptedModel {
    let run = json!({"command": command});
    ScriptedModel::start(move |call| match call.turn() {
        0 => ModelReply::call("run", run.clone()),
        _ => ModelReply::review(json!([])),
    })
}

fn is_running(words: &str) -> bool {
    let command_line = |process: fs::DirEntry| fs::read_to_string(process.path().join("cmdline")).unwrap_or_default();
    fs::read_dir("/proc").unwrap().flatten().map(command_line).any(|line| line.replace('\0', " ").starts_with(words))
}

#[test]
fn commands_see_uncommitted_work_and_history_and_builds_stay_warm() {
    let desk =
        Desk::with_bug(running("cat draft.txt; git log --format=%s; echo builds $(wc -l < build.log); rm -r shop"));
    desk.repo.write(".gitignore", "build.log\n");
    for (draft, builds) in [("first draft", "builds 1"), ("second draft", "builds 2")] {
        desk.repo.write("draft.txt", draft);
        desk.review(&["--set", "setup=echo built >> build.log"]).says(0, "No actionable findings.");
        let output = desk.model.calls().pop().unwrap().last_text().to_owned();
        assert!([draft, builds, "Give a discount\nAdd the total"].iter().all(|part| output.contains(part)), "{output}");
    }
    assert!(desk.repo.path().join("shop").exists() && !desk.repo.path().join("build.log").exists());
}

#[test]
fn ctrl_c_leaves_nothing_running() {
    let sleep = format!("sleep 86400.{}", std::process::id());
    let desk = Desk::with_bug(running(&format!("trap '' INT TERM; setsid {sleep} & {sleep}")));
    let review = desk.plori(desk.repo.path(), "review").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    until("the command to start", || is_running(&sleep).then_some(()));
    signal(review.id(), Signal::SIGINT);
    let stopped = Outcome::from(review.wait_with_output().unwrap());
    assert!(stopped.says(130, "Stopped").stdout.is_empty());
    assert!(!is_running(&sleep));
}

#[test]
fn a_review_past_its_time_limit_fails() {
    let desk = Desk::with_bug(ScriptedModel::sequence([ModelReply::stall()]));
    desk.review(&["--timeout-seconds", "1"]).says(2, "time");
}

#[test]
fn a_terminal_gets_a_live_line_and_colour() {
    let desk = Desk::with_bug(ScriptedModel::clean());
    let mut terminal = Command::new("script");
    terminal.args(["--quiet", "--return", "--command", "stty cols 100; \"$PLORI\" review", "/dev/null"]);
    let plain = desk.plori(desk.repo.path(), "review");
    terminal.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    terminal.current_dir(desk.repo.path()).env("PLORI", PLORI).env("TERM", "xterm").env_remove("NO_COLOR");
    outcome(&mut terminal)
        .says(0, "Reading the change")
        .says(0, "\u{1b}[2K")
        .says(0, "\u{1b}[32mNo actionable findings.");
    let piped = desk.review(&[]);
    assert!(!piped.stdout.contains('\u{1b}') && !piped.stderr.contains('\u{1b}'));
}

#[test]
fn without_a_sandbox_it_reviews_runs_nothing_and_says_so() {
    let desk = Desk::with_bug(ScriptedModel::finding(proven_finding()));
    let only_git = desk.home.path().join("bin");
    fs::create_dir(&only_git).unwrap();
    std::os::unix::fs::symlink(which::which("git").unwrap(), only_git.join("git")).unwrap();
    let review = outcome(desk.plori(desk.repo.path(), "review").env("PATH", only_git));
    review.says(0, "No command can be run.").says(0, "There is no sandbox").says(0, "traced, not run");
    assert!(desk.model.calls().iter().all(|call| call.has_tool("grep") && !call.has_tool("run")));
}
