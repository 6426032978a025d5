//! From the settings to the API's configuration.

use plori_server::Config;
use tokio::sync::watch;

use crate::settings::{Role, Settings, days, seconds};

pub fn config(
    settings: &Settings,
    public_url: String,
    ready: watch::Receiver<Result<(), String>>,
) -> anyhow::Result<Config> {
    Ok(Config {
        public_url,
        github_url: settings.github_url.clone(),
        github_api_url: settings.github_api_url(),
        oidc_issuer: settings.oidc_issuer(),
        oidc_audience: settings.oidc_audience.clone(),
        action_ref: settings.action_ref.to_string(),
        ghes_urls: settings.ghes_urls(),
        oauth: settings.oauth_app()?,
        allowed_owners: settings.allowed_owners(),
        trusted_owners: settings.trusted_owners(),
        quotas: settings.quotas(),
        max_run_time: seconds(settings.max_run_seconds),
        max_run_tokens: settings.max_run_tokens.get(),
        max_queue_time: seconds(settings.max_queue_seconds),
        abandon_after: seconds(settings.abandon_seconds),
        trusted_proxies: settings.trusted_proxies(),
        requests_per_minute: settings.requests_per_minute,
        starts_per_hour: settings.starts_per_hour,
        transcript_retention: days(settings.transcript_days),
        run_retention: days(settings.run_days),
        metrics_listen: settings.metrics_listen,
        api: settings.role != Role::Worker,
        ready,
    })
}
