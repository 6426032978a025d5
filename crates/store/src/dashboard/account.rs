//! An account's own settings and keys.

use time::OffsetDateTime;
use uuid::Uuid;

use super::{Account, AccountLimits};
use crate::{Result, Store};

#[derive(Debug)]
pub struct AccountSettings {
    pub limits: AccountLimits,
    pub model_base_url: Option<String>,
    pub model_name: Option<String>,
    pub has_model_key: bool,
    pub claimed: i64,
    pub pending_claims: i64,
}

#[derive(Debug)]
pub struct ListedKey {
    pub id: Uuid,
    pub name: String,
    pub hint: String,
    /// The one repository that it is limited to.
    pub repository: Option<String>,
    pub limited: bool,
    pub created_at: OffsetDateTime,
    pub last_used_at: Option<OffsetDateTime>,
}

impl Store {
    pub async fn account_settings(&self, account_id: Uuid) -> Result<AccountSettings> {
        let row = sqlx::query!(
            r#"SELECT runs_per_month, runs_in_flight, repositories, model_base_url, model_name,
                   model_key IS NOT NULL AS "has_model_key!",
                   (SELECT count(*) FROM agents WHERE account_id = $1) AS "claimed!",
                   (SELECT count(*) FROM pending_claims WHERE account_id = $1) AS "pending_claims!"
               FROM accounts WHERE id = $1"#,
            account_id,
        )
        .fetch_one(&self.pool)
        .await?;
        Ok(AccountSettings {
            limits: AccountLimits {
                runs_per_month: row.runs_per_month,
                runs_in_flight: row.runs_in_flight,
                repositories: row.repositories,
            },
            model_base_url: row.model_base_url,
            model_name: row.model_name,
            has_model_key: row.has_model_key,
            claimed: row.claimed,
            pending_claims: row.pending_claims,
        })
    }

    /// A key whose repository the account has lost no longer shows that repository's name, which may have changed.
    pub async fn api_keys(&self, account_id: Uuid) -> Result<Vec<ListedKey>> {
        let keys = sqlx::query_as!(
            ListedKey,
            r#"SELECT k.id, k.name, k.hint, a.repository AS "repository?", k.agent_id IS NOT NULL AS "limited!",
                   k.created_at, k.last_used_at
               FROM api_keys k LEFT JOIN agents a ON a.id = k.agent_id AND a.account_id = k.account_id
               WHERE k.account_id = $1 ORDER BY k.created_at DESC"#,
            account_id,
        );
        Ok(keys.fetch_all(&self.pool).await?)
    }

    /// Returns whether the account had that key.
    pub async fn revoke_api_key(&self, account_id: Uuid, key_id: Uuid) -> Result<bool> {
        let deletion = sqlx::query!("DELETE FROM api_keys WHERE id = $1 AND account_id = $2", key_id, account_id);
        Ok(deletion.execute(&self.pool).await?.rows_affected() > 0)
    }

    /// Removes the account, its memberships, and every repository that it has claimed.
    pub async fn delete_account(&self, account: &Account) -> Result<()> {
        let mut transaction = self.pool.begin().await?;
        // The lock keeps a claim made meanwhile from leaving a repository behind.
        sqlx::query!("SELECT id FROM accounts WHERE id = $1 FOR NO KEY UPDATE", account.id)
            .fetch_optional(&mut *transaction)
            .await?;
        sqlx::query!("DELETE FROM agents WHERE account_id = $1", account.id).execute(&mut *transaction).await?;
        sqlx::query!("DELETE FROM members WHERE github_id = $1", account.github_id).execute(&mut *transaction).await?;
        sqlx::query!("DELETE FROM accounts WHERE id = $1", account.id).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }
}
