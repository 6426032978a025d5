//! The JSON API.

mod admission;
mod caller;
mod cancel;
mod claims;
mod exchange;
mod input;
mod lists;
mod poll;
mod prose;
mod start;
mod start_request;

use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub use self::exchange::ExchangeCounts;
pub use self::poll::Polls;
use crate::AppState;

#[derive(OpenApi)]
#[openapi(info(title = "Plori", description = "Starts pull request reviews, and follows them to their result."))]
struct Document;

pub fn routes() -> OpenApiRouter<AppState> {
    let mut document = Document::openapi();
    for (name, description) in [
        ("capability", "A `plori_ghr_` token from the exchange, good for one run on one agent."),
        ("api_key", "A `plori_sk_` key of the account that has the agent."),
    ] {
        let scheme = Http::builder().scheme(HttpAuthScheme::Bearer).description(Some(description)).build();
        document.components.get_or_insert_default().add_security_scheme(name, SecurityScheme::Http(scheme));
    }
    OpenApiRouter::with_openapi(document)
        .routes(routes!(exchange::exchange))
        .routes(routes!(start::start_run, lists::list_runs))
        .routes(routes!(poll::poll_run))
        .routes(routes!(cancel::cancel_run))
        .routes(routes!(lists::list_agents))
}
