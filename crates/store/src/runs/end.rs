//! A run ends once, under its row's lock. It is settled, which decides its refund, once no worker is on it.

use plori_review::{Failure, Outcome, ReviewResult};
use sqlx::PgConnection;
use uuid::Uuid;

use super::session::{self, NewState};
use crate::{FeedEvent, Lease, Result, Store, clipped, memory, quota};

const RESULT_MARKER: &str = "<!-- plori-review-result -->";
const MAX_MESSAGE_CHARS: usize = 8000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cancel {
    UserStop,
    Client,
    Superseded,
    Abandoned,
}

#[derive(Debug)]
pub enum Ending {
    Completed(Box<Completion>),
    Failed(Failure),
    Cancelled(Cancel),
    TokenLost,
    WorkerLost,
    QueueTimeout,
}

#[derive(Debug)]
pub struct Completion {
    pub result: ReviewResult,
    pub state: Option<NewState>,
    pub notes: Vec<String>,
}

impl Ending {
    pub fn status(&self) -> &'static str {
        match self {
            Self::Completed(_) => "completed",
            Self::Cancelled(_) => "cancelled",
            _ => "failed",
        }
    }

    pub fn cause_and_message(&self) -> Option<(&'static str, String)> {
        let (cause, message) = match self {
            Self::Completed(_) => return None,
            Self::Failed(failure) => (failure.code.name(), failure.message.as_str()),
            Self::Cancelled(Cancel::UserStop) => ("user_stop", "A person stopped this review."),
            Self::Cancelled(Cancel::Client) => ("client_cancel", "The job that asked for this review cancelled it."),
            Self::Cancelled(Cancel::Superseded) => ("superseded", "A review of a newer commit replaced this one."),
            Self::Cancelled(Cancel::Abandoned) => {
                ("abandoned", "The job that asked for this review stopped waiting for it. Rerun the workflow.")
            }
            Self::TokenLost => (
                "token_lost",
                "The service lost the job token in a restart, and the job did not send it again. Rerun the workflow.",
            ),
            Self::WorkerLost => ("worker_lost", "This review's worker died on every attempt. Rerun the workflow."),
            Self::QueueTimeout => {
                ("queue_timeout", "No worker was free to take this review in time. Rerun the workflow later.")
            }
        };
        Some((cause, clipped(message, MAX_MESSAGE_CHARS)))
    }

    /// Whether the run gets its unit back even if the model or the sandbox ran.
    fn is_free(&self) -> bool {
        match self {
            Self::Completed(completion) => completion.result.outcome == Outcome::Skipped,
            Self::Failed(failure) => failure.code.is_service_fault(),
            Self::Cancelled(_) => false,
            Self::TokenLost | Self::WorkerLost | Self::QueueTimeout => true,
        }
    }
}

impl Store {
    /// False when the run had already ended.
    pub async fn cancel_run(&self, run_id: Uuid, why: Cancel) -> Result<bool> {
        let mut tx = self.pool.begin().await?;
        let cancelled = cancel(&mut tx, run_id, why).await?;
        tx.commit().await?;
        Ok(cancelled)
    }

    /// Ends and settles the run, or only settles it if it was cancelled meanwhile. Does nothing on a lapsed lease.
    /// Says whether this ending is the one that counts.
    pub async fn finish(&self, lease: Lease, ending: &Ending) -> Result<bool> {
        let mut tx = self.pool.begin().await?;
        let Some(run) = lock_held(&mut tx, lease).await? else { return Ok(false) };
        if !run.ended {
            if let Ending::Completed(completion) = ending {
                let origin = match completion.state {
                    Some(NewState::Dismissal(_)) => memory::Origin::Dismissal,
                    _ => memory::Origin::Model,
                };
                for note in &completion.notes {
                    memory::remember(&mut tx, run.agent_id, note, origin).await?;
                }
                if let Some(state) = &completion.state {
                    session::store_state(&mut tx, lease.run_id, state).await?;
                }
            }
            end(&mut tx, lease.run_id, ending).await?;
        }
        settle(&mut tx, lease.run_id, !run.ended && ending.is_free()).await?;
        tx.commit().await?;
        Ok(!run.ended)
    }
}

