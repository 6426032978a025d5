//! `plori doctor`: tries each thing that a review needs, and says how to fix what fails.

use std::process::ExitCode;
use std::time::Duration;

use anstyle::AnsiColor;
use anyhow::{Context, anyhow, ensure};
use plori_net::Reach;
use plori_review::text::for_terminal;

use crate::settings::{Role, Settings, WorkerSettings, advice};

const OLDEST_GIT: [u32; 2] = [2, 36];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    worker: WorkerSettings,
}

enum Health {
    Good(String),
    /// The server runs, but perhaps not as the operator expects.
    Doubtful(String),
}

type Check = anyhow::Result<Health>;

pub async fn run(Args { settings, worker }: Args) -> anyhow::Result<ExitCode> {
    let mut passed = report("database", database(&settings).await);
    if settings.role != Role::Api {
        passed &= report("sandbox", sandbox(&settings, &worker).await);
        passed &= report("git", git().await);
        passed &= report("model", model(&worker).await);
    }
    if settings.role != Role::Worker {
        passed &= report("access", access(&settings));
        // A network that is down now says nothing against this machine's set-up.
        let issuer = issuer(&settings).await.unwrap_or_else(|error| Health::Doubtful(format!("{error:#}")));
        report("issuer", Ok(issuer));
    }
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn report(name: &str, check: Check) -> bool {
    let (word, colour, text) = match &check {
        Ok(Health::Good(text)) => ("ok", AnsiColor::Green, text.clone()),
        Ok(Health::Doubtful(text)) => ("warn", AnsiColor::Yellow, text.clone()),
        Err(error) => ("FAIL", AnsiColor::Red, format!("{error:#}")),
    };
    let style = colour.on_default().bold();
    let text = for_terminal(&text).replace('\n', &format!("\n{:16}", ""));
    anstream::println!("{style}{word:<4}{style:#}  {name:<8}  {text}");
    check.is_ok()
}

async fn database(settings: &Settings) -> Check {
    let opened = settings.open().await?;
    opened.store.ping().await?;
    Ok(Health::Good(match settings.database_url {
        Some(_) => "the Postgres in PLORI_DATABASE_URL is up to date".into(),
        None => format!("the managed Postgres in {} is up to date", settings.data_dir()?.postgres().display()),
    }))
}

async fn sandbox(settings: &Settings, worker: &WorkerSettings) -> Check {
    let data_dir = settings.data_dir()?;
    data_dir.create()?;
    let (sandbox, isolation) = worker.proven_sandbox(&data_dir).await?;
    sandbox.settled().await;
    if let Some(weaker) = isolation.weaker() {
        settings.accept_weaker_sandbox(weaker)?;
        return Ok(Health::Doubtful(weaker.into()));
    }
    Ok(match sandbox.toolchains().join(", ") {
        none if none.is_empty() => Health::Doubtful(
            "no toolchain is on PATH, so no test can run. Install some, or name their folders in PLORI_SANDBOX_MOUNTS"
                .into(),
        ),
        toolchains => Health::Good(format!("{isolation}; toolchains: {toolchains}")),
    })
}

async fn git() -> Check {
    let [major, minor] = OLDEST_GIT;
    let fix = format!("Install Git {major}.{minor} or later (`apt-get install git`)");
    let output = tokio::process::Command::new("git").arg("--version").output().await;
    let output = output.map_err(|error| anyhow!("cannot run git: {error}. {fix}"))?;
    let version = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    let numbers: Vec<u32> = version.split(['.', ' ']).filter_map(|part| part.parse().ok()).collect();
    ensure!(numbers.as_slice() >= OLDEST_GIT.as_slice(), "\"{version}\" is too old. {fix}");
    Ok(Health::Good(version))
}

async fn model(worker: &WorkerSettings) -> Check {
    let endpoint = worker.model.endpoint()?.context(advice::NO_MODEL)?;
    let name = format!("{} at {}", endpoint.model(), endpoint.base_url().origin().ascii_serialization());
    let fix = "Check LLM_BASE_URL, LLM_MODEL and LLM_API_KEY: see docs/models.md";
    endpoint.check().await.map_err(|error| anyhow!("{name}: {error}\n{fix}"))?;
    Ok(Health::Good(format!("{name} answers over the {} protocol", endpoint.api())))
}

fn access(settings: &Settings) -> Check {
    let sign_in = match settings.oauth_app()? {
        Some(_) => "sign-in is through GitHub",
        None => "with no OAuth app, sign in through `plori admin login-link`",
    };
    if settings.serves_nobody() {
        return Ok(Health::Doubtful(advice::NO_OWNERS.into()));
    }
    let owners = [settings.trusted_owners(), settings.allowed_owners()].concat().join(", ");
    let servers: String = settings.ghes_urls().iter().map(|url| format!("; API keys on {url}")).collect();
    Ok(Health::Good(format!("serving {owners}{servers}; {sign_in}")))
}

async fn issuer(settings: &Settings) -> Check {
    let issuer = settings.oidc_issuer();
    let url = format!("{issuer}/.well-known/openid-configuration").parse()?;
    let request = plori_net::client(Reach::Anywhere, &url).await?.get(url).timeout(Duration::from_secs(5));
    request.send().await.and_then(reqwest::Response::error_for_status).map_err(|error| {
        let fix = "Jobs cannot sign in until it answers. Check PLORI_OIDC_ISSUER, HTTPS_PROXY and PLORI_CA_FILE";
        anyhow!("{issuer}: {}\n{fix}", plori_net::describe(&error))
    })?;
    Ok(Health::Good(format!("{issuer} answers")))
}
