//! The leases that this worker holds. One statement renews them all.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use plori_store::Lease;
use tokio::time::{Instant, MissedTickBehavior, interval, timeout};
use tokio_util::sync::CancellationToken;

use crate::{DATABASE_PATIENCE, Worker};

#[derive(Clone, Default)]
pub struct Leases(Arc<Mutex<HashMap<Lease, CancellationToken>>>);

/// The lease is renewed until this is dropped.
pub struct Held {
    pub lease: Lease,
    /// Says that work on the run should stop.
    pub given_up: CancellationToken,
    leases: Leases,
}

impl Leases {
    fn all(&self) -> MutexGuard<'_, HashMap<Lease, CancellationToken>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn hold(&self, lease: Lease) -> Held {
        let given_up = CancellationToken::new();
        self.all().insert(lease, given_up.clone());
        Held { lease, given_up, leases: self.clone() }
    }

    pub fn give_up_all(&self) {
        self.all().values().for_each(CancellationToken::cancel);
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.leases.all().remove(&self.lease);
    }
}

/// Renewing also finds the cancelled runs whose notice was lost.
pub async fn keep_renewing(worker: Arc<Worker>) {
    let duration = worker.config.lease;
    let mut renewed_at = Instant::now();
    let mut ticks = interval(duration / 6);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        // Short enough to try again, on another connection, before the leases lapse.
        match timeout(duration / 2, renew(&worker)).await {
            Ok(Ok(())) => renewed_at = Instant::now(),
            Ok(Err(error)) => tracing::warn!(%error, "could not renew leases"),
            Err(_) => tracing::warn!("renewing leases timed out"),
        }
        // By now others have these runs, unless the database is down for everyone.
        if renewed_at.elapsed() > DATABASE_PATIENCE {
            worker.leases.give_up_all();
        }
    }
}

async fn renew(worker: &Worker) -> plori_store::Result<()> {
    let held = worker.leases.all().clone();
    if held.is_empty() {
        return Ok(());
    }
    let leases: Vec<Lease> = held.keys().copied().collect();
    let renewed = worker.store.renew(&leases, worker.config.lease).await?;
    held.iter().filter(|(lease, _)| !renewed.contains(lease)).for_each(|(_, given_up)| given_up.cancel());
    Ok(())
}
