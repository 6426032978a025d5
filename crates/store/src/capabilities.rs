//! Capabilities: what an OIDC token is exchanged for. Each starts one run on one agent.

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Result, Standing, Store, credential};

/// What the OIDC token said about the job that asked.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WorkflowJob {
    pub event: String,
    pub actor: String,
    pub actor_id: Option<i64>,
    pub rerun: bool,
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
