use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::time::Duration;

use ipnet::IpNet;
use plori_net::OAuthApp;
use plori_store::Quotas;
use tokio::sync::watch;

/// No address ends in a slash.
#[derive(Clone)]
pub struct Config {
    pub public_url: String,
    pub github_url: String,
    pub github_api_url: String,
    pub oidc_issuer: String,
    pub oidc_audience: String,
    pub action_ref: String,
    pub ghes_urls: Vec<String>,
    pub oauth: Option<OAuthApp>,
    /// May hold `*`.
    pub allowed_owners: Vec<String>,
    pub trusted_owners: Vec<String>,
    pub quotas: Quotas,
    pub max_run_time: Duration,
    /// For runs that the operator pays for.
    pub max_run_tokens: u64,
    pub max_queue_time: Duration,
    /// How long a capability's run may go without a poll.
    pub abandon_after: Duration,
    /// Whose `X-Forwarded-For` is believed.
    pub trusted_proxies: Vec<IpNet>,
    /// From one address.
    pub requests_per_minute: NonZeroU32,
    /// On one agent.
    pub starts_per_hour: NonZeroU32,
    pub transcript_retention: Duration,
    pub run_retention: Duration,
    pub metrics_listen: Option<SocketAddr>,
    /// False in a process that is only a worker, which serves just the probes and metrics.
    pub api: bool,
    /// Why this process cannot take a run, apart from its database.
    pub ready: watch::Receiver<Result<(), String>>,
}

impl Config {
    /// Long enough for a run to wait its turn and then use all its time.
    pub(crate) fn capability_life(&self) -> Duration {
        self.max_queue_time + self.max_run_time
    }
}
