//! The few REST calls that the service makes to GitHub.

use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use crate::{OAuthApp, Reach, client, describe};

const PAUSES_BEFORE_RETRY: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(500)];

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum GitHubError {
    /// Also what GitHub says of a private thing that the token cannot see.
    #[error("GitHub does not show it to this token")]
    NotFound,
    #[error("GitHub did not accept the token; it may have expired")]
    Unauthorized,
    #[error("the token lacks the permission on GitHub")]
    Forbidden,
    #[error("GitHub's rate limit was reached")]
    RateLimited,
    #[error("GitHub refused the request: {0}")]
    Refused(String),
    #[error("GitHub is unavailable: {0}")]
    Unavailable(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct User {
    pub id: u64,
    pub login: String,
    /// `User`, `Bot` or `Organization`.
    #[serde(rename = "type", default)]
    pub kind: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Repository {
    pub id: u64,
    pub full_name: String,
    pub owner: User,
    pub private: bool,
    visibility: Option<String>,
    permissions: Option<ViewerPermissions>,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
struct ViewerPermissions {
    #[serde(default)]
    admin: bool,
}

impl Repository {
    /// `public`, `private` or `internal`.
    pub fn visibility(&self) -> &str {
        self.visibility.as_deref().unwrap_or(if self.private { "private" } else { "public" })
    }

    /// Whether the user whose token fetched this is an admin of it.
    pub fn viewer_is_admin(&self) -> bool {
        self.permissions.as_ref().is_some_and(|permissions| permissions.admin)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Permission {
    /// `admin`, `write`, `read` or `none`.
    pub permission: String,
    pub user: Option<User>,
}

impl Permission {
    /// Takes the id because the login that was asked about may have passed to someone else.
    pub fn is_admin(&self, user_id: u64) -> bool {
        self.permission == "admin" && self.user.as_ref().is_some_and(|user| user.id == user_id)
    }
}

#[derive(Debug, Clone)]
pub struct GitHub {
    api_url: Url,
}

impl GitHub {
    pub fn new(api_url: Url) -> Self {
        Self { api_url }
    }

    pub async fn repository(&self, token: &SecretString, full_name: &str) -> Result<Repository, GitHubError> {
        self.get(Some(token), &repository_path(full_name, &[])).await
    }

    pub async fn repository_by_id(&self, token: &SecretString, id: u64) -> Result<Repository, GitHubError> {
        self.get(Some(token), &["repositories", &id.to_string()]).await
    }

    pub async fn permission(
        &self,
        token: &SecretString,
        full_name: &str,
        login: &str,
    ) -> Result<Permission, GitHubError> {
        self.get(Some(token), &repository_path(full_name, &["collaborators", login, "permission"])).await
    }

    /// The user whom an OAuth token belongs to.
    pub async fn user(&self, token: &SecretString) -> Result<User, GitHubError> {
        self.get(Some(token), &["user"]).await
    }

    pub async fn user_by_id(&self, token: &SecretString, id: u64) -> Result<User, GitHubError> {
        self.get(Some(token), &["user", &id.to_string()]).await
    }

    pub async fn user_named(&self, token: Option<&SecretString>, login: &str) -> Result<User, GitHubError> {
        self.get(token, &["users", login]).await
    }

    pub async fn revoke(&self, app: &OAuthApp, token: &SecretString) -> Result<(), GitHubError> {
        let request = request(Method::DELETE, below(&self.api_url, &["applications", &app.client_id, "token"]))
            .await?
            .basic_auth(&app.client_id, Some(app.client_secret.expose_secret()))
            .json(&serde_json::json!({"access_token": token.expose_secret()}));
        send(request).await.map(drop)
    }

    async fn get<T: DeserializeOwned>(&self, token: Option<&SecretString>, path: &[&str]) -> Result<T, GitHubError> {
        let mut pauses = PAUSES_BEFORE_RETRY.into_iter();
        loop {
            let mut request = request(Method::GET, below(&self.api_url, path)).await?;
            if let Some(token) = token {
                request = request.bearer_auth(token.expose_secret());
            }
            match (fetch_json(request).await, pauses.next()) {
                (Err(GitHubError::Unavailable(_)), Some(pause)) => tokio::time::sleep(pause).await,
                (result, _) => return result,
            }
        }
    }
}

fn repository_path<'a>(full_name: &'a str, rest: &[&'a str]) -> Vec<&'a str> {
    std::iter::once("repos").chain(full_name.splitn(2, '/')).chain(rest.iter().copied()).collect()
}

/// Each segment is escaped, so a name cannot lead to another path.
pub(crate) fn below(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

pub(crate) async fn request(method: Method, url: Url) -> Result<RequestBuilder, GitHubError> {
    let client = client(Reach::Anywhere, &url).await.map_err(|error| GitHubError::Unavailable(error.to_string()))?;
    Ok(client.request(method, url).header("accept", "application/json").timeout(Duration::from_secs(12)))
}

pub(crate) async fn fetch_json<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, GitHubError> {
    send(request).await?.json().await.map_err(|error| GitHubError::Unavailable(describe(&error)))
}

async fn send(request: RequestBuilder) -> Result<Response, GitHubError> {
    let response = request.send().await.map_err(|error| GitHubError::Unavailable(describe(&error)))?;
    Err(match response.status() {
        status if status.is_success() => return Ok(response),
        StatusCode::NOT_FOUND => GitHubError::NotFound,
        StatusCode::UNAUTHORIZED => GitHubError::Unauthorized,
        StatusCode::TOO_MANY_REQUESTS => GitHubError::RateLimited,
        StatusCode::FORBIDDEN => why_forbidden(response).await,
        status if status.is_server_error() => GitHubError::Unavailable(format!("HTTP {status}")),
        status => GitHubError::Refused(format!("HTTP {status}")),
    })
}

async fn why_forbidden(response: Response) -> GitHubError {
    let is_limit = response.headers().contains_key("retry-after")
        || response.headers().get("x-ratelimit-remaining").is_some_and(|remaining| remaining == "0")
        || response.text().await.is_ok_and(|body| body.contains("rate limit"));
    if is_limit { GitHubError::RateLimited } else { GitHubError::Forbidden }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_lead_to_another_path() {
        let api = Url::parse("https://ghe.example/api/v3/").unwrap();
        let url = below(&api, &repository_path("octo/shop/../x?y", &["collaborators", "a/b#", "permission"]));
        assert_eq!(url.path(), "/api/v3/repos/octo/shop%2F..%2Fx%3Fy/collaborators/a%2Fb%23/permission");
    }
}
