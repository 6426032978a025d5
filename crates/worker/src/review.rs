//! Turns a leased run into the agent's job, and the agent's answer into the run's ending.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use plori_agent::{Dismissals, Job, Limits, Links, Reviewed};
use plori_llm::Endpoint;
use plori_review::{Command, Event, Failure, FailureCode, ReviewRequest, Trigger};
use plori_store::{Completion, Ending, HeadAge, Lease, Leased, NewState, Topic, in_time};
use plori_workspace::{Remote, Workspace};
use secrecy::SecretString;
use tokio::sync::{Notify, OnceCell, mpsc};
use tokio::time::{Instant, timeout, timeout_at};

use crate::{Worker, disks, persist};

/// How long the other processes get to answer before the job is asked for its token again.
const TOKEN_ANSWER_TIME: Duration = Duration::from_secs(1);
/// The agent keeps to the time limit itself, and says more. This much later the worker steps in.
const OVERTIME: Duration = Duration::from_secs(3);

pub async fn run(
    worker: Arc<Worker>,
    lease: Lease,
    leased: Leased,
    events: mpsc::UnboundedSender<Event>,
    planned: Arc<Notify>,
) -> Ending {
    let limit = Duration::from_secs(leased.order.time_limit_seconds);
    // Its time ran out while it waited to restart, which is no fault of the tenant's.
    if lease.fence > 1 && leased.time_spent >= limit {
        return Ending::QueueTimeout;
    }
    let deadline = Instant::now() + limit.saturating_sub(leased.time_spent);
    let Some(token) = job_token(&worker, lease).await else { return Ending::TokenLost };
    disks::note_evicted(worker.disks.make_room().await);
    let remote = Remote { url: leased.clone_url.clone(), token, pull_number: leased.order.request.pull_number };
    let workspace = worker.disks.workspace(&leased.disk_id.to_string(), remote);
    let reviewer = Reviewer { worker: &worker, lease, workspace, head_age: OnceCell::new() };
    match timeout_at(deadline + OVERTIME, reviewer.review(leased, deadline, events, &planned)).await {
        Ok(Ok(completion)) => Ending::Completed(Box::new(completion)),
        Ok(Err(failure)) => Ending::Failed(failure),
        Err(_) => Ending::Failed(Failure::new(
            FailureCode::TimeLimit,
            format!("The review reached its time limit of {} seconds.", limit.as_secs()),
        )),
    }
}

/// A failed write here is only a delay: each pass repeats it.
async fn job_token(worker: &Worker, lease: Lease) -> Option<SecretString> {
    let (store, run_id) = (&worker.store, lease.run_id);
    let mut arrivals = store.watch(Topic::JobToken(run_id));
    let (mut waited, mut required) = (Duration::ZERO, false);
    loop {
        if let Some(token) = store.job_token(run_id) {
            if required {
                _ = persist(|| store.set_token_required(lease, false)).await;
            }
            return Some(token);
        }
        if waited >= worker.config.token_wait + TOKEN_ANSWER_TIME {
            return None;
        }
        if !waited.is_zero() {
            required = true;
            _ = in_time(store.set_token_required(lease, true)).await;
        }
        let asked = in_time(store.ask_for_job_token(run_id)).await.is_ok();
        // Time without a database does not count, since nobody could have answered.
        if timeout(TOKEN_ANSWER_TIME, arrivals.changed()).await.is_err() && asked {
            waited += TOKEN_ANSWER_TIME;
        }
    }
}

struct Reviewer<'a> {
    worker: &'a Worker,
    lease: Lease,
    workspace: Workspace,
    head_age: OnceCell<HeadAge>,
}

