//! Everything a browser sees: the landing page, sign-in, claims and the dashboard.

mod access;
mod account;
mod assets;
mod claim;
mod cookies;
mod enterprise;
mod export;
mod home;
mod keys;
mod live;
mod members;
mod memory;
mod oauth;
mod problem;
mod repository;
mod session;
mod sign_in;
mod usage;
mod view;
mod visit;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::HeaderValue;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS,
};
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};
use tower_http::csrf::CsrfLayer;
use tower_http::set_header::SetResponseHeaderLayer;
use url::Url;

use self::problem::Problem;
use crate::AppState;

const LARGEST_FORM: usize = 64 * 1024;

pub(crate) fn router(state: AppState) -> anyhow::Result<Router> {
    let origin = |url: &str| Url::parse(url).map(|url| url.origin().ascii_serialization());
    // A claim's form ends in a redirect to GitHub, which `form-action` also judges.
    let policy = format!(
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self' {}; base-uri 'none'; frame-ancestors 'none'",
        origin(&state.config.github_url)?,
    );
    let header = |name, value| SetResponseHeaderLayer::if_not_present(name, HeaderValue::from_static(value));
    Ok(pages()
        .fallback(async || Problem::not_found())
        .layer(DefaultBodyLimit::max(LARGEST_FORM))
        .layer(CsrfLayer::new().add_trusted_origin(origin(&state.config.public_url)?)?)
        .layer(from_fn_with_state(state.clone(), visit::around))
        .route("/assets/{name}", get(assets::serve))
        .layer(SetResponseHeaderLayer::overriding(CONTENT_SECURITY_POLICY, HeaderValue::try_from(policy)?))
        .layer(header(CACHE_CONTROL, "no-store"))
        // Addresses here can hold tokens.
        .layer(header(REFERRER_POLICY, "same-origin"))
        .layer(header(X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .layer(header(X_FRAME_OPTIONS, "DENY"))
        .with_state(state))
}

fn pages() -> Router<AppState> {
    Router::new()
        .route("/", get(home::start))
        .route("/setup", get(home::setup))
        .route("/login", get(sign_in::page))
        .route("/login/link", get(sign_in::by_link))
        .route("/logout", post(sign_in::sign_out))
        .route("/auth/github", get(sign_in::with_github))
        .route("/auth/github/callback", get(sign_in::back_from_github))
        .route("/github/claim", get(claim::page).post(claim::begin))
        .route("/usage", get(usage::page))
        .route("/keys", get(keys::page).post(keys::create))
        .route("/keys/{key}/revoke", post(keys::revoke))
        .route("/enterprise", get(enterprise::page).post(enterprise::create))
        .route("/account", get(account::page))
        .route("/account/model", post(account::save_model))
        .route("/account/model/remove", post(account::remove_model))
        .route("/account/export", get(export::account))
        .route("/account/delete", post(account::delete))
        .route("/agent/{agent}", get(repository::runs_or_session))
        .route("/agent/{agent}/live", get(live::follow))
        .route("/agent/{agent}/runs/{run}/stop", post(session::stop))
        .route("/agent/{agent}/memory", get(memory::page).post(memory::add))
        .route("/agent/{agent}/memory/{note}", post(memory::edit))
        .route("/agent/{agent}/memory/{note}/delete", post(memory::delete))
        .route("/agent/{agent}/members", get(members::page).post(members::add))
        .route("/agent/{agent}/members/{member}/remove", post(members::remove))
        .route("/agent/{agent}/settings", get(repository::settings))
        .route("/agent/{agent}/export", get(export::repository))
        .route("/agent/{agent}/reset", post(repository::reset))
        .route("/agent/{agent}/release", post(repository::release))
        .route("/agent/{agent}/delete", post(repository::delete))
}
