//! What callers read: a run's feed, and an agent's list of runs.

use plori_review::ModelRequest;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{Result, Store};

/// Named as in AG-UI. This is a stored format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "SCREAMING_SNAKE_CASE", rename_all_fields = "camelCase")]
pub enum FeedEvent {
    RunStarted,
    StepStarted { step_name: String },
    TextMessageContent { delta: String },
    RunFinished,
    RunError { message: String, cause: String },
}

impl FeedEvent {
    pub fn name(&self) -> &'static str {
        match self {
            Self::RunStarted => "RUN_STARTED",
            Self::StepStarted { .. } => "STEP_STARTED",
            Self::TextMessageContent { .. } => "TEXT_MESSAGE_CONTENT",
            Self::RunFinished => "RUN_FINISHED",
            Self::RunError { .. } => "RUN_ERROR",
        }
    }
}

/// A run and the rest of its feed, from one snapshot.
#[derive(Debug)]
pub struct Page {
    pub agent_id: Uuid,
    /// The account that has the agent now.
    pub claimant: Option<Uuid>,
    pub status: String,
    pub ended: bool,
    /// Whether a worker is still on it.
    pub leased: bool,
    pub cause: Option<String>,
    pub message: Option<String>,
    pub token_required: bool,
    /// The last event's.
    pub seq: i32,
    pub events: Vec<FeedEvent>,
    pub result: Option<Box<RawValue>>,
    /// Empty until the run has ended.
    pub ledger: Vec<ModelRequest>,
}

#[derive(Debug)]
pub struct RunSummary {
    pub id: Uuid,
    pub session_id: Uuid,
    pub pull_number: Option<i64>,
    pub title: String,
    pub head_sha: String,
    pub command: String,
    pub status: String,
    pub cause: Option<String>,
    pub outcome: Option<String>,
    pub open_findings: Option<i32>,
    pub created_at: OffsetDateTime,
    pub finished_at: Option<OffsetDateTime>,
}

impl Store {
    pub async fn page(&self, run_id: Uuid, after_seq: i32) -> Result<Option<Page>> {
        let row = sqlx::query!(
            r#"SELECT r.agent_id, a.account_id, r.status, r.cause, r.message, r.token_required, r.feed_seq, r.result_json,
                   r.finished_at, r.worker,
                   ARRAY(SELECT event_json FROM feed_events WHERE run_id = $1 AND seq > $2 ORDER BY seq) AS "events!",
                   ARRAY(
                       SELECT request_json FROM model_requests WHERE run_id = $1 AND r.finished_at IS NOT NULL ORDER BY seq
                   ) AS "ledger!"
               FROM runs r JOIN agents a ON a.id = r.agent_id WHERE r.id = $1"#,
            run_id,
            after_seq,
        )
        .fetch_optional(&self.pool)
        .await?;
        let Some(row) = row else { return Ok(None) };
        Ok(Some(Page {
            agent_id: row.agent_id,
            claimant: row.account_id,
            status: row.status,
            ended: row.finished_at.is_some(),
            leased: row.worker.is_some(),
            cause: row.cause,
            message: row.message,
            token_required: row.token_required,
            seq: row.feed_seq,
            events: row.events.iter().map(|event| serde_json::from_str(event)).collect::<Result<_, _>>()?,
            result: row.result_json.map(RawValue::from_string).transpose()?,
            ledger: row.ledger.iter().map(|request| serde_json::from_str(request)).collect::<Result<_, _>>()?,
        }))
    }

    /// Those of these runs that have gone, or have more to say than the event that their poll last saw.
    pub async fn runs_with_news(&self, run_ids: &[Uuid], seen_seqs: &[i32]) -> Result<Vec<Uuid>> {
        Ok(sqlx::query_scalar!(
            r#"SELECT polled.id AS "id!" FROM unnest($1::uuid[], $2::integer[]) AS polled (id, seq)
               WHERE NOT EXISTS (
                   SELECT FROM runs WHERE id = polled.id AND feed_seq <= polled.seq AND NOT token_required
               )"#,
            run_ids,
            seen_seqs,
        )
        .fetch_all(&self.pool)
        .await?)
    }

    /// Newest first, starting below the run `before`.
    pub async fn runs_of_agent(&self, agent_id: Uuid, before: Option<Uuid>, limit: i64) -> Result<Vec<RunSummary>> {
        Ok(sqlx::query_as!(
            RunSummary,
            "SELECT r.id, r.session_id, s.pull_number, r.title, r.head_sha, r.command, r.status, r.cause, r.outcome,
                 r.open_findings, r.created_at, r.finished_at
             FROM runs r JOIN sessions s ON s.id = r.session_id
             WHERE r.agent_id = $1 AND r.created_at < CASE
                 WHEN $2::uuid IS NULL THEN 'infinity' ELSE (SELECT created_at FROM runs WHERE id = $2 AND agent_id = $1)
             END
             ORDER BY r.created_at DESC LIMIT $3",
            agent_id,
            before,
            limit,
        )
        .fetch_all(&self.pool)
        .await?)
    }
}
