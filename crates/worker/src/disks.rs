//! Keeps this worker's disks within their limits, and deletes those of tenants that have gone.

use std::sync::Arc;
use std::time::Duration;

use plori_store::{Topic, in_time};
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use crate::Worker;

const LOOK_EVERY: Duration = Duration::from_secs(60);
const RETRY_PAUSE: Duration = Duration::from_secs(2);

/// Compares what is on disk with what the database names, so a worker that was away misses no deletion.
pub async fn keep_deleting_orphans(worker: Arc<Worker>) {
    let mut changes = worker.store.watch(Topic::Disks);
    loop {
        let all_gone = delete_orphans(&worker).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "could not look for disks to delete");
            false
        });
        _ = timeout(if all_gone { LOOK_EVERY } else { RETRY_PAUSE }, changes.changed()).await;
    }
}

async fn delete_orphans(worker: &Worker) -> plori_store::Result<bool> {
    let on_disk: Vec<Uuid> = worker.disks.keys().await.iter().filter_map(|key| key.parse().ok()).collect();
    let mut all_gone = true;
    for disk_id in in_time(worker.store.orphaned_disks(&on_disk)).await? {
        match worker.disks.remove(&disk_id.to_string()).await {
            Ok(true) => tracing::info!(%disk_id, "deleted a disk that no agent has"),
            Ok(false) => all_gone = false,
            Err(error) => tracing::error!(%disk_id, %error, "could not delete a disk"),
        }
    }
    Ok(all_gone)
}

pub async fn keep_evicting(worker: Arc<Worker>) {
    loop {
        note_evicted(worker.disks.evict().await);
        sleep(3 * LOOK_EVERY).await;
    }
}

pub fn note_evicted(disk_ids: Vec<String>) {
    disk_ids.iter().for_each(|disk_id| tracing::info!(disk_id, "evicted a disk"));
}
