//! Requests as the handlers see them, and the replies that they share.

use std::collections::HashMap;

use axum::Json;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    /// Without any `/api/v3`.
    pub path: String,
    pub query: HashMap<String, String>,
    /// The bearer token, or the password of Basic authentication.
    pub token: Option<String>,
    /// Empty for Git's requests.
    pub body: String,
    pub headers: HeaderMap,
}

/// A reply that ends a handler early.
pub(super) type Refusal = Box<Response>;

impl Request {
    pub(super) fn matches(&self, target: &str) -> bool {
        format!("{} {}", self.method, self.path).contains(target)
    }

    pub(super) fn segments(&self) -> Vec<&str> {
        self.path.split('/').skip(1).collect()
    }

    pub(super) fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    pub(super) fn parameter(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    pub(super) fn json(&self) -> Result<Value, Refusal> {
        serde_json::from_str(&self.body).map_err(|_| refuse(400, "Problems parsing JSON"))
    }
}

pub(super) fn token_of(headers: &HeaderMap) -> Option<String> {
    let (scheme, value) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if !scheme.eq_ignore_ascii_case("basic") {
        return Some(value.to_owned());
    }
    let credentials = String::from_utf8(BASE64_STANDARD.decode(value).ok()?).ok()?;
    Some(credentials.split_once(':')?.1.to_owned())
}

pub(super) fn parse_form(text: &str) -> HashMap<String, String> {
    url::form_urlencoded::parse(text.as_bytes()).into_owned().collect()
}

pub(super) fn reply(status: u16, body: Value) -> Response {
    (StatusCode::from_u16(status).expect("a valid status"), Json(body)).into_response()
}

pub(super) fn refuse(status: u16, message: &str) -> Refusal {
    let documentation_url = "https://docs.github.com/rest";
    Box::new(reply(
        status,
        json!({"message": message, "documentation_url": documentation_url, "status": status.to_string()}),
    ))
}

pub(super) fn not_found() -> Refusal {
    refuse(404, "Not Found")
}

pub(super) fn with_header(mut response: Response, name: &'static str, value: impl ToString) -> Response {
    response.headers_mut().insert(name, value.to_string().parse().expect("a valid header value"));
    response
}
