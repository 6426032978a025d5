//! The outbound HTTP client, its guard against private addresses, and the GitHub calls.

mod client;
mod github;
mod guard;
mod oauth;

pub use client::{Reach, client, describe, is_loopback};
pub use github::{GitHub, GitHubError, Permission, Repository, User};
pub use guard::{is_public, resolve_public};
pub use oauth::OAuthApp;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("{host} is not a public address")]
    NotPublic { host: String },
    #[error("cannot look up {host}: {reason}")]
    Lookup { host: String, reason: String },
    #[error("cannot set up HTTPS: {0}")]
    Tls(String),
}
