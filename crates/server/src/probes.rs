use std::time::Duration;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::AppState;
use crate::error::{ApiError, ErrorBody};

const DATABASE_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Serialize, ToSchema)]
struct Health {
    status: &'static str,
}

pub fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new().routes(routes!(healthz)).routes(routes!(readyz))
}

/// Whether the process is alive
#[utoipa::path(get, path = "/healthz", tag = "Probes", responses((status = 200, description = "Alive", body = Health)))]
async fn healthz() -> Json<Health> {
    Json(Health { status: "ok" })
}

/// Whether the process can take a run
#[utoipa::path(get, path = "/readyz", tag = "Probes", responses(
    (status = 200, description = "Ready", body = Health),
    (status = 503, description = "`not_ready`", body = ErrorBody),
))]
async fn readyz(State(state): State<AppState>) -> Result<Json<Health>, ApiError> {
    let not_ready = |reason: &str| ApiError::unavailable("not_ready", reason);
    state.config.ready.borrow().as_ref().map_err(|reason| not_ready(reason))?;
    match tokio::time::timeout(DATABASE_PATIENCE, state.store.ping()).await {
        Ok(Ok(())) => Ok(Json(Health { status: "ready" })),
        _ => Err(not_ready("The database does not answer. Run `plori doctor`.")),
    }
}
