//! The server's settings, shared by `serve` and the commands that work beside it.

pub mod advice;
mod data_dir;
mod database;
pub mod environment;
mod model;
mod sandbox;
pub mod values;
mod worker;

use std::net::{Ipv4Addr, SocketAddr};
use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use ipnet::IpNet;
use plori_net::OAuthApp;
use plori_review::workflow::ActionRef;
use plori_store::Quotas;

pub use self::data_dir::DataDir;
pub use self::database::Database;
pub use self::model::ModelSettings;
pub use self::sandbox::SandboxSettings;
use self::values::{List, list};
pub use self::worker::WorkerSettings;

const GITHUB_COM: &str = "https://github.com";

#[derive(clap::ValueEnum, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    All,
    Api,
    Worker,
}

#[derive(clap::Args, Clone)]
#[group(skip)]
#[command(next_help_heading = "Server settings")]
pub struct Settings {
    /// What this process does: `all`, or only the `api` or a `worker`
    #[arg(long, env = "PLORI_ROLE", default_value = "all", ignore_case = true, hide_possible_values = true)]
    pub role: Role,
    /// Address and port to listen on
    #[arg(long, env = "PLORI_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:8080", value_parser = values::address)]
    pub listen: SocketAddr,
    /// Origin in links, as browsers and runners reach it. By default, the listen address
    #[arg(long, env = "PLORI_PUBLIC_URL", value_name = "URL", global = true, value_parser = values::origin)]
    public_url: Option<String>,
    /// Folder for workspaces, the generated secret and the managed Postgres. By default, `plori` in the user's data folder
    #[arg(long, env = "PLORI_DATA_DIR", value_name = "FOLDER", global = true)]
    data_dir: Option<PathBuf>,
    /// An external Postgres, in place of the managed one
    #[arg(long, env = "PLORI_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    pub database_url: Option<String>,
    /// Folder of Postgres's programs. By default, the installed version that fits the data
    #[arg(long, env = "PLORI_POSTGRES_BIN", value_name = "FOLDER")]
    pub postgres_bin: Option<PathBuf>,

    /// GitHub users and organisations whose repositories are served, or `*` for anyone
    #[arg(long, env = "PLORI_ALLOWED_OWNERS", value_name = "OWNERS", value_parser = list(values::owner_or_anyone))]
    allowed_owners: Option<List<String>>,
    /// Owners that are served with no claim and no account limits
    #[arg(long, env = "PLORI_TRUSTED_OWNERS", value_name = "OWNERS", value_parser = list(values::owner))]
    trusted_owners: Option<List<String>>,
    /// What `uses:` names in generated workflows
    #[arg(long, env = "PLORI_ACTION_REF", value_name = "OWNER/REPO@REF", default_value_t)]
    pub action_ref: ActionRef,

    /// The main GitHub
    #[arg(long, env = "PLORI_GITHUB_URL", value_name = "URL", default_value = GITHUB_COM, value_parser = values::secure_url)]
    pub github_url: String,
    /// Its REST API. By default, the one that belongs to the main GitHub
    #[arg(long, env = "PLORI_GITHUB_API_URL", value_name = "URL", value_parser = values::secure_url)]
    github_api_url: Option<String>,
    /// Issuer of the jobs' OIDC tokens. By default, the one that belongs to the main GitHub
    #[arg(long, env = "PLORI_OIDC_ISSUER", value_name = "URL", value_parser = values::secure_url)]
    oidc_issuer: Option<String>,
    /// Audience that those tokens must name
    #[arg(long, env = "PLORI_OIDC_AUDIENCE", value_name = "NAME", default_value = "plori.ai")]
    pub oidc_audience: String,
    /// Further GitHub Enterprise Servers that API-key runs may fetch from
    #[arg(long, env = "PLORI_GHES_URLS", value_name = "URLS", value_parser = list(values::secure_url))]
    ghes_urls: Option<List<String>>,
    /// OAuth app for browser sign-in, with `PLORI_GITHUB_CLIENT_SECRET`
    #[arg(long, env = "PLORI_GITHUB_CLIENT_ID", value_name = "ID")]
    github_client_id: Option<String>,

