//! A stateful local GitHub: the Actions OIDC issuer, Git over HTTP, the REST API and OAuth sign-in.
//!
//! It refuses what the real one refuses, so that a client which passes here has met GitHub's rules.

mod faults;
mod git;
mod http;
mod oauth;
mod oidc;
mod patches;
mod payloads;
mod pull;
mod repository;
mod rest;
mod server;
#[cfg(test)]
mod tests;
mod world;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use faults::Fault;
pub use http::Request;
pub use oidc::Signing;
pub use pull::Pull;
pub use repository::Repository;
use serde_json::Value;
pub use world::{AccountKind, Comment, Level, Permissions, PullDetails, Review, ReviewComment, Role, User, Visibility};
use world::{Grant, World};

/// The servers run on a thread of their own and stop when the last clone is dropped.
#[derive(Clone)]
pub struct GitHub {
    shared: Shared,
    _server: Arc<server::Server>,
}

#[derive(Clone)]
struct Shared(Arc<Mutex<World>>);

impl Shared {
    fn world(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl GitHub {
    pub const CLIENT_ID: &str = "Ov23liLocalClient";
    pub const CLIENT_SECRET: &str = "local-oauth-client-secret";

    pub fn start() -> Self {
        let (web, api) = (server::Listener::bind(), server::Listener::bind());
        let shared = Shared(Arc::new(Mutex::new(World::new(web.url(), api.url()))));
        Self { _server: Arc::new(server::Server::start(web, api, shared.clone())), shared }
    }

    /// Pages, Git and OAuth. The API is under `/api/v3` here too, as on GitHub Enterprise Server.
    pub fn url(&self) -> String {
        self.world().url.clone()
    }

    pub fn api_url(&self) -> String {
        self.world().api_url.clone()
    }

    pub fn issuer(&self) -> String {
        self.world().issuer()
    }

    /// The variables that make this the main GitHub of a Plori service.
    pub fn service_env(&self) -> Vec<(&'static str, String)> {
        vec![
            ("PLORI_GITHUB_URL", self.url()),
            ("PLORI_GITHUB_API_URL", self.api_url()),
            ("PLORI_OIDC_ISSUER", self.issuer()),
            ("PLORI_GITHUB_CLIENT_ID", Self::CLIENT_ID.into()),
            ("PLORI_GITHUB_CLIENT_SECRET", Self::CLIENT_SECRET.into()),
        ]
    }

    /// The account of that name, created if need be. A name that ends in `[bot]` is a bot's.
    pub fn user(&self, login: &str) -> User {
        self.world().user(login)
    }

    pub fn organisation(&self, login: &str) -> User {
        self.world().account(login, AccountKind::Organization)
    }

    /// The old name becomes free for someone else.
    pub fn rename_user(&self, old: &str, new: &str) {
        self.world().rename_user(old, new);
    }

    pub fn create_repository(&self, full_name: &str, visibility: Visibility) -> Repository {
        Repository::create(self.clone(), full_name, visibility)
    }

    /// A personal access token, which can do whatever that user can.
    pub fn personal_token(&self, login: &str) -> String {
        let mut world = self.world();
        let user = world.user(login).id;
        world.issue_token("ghp_", Grant::Personal { user })
    }

    pub fn revoke_token(&self, token: &str) {
        self.world().tokens.remove(token);
    }

    pub fn sign(&self, claims: &Value) -> String {
        self.sign_as(claims, Signing::Valid)
    }

    pub fn sign_as(&self, claims: &Value, signing: Signing) -> String {
        let generation = self.world().key_generation;
        oidc::sign(generation, claims, signing)
    }

    /// Signs with a new key from now on. Earlier keys stay listed.
    pub fn rotate_key(&self) {
        self.world().key_generation += 1;
    }

    /// While down, discovery and the key set answer 503.
    pub fn set_issuer_down(&self, down: bool) {
        self.world().issuer_down = down;
    }

    /// Who approves the next sign-ins. With nobody, the visitor gets a form.
    pub fn sign_in_as(&self, login: Option<&str>) {
        self.world().signed_in = login.map(str::to_owned);
    }

    pub fn live_oauth_tokens(&self) -> usize {
        self.world().tokens.values().filter(|grant| matches!(grant, Grant::OAuth { .. })).count()
    }

    /// Applies `fault` to the next `times` requests whose `METHOD /path` contains `target`.
    pub fn inject(&self, target: &str, times: usize, fault: Fault) {
        self.world().faults.add(target, times, fault);
    }

    /// Stalled requests go on too.
    pub fn clear_faults(&self) {
        self.world().faults.clear();
    }

    pub fn requests(&self) -> Vec<Request> {
        self.world().requests.clone()
    }

    /// How many requests so far had `target` in their `METHOD /path`.
    pub fn count(&self, target: &str) -> usize {
        self.world().requests.iter().filter(|request| request.matches(target)).count()
    }

    fn world(&self) -> MutexGuard<'_, World> {
        self.shared.world()
    }
}
