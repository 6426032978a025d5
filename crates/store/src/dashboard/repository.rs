//! Repositories as one viewer sees them, with their members and memory.

use time::OffsetDateTime;
use uuid::Uuid;

use super::Account;
use crate::{Result, Store, storable};

/// Each role may do all that the ones before it may.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Visitor,
    Member,
    /// The GitHub user whose personal repository it is.
    Owner,
    Claimant,
}

#[derive(Debug, Clone)]
pub struct Repository {
    pub id: Uuid,
    pub host: String,
    pub name: String,
    pub enterprise: bool,
    /// Open to the world. A repository that is public on an Enterprise Server is not.
    pub public: bool,
    pub generation: i32,
    pub repository_id: Option<i64>,
    pub owner_id: Option<i64>,
    pub claimed: bool,
    pub role: Role,
    /// Whether the viewer's own claim waits for the next run.
    pub claim_pending: bool,
}

#[derive(Debug)]
pub struct Member {
    pub github_id: i64,
    pub login: String,
    pub created_at: OffsetDateTime,
}

impl Store {
    pub async fn repository_for(&self, viewer: Option<&Account>, agent_id: Uuid) -> Result<Option<Repository>> {
        Ok(self.repositories_for(viewer, &[agent_id]).await?.pop())
    }

    /// One page, by name, of the repositories in which the account has a role.
    pub async fn repositories_of(&self, account: &Account, offset: i64, limit: i64) -> Result<Vec<Repository>> {
        let ids = sqlx::query_scalar!(
            "SELECT id FROM agents WHERE id IN (SELECT agents_open_to($1, $2))
             ORDER BY lower(repository), id OFFSET $3 LIMIT $4",
            account.id,
            account.github_id,
            offset,
            limit,
        );
        self.repositories_for(Some(account), &ids.fetch_all(&self.pool).await?).await
    }

    pub async fn claimed_repositories(&self, account: &Account) -> Result<Vec<Repository>> {
        let ids = sqlx::query_scalar!("SELECT id FROM agents WHERE account_id = $1", account.id);
        self.repositories_for(Some(account), &ids.fetch_all(&self.pool).await?).await
    }

    pub(super) async fn repositories_for(&self, viewer: Option<&Account>, ids: &[Uuid]) -> Result<Vec<Repository>> {
        let (account_id, github_id) = (viewer.map(|account| account.id), viewer.and_then(|account| account.github_id));
        let rows = sqlx::query!(
            r#"SELECT id, host, repository, enterprise, public, generation, repository_id, owner_id, account_id,
                   EXISTS (SELECT FROM members WHERE agent_id = a.id AND github_id = $3) AS "member!",
                   EXISTS (SELECT FROM pending_claims p WHERE agent_id = a.id AND p.account_id = $2) AS "claim_pending!"
               FROM agents a WHERE id = ANY($1) ORDER BY lower(repository), id"#,
            ids,
            account_id,
            github_id,
        );
        let repositories = rows.fetch_all(&self.pool).await?.into_iter().map(|row| Repository {
            role: if account_id.is_some() && row.account_id == account_id {
                Role::Claimant
            } else if github_id.is_some() && row.owner_id == github_id && !row.enterprise {
                Role::Owner
            } else if row.member {
                Role::Member
            } else {
                Role::Visitor
            },
            id: row.id,
            host: row.host,
            name: row.repository,
            enterprise: row.enterprise,
            public: row.public && !row.enterprise,
            generation: row.generation,
            repository_id: row.repository_id,
            owner_id: row.owner_id,
            claimed: row.account_id.is_some(),
            claim_pending: row.claim_pending,
        });
        Ok(repositories.collect())
    }

    /// Removes the agent with its runs, memory, members and keys. Workers then remove its disk.
    pub async fn delete_repository(&self, agent_id: Uuid) -> Result<()> {
        sqlx::query!("DELETE FROM agents WHERE id = $1", agent_id).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn members(&self, agent_id: Uuid) -> Result<Vec<Member>> {
        let members = sqlx::query_as!(
            Member,
            "SELECT github_id, login, created_at FROM members WHERE agent_id = $1 ORDER BY lower(login)",
            agent_id,
        );
        Ok(members.fetch_all(&self.pool).await?)
    }

    /// Does nothing unless `claimant` still has the claim, so that losing it meanwhile lets nobody in.
    pub async fn add_member(&self, agent_id: Uuid, claimant: Uuid, github_id: i64, login: &str) -> Result<()> {
        sqlx::query!(
            "INSERT INTO members (agent_id, github_id, login)
             SELECT id, $3, $4 FROM agents WHERE id = $1 AND account_id = $2 FOR SHARE
             ON CONFLICT (agent_id, github_id) DO UPDATE SET login = excluded.login",
            agent_id,
            claimant,
            github_id,
            login,
        )
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    pub async fn remove_member(&self, agent_id: Uuid, github_id: i64) -> Result<()> {
        sqlx::query!("DELETE FROM members WHERE agent_id = $1 AND github_id = $2", agent_id, github_id)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Returns whether the repository still had that note.
    pub async fn edit_memory(&self, agent_id: Uuid, note_id: i64, note: &str) -> Result<bool> {
        let update = sqlx::query!(
            "UPDATE memories SET note = $3, by_maintainer = true WHERE agent_id = $1 AND id = $2",
            agent_id,
            note_id,
            storable(note),
        );
        Ok(update.execute(&self.pool).await?.rows_affected() > 0)
    }

    pub async fn delete_memory(&self, agent_id: Uuid, note_id: i64) -> Result<()> {
        sqlx::query!("DELETE FROM memories WHERE agent_id = $1 AND id = $2", agent_id, note_id)
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}
