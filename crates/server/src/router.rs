use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::{any, get};
use axum::{Json, Router, middleware};
use tower_http::catch_panic::CatchPanicLayer;

use crate::error::ApiError;
use crate::{AppState, api, edge, probes, web};

pub fn router(state: &AppState) -> anyhow::Result<Router> {
    let routes = if state.config.api {
        json_routes(state).merge(web::router(state.clone())?)
    } else {
        Router::from(probes::routes()).with_state(state.clone()).fallback(async || {
            ApiError::new(StatusCode::NOT_FOUND, "not_found", "This process is a worker. Send requests to the API.")
        })
    };
    Ok(routes
        .layer(CatchPanicLayer::custom(|_| ApiError::internal().into_response()))
        .layer(middleware::from_fn_with_state(state.clone(), edge::around_request)))
}

fn json_routes(state: &AppState) -> Router {
    let (routes, document) = api::routes().merge(probes::routes()).split_for_parts();
    routes
        .route("/openapi.json", get(async move || Json(document)))
        .method_not_allowed_fallback(async || {
            let message = "This path does not take that method. The Allow header lists those that it takes.";
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", message)
        })
        .route(
            "/v1/{*unknown}",
            any(async || {
                ApiError::new(StatusCode::NOT_FOUND, "not_found", "There is no such path. /openapi.json lists them.")
            }),
        )
        .with_state(state.clone())
}
