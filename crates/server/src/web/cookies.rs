//! The two cookies, out of reach of scripts and of other sites.

use axum::http::HeaderMap;
use axum_extra::extract::CookieJar;
use axum_extra::extract::cookie::{Cookie, SameSite};
use time::Duration;

use crate::AppState;

pub(super) struct Kind {
    name: &'static str,
    pub life: Duration,
}

pub(super) const SESSION: Kind = Kind { name: "plori_session", life: plori_store::dashboard::SESSION_LIFE };
/// Ties GitHub's answer to the browser that asked.
pub(super) const SIGN_IN: Kind = Kind { name: "plori_sign_in", life: Duration::minutes(30) };

impl Kind {
    pub fn read(&self, state: &AppState, headers: &HeaderMap) -> Option<String> {
        CookieJar::from_headers(headers).get(&self.name(state)).map(|cookie| cookie.value().to_owned())
    }

    pub fn set(&self, state: &AppState, value: &str) -> Cookie<'static> {
        Cookie::build((self.name(state), value.to_owned()))
            .path("/")
            .http_only(true)
            .secure(is_https(state))
            .same_site(SameSite::Lax)
            .max_age(self.life)
            .build()
    }

    pub fn clear(&self, state: &AppState) -> Cookie<'static> {
        let mut cookie = self.set(state, "");
        cookie.make_removal();
        cookie
    }

    /// The prefix keeps a neighbouring subdomain from planting the cookie. Browsers accept it only over HTTPS.
    fn name(&self, state: &AppState) -> String {
        if is_https(state) { format!("__Host-{}", self.name) } else { self.name.to_owned() }
    }
}

fn is_https(state: &AppState) -> bool {
    state.config.public_url.starts_with("https://")
}
