//! Naming an account, and its limits.

use anyhow::bail;
use plori_store::dashboard::Account;
use plori_store::{Quotas, Store};

use crate::table;

/// The two kinds of account never share a name, or signing in under a chosen login would win the operator's trust.
#[derive(clap::Args)]
pub struct Whose {
    /// An account that the operator makes. Only `key create`, `login-link` and `claim` create it
    #[arg(long, value_name = "NAME", default_value = "operator", value_parser = label)]
    account: String,
    /// The account of someone who has signed in with GitHub, by login or numeric id
    #[arg(long, value_name = "LOGIN", conflicts_with = "account")]
    github_user: Option<String>,
}

#[derive(clap::Args)]
pub struct Limits {
    #[command(flatten)]
    whose: Whose,
    /// Operator-paid runs in a UTC month, or `default`
    #[arg(long, value_name = "N", value_parser = limit::<0>)]
    runs_per_month: Option<Limit>,
    /// Runs at a time, or `default`
    #[arg(long, value_name = "N", value_parser = limit::<1>)]
    runs_in_flight: Option<Limit>,
    /// Claimed repositories, or `default`
    #[arg(long, value_name = "N", value_parser = limit::<0>)]
    repos: Option<Limit>,
}

/// None stands for the service's own.
#[derive(Clone, Copy)]
struct Limit(Option<i32>);

fn limit<const LEAST: i32>(text: &str) -> Result<Limit, String> {
    match text.parse() {
        Ok(number) if number >= LEAST => Ok(Limit(Some(number))),
        _ if text == "default" => Ok(Limit(None)),
        _ => Err(format!("expected `default` or a whole number from {LEAST} to {}", i32::MAX)),
    }
}

pub fn label(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    let fits = (1..=80).contains(&text.chars().count()) && !text.contains(char::is_control);
    fits.then(|| text.to_owned()).ok_or("expected 1 to 80 characters, on one line")
}

impl Whose {
    pub async fn find(&self, store: &Store) -> anyhow::Result<Account> {
        let name = self.github_user.as_ref().unwrap_or(&self.account);
        let mut found = store.accounts_named(name, self.github_user.is_some()).await?;
        match (found.len(), &self.github_user) {
            (1, _) => Ok(found.remove(0)),
            (0, None) => bail!("there is no account named {name}. For someone on GitHub, use --github-user {name}"),
            (0, Some(_)) => bail!("nobody has signed in with GitHub as {name}. `plori admin accounts` lists who has"),
            _ => bail!("several GitHub users have been {name}. Give the id that `plori admin accounts` shows"),
        }
    }

    pub async fn find_or_create(&self, store: &Store) -> anyhow::Result<Account> {
        if self.github_user.is_none() {
            store.local_account(&self.account).await?;
        }
        self.find(store).await
    }
}

pub async fn list(store: &Store) -> anyhow::Result<()> {
    let rows = store.account_rows().await?.into_iter().map(|account| {
        [
            account.name,
            account.github_id.map_or("-".to_owned(), |id| id.to_string()),
            account.claimed.to_string(),
            account.runs_this_month.to_string(),
            if account.own_model { "own" } else { "operator's" }.to_owned(),
        ]
    });
    table::print(["ACCOUNT", "GITHUB ID", "REPOSITORIES", "RUNS THIS MONTH", "MODEL"], rows);
    Ok(())
}

pub async fn limits(store: &Store, service: &Quotas, wanted: Limits) -> anyhow::Result<()> {
    let account = wanted.whose.find(store).await?;
    let mut limits = store.account_settings(account.id).await?.limits;
    limits.runs_per_month = wanted.runs_per_month.map_or(limits.runs_per_month, |limit| limit.0);
    limits.runs_in_flight = wanted.runs_in_flight.map_or(limits.runs_in_flight, |limit| limit.0);
    limits.repositories = wanted.repos.map_or(limits.repositories, |limit| limit.0);
    store.set_account_limits(&account, limits).await?;

    let applied = limits.over(service);
    let rows = [
        ("runs-per-month", applied.account_runs_per_month, limits.runs_per_month),
        ("runs-in-flight", applied.account_runs_in_flight, limits.runs_in_flight),
        ("repos", applied.account_repos, limits.repositories),
    ];
    let rows = rows.map(|(name, value, own)| {
        [name.to_owned(), value.to_string(), if own.is_some() { "this account" } else { "the service" }.to_owned()]
    });
    table::print(["LIMIT", "VALUE", "SET FOR"], rows);
    Ok(())
}