    /// Runs that an unclaimed public repository gets in its life
    #[arg(long, env = "PLORI_FREE_RUNS_PER_REPO", value_name = "N", default_value = "3", value_parser = values::quota)]
    pub free_runs_per_repo: u32,
    /// Free runs for one owner in a UTC month
    #[arg(long, env = "PLORI_FREE_RUNS_PER_OWNER_MONTH", value_name = "N", default_value = "10", value_parser = values::quota)]
    pub free_runs_per_owner_month: u32,
    /// Operator-paid runs for one account in a UTC month
    #[arg(long, env = "PLORI_ACCOUNT_RUNS_PER_MONTH", value_name = "N", default_value = "100", value_parser = values::quota)]
    pub account_runs_per_month: u32,
    /// Runs of one account at a time; more wait
    #[arg(long, env = "PLORI_ACCOUNT_RUNS_IN_FLIGHT", value_name = "N", default_value = "4", value_parser = values::positive)]
    pub account_runs_in_flight: NonZeroU32,
    /// Repositories that one account may claim
    #[arg(long, env = "PLORI_ACCOUNT_REPOS", value_name = "N", default_value = "50", value_parser = values::quota)]
    pub account_repos: u32,
    /// Operator-paid runs for the whole service in a UTC day
    #[arg(long, env = "PLORI_SERVICE_RUNS_PER_DAY", value_name = "N", default_value = "500", value_parser = values::quota)]
    pub service_runs_per_day: u32,

    /// Time limit of one run
    #[arg(long, env = "PLORI_MAX_RUN_SECONDS", value_name = "N", default_value = "1800", value_parser = values::positive)]
    pub max_run_seconds: NonZeroU32,
    /// Token limit of one operator-paid run
    #[arg(long, env = "PLORI_MAX_RUN_TOKENS", value_name = "N", default_value = "2000000")]
    pub max_run_tokens: NonZeroU64,
    /// How long a run may wait for a worker
    #[arg(long, env = "PLORI_MAX_QUEUE_SECONDS", value_name = "N", default_value = "2700", value_parser = values::positive)]
    pub max_queue_seconds: NonZeroU32,
    /// How long a job's run may go unpolled before it is cancelled
    #[arg(long, env = "PLORI_ABANDON_SECONDS", value_name = "N", default_value = "120", value_parser = values::positive)]
    pub abandon_seconds: NonZeroU32,
    /// Requests that one client address may make in a minute
    #[arg(long, env = "PLORI_REQUESTS_PER_MINUTE", value_name = "N", default_value = "300000", value_parser = values::positive)]
    pub requests_per_minute: NonZeroU32,
    /// Runs that one repository may start in an hour
    #[arg(long, env = "PLORI_STARTS_PER_HOUR", value_name = "N", default_value = "6000", value_parser = values::positive)]
    pub starts_per_hour: NonZeroU32,
    /// Days that transcripts are kept
    #[arg(long, env = "PLORI_TRANSCRIPT_DAYS", value_name = "N", default_value = "30", value_parser = values::days)]
    pub transcript_days: u32,
    /// Days that runs and their results are kept
    #[arg(long, env = "PLORI_RUN_DAYS", value_name = "N", default_value = "400", value_parser = values::days)]
    pub run_days: u32,
    /// Addresses or CIDR ranges of the proxies whose `X-Forwarded-For` is believed
    #[arg(long, env = "PLORI_TRUSTED_PROXIES", value_name = "RANGES", value_parser = list(values::network))]
    trusted_proxies: Option<List<IpNet>>,
    /// A second address, which serves Prometheus metrics at `/metrics`
    #[arg(long, env = "PLORI_METRICS_LISTEN", value_name = "ADDRESS", value_parser = values::address)]
    pub metrics_listen: Option<SocketAddr>,
}

