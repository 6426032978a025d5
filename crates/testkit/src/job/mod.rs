//! Runs the real Action the way GitHub's runner does, one job at a time, against the local GitHub.

mod result;
mod step;

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::Value;

pub use self::result::StepResult;
pub use self::step::{RunningStep, Step};
use crate::github::{Permissions, Pull, Repository};

/// One event, and the jobs that Plori's workflows run for it.
#[derive(Clone)]
pub struct WorkflowRun {
    repository: Repository,
    event_name: String,
    payload: Value,
    id: u64,
    attempt: u32,
    action: PathBuf,
}

impl WorkflowRun {
    pub fn new(repository: &Repository, event_name: &str, payload: Value) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(20_000_000_000);
        Self {
            repository: repository.clone(),
            event_name: event_name.into(),
            payload,
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            attempt: 1,
            action: concat!(env!("CARGO_MANIFEST_DIR"), "/../../action").into(),
        }
    }

    /// For the pull request as it is now: `opened`, `synchronize` and so on.
    pub fn on_pull(pull: &Pull, action: &str) -> Self {
        Self::new(pull.repository(), "pull_request", pull.event(action))
    }

    /// Adds a comment, and gives the run that it starts.
    pub fn on_comment(pull: &Pull, login: &str, body: &str) -> Self {
        Self::new(pull.repository(), "issue_comment", pull.comment_event(pull.comment(login, body)))
    }

    pub fn rerun(&self) -> Self {
        Self { attempt: self.attempt + 1, ..self.clone() }
    }

    /// In place of the `action/` of the checkout that this was built from.
    pub fn with_action(self, folder: impl Into<PathBuf>) -> Self {
        Self { action: folder.into(), ..self }
    }

    pub fn event_name(&self) -> &str {
        &self.event_name
    }

    pub fn payload(&self) -> &Value {
        &self.payload
    }

    /// A job of one step, with no inputs yet.
    pub fn step(&self, permissions: Permissions) -> Step {
        Step::new(self.clone(), permissions)
    }

    pub fn agent(&self, api_base: &str) -> Step {
        let step = self.step(Permissions::AGENT).input("api-base", api_base);
        if self.is_from_fork() { step } else { step.envs(self.oidc_env()) }
    }

    /// The model's variables are secrets, which a fork's job does not get.
    pub fn standalone(&self, model_env: Vec<(&'static str, String)>) -> Step {
        let step = self.step(Permissions::READ).input("mode", "standalone");
        step.envs(if self.is_from_fork() { Vec::new() } else { model_env })
    }

    pub fn comment(&self, agent: &StepResult) -> Step {
        let step = self.step(Permissions::COMMENT).input("mode", "comment").input("result", agent.job_output("review"));
        let handed_over = ["outcome", "publication", "claim-url", "agent-url"];
        handed_over.into_iter().fold(step, |step, name| step.input(name, agent.job_output(name)))
    }

    pub fn acknowledge(&self) -> Step {
        self.step(Permissions::COMMENT).input("mode", "acknowledge")
    }

    /// Runs `agent` and then the comment job, which must pass. Gives the result of `agent`.
    #[track_caller]
    pub fn review_with(&self, agent: Step) -> StepResult {
        let result = agent.run();
        self.comment(&result).run().assert_passed();
        result
    }

    #[track_caller]
    pub fn review(&self, api_base: &str) -> StepResult {
        self.review_with(self.agent(api_base))
    }

    /// The variables that `id-token: write` adds.
    pub fn oidc_env(&self) -> [(&'static str, String); 2] {
        let mut claims = self.repository.claims_for(self.actor(), &self.event_name);
        claims["run_id"] = self.id.to_string().into();
        claims["run_attempt"] = self.attempt.to_string().into();
        if let Some(number) = self.payload["pull_request"]["number"].as_u64() {
            claims["ref"] = format!("refs/pull/{number}/merge").into();
        }
        self.repository.oidc_env(claims)
    }

    /// The variables that say where and why a job runs.
    pub fn context_env(&self) -> Vec<(&'static str, String)> {
        let github = self.repository.github();
        let sha = self.payload["after"].as_str().map(Into::into).or_else(|| self.repository.tip());
        vec![
            ("GITHUB_ACTIONS", "true".into()),
            ("GITHUB_ACTOR", self.actor().into()),
            ("GITHUB_API_URL", github.api_url()),
            ("GITHUB_EVENT_NAME", self.event_name.clone()),
            ("GITHUB_REPOSITORY", self.repository.full_name()),
            ("GITHUB_RUN_ATTEMPT", self.attempt.to_string()),
            ("GITHUB_RUN_ID", self.id.to_string()),
            ("GITHUB_SERVER_URL", github.url()),
            ("GITHUB_SHA", sha.unwrap_or_default()),
        ]
    }

    fn actor(&self) -> &str {
        self.payload["sender"]["login"].as_str().unwrap_or("ghost")
    }

    /// Such a job gets no OIDC token, no secret and no write access.
    fn is_from_fork(&self) -> bool {
        let pull = &self.payload["pull_request"];
        self.event_name == "pull_request" && pull["head"]["repo"]["id"] != pull["base"]["repo"]["id"]
    }
}
