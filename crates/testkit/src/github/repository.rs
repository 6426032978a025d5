//! What a test can do to a repository.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use uuid::Uuid;

use super::world::{DEFAULT_BRANCH, Grant, RepositoryState};
use super::{GitHub, Permissions, Pull, Role, User, Visibility, git, oidc, payloads};

#[derive(Clone)]
pub struct Repository {
    pub(super) github: GitHub,
    pub(super) index: usize,
}

impl Repository {
    pub(super) fn create(github: GitHub, full_name: &str, visibility: Visibility) -> Self {
        let (owner, name) = full_name.split_once('/').expect("a name like owner/repository");
        let mut world = github.world();
        let state = RepositoryState {
            owner: world.user(owner).id,
            id: world.next_id(),
            name: name.into(),
            former_names: Vec::new(),
            visibility,
            roles: HashMap::from([(world.user("dev").id, Role::Write)]),
            pulls: Vec::new(),
            tip: None,
        };
        world.repositories.push(state);
        Self { github: github.clone(), index: world.repositories.len() - 1 }
    }

    pub fn github(&self) -> &GitHub {
        &self.github
    }

    pub fn id(&self) -> u64 {
        self.with(|state| state.id)
    }

    pub fn full_name(&self) -> String {
        let world = self.github.world();
        world.full_name(&world.repositories[self.index])
    }

    pub fn owner(&self) -> User {
        let world = self.github.world();
        world.user_by_id(world.repositories[self.index].owner).clone()
    }

    /// The default branch's commit.
    pub fn tip(&self) -> Option<String> {
        self.with(|state| state.tip.clone())
    }

    pub fn clone_url(&self) -> String {
        format!("{}/{}.git", self.github.url(), self.full_name())
    }

    pub fn git_dir(&self) -> PathBuf {
        let git_dir = self.github.world().git_dir(self.index);
        git::create_if_missing(&git_dir);
        git_dir
    }

    pub fn rename(&self, name: &str) {
        self.relocate(|state| state.name = name.into());
    }

    pub fn transfer(&self, owner: &str) {
        let owner = self.github.user(owner).id;
        self.relocate(|state| state.owner = owner);
    }

    pub fn set_visibility(&self, visibility: Visibility) {
        self.with(|state| state.visibility = visibility);
    }

    pub fn set_role(&self, login: &str, role: Role) {
        let user = self.github.user(login).id;
        self.with(|state| state.roles.insert(user, role));
    }

    /// Force-pushes a revision of the repository at `local`, and returns its commit.
    pub fn push(&self, local: &Path, revision: &str, branch: &str) -> String {
        let commit = git::receive(&self.git_dir(), local, revision, &[format!("refs/heads/{branch}")]);
        if branch == DEFAULT_BRANCH {
            self.with(|state| state.tip = Some(commit.clone()));
        }
        commit
    }

    /// A pull request by `dev`, who has write access, into the default branch.
    pub fn open_pull(&self, local: &Path, revision: &str) -> Pull {
        Pull::open(self.clone(), local, revision, false)
    }

    /// A pull request by `stranger`, whose head is reachable only as `refs/pull/N/head`.
    pub fn open_fork_pull(&self, local: &Path, revision: &str) -> Pull {
        Pull::open(self.clone(), local, revision, true)
    }

    pub fn job_token(&self, permissions: Permissions) -> String {
        self.app_token("github-actions", permissions)
    }

    /// An installation token that acts as `<app>[bot]`.
    pub fn app_token(&self, app: &str, permissions: Permissions) -> String {
        let (user, repository) = (self.github.user(&format!("{app}[bot]")).id, self.id());
        self.github.world().issue_token("ghs_15368_", Grant::Installation { user, repository, permissions })
    }

    /// Valid OIDC claims for a `pull_request` job started by `dev`.
    pub fn claims(&self) -> Value {
        self.claims_for("dev", "pull_request")
    }

    pub fn claims_for(&self, actor: &str, event_name: &str) -> Value {
        let (actor, owner, name) = (self.github.user(actor), self.owner(), self.full_name());
        let (visibility, tip) = self.with(|state| (state.visibility, state.tip.clone()));
        let sha = tip.unwrap_or_else(|| "0".repeat(40));
        let (git_ref, head_ref, base_ref) = match event_name {
            "pull_request" => ("refs/pull/1/merge", "change-1", DEFAULT_BRANCH),
            _ => ("refs/heads/main", "", ""),
        };
        let run_id = self.github.world().next_id();
        let mut claims = json!({
            "iss": self.github.issuer(),
            "sub": format!("repo:{name}:{event_name}"),
            "repository": name,
            "repository_id": self.id().to_string(),
            "repository_owner": owner.login,
            "repository_owner_id": owner.id.to_string(),
            "repository_visibility": visibility,
            "actor": actor.login,
            "actor_id": actor.id.to_string(),
            "event_name": event_name,
            "ref": git_ref, "ref_type": "branch", "ref_protected": "false", "sha": sha,
            "head_ref": head_ref, "base_ref": base_ref,
            "run_id": run_id.to_string(), "run_number": "1", "run_attempt": "1",
            "workflow": "Plori review",
            "workflow_ref": format!("{name}/.github/workflows/plori.yml@{git_ref}"),
            "workflow_sha": sha,
            "job_workflow_ref": "plori-review/plori/.github/workflows/review.yml@refs/tags/v1",
            "job_workflow_sha": "1".repeat(40),
            "runner_environment": "github-hosted",
        });
        oidc::stamp(&mut claims, "plori.ai");
        claims
    }

    pub fn oidc_token(&self) -> String {
        self.github.sign(&self.claims())
    }

    /// The variables that `id-token: write` gives a job with these claims.
    pub fn oidc_env(&self, claims: Value) -> [(&'static str, String); 2] {
        let token = Uuid::new_v4().simple().to_string();
        self.github.world().identities.insert(token.clone(), claims);
        let url = format!("{}/idtoken?api-version=2.0", self.github.issuer());
        [("ACTIONS_ID_TOKEN_REQUEST_URL", url), ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", token)]
    }

    /// The webhook payload of a push to the default branch that started at `before`.
    pub fn push_event(&self, before: &str) -> Value {
        let world = self.github.world();
        payloads::push_event(&world, &world.repositories[self.index], before)
    }

    pub(super) fn with<T>(&self, change: impl FnOnce(&mut RepositoryState) -> T) -> T {
        change(&mut self.github.world().repositories[self.index])
    }

    fn relocate(&self, change: impl FnOnce(&mut RepositoryState)) {
        let former_name = self.full_name();
        self.with(|state| {
            state.former_names.push(former_name);
            change(state);
        });
    }
}
