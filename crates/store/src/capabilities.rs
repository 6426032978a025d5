//! Capabilities: what an OIDC token is exchanged for. Each starts one run on one agent.

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use time::OffsetDateTime;
use uuid::Uuid;

use crate::credential::{self, CAPABILITY_PREFIX};
use crate::{Facts, Result, Standing, Store};

/// What the OIDC token said about the job that asked.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WorkflowJob {
    pub event: String,
    pub actor: String,
    pub actor_id: Option<i64>,
    pub rerun: bool,
}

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

#[derive(Debug, Clone)]
pub struct Capability {
    pub(crate) hash: Vec<u8>,
    agent_id: Uuid,
    generation: i32,
    pub job: WorkflowJob,
    pub run_id: Option<Uuid>,
}

impl Capability {
    pub fn opens(&self, standing: &Standing) -> bool {
        (self.agent_id, self.generation) == (standing.agent_id, standing.generation)
    }
}

impl Store {
    /// One statement that writes one new row and locks no other, so a busy repository is as fast as many quiet ones.
    /// The caller judges the standing, and calls [`Store::withdraw_capability`] instead of handing out a refused one.
    pub async fn mint_capability(&self, grant: &Grant, expires_at: OffsetDateTime) -> Result<Minted> {
        let token = credential::mint(CAPABILITY_PREFIX);
        let Grant { facts, .. } = grant;
        let row = sqlx::query!(
            r#"WITH found AS (
                   SELECT * FROM standings
                   WHERE host = $1 AND repository_id = $2 AND NOT enterprise
                     AND repository = $3 AND owner_id = $4 AND public = $5
               ), minted AS (
                   INSERT INTO capabilities (hash, jti_hash, agent_id, generation, job_json, expires_at, jti_expires_at)
                   SELECT $6, $7, agent_id, generation, $8, $9, $10 FROM found
                   ON CONFLICT (jti_hash) DO NOTHING
                   RETURNING 1
               )
               SELECT (SELECT to_json(found) FROM found, minted) AS "standing: Json<Box<Standing>>",
                   EXISTS (SELECT FROM found) OR EXISTS (SELECT FROM capabilities WHERE jti_hash = $7) AS "known!""#,
            facts.host,
            facts.repository_id,
            facts.repository,
            facts.owner_id,
            facts.public,
            credential::hash(token.expose_secret()),
            credential::hash(&grant.jti),
            serde_json::to_string(&grant.job)?,
            expires_at,
            grant.jti_expires_at,
        )
        .fetch_one(&self.pool)
        .await?;
        Ok(match row.standing {
            Some(Json(standing)) => Minted::Capability { token, standing },
            None if row.known => Minted::Replayed,
            None => Minted::Unregistered,
        })
    }

    /// Frees the `jti` too: a refused token has minted nothing.
    pub async fn withdraw_capability(&self, token: &SecretString) -> Result<()> {
        sqlx::query!("DELETE FROM capabilities WHERE hash = $1", credential::hash(token.expose_secret()))
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// None once it has expired, or its agent has gone or begun a new generation.
    pub async fn capability(&self, token: &str) -> Result<Option<Capability>> {
        let hash = credential::hash(token);
        let row = sqlx::query!(
            "SELECT c.agent_id, c.generation, c.job_json, c.run_id
             FROM capabilities c JOIN agents a ON a.id = c.agent_id AND a.generation = c.generation
             WHERE c.hash = $1 AND c.expires_at > now()",
            hash,
        )
        .fetch_optional(&self.pool)
        .await?;
        let Some(row) = row else { return Ok(None) };
        Ok(Some(Capability {
            hash,
            agent_id: row.agent_id,
            generation: row.generation,
            job: serde_json::from_str(&row.job_json)?,
            run_id: row.run_id,
        }))
    }
}
