//! The round trip to GitHub. What it must remember rides in a sealed cookie, so a visitor writes nothing here.

use aws_lc_rs::digest::{SHA256, digest};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect};
use axum_extra::extract::CookieJar;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use plori_net::{GitHubError, OAuthApp};
use plori_store::credential;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use super::cookies::SIGN_IN;
use super::problem::Problem;
use super::view::Page;
use crate::AppState;

const SEAL_CONTEXT: &str = "sign-in";

#[derive(Serialize, Deserialize)]
pub(super) enum Purpose {
    SignIn { next: String },
    Claim { token: String },
}

#[derive(Serialize, Deserialize)]
struct Trip {
    state: String,
    verifier: String,
    started_at: i64,
    purpose: Purpose,
}

#[derive(Deserialize)]
pub(super) struct Answer {
    code: Option<String>,
    state: Option<String>,
}

pub(super) fn leave(state: &AppState, purpose: Purpose) -> Page {
    let random = || credential::mint("").expose_secret().to_owned();
    let trip = Trip { state: random(), verifier: random(), started_at: now(), purpose };
    let challenge = URL_SAFE_NO_PAD.encode(digest(&SHA256, trip.verifier.as_bytes()));
    let target = app(state)?.authorize_url(&callback(state), &trip.state, &challenge);
    let sealed = state.store.keys().seal(SEAL_CONTEXT, &serde_json::to_vec(&trip).expect("plain data"));
    let cookie = SIGN_IN.set(state, &URL_SAFE_NO_PAD.encode(sealed));
    Ok((CookieJar::new().add(cookie), Redirect::to(target.as_str())).into_response())
}

/// Gives the user's token, which the caller must [`revoke`].
pub(super) async fn come_back(
    state: &AppState,
    headers: &HeaderMap,
    answer: Answer,
) -> Result<(SecretString, Purpose), Problem> {
    let trip = SIGN_IN
        .read(state, headers)
        .and_then(|cookie| state.store.keys().open(SEAL_CONTEXT, &URL_SAFE_NO_PAD.decode(cookie).ok()?))
        .and_then(|json| serde_json::from_slice::<Trip>(&json).ok())
        .filter(|trip| answer.state.as_ref() == Some(&trip.state))
        .filter(|trip| now() - trip.started_at <= SIGN_IN.life.whole_seconds());
    let Some(trip) = trip else {
        let advice = format!(
            "It took too long, or it began in another browser or at an address other than {}. Follow your link again.",
            state.config.public_url,
        );
        return Err(Problem::new(StatusCode::BAD_REQUEST, "This sign-in cannot be finished", advice));
    };
    let Some(code) = answer.code else {
        let advice = "GitHub did not sign you in, so nothing has changed. Follow your link again to retry.";
        return Err(Problem::new(StatusCode::FORBIDDEN, "Sign-in was cancelled", advice));
    };
    let token = app(state)?.exchange(&code, &callback(state), &trip.verifier).await.map_err(failed)?;
    Ok((token, trip.purpose))
}

pub(super) async fn revoke(state: &AppState, token: &SecretString) {
    if let Ok(app) = app(state)
        && let Err(cause) = state.github.revoke(app, token).await
    {
        tracing::warn!(%cause, "a sign-in token was dropped without being revoked");
    }
}

pub(super) fn failed(cause: GitHubError) -> Problem {
    Problem::new(StatusCode::BAD_GATEWAY, "Sign-in failed", format!("{cause}. Follow your link again to retry."))
}

fn app(state: &AppState) -> Result<&OAuthApp, Problem> {
    let advice = "Its operator can make you a link with “plori admin login-link”, or make a claim with \
                  “plori admin claim”.";
    let missing = || Problem::new(StatusCode::NOT_FOUND, "This server has no GitHub sign-in", advice);
    state.config.oauth.as_ref().ok_or_else(missing)
}

fn callback(state: &AppState) -> String {
    format!("{}/auth/github/callback", state.config.public_url)
}

fn now() -> i64 {
    OffsetDateTime::now_utc().unix_timestamp()
}
