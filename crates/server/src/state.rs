use std::ops::Deref;
use std::sync::Arc;

use anyhow::Context;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use plori_net::GitHub;
use plori_store::Store;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::Config;
use crate::api::{ExchangeCounts, Polls};
use crate::edge::AddressLimits;
use crate::metrics::Metrics;
use crate::oidc::Issuer;
use crate::owners::Pins;

#[derive(Clone)]
pub struct AppState(Arc<Shared>);

pub struct Shared {
    pub store: Store,
    pub config: Config,
    /// The main GitHub.
    pub github: GitHub,
    pub shutdown: CancellationToken,
    pub issuer: Issuer,
    pub pins: Pins,
    pub polls: Polls,
    pub exchange_counts: ExchangeCounts,
    pub address_limits: AddressLimits,
    pub start_limit: DefaultKeyedRateLimiter<Uuid>,
    pub metrics: Metrics,
}

impl AppState {
    pub fn new(store: Store, config: Config, shutdown: CancellationToken) -> anyhow::Result<Self> {
        Ok(Self(Arc::new(Shared {
            github: GitHub::new(config.github_api_url.parse().context("PLORI_GITHUB_API_URL is not an address")?),
            issuer: Issuer::new(&config.oidc_issuer, &config.oidc_audience),
            pins: Pins::default(),
            polls: Polls::default(),
            exchange_counts: ExchangeCounts::default(),
            address_limits: AddressLimits::new(config.requests_per_minute),
            start_limit: RateLimiter::keyed(Quota::per_hour(config.starts_per_hour)),
            metrics: Metrics::default(),
            store,
            config,
            shutdown,
        })))
    }
}

impl Deref for AppState {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}
