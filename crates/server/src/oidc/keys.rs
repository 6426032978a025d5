//! The issuer's signing keys. The last good set is kept through an outage.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use anyhow::{anyhow, ensure};
use jsonwebtoken::DecodingKey;
use plori_net::Reach;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;
use url::Url;

use crate::error::ApiError;

/// After this a key is checked against the issuer again, in the background, so that a withdrawn one stops working.
const MAX_AGE: Duration = Duration::from_secs(600);
/// The least time between fetches, which anyone can cause by making up a key id.
const COOLDOWN: Duration = Duration::from_secs(10);
/// The same while there are no keys at all.
const RETRY_PAUSE: Duration = Duration::from_millis(500);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct SigningKeys(Arc<Cache>);

struct Cache {
    issuer: String,
    known: RwLock<Option<Arc<KeySet>>>,
    /// Held while fetching, so that one fetch serves everyone who waits.
    next_fetch: Mutex<Instant>,
}

struct KeySet {
    by_id: HashMap<String, Arc<DecodingKey>>,
    fetched_at: Instant,
}

#[derive(Deserialize)]
struct Discovery {
    jwks_uri: Url,
}

#[derive(Deserialize)]
struct Published {
    keys: Vec<PublishedKey>,
}

/// Keys of other kinds lack these fields, and are passed over.
#[derive(Deserialize)]
struct PublishedKey {
    kid: Option<String>,
    n: Option<String>,
    e: Option<String>,
}

impl SigningKeys {
    pub fn new(issuer: &str) -> Self {
        let next_fetch = Mutex::new(Instant::now());
        Self(Arc::new(Cache { issuer: issuer.to_owned(), known: RwLock::default(), next_fetch }))
    }

    pub async fn find(&self, key_id: &str) -> Result<Option<Arc<DecodingKey>>, ApiError> {
        let seen = self.known();
        if let Some(set) = &seen
            && let Some(key) = set.by_id.get(key_id)
        {
            let may_fetch = || self.0.next_fetch.try_lock().is_ok_and(|next| *next <= Instant::now());
            if set.fetched_at.elapsed() > MAX_AGE && may_fetch() {
                tokio::spawn(self.clone().refresh(seen.clone()));
            }
            return Ok(Some(key.clone()));
        }
        // A task of its own, so that a client cannot dodge the cooldown by hanging up.
        _ = tokio::spawn(self.clone().refresh(seen)).await;
        let set = self.known().ok_or_else(|| {
            ApiError::unavailable("issuer_unavailable", "The service cannot get GitHub's signing keys. Try again.")
        })?;
        Ok(set.by_id.get(key_id).cloned())
    }

    fn known(&self) -> Option<Arc<KeySet>> {
        self.0.known.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Does nothing if the keys have been replaced since the caller saw them.
    async fn refresh(self, seen: Option<Arc<KeySet>>) {
        let mut next_fetch = self.0.next_fetch.lock().await;
        let fetched_at = |set: &Option<Arc<KeySet>>| set.as_ref().map(|set| set.fetched_at);
        if Instant::now() < *next_fetch || fetched_at(&self.known()) != fetched_at(&seen) {
            return;
        }
        let fetched = self.fetch().await;
        *next_fetch = match (&seen, &fetched) {
            (Some(_), _) => Instant::now() + COOLDOWN,
            (None, Err(_)) => Instant::now() + RETRY_PAUSE,
            (None, Ok(_)) => Instant::now(),
        };
        match fetched {
            Ok(set) => *self.0.known.write().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(set)),
            Err(error) => tracing::warn!(%error, issuer = self.0.issuer, "could not fetch the OIDC signing keys"),
        }
    }

    async fn fetch(&self) -> anyhow::Result<KeySet> {
        let address: Url = format!("{}/.well-known/openid-configuration", self.0.issuer).parse()?;
        let Discovery { jwks_uri } = get(&address).await?;
        ensure!(["https", address.scheme()].contains(&jwks_uri.scheme()), "the keys' address is not HTTPS");
        let Published { keys } = get(&jwks_uri).await?;
        let by_id: HashMap<_, _> = keys
            .into_iter()
            .filter_map(|key| Some((key.kid?, Arc::new(DecodingKey::from_rsa_components(&key.n?, &key.e?).ok()?))))
            .collect();
        ensure!(!by_id.is_empty(), "the issuer lists no RSA key");
        Ok(KeySet { by_id, fetched_at: Instant::now() })
    }
}

async fn get<T: DeserializeOwned>(address: &Url) -> anyhow::Result<T> {
    let request = plori_net::client(Reach::Anywhere, address).await?.get(address.clone()).timeout(FETCH_TIMEOUT);
    let answer = async { request.send().await?.error_for_status()?.json().await };
    answer.await.map_err(|error| anyhow!("{address}: {}", plori_net::describe(&error)))
}
