//! The queue: who gets which run, and for how long.

use std::collections::HashSet;
use std::time::Duration;

use plori_review::SessionState;
use sqlx::PgConnection;
use time::OffsetDateTime;
use uuid::Uuid;

use super::end;
use crate::{FeedEvent, Order, Result, Store};

/// How long a run waits for the worker that has its disk.
const AFFINITY_WAIT: Duration = Duration::from_secs(2);

/// The right to write to a run. It lapses when the run's fence moves on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Lease {
    pub run_id: Uuid,
    pub fence: i32,
}

/// All that a worker needs for a run.
#[derive(Debug)]
pub struct Leased {
    pub agent_id: Uuid,
    pub session_id: Uuid,
    pub disk_id: Uuid,
    pub clone_url: String,
    pub order: Order,
    pub run_url: String,
    pub own_model: bool,
    pub account_id: Option<Uuid>,
    pub earlier: Option<SessionState>,
    pub memory: Vec<String>,
    pub requested_at: OffsetDateTime,
    /// Both count earlier attempts.
    pub time_spent: Duration,
    pub tokens_spent: u64,
    pub transcript_seq: i32,
}

impl Store {
    /// Takes the next run, if one may start. The owner with the fewest running, and then the longest wait since its
    /// last turn, goes first.
    pub async fn lease(&self, worker: &str, duration: Duration) -> Result<Option<Lease>> {
        // Workers choose one at a time, which makes the limits on running runs exact.
        let mut tx = self.pool.begin_with("BEGIN; SELECT pg_advisory_xact_lock(hashtext('plori lease'))").await?;
        let lease = sqlx::query_as!(
            Lease,
            "WITH busy AS MATERIALIZED (
                 SELECT owner, account_id, session_id, head_sha, command FROM runs WHERE worker IS NOT NULL
             ), next AS (
                 SELECT r.id, r.feed_seq
                 FROM runs r
                 JOIN agents a ON a.id = r.agent_id
                 LEFT JOIN owner_turns turn USING (owner)
                 LEFT JOIN (SELECT owner, count(*) FROM busy GROUP BY owner) AS of_owner USING (owner)
                 LEFT JOIN (SELECT account_id, count(*) FROM busy GROUP BY account_id) AS of_account
                     ON of_account.account_id = r.account_id
                 WHERE r.status = 'queued'
                   AND (r.in_flight_limit IS NULL OR coalesce(of_account.count, 0) < r.in_flight_limit)
                   AND (r.command = 'summary' OR (r.session_id, r.head_sha, r.command) NOT IN (
                       SELECT session_id, head_sha, command FROM busy
                   ))
                   AND (coalesce(a.worker, $1) = $1 OR r.created_at < now() - make_interval(secs => $3))
                 ORDER BY coalesce(of_owner.count, 0), turn.taken_at NULLS FIRST, r.created_at
                 LIMIT 1 FOR NO KEY UPDATE OF r SKIP LOCKED
             ), leased AS (
                 UPDATE runs SET status = 'running', worker = $1, fence = fence + 1, attempts = attempts + 1,
                     lease_until = clock_timestamp() + make_interval(secs => $2),
                     started_at = coalesce(started_at, clock_timestamp()), feed_seq = greatest(runs.feed_seq, 1)
                 FROM next WHERE runs.id = next.id
                 RETURNING runs.id, fence, agent_id, owner, next.feed_seq = 0 AS first
             ), started AS (
                 INSERT INTO feed_events (run_id, seq, event_json) SELECT id, 1, $4 FROM leased WHERE first
             ), turn AS (
                 INSERT INTO owner_turns (owner, taken_at) SELECT owner, clock_timestamp() FROM leased
                 ON CONFLICT (owner) DO UPDATE SET taken_at = excluded.taken_at
             ), disk AS (
                 UPDATE agents SET worker = $1 WHERE id IN (
                     SELECT id FROM agents WHERE id IN (SELECT agent_id FROM leased) AND worker IS DISTINCT FROM $1
                     FOR NO KEY UPDATE SKIP LOCKED
                 )
             )
             SELECT id AS run_id, fence FROM leased",
            worker,
            duration.as_secs_f64(),
            AFFINITY_WAIT.as_secs_f64(),
            serde_json::to_string(&FeedEvent::RunStarted)?,
        )
        .fetch_optional(&mut *tx)
        .await?;
        tx.commit().await?;
        Ok(lease)
    }

    /// None when the lease has lapsed or the run has ended.
    pub async fn leased(&self, lease: Lease) -> Result<Option<Leased>> {
        let row = sqlx::query!(
            r#"SELECT r.agent_id, r.session_id, r.order_json, r.own_model, r.account_id, r.created_at, r.charged_tokens,
                   r.transcript_seq, extract(epoch FROM clock_timestamp() - r.started_at)::float8 AS "seconds_spent!",
                   a.disk_id, a.host, a.repository, a.public AND NOT a.enterprise AS "public!", s.state_json,
                   ARRAY(SELECT note FROM memories WHERE agent_id = a.id ORDER BY id) AS "memory!"
               FROM runs r JOIN agents a ON a.id = r.agent_id JOIN sessions s ON s.id = r.session_id
               WHERE r.id = $1 AND r.fence = $2 AND r.status = 'running'"#,
            lease.run_id,
            lease.fence,
        )
        .fetch_optional(&self.pool)
        .await?;
        let Some(row) = row else { return Ok(None) };
        let order: Order = serde_json::from_str(&row.order_json)?;
        Ok(Some(Leased {
            agent_id: row.agent_id,
            session_id: row.session_id,
            disk_id: row.disk_id,
            clone_url: format!("{}/{}.git", row.host, row.repository),
            run_url: self.keys().run_url(&order.public_url, row.agent_id, row.session_id, lease.run_id, row.public),
            order,
            own_model: row.own_model,
            account_id: row.account_id,
            earlier: row.state_json.as_deref().map(serde_json::from_str).transpose()?,
            memory: row.memory,
            requested_at: row.created_at,
            time_spent: Duration::try_from_secs_f64(row.seconds_spent).unwrap_or_default(),
            tokens_spent: row.charged_tokens.unsigned_abs(),
            transcript_seq: row.transcript_seq,
        }))
    }

    /// Extends these leases, and gives back those whose runs should carry on.
    pub async fn renew(&self, leases: &[Lease], duration: Duration) -> Result<HashSet<Lease>> {
        let (run_ids, fences): (Vec<_>, Vec<_>) = leases.iter().map(|lease| (lease.run_id, lease.fence)).unzip();
        let held = sqlx::query_as!(
            Lease,
            "UPDATE runs SET lease_until = clock_timestamp() + make_interval(secs => $3)
             FROM unnest($1::uuid[], $2::integer[]) AS held (id, fence)
             WHERE runs.id = held.id AND runs.fence = held.fence AND status = 'running'
             RETURNING runs.id AS run_id, runs.fence",
            &run_ids,
            &fences,
            duration.as_secs_f64(),
        )
        .fetch_all(&self.pool)
        .await?;
        Ok(held.into_iter().collect())
    }

    /// Puts the run back in the queue without using up an attempt.
    pub async fn hand_back(&self, lease: Lease) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        match end::lock_held(&mut tx, lease).await? {
            Some(run) if run.ended => end::settle(&mut tx, lease.run_id, false).await?,
            Some(_) => requeue(&mut tx, lease.run_id, 1).await?,
            None => {}
        }
        Ok(tx.commit().await?)
    }
}

pub(super) async fn requeue(tx: &mut PgConnection, run_id: Uuid, attempts_returned: i32) -> Result<()> {
    sqlx::query!(
        "UPDATE runs SET status = 'queued', worker = NULL, lease_until = NULL, fence = fence + 1,
             attempts = attempts - $2, token_required = false
         WHERE id = $1",
        run_id,
        attempts_returned,
    )
    .execute(tx)
    .await?;
    Ok(())
}
