//! A request that cannot be served, and what its sender can do next.

use std::borrow::Cow;

use askama::Template;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use super::view::Frame;

#[derive(Debug, Clone)]
pub(super) struct Problem {
    pub status: StatusCode,
    title: &'static str,
    advice: Cow<'static, str>,
}

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage<'a> {
    frame: Frame,
    title: &'a str,
    advice: &'a str,
}

impl Problem {
    pub fn new(status: StatusCode, title: &'static str, advice: impl Into<Cow<'static, str>>) -> Self {
        Self { status, title, advice: advice.into() }
    }

    /// Also the answer for what exists but belongs to someone else.
    pub fn not_found() -> Self {
        let advice = "Either nothing is at this address, or it is not open to you. For a private repository, follow \
                      the link in the review, or ask whoever claimed it to add you as a member.";
        Self::new(StatusCode::NOT_FOUND, "Page not found", advice)
    }

    pub fn into_page(self, frame: Frame) -> Response {
        let page = ProblemPage { frame, title: self.title, advice: &self.advice };
        (self.status, axum::response::Html(page.render().unwrap_or_default())).into_response()
    }

    fn fault(cause: &dyn std::error::Error) -> Self {
        tracing::error!(%cause, "a page failed");
        let advice = "The fault is the server's, and its log has the cause. Try again in a moment.";
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "Something went wrong", advice)
    }
}

/// The page itself is drawn by [`super::visit::around`], which knows who is signed in.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self)).into_response()
    }
}

impl From<plori_store::Error> for Problem {
    fn from(error: plori_store::Error) -> Self {
        Self::fault(&error)
    }
}

impl From<askama::Error> for Problem {
    fn from(error: askama::Error) -> Self {
        Self::fault(&error)
    }
}
