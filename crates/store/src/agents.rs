//! A repository's identity through renames, transfers and changes of visibility.

use time::OffsetDateTime;
use uuid::Uuid;

use crate::{ApiKey, Cancel, Result, Store, runs};

/// What GitHub said about a repository, in an OIDC token or to a job token.
#[derive(Debug, Clone)]
pub struct Facts {
    pub host: String,
    pub repository_id: i64,
    /// `owner/name`.
    pub repository: String,
    pub owner_id: i64,
    pub public: bool,
    pub seen_at: OffsetDateTime,
}

#[derive(Debug)]
pub struct AgentSummary {
    pub id: Uuid,
    pub host: String,
    pub repository: String,
    pub public: bool,
    pub created_at: OffsetDateTime,
}

impl Store {
    /// Makes the repository's agent, or brings it up to date.
    pub async fn register(&self, facts: &Facts) -> Result<()> {
        let agent_id = sqlx::query_scalar!(
            "INSERT INTO agents (host, repository_id, repository, owner_id, public, changed_at)
             VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (host, repository_id) WHERE NOT enterprise DO UPDATE SET worker = agents.worker
             RETURNING id",
            facts.host,
            facts.repository_id,
            facts.repository,
            facts.owner_id,
            facts.public,
            facts.seen_at,
        )
        .fetch_one(&self.pool)
        .await?;
        self.observe(agent_id, facts).await
    }

    /// Applies facts that are newer than the stored ones. A new owner, or going public, starts a new generation.
    pub async fn observe(&self, agent_id: Uuid, facts: &Facts) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        let Some(known) = sqlx::query!(
            "SELECT owner_id, public FROM agents
             WHERE id = $1 AND coalesce(repository_id, $2) = $2 AND coalesce(changed_at, $6) <= $6
               AND (repository, owner_id, public) IS DISTINCT FROM ($3, $4, $5)
             FOR UPDATE",
            agent_id,
            facts.repository_id,
            facts.repository,
            facts.owner_id,
            facts.public,
            facts.seen_at,
        )
        .fetch_optional(&mut *tx)
        .await?
        else {
            return Ok(());
        };
        sqlx::query!(
            "UPDATE agents SET repository_id = $2, repository = $3, owner_id = $4, public = $5, changed_at = $6
             WHERE id = $1",
            agent_id,
            facts.repository_id,
            facts.repository,
            facts.owner_id,
            facts.public,
            facts.seen_at,
        )
        .execute(&mut *tx)
        .await?;

        let new_owner = known.owner_id.is_some_and(|owner_id| owner_id != facts.owner_id);
        let went_public = known.owner_id.is_some() && !known.public && facts.public;
        if new_owner || went_public {
            let unfinished =
                sqlx::query_scalar!("SELECT id FROM runs WHERE agent_id = $1 AND finished_at IS NULL", agent_id)
                    .fetch_all(&mut *tx)
                    .await?;
            for run_id in unfinished {
                runs::cancel(&mut tx, run_id, Cancel::Superseded).await?;
            }
            sqlx::query!(
                "WITH sessions AS (DELETE FROM sessions WHERE agent_id = $1),
                      memories AS (DELETE FROM memories WHERE agent_id = $1),
                      members AS (DELETE FROM members WHERE agent_id = $1 AND $2),
                      pending AS (DELETE FROM pending_claims WHERE agent_id = $1 AND $2)
                 UPDATE agents SET generation = generation + 1, disk_id = gen_random_uuid(), worker = NULL,
                     account_id = CASE WHEN NOT $2 THEN account_id END,
                     claimed_at = CASE WHEN NOT $2 THEN claimed_at END
                 WHERE id = $1",
                agent_id,
                new_owner,
            )
            .execute(&mut *tx)
            .await?;
        }
        Ok(tx.commit().await?)
    }

    /// The next run starts on an empty disk, and workers delete the old one.
    pub async fn reset_disk(&self, agent_id: Uuid) -> Result<()> {
        sqlx::query!("UPDATE agents SET disk_id = gen_random_uuid(), worker = NULL WHERE id = $1", agent_id)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Those of these disks that no agent has any more.
    pub async fn orphaned_disks(&self, disk_ids: &[Uuid]) -> Result<Vec<Uuid>> {
        Ok(sqlx::query_scalar!(
            r#"SELECT disk AS "disk!" FROM unnest($1::uuid[]) AS disk
               WHERE NOT EXISTS (SELECT FROM agents WHERE disk_id = disk)"#,
            disk_ids,
        )
        .fetch_all(&self.pool)
        .await?)
    }

    pub async fn agents_of_key(&self, key: &ApiKey) -> Result<Vec<AgentSummary>> {
        Ok(sqlx::query_as!(
            AgentSummary,
            "SELECT id, host, repository, public, created_at FROM agents
             WHERE account_id = $1 AND id = coalesce($2, id) ORDER BY repository",
            key.account.id,
            key.only_agent,
        )
        .fetch_all(&self.pool)
        .await?)
    }

    pub async fn add_exchange_counts(&self, agent_ids: &[Uuid], exchanges: &[i64]) -> Result<()> {
        sqlx::query!(
            "INSERT INTO exchange_counts (agent_id, day, exchanges)
             SELECT id, (now() AT TIME ZONE 'UTC')::date, seen.exchanges
             FROM unnest($1::uuid[], $2::bigint[]) AS seen (id, exchanges) JOIN agents USING (id) ORDER BY id
             ON CONFLICT (agent_id, day) DO UPDATE SET exchanges = exchange_counts.exchanges + excluded.exchanges",
            agent_ids,
            exchanges,
        )
        .execute(&self.pool)
        .await?;
        Ok(())
    }
}