pub(super) struct Held {
    pub agent_id: Uuid,
    pub ended: bool,
}

pub(super) async fn lock_held(tx: &mut PgConnection, lease: Lease) -> Result<Option<Held>> {
    Ok(sqlx::query_as!(
        Held,
        r#"SELECT agent_id, finished_at IS NOT NULL AS "ended!" FROM runs
           WHERE id = $1 AND fence = $2 AND worker IS NOT NULL FOR NO KEY UPDATE"#,
        lease.run_id,
        lease.fence,
    )
    .fetch_optional(tx)
    .await?)
}

/// A run that has a worker is settled by it: only the worker knows whether a model request was under way.
pub(crate) async fn cancel(tx: &mut PgConnection, run_id: Uuid, why: Cancel) -> Result<bool> {
    let Some(worker) =
        sqlx::query_scalar!("SELECT worker FROM runs WHERE id = $1 AND finished_at IS NULL FOR NO KEY UPDATE", run_id)
            .fetch_optional(&mut *tx)
            .await?
    else {
        return Ok(false);
    };
    end(tx, run_id, &Ending::Cancelled(why)).await?;
    if worker.is_none() {
        settle(tx, run_id, false).await?;
    }
    Ok(true)
}

/// The caller has locked the run and seen that it has not ended.
pub(crate) async fn end(tx: &mut PgConnection, run_id: Uuid, ending: &Ending) -> Result<()> {
    let result = if let Ending::Completed(completion) = ending { Some(&completion.result) } else { None };
    let (cause, message) = ending.cause_and_message().unzip();
    let events = match result {
        Some(result) => vec![
            FeedEvent::TextMessageContent { delta: format!("{RESULT_MARKER}\n{}", result.markdown) },
            FeedEvent::RunFinished,
        ],
        None => vec![FeedEvent::RunError {
            message: message.clone().unwrap_or_default(),
            cause: cause.unwrap_or_default().to_owned(),
        }],
    };
    sqlx::query!(
        "WITH run AS (
             UPDATE runs SET status = $2, cause = $3, message = $4, outcome = $5, open_findings = $6::bigint,
                 result_json = $7, feed_seq = feed_seq + cardinality($8::text[]), token_required = false,
                 finished_at = clock_timestamp()
             WHERE id = $1 RETURNING id, feed_seq
         )
         INSERT INTO feed_events (run_id, seq, event_json)
         SELECT id, feed_seq - cardinality($8) + n, event FROM run, unnest($8) WITH ORDINALITY AS events (event, n)",
        run_id,
        ending.status(),
        cause,
        message,
        result.map(|result| if result.outcome == Outcome::Skipped { "skipped" } else { "succeeded" }),
        result.map(|result| result.findings.iter().filter(|finding| finding.is_open()).count() as i64),
        result.map(serde_json::to_string).transpose()?,
        &events.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?,
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// Frees the run's place among those running, and refunds it if it did no work or is `free`. The caller has locked it.
pub(crate) async fn settle(tx: &mut PgConnection, run_id: Uuid, free: bool) -> Result<()> {
    let refunded = sqlx::query_scalar!(
        r#"UPDATE runs SET worker = NULL, lease_until = NULL,
               charged = CASE WHEN runs.worked AND NOT $2 THEN runs.charged ELSE '{}' END
           FROM runs AS before WHERE runs.id = $1 AND before.id = $1
           RETURNING CASE WHEN runs.charged = '{}' THEN before.charged ELSE '{}' END AS "refunded!""#,
        run_id,
        free,
    )
    .fetch_one(&mut *tx)
    .await?;
    if refunded.is_empty() { Ok(()) } else { quota::refund(tx, &refunded).await }
}
