use std::time::Duration;

use axum::Json;
use axum::extract::State;
use plori_store::{Cancel, Topic};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};
use utoipa::ToSchema;
use uuid::Uuid;

use super::caller::{Caller, log_run_id};
use super::input::{Ids, JsonBody};
use crate::AppState;
use crate::error::{ApiError, ErrorBody};

/// How long the answer waits for the worker to stop, so that the caller's next start finds any refund made.
const SETTLE_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Deserialize, ToSchema)]
pub struct CancelRequest {
    /// Only an API key can speak for a person.
    cause: Option<CancelCause>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum CancelCause {
    UserStop,
    ClientCancel,
}

#[derive(Serialize, ToSchema)]
pub struct Cancelled {
    run_id: Uuid,
    /// `cancelled`, unless the run had already ended otherwise.
    status: String,
    cause: Option<String>,
}

/// Cancel a run
#[utoipa::path(post, path = "/v1/agents/{agent_id}/runs/{run_id}/cancel", tag = "Runs",
    params(("agent_id" = Uuid, Path), ("run_id" = Uuid, Path)), request_body = Option<CancelRequest>,
    security(("capability" = []), ("api_key" = [])),
    responses(
        (status = 200, description = "The run has ended", body = Cancelled),
        (status = 401, description = "`credential_required`, `invalid_capability`, `invalid_api_key`", body = ErrorBody),
        (status = 404, description = "`not_found`", body = ErrorBody),
    ),
)]
pub async fn cancel_run(
    State(state): State<AppState>,
    caller: Caller,
    Ids((agent_id, run_id)): Ids<(Uuid, Uuid)>,
    JsonBody(request): JsonBody<CancelRequest>,
) -> Result<Json<Cancelled>, ApiError> {
    log_run_id(run_id);
    if caller.run(&state, run_id, i32::MAX).await?.agent_id != agent_id {
        return Err(ApiError::not_found("run"));
    }
    let why = match (&caller, request.cause) {
        (Caller::Key(_), Some(CancelCause::UserStop)) => Cancel::UserStop,
        _ => Cancel::Client,
    };
    let mut changes = state.store.watch(Topic::Run(run_id));
    state.store.cancel_run(run_id, why).await?;
    let deadline = Instant::now() + SETTLE_PATIENCE;
    loop {
        let page = caller.run(&state, run_id, i32::MAX).await?;
        if !page.leased || timeout_at(deadline, changes.changed()).await.is_err() {
            return Ok(Json(Cancelled { run_id, status: page.status, cause: page.cause }));
        }
    }
}
