//! Past and present runs, with their results and transcripts.

use plori_review::{Event, ReviewRequest, ReviewResult};
use serde::Serialize;
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{Order, Result, Store};

/// A run without its large columns.
#[derive(Debug, Clone, Serialize)]
pub struct RunRow {
    pub id: Uuid,
    pub agent_id: Uuid,
    pub session_id: Uuid,
    pub repository: String,
    pub pull_number: Option<i64>,
    pub actor_id: Option<i64>,
    pub command: String,
    pub title: String,
    pub head_sha: String,
    pub status: String,
    pub cause: Option<String>,
    pub outcome: Option<String>,
    pub open_findings: Option<i32>,
    pub transcript_seq: i32,
    pub model_requests: i32,
    pub input_tokens: i64,
    pub cached_tokens: i64,
    pub output_tokens: i64,
    pub cost_usd: Option<f64>,
    #[serde(with = "time::serde::rfc3339")]
    pub created_at: OffsetDateTime,
    #[serde(with = "time::serde::rfc3339::option")]
    pub started_at: Option<OffsetDateTime>,
    #[serde(with = "time::serde::rfc3339::option")]
    pub finished_at: Option<OffsetDateTime>,
}

/// What a run was asked, and what came of it.
#[derive(Debug, Serialize)]
pub struct RunEnding {
    pub request: ReviewRequest,
    pub result: Option<ReviewResult>,
    /// Why it failed.
    pub message: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct TranscriptEntry {
    pub seq: i32,
    pub event: Event,
}

/// Which runs to list. Each lists the newest first.
pub enum RunFilter<'a> {
    One(Uuid),
    Across(&'a [Uuid]),
    /// `before` is the last run of the page before.
    OfAgent {
        agent_id: Uuid,
        before: Option<Uuid>,
    },
    OfSession {
        session_id: Uuid,
        actor_id: Option<i64>,
    },
    /// The session's completed reviews that were asked for before that run.
    ReviewsBefore(&'a RunRow),
}

impl Store {
    pub async fn run_rows(&self, filter: RunFilter<'_>, limit: i64) -> Result<Vec<RunRow>> {
        let ids = self.run_ids(filter, limit).await?;
        let rows = sqlx::query_as!(
            RunRow,
            "SELECT r.id, r.agent_id, r.session_id, a.repository, s.pull_number, actor_id, command, title, head_sha,
                 status, cause, outcome, open_findings, transcript_seq, model_requests, input_tokens, cached_tokens,
                 output_tokens, cost_usd, r.created_at, started_at, finished_at
             FROM runs r JOIN sessions s ON s.id = r.session_id JOIN agents a ON a.id = r.agent_id
             WHERE r.id = ANY($1) ORDER BY r.created_at DESC, r.id DESC",
            &ids,
        );
        Ok(rows.fetch_all(&self.pool).await?)
    }

    /// One query for each filter, so that each walks its own index and stops at the limit.
    async fn run_ids(&self, filter: RunFilter<'_>, limit: i64) -> Result<Vec<Uuid>> {
        let ids = match filter {
            RunFilter::One(id) => return Ok(vec![id]),
            RunFilter::Across(agent_ids) => {
                sqlx::query_scalar!(
                    "SELECT r.id FROM unnest($1::uuid[]) agent, LATERAL (
                     SELECT id, created_at FROM runs WHERE agent_id = agent ORDER BY created_at DESC LIMIT $2
                 ) r ORDER BY r.created_at DESC LIMIT $2",
                    agent_ids,
                    limit,
                )
                .fetch_all(&self.pool)
                .await?
            }
            RunFilter::OfAgent { agent_id, before } => {
                sqlx::query_scalar!(
                    "WITH edge AS (
                     SELECT coalesce((SELECT created_at FROM runs WHERE id = $2 AND agent_id = $1), 'infinity') AS at
                 )
                 SELECT id FROM runs
                 WHERE agent_id = $1 AND created_at <= (SELECT at FROM edge)
                     AND (created_at < (SELECT at FROM edge) OR id < $2)
                 ORDER BY created_at DESC, id DESC LIMIT $3",
                    agent_id,
                    before,
                    limit,
                )
                .fetch_all(&self.pool)
                .await?
            }
            RunFilter::OfSession { session_id, actor_id } => {
                sqlx::query_scalar!(
                    "SELECT id FROM runs WHERE session_id = $1 AND ($2::bigint IS NULL OR actor_id = $2)
                 ORDER BY created_at DESC LIMIT $3",
                    session_id,
                    actor_id,
                    limit,
                )
                .fetch_all(&self.pool)
                .await?
            }
            RunFilter::ReviewsBefore(run) => {
                sqlx::query_scalar!(
                    "SELECT id FROM runs
                 WHERE session_id = $1 AND created_at < $2 AND outcome = 'succeeded' AND command <> 'summary'
                 ORDER BY created_at DESC LIMIT $3",
                    run.session_id,
                    run.created_at,
                    limit,
                )
                .fetch_all(&self.pool)
                .await?
            }
        };
        Ok(ids)
    }

    pub async fn run_ending(&self, run_id: Uuid) -> Result<Option<RunEnding>> {
        let row = sqlx::query!("SELECT order_json, result_json, message FROM runs WHERE id = $1", run_id);
        let Some(row) = row.fetch_optional(&self.pool).await? else { return Ok(None) };
        Ok(Some(RunEnding {
            request: serde_json::from_str::<Order>(&row.order_json)?.request,
            result: row.result_json.as_deref().map(serde_json::from_str).transpose()?,
            message: row.message,
        }))
    }

    pub async fn transcript(&self, run_id: Uuid, after: i32, limit: i64) -> Result<Vec<TranscriptEntry>> {
        let rows = sqlx::query!(
            "SELECT seq, event_json FROM transcript_events WHERE run_id = $1 AND seq > $2 ORDER BY seq LIMIT $3",
            run_id,
            after,
            limit,
        );
        let rows = rows.fetch_all(&self.pool).await?.into_iter();
        rows.map(|row| Ok(TranscriptEntry { seq: row.seq, event: serde_json::from_str(&row.event_json)? })).collect()
    }
}
