//! What every page knows about the browser that asks for it.

use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use plori_store::dashboard::Account;
use tower_http::csrf::ProtectionError;

use super::cookies;
use super::problem::Problem;
use super::view::Frame;
use crate::AppState;

#[derive(Clone)]
pub(super) struct Visit {
    pub account: Option<Account>,
    pub frame: Frame,
}

/// As an extractor, it sends anyone else to sign in first.
pub(super) struct SignedIn {
    pub account: Account,
    pub frame: Frame,
}

/// Finds the account before a handler runs, and turns any refusal into a page afterwards.
pub(super) async fn around(State(state): State<AppState>, mut request: Request, next: Next) -> Response {
    let here = if request.method() == Method::GET { request.uri().clone() } else { Uri::from_static("/") };
    let account = match cookies::SESSION.read(&state, request.headers()) {
        Some(cookie) => state.store.signed_in_account(&cookie).await,
        None => Ok(None),
    };
    let account = match account {
        Ok(account) => account,
        Err(error) => return Problem::from(error).into_page(Frame::new(None, &here)),
    };
    let frame = Frame::new(account.as_ref(), &here);
    request.extensions_mut().insert(Visit { account, frame: frame.clone() });
    let mut response = next.run(request).await;

    let problem = if let Some(problem) = response.extensions_mut().remove::<Problem>() {
        problem
    } else if response.extensions().get::<ProtectionError>().is_some() {
        let advice = "The form was sent from another site, so nothing was changed. Open the page here and try again.";
        Problem::new(StatusCode::FORBIDDEN, "That request was refused", advice)
    } else if response.status().is_client_error() && is_plain_text(&response) {
        // How axum refuses an address or a form that it cannot read.
        let status = response.status();
        let cause = axum::body::to_bytes(response.into_body(), 4096).await.unwrap_or_default();
        let advice = format!("Check that the link was copied whole. {}", String::from_utf8_lossy(&cause));
        Problem::new(status, "That request cannot be read", advice)
    } else {
        return response;
    };
    problem.into_page(frame)
}

fn is_plain_text(response: &Response) -> bool {
    response.headers().get("content-type").is_some_and(|kind| kind.as_bytes().starts_with(b"text/plain"))
}

impl FromRequestParts<AppState> for Visit {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &AppState) -> Result<Self, Self::Rejection> {
        Ok(parts.extensions.get::<Self>().expect("`around` wraps every page").clone())
    }
}

impl FromRequestParts<AppState> for SignedIn {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, Response> {
        let Ok(Visit { account, frame }) = Visit::from_request_parts(parts, state).await;
        match account {
            Some(account) => Ok(Self { account, frame }),
            None => Err(Redirect::to(frame.sign_in.as_deref().unwrap_or("/login")).into_response()),
        }
    }
}
