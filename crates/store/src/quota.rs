//! Who pays for a run, and the counters that limit them.

use plori_review::Command;
use serde::Deserialize;
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use crate::{Result, Store};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Quotas {
    pub free_runs_per_repo: u32,
    pub free_runs_per_owner_month: u32,
    pub account_runs_per_month: u32,
    pub account_runs_in_flight: u32,
    pub account_repos: u32,
    pub service_runs_per_day: u32,
}

impl Default for Quotas {
    fn default() -> Self {
        Self {
            free_runs_per_repo: 3,
            free_runs_per_owner_month: 10,
            account_runs_per_month: 100,
            account_runs_in_flight: 4,
            account_repos: 50,
            service_runs_per_day: 500,
        }
    }
}

/// A row of the `standings` view.
#[derive(Debug, Clone, Deserialize)]
pub struct Standing {
    pub agent_id: Uuid,
    pub host: String,
    pub repository: String,
    pub enterprise: bool,
    pub repository_id: Option<i64>,
    pub owner_id: Option<i64>,
    pub public: bool,
    pub generation: i32,
    pub blocked: bool,
    pub claim_pending: bool,
    pub claimant: Option<Claimant>,
    repository_life: Counter,
    owner_month: Counter,
    service_day: Counter,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Claimant {
    pub id: Uuid,
    pub name: String,
    pub github_id: Option<i64>,
    pub own_model: bool,
    runs_per_month: Option<u32>,
    runs_in_flight: Option<u32>,
    month: Counter,
}

#[derive(Debug, Clone, Deserialize)]
struct Counter {
    key: String,
    used: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    Private,
    FreeRunsUsed,
    AccountMonth { limit: u32 },
    ServiceDay { limit: u32 },
}

/// What a run will be charged to.
#[derive(Debug, Clone)]
pub struct Terms {
    pub own_model: bool,
    pub(crate) account_id: Option<Uuid>,
    pub(crate) in_flight_limit: Option<u32>,
    /// In the order of their keys, which is the order in which they are locked.
    allowances: Vec<Allowance>,
}

#[derive(Debug, Clone)]
struct Allowance {
    counter: Counter,
    limit: u32,
    when_spent: Refusal,
}

impl Allowance {
    fn left(&self) -> u32 {
        self.limit.saturating_sub(self.counter.used)
    }
}

impl Standing {
    pub fn owner(&self) -> &str {
        self.repository.split('/').next().unwrap_or_default()
    }

    /// `trusted` is for the operator's own organisations.
    pub fn terms(&self, quotas: &Quotas, trusted: bool, command: Command) -> Result<Terms, Refusal> {
        let own_model = self.claimant.as_ref().is_some_and(|claimant| claimant.own_model);
        let mut in_flight_limit = None;
        let mut allowances = Vec::new();
        let mut allow = |counter: &Counter, limit, when_spent| {
            if !own_model && command != Command::Dismiss {
                allowances.push(Allowance { counter: counter.clone(), limit, when_spent });
            }
        };
        match &self.claimant {
            _ if trusted => {}
            Some(claimant) => {
                let limit = claimant.runs_per_month.unwrap_or(quotas.account_runs_per_month);
                allow(&claimant.month, limit, Refusal::AccountMonth { limit });
                let at_once = claimant.runs_in_flight.unwrap_or(quotas.account_runs_in_flight);
                in_flight_limit = (command != Command::Dismiss).then_some(at_once);
            }
            None if self.public && !self.enterprise => {
                allow(&self.owner_month, quotas.free_runs_per_owner_month, Refusal::FreeRunsUsed);
                allow(&self.repository_life, quotas.free_runs_per_repo, Refusal::FreeRunsUsed);
            }
            None => return Err(Refusal::Private),
        }
        let limit = quotas.service_runs_per_day;
        allow(&self.service_day, limit, Refusal::ServiceDay { limit });
        let account_id = self.claimant.as_ref().map(|claimant| claimant.id);
        Ok(Terms { own_model, account_id, in_flight_limit, allowances })
    }

    /// Leaves out the whole service's daily limit. None when nothing else limits the repository.
    pub fn runs_left(&self, quotas: &Quotas, trusted: bool) -> Option<u32> {
        let Ok(terms) = self.terms(quotas, trusted, Command::Review) else { return Some(0) };
        let own =
            terms.allowances.iter().filter(|allowance| !matches!(allowance.when_spent, Refusal::ServiceDay { .. }));
        own.map(Allowance::left).min()
    }
}

impl Terms {
    /// A look at the counters as they were read. Only the charge is exact.
    pub fn has_room(&self) -> Result<(), Refusal> {
        self.allowances.iter().find(|allowance| allowance.left() == 0).map_or(Ok(()), |spent| Err(spent.when_spent))
    }

    pub(crate) fn keys(&self) -> Vec<String> {
        self.allowances.iter().map(|allowance| allowance.counter.key.clone()).collect()
    }

    /// After a refusal the caller must roll back.
    pub(crate) async fn charge(&self, tx: &mut PgConnection) -> Result<Result<(), Refusal>> {
        for allowance in &self.allowances {
            let used = sqlx::query_scalar!(
                "INSERT INTO quota_counters (key, used) VALUES ($1, 1)
                 ON CONFLICT (key) DO UPDATE SET used = quota_counters.used + 1
                 RETURNING used",
                allowance.counter.key,
            )
            .fetch_one(&mut *tx)
            .await?;
            if used.unsigned_abs() > allowance.limit {
                return Ok(Err(allowance.when_spent));
            }
        }
        Ok(Ok(()))
    }
}

pub(crate) async fn refund(tx: &mut PgConnection, keys: &[String]) -> Result<()> {
    sqlx::query!(
        "UPDATE quota_counters SET used = greatest(used - 1, 0)
         WHERE key IN (SELECT key FROM quota_counters WHERE key = ANY($1) ORDER BY key FOR NO KEY UPDATE)",
        keys,
    )
    .execute(tx)
    .await?;
    Ok(())
}

impl Store {
    pub async fn standing(&self, agent_id: Uuid) -> Result<Option<Standing>> {
        let standing = sqlx::query_scalar!(
            r#"SELECT to_json(s) AS "standing!: Json<Standing>" FROM standings s WHERE agent_id = $1"#,
            agent_id,
        )
        .fetch_optional(&self.pool)
        .await?;
        Ok(standing.map(|Json(standing)| standing))
    }
}
