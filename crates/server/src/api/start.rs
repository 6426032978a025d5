use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use plori_net::{GitHub, GitHubError};
use plori_review::{Command, is_repository_name};
use plori_store::{Facts, NewRun, Order, Repeat, RunRef, Standing, Start, Terms};
use secrecy::SecretString;
use serde::Serialize;
use time::OffsetDateTime;
use utoipa::ToSchema;
use uuid::Uuid;

use super::caller::{Caller, log_run_id};
use super::claims::{self, Checked};
use super::input::{Ids, JsonBody};
use super::start_request::{StartRequest, Target};
use crate::AppState;
use crate::edge::check_rate;
use crate::error::{ApiError, ErrorBody};

#[derive(Serialize, ToSchema)]
pub struct Started {
    run_id: Uuid,
    session_id: Uuid,
    /// The run's page. For a private repository it carries a token that opens this run's findings.
    session_url: String,
}

/// Start a run
///
/// Spends one unit of quota. The same idempotency key again gives the same run, spends nothing, and supplies the job
/// token afresh.
#[utoipa::path(post, path = "/v1/agents/{agent_id}/runs", tag = "Runs", request_body = StartRequest,
    params(("agent_id" = Uuid, Path), ("Idempotency-Key" = Option<String>, Header)),
    security(("capability" = []), ("api_key" = [])),
    responses(
        (status = 202, description = "The run is queued, or was already", body = Started),
        (status = 400, description = "`invalid_request`", body = ErrorBody),
        (status = 401, description = "`credential_required`, `invalid_capability`, `invalid_api_key`", body = ErrorBody),
        (status = 402, description = "`github_repo_claim_required`", body = ErrorBody),
        (status = 403, description = "`repository_mismatch`, `repository_unreadable`, `owner_not_allowed`, `claim_lost`", body = ErrorBody),
        (status = 404, description = "`not_found`", body = ErrorBody),
        (status = 409, description = "`capability_used`", body = ErrorBody),
        (status = 413, description = "`request_too_large`", body = ErrorBody),
        (status = 429, description = "`quota_exceeded`, `rate_limited`", body = ErrorBody),
        (status = 503, description = "`github_unavailable`, `database_unavailable`", body = ErrorBody),
    ),
)]
pub async fn start_run(
    State(state): State<AppState>,
    caller: Caller,
    Ids(agent_id): Ids<Uuid>,
    headers: HeaderMap,
    body: Result<JsonBody<StartRequest>, ApiError>,
) -> Result<(StatusCode, Json<Started>), ApiError> {
    let standing = caller.agent(&state, agent_id).await?;
    let JsonBody(mut request) = body?;
    let target = request.take_target(caller.capability().map(|capability| &capability.job))?;
    let header_key = headers.get("idempotency-key").map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned());
    let key = request.idempotency_key.take().into_iter().chain(header_key).find(|key| !key.is_empty());
    let key = key.unwrap_or_else(|| Uuid::new_v4().to_string());

    let starter = Starter { state: &state, caller: &caller, request: &request, key: &key };
    starter.check_target(&standing, &target)?;
    let (run, standing) = match starter.repeat(agent_id).await? {
        Some(run) => (run, standing),
        None => starter.start(standing, target).await?,
    };
    log_run_id(run.run_id);
    let public = standing.public && !standing.enterprise;
    let session_url =
        state.store.keys().run_url(&state.config.public_url, agent_id, run.session_id, run.run_id, public);
    Ok((StatusCode::ACCEPTED, Json(Started { run_id: run.run_id, session_id: run.session_id, session_url })))
}

struct Starter<'a> {
    state: &'a AppState,
    caller: &'a Caller,
    request: &'a StartRequest,
    key: &'a str,
}

