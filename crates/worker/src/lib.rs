//! Leases a run, hands it to the agent and records what happens.

mod attempt;
mod disks;
mod leases;
mod review;
mod transcript;

use std::sync::Arc;
use std::time::Duration;

use plori_llm::Endpoint;
use plori_store::{Store, Topic, in_time};
use plori_workspace::Disks;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::leases::Leases;

/// Finds runs whose notice was lost, that another worker's disk no longer holds, or whose account now has room.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// How long a run's writes are retried while the database is away.
const DATABASE_PATIENCE: Duration = Duration::from_secs(120);
const HAND_BACK_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Config {
    /// Stays the same for one data folder, so that runs can prefer the worker that has their disk.
    pub name: String,
    /// The operator's model.
    pub endpoint: Option<Endpoint>,
    pub concurrency: usize,
    /// How long runs get to finish at shutdown, before they are handed back.
    pub drain: Duration,
    /// How long after this worker's last sign of life its runs go to another.
    pub lease: Duration,
    /// How long a run waits for a lost job token to be sent again.
    pub token_wait: Duration,
}

struct Worker {
    store: Store,
    disks: Disks,
    config: Config,
    leases: Leases,
}

pub async fn run(store: Store, disks: Disks, config: Config, shutdown: CancellationToken) -> anyhow::Result<()> {
    let worker = Arc::new(Worker { store, disks, config, leases: Leases::default() });
    let mut chores = JoinSet::new();
    chores.spawn(leases::keep_renewing(worker.clone()));
    chores.spawn(disks::keep_deleting_orphans(worker.clone()));
    chores.spawn(disks::keep_evicting(worker.clone()));

    let mut attempts = JoinSet::new();
    let mut queue = worker.store.watch(Topic::Queue);
    while !shutdown.is_cancelled() {
        if attempts.len() < worker.config.concurrency && start_next(&worker, &mut attempts).await {
            continue;
        }
        tokio::select! {
            () = queue.changed() => {}
            Some(_) = attempts.join_next() => {}
            () = sleep(LOOK_EVERY) => {}
            () = shutdown.cancelled() => {}
            Some(ended) = chores.join_next() => anyhow::bail!("a background task of the worker ended: {ended:?}"),
        }
    }

    if timeout(worker.config.drain, wait_for_all(&mut attempts)).await.is_err() {
        worker.leases.give_up_all();
        _ = timeout(HAND_BACK_PATIENCE, wait_for_all(&mut attempts)).await;
    }
    Ok(())
}

async fn start_next(worker: &Arc<Worker>, attempts: &mut JoinSet<()>) -> bool {
    let leased = in_time(worker.store.lease(&worker.config.name, worker.config.lease)).await;
    let Ok(Some(lease)) = leased.inspect_err(|error| tracing::warn!(%error, "could not look for a run")) else {
        return false;
    };
    let span = tracing::info_span!("run", run_id = %lease.run_id, fence = lease.fence);
    attempts.spawn(attempt::run(worker.clone(), worker.leases.hold(lease)).instrument(span));
    true
}

async fn wait_for_all(attempts: &mut JoinSet<()>) {
    while attempts.join_next().await.is_some() {}
}

/// Repeats a call, which must be safe to repeat, while the database is away.
async fn persist<T, Call>(call: impl Fn() -> Call) -> plori_store::Result<T>
where
    Call: Future<Output = plori_store::Result<T>>,
{
    let deadline = Instant::now() + DATABASE_PATIENCE;
    let mut pause = Duration::from_millis(20);
    loop {
        match in_time(call()).await {
            Err(error) if error.is_transient() && Instant::now() < deadline => {
                tracing::warn!(%error, "waiting for the database");
                sleep(pause).await;
                pause = (pause * 2).min(Duration::from_secs(2));
            }
            outcome => return outcome,
        }
    }
}
