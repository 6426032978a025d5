//! Periodic work. Any number of processes may do it at once.

use std::time::Duration;

use uuid::Uuid;

use crate::{Cancel, Ending, Result, Store, runs};

const BATCH: i64 = 200;

#[derive(Debug, Clone, Copy)]
pub struct Retention {
    pub transcripts: Duration,
    pub runs: Duration,
}

#[derive(Debug)]
pub struct QueueFigures {
    pub queued: i64,
    /// Leaves out runs that more workers would not start, because their account is at its limit.
    pub startable: i64,
    pub running: i64,
    pub oldest_queued_seconds: f64,
    /// Status, cause and count, over the last five minutes.
    pub recently_ended: Vec<(String, Option<String>, i64)>,
}

impl Store {
    /// Advances the clock of time during which the API was up, and notes that these runs are being polled. Each API
    /// process calls it once every `tick`, so a longer gap means that all were down.
    pub async fn note_polls(&self, run_ids: &[Uuid], tick: Duration, abandon_after: Duration) -> Result<()> {
        sqlx::query!(
            "WITH clock AS (
                 UPDATE api_clock SET ticked_at = clock_timestamp(),
                     seconds = seconds + least(greatest(extract(epoch FROM clock_timestamp() - ticked_at), 0), $2::float8)
                 RETURNING seconds
             )
             UPDATE runs SET poll_deadline = seconds + $3 + 2 * $2 FROM clock
             WHERE id IN (
                 SELECT id FROM runs WHERE id = ANY($1) AND finished_at IS NULL AND poll_deadline < seconds + $3
                 FOR NO KEY UPDATE SKIP LOCKED
             )",
            run_ids,
            tick.as_secs_f64() * 1.1,
            abandon_after.as_secs_f64(),
        )
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// Ends the runs that nobody polls, and those that have waited for longer than `max_queue_time`.
    pub async fn end_overdue_runs(&self, max_queue_time: Duration) -> Result<()> {
        loop {
            let mut tx = self.pool.begin().await?;
            let Some(run) = sqlx::query!(
                r#"SELECT id, coalesce(poll_deadline < (SELECT seconds FROM api_clock), false) AS "abandoned!" FROM runs
                   WHERE (status = 'queued' OR worker IS NOT NULL) AND finished_at IS NULL AND (
                       poll_deadline < (SELECT seconds FROM api_clock)
                       OR status = 'queued' AND coalesce(started_at, created_at) < now() - make_interval(secs => $1)
                   )
                   LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED"#,
                max_queue_time.as_secs_f64(),
            )
            .fetch_optional(&mut *tx)
            .await?
            else {
                return Ok(());
            };
            tracing::info!(run_id = %run.id, abandoned = run.abandoned, "ending an overdue run");
            if run.abandoned {
                runs::cancel(&mut tx, run.id, Cancel::Abandoned).await?;
            } else {
                runs::end(&mut tx, run.id, &Ending::QueueTimeout).await?;
                runs::settle(&mut tx, run.id, true).await?;
            }
            tx.commit().await?;
        }
    }

    pub async fn delete_expired(&self, retention: Retention) -> Result<()> {
        sqlx::query!(
            "WITH capabilities AS (DELETE FROM capabilities WHERE greatest(expires_at, jti_expires_at) < now()),
                  claims AS (DELETE FROM pending_claims WHERE created_at < now() - interval '30 days'),
                  turns AS (DELETE FROM owner_turns WHERE taken_at < now() - interval '1 day'),
                  agents AS (DELETE FROM agents WHERE enterprise AND account_id IS NULL)
             DELETE FROM quota_counters WHERE key NOT LIKE 'repository/%' AND created_at < now() - interval '62 days'"
        )
        .execute(&self.pool)
        .await?;
        while self.delete_old_transcripts(retention.transcripts).await? > 0 {}
        while self.delete_old_runs(retention.runs).await? > 0 {}
        Ok(())
    }

    async fn delete_old_transcripts(&self, age: Duration) -> Result<u64> {
        let done = sqlx::query!(
            "WITH old AS (
                 SELECT id FROM runs WHERE finished_at < now() - make_interval(secs => $1) AND transcript_seq > 0
                 ORDER BY finished_at LIMIT $2 FOR NO KEY UPDATE SKIP LOCKED
             ), events AS (
                 DELETE FROM transcript_events WHERE run_id = ANY(ARRAY(SELECT id FROM old))
             )
             UPDATE runs SET transcript_seq = 0 WHERE id = ANY(ARRAY(SELECT id FROM old))",
            age.as_secs_f64(),
            BATCH,
        );
        Ok(done.execute(&self.pool).await?.rows_affected())
    }

    /// A session goes with its last run.
    async fn delete_old_runs(&self, age: Duration) -> Result<usize> {
        let mut tx = self.pool.begin().await?;
        let sessions = sqlx::query_scalar!(
            "DELETE FROM runs WHERE id = ANY(ARRAY(
                 SELECT id FROM runs WHERE finished_at < now() - make_interval(secs => $1)
                 ORDER BY finished_at LIMIT $2 FOR UPDATE SKIP LOCKED
             ))
             RETURNING session_id",
            age.as_secs_f64(),
            BATCH,
        )
        .fetch_all(&mut *tx)
        .await?;
        // Locked first, so that the next statement sees any run that was being added to one.
        sqlx::query!("SELECT FROM sessions WHERE id = ANY($1) FOR UPDATE", &sessions).execute(&mut *tx).await?;
        sqlx::query!(
            "DELETE FROM sessions s WHERE id = ANY($1) AND NOT EXISTS (SELECT FROM runs WHERE session_id = s.id)",
            &sessions,
        )
        .execute(&mut *tx)
        .await?;
        tx.commit().await?;
        Ok(sessions.len())
    }

    pub async fn queue_figures(&self) -> Result<QueueFigures> {
        let queue = sqlx::query!(
            r#"WITH waiting AS (
                   SELECT account_id, in_flight_limit, count(*), min(created_at) AS oldest
                   FROM runs WHERE status = 'queued' GROUP BY 1, 2
               ), busy AS (
                   SELECT account_id, count(*) FROM runs WHERE worker IS NOT NULL GROUP BY 1
               )
               SELECT coalesce(sum(waiting.count), 0)::bigint AS "queued!",
                   coalesce(sum(greatest(least(waiting.count, in_flight_limit - coalesce(busy.count, 0)), 0)), 0)::bigint
                       AS "startable!",
                   (SELECT coalesce(sum(count), 0)::bigint FROM busy) AS "running!",
                   coalesce(extract(epoch FROM now() - min(oldest)), 0)::float8 AS "oldest!"
               FROM waiting LEFT JOIN busy USING (account_id)"#
        )
        .fetch_one(&self.pool)
        .await?;
        let ended = sqlx::query!(
            r#"SELECT status, cause, count(*) AS "count!" FROM runs
               WHERE finished_at > now() - interval '5 minutes' GROUP BY 1, 2"#
        )
        .fetch_all(&self.pool)
        .await?;
        Ok(QueueFigures {
            queued: queue.queued,
            startable: queue.startable,
            running: queue.running,
            oldest_queued_seconds: queue.oldest,
            recently_ended: ended.into_iter().map(|row| (row.status, row.cause, row.count)).collect(),
        })
    }
}