impl Settings {
    pub fn data_dir(&self) -> anyhow::Result<DataDir> {
        let path = self.data_dir.clone().or_else(|| Some(dirs::data_local_dir()?.join("plori")));
        DataDir::at(&path.context("this user has no home folder. Set PLORI_DATA_DIR")?)
    }

    /// With no trailing slash, like every URL here.
    pub fn public_url(&self, mut listening_on: SocketAddr) -> String {
        if listening_on.ip().is_unspecified() {
            listening_on.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        self.public_url.clone().unwrap_or_else(|| format!("http://{listening_on}"))
    }

    pub fn allowed_owners(&self) -> Vec<String> {
        List::items(&self.allowed_owners)
    }

    pub fn trusted_owners(&self) -> Vec<String> {
        List::items(&self.trusted_owners)
    }

    pub fn quotas(&self) -> Quotas {
        Quotas {
            free_runs_per_repo: self.free_runs_per_repo,
            free_runs_per_owner_month: self.free_runs_per_owner_month,
            account_runs_per_month: self.account_runs_per_month,
            account_runs_in_flight: self.account_runs_in_flight.get(),
            account_repos: self.account_repos,
            service_runs_per_day: self.service_runs_per_day,
        }
    }

    pub fn ghes_urls(&self) -> Vec<String> {
        List::items(&self.ghes_urls)
    }

    pub fn trusted_proxies(&self) -> Vec<IpNet> {
        List::items(&self.trusted_proxies)
    }

    /// Follows the main GitHub, so that its job tokens never go to another one by default.
    pub fn github_api_url(&self) -> String {
        self.github_api_url.clone().unwrap_or_else(|| match self.cloud_host() {
            Some(host) => format!("https://api.{host}"),
            None => format!("{}/api/v3", self.github_url),
        })
    }

    /// Follows the main GitHub, since repository ids mean something else on any other.
    pub fn oidc_issuer(&self) -> String {
        self.oidc_issuer.clone().unwrap_or_else(|| match self.cloud_host() {
            Some("github.com") => "https://token.actions.githubusercontent.com".into(),
            Some(host) => format!("https://token.actions.{host}"),
            None => format!("{}/_services/token", self.github_url),
        })
    }

    fn cloud_host(&self) -> Option<&str> {
        self.github_url.strip_prefix("https://").filter(|host| *host == "github.com" || host.ends_with(".ghe.com"))
    }

    pub fn oauth_app(&self) -> anyhow::Result<Option<OAuthApp>> {
        match (self.github_client_id.clone(), environment::secret("PLORI_GITHUB_CLIENT_SECRET")) {
            (Some(client_id), Some(client_secret)) => {
                Ok(Some(OAuthApp { web_url: self.github_url.parse()?, client_id, client_secret }))
            }
            (None, None) => Ok(None),
            _ => bail!("sign-in needs both PLORI_GITHUB_CLIENT_ID and PLORI_GITHUB_CLIENT_SECRET, but only one is set"),
        }
    }
}

pub fn days(count: u32) -> Duration {
    Duration::from_hours(24) * count
}

pub fn seconds(count: NonZeroU32) -> Duration {
    Duration::from_secs(count.get().into())
}

#[cfg(test)]
mod tests {
    use clap::{Args, FromArgMatches};

    use super::Settings;

    #[test]
    fn the_api_and_the_issuer_follow_the_main_github() {
        for (github, api, issuer) in [
            ("https://github.com/", "https://api.github.com", "https://token.actions.githubusercontent.com"),
            ("https://acme.ghe.com", "https://api.acme.ghe.com", "https://token.actions.acme.ghe.com"),
            ("https://git.example", "https://git.example/api/v3", "https://git.example/_services/token"),
        ] {
            let flags = Settings::augment_args(clap::Command::new("plori")).mut_args(|flag| flag.env(None));
            let settings =
                Settings::from_arg_matches(&flags.get_matches_from(["plori", "--github-url", github])).unwrap();
            assert_eq!([settings.github_api_url(), settings.oidc_issuer()], [api, issuer]);
        }
    }
}
