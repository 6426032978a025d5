//! One step: the Action's process, started as its `action.yml` says.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{SIGINT, SIGKILL};
use serde::Deserialize;
use tempfile::TempDir;

use super::WorkflowRun;
use super::result::{StepResult, parse_values};
use crate::github::{Level, Permissions};
use crate::process::{scratch, signal, spawn_tied};
use crate::wait;

/// So that a run which hangs fails its test in minutes.
const TIMEOUT_SECONDS: &str = "180";

#[derive(Deserialize)]
struct Manifest {
    inputs: BTreeMap<String, Declared>,
    outputs: BTreeMap<String, Declared>,
    runs: Scripts,
}

#[derive(Deserialize)]
struct Declared {
    #[serde(default)]
    default: String,
}

#[derive(Deserialize)]
struct Scripts {
    main: String,
    post: String,
}

#[must_use]
pub struct Step {
    run: WorkflowRun,
    manifest: Manifest,
    token: String,
    env: BTreeMap<String, String>,
}

/// Killed if it is dropped before it has finished.
pub struct RunningStep {
    process: Child,
    step: Step,
    folder: Option<TempDir>,
}

impl Step {
    pub(super) fn new(run: WorkflowRun, mut permissions: Permissions) -> Self {
        let manifest = fs::read_to_string(run.action.join("action.yml")).expect("the Action's folder has action.yml");
        let manifest: Manifest = serde_saphyr::from_str(&manifest).expect("action.yml is valid");
        if run.is_from_fork() {
            permissions.pull_requests = permissions.pull_requests.min(Level::Read);
        }
        let token = run.repository.job_token(permissions);
        let defaults = manifest.inputs.iter();
        let env = defaults.map(|(name, it)| (variable_of(name), it.default.replace("${{ github.token }}", &token)));
        let context = run.context_env();
        Self { env: env.collect(), manifest, token, run }.envs(context).input("timeout-seconds", TIMEOUT_SECONDS)
    }

    /// The job's token. It expires when the step has finished.
    pub fn token(&self) -> &str {
        &self.token
    }

    #[track_caller]
    pub fn input(self, name: &str, value: &str) -> Self {
        assert!(self.manifest.inputs.contains_key(name), "action.yml declares no input {name}");
        self.env(&variable_of(name), value)
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    pub fn envs(self, pairs: impl IntoIterator<Item = (&'static str, String)>) -> Self {
        pairs.into_iter().fold(self, |step, (name, value)| step.env(name, &value))
    }

    pub fn run(self) -> StepResult {
        self.spawn().finish()
    }

    pub fn spawn(self) -> RunningStep {
        let folder = scratch();
        fs::write(folder.path().join("event"), self.run.payload.to_string()).unwrap();
        let process = spawn_tied(self.command(&self.manifest.runs.main, &folder), SIGKILL);
        RunningStep { process, step: self, folder: Some(folder) }
    }

    fn command(&self, script: &str, folder: &TempDir) -> Command {
        let folder = folder.path();
        let log = File::options().create(true).append(true).open(folder.join("log")).unwrap();
        let mut command = Command::new("node");
        command.arg(self.run.action.join(script)).current_dir(folder).env_clear();
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("HOME", folder).env("RUNNER_TEMP", folder).env("GITHUB_EVENT_PATH", folder.join("event"));
        command.env("GITHUB_OUTPUT", folder.join("output")).env("GITHUB_STATE", folder.join("state"));
        command.env("GITHUB_STEP_SUMMARY", folder.join("summary")).envs(&self.env);
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        command
    }
}

fn variable_of(input: &str) -> String {
    format!("INPUT_{}", input.to_uppercase())
}

impl RunningStep {
    pub fn log(&self) -> String {
        self.read("log")
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        wait::until(&format!("the step to log {text:?}"), || self.log().contains(text).then_some(()));
    }

    /// What the runner does first when the job is cancelled.
    pub fn cancel(&self) {
        signal(self.process.id(), SIGINT);
    }

    /// What it does last.
    pub fn kill(&self) {
        signal(self.process.id(), SIGKILL);
    }

    /// Waits for the step, runs its post step if it failed, and ends the job.
    pub fn finish(mut self) -> StepResult {
        let passed = self.process.wait().unwrap().success();
        if !passed {
            let state = parse_values(&self.read("state")).into_iter();
            let mut post = self.step.command(&self.step.manifest.runs.post, self.folder.as_ref().unwrap());
            post.envs(state.map(|(name, value)| (format!("STATE_{name}"), value))).status().unwrap();
        }
        self.step.run.repository.github().revoke_token(&self.step.token);
        let outputs = parse_values(&self.read("output"));
        let undeclared = outputs.keys().find(|name| !self.step.manifest.outputs.contains_key(*name));
        assert_eq!(undeclared, None, "action.yml declares every output");
        let (log, summary) = (self.log(), self.read("summary"));
        StepResult { passed, outputs, log, summary, _folder: self.folder.take().unwrap() }
    }

    fn read(&self, name: &str) -> String {
        let bytes = fs::read(self.folder.as_ref().unwrap().path().join(name)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

impl Drop for RunningStep {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
