//! Who a browser is signed in as.

use secrecy::{ExposeSecret, SecretString};
use time::Duration;
use uuid::Uuid;

use crate::{Result, Store, credential};

pub const SESSION_LIFE: Duration = Duration::days(30);
pub const LOGIN_LINK_LIFE: Duration = Duration::hours(1);

#[derive(Debug, Clone)]
pub struct Account {
    pub id: Uuid,
    pub name: String,
    /// None when the operator made the account.
    pub github_id: Option<i64>,
}

impl Store {
    /// The account of a GitHub user, made at their first sign-in.
    pub async fn github_account(&self, github_id: i64, login: &str) -> Result<Account> {
        let account = sqlx::query_as!(
            Account,
            "WITH renamed AS (UPDATE members SET login = $2 WHERE github_id = $1 AND login <> $2)
             INSERT INTO accounts (github_id, name) VALUES ($1, $2)
             ON CONFLICT (github_id) DO UPDATE SET name = excluded.name
             RETURNING id, name, github_id",
            github_id,
            login,
        );
        Ok(account.fetch_one(&self.pool).await?)
    }

    /// Returns the value for the browser's cookie.
    pub async fn start_browser_session(&self, account_id: Uuid) -> Result<SecretString> {
        let cookie = credential::mint("plori_web_");
        sqlx::query!(
            "WITH swept AS (DELETE FROM browser_sessions WHERE expires_at < now())
             INSERT INTO browser_sessions (hash, account_id, expires_at)
             VALUES ($1, $2, now() + make_interval(secs => $3))",
            credential::hash(cookie.expose_secret()),
            account_id,
            SESSION_LIFE.as_seconds_f64(),
        )
        .execute(&self.pool)
        .await?;
        Ok(cookie)
    }

    pub async fn signed_in_account(&self, cookie: &str) -> Result<Option<Account>> {
        let account = sqlx::query_as!(
            Account,
            "SELECT a.id, a.name, a.github_id FROM browser_sessions s JOIN accounts a ON a.id = s.account_id
             WHERE s.hash = $1 AND s.expires_at > now()",
            credential::hash(cookie),
        );
        Ok(account.fetch_optional(&self.pool).await?)
    }

    pub async fn end_browser_session(&self, cookie: &str) -> Result<()> {
        sqlx::query!("DELETE FROM browser_sessions WHERE hash = $1", credential::hash(cookie))
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn create_login_link(&self, public_url: &str, account_id: Uuid) -> Result<SecretString> {
        let token = credential::mint("plori_login_");
        sqlx::query!(
            "WITH swept AS (DELETE FROM login_links WHERE expires_at < now())
             INSERT INTO login_links (hash, account_id, expires_at) VALUES ($1, $2, now() + make_interval(secs => $3))",
            credential::hash(token.expose_secret()),
            account_id,
            LOGIN_LINK_LIFE.as_seconds_f64(),
        )
        .execute(&self.pool)
        .await?;
        Ok(format!("{public_url}/login/link?t={}", token.expose_secret()).into())
    }

    /// Uses the link up, and returns its account.
    pub async fn redeem_login_link(&self, token: &str) -> Result<Option<Uuid>> {
        let account_id = sqlx::query_scalar!(
            "DELETE FROM login_links WHERE hash = $1 AND expires_at > now() RETURNING account_id",
            credential::hash(token),
        );
        Ok(account_id.fetch_optional(&self.pool).await?)
    }
}
