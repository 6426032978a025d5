//! The API, sign-in and dashboard.

mod api;
mod client_address;
mod config;
mod connections;
mod edge;
mod error;
mod metrics;
mod oidc;
mod owners;
mod probes;
mod router;
mod state;
mod upkeep;
mod web;

use anyhow::Context;
use futures::future::OptionFuture;
pub use plori_net::OAuthApp;
use plori_store::Store;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use config::Config;
pub(crate) use state::AppState;

pub async fn serve(
    listener: TcpListener,
    store: Store,
    config: Config,
    shutdown: CancellationToken,
) -> anyhow::Result<()> {
    let state = AppState::new(store, config, shutdown.clone())?;
    let mut metrics_listener = None;
    if let Some(address) = state.config.metrics_listen {
        let bound = TcpListener::bind(address).await;
        let bound = bound.with_context(|| format!("cannot listen on {address} (PLORI_METRICS_LISTEN)"))?;
        tracing::info!(address = %bound.local_addr()?, "serving metrics");
        metrics_listener = Some(bound);
    }
    let serve = |listener, router| connections::serve(listener, router, connections::HEAD_TIMEOUT, &shutdown);
    tokio::join!(
        serve(listener, router::router(&state)?),
        OptionFuture::from(metrics_listener.map(|listener| serve(listener, metrics::router(state.clone())))),
        OptionFuture::from(state.config.api.then(|| upkeep::run(&state))),
    );
    Ok(())
}
