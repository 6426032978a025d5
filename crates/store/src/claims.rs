//! Which account has a repository. Callers have already checked who may claim.

use sqlx::PgConnection;
use uuid::Uuid;

use crate::{Quotas, Result, Store};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ClaimOutcome {
    Claimed,
    TooManyRepositories {
        limit: u32,
    },
    /// The agent was deleted or began a new generation.
    Gone,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TooManyRepositories {
    pub limit: u32,
}

#[derive(Debug, Clone)]
pub struct PendingClaim {
    pub account_id: Uuid,
    pub github_id: i64,
    pub login: String,
}

impl Store {
    /// Takes the agent over if another account has it.
    pub async fn claim(
        &self,
        agent_id: Uuid,
        generation: i32,
        account_id: Uuid,
        quotas: &Quotas,
    ) -> Result<ClaimOutcome> {
        self.claim_as(agent_id, generation, account_id, quotas, true).await
    }

    /// Gives `Gone` if another account has the agent.
    pub async fn claim_if_free(
        &self,
        agent_id: Uuid,
        generation: i32,
        account_id: Uuid,
        quotas: &Quotas,
    ) -> Result<ClaimOutcome> {
        self.claim_as(agent_id, generation, account_id, quotas, false).await
    }

    async fn claim_as(
        &self,
        agent_id: Uuid,
        generation: i32,
        account_id: Uuid,
        quotas: &Quotas,
        take_over: bool,
    ) -> Result<ClaimOutcome> {
        let mut tx = self.pool.begin().await?;
        let room = reserve_repository(&mut tx, account_id, quotas).await?;
        let holder = sqlx::query_scalar!(
            "SELECT account_id FROM agents WHERE id = $1 AND generation = $2 FOR NO KEY UPDATE",
            agent_id,
            generation,
        )
        .fetch_optional(&mut *tx)
        .await?;
        match (holder, room) {
            (Some(Some(holder)), _) if holder == account_id => return Ok(ClaimOutcome::Claimed),
            (Some(Some(_)), _) if !take_over => return Ok(ClaimOutcome::Gone),
            (None, _) => return Ok(ClaimOutcome::Gone),
            (_, Err(TooManyRepositories { limit })) => return Ok(ClaimOutcome::TooManyRepositories { limit }),
            (_, Ok(())) => {}
        }
        sqlx::query!(
            "WITH members AS (DELETE FROM members WHERE agent_id = $1),
                  pending AS (DELETE FROM pending_claims WHERE agent_id = $1)
             UPDATE agents SET account_id = $2, claimed_at = now(), first_claimed_at = coalesce(first_claimed_at, now())
             WHERE id = $1",
            agent_id,
            account_id,
        )
        .execute(&mut *tx)
        .await?;
        tx.commit().await?;
        Ok(ClaimOutcome::Claimed)
    }

    pub async fn request_claim(&self, agent_id: Uuid, generation: i32, account_id: Uuid) -> Result<()> {
        sqlx::query!(
            "INSERT INTO pending_claims (agent_id, account_id)
             SELECT id, $3 FROM agents WHERE id = $1 AND generation = $2 AND account_id IS DISTINCT FROM $3
             ON CONFLICT DO NOTHING",
            agent_id,
            generation,
            account_id,
        )
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// The request of `first`, a GitHub user's id, and then the oldest.
    pub async fn pending_claims(&self, agent_id: Uuid, first: Option<i64>, limit: i64) -> Result<Vec<PendingClaim>> {
        Ok(sqlx::query_as!(
            PendingClaim,
            r#"SELECT p.account_id, a.github_id AS "github_id!", a.name AS login
               FROM pending_claims p JOIN accounts a ON a.id = p.account_id
               WHERE p.agent_id = $1 AND a.github_id IS NOT NULL
               ORDER BY a.github_id IS DISTINCT FROM $2, p.created_at LIMIT $3"#,
            agent_id,
            first,
            limit,
        )
        .fetch_all(&self.pool)
        .await?)
    }

    pub async fn has_pending_claim(&self, agent_id: Uuid, account_id: Uuid) -> Result<bool> {
        let claim = sqlx::query!(
            "SELECT created_at FROM pending_claims WHERE agent_id = $1 AND account_id = $2",
            agent_id,
            account_id
        );
        Ok(claim.fetch_optional(&self.pool).await?.is_some())
    }

    pub async fn drop_pending_claim(&self, agent_id: Uuid, account_id: Uuid) -> Result<()> {
        sqlx::query!("DELETE FROM pending_claims WHERE agent_id = $1 AND account_id = $2", agent_id, account_id)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// The members that the account added go with it.
    pub async fn release_claim(&self, agent_id: Uuid, account_id: Uuid) -> Result<()> {
        sqlx::query!(
            "WITH released AS (
                 UPDATE agents SET account_id = NULL, claimed_at = NULL WHERE id = $1 AND account_id = $2 RETURNING id
             )
             DELETE FROM members WHERE agent_id IN (SELECT id FROM released)",
            agent_id,
            account_id,
        )
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// Accounts that name the same repository get separate agents, so none can take the name from its owner.
    pub async fn create_enterprise_agent(
        &self,
        account_id: Uuid,
        host: &str,
        repository: &str,
        quotas: &Quotas,
    ) -> Result<Result<Uuid, TooManyRepositories>> {
        let mut tx = self.pool.begin().await?;
        if let Err(full) = reserve_repository(&mut tx, account_id, quotas).await? {
            return Ok(Err(full));
        }
        let agent_id = sqlx::query_scalar!(
            "INSERT INTO agents (host, repository, enterprise, account_id, claimed_at, first_claimed_at)
             VALUES ($1, $2, true, $3, now(), now()) RETURNING id",
            host,
            repository,
            account_id,
        )
        .fetch_one(&mut *tx)
        .await?;
        tx.commit().await?;
        Ok(Ok(agent_id))
    }
}

/// Locks the account, and only then counts, so that the count holds until the transaction ends.
async fn reserve_repository(
    tx: &mut PgConnection,
    account_id: Uuid,
    quotas: &Quotas,
) -> Result<Result<(), TooManyRepositories>> {
    let own_limit =
        sqlx::query_scalar!("SELECT repositories FROM accounts WHERE id = $1 FOR NO KEY UPDATE", account_id)
            .fetch_one(&mut *tx)
            .await?;
    let limit = own_limit.map_or(quotas.account_repos, i32::unsigned_abs);
    let claimed = sqlx::query_scalar!(r#"SELECT count(*) AS "count!" FROM agents WHERE account_id = $1"#, account_id)
        .fetch_one(tx)
        .await?;
    Ok(if claimed < i64::from(limit) { Ok(()) } else { Err(TooManyRepositories { limit }) })
}
