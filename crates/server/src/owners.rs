//! Which owners this server works for.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use plori_store::{Result, Standing};
use tokio::sync::Mutex;

use crate::AppState;

/// How soon a pin that another process made, or that the operator removed, counts here.
const PINS_MAX_AGE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rank {
    Refused,
    Allowed,
    /// One of the operator's own, which needs no claim and has no account limits.
    Trusted,
}

type IdsByLogin = Arc<HashMap<String, i64>>;

#[derive(Default)]
pub struct Pins(Mutex<Option<(IdsByLogin, Instant)>>);

impl AppState {
    /// Listing an Enterprise Server admits all its owners: the lists of names are for the main GitHub.
    pub async fn owner_rank(&self, standing: &Standing) -> Result<Rank> {
        match standing.owner_id {
            _ if standing.enterprise => {
                Ok(if self.config.ghes_urls.contains(&standing.host) { Rank::Allowed } else { Rank::Refused })
            }
            Some(owner_id) if standing.host == self.config.github_url && !standing.blocked => {
                self.listed_rank(standing.owner(), owner_id).await
            }
            _ => Ok(Rank::Refused),
        }
    }

    /// A listed name stands for the id that first came with it, whatever that owner is called later.
    pub async fn listed_rank(&self, login: &str, owner_id: i64) -> Result<Rank> {
        let (trusted, allowed) = (&self.config.trusted_owners, &self.config.allowed_owners);
        if trusted.is_empty() && allowed == &["*"] {
            return Ok(Rank::Allowed);
        }
        let mut pins = self.pins(PINS_MAX_AGE).await?;
        let is_listed = trusted.iter().chain(allowed).any(|name| name.eq_ignore_ascii_case(login));
        if is_listed && !pins.contains_key(&login.to_ascii_lowercase()) {
            self.store.pin_owner(login, owner_id).await?;
            pins = self.pins(Duration::ZERO).await?;
        }
        let is_owner = |name: &String| pins.get(&name.to_ascii_lowercase()) == Some(&owner_id);
        Ok(if trusted.iter().any(is_owner) {
            Rank::Trusted
        } else if allowed.iter().any(|name| name == "*" || is_owner(name)) {
            Rank::Allowed
        } else {
            Rank::Refused
        })
    }

    async fn pins(&self, max_age: Duration) -> Result<IdsByLogin> {
        let mut cached = self.pins.0.lock().await;
        if let Some((pins, _)) = cached.as_ref().filter(|(_, read_at)| read_at.elapsed() < max_age) {
            return Ok(pins.clone());
        }
        let pins = Arc::new(self.store.owner_pins().await?);
        *cached = Some((pins.clone(), Instant::now()));
        Ok(pins)
    }
}
