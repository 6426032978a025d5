//! Mints capabilities. Exchanges that arrive together share one statement and one commit.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use sqlx::types::Json;
use time::OffsetDateTime;
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::credential::{self, CAPABILITY_PREFIX};
use crate::{Error, Facts, Result, Standing, Store, WorkflowJob, in_time};

/// How long a batch gathers behind a slow one, before it takes another connection.
const TURN_WAIT: Duration = Duration::from_millis(25);

/// A verified OIDC token.
#[derive(Debug)]
pub struct Grant {
    pub facts: Facts,
    pub job: WorkflowJob,
    pub jti: String,
    pub jti_expires_at: OffsetDateTime,
}

#[derive(Debug)]
pub enum Minted {
    Capability {
        token: SecretString,
        standing: Box<Standing>,
    },
    Replayed,
    /// No agent has these facts: see [`Store::register`].
    Unregistered,
}

#[derive(Default)]
pub(crate) struct Batches {
    next: Mutex<Vec<(NewCapability, Reply)>>,
    turn: tokio::sync::Mutex<()>,
}

type Reply = oneshot::Sender<Result<Outcome>>;

#[derive(Serialize)]
struct NewCapability {
    host: String,
    repository_id: i64,
    repository: String,
    owner_id: i64,
    public: bool,
    hash: String,
    jti_hash: String,
    job_json: String,
    expires_at: i64,
    jti_expires_at: i64,
}

struct Outcome {
    standing: Option<Json<Box<Standing>>>,
    known: bool,
}

impl Store {
    /// Writes one new row and locks no other, so a busy repository is as fast as many quiet ones.
    /// The caller judges the standing, and calls [`Store::withdraw_capability`] instead of handing out a refused one.
    pub async fn mint_capability(&self, grant: &Grant, expires_at: OffsetDateTime) -> Result<Minted> {
        let (token, facts) = (credential::mint(CAPABILITY_PREFIX), &grant.facts);
        let capability = NewCapability {
            host: facts.host.clone(),
            repository_id: facts.repository_id,
            repository: facts.repository.clone(),
            owner_id: facts.owner_id,
            public: facts.public,
            hash: hex::encode(credential::hash(token.expose_secret())),
            jti_hash: hex::encode(credential::hash(&grant.jti)),
            job_json: serde_json::to_string(&grant.job)?,
            expires_at: expires_at.unix_timestamp(),
            jti_expires_at: grant.jti_expires_at.unix_timestamp(),
        };
        let (reply, outcome) = oneshot::channel();
        {
            let mut batch = self.shared.batches.next.lock().unwrap_or_else(PoisonError::into_inner);
            if batch.is_empty() {
                // A task of its own, so that a client that hangs up takes no other exchange with it.
                tokio::spawn(self.clone().mint_next_batch());
            }
            batch.push((capability, reply));
        }
        let Outcome { standing, known } = outcome.await.map_err(|_| sqlx::Error::WorkerCrashed)??;
        Ok(match standing {
            Some(Json(standing)) => Minted::Capability { token, standing },
            None if known => Minted::Replayed,
            None => Minted::Unregistered,
        })
    }

    async fn mint_next_batch(self) {
        let batches = &self.shared.batches;
        let _turn = timeout(TURN_WAIT, batches.turn.lock()).await;
        let batch = std::mem::take(&mut *batches.next.lock().unwrap_or_else(PoisonError::into_inner));
        let (wanted, replies): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        match in_time(self.mint_all(&wanted)).await.map_err(Arc::new) {
            Ok(outcomes) => replies.into_iter().zip(outcomes).for_each(|(reply, outcome)| _ = reply.send(Ok(outcome))),
            Err(error) => replies.into_iter().for_each(|reply| _ = reply.send(Err(Error::Batch(error.clone())))),
        }
    }

    /// `LIMIT 1` makes each look-up use the index. Rows go in by `jti`, so that two batches cannot deadlock.
    async fn mint_all(&self, wanted: &[NewCapability]) -> Result<Vec<Outcome>> {
        let query = sqlx::query_as!(
            Outcome,
            r#"WITH found AS (
                   SELECT o.ordinality, decode(hash, 'hex') AS hash, decode(jti_hash, 'hex') AS jti_hash, job_json,
                       expires_at, jti_expires_at, s.agent_id, s.generation, to_json(s) AS standing
                   FROM ROWS FROM (jsonb_to_recordset($1) AS (
                       host text, repository_id bigint, repository text, owner_id bigint, public boolean,
                       hash text, jti_hash text, job_json text, expires_at bigint, jti_expires_at bigint
                   )) WITH ORDINALITY o
                   LEFT JOIN LATERAL (
                       SELECT * FROM standings
                       WHERE host = o.host AND repository_id = o.repository_id AND NOT enterprise
                         AND repository = o.repository AND owner_id = o.owner_id AND public = o.public
                       LIMIT 1
                   ) s ON true
               ), minted AS (
                   INSERT INTO capabilities (hash, jti_hash, agent_id, generation, job_json, expires_at, jti_expires_at)
                   SELECT hash, jti_hash, agent_id, generation, job_json, to_timestamp(expires_at),
                       to_timestamp(jti_expires_at)
                   FROM found WHERE agent_id IS NOT NULL ORDER BY jti_hash
                   ON CONFLICT (jti_hash) DO NOTHING
                   RETURNING hash
               )
               SELECT CASE WHEN hash IN (SELECT hash FROM minted) THEN standing END AS "standing: _",
                   coalesce(agent_id, (SELECT agent_id FROM capabilities WHERE jti_hash = found.jti_hash)) IS NOT NULL
                       AS "known!"
               FROM found ORDER BY ordinality"#,
            Json(wanted) as _,
        );
        Ok(query.fetch_all(&self.pool).await?)
    }
}
