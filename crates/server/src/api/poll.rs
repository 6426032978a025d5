use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use plori_review::{ModelRequest, ReviewResult, Usage};
use plori_store::{FeedEvent, Page, Topic};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::caller::{Bearer, log_run_id};
use super::input::{Ids, Query};
use crate::AppState;
use crate::error::{ApiError, ErrorBody};

const MAX_WAIT_SECONDS: f64 = 50.0;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PollQuery {
    /// The `after_seq` of the last answer.
    after_seq: Option<u64>,
    /// How many seconds to wait for something new. More than 50 counts as 50.
    wait: Option<f64>,
}

#[derive(Serialize, ToSchema)]
pub struct RunPage {
    run_id: Uuid,
    /// `queued`, `running`, `completed`, `failed` or `cancelled`.
    status: String,
    /// The run has ended, and no event follows this page.
    terminal: bool,
    /// Why the run failed or was cancelled.
    cause: Option<String>,
    /// The same in words, with what to do.
    message: Option<String>,
    after_seq: i32,
    events: Vec<RunEvent>,
    /// The service has lost the job token: repeat the start request.
    token_required: bool,
    /// Once completed.
    #[schema(value_type = Option<ReviewResult>)]
    result: Option<Box<RawValue>>,
    /// Once terminal: totals over every attempt, for failed runs too.
    usage: Option<Usage>,
    /// Once terminal: each request to the model.
    ledger: Option<Vec<ModelRequest>>,
}

#[derive(Serialize, ToSchema)]
struct RunEvent {
    seq: i32,
    /// `RUN_STARTED`, `STEP_STARTED`, `TEXT_MESSAGE_CONTENT`, `RUN_FINISHED` or `RUN_ERROR`.
    event_type: &'static str,
    /// `type`, and by that `stepName`, or `delta`, or `message` and `cause`.
    #[schema(value_type = Object)]
    data: FeedEvent,
}

/// Follow a run
///
/// A capability's run that nobody polls for two minutes is cancelled.
#[utoipa::path(get, path = "/v1/github/runs/{run_id}", tag = "Runs", params(("run_id" = Uuid, Path), PollQuery),
    security(("capability" = []), ("api_key" = [])),
    responses(
        (status = 200, description = "The run, and its events after `after_seq`", body = RunPage),
        (status = 400, description = "`invalid_request`", body = ErrorBody),
        (status = 401, description = "`credential_required`, `invalid_capability`, `invalid_api_key`", body = ErrorBody),
        (status = 404, description = "`not_found`", body = ErrorBody),
    ),
)]
pub async fn poll_run(
    State(state): State<AppState>,
    bearer: Bearer,
    Ids(run_id): Ids<Uuid>,
    Query(query): Query<PollQuery>,
) -> Result<Json<RunPage>, ApiError> {
    log_run_id(run_id);
    let wait = Duration::try_from_secs_f64(query.wait.unwrap_or(0.0).clamp(f64::MIN, MAX_WAIT_SECONDS))
        .map_err(|_| ApiError::bad_request("wait must be a number of seconds from 0 to 50."))?;
    let deadline = Instant::now() + wait;
    let after_seq = i32::try_from(query.after_seq.unwrap_or(0)).unwrap_or(i32::MAX);
    let mut feed = state.store.watch(Topic::Feed(run_id));
    loop {
        // The credential is checked on every pass, since it may be revoked during the wait.
        let page = read_page(&state, &bearer, run_id, after_seq).await?;
        let _polling = (!page.ended).then(|| state.polls.enter(run_id, page.seq));
        if !page.ended && !page.token_required && page.events.is_empty() && !wait.is_zero() {
            tokio::select! {
                () = feed.changed() => continue,
                () = sleep_until(deadline) => {}
                () = state.shutdown.cancelled() => {}
            }
        }
        return Ok(Json(RunPage::new(run_id, page)));
    }
}

/// The queries' futures are several times the size of a waiting poll. So they live in a box, and when thousands of
/// polls come at once, as after a restart, only a few have one.
async fn read_page(state: &AppState, bearer: &Bearer, run_id: Uuid, after_seq: i32) -> Result<Page, ApiError> {
    static TURNS: Semaphore = Semaphore::const_new(64);
    let _turn = TURNS.acquire().await;
    Box::pin(async { bearer.caller(state).await?.run(state, run_id, after_seq).await }).await
}

impl RunPage {
    fn new(run_id: Uuid, page: Page) -> Self {
        let seqs = (1..=page.seq).skip((page.seq as usize).saturating_sub(page.events.len()));
        let events = seqs.zip(page.events).map(|(seq, data)| RunEvent { seq, event_type: data.name(), data });
        Self {
            run_id,
            status: page.status,
            terminal: page.ended,
            cause: page.cause,
            message: page.message,
            after_seq: page.seq,
            events: events.collect(),
            token_required: page.token_required,
            result: page.result,
            usage: page.ended.then(|| Usage::total(&page.ledger)),
            ledger: page.ended.then_some(page.ledger),
        }
    }
}

/// The runs that this process has been asked about lately, so that one query can speak for all their polls.
#[derive(Default)]
pub struct Polls(Mutex<HashMap<Uuid, Polled>>);

#[derive(Default)]
struct Polled {
    waiting: usize,
    seen_seq: i32,
}

struct Polling<'a> {
    polls: &'a Polls,
    run_id: Uuid,
}

impl Polls {
    fn runs(&self) -> MutexGuard<'_, HashMap<Uuid, Polled>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn enter(&self, run_id: Uuid, seen_seq: i32) -> Polling<'_> {
        let mut runs = self.runs();
        let polled = runs.entry(run_id).or_default();
        polled.seen_seq = if polled.waiting == 0 { seen_seq } else { polled.seen_seq.min(seen_seq) };
        polled.waiting += 1;
        Polling { polls: self, run_id }
    }

    /// The runs polled since the last call, or being polled now.
    pub fn take_recent(&self) -> Vec<Uuid> {
        let mut runs = self.runs();
        let recent = runs.keys().copied().collect();
        runs.retain(|_, polled| polled.waiting > 0);
        recent
    }

    /// The runs with a waiting poll, and the last event that each has seen.
    pub fn waiting_after(&self) -> (Vec<Uuid>, Vec<i32>) {
        self.runs().iter().filter(|(_, polled)| polled.waiting > 0).map(|(id, polled)| (*id, polled.seen_seq)).unzip()
    }

    pub fn waiting(&self) -> usize {
        self.runs().values().map(|polled| polled.waiting).sum()
    }
}

impl Drop for Polling<'_> {
    fn drop(&mut self) {
        if let Some(polled) = self.polls.runs().get_mut(&self.run_id) {
            polled.waiting -= 1;
        }
    }
}
