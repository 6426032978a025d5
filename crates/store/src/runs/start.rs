use std::time::Duration;

use plori_review::Command;
use secrecy::SecretString;
use sqlx::PgExecutor;
use uuid::Uuid;

use crate::{Capability, Order, Refusal, Result, Standing, Store, Terms, Topic, clipped, credential};

const MAX_TITLE_CHARS: usize = 300;

pub struct NewRun<'a> {
    pub standing: &'a Standing,
    pub terms: &'a Terms,
    pub order: &'a Order,
    pub idempotency_key: &'a str,
    pub job_token: &'a SecretString,
    pub capability: Option<&'a Capability>,
    /// How long from now the capability must last.
    pub capability_life: Duration,
    /// How long a capability's run may go without a poll.
    pub abandon_after: Duration,
}

#[derive(Debug, Clone, Copy)]
pub struct RunRef {
    pub run_id: Uuid,
    pub session_id: Uuid,
}

#[derive(Debug)]
pub enum Start {
    Started(RunRef),
    Refused(Refusal),
    /// Another request took the key or the capability first.
    Raced,
    /// The agent was deleted, or began a new generation, after its standing was read.
    AgentChanged,
}

#[derive(Debug)]
pub enum Repeat {
    /// No run has this key.
    New,
    Same(RunRef),
    /// The capability belongs to another run than this key's.
    CapabilityUsed,
}

impl Store {
    /// Looks for the run that an idempotency key already started, and ties the capability to it.
    pub async fn repeat_start(
        &self,
        agent_id: Uuid,
        idempotency_key: &str,
        capability: Option<&Capability>,
        capability_life: Duration,
    ) -> Result<Repeat> {
        let run = sqlx::query_as!(
            RunRef,
            "SELECT id AS run_id, session_id FROM runs WHERE agent_id = $1 AND idempotency_hash = $2",
            agent_id,
            credential::hash(idempotency_key),
        )
        .fetch_optional(&self.pool)
        .await?;
        Ok(match (run, capability) {
            (None, Some(Capability { run_id: Some(_), .. })) => Repeat::CapabilityUsed,
            (None, _) => Repeat::New,
            (Some(run), Some(capability)) if !tie(&self.pool, capability, run.run_id, capability_life).await? => {
                Repeat::CapabilityUsed
            }
            (Some(run), _) => Repeat::Same(run),
        })
    }

    /// Spends the quota and the capability in the transaction that queues the run.
    pub async fn start_run(&self, run: &NewRun<'_>) -> Result<Start> {
        let run_id = Uuid::now_v7();
        // Before the commit, which may wake a worker at once.
        self.hold_job_token(run_id, run.job_token.clone());
        let start = self.queue(run_id, run).await?;
        match start {
            Start::Started(_) => self.wake(Topic::Queue),
            _ => self.forget_job_token(run_id),
        }
        Ok(start)
    }

    async fn queue(&self, run_id: Uuid, run: &NewRun<'_>) -> Result<Start> {
        let NewRun { standing, terms, order, .. } = run;
        let mut tx = self.pool.begin().await?;
        // This lock keeps out a new generation, and lets other starts by.
        let Some(first_run_at) = sqlx::query_scalar!(
            "SELECT first_run_at FROM agents WHERE id = $1 AND generation = $2 FOR KEY SHARE",
            standing.agent_id,
            standing.generation,
        )
        .fetch_optional(&mut *tx)
        .await?
        else {
            return Ok(Start::AgentChanged);
        };
        if let Some(capability) = run.capability
            && !tie(&mut *tx, capability, run_id, run.capability_life).await?
        {
            return Ok(Start::Raced);
        }
        if first_run_at.is_none() {
            sqlx::query!("UPDATE agents SET first_run_at = now() WHERE id = $1", standing.agent_id)
                .execute(&mut *tx)
                .await?;
        }
        // The run goes in before the charge, so that a repeat of its key finds the run and not a spent quota.
        let Some(session_id) = sqlx::query_scalar!(
            "WITH session AS (
                 INSERT INTO sessions (agent_id, pull_number) VALUES ($2, $3)
                 ON CONFLICT (agent_id, pull_number) DO UPDATE SET created_at = sessions.created_at
                 RETURNING id
             )
             INSERT INTO runs (id, agent_id, session_id, idempotency_hash, actor_id, command, title, head_sha,
                 order_json, account_id, own_model, charged, owner, in_flight_limit, poll_deadline)
             SELECT $1, $2, id, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, (SELECT seconds + $15 FROM api_clock)
             FROM session
             ON CONFLICT (agent_id, idempotency_hash) DO NOTHING
             RETURNING session_id",
            run_id,
            standing.agent_id,
            order.request.pull_number.map(i64::from),
            credential::hash(run.idempotency_key),
            run.capability.and_then(|capability| capability.job.actor_id),
            match order.request.command {
                Command::Review => "review",
                Command::Summary => "summary",
                Command::Dismiss => "dismiss",
            },
            clipped(&order.request.title, MAX_TITLE_CHARS),
            order.request.head_sha.as_str(),
            serde_json::to_string(order)?,
            terms.account_id,
            terms.own_model,
            &terms.keys(),
            format!("{} {}", standing.host, standing.owner_id.unwrap_or_default()),
            terms.in_flight_limit.map(|limit| i32::try_from(limit).unwrap_or(i32::MAX)),
            run.capability.map(|_| run.abandon_after.as_secs_f64()),
        )
        .fetch_optional(&mut *tx)
        .await?
        else {
            return Ok(Start::Raced);
        };
        if let Err(refusal) = terms.charge(&mut tx).await? {
            return Ok(Start::Refused(refusal));
        }
        tx.commit().await?;
        Ok(Start::Started(RunRef { run_id, session_id }))
    }
}

/// False when the capability already has another run.
async fn tie(database: impl PgExecutor<'_>, capability: &Capability, run_id: Uuid, life: Duration) -> Result<bool> {
    let tied = sqlx::query!(
        "UPDATE capabilities
         SET run_id = $2, expires_at = CASE WHEN run_id IS NULL THEN now() + make_interval(secs => $3) ELSE expires_at END
         WHERE hash = $1 AND coalesce(run_id, $2) = $2",
        capability.hash,
        run_id,
        life.as_secs_f64(),
    )
    .execute(database)
    .await?;
    Ok(tied.rows_affected() > 0)
}
