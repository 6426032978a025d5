//! Everything that the local GitHub knows.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use tempfile::TempDir;
use uuid::Uuid;

use super::faults::Faults;
use super::http::Request;
use super::oauth::Authorization;
use super::patches::ChangedFile;

pub(super) const DEFAULT_BRANCH: &str = "main";

pub(super) struct World {
    pub url: String,
    pub api_url: String,
    pub users: Vec<User>,
    pub repositories: Vec<RepositoryState>,
    pub tokens: HashMap<String, Grant>,
    /// The claims of the job that holds each `ACTIONS_ID_TOKEN_REQUEST_TOKEN`.
    pub identities: HashMap<String, Value>,
    pub key_generation: usize,
    pub issuer_down: bool,
    pub signed_in: Option<String>,
    pub authorizations: HashMap<String, Authorization>,
    pub faults: Faults,
    pub requests: Vec<Request>,
    last_id: u64,
    disk: TempDir,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct User {
    pub id: u64,
    pub login: String,
    pub kind: AccountKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum AccountKind {
    User,
    Bot,
    Organization,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Visibility {
    Public,
    Private,
    Internal,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    None,
    Read,
    Triage,
    Write,
    Maintain,
    Admin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    None,
    Read,
    Write,
}

/// What a workflow's `permissions` grant to a job token.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Permissions {
    pub contents: Level,
    pub pull_requests: Level,
}

impl Permissions {
    pub const AGENT: Self = Self { contents: Level::Read, pull_requests: Level::None };
    pub const COMMENT: Self = Self { contents: Level::None, pull_requests: Level::Write };
    pub const READ: Self = Self { contents: Level::Read, pull_requests: Level::Read };
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Grant {
    /// A job token or a GitHub App's, which acts as the bot `user`.
    Installation {
        user: u64,
        repository: u64,
        permissions: Permissions,
    },
    Personal {
        user: u64,
    },
    /// From sign-in, with no scopes.
    OAuth {
        user: u64,
    },
}

impl Grant {
    pub fn user(self) -> u64 {
        let (Self::Installation { user, .. } | Self::Personal { user } | Self::OAuth { user }) = self;
        user
    }
}

pub(super) struct RepositoryState {
    pub id: u64,
    pub owner: u64,
    pub name: String,
    pub former_names: Vec<String>,
    pub visibility: Visibility,
    pub roles: HashMap<u64, Role>,
    pub pulls: Vec<PullState>,
    /// The default branch's commit, once something was pushed.
    pub tip: Option<String>,
}

pub(super) struct PullState {
    pub number: u32,
    pub details: PullDetails,
    pub from_fork: bool,
    pub base_sha: String,
    pub head_sha: String,
    /// The changed files of each commit that has been the head.
    pub files: HashMap<String, Arc<[ChangedFile]>>,
    pub comments: Vec<Comment>,
    pub reviews: Vec<Review>,
    pub review_comments: Vec<ReviewComment>,
}

#[derive(Debug, Clone)]
pub struct PullDetails {
    pub title: String,
    pub body: Option<String>,
    /// `None` when the account was deleted.
    pub author: Option<String>,
    pub draft: bool,
    pub labels: Vec<String>,
    pub open: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Comment {
    pub id: u64,
    pub author: String,
    pub body: String,
    pub edits: usize,
    pub reactions: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Review {
    pub id: u64,
    pub author: String,
    pub body: String,
    /// `COMMENTED`, `CHANGES_REQUESTED`, `APPROVED`, `DISMISSED` or `PENDING`.
    pub state: &'static str,
    pub commit_id: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReviewComment {
    pub id: u64,
    pub review_id: u64,
    pub author: String,
    pub body: String,
    pub path: String,
    /// `LEFT` or `RIGHT`.
    pub side: String,
    pub start_line: Option<u32>,
    pub line: u32,
    pub commit_id: String,
    pub edits: usize,
}

impl World {
    pub fn new(url: String, api_url: String) -> Self {
        Self {
            url,
            api_url,
            users: Vec::new(),
            repositories: Vec::new(),
            tokens: HashMap::new(),
            identities: HashMap::new(),
            key_generation: 0,
            issuer_down: false,
            signed_in: None,
            authorizations: HashMap::new(),
            faults: Faults::default(),
            requests: Vec::new(),
            // Real ids exceed 32 bits.
            last_id: 5_000_000_000,
            disk: TempDir::with_prefix("plori-github-").expect("create the local GitHub's folder"),
        }
    }

    pub fn issuer(&self) -> String {
        format!("{}/_services/token", self.url)
    }

    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn find_user(&self, login: &str) -> Option<&User> {
        self.users.iter().find(|user| user.login.eq_ignore_ascii_case(login))
    }

    pub fn user(&mut self, login: &str) -> User {
        self.account(login, if login.ends_with("[bot]") { AccountKind::Bot } else { AccountKind::User })
    }

    pub fn account(&mut self, login: &str, kind: AccountKind) -> User {
        if let Some(user) = self.find_user(login) {
            return user.clone();
        }
        let user = User { id: self.next_id(), login: login.into(), kind };
        self.users.push(user.clone());
        user
    }

    pub fn user_by_id(&self, id: u64) -> &User {
        &self.users[self.users.binary_search_by_key(&id, |user| user.id).expect("users are never removed")]
    }

    pub fn rename_user(&mut self, old: &str, new: &str) {
        let id = self.user(old).id;
        for repository in self.repositories.iter_mut().filter(|repository| repository.owner == id) {
            repository.former_names.push(format!("{old}/{}", repository.name));
        }
        self.users.iter_mut().filter(|user| user.id == id).for_each(|user| user.login = new.into());
    }

    pub fn full_name(&self, repository: &RepositoryState) -> String {
        format!("{}/{}", self.user_by_id(repository.owner).login, repository.name)
    }

    /// The index of the repository that has this name, or else had it, and whether it has moved since.
    pub fn find_repository(&self, owner: &str, name: &str) -> Option<(usize, bool)> {
        let current = self.repositories.iter().position(|repository| {
            repository.name.eq_ignore_ascii_case(name)
                && self.user_by_id(repository.owner).login.eq_ignore_ascii_case(owner)
        });
        current.map(|index| (index, false)).or_else(|| {
            let full_name = format!("{owner}/{name}");
            let had_name = |repository: &RepositoryState| {
                repository.former_names.iter().any(|former| former.eq_ignore_ascii_case(&full_name))
            };
            self.repositories.iter().position(had_name).map(|index| (index, true))
        })
    }

    pub fn git_dir(&self, repository: usize) -> PathBuf {
        self.disk.path().join(format!("{repository}.git"))
    }

    pub fn issue_token(&mut self, prefix: &str, grant: Grant) -> String {
        let token = format!("{prefix}{}.{}-{}", Uuid::new_v4().simple(), Uuid::new_v4().simple(), self.next_id());
        self.tokens.insert(token.clone(), grant);
        token
    }
}

impl RepositoryState {
    pub fn is_public(&self) -> bool {
        self.visibility == Visibility::Public
    }

    pub fn role_of(&self, user: u64) -> Role {
        let floor = if self.is_public() { Role::Read } else { Role::None };
        if user == self.owner { Role::Admin } else { self.roles.get(&user).map_or(floor, |&role| role.max(floor)) }
    }

    /// What the bearer may do here, or `None` if it cannot even see the repository.
    pub fn access(&self, grant: Option<Grant>) -> Option<Permissions> {
        let floor = if self.is_public() { Level::Read } else { Level::None };
        let both = |level| Permissions { contents: level, pull_requests: level };
        match grant {
            Some(Grant::Installation { repository, permissions, .. }) if repository == self.id => Some(Permissions {
                contents: permissions.contents.max(floor),
                pull_requests: permissions.pull_requests.max(floor),
            }),
            Some(Grant::Personal { user }) if self.role_of(user) >= Role::Write => Some(both(Level::Write)),
            Some(Grant::Personal { user }) if self.role_of(user) >= Role::Read => Some(both(Level::Read)),
            _ => self.is_public().then_some(both(Level::Read)),
        }
    }
}

impl PullState {
    pub fn branch(&self) -> String {
        format!("change-{}", self.number)
    }
}
