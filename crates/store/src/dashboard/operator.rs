//! Accounts, limits and blocks, as the operator manages them.

use time::OffsetDateTime;

use super::{Account, Repository};
use crate::{Quotas, Result, Store};

/// Where a limit is None, the service's own applies.
#[derive(Debug, Clone, Copy, Default)]
pub struct AccountLimits {
    pub runs_per_month: Option<i32>,
    pub runs_in_flight: Option<i32>,
    pub repositories: Option<i32>,
}

#[derive(Debug)]
pub struct AccountRow {
    pub name: String,
    pub github_id: Option<i64>,
    pub own_model: bool,
    pub claimed: i64,
    pub runs_this_month: i32,
}

#[derive(Debug)]
pub struct BlockedOwner {
    pub login: String,
    pub owner_id: Option<i64>,
    pub created_at: OffsetDateTime,
}

impl AccountLimits {
    /// The service's quotas as they apply to this account.
    pub fn over(self, service: &Quotas) -> Quotas {
        let or = |own: Option<i32>, default| own.map_or(default, i32::unsigned_abs);
        Quotas {
            account_runs_per_month: or(self.runs_per_month, service.account_runs_per_month),
            account_runs_in_flight: or(self.runs_in_flight, service.account_runs_in_flight),
            account_repos: or(self.repositories, service.account_repos),
            ..*service
        }
    }
}

impl Store {
    /// A login that changed hands can name two GitHub accounts, so their numeric ids are accepted too.
    pub async fn accounts_named(&self, name: &str, on_github: bool) -> Result<Vec<Account>> {
        let accounts = sqlx::query_as!(
            Account,
            "SELECT id, name, github_id FROM accounts
             WHERE (github_id IS NOT NULL) = $2 AND (lower(name) = lower($1) OR github_id::text = $1)",
            name,
            on_github,
        );
        Ok(accounts.fetch_all(&self.pool).await?)
    }

    pub async fn account_rows(&self) -> Result<Vec<AccountRow>> {
        let rows = sqlx::query_as!(
            AccountRow,
            r#"SELECT name, github_id, model_name IS NOT NULL AS "own_model!",
                   (SELECT count(*) FROM agents WHERE account_id = c.id) AS "claimed!",
                   coalesce((SELECT used FROM quota_counters WHERE key = account_quota_key(c.id, c.github_id)), 0)
                       AS "runs_this_month!"
               FROM accounts c ORDER BY lower(name), github_id"#,
        );
        Ok(rows.fetch_all(&self.pool).await?)
    }

    pub async fn set_account_limits(&self, account: &Account, limits: AccountLimits) -> Result<()> {
        sqlx::query!(
            "UPDATE accounts SET runs_per_month = $2, runs_in_flight = $3, repositories = $4 WHERE id = $1",
            account.id,
            limits.runs_per_month,
            limits.runs_in_flight,
            limits.repositories,
        )
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// By `owner/name` or by agent id. A name that was freed and used again gives several.
    pub async fn repositories_named(&self, name: &str) -> Result<Vec<Repository>> {
        let ids = sqlx::query_scalar!(
            "SELECT id FROM agents WHERE lower(repository) = lower($1) OR id = $2",
            name,
            name.parse::<uuid::Uuid>().ok(),
        );
        self.repositories_for(None, &ids.fetch_all(&self.pool).await?).await
    }

    /// Returns the owner's unfinished runs, for the caller to cancel.
    pub async fn block_owner(&self, login: &str) -> Result<Vec<uuid::Uuid>> {
        let unfinished = sqlx::query_scalar!(
            "WITH owned AS (
                 SELECT id, owner_id, coalesce(changed_at, created_at) AS seen_at FROM agents
                 WHERE NOT enterprise AND lower(split_part(repository, '/', 1)) = lower($1)
             ), blocked AS (
                 INSERT INTO blocked_owners (login, owner_id)
                 VALUES (lower($1), (SELECT owner_id FROM owned ORDER BY seen_at DESC LIMIT 1))
                 ON CONFLICT (login) DO UPDATE SET owner_id = coalesce(blocked_owners.owner_id, excluded.owner_id)
             )
             SELECT id FROM runs WHERE agent_id IN (SELECT id FROM owned) AND finished_at IS NULL",
            login,
        );
        Ok(unfinished.fetch_all(&self.pool).await?)
    }

    /// Returns whether the owner was blocked.
    pub async fn unblock_owner(&self, login: &str) -> Result<bool> {
        let deletion = sqlx::query!("DELETE FROM blocked_owners WHERE login = lower($1)", login);
        Ok(deletion.execute(&self.pool).await?.rows_affected() > 0)
    }

    pub async fn blocked_owners(&self) -> Result<Vec<BlockedOwner>> {
        let owners =
            sqlx::query_as!(BlockedOwner, "SELECT login, owner_id, created_at FROM blocked_owners ORDER BY login");
        Ok(owners.fetch_all(&self.pool).await?)
    }

    /// Lets a listed name pass to whoever holds it now. Returns whether it was pinned.
    pub async fn unpin_owner(&self, login: &str) -> Result<bool> {
        let deletion = sqlx::query!("DELETE FROM owner_pins WHERE login = lower($1)", login);
        Ok(deletion.execute(&self.pool).await?.rows_affected() > 0)
    }
}
