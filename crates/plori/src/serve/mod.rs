//! `plori serve`: the API, a worker, or both.

mod api;
mod worker;

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use futures::FutureExt;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::net::TcpSocket;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use self::worker::Worker;
use crate::settings::{Role, Settings, WorkerSettings, advice, seconds};

#[derive(clap::Args)]
pub struct Args {
    /// Which log lines to write, as a level or a `tracing` filter such as `info,postgres=debug`
    #[arg(long, env = "PLORI_LOG", value_name = "FILTER", default_value = "info", value_parser = log_filter)]
    log: String,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    worker: WorkerSettings,
}

pub async fn run(Args { log, settings, worker }: Args) -> anyhow::Result<ExitCode> {
    start_logging(&log);
    // Each waiting poll holds a socket, and the usual soft limit is 1,024.
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard.min(65_536).max(soft), hard);
    }

    if std::env::var_os("PLORI_CA_FILE").is_some() {
        // Building the client reads that file, so a bad one stops the start and not the first review.
        plori_net::client(plori_net::Reach::Anywhere, &env!("CARGO_PKG_REPOSITORY").parse()?).await?;
    }
    let uses_data_dir = settings.role != Role::Api || settings.database_url.is_none();
    let mut lock = if uses_data_dir { Some(settings.data_dir()?.lock()?) } else { None };
    let socket = bind(&settings).with_context(|| format!("cannot listen on {} (PLORI_LISTEN)", settings.listen))?;
    let address = socket.local_addr()?;
    let public_url = settings.public_url(address);
    if let Some(lock) = &mut lock {
        lock.record_url(&public_url).context("cannot write to the data folder")?;
    }

    let lease = seconds(worker.lease_seconds);
    let (readiness, ready) = watch::channel(Ok(()));
    let config = api::config(&settings, public_url.clone(), ready)?;
    let worker = match settings.role {
        Role::Api => None,
        Role::All | Role::Worker => Some(Worker::prepare(&settings, &worker, &readiness).await?),
    };
    if settings.role != Role::Worker && settings.serves_nobody() {
        tracing::warn!("{}", advice::NO_OWNERS);
    }
    let database = settings.database(false)?;
    let store = settings.connect(&database).await?;
    tokio::spawn(store.clone().keep_reaping(lease));

    let (stop_worker, stop_api) = (stop_on_signal()?, CancellationToken::new());
    let listener = socket.listen(4096).with_context(|| format!("cannot listen on {address} (PLORI_LISTEN)"))?;
    tracing::info!(%address, public_url, version = env!("CARGO_PKG_VERSION"), "listening");
    // The API outlasts the worker, so that jobs still get the results of runs that finish while it drains.
    let (served, worked) = tokio::join!(
        async {
            let _whatever_happens = stop_worker.drop_guard_ref();
            tokio::spawn(plori_server::serve(listener, store.clone(), config, stop_api.clone())).await?
        },
        async {
            let _whatever_happens = stop_api.drop_guard_ref();
            match worker {
                Some(worker) => worker.run(store.clone(), stop_worker.clone()).await,
                None => stop_worker.cancelled().map(Ok).await,
            }
        },
    );
    store.close().await;
    drop(database);
    served.and(worked)?;
    tracing::info!("stopped");
    Ok(ExitCode::SUCCESS)
}

/// Takes the port at once, so that a clash shows before the slow steps, but refuses connections until there is a server.
fn bind(settings: &Settings) -> std::io::Result<TcpSocket> {
    let socket = if settings.listen.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(settings.listen)?;
    Ok(socket)
}

/// A further Ctrl-C ends the process at once, which loses nothing that a crash would not.
fn stop_on_signal() -> anyhow::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    tokio::spawn({
        let stop = stop.clone();
        async move {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
            tracing::info!("stopping");
            stop.cancel();
            interrupt.recv().await;
            std::process::exit(130);
        }
    });
    Ok(stop)
}

fn log_filter(text: &str) -> anyhow::Result<String> {
    // A lone unknown word is valid as a target's name, and would silence everything else.
    let is_rule = |rule: &str| rule.contains('=') || rule.parse::<tracing::level_filters::LevelFilter>().is_ok();
    ensure!(
        text.split(',').all(is_rule),
        "expected error, warn, info, debug or trace, or rules such as postgres=debug"
    );
    EnvFilter::try_new(text)?;
    Ok(text.into())
}

/// JSON lines, unless a person is watching.
fn start_logging(filter: &str) {
    let filter = EnvFilter::new(format!("sqlx::postgres::notice=warn,{filter}"));
    let logger =
        tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).log_internal_errors(false);
    if std::io::stderr().is_terminal() {
        logger.with_target(false).init();
    } else {
        logger.json().flatten_event(true).with_span_list(false).init();
    }
}
