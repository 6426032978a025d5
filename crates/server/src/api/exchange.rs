use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use plori_review::Command;
use plori_store::{ApiKey, Grant, Minted, Standing, Store};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use utoipa::ToSchema;
use uuid::Uuid;

use super::admission::owner_not_listed;
use super::caller::Bearer;
use super::claims;
use super::input::JsonBody;
use crate::error::{ApiError, ErrorBody};
use crate::owners::Rank;
use crate::{AppState, oidc};

#[derive(Deserialize, ToSchema)]
pub struct ExchangeRequest {
    /// The job's OIDC token.
    #[schema(value_type = String)]
    token: SecretString,
    /// What the run will do. A spent quota does not refuse `dismiss`.
    command: Option<Command>,
}

#[derive(Serialize, ToSchema)]
pub struct Exchanged {
    /// The capability.
    token: String,
    agent_id: Uuid,
    /// While the repository is unclaimed.
    #[serde(skip_serializing_if = "Option::is_none")]
    claim_url: Option<String>,
    /// Starting a run extends it.
    #[serde(with = "time::serde::rfc3339")]
    expires_at: OffsetDateTime,
}

/// Exchange an OIDC token for a capability
///
/// Looks at the quota and spends none of it. With an API key it also claims the repository for the key's account.
#[utoipa::path(post, path = "/v1/github/oidc/exchange", tag = "Runs", request_body = ExchangeRequest,
    security((), ("api_key" = [])),
    responses(
        (status = 200, description = "A capability for one run", body = Exchanged),
        (status = 400, description = "`invalid_request`", body = ErrorBody),
        (status = 401, description = "`invalid_oidc_token`, `invalid_api_key`", body = ErrorBody),
        (status = 402, description = "`github_repo_claim_required`", body = ErrorBody),
        (status = 403, description = "`owner_not_allowed`, `event_not_allowed`, `key_limited`", body = ErrorBody),
        (status = 409, description = "`repository_already_claimed`", body = ErrorBody),
        (status = 429, description = "`quota_exceeded`, `rate_limited`", body = ErrorBody),
        (status = 503, description = "`issuer_unavailable`, `database_unavailable`", body = ErrorBody),
    ),
)]
pub async fn exchange(
    State(state): State<AppState>,
    headers: HeaderMap,
    JsonBody(request): JsonBody<ExchangeRequest>,
) -> Result<Json<Exchanged>, ApiError> {
    let grant = state.issuer.verify(request.token.expose_secret().trim(), &state.config.github_url).await?;
    if grant.job.event == "pull_request_target" {
        let message = "pull_request_target runs with the base repository's rights, so it is refused. \
                       Use pull_request; for forks, comment /review or run `plori init --forks`.";
        return Err(ApiError::forbidden("event_not_allowed", message));
    }
    let owner = grant.facts.repository.split('/').next().unwrap_or_default();
    if state.listed_rank(owner, grant.facts.owner_id).await? == Rank::Refused {
        return Err(owner_not_listed(owner));
    }
    let key = match headers.contains_key(header::AUTHORIZATION) {
        true => Some(Bearer::of(&headers)?.api_key(&state).await?),
        false => None,
    };

    let expires_at = OffsetDateTime::now_utc().truncate_to_second() + state.config.capability_life();
    let (token, standing) = mint(&state.store, &grant, expires_at).await?;
    let agent_id = standing.agent_id;
    tracing::Span::current().record("agent_id", tracing::field::display(agent_id));
    state.exchange_counts.add(agent_id);
    match admit(&state, standing, key, request.command.unwrap_or_default()).await {
        Ok(claim_url) => {
            Ok(Json(Exchanged { token: token.expose_secret().to_owned(), agent_id, claim_url, expires_at }))
        }
        Err(refusal) => {
            state.store.withdraw_capability(&token).await?;
            Err(refusal)
        }
    }
}

async fn mint(store: &Store, grant: &Grant, expires_at: OffsetDateTime) -> Result<(SecretString, Standing), ApiError> {
    let mut minted = store.mint_capability(grant, expires_at).await?;
    if matches!(minted, Minted::Unregistered) {
        store.register(&grant.facts).await?;
        minted = store.mint_capability(grant, expires_at).await?;
    }
    match minted {
        Minted::Capability { token, standing } => Ok((token, *standing)),
        Minted::Replayed => Err(oidc::invalid("has already been exchanged")),
        Minted::Unregistered => Err(oidc::invalid("predates a change of the repository's name, owner or visibility")),
    }
}

/// Gives the claim link, if the repository has one.
async fn admit(
    state: &AppState,
    mut standing: Standing,
    key: Option<ApiKey>,
    command: Command,
) -> Result<Option<String>, ApiError> {
    let trusted = state.admit_owner(&standing).await?;
    if let Some(key) = key {
        standing = claims::claim_by_key(state, standing, &key, trusted).await?;
    }
    // A pending claim can only be checked with the job token, which comes with the start.
    if !standing.claim_pending {
        let room = standing.terms(&state.config.quotas, trusted, command).and_then(|terms| terms.has_room());
        room.map_err(|refusal| state.refuse(&standing, refusal))?;
    }
    Ok(state.claim_url(&standing, trusted))
}

/// Counted here and stored now and then, so that no row is written on each of a busy repository's exchanges.
#[derive(Default)]
pub struct ExchangeCounts(Mutex<HashMap<Uuid, i64>>);

impl ExchangeCounts {
    fn add(&self, agent_id: Uuid) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(agent_id).or_default() += 1;
    }

    pub async fn flush(&self, store: &Store) -> plori_store::Result<()> {
        let counts = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let (agent_ids, exchanges): (Vec<_>, Vec<_>) = counts.into_iter().unzip();
        if agent_ids.is_empty() { Ok(()) } else { store.add_exchange_counts(&agent_ids, &exchanges).await }
    }
}
