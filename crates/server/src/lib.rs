//! The API, sign-in and dashboard.

mod api;
mod client_address;
mod config;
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

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::serve::ListenerExt;
pub use plori_net::OAuthApp;
use plori_store::Store;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use config::Config;
pub(crate) use state::AppState;

/// How long requests under way get to finish at shutdown. Waiting polls answer at once.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

pub async fn serve(
    listener: TcpListener,
    store: Store,
    config: Config,
    shutdown: CancellationToken,
) -> anyhow::Result<()> {
    let state = AppState::new(store, config, shutdown.clone())?;
    let metrics_listener = match state.config.metrics_listen {
        Some(address) => Some(
            TcpListener::bind(address)
                .await
                .with_context(|| format!("cannot listen on {address} (PLORI_METRICS_LISTEN)"))?,
        ),
        None => None,
    };
    let metrics = async {
        match metrics_listener {
            Some(listener) => {
                tracing::info!(address = %listener.local_addr()?, "serving metrics");
                serve_router(listener, metrics::router(state.clone()), &shutdown).await
            }
            None => Ok(()),
        }
    };
    let upkeep = async {
        if state.config.api {
            upkeep::run(&state).await;
        }
        Ok(())
    };
    tokio::try_join!(serve_router(listener, router::router(&state)?, &shutdown), metrics, upkeep)?;
    Ok(())
}

async fn serve_router(listener: TcpListener, router: Router, shutdown: &CancellationToken) -> std::io::Result<()> {
    let listener = listener.tap_io(|socket| _ = socket.set_nodelay(true));
    let server = axum::serve(listener, router.into_make_service_with_connect_info::<SocketAddr>())
        .with_graceful_shutdown(shutdown.clone().cancelled_owned());
    tokio::select! {
        served = server => served,
        () = async { shutdown.cancelled().await; tokio::time::sleep(SHUTDOWN_GRACE).await } => Ok(()),
    }
}