impl Starter<'_> {
    /// An API key's caller may know a newer name than the agent does, so GitHub judges that one later.
    fn check_target(&self, standing: &Standing, target: &Target) -> Result<(), ApiError> {
        let server = self.request.github_server_url.as_deref().map(|url| url.trim().trim_end_matches('/'));
        if server.is_some_and(|server| !server.is_empty() && !server.eq_ignore_ascii_case(&standing.host)) {
            let message = format!("github_server_url must be {}, where this agent's repository is.", standing.host);
            return Err(ApiError::forbidden("repository_mismatch", message));
        }
        let name_is_settled = self.caller.capability().is_some() || standing.repository_id.is_none();
        if name_is_settled && !target.review.repository.eq_ignore_ascii_case(&standing.repository) {
            return Err(another_repository(standing));
        }
        Ok(())
    }

    async fn repeat(&self, agent_id: Uuid) -> Result<Option<RunRef>, ApiError> {
        let store = &self.state.store;
        match store.repeat_start(agent_id, self.key, self.caller.capability(), self.capability_life()).await? {
            Repeat::New => Ok(None),
            Repeat::CapabilityUsed => Err(capability_used()),
            Repeat::Same(run) => {
                store.resupply_job_token(run.run_id, self.request.github_token.clone()).await?;
                Ok(Some(run))
            }
        }
    }

    async fn start(&self, mut standing: Standing, target: Target) -> Result<(RunRef, Standing), ApiError> {
        let Self { state, caller, request, .. } = *self;
        check_rate(&state.start_limit, &standing.agent_id, || {
            let limit = state.config.starts_per_hour;
            format!("This repository has started more than {limit} runs in an hour. Wait, then try again.")
        })?;
        let mut trusted = state.admit_owner(&standing).await?;
        if caller.capability().is_none() {
            standing = ask_github(state, standing, &target.review.repository, &request.github_token).await?;
            trusted = state.admit_owner(&standing).await?;
        }
        let actor_id = caller.capability().and_then(|capability| capability.job.actor_id);
        let Checked { standing, obstacle } = claims::check(state, standing, &request.github_token, actor_id).await?;
        if !caller.has_agent(&standing) {
            return Err(changed_hands(&standing));
        }

        let start = match standing.terms(&state.config.quotas, trusted, target.review.command) {
            Ok(terms) => {
                let run = NewRun {
                    standing: &standing,
                    terms: &terms,
                    order: &self.order(&standing, &terms, trusted, target),
                    idempotency_key: self.key,
                    job_token: &request.github_token,
                    capability: caller.capability(),
                    capability_life: self.capability_life(),
                    abandon_after: state.config.abandon_after,
                };
                state.store.start_run(&run).await?
            }
            Err(refusal) => Start::Refused(refusal),
        };
        match start {
            Start::Started(run) => Ok((run, standing)),
            Start::Raced => Ok((self.repeat(standing.agent_id).await?.ok_or_else(capability_used)?, standing)),
            Start::Refused(refusal) => Err(obstacle.unwrap_or_else(|| state.refuse(&standing, refusal))),
            Start::AgentChanged => Err(changed_hands(&standing)),
        }
    }

    fn order(&self, standing: &Standing, terms: &Terms, trusted: bool, target: Target) -> Order {
        let config = &self.state.config;
        let Target { mut review, head_trusted, base_is_parent } = target;
        review.repository = standing.repository.clone();
        let claim_url = self.state.claim_url(standing, trusted);
        let this_run = u32::from(review.command != Command::Dismiss);
        let runs_left = claim_url.as_ref().and(standing.runs_left(&config.quotas, trusted));
        let operators_tokens = (!terms.own_model).then_some(config.max_run_tokens);
        let callers_seconds = self.request.max_turn_seconds.map_or(u64::MAX, u64::from);
        Order {
            request: review,
            base_is_parent,
            head_trusted,
            time_limit_seconds: config.max_run_time.as_secs().min(callers_seconds),
            token_limit: operators_tokens.into_iter().chain(self.request.max_turn_tokens.map(u64::from)).min(),
            claim_url,
            free_runs_left: runs_left.map(|left| left.saturating_sub(this_run)),
            public_url: config.public_url.clone(),
        }
    }

    /// A run that is handed back waits in the queue a second time.
    fn capability_life(&self) -> std::time::Duration {
        2 * self.state.config.capability_life()
    }
}

/// An API key's run has no OIDC claims, so the job token is used to learn what they would have said. That also shows
/// that the caller can still read the repository whose mirror the service keeps.
async fn ask_github(
    state: &AppState,
    standing: Standing,
    name: &str,
    token: &SecretString,
) -> Result<Standing, ApiError> {
    let github = match standing.enterprise {
        true => GitHub::new(format!("{}/api/v3", standing.host).parse().map_err(|_| ApiError::internal())?),
        false => state.github.clone(),
    };
    let seen_at = OffsetDateTime::now_utc().truncate_to_second();
    let found = github.repository(token, name).await.map_err(|error| match error {
        GitHubError::Unavailable(_) | GitHubError::RateLimited => {
            tracing::warn!(%error, "could not read a repository");
            ApiError::unavailable(
                "github_unavailable",
                format!("{} did not answer about {name}. Try again.", standing.host),
            )
        }
        _ if !name.eq_ignore_ascii_case(&standing.repository) => another_repository(&standing),
        _ => ApiError::forbidden(
            "repository_unreadable",
            format!("github_token cannot read {name}: {error}. Send the job's own token, with contents: read."),
        ),
    })?;
    let facts = Facts {
        host: standing.host.clone(),
        repository_id: found.id.cast_signed(),
        owner_id: found.owner.id.cast_signed(),
        public: found.visibility() == "public",
        repository: found.full_name,
        seen_at,
    };
    if standing.repository_id.is_some_and(|id| id != facts.repository_id) || !is_repository_name(&facts.repository) {
        return Err(another_repository(&standing));
    }
    if (&facts.repository, Some(facts.owner_id), facts.public)
        == (&standing.repository, standing.owner_id, standing.public)
    {
        return Ok(standing);
    }
    state.store.observe(standing.agent_id, &facts).await?;
    claims::reread(state, &standing).await
}

fn another_repository(standing: &Standing) -> ApiError {
    let message = format!("This agent reviews only the repository {}. Check the agent's id.", standing.repository);
    ApiError::forbidden("repository_mismatch", message)
}

fn capability_used() -> ApiError {
    let message =
        "This capability has already started a run. Repeat its idempotency key, or exchange a new OIDC token.";
    ApiError::conflict("capability_used", message)
}

fn changed_hands(standing: &Standing) -> ApiError {
    let message = format!(
        "{} has a new owner or admin, and this credential is no longer good for it. Claim it again, or rerun the job.",
        standing.repository
    );
    ApiError::forbidden("claim_lost", message)
}
