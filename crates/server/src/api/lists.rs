use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::caller::{Bearer, Caller};
use super::input::{Ids, Query};
use crate::AppState;
use crate::error::{ApiError, ErrorBody};

const DEFAULT_LIMIT: u32 = 50;
const MAX_LIMIT: u32 = 200;

#[derive(Serialize, ToSchema)]
pub struct AgentList {
    agents: Vec<ListedAgent>,
}

#[derive(Serialize, ToSchema)]
struct ListedAgent {
    agent_id: Uuid,
    repository: String,
    github_server_url: String,
    /// False for private and internal repositories.
    public: bool,
    #[serde(with = "time::serde::rfc3339")]
    created_at: OffsetDateTime,
}

/// List the key's agents
#[utoipa::path(get, path = "/v1/agents", tag = "Agents", security(("api_key" = [])), responses(
    (status = 200, description = "By repository name", body = AgentList),
    (status = 401, description = "`credential_required`, `invalid_api_key`", body = ErrorBody),
))]
pub async fn list_agents(State(state): State<AppState>, bearer: Bearer) -> Result<Json<AgentList>, ApiError> {
    let key = bearer.api_key(&state).await?;
    let agents = state.store.agents_of_key(&key).await?.into_iter().map(|agent| ListedAgent {
        agent_id: agent.id,
        repository: agent.repository,
        github_server_url: agent.host,
        public: agent.public,
        created_at: agent.created_at,
    });
    Ok(Json(AgentList { agents: agents.collect() }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RunsQuery {
    /// 50 unless given, and at most 200.
    limit: Option<u32>,
    /// The `next_before` of the last page.
    before: Option<Uuid>,
}

#[derive(Serialize, ToSchema)]
pub struct RunList {
    runs: Vec<ListedRun>,
    /// Null on the last page.
    next_before: Option<Uuid>,
}

#[derive(Serialize, ToSchema)]
struct ListedRun {
    run_id: Uuid,
    session_id: Uuid,
    pull_number: Option<i64>,
    title: String,
    head_sha: String,
    command: String,
    status: String,
    cause: Option<String>,
    /// Once completed: `succeeded` or `skipped`.
    outcome: Option<String>,
    open_findings: Option<i32>,
    #[serde(with = "time::serde::rfc3339")]
    created_at: OffsetDateTime,
    #[serde(with = "time::serde::rfc3339::option")]
    finished_at: Option<OffsetDateTime>,
}

/// List an agent's runs
#[utoipa::path(get, path = "/v1/agents/{agent_id}/runs", tag = "Agents", params(("agent_id" = Uuid, Path), RunsQuery),
    security(("api_key" = [])),
    responses(
        (status = 200, description = "Newest first", body = RunList),
        (status = 401, description = "`credential_required`, `invalid_api_key`", body = ErrorBody),
        (status = 404, description = "`not_found`", body = ErrorBody),
    ),
)]
pub async fn list_runs(
    State(state): State<AppState>,
    caller: Caller,
    Ids(agent_id): Ids<Uuid>,
    Query(query): Query<RunsQuery>,
) -> Result<Json<RunList>, ApiError> {
    caller.agent(&state, agent_id).await?;
    if caller.capability().is_some() {
        return Err(ApiError::forbidden("api_key_required", "A capability sees only its own run. Use an API key."));
    }
    let limit = query.limit.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT);
    let mut runs = state.store.runs_of_agent(agent_id, query.before, i64::from(limit) + 1).await?;
    let has_more = runs.len() > limit as usize;
    runs.truncate(limit as usize);
    let next_before = runs.last().filter(|_| has_more).map(|run| run.id);
    let runs = runs.into_iter().map(|run| ListedRun {
        run_id: run.id,
        session_id: run.session_id,
        pull_number: run.pull_number,
        title: run.title,
        head_sha: run.head_sha,
        command: run.command,
        status: run.status,
        cause: run.cause,
        outcome: run.outcome,
        open_findings: run.open_findings,
        created_at: run.created_at,
        finished_at: run.finished_at,
    });
    Ok(Json(RunList { runs: runs.collect(), next_before }))
}
