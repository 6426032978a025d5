//! GitHub's side of "Sign in with GitHub", with PKCE and no scopes.

use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;

use crate::GitHubError;
use crate::github::{below, fetch_json, request};

#[derive(Debug, Clone)]
pub struct OAuthApp {
    pub web_url: Url,
    pub client_id: String,
    pub client_secret: SecretString,
}

/// A refusal comes with status 200.
#[derive(Deserialize)]
struct Grant {
    access_token: Option<SecretString>,
    #[serde(default)]
    error: String,
}

impl OAuthApp {
    pub fn authorize_url(&self, redirect_uri: &str, state: &str, code_challenge: &str) -> Url {
        let mut url = below(&self.web_url, &["login", "oauth", "authorize"]);
        url.query_pairs_mut().extend_pairs([
            ("client_id", self.client_id.as_str()),
            ("redirect_uri", redirect_uri),
            ("state", state),
            ("code_challenge", code_challenge),
            ("code_challenge_method", "S256"),
        ]);
        url
    }

    pub async fn exchange(
        &self,
        code: &str,
        redirect_uri: &str,
        code_verifier: &str,
    ) -> Result<SecretString, GitHubError> {
        let request = request(Method::POST, below(&self.web_url, &["login", "oauth", "access_token"])).await?.form(&[
            ("client_id", self.client_id.as_str()),
            ("client_secret", self.client_secret.expose_secret()),
            ("code", code),
            ("redirect_uri", redirect_uri),
            ("code_verifier", code_verifier),
        ]);
        let grant: Grant = fetch_json(request).await?;
        grant.access_token.ok_or(GitHubError::Refused(grant.error))
    }
}
