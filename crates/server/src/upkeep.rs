//! The API's background work. None of it makes a query per poll.

use std::time::Duration;

use plori_store::{Result, Retention, Topic, in_time};
use tokio::time::{MissedTickBehavior, interval, timeout};

use crate::AppState;

const LONGEST_TICK: Duration = Duration::from_secs(4);
const CLEAN_EVERY: Duration = Duration::from_secs(300);

pub async fn run(state: &AppState) {
    let tick = (state.config.abandon_after / 8).clamp(Duration::from_millis(100), LONGEST_TICK);
    let work = async {
        tokio::join!(
            every(tick, "attend to polls", || in_time(attend_to_polls(state, tick))),
            every(tick, "count exchanges", || in_time(state.exchange_counts.flush(&state.store))),
            every(CLEAN_EVERY, "delete what has expired", || clean(state)),
        )
    };
    state.shutdown.run_until_cancelled(work).await;
    _ = timeout(Duration::from_secs(1), state.exchange_counts.flush(&state.store)).await;
}

async fn every<Task: Future<Output = Result<()>>>(period: Duration, what: &str, task: impl Fn() -> Task) {
    let mut ticks = interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        if let Err(error) = task().await {
            tracing::warn!(%error, "could not {what}");
        }
    }
}

async fn attend_to_polls(state: &AppState, tick: Duration) -> Result<()> {
    let polled = state.polls.take_recent();
    state.store.note_polls(&polled, tick, state.config.abandon_after).await?;
    let (run_ids, seen_seqs) = state.polls.waiting_after();
    if !run_ids.is_empty() {
        // In case a notice was lost.
        for run_id in state.store.runs_with_news(&run_ids, &seen_seqs).await? {
            state.store.wake(Topic::Feed(run_id));
        }
    }
    state.store.end_overdue_runs(state.config.max_queue_time).await
}

async fn clean(state: &AppState) -> Result<()> {
    state.address_limits.forget_quiet_addresses();
    state.start_limit.retain_recent();
    let retention = Retention { transcripts: state.config.transcript_retention, runs: state.config.run_retention };
    // What a long backlog, or a silent connection, leaves undone is left to the next round.
    timeout(CLEAN_EVERY, state.store.delete_expired(retention)).await.unwrap_or(Ok(()))
}
