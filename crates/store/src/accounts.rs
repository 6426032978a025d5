//! Accounts, their API keys and their own models.

use secrecy::{ExposeSecret, SecretString};
use uuid::Uuid;

use crate::credential::{self, API_KEY_PREFIX};
use crate::{Result, Store, storable};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KeyHolder {
    pub id: Uuid,
    /// None when the operator made the account.
    pub github_id: Option<i64>,
}

#[derive(Debug, Clone)]
pub struct ApiKey {
    pub account: KeyHolder,
    pub only_agent: Option<Uuid>,
}

#[derive(Debug, Clone)]
pub struct AccountModel {
    pub base_url: String,
    pub name: String,
    pub key: Option<SecretString>,
}

impl ApiKey {
    pub fn covers(&self, agent_id: Uuid) -> bool {
        self.only_agent.is_none_or(|only| only == agent_id)
    }

    pub fn has(&self, agent_id: Uuid, claimant: Option<Uuid>) -> bool {
        self.covers(agent_id) && claimant == Some(self.account.id)
    }
}

impl Store {
    /// The account that the operator made under this name, made now if there is none.
    pub async fn local_account(&self, name: &str) -> Result<Uuid> {
        Ok(sqlx::query_scalar!(
            "INSERT INTO accounts (name) VALUES ($1)
             ON CONFLICT (lower(name)) WHERE github_id IS NULL DO UPDATE SET name = accounts.name
             RETURNING id",
            storable(name),
        )
        .fetch_one(&self.pool)
        .await?)
    }

    pub async fn create_api_key(&self, account_id: Uuid, name: &str, agent_id: Option<Uuid>) -> Result<SecretString> {
        let key = credential::mint(API_KEY_PREFIX);
        let text = key.expose_secret();
        sqlx::query!(
            "INSERT INTO api_keys (account_id, agent_id, name, hash, hint) VALUES ($1, $2, $3, $4, $5)",
            account_id,
            agent_id,
            storable(name),
            credential::hash(text),
            &text[text.len() - 4..],
        )
        .execute(&self.pool)
        .await?;
        Ok(key)
    }

    /// Also notes the use, at most once a minute, so that a busy key is not a busy row.
    pub async fn api_key(&self, key: &str) -> Result<Option<ApiKey>> {
        let row = sqlx::query!(
            "WITH used AS (
                 UPDATE api_keys SET last_used_at = now()
                 WHERE hash = $1 AND (last_used_at IS NULL OR last_used_at < now() - interval '1 minute')
             )
             SELECT k.agent_id, a.id, a.github_id
             FROM api_keys k JOIN accounts a ON a.id = k.account_id WHERE k.hash = $1",
            credential::hash(key),
        )
        .fetch_optional(&self.pool)
        .await?;
        Ok(row.map(|row| ApiKey {
            account: KeyHolder { id: row.id, github_id: row.github_id },
            only_agent: row.agent_id,
        }))
    }

    pub async fn account_runs_this_month(&self, account_id: Uuid) -> Result<u32> {
        let used = sqlx::query_scalar!(
            "SELECT q.used FROM accounts a JOIN quota_counters q ON q.key = account_quota_key(a.id, a.github_id)
             WHERE a.id = $1",
            account_id,
        )
        .fetch_optional(&self.pool)
        .await?;
        Ok(used.unwrap_or(0).unsigned_abs())
    }

    pub async fn set_account_model(&self, account_id: Uuid, model: Option<&AccountModel>) -> Result<()> {
        let key = model.and_then(|model| model.key.as_ref());
        sqlx::query!(
            "UPDATE accounts SET model_base_url = $2, model_name = $3, model_key = $4 WHERE id = $1",
            account_id,
            model.map(|model| storable(&model.base_url)),
            model.map(|model| storable(&model.name)),
            key.map(|key| self.keys().seal(&model_key_context(account_id), key.expose_secret().as_bytes())),
        )
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// None also when the key was sealed under a secret that this server no longer has.
    pub async fn account_model(&self, account_id: Uuid) -> Result<Option<AccountModel>> {
        let row = sqlx::query!("SELECT model_base_url, model_name, model_key FROM accounts WHERE id = $1", account_id)
            .fetch_optional(&self.pool)
            .await?;
        Ok(row.and_then(|row| {
            let key = match row.model_key {
                Some(sealed) => Some(self.keys().open_text(&model_key_context(account_id), &sealed)?),
                None => None,
            };
            Some(AccountModel { base_url: row.model_base_url?, name: row.model_name?, key })
        }))
    }

    pub(crate) async fn reseal_model_keys(&self) -> Result<()> {
        if !self.keys().is_rotating() {
            return Ok(());
        }
        let accounts =
            sqlx::query!(r#"SELECT id, model_key AS "model_key!" FROM accounts WHERE model_key IS NOT NULL"#)
                .fetch_all(&self.pool)
                .await?;
        for account in accounts {
            let Some(resealed) = self.keys().reseal(&model_key_context(account.id), &account.model_key) else {
                continue;
            };
            sqlx::query!(
                "UPDATE accounts SET model_key = $3 WHERE id = $1 AND model_key = $2",
                account.id,
                account.model_key,
                resealed,
            )
            .execute(&self.pool)
            .await?;
        }
        Ok(())
    }
}

fn model_key_context(account_id: Uuid) -> String {
    format!("model key of {account_id}")
}
