//! Writes a review's events, in as few statements as their pace allows. The review never waits for it.

use plori_review::Event;
use plori_store::{Lease, Result, Store};
use tokio::sync::{Notify, mpsc};
use tokio_util::sync::CancellationToken;

use crate::persist;

const MAX_BATCH: usize = 200;

pub struct Transcript<'a> {
    pub store: &'a Store,
    pub lease: Lease,
    /// How many events are stored.
    pub seq: i32,
    pub planned: &'a Notify,
}

impl Transcript<'_> {
    /// Returns once every event sent before `over` is stored.
    pub async fn keep(mut self, mut inbox: mpsc::UnboundedReceiver<Event>, over: &CancellationToken) -> Result<()> {
        loop {
            let mut batch = Vec::new();
            if over.run_until_cancelled(inbox.recv_many(&mut batch, MAX_BATCH)).await.is_none() {
                inbox.close();
                inbox.recv_many(&mut batch, MAX_BATCH).await;
            }
            if batch.is_empty() {
                return Ok(());
            }
            if batch.iter().any(|event| matches!(event, Event::Planned { .. })) {
                self.planned.notify_one();
            }
            persist(|| self.store.record(self.lease, self.seq, &batch)).await?;
            self.seq += batch.len() as i32;
        }
    }
}
