//! Who is calling, and which agents and runs are theirs.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use plori_store::credential::{API_KEY_PREFIX, CAPABILITY_PREFIX};
use plori_store::{ApiKey, Capability, Page, Standing};
use uuid::Uuid;

use crate::AppState;
use crate::error::ApiError;

pub enum Caller {
    Capability(Capability),
    Key(ApiKey),
}

/// The bearer token, not yet checked.
pub struct Bearer(pub String);

impl Bearer {
    pub fn of(headers: &HeaderMap) -> Result<Self, ApiError> {
        let value = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        match value.and_then(|value| value.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(Self(token.trim().to_owned())),
            _ => Err(no_credential()),
        }
    }

    pub async fn caller(&self, state: &AppState) -> Result<Caller, ApiError> {
        if self.0.starts_with(API_KEY_PREFIX) {
            return self.api_key(state).await.map(Caller::Key);
        }
        if !self.0.starts_with(CAPABILITY_PREFIX) {
            return Err(no_credential());
        }
        state.store.capability(&self.0).await?.map(Caller::Capability).ok_or_else(|| {
            let message =
                "The capability is unknown or has expired, or its repository has changed. Rerun the workflow.";
            ApiError::unauthorized("invalid_capability", message)
        })
    }

    pub async fn api_key(&self, state: &AppState) -> Result<ApiKey, ApiError> {
        state.store.api_key(&self.0).await?.ok_or_else(|| {
            let message = "The API key is unknown or has been revoked. Make a new one in the dashboard.";
            ApiError::unauthorized("invalid_api_key", message)
        })
    }
}

fn no_credential() -> ApiError {
    let message = "Send `Authorization: Bearer` with a plori_ghr_ capability or a plori_sk_ API key.";
    ApiError::unauthorized("credential_required", message)
}

impl<S: Sync> FromRequestParts<S> for Bearer {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        Self::of(&parts.headers)
    }
}

impl FromRequestParts<AppState> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, ApiError> {
        Bearer::of(&parts.headers)?.caller(state).await
    }
}

impl Caller {
    pub fn capability(&self) -> Option<&Capability> {
        if let Self::Capability(capability) = self { Some(capability) } else { None }
    }

    pub fn has_agent(&self, standing: &Standing) -> bool {
        match self {
            Self::Capability(capability) => capability.opens(standing),
            Self::Key(key) => key.has(standing.agent_id, standing.claimant.as_ref().map(|claimant| claimant.id)),
        }
    }

    pub async fn agent(&self, state: &AppState, agent_id: Uuid) -> Result<Standing, ApiError> {
        tracing::Span::current().record("agent_id", tracing::field::display(agent_id));
        let standing = state.store.standing(agent_id).await?;
        standing.filter(|standing| self.has_agent(standing)).ok_or_else(|| ApiError::not_found("agent"))
    }

    pub async fn run(&self, state: &AppState, run_id: Uuid, after_seq: i32) -> Result<Page, ApiError> {
        let is_theirs = |page: &Page| match self {
            Self::Capability(capability) => capability.run_id == Some(run_id),
            Self::Key(key) => key.has(page.agent_id, page.claimant),
        };
        state.store.page(run_id, after_seq).await?.filter(is_theirs).ok_or_else(|| ApiError::not_found("run"))
    }
}

pub fn log_run_id(run_id: Uuid) {
    tracing::Span::current().record("run_id", tracing::field::display(run_id));
}
