//! Signing in, with GitHub or the operator's link, and out.

use askama::Template;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Redirect};
use axum_extra::extract::CookieJar;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use uuid::Uuid;

use super::oauth::{self, Purpose};
use super::problem::Problem;
use super::view::{Frame, Page, address, show};
use super::visit::Visit;
use super::{claim, cookies};
use crate::AppState;

#[derive(Template)]
#[template(path = "login.html")]
struct LoginPage {
    frame: Frame,
    with_github: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Onward {
    #[serde(default)]
    next: String,
}

#[derive(Deserialize)]
pub(super) struct Link {
    #[serde(default)]
    pub t: String,
}

impl Onward {
    /// Only a path on this server. Browsers read `//host` and `/\host` as other sites, and skip tabs in between.
    fn path(&self) -> &str {
        let plain = self.next.len() <= 1000 && self.next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        if plain && self.next.starts_with('/') && !self.next.starts_with("//") { &self.next } else { "/" }
    }
}

pub(super) async fn page(State(state): State<AppState>, mut visit: Visit, Query(onward): Query<Onward>) -> Page {
    if visit.account.is_some() {
        return Ok(Redirect::to(onward.path()).into_response());
    }
    visit.frame.sign_in = None;
    let with_github = state.config.oauth.as_ref().map(|_| address("/auth/github", &[("next", onward.path())]));
    show(StatusCode::OK, LoginPage { frame: visit.frame, with_github })
}

pub(super) async fn with_github(State(state): State<AppState>, Query(onward): Query<Onward>) -> Page {
    oauth::leave(&state, Purpose::SignIn { next: onward.path().to_owned() })
}

pub(super) async fn back_from_github(
    State(state): State<AppState>,
    headers: HeaderMap,
    Query(answer): Query<oauth::Answer>,
) -> Page {
    let (token, purpose) = oauth::come_back(&state, &headers, answer).await?;
    let arrival = arrive(&state, &token, purpose).await;
    oauth::revoke(&state, &token).await;
    let (account_id, next) = arrival?;
    enter(&state, &headers, account_id, &next).await
}

/// Gives the user's account and the page to show them.
async fn arrive(state: &AppState, token: &SecretString, purpose: Purpose) -> Result<(Uuid, String), Problem> {
    let user = state.github.user(token).await.map_err(oauth::failed)?;
    let account = state.store.github_account(user.id.cast_signed(), &user.login).await?;
    let next = match purpose {
        Purpose::SignIn { next } => next,
        Purpose::Claim { token: link } => claim::finish(state, &account, token, &link).await?,
    };
    Ok((account.id, next))
}

pub(super) async fn by_link(
    State(state): State<AppState>,
    method: Method,
    headers: HeaderMap,
    Query(link): Query<Link>,
) -> Page {
    // Link checkers ask with HEAD, and must not use the link up.
    if method == Method::HEAD {
        return Ok(StatusCode::OK.into_response());
    }
    let Some(account_id) = state.store.redeem_login_link(&link.t).await? else {
        let advice =
            "A login link works once, for an hour. The operator can make another with “plori admin login-link”.";
        return Err(Problem::new(StatusCode::GONE, "This link is used or has expired", advice));
    };
    enter(&state, &headers, account_id, "/").await
}

pub(super) async fn sign_out(State(state): State<AppState>, headers: HeaderMap) -> Page {
    end_session(&state, &headers).await?;
    Ok((CookieJar::new().add(cookies::SESSION.clear(&state)), Redirect::to("/")).into_response())
}

async fn enter(state: &AppState, headers: &HeaderMap, account_id: Uuid, next: &str) -> Page {
    end_session(state, headers).await?;
    let session = state.store.start_browser_session(account_id).await?;
    let mut jar = CookieJar::new().add(cookies::SESSION.set(state, session.expose_secret()));
    if cookies::SIGN_IN.read(state, headers).is_some() {
        jar = jar.add(cookies::SIGN_IN.clear(state));
    }
    Ok((jar, Redirect::to(next)).into_response())
}

async fn end_session(state: &AppState, headers: &HeaderMap) -> Result<(), Problem> {
    if let Some(cookie) = cookies::SESSION.read(state, headers) {
        state.store.end_browser_session(&cookie).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::Onward;

    #[test]
    fn the_next_page_is_always_on_this_server() {
        let onward = |next: &str| Onward { next: next.to_owned() }.path().to_owned();
        assert_eq!(onward("/agent/1?session=2"), "/agent/1?session=2");
        for elsewhere in ["", "https://example.com", "//example.com", "/\\example.com", "/\t/example.com", "/a\nb"] {
            assert_eq!(onward(elsewhere), "/", "{elsewhere:?}");
        }
    }
}
