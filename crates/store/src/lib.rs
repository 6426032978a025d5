//! All SQL: tenants, quotas, the queue, events and memory. Also the managed Postgres.

mod accounts;
mod agents;
mod capabilities;
mod claims;
pub mod credential;
pub mod dashboard;
mod job_tokens;
mod keys;
mod links;
mod memory;
mod minting;
mod notices;
mod owners;
pub mod postgres;
mod quota;
mod runs;
#[cfg(test)]
mod stored_tests;
mod upkeep;

use std::sync::Arc;
use std::time::Duration;

pub use sqlx::postgres::PgConnectOptions;
use sqlx::postgres::PgPoolOptions;
use sqlx::{Connection, Executor, PgPool};
use tokio::time::timeout;

pub use accounts::{AccountModel, ApiKey, KeyHolder};
pub use agents::{AgentSummary, Facts};
pub use capabilities::{Capability, WorkflowJob};
pub use claims::{ClaimOutcome, PendingClaim, TooManyRepositories};
pub use keys::Keys;
pub use links::{ClaimLink, ClaimLinkError};
pub use memory::{MAX_MEMORY_NOTES, MAX_NOTE_CHARS, Memory};
pub use minting::{Grant, Minted};
pub use notices::{Topic, Watch};
pub use quota::{Claimant, Quotas, Refusal, Standing, Terms};
pub use runs::*;
pub use upkeep::{QueueFigures, Retention};

const MAX_CONNECTIONS: u32 = 16;
/// Longer than a call waits for a connection, or for the locks of a frozen process.
const CALL_TIME: Duration = Duration::from_secs(12);
const CLOSE_TIME: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the database failed: {0}")]
    Database(#[from] sqlx::Error),
    #[error("the database could not be migrated: {0}")]
    Migration(#[from] sqlx::migrate::MigrateError),
    #[error("a stored value could not be read: {0}")]
    Stored(#[from] serde_json::Error),
    /// Of a statement that several callers shared.
    #[error(transparent)]
    Batch(Arc<Error>),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Whether the same call may succeed later: the database was away, busy or full, or chose a deadlock's victim.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Database(sqlx::Error::Database(error)) => error
                .code()
                .is_some_and(|code| ["08", "25", "40", "53", "57", "58"].iter().any(|class| code.starts_with(class))),
            Self::Database(error) => matches!(
                error,
                sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::PoolTimedOut | sqlx::Error::Protocol(_)
            ),
            Self::Batch(error) => error.is_transient(),
            Self::Migration(_) | Self::Stored(_) => false,
        }
    }
}

/// One process's way to the database. The API and the worker of one process share it, and with it the job tokens.
#[derive(Clone)]
pub struct Store {
    pool: PgPool,
    shared: Arc<Shared>,
}

struct Shared {
    keys: Keys,
    watchers: notices::Watchers,
    job_tokens: job_tokens::JobTokens,
    batches: minting::Batches,
}

impl Store {
    pub async fn connect(options: PgConnectOptions, keys: Keys) -> Result<Self> {
        // A pool would retry quietly, and then report only that it timed out.
        sqlx::PgConnection::connect_with(&options).await?.close().await?;
        let pool = PgPoolOptions::new()
            .max_connections(MAX_CONNECTIONS)
            .acquire_timeout(Duration::from_secs(10))
            .test_before_acquire(false)
            .before_acquire(|connection, state| {
                Box::pin(async move {
                    if state.idle_for > Duration::from_millis(200) {
                        connection.ping().await?;
                    }
                    Ok(true)
                })
            })
            // The timeout frees the locks of a process that froze or was cut off inside a transaction.
            .after_connect(|connection, _| {
                Box::pin(async move {
                    connection.execute("SET idle_in_transaction_session_timeout = '10s'; SET jit = off").await.map(drop)
                })
            })
            .connect_lazy_with(options);
        let shared =
            Shared { keys, watchers: Default::default(), job_tokens: Default::default(), batches: Default::default() };
        Ok(Self { pool, shared: Arc::new(shared) })
    }

    /// Replicas may call this together: they take turns on an advisory lock.
    pub async fn migrate(&self) -> Result<()> {
        sqlx::migrate!("../../migrations").run(&self.pool).await?;
        self.reseal_model_keys().await
    }

    pub async fn ping(&self) -> Result<()> {
        Ok(self.pool.acquire().await?.ping().await?)
    }

    /// Does not wait for a connection that has fallen silent.
    pub async fn close(&self) {
        _ = timeout(CLOSE_TIME, self.pool.close()).await;
    }

    pub fn keys(&self) -> &Keys {
        &self.shared.keys
    }
}

/// For calls that no client would hang up on. A connection whose far end has vanished, as in a failover, never answers.
pub async fn in_time<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(CALL_TIME, call).await.unwrap_or_else(|late| Err(sqlx::Error::Io(late.into()).into()))
}

/// Postgres refuses NUL in text.
pub fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

fn clipped(text: &str, max_chars: usize) -> String {
    storable(&text.chars().take(max_chars).collect::<String>())
}
