//! Takes runs away from workers that stopped renewing. Every process does it, so that runs end even with no worker left.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::end::{self, Ending};
use super::lease::requeue;
use crate::{Result, Store, in_time};

/// How often a run is started before the loss of its worker fails it.
const MAX_ATTEMPTS: i32 = 3;

impl Store {
    /// Runs until the store is closed. What kept this process from the database may have kept the workers from it too,
    /// so after that they get half a lease to renew.
    pub async fn keep_reaping(self, lease: Duration) {
        let grace = lease / 2;
        let reaping = async {
            let mut not_before = Instant::now();
            loop {
                let began = Instant::now();
                let outcome =
                    if began < not_before { in_time(self.ping()).await } else { in_time(self.reap(grace)).await };
                if let Err(error) = &outcome {
                    tracing::warn!(%error, "could not look for runs that lost their worker");
                }
                sleep(lease / 12).await;
                if outcome.is_err() || began.elapsed() > grace {
                    not_before = Instant::now() + grace;
                }
            }
        };
        _ = self.pool.close_event().do_until(reaping).await;
    }

    /// Does nothing within `grace` of a restart of Postgres, which a new process cannot have seen.
    async fn reap(&self, grace: Duration) -> Result<()> {
        loop {
            let mut tx = self.pool.begin().await?;
            let Some(run) = sqlx::query!(
                "SELECT id, attempts, finished_at, worker FROM runs
                 WHERE worker IS NOT NULL AND lease_until < now()
                   AND pg_postmaster_start_time() < now() - make_interval(secs => $1)
                 LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED",
                grace.as_secs_f64(),
            )
            .fetch_optional(&mut *tx)
            .await?
            else {
                return Ok(());
            };
            tracing::warn!(run_id = %run.id, worker = run.worker, attempt = run.attempts, "a run lost its worker");
            if run.finished_at.is_some() {
                end::settle(&mut tx, run.id, false).await?;
            } else if run.attempts < MAX_ATTEMPTS {
                requeue(&mut tx, run.id, 0).await?;
            } else {
                end::end(&mut tx, run.id, &Ending::WorkerLost).await?;
                end::settle(&mut tx, run.id, true).await?;
            }
            tx.commit().await?;
        }
    }
}