impl Reviewer<'_> {
    async fn review(
        &self,
        leased: Leased,
        deadline: Instant,
        events: mpsc::UnboundedSender<Event>,
        planned: &Notify,
    ) -> Result<Completion, Failure> {
        let job = self.job(leased, deadline).await?;
        let request = job.request.clone();
        let take_place = async {
            planned.notified().await;
            self.take_place(&request).await;
            std::future::pending().await
        };
        // The box keeps this future's type within the compiler's depth limit.
        let review: Pin<Box<dyn Future<Output = _> + Send>> = Box::pin(async {
            let Reviewed { result, state, notes } =
                plori_agent::review(self.workspace.clone(), job, self.dismissals(), events).await?;
            let state = match state {
                Some(state) if request.command == Command::Dismiss => Some(NewState::Dismissal(state)),
                Some(state) => Some(NewState::Review(state, self.take_place(&request).await)),
                None => None,
            };
            Ok(Completion { result, state, notes })
        });
        // A review that ends first shares the look-up under way. Dropping that would cost a second connection.
        tokio::select! {
            completion = review => completion,
            never = take_place => never,
        }
    }

    /// If they cannot be read, storing the run's state still keeps them.
    fn dismissals(&self) -> Dismissals {
        let (store, run_id) = (self.worker.store.clone(), self.lease.run_id);
        Box::pin(async move { persist(|| store.dismissals(run_id)).await.unwrap_or_default() })
    }

    async fn job(&self, leased: Leased, deadline: Instant) -> Result<Job, Failure> {
        let endpoint = self.endpoint(&leased).await?;
        let (order, requested_at) = (leased.order, leased.requested_at.unix_timestamp_nanos() / 1_000_000);
        let mut request = order.request;
        if order.base_is_parent {
            request.base_sha = self.workspace.parent(&request.head_sha).await?.ok_or_else(|| {
                Failure::new(FailureCode::NoMergeBase, "This commit has no parent, so there is no change to review.")
            })?;
        }
        Ok(Job {
            request,
            head_trusted: order.head_trusted,
            endpoint,
            limits: Limits {
                time: deadline.saturating_duration_since(Instant::now()),
                tokens: order.token_limit,
                tokens_spent: leased.tokens_spent,
                operator_paid: !leased.own_model,
            },
            earlier: leased.earlier,
            memory: leased.memory,
            requested_at: requested_at as i64,
            links: Links {
                run_url: Some(leased.run_url),
                claim_url: order.claim_url,
                free_runs_left: order.free_runs_left,
            },
        })
    }

    /// A run that was admitted on an account's own model never falls back on the operator's, which nobody paid for.
    async fn endpoint(&self, leased: &Leased) -> Result<Endpoint, Failure> {
        let unusable = |message: &str| Failure::new(FailureCode::ModelError, message);
        if !leased.own_model {
            return self
                .worker
                .config
                .endpoint
                .clone()
                .ok_or_else(|| unusable("This server has no model. Its operator can set LLM_BASE_URL and LLM_MODEL."));
        }
        let model = match leased.account_id {
            Some(account_id) => persist(|| self.worker.store.account_model(account_id)).await.map_err(|error| {
                tracing::error!(%error, "could not read an account's model");
                Failure::new(FailureCode::Internal, "The service could not read the account's model.")
            })?,
            None => None,
        };
        let model = model.ok_or_else(|| {
            unusable(
                "The account's model was removed, or its key can no longer be read. Save it again in the dashboard.",
            )
        })?;
        Endpoint::of_account(&model.base_url, &model.name, model.key).map_err(|error| unusable(&error.to_string()))
    }

    /// A review of the pull request's current head supersedes those of its other heads.
    async fn take_place(&self, request: &ReviewRequest) -> HeadAge {
        let judge = async || {
            let is_rerun = request.trigger == Trigger::Rerun;
            let age = match self.workspace.current_head().await {
                Ok(Some(current)) if current == request.head_sha => HeadAge::Current,
                _ if is_rerun => HeadAge::OldRerun,
                Ok(Some(current)) => HeadAge::Behind(current),
                Ok(None) => HeadAge::Current,
                Err(error) => {
                    tracing::warn!(%error, "the pull request's head is unknown");
                    HeadAge::Unknown
                }
            };
            if age == HeadAge::Current
                && request.command == Command::Review
                && let Err(error) = persist(|| self.worker.store.supersede(self.lease)).await
            {
                tracing::warn!(%error, "could not supersede older reviews");
            }
            age
        };
        self.head_age.get_or_init(judge).await.clone()
    }
}
