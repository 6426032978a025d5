//! One attempt at a run, from its lease to its ending.

use std::sync::Arc;
use std::time::Duration;

use plori_review::{Failure, FailureCode};
use plori_store::{Ending, Lease, Leased, Result, Topic, Watch};
use tokio::sync::{Notify, mpsc};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::leases::Held;
use crate::transcript::Transcript;
use crate::{Worker, persist, review};

/// How long the parts of a stopped review get to report the model requests that they dropped.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub async fn run(worker: Arc<Worker>, held: Held) {
    if let Err(error) = attempt(&worker, &held).await {
        tracing::error!(%error, "could not record a run; it restarts when its lease lapses");
    }
}

async fn attempt(worker: &Arc<Worker>, held: &Held) -> Result<()> {
    let (store, lease) = (&worker.store, held.lease);
    let lease_changes = store.watch(Topic::Lease(lease.run_id));
    let ending = match persist(|| store.leased(lease)).await? {
        Some(leased) => work(worker, held, leased, lease_changes).await?,
        None => None,
    };
    match ending {
        Some(ending) if persist(|| store.finish(lease, &ending)).await? => {
            // A failure's message may quote the repository, so only its cause is logged.
            let cause = ending.cause_and_message().map(|(cause, _)| cause);
            tracing::info!(status = ending.status(), cause, "run ended");
        }
        Some(_) => tracing::info!("the run had already ended or moved to another worker"),
        None => {
            persist(|| store.hand_back(lease)).await?;
            tracing::info!("stopped work on the run");
        }
    }
    Ok(())
}

/// None when the run was cancelled, has moved to another worker, or must be handed back.
async fn work(worker: &Arc<Worker>, held: &Held, leased: Leased, lease_changes: Watch) -> Result<Option<Ending>> {
    tracing::info!(agent_id = %leased.agent_id, "run started");
    let (events, inbox) = mpsc::unbounded_channel();
    let (planned, over) = (Arc::new(Notify::new()), CancellationToken::new());
    let transcript =
        Transcript { store: &worker.store, lease: held.lease, seq: leased.transcript_seq, planned: &planned };
    let all_heard = events.downgrade();
    // A task of its own, so that a panic ends only this run.
    let reviewing = review::run(worker.clone(), held.lease, leased, events, planned.clone());
    let mut reviewing = AbortOnDropHandle::new(tokio::spawn(reviewing.in_current_span()));

    let supervise = async {
        let ending = tokio::select! {
            ending = &mut reviewing => Some(ending.unwrap_or_else(|error| {
                tracing::error!(%error, "a review panicked");
                Ending::Failed(Failure::new(FailureCode::Internal, "The service failed. Rerun the workflow."))
            })),
            () = held.given_up.cancelled() => None,
            () = lapse(worker, held.lease, lease_changes) => None,
        };
        reviewing.abort();
        // After a completed review, set-up may go on in the background and keep the channel open.
        if !matches!(ending, Some(Ending::Completed(_))) {
            _ = timeout(LAST_WORDS, async {
                while all_heard.strong_count() > 0 {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                }
            })
            .await;
        }
        over.cancel();
        Ok(ending)
    };
    tokio::try_join!(supervise, transcript.keep(inbox, &over)).map(|(ending, ())| ending)
}

async fn lapse(worker: &Worker, lease: Lease, mut changes: Watch) {
    loop {
        changes.changed().await;
        if worker.store.renew(&[lease], worker.config.lease).await.is_ok_and(|renewed| renewed.is_empty()) {
            return;
        }
    }
}
