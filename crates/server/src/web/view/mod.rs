//! What pages are drawn from.

mod chart;
mod finding;
pub(crate) mod format;
mod markdown;
mod runs;
mod transcript;

use askama::Template;
use axum::http::{StatusCode, Uri};
use axum::response::{Html, IntoResponse, Redirect, Response};
use plori_store::dashboard::Account;
use url::form_urlencoded;

pub(super) use self::chart::Chart;
pub(super) use self::finding::FindingCard;
pub(super) use self::markdown::markdown;
pub(super) use self::runs::{RunList, RunView};
pub(super) use self::transcript::Transcript;
use super::problem::Problem;

pub(super) type Page = Result<Response, Problem>;

pub(super) const SECTIONS: [(&str, &str); 4] =
    [("/", "Repositories"), ("/usage", "Usage"), ("/keys", "API keys"), ("/account", "Account")];

/// An address can only choose among these, so nobody can put their own words on a page.
const DONE: [(&str, &str); 11] = [
    ("note-saved", "The note is saved."),
    ("note-deleted", "The note is deleted."),
    ("member-added", "The member is added. They can sign in with GitHub now."),
    ("member-removed", "The member is removed."),
    ("reset", "The workspace is reset. The next run starts from an empty disk."),
    ("released", "The claim is released."),
    ("deleted", "The repository's data is deleted."),
    ("key-revoked", "The key is revoked."),
    ("model-saved", "The model answered, and is saved."),
    ("model-removed", "Your model is removed. Runs use the service's own."),
    ("account-deleted", "Your account and its repositories are deleted."),
];

/// What surrounds every page.
#[derive(Clone)]
pub(super) struct Frame {
    pub account_name: Option<String>,
    /// For a visitor who is not signed in: where to do that, and come back.
    pub sign_in: Option<String>,
    pub done: Option<&'static str>,
    /// Why the form on this page was not accepted.
    pub refusal: Option<String>,
    path: String,
}

impl Frame {
    pub fn new(account: Option<&Account>, here: &Uri) -> Self {
        let mut query = form_urlencoded::parse(here.query().unwrap_or_default().as_bytes());
        let done = query.find(|(name, _)| name == "done").and_then(|(_, code)| DONE.iter().find(|done| done.0 == code));
        let sign_in = match here.path_and_query() {
            Some(back) if back != "/" && !back.path().starts_with("/login") && !back.path().starts_with("/auth/") => {
                address("/login", &[("next", back.as_str())])
            }
            _ => "/login".to_owned(),
        };
        Self {
            account_name: account.map(|account| account.name.clone()),
            sign_in: account.is_none().then_some(sign_in),
            done: done.map(|(_, words)| *words),
            refusal: None,
            path: here.path().to_owned(),
        }
    }

    /// For the page at `path`, drawn as the answer to its form.
    pub fn at(self, path: &str) -> Self {
        Self { path: path.to_owned(), ..self }
    }

    pub fn refusing(self, refusal: impl Into<String>) -> Self {
        Self { refusal: Some(refusal.into()), ..self }
    }

    pub fn is_in(&self, section: &str) -> bool {
        self.path == section || section == "/" && self.path.starts_with("/agent/")
    }

    pub fn status(&self) -> StatusCode {
        if self.refusal.is_some() { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::OK }
    }
}

pub(super) fn show(status: StatusCode, page: impl Template) -> Page {
    Ok((status, Html(page.render()?)).into_response())
}

/// Sends the browser to `path`, which then says what was done.
pub(super) fn done(path: &str, code: &str) -> Page {
    debug_assert!(DONE.iter().any(|(known, _)| *known == code));
    Ok(Redirect::to(&address(path, &[("done", code)])).into_response())
}

pub(super) fn address(path: &str, query: &[(&str, &str)]) -> String {
    format!("{path}?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish())
}
