use std::time::Duration;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

/// A message may quote the request, which can be far longer.
const MAX_MESSAGE_CHARS: usize = 600;

#[derive(Debug)]
pub struct ApiError {
    status: StatusCode,
    retry_after: Option<Duration>,
    body: Box<ErrorBody>,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Error)]
pub struct ErrorBody {
    /// What happened, and what to do.
    error: String,
    code: &'static str,
    /// With `github_repo_claim_required`.
    #[serde(skip_serializing_if = "Option::is_none")]
    claim_url: Option<String>,
    /// With `github_repo_claim_required`.
    #[serde(skip_serializing_if = "Option::is_none")]
    repository: Option<String>,
}

/// Put on the response for the request's log line.
#[derive(Debug, Clone, Copy)]
pub struct ErrorCode(pub &'static str);

impl ApiError {
    pub fn new(status: StatusCode, code: &'static str, message: impl AsRef<str>) -> Self {
        let error = message.as_ref().chars().take(MAX_MESSAGE_CHARS).collect();
        Self { status, retry_after: None, body: Box::new(ErrorBody { error, code, claim_url: None, repository: None }) }
    }

    pub fn bad_request(message: impl AsRef<str>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_request", message)
    }

    pub fn unauthorized(code: &'static str, message: impl AsRef<str>) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, code, message)
    }

    pub fn claim_required(message: impl AsRef<str>, repository: String, claim_url: String) -> Self {
        let mut error = Self::new(StatusCode::PAYMENT_REQUIRED, "github_repo_claim_required", message);
        (error.body.repository, error.body.claim_url) = (Some(repository), Some(claim_url));
        error
    }

    pub fn forbidden(code: &'static str, message: impl AsRef<str>) -> Self {
        Self::new(StatusCode::FORBIDDEN, code, message)
    }

    /// The same answer whether the thing does not exist or is another tenant's.
    pub fn not_found(thing: &str) -> Self {
        let message = format!("This credential has no such {thing}. Check the id, and which credential was sent.");
        Self::new(StatusCode::NOT_FOUND, "not_found", message)
    }

    pub fn conflict(code: &'static str, message: impl AsRef<str>) -> Self {
        Self::new(StatusCode::CONFLICT, code, message)
    }

    pub fn too_many(code: &'static str, message: impl AsRef<str>, retry_after: Duration) -> Self {
        Self { retry_after: Some(retry_after), ..Self::new(StatusCode::TOO_MANY_REQUESTS, code, message) }
    }

    pub fn unavailable(code: &'static str, message: impl AsRef<str>) -> Self {
        Self { retry_after: Some(Duration::from_secs(1)), ..Self::new(StatusCode::SERVICE_UNAVAILABLE, code, message) }
    }

    pub fn internal() -> Self {
        let message = "The service failed. Try again; its operator can find the cause by the X-Request-Id header.";
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", message)
    }
}

impl From<plori_store::Error> for ApiError {
    fn from(error: plori_store::Error) -> Self {
        tracing::error!(%error, "a request failed");
        if error.is_transient() {
            Self::unavailable("database_unavailable", "The service cannot use its database just now. Try again.")
        } else {
            Self::internal()
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let code = ErrorCode(self.body.code);
        let mut response = (self.status, Json(self.body)).into_response();
        response.extensions_mut().insert(code);
        if let Some(wait) = self.retry_after {
            let seconds = wait.as_secs() + u64::from(wait.subsec_nanos() > 0);
            response.headers_mut().insert(header::RETRY_AFTER, seconds.max(1).into());
        }
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
